// The verifier holds the fuser to the promises of Fuse, whatever got past the legality check.
// RUN: not oblea-opt --oblea-fuse %s 2>&1 | FileCheck %s

// CHECK: a fused function needs a step that is no fused loop
oblea.dag @product contract {
  %x = oblea.input 0 strides [3, 1] : tensor<3x3xf32>
  %y = oblea.matmul %x, %x : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
  oblea.output %y : tensor<3x3xf32>
}
