// A pass that needs an earlier one says which.
// RUN: not oblea-opt %s --oblea-fuse 2>&1 | FileCheck %s -DPASS=oblea-grad
// RUN: not oblea-opt %s --oblea-grad --oblea-verify-contract 2>&1 | FileCheck %s -DPASS=oblea-fuse
// RUN: not oblea-opt %s --oblea-grad --oblea-plan 2>&1 | FileCheck %s -DPASS=oblea-fuse
// RUN: not oblea-opt %s --oblea-grad --oblea-fuse --oblea-lower-kernels 2>&1 | FileCheck %s -DPASS=oblea-plan
// RUN: not oblea-opt %s --oblea-grad --oblea-fuse --oblea-lower-gpu 2>&1 | FileCheck %s -DPASS=oblea-plan

// CHECK: error: run [[PASS]] first
oblea.dag @f(%a: tensor<f32> argument 0) contract {
  %x = oblea.variable 1 = %a : tensor<f32>
  %g = oblea.gradient %x for(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  oblea.output %g : tensor<f32>
}
