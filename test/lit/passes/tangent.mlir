// RUN: oblea-opt %s --oblea-grad | FileCheck %s --implicit-check-not=oblea.variable \
// RUN:   --implicit-check-not=oblea.tangent --implicit-check-not=oblea.custom

!S = tensor<f32>
!V = tensor<4xf32>

// A linear op is its own tangent.
// CHECK-LABEL: oblea.dag @linear
// CHECK-DAG:     %[[Y:.*]] = oblea.reduce sum %arg0
// CHECK-DAG:     %[[D:.*]] = oblea.reduce sum %arg1
// CHECK:         oblea.output %[[Y]], %[[D]]
oblea.dag @linear(%a: !V argument 0, %v: !V argument 1) {
  %x = oblea.variable 1 = %a : !V
  %sum = oblea.reduce sum %x axes 0 to 1 : (!V) -> tensor<1xf32>
  %y, %d = oblea.tangent(%sum : tensor<1xf32>) for(%x : !V) along(%v : !V) -> tensor<1xf32>, tensor<1xf32>
  oblea.output %y, %d : tensor<1xf32>, tensor<1xf32>
}

// CHECK-LABEL: oblea.dag @elementwise
// CHECK:         %[[Y:.*]] = oblea.map exp(%arg0)
// CHECK-NEXT:    %[[D:.*]] = oblea.map chain(%arg1, %[[Y]])
// CHECK-NEXT:    oblea.output %[[Y]], %[[D]]
oblea.dag @elementwise(%a: !S argument 0, %v: !S argument 1) {
  %x = oblea.variable 1 = %a : !S
  %e = oblea.map exp(%x) : (!S) -> !S
  %y, %d = oblea.tangent(%e : !S) for(%x : !S) along(%v : !S) -> !S, !S
  oblea.output %y, %d : !S, !S
}

// What does not depend on the variable is not differentiated.
// CHECK-LABEL: oblea.dag @other_input(%arg0: tensor<f32> argument 1) {
// CHECK-NOT:     oblea.map cos
oblea.dag @other_input(%a: !S argument 0, %b: !S argument 1) {
  %x = oblea.variable 1 = %a : !S
  %s = oblea.map sin(%b) : (!S) -> !S
  %y, %d = oblea.tangent(%s : !S) for(%x : !S) along(%a : !S) -> !S, !S
  oblea.output %y, %d : !S, !S
}

// A rule of the program's own stands in for the derivative of sin, in both modes.
// CHECK-LABEL: oblea.dag @own_rule(%arg0: tensor<f32> argument 1, %arg1: tensor<f32> argument 2)
// CHECK-NEXT:    %[[D:.*]] = oblea.map chain(%arg0, %arg1)
// CHECK-NEXT:    oblea.output %arg1, %[[D]]
oblea.dag @own_rule(%a: !S argument 0, %v: !S argument 1, %k: !S argument 2) {
  %x = oblea.variable 1 = %a : !S
  %s = oblea.map sin(%a) : (!S) -> !S
  %c = oblea.custom(%s, %x, %k) : (!S, !S, !S) -> !S {
  ^bb0(%result: !S, %incoming: !S, %factor: !S):
    %outgoing = oblea.map mul(%incoming, %factor) : (!S, !S) -> !S
    oblea.output %outgoing : !S
  }
  %g = oblea.gradient %c for(%x) : (!S, !S) -> !S
  %y, %d = oblea.tangent(%c : !S) for(%x : !S) along(%v : !S) -> !S, !S
  oblea.output %g, %d : !S, !S
}
