// RUN: oblea-opt %s --oblea-specialize | FileCheck %s --implicit-check-not=oblea.func
// RUN: oblea-opt %s --oblea-specialize="entry=twice shapes=5" | FileCheck %s --check-prefix=TWICE
// RUN: oblea-opt %s --oblea-specialize="entry=slope shapes=()" | FileCheck %s --check-prefix=SLOPE
// RUN: not oblea-opt %s --oblea-specialize="entry=twice shapes=2y3" 2>&1 | FileCheck %s --check-prefix=SHAPE
// A DAG is left as it is.
// RUN: oblea-opt %s --oblea-specialize > %t
// RUN: oblea-opt %t --oblea-specialize | diff - %t

!T = !oblea.tensor<f32>

oblea.entry @f.fuse [array<i64: 2, 3>]

// A call is inlined, and a branch on a shape is decided.
// CHECK-LABEL: oblea.dag @f.fuse(%arg0: tensor<2x3xf32> argument 0) contract {
// CHECK-NEXT:    %[[SUM:.*]] = oblea.map add(%arg0, %arg0)
// CHECK-NEXT:    %[[EXP:.*]] = oblea.map exp(%[[SUM]])
// CHECK-NEXT:    oblea.output %[[EXP]]
// CHECK:         tensor "Tensor<float32>"<outputs = [0], extents = [2, 3], strides = [3, 1]>
// CHECK-NEXT:  ] returns 0
oblea.func @f "f" : (!T) -> !T {
^bb0(%x: !T):
  %rank = oblea.builtin "tensor.rank"(%x) : (!T) -> i32
  %two = oblea.constant(2 : i32) : i32
  %isMatrix = oblea.map eq(%rank, %two) : (i32, i32) -> i1
  oblea.if %isMatrix {
    %sum = oblea.call @twice(%x) : (!T) -> !T
    %y = oblea.builtin "map.exp"(%sum) : (!T) -> !T
    oblea.return(%y : !T)
  } else {
    %y = oblea.builtin "map.log"(%x) : (!T) -> !T
    oblea.return(%y : !T)
  }
}
oblea.transform @f.fuse = fuse @f : (!T) -> !T {bound = 0, operand = 0}

// TWICE:      oblea.dag @twice(%arg0: tensor<5xf32> argument 0) {
// TWICE-NEXT:   oblea.map add(%arg0, %arg0)
oblea.func @twice "twice" : (!T) -> !T {
^bb0(%x: !T):
  %y = oblea.builtin "map.add"(%x, %x) : (!T, !T) -> !T
  oblea.return(%y : !T)
}

// Grad leaves a request for the next pass.
// SLOPE:      %[[X:.*]] = oblea.variable {{[0-9]+}} = %arg0
// SLOPE-NEXT: %[[Y:.*]] = oblea.map sin(%[[X]])
// SLOPE-NEXT: oblea.gradient %[[Y]] for(%[[X]])
oblea.func @wave "wave" : (!T) -> f32 {
^bb0(%x: !T):
  %y = oblea.builtin "map.sin"(%x) : (!T) -> !T
  %first = oblea.constant(0 : i64) : i64
  %value = oblea.builtin "tensor.flatGet"(%y, %first) : (!T, i64) -> f32
  oblea.return(%value : f32)
}
oblea.class @Result "Result" {field_names = ["value", "grads"], field_types = [f32, !T], frozen = array<i1: false, false>, methods = {}, supertypes = []}
oblea.transform @slope = grad @wave : (!T) -> !oblea.object<"Result"> {bound = 0, operand = 0}

// SHAPE: error: CAJETA_ERROR_SHAPE: '2y3' is no shape, such as 2x3
