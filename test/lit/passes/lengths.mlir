// RUN: oblea-opt %s --oblea-grad | FileCheck %s --check-prefix=GRAD
// RUN: oblea-opt %s --oblea-grad --oblea-fuse | FileCheck %s --check-prefix=FUSE

!V = tensor<64xf32>
!M = tensor<64x64xf32>
!I = tensor<i64>

// The kernel stops at the length. What it has computed is no use to one that needs all of it.
// FUSE-LABEL: oblea.dag @prefix
// FUSE:         oblea.kernel({{.*}}) over [64] groups 0 within [1]
// FUSE:           oblea.map exp
// FUSE:         over [64] groups 0 because
// FUSE:           oblea.map exp
oblea.dag @prefix(%x: !V argument 0, %n: !I argument 1) {
  %e = oblea.map exp(%x) : (!V) -> !V
  %s = oblea.reduce sum %e axes 0 to 1 within(%n) : (!V, !I) -> tensor<1xf32>
  %all = oblea.map neg(%e) : (!V) -> !V
  oblea.output %s, %all : tensor<1xf32>, !V
}

// A value that only a product reads is stored as far as the product goes.
// FUSE-LABEL: oblea.dag @factor
// FUSE:         over [64, 64] groups 0 within [-1, 1]
// FUSE:         oblea.product [64, 64, 64] {{.*}} within [-1, -1, 2]
oblea.dag @factor(%a: !M argument 0, %b: !M argument 1, %k: !I argument 2) {
  %all = oblea.constant(64 : i64) : !I
  %e = oblea.map exp(%a) : (!M) -> !M
  %p = oblea.matmul %e, %b within(%all, %all, %k) : (!M, !M, !I, !I, !I) -> !M
  oblea.output %p : !M
}

// It is stored whole if it is a result too.
// FUSE-LABEL: oblea.dag @result
// FUSE:         over [4096] groups 0 because
oblea.dag @result(%a: !M argument 0, %b: !M argument 1, %k: !I argument 2) {
  %all = oblea.constant(64 : i64) : !I
  %e = oblea.map exp(%a) : (!M) -> !M
  %p = oblea.matmul %e, %b within(%all, %all, %k) : (!M, !M, !I, !I, !I) -> !M
  oblea.output %p, %e : !M, !M
}

// A mean's gradient divides by the length, and is zero beyond it.
// GRAD-LABEL: oblea.dag @mean
// GRAD-DAG:     %[[COUNT:.*]] = oblea.map cast(%[[N:arg.]])
// GRAD-DAG:     oblea.map div(%{{.*}}, %[[COUNT]])
// GRAD-DAG:     %[[INSIDE:.*]] = oblea.map lt(%{{.*}}, %[[N]])
// GRAD:         oblea.map select(%[[INSIDE]],
oblea.dag @mean(%given: !V argument 0, %n: !I argument 1) {
  %x = oblea.variable 1 = %given : !V
  %m = oblea.reduce mean %x axes 0 to 1 within(%n) : (!V, !I) -> tensor<1xf32>
  %y = oblea.reshape %m : (tensor<1xf32>) -> tensor<f32>
  %g = oblea.gradient %y for(%x) : (tensor<f32>, !V) -> !V
  oblea.output %g : !V
}

// A few scattered elements are added in place, and many in a pass.
// FUSE-LABEL: oblea.dag @scatters
// FUSE:         oblea.scatter_into %arg0 with %arg1
// FUSE:         oblea.scatter_add %arg0
oblea.dag @scatters(%sum: tensor<4096xf32> argument 0, %few: !V argument 1,
                    %at: tensor<64xi64> argument 2, %each: tensor<4096xi64> argument 3) {
  %a = oblea.scatter_add %few axis 0 at %at : (!V, tensor<64xi64>) -> tensor<4096xf32>
  %b = oblea.map add(%sum, %a) : (tensor<4096xf32>, tensor<4096xf32>) -> tensor<4096xf32>
  %c = oblea.scatter_add %sum axis 0 at %each
      : (tensor<4096xf32>, tensor<4096xi64>) -> tensor<4096xf32>
  %d = oblea.map add(%b, %c) : (tensor<4096xf32>, tensor<4096xf32>) -> tensor<4096xf32>
  oblea.output %d : tensor<4096xf32>
}
