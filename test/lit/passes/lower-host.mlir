// RUN: oblea-opt %s --oblea-lower-host=entry=f | FileCheck %s --implicit-check-not=unused \
// RUN:   --implicit-check-not=oblea.func
// RUN: not oblea-opt %s --oblea-lower-host=entry=g 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not oblea-opt %s --oblea-lower-host 2>&1 | FileCheck %s --check-prefix=NONE

// CHECK-DAG: llvm.func {{.*}}@host.f(
// CHECK-DAG:   llvm.call {{.*}}@host.square(
oblea.func @f "f" : (f32) -> f32 {
^bb0(%x: f32):
  %y = oblea.call @square(%x) : (f32) -> f32
  oblea.return(%y : f32)
}

// CHECK-DAG: llvm.func {{.*}}@host.square(
// CHECK-DAG:   llvm.fmul
oblea.func @square "square" : (f32) -> f32 {
^bb0(%x: f32):
  %y = oblea.map mul(%x, %x) : (f32, f32) -> f32
  oblea.return(%y : f32)
}

// What the entry cannot reach gets no code.
oblea.func @unused "unused" : () -> () {
  oblea.return
}

// MISSING: error: CAJETA_ERROR_NAME: there is no function 'g' to start from
// NONE: error: name the function to start from with the option entry=NAME
