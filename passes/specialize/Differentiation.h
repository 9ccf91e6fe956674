// One call of a derivative, in either mode. The function runs on copies of the chosen parameters,
// whose floats are variables.
#pragma once

#include "passes/specialize/Parameter.h"

namespace oblea::specializer {

class Differentiation {
public:
  Differentiation(Specializer &specializer, ir::TransformOp op)
      : s(specializer), op(op), firstObject(specializer.heap.objects.size()) {}
  Differentiation(const Differentiation &) = delete;
  Differentiation &operator=(const Differentiation &) = delete;
  /// From here on, each copy stands for its original.
  ~Differentiation();

  /// `given` are the function's arguments.
  bool copyParameters(Arguments given);
  /// Runs the function. What it builds may be differentiated `orders` more times by this call.
  Result run(unsigned orders);

  /// For the requests in the DAG.
  uint64_t depth() const { return s.mode.gradientDepth + 1; }
  /// The first of the copies.
  const Abstract &parameter() const { return arguments[first]; }
  /// Of the `GradResult`.
  const TypeInfo &typeOfField(size_t field) const { return *resultType().fields[field].type; }
  Abstract resultOf(const Abstract &value, const Abstract &derivative);
  /// The part of the function's result to differentiate: of a tuple or an object the first field,
  /// but of a `GradResult` its `grads`.
  Result targetIn(const Abstract &value);
  /// That of a scalar, with the structure of each parameter.
  SmallVector<Abstract> gradientsOf(Value scalar);

  std::deque<Parameter> parameters;
  SmallVector<Value> variables;

private:
  const TypeInfo &resultType() const { return s.program.typeOf(op.getType().getResult(0)); }
  void makeViewOf(Object &source, Object &tensor);

  Specializer &s;
  mutable ir::TransformOp op;
  size_t firstObject;
  size_t first = 0;
  SmallVector<Abstract> arguments;
};

} // namespace oblea::specializer
