// RUN: oblea-opt %s --oblea-fuse | FileCheck %s
// RUN: oblea-opt %s --oblea-fuse=gpu | FileCheck %s --check-prefix=GPU

!I = tensor<8x1xi64>
!X = tensor<8x4xf32>
!Y = tensor<3x4xf32>

// No kernel stores a base of zeros, or indices that are resolved or repeated. A GPU needs them resolved.
// CHECK-LABEL: oblea.dag @plain
// CHECK-NOT:     oblea.kernel
// CHECK:         oblea.scatter_add {{.*}} : (tensor<8x4xf32>, tensor<8xi64>) -> tensor<3x4xf32>
// GPU-LABEL:   oblea.dag @plain
// GPU:           oblea.map min
// GPU:           oblea.scatter_add
oblea.dag @plain(%x: !X argument 0, %i: !I argument 1) {
  %zero = oblea.constant(0 : i64) : tensor<i64>
  %extent = oblea.constant(3 : i64) : tensor<i64>
  %last = oblea.constant(2 : i64) : tensor<i64>
  %negative = oblea.map lt(%i, %zero) : (!I, tensor<i64>) -> tensor<8x1xi1>
  %wrapped = oblea.map add(%i, %extent) : (!I, tensor<i64>) -> !I
  %chosen = oblea.map select(%negative, %wrapped, %i) : (tensor<8x1xi1>, !I, !I) -> !I
  %low = oblea.map max(%chosen, %zero) : (!I, tensor<i64>) -> !I
  %at = oblea.map min(%low, %last) : (!I, tensor<i64>) -> !I
  %all = oblea.broadcast %at : (!I) -> tensor<8x4xi64>
  %number = oblea.constant(0.0 : f32) : tensor<f32>
  %base = oblea.broadcast %number : (tensor<f32>) -> !Y
  %y = oblea.scatter_into %base with %x axis 0 at %all : (!Y, !X, tensor<8x4xi64>) -> !Y
  oblea.output %y : !Y
}

// Another bound stays, and so does a base of -0.
// CHECK-LABEL: oblea.dag @other
// CHECK:         oblea.map min
// CHECK:         oblea.scatter_into {{.*}} : (tensor<3x4xf32>, tensor<8x4xf32>, tensor<8xi64>)
oblea.dag @other(%x: !X argument 0, %i: !I argument 1) {
  %zero = oblea.constant(0 : i64) : tensor<i64>
  %extent = oblea.constant(3 : i64) : tensor<i64>
  %last = oblea.constant(1 : i64) : tensor<i64>
  %negative = oblea.map lt(%i, %zero) : (!I, tensor<i64>) -> tensor<8x1xi1>
  %wrapped = oblea.map add(%i, %extent) : (!I, tensor<i64>) -> !I
  %chosen = oblea.map select(%negative, %wrapped, %i) : (tensor<8x1xi1>, !I, !I) -> !I
  %low = oblea.map max(%chosen, %zero) : (!I, tensor<i64>) -> !I
  %at = oblea.map min(%low, %last) : (!I, tensor<i64>) -> !I
  %all = oblea.broadcast %at : (!I) -> tensor<8x4xi64>
  %number = oblea.constant(-0.0 : f32) : tensor<f32>
  %base = oblea.broadcast %number : (tensor<f32>) -> !Y
  %y = oblea.scatter_into %base with %x axis 0 at %all : (!Y, !X, tensor<8x4xi64>) -> !Y
  oblea.output %y : !Y
}
