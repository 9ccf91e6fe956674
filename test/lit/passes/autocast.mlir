// RUN: oblea-opt %s --oblea-autocast | FileCheck %s --implicit-check-not=precision

!M = tensor<4x4xf32>
#policy = #oblea.precision<bfloat16 = ["matmul"], operands = ["tanh"]>

// The product is narrow, tanh follows its operand, and exp is not listed.
// CHECK-LABEL: oblea.dag @layer({{.*}}) casts 3 {
// CHECK-NEXT:    %[[X:.*]] = oblea.map cast(%arg0) : {{.*}} -> tensor<4x4xbf16>
// CHECK-NEXT:    %[[W:.*]] = oblea.map cast(%arg1) : {{.*}} -> tensor<4x4xbf16>
// CHECK-NEXT:    %[[SUM:.*]] = oblea.matmul %[[X]], %[[W]] : {{.*}} -> tensor<4x4xf32>
// CHECK-NEXT:    %[[P:.*]] = oblea.map cast(%[[SUM]]) : {{.*}} -> tensor<4x4xbf16>
// CHECK-NEXT:    %[[T:.*]] = oblea.map tanh(%[[P]]) : {{.*}} -> tensor<4x4xbf16>
// CHECK-NEXT:    %[[WIDE:.*]] = oblea.map cast(%[[T]]) : {{.*}} -> tensor<4x4xf32>
// CHECK-NEXT:    oblea.map exp(%[[WIDE]])
oblea.dag @layer(%x: !M argument 0, %w: !M argument 1) {
  %p = oblea.matmul %x, %w {precision = #policy} : (!M, !M) -> !M
  %t = oblea.map tanh(%p) {precision = #policy} : (!M) -> !M
  %y = oblea.map exp(%t) {precision = #policy} : (!M) -> !M
  oblea.output %y : !M
}

// Nothing narrows without a policy, in float64, or by following a wide operand.
// CHECK-LABEL: oblea.dag @wide
// CHECK-NOT:     cast
oblea.dag @wide(%x: !M argument 0, %d: tensor<4x4xf64> argument 1) {
  %p = oblea.matmul %x, %x : (!M, !M) -> !M
  %t = oblea.map tanh(%p) {precision = #policy} : (!M) -> !M
  %q = oblea.matmul %d, %d {precision = #policy} : (tensor<4x4xf64>, tensor<4x4xf64>) -> tensor<4x4xf64>
  oblea.output %t, %q : !M, tensor<4x4xf64>
}
