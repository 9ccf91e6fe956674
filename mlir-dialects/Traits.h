// What the passes need to know about an op's family.
#pragma once

#include "mlir/IR/OpDefinition.h"

namespace oblea::ir::trait {

/// A node of a DAG that has operands. The build fails unless passes/rules/ has its derivative and
/// its batched form and, for the next two, its map of indices or its step.
template <typename Op> class HasRules : public mlir::OpTrait::TraitBase<Op, HasRules> {};
/// Each element of its result is an element of its first operand, or zero.
template <typename Op> class IsView : public mlir::OpTrait::TraitBase<Op, IsView> {};
/// The runtime carries it out, on row-major operands.
template <typename Op> class IsRoutine : public mlir::OpTrait::TraitBase<Op, IsRoutine> {};

// These two say what `Fuse` refuses. See passes/legality/Fusibility.h.

/// It cannot be computed inside another op's loop.
template <typename Op> class StepOfItsOwn : public mlir::OpTrait::TraitBase<Op, StepOfItsOwn> {};
/// A loop can compute it, and gradients and batches bring it into fused functions, but the language
/// does not promise to fuse the operations that ask for it.
template <typename Op> class NotPromised : public mlir::OpTrait::TraitBase<Op, NotPromised> {};

} // namespace oblea::ir::trait
