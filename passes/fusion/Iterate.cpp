#include "passes/fusion/Iterate.h"

#include "mlir/IR/IRMapping.h"
#include "passes/dag/DagBuilder.h"
#include "llvm/ADT/SetVector.h"

namespace oblea {
namespace {

using namespace ir;

/// What one result of a loop follows from, through any number of rounds.
struct Cone {
  explicit Cone(mlir::OpResult result) {
    auto loop = cast<RepeatOp>(result.getOwner());
    SmallVector<Value> work = {loop.getAgain(),
                               loop.getBody()->getArgument(result.getResultNumber())};
    while (!work.empty()) {
      Value value = work.pop_back_val();
      if (!values.insert(value).second)
        continue;
      auto input = dyn_cast<mlir::BlockArgument>(value);
      if (!input) {
        llvm::append_range(work, value.getDefiningOp()->getOperands());
      } else if (input.getArgNumber() < loop.getNumResults()) {
        carried.push_back(input.getArgNumber());
        work.push_back(loop.getNext()[input.getArgNumber()]);
      }
    }
  }

  DenseSet<Value> values;
  /// The result's own number comes first.
  SmallVector<unsigned> carried;
};

/// The loop has no others inside it. Its constants become inputs, so that they are not compiled in.
Value buildIterate(mlir::OpResult result) {
  auto loop = cast<RepeatOp>(result.getOwner());
  Cone cone(result);
  mlir::OpBuilder outside(loop);
  auto block = std::make_unique<mlir::Block>();
  SmallVector<Value> inputs;
  SmallVector<bool> uniform;
  mlir::IRMapping scalars;
  auto addInput = [&](Value inner, Value outer) {
    inputs.push_back(outer);
    uniform.push_back(rankOf(inner) == 0);
    scalars.map(inner, block->addArgument(elementOf(inner), inner.getLoc()));
  };
  for (unsigned number : cone.carried)
    addInput(loop.getBody()->getArgument(number), loop.getInputs()[number]);
  for (auto [inner, outer] : llvm::zip(loop.getBody()->getArguments(), loop.getInputs()))
    if (cone.values.contains(inner) && !scalars.contains(inner))
      addInput(inner, outer);

  mlir::OpBuilder inside(loop.getContext());
  inside.setInsertionPointToEnd(block.get());
  for (Operation &op : loop.getBody()->without_terminator()) {
    Value value = op.getResult(0);
    if (!cone.values.contains(value))
      continue;
    if (isa<ConstantOp>(op))
      addInput(value, outside.clone(op)->getResult(0));
    else if (isElementwise(&op))
      inside.clone(op, scalars)->getResult(0).setType(elementOf(value));
    else
      scalars.map(value, scalars.lookup(op.getOperand(0)));
  }
  NextOp::create(inside, loop.getLoc(), scalars.lookup(loop.getAgain()),
                 llvm::map_to_vector(cone.carried, [&](unsigned number) {
                   return scalars.lookup(loop.getNext()[number]);
                 }));
  auto iterate =
      IterateOp::create(outside, loop.getLoc(), result.getType(), loop.getEnter(), inputs, uniform);
  iterate.getRegion().push_back(block.release());
  return iterate;
}

} // namespace

bool iteratesByElement(Operation *node) {
  if (auto loop = dyn_cast<RepeatOp>(node))
    return llvm::all_of(loop.getBody()->without_terminator(),
                        [](Operation &op) { return iteratesByElement(&op); });
  if (isa<BroadcastOp, ReshapeOp>(node))
    return rankOf(node->getOperand(0)) == 0;
  return isa<MapOp, ConstantOp>(node);
}

void iterateByElement(mlir::Block &block) {
  for (RepeatOp loop : llvm::to_vector(block.getOps<RepeatOp>())) {
    if (!iteratesByElement(loop))
      continue;
    iterateByElement(*loop.getBody());
    for (mlir::OpResult result : loop.getResults())
      if (!result.use_empty())
        result.replaceAllUsesWith(buildIterate(result));
    loop.erase();
  }
  if (isa<DagOp>(block.getParentOp()))
    eraseDeadNodes(block);
}

} // namespace oblea
