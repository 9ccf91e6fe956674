// RUN: oblea-opt %s --oblea-fuse | FileCheck %s
// RUN: oblea-opt %s --oblea-fuse=gpu | FileCheck %s --check-prefix=GPU

// GPU-NOT: multiplyAdd

// Many small matrices are multiplied by a formula.
// CHECK-LABEL: oblea.dag @many
// CHECK-NOT:     oblea.product
// CHECK-COUNT-3: multiplyAdd
// CHECK-NOT:     multiplyAdd
oblea.dag @many(%a: tensor<1024x2x3xf32> argument 0, %b: tensor<1024x3x4xf32> argument 1) {
  %y = oblea.matmul %a, %b : (tensor<1024x2x3xf32>, tensor<1024x3x4xf32>) -> tensor<1024x2x4xf32>
  oblea.output %y : tensor<1024x2x4xf32>
}

// CHECK-LABEL: oblea.dag @few
// CHECK:         oblea.product
oblea.dag @few(%a: tensor<100x2x3xf32> argument 0, %b: tensor<100x3x4xf32> argument 1) {
  %y = oblea.matmul %a, %b : (tensor<100x2x3xf32>, tensor<100x3x4xf32>) -> tensor<100x2x4xf32>
  oblea.output %y : tensor<100x2x4xf32>
}
