// An op without a rule is an error where the rule is needed, and only there.
// RUN: oblea-opt %s --allow-unregistered-dialect --split-input-file --verify-diagnostics --oblea-grad \
// RUN:   --oblea-fuse

!S = tensor<f32>
oblea.dag @gradient(%a: !S argument 0) {
  %x = oblea.variable 1 = %a : !S
  // expected-error @below {{'other.op' has no derivative}}
  %y = "other.op"(%x) : (!S) -> !S
  %g = oblea.gradient %y for(%x) : (!S, !S) -> !S
  oblea.output %g : !S
}

// -----

!S = tensor<f32>
oblea.dag @batch(%one: !S argument 0, %items: tensor<8xf32> argument 1) {
  %x = oblea.variable 1 = %one : !S
  // expected-error @below {{'other.op' has no batched form}}
  %y = "other.op"(%x) : (!S) -> !S
  %ys = oblea.batch(%y) for %x in %items : (!S, tensor<8xf32>, !S) -> tensor<8xf32>
  oblea.output %ys : tensor<8xf32>
}

// -----

// The gradient does not flow through it, so it gets as far as fusion.
!S = tensor<f32>
oblea.dag @beside(%a: !S argument 0, %b: !S argument 1) {
  %x = oblea.variable 1 = %a : !S
  // expected-error @below {{'other.op' has no rule for fusion}}
  %factor = "other.op"(%b) : (!S) -> !S
  %y = oblea.map mul(%x, %factor) : (!S, !S) -> !S
  %g = oblea.gradient %y for(%x) : (!S, !S) -> !S
  oblea.output %g : !S
}

// -----

// Forward mode cannot transpose a rule that is not linear in the gradient.
oblea.dag @f(%a: tensor<f32> argument 0) {
  %x = oblea.variable 1 = %a : tensor<f32>
  // expected-error @below {{rule to be linear in the gradient}}
  %c = oblea.custom(%a, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32> {
  ^bb0(%result: tensor<f32>, %incoming: tensor<f32>):
    %clipped = oblea.map min(%incoming, %result) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    oblea.output %clipped : tensor<f32>
  }
  %y, %d = oblea.tangent(%c : tensor<f32>) for(%x : tensor<f32>) along(%a : tensor<f32>) -> tensor<f32>, tensor<f32>
  oblea.output %d : tensor<f32>
}
