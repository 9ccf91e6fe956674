// What the interpreter hands a call to, if that is not a plain function.
#pragma once

#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

// Builtins.cpp

Result builtin(Specializer &s, ir::BuiltinOp op, Arguments arguments);
/// An elementwise primitive, of scalars or of tensors.
Result map(Specializer &s, ir::MapKind kind, Arguments inputs, const TypeInfo &result);
/// `source` must broadcast to the tensor's shape.
Result assign(Specializer &s, Object &tensor, Value source);
Result unknownBuiltin(const Twine &name);

// TensorBuiltins.cpp

/// `name` lacks the prefix `tensor.`.
Result tensorBuiltin(Specializer &s, ir::BuiltinOp op, StringRef name, Arguments arguments);
/// A builtin that `findViewPrimitive` knows.
Result view(Specializer &s, StringRef name, Arguments arguments);
/// Gives each tensor of an array a new axis, for a concatenation along it.
Result raise(Specializer &s, ir::BuiltinOp op, Arguments arguments);
std::optional<int64_t> axisOf(Specializer &s, ArrayRef<int64_t> shape, const Abstract &axis);

// StringBuiltins.cpp

Result stringBuiltin(Specializer &s, ir::BuiltinOp op, Arguments arguments);

// Rowwise.cpp

Result isRowwise(Specializer &s, Arguments arguments);

// Transforms.cpp

Result transform(Specializer &s, ir::TransformOp op, Arguments arguments);

// Gradients.cpp

/// `Grad`, `GradAll` and `Tree.unreached`.
Result differentiate(Specializer &s, ir::TransformOp op, Arguments arguments);

// Precision.cpp

Result autocast(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments);
/// Calls one of the library's tensor operations.
Result callOperation(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments);

} // namespace oblea::specializer
