// RUN: oblea-opt --split-input-file --verify-diagnostics %s

oblea.dag @f {
  // expected-error @below {{needs one stride per axis}}
  %y = oblea.input 0 strides [1] : tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  // expected-error @below {{needs one number of its element type}}
  %y = oblea.constant(1.0 : f64) : tensor<f32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{takes 2 operands}}
  %y = oblea.map add(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{needs operands of the result's shape}}
  %y = oblea.map neg(%x) : (tensor<2x3xf32>) -> tensor<6xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  %i = oblea.constant(0 : i64) : tensor<i64>
  // expected-error @below {{mixes element types}}
  %y = oblea.map add(%x, %i) : (tensor<2x3xf32>, tensor<i64>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{can only stretch axes of extent 1}}
  %y = oblea.broadcast %x : (tensor<2x3xf32>) -> tensor<4x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{must keep the number of elements}}
  %y = oblea.reshape %x : (tensor<2x3xf32>) -> tensor<7xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{needs a permutation}}
  %y = oblea.permute %x [1, 1] : (tensor<2x3xf32>) -> tensor<3x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  %i = oblea.constant(0 : i64) : tensor<i64>
  // expected-error @below {{needs a window}}
  %y = oblea.slice %x axis 1 from %i : (tensor<2x3xf32>, tensor<i64>) -> tensor<2x4xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  %i = oblea.constant(0 : i64) : tensor<i64>
  // expected-error @below {{needs a window}}
  %y = oblea.pad %x axis 1 at %i : (tensor<2x3xf32>, tensor<i64>) -> tensor<2x2xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  %j = oblea.iota : tensor<2x2xi64>
  // expected-error @below {{needs one index per result element}}
  %y = oblea.gather %x axis 1 at %j : (tensor<2x3xf32>, tensor<2x2xi64>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  %j = oblea.iota : tensor<2x2xi64>
  // expected-error @below {{needs one index per source element}}
  %y = oblea.scatter_add %x axis 1 at %j : (tensor<2x3xf32>, tensor<2x2xi64>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.iota : tensor<2x3x4xi64>
  // expected-error @below {{must reduce all axes, the last alone, or some before the last}}
  %y = oblea.reduce sum %x axes 1 to 3 : (tensor<2x3x4xi64>) -> tensor<2x1x1xi64>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{must keep the reduced axes}}
  %y = oblea.reduce sum %x axes 1 to 2 : (tensor<2x3xf32>) -> tensor<2xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{needs [..., m, k] and [..., k, n]}}
  %y = oblea.matmul %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{needs pieces that differ only on its axis}}
  %y = oblea.concat axis 0 (%x, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<4x2xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{needs pieces that add up}}
  %y = oblea.concat axis 0 (%x, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<5x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{needs an axis of its source}}
  %y = oblea.scan %x axis 2 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  // expected-error @below {{needs an axis of its source}}
  %y = oblea.argsort %x axis 2 : (tensor<2x3xf32>) -> tensor<2x3xi64>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  %i = oblea.constant(0 : i64) : tensor<i64>
  // expected-error @below {{needs a slope for each element}}
  %y = oblea.slope %x of %x is %i : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<i64>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  %x = oblea.input 0 strides [3, 1] : tensor<2x3xf32>
  %c = oblea.constant(1.0 : f32) : tensor<f32>
  // expected-error @below {{needs variables}}
  %y = oblea.gradient %c for (%x) : (tensor<f32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  oblea.output
}

// -----

oblea.dag @f {
  // expected-error @below {{needs an axis of columns}}
  oblea.kernel() over [4] groups 1 because "" : () -> () {
    %k = oblea.index [1] + 0
  }
  oblea.output
}

// -----

oblea.dag @f {
  // expected-error @below {{leaves a result unwritten}}
  %y = oblea.kernel() over [4] groups 0 because "" : () -> tensor<4xi64> {
    %k = oblea.index [1] + 0
  }
  oblea.output
}

// -----

oblea.dag @f {
  oblea.kernel() over [4] groups 0 because "" : () -> () {
    // expected-error @below {{needs one stride per axis of the kernel}}
    %k = oblea.index [1, 1] + 0
  }
  oblea.output
}

// -----

oblea.dag @f {
  oblea.kernel() over [4] groups 0 because "" : () -> () {
    // expected-error @below {{names no input of the kernel}}
    %k = oblea.load 0 at [1] + 0 : f32
  }
  oblea.output
}

// -----

oblea.dag @f {
  oblea.kernel() over [4] groups 0 because "" : () -> () {
    %k = oblea.index [1] + 0
    // expected-error @below {{must be the only store to a result}}
    oblea.store %k to 0 at [1] : i64
  }
  oblea.output
}

// -----

// expected-error @below {{has block arguments that differ}}
oblea.func @f "f" : (f32) -> () {
  oblea.return
}

// -----

oblea.func @f "f" : () -> f32 {
  // expected-error @below {{must give its function's result type}}
  oblea.return
}

// -----

oblea.func @f "f" : () -> () {
  // expected-error @below {{needs a test that ends in a condition}}
  oblea.loop {
    oblea.break
  } do {
    oblea.break
  } step {
    oblea.break
  }
}

// -----

// expected-error @below {{needs one name, type and frozen flag per field}}
oblea.class @C "C" {field_names = ["x"], field_types = [], frozen = array<i1>, methods = {}, supertypes = []}
