// RUN: oblea-opt --split-input-file --verify-diagnostics %s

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
  ^test:
  } do {
    oblea.break
  } step {
  ^step:
  }
}

// -----

// expected-error @below {{needs one name, type and frozen flag per field}}
oblea.class @C "C" {field_names = ["x"], field_types = [], frozen = array<i1>, methods = {}, supertypes = []}

// -----

oblea.func @f "f" : () -> () {
  // expected-error @below {{refers to @missing, which is no function}}
  oblea.call @missing() : () -> ()
}

// -----

oblea.func @f "f" : () -> () {
  // expected-error @below {{must have the types of the function that it calls}}
  %y = oblea.call @f() : () -> f32
}

// -----

// expected-error @below {{refers to @missing, which is no function}}
oblea.transform @t = jit @missing : () -> () {bound = 0, operand = 0}

// -----

// expected-error @below {{refers to @missing, which is no function}}
oblea.entry @missing []

// -----

// expected-error @below {{refers to @missing, which is no function}}
oblea.class @C "C" {field_names = [], field_types = [], frozen = array<i1>, methods = {m = @missing}, supertypes = []}

// -----

// expected-error @below {{needs a symbol for each method}}
oblea.class @C "C" {field_names = [], field_types = [], frozen = array<i1>, methods = {m = 1}, supertypes = []}

// -----

oblea.func @f "f" : () -> () {
  // expected-error @below {{refers to @f, which is no class}}
  %y = oblea.new @f() : () -> !oblea.object<"C">
}

// -----

oblea.func @f "f" : () -> () {
  // expected-error @below {{refers to @C, which is no class}}
  %y = oblea.statics @C : !oblea.object<"C">
}

// -----

oblea.func @f "f" : () -> () {
  // expected-error @below {{of a reference type must be a string or null}}
  %y = oblea.constant(1 : i32) : !oblea.string
}

// -----

oblea.func @f "f" : () -> () {
  // expected-error @below {{must be in the body of a loop}}
  oblea.break
}

// -----

oblea.func @f "f" : () -> () {
  // expected-error @below {{must be in the body of a loop}}
  oblea.continue
}

// -----

oblea.func @f "f" : (i1) -> () {
^bb0(%go: i1):
  oblea.loop {
    oblea.condition %go
  } do {
    oblea.break
  } step {
    // expected-error @below {{must be in the body of a loop}}
    oblea.break
  }
}

// -----

oblea.func @f "f" : () -> () {
  oblea.return
}
// expected-error @below {{needs a rule if it is a pullback}}
oblea.transform @t = pullback @f : () -> () {bound = 0, operand = 0}
