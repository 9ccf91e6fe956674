// RUN: oblea-opt %s --oblea-fuse=gpu --oblea-plan --oblea-lower-gpu > %t
// RUN: FileCheck %s < %t
// Code that is there is not added again.
// RUN: oblea-opt %t --oblea-lower-gpu | diff - %t

// The two kernels are the same code. On a GPU the routine needs code too.
// CHECK:      oblea.dag @f
// CHECK:      gpu.module @kernels
// CHECK-NEXT:   gpu.func @tiles({{.*}}) {{.*}}kernel
// CHECK:          gpu.thread_id
// CHECK:          llvm.fneg
// CHECK:      gpu.module @kernels
// CHECK:        gpu.func @scan(
// CHECK-NOT:  gpu.module
!V = tensor<100xf32>
oblea.dag @f(%x: !V argument 0) {
  %a = oblea.map neg(%x) : (!V) -> !V
  %b = oblea.scan %a axis 0 : (!V) -> !V
  %y = oblea.map neg(%b) : (!V) -> !V
  oblea.output %y : !V
}
