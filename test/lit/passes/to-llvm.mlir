// RUN: oblea-opt %s --oblea-to-llvm | FileCheck %s --implicit-check-not=scf. --implicit-check-not=arith.

// The DAG stays, since it is the plan.
// CHECK-LABEL: oblea.dag @f
// CHECK-NEXT:    oblea.map neg
oblea.dag @f(%x: tensor<f32> argument 0) {
  %y = oblea.map neg(%x) : (tensor<f32>) -> tensor<f32>
  oblea.output %y : tensor<f32>
}

// A product and a sum stay two roundings.
// CHECK-LABEL: llvm.func @loop
// CHECK:         llvm.cond_br
// CHECK:         %[[PRODUCT:.*]] = llvm.fmul %{{[a-z0-9]+}}, %{{[a-z0-9]+}} : f32
// CHECK-NEXT:    llvm.fadd %[[PRODUCT]], %{{[a-z0-9]+}} : f32
module {
  llvm.func @loop(%n: i64, %x: f32) -> f32 {
    %one = arith.constant 1 : i64
    %y = scf.for %i = %one to %n step %one iter_args(%sum = %x) -> f32 : i64 {
      %product = llvm.fmul %sum, %x : f32
      %next = llvm.fadd %product, %x : f32
      scf.yield %next : f32
    }
    llvm.return %y : f32
  }
}

// CHECK-LABEL: llvm.func @threads
// CHECK-SAME:    nvvm.kernel
// CHECK:         nvvm.read.ptx.sreg.tid.x
module {
  gpu.module @kernels {
    gpu.func @threads(%out: !llvm.ptr) kernel {
      %thread = gpu.thread_id x
      %number = arith.index_cast %thread : index to i64
      llvm.store %number, %out : i64, !llvm.ptr
      gpu.return
    }
  }
}
