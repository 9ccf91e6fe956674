// RUN: oblea-opt %s --oblea-grad | FileCheck %s

!M = tensor<64x64xf32>
!Small = tensor<4x4xf32>
!B = tensor<i1>

// CHECK-LABEL: oblea.dag @costly
// CHECK-NOT:     oblea.matmul
// CHECK:         %[[NOT:.*]] = oblea.map xor(%arg1,
// CHECK:         %[[ENTER:.*]] = oblea.map and(%{{.*}}, %[[NOT]])
// CHECK:         %[[ARM:.*]] = oblea.repeat %[[ENTER]] (%arg0) :
// CHECK:           oblea.matmul
// CHECK:           %[[Y:.*]] = oblea.map tanh
// CHECK:           %[[AGAIN:.*]] = oblea.constant(false)
// CHECK:           oblea.output %[[AGAIN]], %[[Y]]
// CHECK:         oblea.output %[[ARM]] :
oblea.dag @costly(%x: !M argument 0, %c: !B argument 1) {
  %p = oblea.matmul %x, %x : (!M, !M) -> !M
  %t = oblea.map tanh(%p) : (!M) -> !M
  %y = oblea.map select(%c, %x, %t) : (!B, !M, !M) -> !M
  oblea.output %y : !M
}

// The gradient's products run only if the arm has run.
// CHECK-LABEL: oblea.dag @slope
// CHECK-NOT:     oblea.matmul
// CHECK:         oblea.repeat
// CHECK:           oblea.push
// CHECK-NOT:     oblea.matmul
// CHECK:         oblea.repeat
// CHECK:           oblea.matmul
oblea.dag @slope(%a: !M argument 0, %c: !B argument 1) {
  %x = oblea.variable 1 = %a : !M
  %p = oblea.matmul %x, %x : (!M, !M) -> !M
  %y = oblea.map select(%c, %p, %x) : (!B, !M, !M) -> !M
  %sum = oblea.reduce sum %y axes 0 to 2 : (!M) -> tensor<1x1xf32>
  %loss = oblea.reshape %sum : (tensor<1x1xf32>) -> tensor<f32>
  %g = oblea.gradient %loss for(%x) : (tensor<f32>, !M) -> !M
  oblea.output %g : !M
}

// A product that is small, that both sides need, or that is needed anyway, stays where it is.
// CHECK-LABEL: oblea.dag @selects
// CHECK-NOT:     oblea.repeat
oblea.dag @selects(%x: !M argument 0, %w: !M argument 1, %s: !Small argument 2, %c: !B argument 3) {
  %small = oblea.matmul %s, %s : (!Small, !Small) -> !Small
  %a = oblea.map select(%c, %small, %s) : (!B, !Small, !Small) -> !Small
  %shared = oblea.matmul %x, %x : (!M, !M) -> !M
  %t = oblea.map tanh(%shared) : (!M) -> !M
  %b = oblea.map select(%c, %shared, %t) : (!B, !M, !M) -> !M
  %needed = oblea.matmul %w, %w : (!M, !M) -> !M
  %d = oblea.map select(%c, %needed, %x) : (!B, !M, !M) -> !M
  oblea.output %a, %b, %d, %needed : !Small, !M, !M, !M
}

!Long = tensor<16384xf32>

// In a loop, a select that may leave a large tensor alone becomes an arm that starts from it. The
// inner arm takes the place of the only node of the outer one.
// CHECK-LABEL: oblea.dag @rare
// CHECK:         oblea.repeat
// CHECK-NEXT:    ^bb0(%[[NOW:.*]]: tensor<16384xf32>, %{{.*}}: tensor<16384xf32>,
// CHECK:           oblea.repeat %{{.*}} (%[[NOW]],
// CHECK-NOT:       oblea.map select(%{{.*}}, %[[NOW]])
// CHECK:       oblea.output
oblea.dag @rare(%x: !Long argument 0, %new: !Long argument 1, %c: !B argument 2, %d: !B argument 3,
                %go: !B argument 4) {
  %y = oblea.repeat %go (%x, %new, %c, %d, %go) : (!B, !Long, !Long, !B, !B, !B) -> !Long {
  ^bb0(%now: !Long, %other: !Long, %outer: !B, %inner: !B, %again: !B):
    %a = oblea.map select(%inner, %other, %now) : (!B, !Long, !Long) -> !Long
    %zero = oblea.constant(0.0 : f32) : tensor<f32>
    %b = oblea.map select(%outer, %a, %zero) : (!B, !Long, tensor<f32>) -> !Long
    oblea.output %again, %b : !B, !Long
  }
  oblea.output %y : !Long
}
