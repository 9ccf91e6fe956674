// A mean falls back on a sum of scaled elements, unless they come from a type too narrow to overflow.
// RUN: oblea-opt %s --oblea-fuse | FileCheck %s

// CHECK-LABEL: oblea.dag @wide
// CHECK:         oblea.kernel
// CHECK:           oblea.accumulate mean row
// CHECK:           oblea.constant(7.812500e-03 : f32)
// CHECK:           oblea.accumulate mean row
// CHECK:           oblea.map select
// CHECK-NOT:     oblea.kernel
oblea.dag @wide(%0: tensor<8x64xf32> argument 0) {
  %1 = oblea.reduce mean %0 axes 1 to 2 : (tensor<8x64xf32>) -> tensor<8x1xf32>
  oblea.output %1 : tensor<8x1xf32>
}

// CHECK-LABEL: oblea.dag @narrow
// CHECK:           oblea.accumulate mean row
// CHECK-NOT:       oblea.accumulate
oblea.dag @narrow(%0: tensor<8x64xf16> argument 0) {
  %1 = oblea.map cast(%0) : (tensor<8x64xf16>) -> tensor<8x64xf32>
  %2 = oblea.reduce mean %1 axes 1 to 2 : (tensor<8x64xf32>) -> tensor<8x1xf32>
  oblea.output %2 : tensor<8x1xf32>
}
