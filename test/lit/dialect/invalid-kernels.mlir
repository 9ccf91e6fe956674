// RUN: oblea-opt --split-input-file --verify-diagnostics %s

oblea.dag @f() {
  // expected-error @below {{needs an axis of columns}}
  oblea.kernel() over [4] groups 1 because "" : () -> () {
    %k = oblea.index [1] + 0
  }
  oblea.output
}

// -----

oblea.dag @f() {
  // expected-error @below {{leaves a result unwritten}}
  %y = oblea.kernel() over [4] groups 0 because "" : () -> tensor<4xi64> {
    %k = oblea.index [1] + 0
  }
  oblea.output
}

// -----

oblea.dag @f() {
  oblea.kernel() over [4] groups 0 because "" : () -> () {
    // expected-error @below {{needs one stride per axis of the kernel}}
    %k = oblea.index [1, 1] + 0
  }
  oblea.output
}

// -----

oblea.dag @f() {
  oblea.kernel() over [4] groups 0 because "" : () -> () {
    // expected-error @below {{names no input of the kernel}}
    %k = oblea.load 0 at [1] + 0 : f32
  }
  oblea.output
}

// -----

oblea.dag @f() {
  oblea.kernel() over [4] groups 0 because "" : () -> () {
    %k = oblea.index [1] + 0
    // expected-error @below {{must be the only store to a result}}
    oblea.store %k to 0 at [1] : i64
  }
  oblea.output
}

// -----

oblea.dag @f() {
  oblea.kernel() over [4] groups 0 because "" : () -> () {
    %k = oblea.index [1] + 0
    %total = oblea.accumulate sum total %k : (i64) -> i64
    // expected-error @below {{cannot use a total before the kernel's loops have ended}}
    %y = oblea.map add(%k, %total) : (i64, i64) -> i64
  }
  oblea.output
}

// -----

oblea.dag @f() {
  oblea.kernel() over [4, 4] groups 0 because "" : () -> () {
    %k = oblea.index [4, 1] + 0
    %sums = oblea.accumulate sum column %k : (i64) -> i64
    // expected-error @below {{cannot use a sum down columns}}
    %y = oblea.map neg(%sums) : (i64) -> i64
  }
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<3xf32> argument 0) {
  // expected-error @below {{needs an input of one int64, or -1, as the limit of each axis}}
  %y = oblea.kernel(%x) over [3] groups 0 within [0] because "" : (tensor<3xf32>) -> tensor<3xf32> {
    %v = oblea.load 0 at [1] + 0 : f32
    oblea.store %v to 0 at [1] : f32
  }
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x2xf32> argument 0) {
  %y = oblea.kernel(%x, %x) over [2, 2] groups 0 because "" : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32> {
    // expected-error @below {{needs a side, a count and a distance for each jump}}
    %p = oblea.product [2, 2, 2] of [0, 2, 1] by [0, 2, 1] jumps [4, 2, 1] : f32
    oblea.store %p to 0 at [2, 1] : f32
  }
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<2x2xf32> argument 0) {
  %y = oblea.kernel(%x, %x) over [2, 2] groups 0 because "" : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32> {
    // expected-error @below {{needs five numbers for each pad}}
    %p = oblea.product [2, 2, 2] of [0, 2, 1] by [0, 2, 1] pads [1, 2, 0, 1] : f32
    oblea.store %p to 0 at [2, 1] : f32
  }
  oblea.output
}
