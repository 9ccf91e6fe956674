// The builtins of `oblea.data`.
#pragma once

#include "runtime/builtins/Builtins.h"
#include "runtime/data/Source.h"

namespace oblea::rt::data {

void addDataBuiltins(BuiltinTable &table);
void addCsvBuiltins(BuiltinTable &table);

/// Fails if any argument is null.
bool checkNotNull(const Slot *arguments, const CallTypes &types);

template <Builtin Body> bool notNull(Slot *result, const Slot *arguments, const CallTypes &types) {
  return checkNotNull(arguments, types) && Body(result, arguments, types);
}

/// The first argument, pinned by the last one if that is another string. None may be null.
Source sourceOf(const Slot *arguments, const CallTypes &types);

} // namespace oblea::rt::data
