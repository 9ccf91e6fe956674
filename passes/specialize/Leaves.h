// Transforms that take or give a tuple or an object work on its *leaves*: the scalars, tensors and
// arrays of scalars that it reaches, each of which is one node.
#pragma once

#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

struct Leaf {
  Abstract value;
  Value node;
  /// What is to take its place.
  const TypeInfo &wanted;

  bool isFloat() const { return !ir::elementOf(node).isInteger(); }
};

/// A field or an item, also of an object that data has chosen.
Result partOf(Specializer &s, const Abstract &object, int64_t index);
/// A scalar, a tensor or an array of scalars, as one node. Fails with null.
Value nodeOfLeaf(Specializer &s, const Abstract &value);
Abstract leafOf(Specializer &s, Value node, const TypeInfo &type);

/// A value of `type` with the structure of `value`, and each leaf replaced. Objects that `isKept`
/// accepts stay as they are, and so do strings and function values.
Result mapLeaves(Specializer &s, const Abstract &value, const TypeInfo &type,
                 llvm::function_ref<Result(const Leaf &)> replace,
                 llvm::function_ref<bool(Object &)> isKept = {});
/// The same for the leaves of floats, whose types stay.
Result mapFloats(Specializer &s, const Abstract &value, const TypeInfo &type,
                 llvm::function_ref<Value(Value)> replace);
std::optional<SmallVector<Value>> floatsOf(Specializer &s, const Abstract &value,
                                           const TypeInfo &type);

/// Each leaf of floats with the one in its place in `other`, where null stands for zeros. The two
/// must be alike, or the error names them as `name` and `otherName`.
using LeafPairs = SmallVector<std::pair<Value, Value>>;
std::optional<LeafPairs> pairFloats(Specializer &s, const Abstract &value, const Abstract &other,
                                    StringRef name, StringRef otherName);

} // namespace oblea::specializer
