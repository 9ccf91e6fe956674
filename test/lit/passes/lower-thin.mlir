// RUN: oblea-opt %s --oblea-fuse --oblea-plan > %t
// RUN: oblea-opt %t --oblea-lower-kernels=cpu=znver2 | FileCheck %s --check-prefixes=ZEN,ZEN2
// RUN: oblea-opt %t --oblea-lower-kernels=cpu=znver3 \
// RUN:   | FileCheck %s --check-prefix=ZEN --implicit-check-not=llvm.fsub
// RUN: oblea-opt %t --oblea-lower-kernels=cpu=haswell \
// RUN:   | FileCheck %s --implicit-check-not=llvm.fsub --implicit-check-not="hint = 0"

// Only Zen may prefetch narrow weights past its caches, and only Zen 2 widens some by subtracting.
// CHECK:    hint = 2
// ZEN:      hint = 2
// ZEN:      hint = 0
// ZEN2-COUNT-3: llvm.sitofp
// ZEN2-NOT: llvm.sitofp
// ZEN2:     llvm.fsub
!X = tensor<1x256xf32>
oblea.dag @f(%x: !X argument 0, %w: tensor<256x256xi8> argument 1) {
  %wide = oblea.map cast(%w) : (tensor<256x256xi8>) -> tensor<256x256xf32>
  %y = oblea.matmul %x, %wide : (!X, tensor<256x256xf32>) -> !X
  oblea.output %y : !X
}
