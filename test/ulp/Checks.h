// The checks of oblea-ulp. Each prints what it found, and returns whether it passed.
#pragma once

#include "test/ulp/Primitive.h"

namespace oblea::ulp {

/// The primitives that have one right answer, for every element type.
bool checkExactPrimitives(Harness &harness);

/// A math function in every type that has it, on `scale` times the usual sample. With `all`, on a
/// larger one, and float32 on every input too.
bool checkAccuracy(Harness &harness, ir::MapKind kind, int scale, bool all);

} // namespace oblea::ulp
