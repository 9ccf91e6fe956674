// Gathering a tensor in its own order is a sort, unless something else needs that order.
// RUN: oblea-opt %s --oblea-fuse | FileCheck %s

// CHECK-LABEL: oblea.dag @alone
// CHECK-NEXT:    oblea.sort
// CHECK-NEXT:    oblea.output
oblea.dag @alone(%0: tensor<64xf32> argument 0) {
  %1 = oblea.argsort %0 axis 0 : (tensor<64xf32>) -> tensor<64xi64>
  %2 = oblea.gather %0 axis 0 at %1 : (tensor<64xf32>, tensor<64xi64>) -> tensor<64xf32>
  oblea.output %2 : tensor<64xf32>
}

// CHECK-LABEL: oblea.dag @both
// CHECK-NOT:     oblea.sort
oblea.dag @both(%0: tensor<64xf32> argument 0) {
  %1 = oblea.argsort %0 axis 0 : (tensor<64xf32>) -> tensor<64xi64>
  %2 = oblea.gather %0 axis 0 at %1 : (tensor<64xf32>, tensor<64xi64>) -> tensor<64xf32>
  oblea.output %1, %2 : tensor<64xi64>, tensor<64xf32>
}
