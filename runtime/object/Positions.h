// Finds code points in a string in constant time. A long string has room after its text for an
// index, which the first question fills in.
#pragma once

#include "runtime/object/Object.h"

namespace oblea::rt {

/// What a string of this many bytes takes after its header.
int64_t bytesWithIndex(int64_t text);

int64_t lengthOf(Array &string);
/// The byte at which a code point starts. `position` is at most the length.
size_t offsetOf(Array &string, int64_t position);

} // namespace oblea::rt
