// In the gradients of a product, the zeros of the incoming gradient stay zeros.
// RUN: oblea-opt %s --oblea-grad | FileCheck %s

// CHECK-LABEL: oblea.dag @product
// CHECK:         oblea.matmul %arg0, %arg1 : {{.*}} -> tensor<2x4xf32>
// CHECK:         oblea.matmul {{.*}} chained left : {{.*}} -> tensor<2x3xf32>
// CHECK:         oblea.matmul {{.*}} chained right : {{.*}} -> tensor<3x4xf32>
oblea.dag @product(%x: tensor<2x3xf32> argument 0, %w: tensor<3x4xf32> argument 1) {
  %a = oblea.variable 2 = %x : tensor<2x3xf32>
  %b = oblea.variable 3 = %w : tensor<3x4xf32>
  %2 = oblea.matmul %a, %b : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %3 = oblea.reduce max %2 axes 0 to 2 : (tensor<2x4xf32>) -> tensor<1x1xf32>
  %4 = oblea.reshape %3 : (tensor<1x1xf32>) -> tensor<f32>
  %5:2 = oblea.gradient %4 for(%a, %b)
      : (tensor<f32>, tensor<2x3xf32>, tensor<3x4xf32>) -> (tensor<2x3xf32>, tensor<3x4xf32>)
  oblea.output %5#0, %5#1 : tensor<2x3xf32>, tensor<3x4xf32>
}
