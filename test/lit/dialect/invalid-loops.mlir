// RUN: oblea-opt --split-input-file --verify-diagnostics %s

oblea.dag @f(%x: tensor<f32> argument 0, %go: tensor<i1> argument 1) {
  // expected-error @below {{needs a block argument for each input}}
  %y = oblea.repeat %go (%x, %go) : (tensor<i1>, tensor<f32>, tensor<i1>) -> tensor<f32> {
  ^bb0(%now: tensor<f32>):
    oblea.output %now : tensor<f32>
  }
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<f32> argument 0, %go: tensor<i1> argument 1) {
  %y = oblea.repeat %go (%x) : (tensor<i1>, tensor<f32>) -> tensor<f32> {
  ^bb0(%now: tensor<f32>):
    // expected-error @below {{must give a condition, and then what its loop carries}}
    oblea.output %now : tensor<f32>
  }
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<3xf32> argument 0, %tapes: tensor<2xf64> argument 1) {
  // expected-error @below {{entries}}
  %y = oblea.push %tapes, %x : (tensor<2xf64>, tensor<3xf32>) -> tensor<2xf64>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<3xf32> argument 0, %part: tensor<2xf32> argument 1) {
  // expected-error @below {{needs a start for each axis on which the part is shorter}}
  %y = oblea.update %x with %part at () : (tensor<3xf32>, tensor<2xf32>) -> tensor<3xf32>
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<3xf32> argument 0, %go: tensor<i1> argument 1) {
  // expected-error @below {{needs rounds that are the same for all elements}}
  %y = oblea.iterate %go (%x) uniform [false] : (tensor<i1>, tensor<3xf32>) -> tensor<3xf32> {
  ^bb0(%now: f32):
    %again = oblea.map lt(%now, %now) : (f32, f32) -> i1
    oblea.next %again (%now) : f32
  }
  oblea.output
}

// -----

oblea.dag @f(%x: tensor<3xf32> argument 0, %go: tensor<i1> argument 1) {
  // expected-error @below {{needs a body that takes its inputs' elements, and gives the first of them}}
  %y = oblea.iterate %go (%x, %go) uniform [false, true]
      : (tensor<i1>, tensor<3xf32>, tensor<i1>) -> tensor<3xf32> {
  ^bb0(%now: f32, %again: i1):
    oblea.next %again (%again) : i1
  }
  oblea.output
}
