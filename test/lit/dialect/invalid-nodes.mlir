// RUN: oblea-opt --split-input-file --verify-diagnostics %s

oblea.dag @f() {
  // expected-error @below {{needs one number of its element type}}
  %y = oblea.constant(1.0 : f64) : tensor<f32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{takes 2 operands}}
  %y = oblea.map add(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs operands of the result's shape}}
  %y = oblea.map neg(%x) : (tensor<2x3xf32>) -> tensor<6xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  %i = oblea.constant(0 : i64) : tensor<i64>
  // expected-error @below {{mixes element types}}
  %y = oblea.map add(%x, %i) : (tensor<2x3xf32>, tensor<i64>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{can only stretch axes of extent 1}}
  %y = oblea.broadcast %x : (tensor<2x3xf32>) -> tensor<4x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{must keep the number of elements}}
  %y = oblea.reshape %x : (tensor<2x3xf32>) -> tensor<7xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs a permutation}}
  %y = oblea.permute %x [1, 1] : (tensor<2x3xf32>) -> tensor<3x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  %i = oblea.constant(0 : i64) : tensor<i64>
  // expected-error @below {{needs a window}}
  %y = oblea.slice %x axis 1 from %i : (tensor<2x3xf32>, tensor<i64>) -> tensor<2x4xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  %i = oblea.constant(0 : i64) : tensor<i64>
  // expected-error @below {{needs a window}}
  %y = oblea.pad %x axis 1 at %i : (tensor<2x3xf32>, tensor<i64>) -> tensor<2x2xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  %j = oblea.iota : tensor<2x2xi64>
  // expected-error @below {{needs one index per result element}}
  %y = oblea.gather %x axis 1 at %j : (tensor<2x3xf32>, tensor<2x2xi64>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  %j = oblea.iota : tensor<2x2xi64>
  // expected-error @below {{needs one index per source element}}
  %y = oblea.scatter_add %x axis 1 at %j : (tensor<2x3xf32>, tensor<2x2xi64>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f() {
  %x = oblea.iota : tensor<2x3x4xi64>
  // expected-error @below {{must reduce all axes, the last alone, or some before the last}}
  %y = oblea.reduce sum %x axes 1 to 3 : (tensor<2x3x4xi64>) -> tensor<2x1x1xi64>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{must keep the reduced axes}}
  %y = oblea.reduce sum %x axes 1 to 2 : (tensor<2x3xf32>) -> tensor<2xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs [..., m, k] and [..., k, n]}}
  %y = oblea.matmul %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs pieces that differ only on its axis}}
  %y = oblea.concat axis 0 (%x, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<4x2xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs pieces that add up}}
  %y = oblea.concat axis 0 (%x, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<5x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs an axis of its source}}
  %y = oblea.scan %x axis 2 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs an axis of its source}}
  %y = oblea.argsort %x axis 2 : (tensor<2x3xf32>) -> tensor<2x3xi64>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  %i = oblea.constant(0 : i64) : tensor<i64>
  // expected-error @below {{needs a slope for each element}}
  %y = oblea.slope %x of %x is %i : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<i64>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  %c = oblea.constant(1.0 : f32) : tensor<f32>
  // expected-error @below {{needs variables}}
  %y = oblea.gradient %c for (%x) : (tensor<f32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%i: tensor<4xi32> argument 0) {
  // expected-error @below {{cannot take the exp of int32}}
  %y = oblea.map exp(%i) : (tensor<4xi32>) -> tensor<4xi32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{cannot take the xor of float32}}
  %y = oblea.map xor(%x, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{mixes element types}}
  %y = oblea.map lt(%x, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{mixes element types}}
  %y = oblea.map bitcast(%x) : (tensor<2x3xf32>) -> tensor<2x3xi64>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{gives a scalar, or a tensor of static shape}}
  %y = oblea.map neg(%x) : (tensor<2x3xf32>) -> tensor<?x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{must keep the element type}}
  %y = oblea.reshape %x : (tensor<2x3xf32>) -> tensor<6xi32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{must keep the element type}}
  %y = oblea.permute %x [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf64>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs one element for each step}}
  %y = oblea.stride %x axis 1 by 2 : (tensor<2x3xf32>) -> tensor<2x1xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs one element for each step}}
  %y = oblea.stride %x axis 1 by 0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%h: tensor<4xf16> argument 0) {
  // expected-error @below {{needs elements of 32 or 64 bits}}
  %y = oblea.reduce sum %h axes 0 to 1 : (tensor<4xf16>) -> tensor<1xf16>
  oblea.output
}

// -----

oblea.dag @f(%d: tensor<2x2xf64> argument 0) {
  // expected-error @below {{factors that it holds exactly}}
  %y = oblea.matmul %d, %d : (tensor<2x2xf64>, tensor<2x2xf64>) -> tensor<2x2xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{gives positions of int64}}
  %y = oblea.argsort %x axis 0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0) {
  // expected-error @below {{needs a scalar variable}}
  %y = oblea.batch(%x) for %x in %x : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%one: tensor<f32> argument 0, %all: tensor<4xf32> argument 1) {
  %v = oblea.variable 1 = %one : tensor<f32>
  // expected-error @below {{gives each value with one more axis}}
  %y = oblea.batch(%v) for %v in %all : (tensor<f32>, tensor<4xf32>, tensor<f32>) -> tensor<5xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x3xf32> argument 0, %n: tensor<i64> argument 1) {
  // expected-error @below {{needs a length for each axis, or for none}}
  %y = oblea.reduce sum %x axes 1 to 2 within(%n) : (tensor<2x3xf32>, tensor<i64>) -> tensor<2x1xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x2xf32> argument 0, %n: tensor<i64> argument 1) {
  // expected-error @below {{needs a length for each of [..., m, n, k], or for none}}
  %y = oblea.matmul %x, %x within(%n) : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<i64>) -> tensor<2x2xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<f32> argument 0) {
  // expected-error @below {{needs variables with a direction each}}
  %y, %d = oblea.tangent(%x : tensor<f32>) for(%x : tensor<f32>) along(%x : tensor<f32>) -> tensor<f32>, tensor<f32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<f32> argument 0) {
  // expected-error @below {{needs a body that takes its results, their gradients}}
  %y = oblea.custom(%x, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32> {
  ^bb0(%result: tensor<f32>):
    oblea.output %result : tensor<f32>
  }
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<6xf32> argument 0) {
  // expected-error @below {{needs windows that lie inside its source}}
  %y = oblea.unfold %x axis 0 by 2 dilation 1 : (tensor<6xf32>) -> tensor<3x3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<6xf32> argument 0) {
  // expected-error @below {{needs an axis of its source, whose type it keeps}}
  %y = oblea.sort %x axis 1 : (tensor<6xf32>) -> tensor<6xf32>
  oblea.output
}
