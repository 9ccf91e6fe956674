// Runs a float32 function on all 2^32 inputs.
#pragma once

#include "test/ulp/Primitive.h"
#include "test/ulp/Reference.h"
#include "test/ulp/Worst.h"

namespace oblea::ulp {

/// `y` is the second operand, if there is one.
void sweep(const Primitive &primitive, ir::MapKind kind, float y, Worst &worst);

} // namespace oblea::ulp
