// The library functions that are written in C++. `stdlib/` declares each with `@Builtin("name")`.
#pragma once

#include "runtime/object/Object.h"
#include "runtime/system/Error.h"
#include "runtime/tensor/Layout.h"

#include <map>

namespace oblea::rt {

/// The static types at one call of a builtin.
struct CallTypes {
  std::vector<const TypeInfo *> arguments;
  const TypeInfo *result = nullptr;
};

/// Arguments are borrowed and the result is owned. Returns false after `fail`.
using Builtin = bool (*)(Slot *result, const Slot *arguments, const CallTypes &types);

/// Null if there is none of that name.
Builtin findBuiltin(std::string_view name);

/// Gives a view from its source and the builtin's integers, or fails.
using DeriveView = std::optional<View> (*)(const Layout &source, Dims arguments);
/// Null unless the builtin is a view whose layout follows in that way.
DeriveView findViewBuiltin(std::string_view name);

/// What `System.args()` returns.
std::vector<std::string> &programArguments();

/// Writes out what the program has printed; fails if that is impossible.
bool flushOutput();

bool failNull(std::string_view what);
bool failArrayIndex(int64_t index, int64_t count);
bool failLeafType(const std::string &path, DType found, DType wanted);

// For the files that define builtins.
using BuiltinTable = std::map<std::string_view, Builtin>;
void addStringBuiltins(BuiltinTable &table);
void addTensorBuiltins(BuiltinTable &table);
void addTreeBuiltins(BuiltinTable &table);
void addViewBuiltins(BuiltinTable &table);

/// Stores a freshly created object, or passes on the failure to create it.
inline bool giveObject(Slot *result, const Object *object) {
  *result = asSlot(object);
  return object != nullptr;
}

inline bool giveScalar(Slot *result, Slot value) {
  *result = value;
  return true;
}

bool giveStrings(Slot *result, const TypeInfo &type, const std::vector<std::string> &strings);

} // namespace oblea::rt
