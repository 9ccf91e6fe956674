// RUN: oblea-opt %s --oblea-grad | FileCheck %s --implicit-check-not=oblea.variable \
// RUN:   --implicit-check-not=oblea.gradient

!S = tensor<f32>

// The derivative reuses the forward value.
// CHECK-LABEL: oblea.dag @tangent
// CHECK:         %[[Y:.*]] = oblea.map tan(%arg0)
// CHECK-NOT:     oblea.map tan
// CHECK:         %[[SQUARE:.*]] = oblea.map mul(%[[Y]], %[[Y]])
// CHECK:         oblea.map add(%{{.*}}, %[[SQUARE]])
oblea.dag @tangent(%a: !S argument 0) {
  %x = oblea.variable 1 = %a : !S
  %y = oblea.map tan(%x) : (!S) -> !S
  %g = oblea.gradient %y for(%x) : (!S, !S) -> !S
  oblea.output %y, %g : !S, !S
}

// The gradient of a view is its transpose: here, a zero after each element.
// CHECK-LABEL: oblea.dag @every_second
// CHECK:         %[[PAIRS:.*]] = oblea.pad {{.*}} -> tensor<3x2xf32>
// CHECK-NEXT:    %[[ROW:.*]] = oblea.reshape %[[PAIRS]] {{.*}} -> tensor<6xf32>
// CHECK-NEXT:    %[[G:.*]] = oblea.slice %[[ROW]] {{.*}} -> tensor<5xf32>
// CHECK-NEXT:    oblea.output %[[G]]
oblea.dag @every_second(%a: tensor<5xf32> argument 0) {
  %x = oblea.variable 1 = %a : tensor<5xf32>
  %part = oblea.stride %x axis 0 by 2 : (tensor<5xf32>) -> tensor<3xf32>
  %sum = oblea.reduce sum %part axes 0 to 1 : (tensor<3xf32>) -> tensor<1xf32>
  %y = oblea.reshape %sum : (tensor<1xf32>) -> !S
  %g = oblea.gradient %y for(%x) : (!S, tensor<5xf32>) -> tensor<5xf32>
  oblea.output %g : tensor<5xf32>
}

// What does not depend on the variable is not differentiated.
// CHECK-LABEL: oblea.dag @other_input(%arg0: tensor<f32> argument 1) {
// CHECK-NEXT:    %[[S:.*]] = oblea.map sin(%arg0)
// CHECK-NEXT:    oblea.output %[[S]]
oblea.dag @other_input(%a: !S argument 0, %b: !S argument 1) {
  %x = oblea.variable 1 = %a : !S
  %s = oblea.map sin(%b) : (!S) -> !S
  %y = oblea.map mul(%x, %s) : (!S, !S) -> !S
  %g = oblea.gradient %y for(%x) : (!S, !S) -> !S
  oblea.output %g : !S
}

// A batch gives a new first axis to what depends on its variable, and to nothing else.
// CHECK-LABEL: oblea.dag @batch
// CHECK-DAG:     oblea.map exp(%{{.*}}) : (tensor<4xf32>)
// CHECK-DAG:     oblea.map log(%{{.*}}) : (tensor<8xf32>)
// CHECK:         %[[ALL:.*]] = oblea.map mul{{.*}} -> tensor<8x4xf32>
// CHECK-NEXT:    oblea.stride %[[ALL]] axis 1 by -2 {{.*}} -> tensor<8x2xf32>
oblea.dag @batch(%one: !S argument 0, %items: tensor<8xf32> argument 1, %w: tensor<4xf32> argument 2) {
  %x = oblea.variable 1 = %one : !S
  %own = oblea.map log(%x) : (!S) -> !S
  %shared = oblea.map exp(%w) : (tensor<4xf32>) -> tensor<4xf32>
  %both = oblea.map mul(%own, %shared) : (!S, tensor<4xf32>) -> tensor<4xf32>
  %y = oblea.stride %both axis 0 by -2 : (tensor<4xf32>) -> tensor<2xf32>
  %ys = oblea.batch(%y) for %x in %items : (!S, tensor<8xf32>, tensor<2xf32>) -> tensor<8x2xf32>
  oblea.output %ys : tensor<8x2xf32>
}

// Without a request or a marker, even equal nodes stay.
// CHECK-LABEL: oblea.dag @plain
// CHECK-COUNT-2: oblea.map exp(%arg0)
oblea.dag @plain(%x: !S argument 0) {
  %y = oblea.map exp(%x) : (!S) -> !S
  %z = oblea.map exp(%x) : (!S) -> !S
  oblea.output %y, %z : !S, !S
}
