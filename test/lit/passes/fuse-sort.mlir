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

// Many short lines are sorted side by side, and a place that nothing reads costs nothing.
// CHECK-LABEL: oblea.dag @median
// CHECK-NOT:     {{sort|concat}}
// CHECK:         oblea.kernel
// CHECK-NOT:     {{sort|concat|oblea.kernel}}
// CHECK:         oblea.output
oblea.dag @median(%0: tensor<512x3xf32> argument 0) {
  %1 = oblea.argsort %0 axis 1 : (tensor<512x3xf32>) -> tensor<512x3xi64>
  %2 = oblea.gather %0 axis 1 at %1 : (tensor<512x3xf32>, tensor<512x3xi64>) -> tensor<512x3xf32>
  %3 = oblea.constant(1 : i64) : tensor<i64>
  %4 = oblea.slice %2 axis 1 from %3 : (tensor<512x3xf32>, tensor<i64>) -> tensor<512x1xf32>
  oblea.output %4 : tensor<512x1xf32>
}
