// A detach with a depth stops the gradients that are nested at most that deep, and no others.
// RUN: oblea-opt %s --oblea-grad | FileCheck %s

// CHECK-LABEL: oblea.dag @depths
// CHECK-DAG:     %[[ZERO:.*]] = oblea.constant(0.000000e+00 : f32)
// CHECK-DAG:     %[[ONE:.*]] = oblea.constant(1.000000e+00 : f32)
// CHECK:         oblea.output %[[ZERO]], %[[ONE]], %[[ZERO]]
oblea.dag @depths(%0: tensor<f32> argument 0) {
  %x = oblea.variable 1 = %0 : tensor<f32>
  %shallow = oblea.detach %x {depth = 1} : tensor<f32>
  %always = oblea.detach %x : tensor<f32>
  %1 = oblea.gradient %shallow for(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %2 = oblea.gradient %shallow for(%x) {depth = 2} : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %3 = oblea.gradient %always for(%x) {depth = 2} : (tensor<f32>, tensor<f32>) -> tensor<f32>
  oblea.output %1, %2, %3 : tensor<f32>, tensor<f32>, tensor<f32>
}
