// The checks of oblea-ulp. Each prints what it found, and returns whether it passed.
#pragma once

#include "test/ulp/Primitive.h"

namespace oblea::ulp {

/// The primitives that have one right answer, for every element type.
bool checkExactPrimitives(Harness &harness);

/// A math function in every float type, on a sample. With `all`, float32 on every input too.
bool checkAccuracy(Harness &harness, ir::MapKind kind, bool all);

} // namespace oblea::ulp
