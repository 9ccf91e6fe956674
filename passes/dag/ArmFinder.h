// Finds the nodes of a block that only one side of its selects needs. See Arms.h.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Nodes in their order, which are needed only if `enter` holds, and not before it.
struct Arm {
  SmallVector<Operation *> nodes;
  Value enter;
  /// The uses by selects that pick the arm's value whenever it has run.
  SmallVector<mlir::OpOperand *> picked;
};

/// A select on a scalar.
bool isChoice(Operation *op);

/// Whether the work takes longer than entering an arm. In straight-line code, elementwise work and
/// reductions gain more from fusing; a loop may well skip them in most of its rounds.
bool isCostly(Operation *op);

/// Adds the nodes that compute each `enter`. An arm has a costly node or one of `copies`, and needs
/// no result of a later arm.
std::vector<Arm> findArms(mlir::Block &block, const DenseSet<Operation *> &copies);

/// Enough elements that a pass over them in each round is worth skipping.
constexpr int64_t fewestSkipped = 1 << 14;

Value constantBefore(mlir::OpBuilder &builder, Location place, Type element, double number);

} // namespace oblea
