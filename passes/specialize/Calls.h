// What the interpreter hands a call to, if that is not a plain function.
#pragma once

#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

// Builtins.cpp

Result builtin(Specializer &s, ir::BuiltinOp op, Arguments arguments);
bool checkDerivative(Specializer &s, ir::MapKind kind, const TypeInfo &result);
/// An elementwise primitive, of scalars or of tensors.
Result map(Specializer &s, ir::MapKind kind, Arguments inputs, const TypeInfo &result);
/// `source` must broadcast to the tensor's shape, and so must `mask`, which picks what is written.
Result assign(Specializer &s, Object &tensor, Value source, Value mask = {});
Result unknownBuiltin(const Twine &name);

// TensorBuiltins.cpp

/// `name` lacks the prefix `tensor.`.
Result tensorBuiltin(Specializer &s, ir::BuiltinOp op, StringRef name, Arguments arguments);
/// A builtin that `findViewPrimitive` knows.
Result view(Specializer &s, StringRef name, Arguments arguments);
/// Its two halves.
std::optional<Shape> integersOf(Specializer &s, StringRef name, Arguments arguments);
Result deriveView(Specializer &s, StringRef name, Object &tensor, ArrayRef<int64_t> integers);
/// Gives each tensor of an array a new axis, for a concatenation along it.
Result raise(Specializer &s, ir::BuiltinOp op, Arguments arguments);
std::optional<int64_t> axisOf(Specializer &s, ArrayRef<int64_t> shape, const Abstract &axis);

// OpenBuiltins.cpp

/// For a builtin with an open tensor among its arguments, which was opened at `place`.
Result openBuiltin(Specializer &s, ir::BuiltinOp op, Arguments arguments, Operation *place);

// OpenViews.cpp

Result openView(Specializer &s, StringRef name, Arguments arguments);
Result broadcastTo(Specializer &s, Arguments arguments);
Result iota(Specializer &s, const Abstract &shape);

// StringBuiltins.cpp

Result stringBuiltin(Specializer &s, ir::BuiltinOp op, Arguments arguments);

// Rowwise.cpp

Result isRowwise(Specializer &s, Arguments arguments);

// Transforms.cpp

Result transform(Specializer &s, ir::TransformOp op, Arguments arguments);

// Gradients.cpp

/// `Grad` and `GradAll`.
Result gradient(Specializer &s, ir::TransformOp op, Arguments arguments);
Result findUnreached(Specializer &s, ir::TransformOp op, Arguments arguments);
Result jacobianVectorProduct(Specializer &s, ir::TransformOp op, Arguments arguments);
Result vectorJacobianProduct(Specializer &s, ir::TransformOp op, Arguments arguments);
/// `Jacobian` and `Hessian`.
Result jacobian(Specializer &s, ir::TransformOp op, Arguments arguments);

// OwnRules.cpp

Result withOwnRule(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments);

// Batches.cpp

/// The two forms of `Vmap`.
Result overArrays(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments);
Result overAxes(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments);

// Precision.cpp

Result autocast(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments);
/// Calls one of the library's tensor operations.
Result callOperation(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments);

} // namespace oblea::specializer
