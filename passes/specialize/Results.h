// What outlives the call: its result, and what it wrote to the objects of its arguments.
#pragma once

#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

/// Ends the DAG, and gives it its prologue and its values. `type` is null if nothing is returned.
bool buildResults(Specializer &s, const Abstract &result, const TypeInfo *type, ir::DagOp dag,
                  Imports &imports);

} // namespace oblea::specializer
