// RUN: oblea-opt %s --oblea-fuse=gpu | FileCheck %s

// A product of halves reads them as they are, through any views.
// CHECK-LABEL: oblea.dag @halves
// CHECK-NEXT:    oblea.kernel({{.*}} : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xf32>
// CHECK-NEXT:      oblea.product [8, 8, 8] of [0, 8, 1] by [0, 1, 8]
// CHECK-NOT:     oblea.kernel
!H = tensor<8x8xbf16>
!F = tensor<8x8xf32>
oblea.dag @halves(%x: !H argument 0) {
  %a = oblea.map cast(%x) : (!H) -> !F
  %b = oblea.permute %a [1, 0] : (!F) -> !F
  %y = oblea.matmul %a, %b {halves = bf16} : (!F, !F) -> !F
  oblea.output %y : !F
}

// The program's own casts make it a product of float32.
// CHECK-LABEL: oblea.dag @widened
// CHECK:         oblea.map cast
// CHECK:         oblea.kernel({{.*}} : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
oblea.dag @widened(%x: !H argument 0) {
  %a = oblea.map cast(%x) : (!H) -> !F
  %y = oblea.matmul %a, %a : (!F, !F) -> !F
  oblea.output %y : !F
}

// Indices that all lines share are not repeated.
// CHECK-LABEL: oblea.dag @shared
// CHECK-NOT:     oblea.kernel
// CHECK:         oblea.scatter_add {{.*}} : (tensor<8x8xf32>, tensor<8xi64>) -> tensor<3x8xf32>
oblea.dag @shared(%x: !F argument 0, %at: tensor<8x1xi64> argument 1) {
  %all = oblea.broadcast %at : (tensor<8x1xi64>) -> tensor<8x8xi64>
  %y = oblea.scatter_add %x axis 0 at %all : (!F, tensor<8x8xi64>) -> tensor<3x8xf32>
  oblea.output %y : tensor<3x8xf32>
}
