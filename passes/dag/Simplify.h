#pragma once

#include "mlir-dialects/Dialect.h"
#include "runtime/plan/Prologue.h"

namespace oblea {

/// The prologue's instruction for a primitive on integers, if there is one.
std::optional<rt::Opcode> integerOpcode(ir::MapKind kind);

} // namespace oblea
