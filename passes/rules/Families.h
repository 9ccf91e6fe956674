// What Rules.cpp collects from the file of each family of ops.
#pragma once

#include "passes/rules/Rules.h"

namespace oblea::rules {

/// A family's file instantiates this for each of its ops. One that is forgotten does not link.
template <typename Op> void attach(mlir::MLIRContext &context);

ArrayRef<Primitive> primitivesOfViews();
ArrayRef<Primitive> primitivesOfReductions();
ArrayRef<Primitive> primitivesOfRoutines();

} // namespace oblea::rules
