// RUN: oblea-opt %s --split-input-file --verify-diagnostics --oblea-check-transforms

// An effect is found through calls.
oblea.func @log "log" : (!oblea.string) -> () {
^bb0(%text: !oblea.string):
  // expected-error @below {{CAJETA_ERROR_TRANSFORM_NOT_FUSIBLE: printing cannot be fused}}
  // expected-note @below {{do it before or after the call}}
  oblea.builtin "stdout.println"(%text) {effect = "printing"} : (!oblea.string) -> ()
}
oblea.func @f "f" : (f32) -> f32 {
^bb0(%x: f32):
  %text = oblea.constant("hello") : !oblea.string
  // expected-note @below {{called from f}}
  oblea.call @log(%text) : (!oblea.string) -> ()
  oblea.return(%x : f32)
}
// expected-note @below {{Fuse is asked for}}
oblea.transform @f.fuse = fuse @f : (f32) -> f32 {bound = 0, operand = 0}

// -----

// An operation cannot be fused if it builds an op that is a step of its own. Nothing marks it.
oblea.func @sums "Tensor.sums" : (!oblea.tensor<f32>) -> !oblea.tensor<f32> attributes {library} {
^bb0(%x: !oblea.tensor<f32>):
  %axis = oblea.constant(0 : i64) : i64
  %y = oblea.builtin "prim.scan"(%x, %axis) : (!oblea.tensor<f32>, i64) -> !oblea.tensor<f32>
  oblea.return(%y : !oblea.tensor<f32>)
}
oblea.transform @sums.eager = eager @sums : (!oblea.tensor<f32>) -> !oblea.tensor<f32> {bound = 0, operand = 0}
oblea.func @f "f" : (!oblea.tensor<f32>) -> !oblea.tensor<f32> {
^bb0(%x: !oblea.tensor<f32>):
  // expected-error @below {{CAJETA_ERROR_TRANSFORM_NOT_FUSIBLE: 'Tensor.sums' cannot be fused}}
  // expected-note @below {{use Jit}}
  %y = oblea.call @sums.eager(%x) : (!oblea.tensor<f32>) -> !oblea.tensor<f32>
  oblea.return(%y : !oblea.tensor<f32>)
}
// expected-note @below {{Fuse is asked for}}
oblea.transform @f.fuse = fuse @f : (!oblea.tensor<f32>) -> !oblea.tensor<f32> {bound = 0, operand = 0}

// -----

// Jit takes that operation, and a function that is not transformed may print.
oblea.func @sums "Tensor.sums" : (!oblea.tensor<f32>) -> !oblea.tensor<f32> attributes {library} {
^bb0(%x: !oblea.tensor<f32>):
  %axis = oblea.constant(0 : i64) : i64
  %y = oblea.builtin "prim.scan"(%x, %axis) : (!oblea.tensor<f32>, i64) -> !oblea.tensor<f32>
  oblea.return(%y : !oblea.tensor<f32>)
}
oblea.transform @sums.eager = eager @sums : (!oblea.tensor<f32>) -> !oblea.tensor<f32> {bound = 0, operand = 0}
oblea.func @f "f" : (!oblea.tensor<f32>) -> !oblea.tensor<f32> {
^bb0(%x: !oblea.tensor<f32>):
  %y = oblea.call @sums.eager(%x) : (!oblea.tensor<f32>) -> !oblea.tensor<f32>
  oblea.return(%y : !oblea.tensor<f32>)
}
oblea.transform @f.jit = jit @f : (!oblea.tensor<f32>) -> !oblea.tensor<f32> {bound = 0, operand = 0}
oblea.func @log "log" : (!oblea.string) -> () {
^bb0(%text: !oblea.string):
  oblea.builtin "stdout.println"(%text) {effect = "printing"} : (!oblea.string) -> ()
}
