// RUN: oblea-opt %s --oblea-fuse --oblea-plan > %t.plan
// RUN: oblea-opt %t.plan --oblea-lower-kernels=cpu=haswell > %t
// RUN: FileCheck %s -DLANES=8 < %t
// RUN: oblea-opt %t.plan --oblea-lower-kernels=cpu=skylake-avx512 | FileCheck %s -DLANES=16
// Code that is there is not added again.
// RUN: oblea-opt %t --oblea-lower-kernels=cpu=haswell | diff - %t

// The two kernels are the same code, and the runtime carries out the routine.
// CHECK:       oblea.dag @f
// CHECK:       module {
// CHECK-NEXT:    llvm.func @kernel.tile(
// CHECK:           scf.for
// CHECK:             llvm.fneg
// CHECK:           scf.for
// CHECK:             %[[TAIL:.*]] = llvm.intr.masked.load {{.*}} -> vector<[[LANES]]xf32>
// CHECK-NEXT:        llvm.fneg %[[TAIL]]
// CHECK-NOT:   module
!V = tensor<100xf32>
oblea.dag @f(%x: !V argument 0) {
  %a = oblea.map neg(%x) : (!V) -> !V
  %b = oblea.scan %a axis 0 : (!V) -> !V
  %y = oblea.map neg(%b) : (!V) -> !V
  oblea.output %y : !V
}
