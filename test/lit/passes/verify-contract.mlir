// The verifier holds the fuser to the promises of Fuse, whatever got past the early check.
// RUN: oblea-opt %s --split-input-file --verify-diagnostics --oblea-fuse --oblea-verify-contract

!M = tensor<3x3xf32>
oblea.dag @product(%x: !M argument 0) contract {
  // expected-error @below {{CAJETA_ERROR_TRANSFORM_NOT_FUSIBLE: this function's gradient or batch cannot be fused; use Jit}}
  %y = oblea.matmul %x, %x : (!M, !M) -> !M
  oblea.output %y : !M
}

// -----

!V = tensor<8xf32>
oblea.dag @routine(%x: !V argument 0) contract {
  // expected-error @below {{CAJETA_ERROR_TRANSFORM_NOT_FUSIBLE}}
  %y = oblea.scan %x axis 0 : (!V) -> !V
  oblea.output %y : !V
}

// -----

!V = tensor<8xf32>
oblea.dag @intermediate(%x: !V argument 0) contract fused {
  %stored = oblea.kernel(%x) over [8] groups 0 because "" : (!V) -> !V {
    %0 = oblea.load 0 at [1] + 0 : f32
    // expected-error @below {{CAJETA_ERROR_TRANSFORM_NOT_FUSIBLE}}
    oblea.store %0 to 0 at [1] : f32
  }
  %y = oblea.kernel(%stored) over [8] groups 0 because "" : (!V) -> !V {
    %0 = oblea.load 0 at [1] + 0 : f32
    oblea.store %0 to 0 at [1] : f32
  }
  oblea.output %y : !V
}

// -----

// A reduction may be stored, and a DAG without the contract may hold anything.
!V = tensor<8xf32>
oblea.dag @staged(%x: !V argument 0) contract {
  %sum = oblea.reduce sum %x axes 0 to 1 : (!V) -> tensor<1xf32>
  %all = oblea.broadcast %sum : (tensor<1xf32>) -> !V
  %y = oblea.map div(%x, %all) : (!V, !V) -> !V
  oblea.output %y : !V
}
oblea.dag @free(%x: !V argument 0) {
  %y = oblea.scan %x axis 0 : (!V) -> !V
  oblea.output %y : !V
}
