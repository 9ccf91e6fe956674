// RUN: oblea-opt --allow-unregistered-dialect --split-input-file --verify-diagnostics %s

// expected-error @below {{needs one stride per axis of an input}}
oblea.dag @f(%x: tensor<2x3xf32> argument 0 strides [1]) {
  oblea.output
}

// -----

// expected-error @below {{needs inputs that are tensors of static shape}}
oblea.dag @f(%x: f32 argument 0) {
  oblea.output
}

// -----

// expected-error @below {{an input is an argument, an operand, or a constant}}
oblea.dag @f(%x: tensor<f32> result 0) {
  oblea.output
}

// -----

// expected-error @below {{an input's number cannot be negative}}
oblea.dag @f(%x: tensor<f32> argument -1) {
  oblea.output
}

// -----

// expected-error @below {{needs a table that holds the elements}}
oblea.dag @f(%x: tensor<3xf32> constant 0 holds array<f32: 1.0>) {
  oblea.output
}

// -----

// expected-error @below {{needs a scalar from a slot of its prologue}}
oblea.dag @f(%x: tensor<f32> operand 0) {
  oblea.output
}

// -----

// expected-error @below {{names a value or an output that it does not have}}
oblea.dag @f() {
  oblea.output
} returns 0

// -----

// expected-error @below {{names a value or an output that it does not have}}
oblea.dag @f() {
  oblea.output
} values [tensor "Tensor<float32>"<outputs = [0]>]

// -----

oblea.dag @f() {
  oblea.output
// expected-error @below {{'jump' is no instruction}}
} prologue [jump i64<>]

// -----

oblea.dag @f() {
  oblea.output
// expected-error @below {{an instruction gives a scalar}}
} prologue [constant tensor<f32><>]

// -----

oblea.dag @f() {
  oblea.output
// expected-error @below {{'thing' is no kind of value}}
} values [thing "T"<>]

// -----

oblea.dag @f() {
  oblea.output
// expected-error @below {{a value needs one stride per axis}}
} values [tensor "Tensor<float32>"<extents = [2]>]

// -----

oblea.dag @f() {
  oblea.output
// expected-error @below {{'heap' is no kind of buffer}}
} buffers [heap 0 bytes 4]

// -----

// expected-error @below {{needs a buffer for each output}}
oblea.dag @f() {
  oblea.output
} plan<arena = 0, first_commit = 0, outputs = [0]>

// -----

// expected-error @below {{must end in an output}}
oblea.dag @f() {
  "other.end"() : () -> ()
}

// -----

oblea.dag @f() {
  // expected-error @below {{cannot be part of a DAG}}
  %y = oblea.constant(1.0 : f32) : f32
  oblea.output
}

// -----

oblea.dag @f(%b: tensor<i1> argument 0) {
  // expected-error @below {{needs an error code}}
  oblea.check %b "OOPS" ["no"] : tensor<i1>
  oblea.output
}

// -----

oblea.dag @f(%b: tensor<2xi1> argument 0) {
  // expected-error @below {{takes single elements}}
  oblea.check %b "ASSERT" ["no"] : tensor<2xi1>
  oblea.output
}

// -----

oblea.dag @f(%b: tensor<i1> argument 0) {
  // expected-error @below {{needs a piece of text on both sides}}
  oblea.check %b "ASSERT" ["no"] with %b : tensor<i1>, tensor<i1>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs one stride per axis}}
  oblea.commit %x to argument 0 strides [1] : tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2xf32> argument 0, %at: tensor<3xi64> argument 1) {
  // expected-error @below {{needs a position for each element}}
  oblea.commit %x to argument 2 : tensor<2xf32> at %at : tensor<3xi64> within [9]
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2xf32> argument 0) fused {
  // expected-error @below {{cannot be a step of a plan}}
  oblea.stage %x {step = #oblea.step<buffers = [0]>} : tensor<2xf32>
  oblea.output
} buffers [argument 0 bytes 8, result 0 bytes 8] plan<arena = 0, first_commit = 0>

// -----

oblea.dag @f(%x: tensor<2xf32> argument 0) fused {
  // expected-error @below {{needs a buffer for each operand and result}}
  oblea.copy %x {step = #oblea.step<buffers = [0, 2]>} : tensor<2xf32>
  oblea.output
} buffers [argument 0 bytes 8, result 0 bytes 8] plan<arena = 0, first_commit = 0>

// -----

oblea.dag @f(%x: tensor<2xf32> argument 0) fused {
  // expected-error @below {{can wait only for earlier steps}}
  oblea.copy %x {step = #oblea.step<buffers = [0, 1], after = [0]>} : tensor<2xf32>
  oblea.output
} buffers [argument 0 bytes 8, result 0 bytes 8] plan<arena = 0, first_commit = 0>
