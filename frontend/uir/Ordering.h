// The order of loads and stores, which comes from the versions that they name.
#pragma once

#include "frontend/uir/Program.h"

namespace oblea::uir {

/// Checks the format's rules on versions, and fills in `program.order`, which stays as close to
/// the file's order as they allow.
bool orderMemory(Program &program);

} // namespace oblea::uir
