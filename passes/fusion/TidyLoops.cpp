#include "passes/fusion/TidyLoops.h"

#include "mlir/IR/IRMapping.h"
#include "passes/dag/DagBuilder.h"

namespace oblea {
namespace {

using namespace ir;

/// What the outputs and the effects depend on, through any number of rounds.
DenseSet<Value> findLive(DagOp dag) {
  SmallVector<Value> work;
  for (Operation &op : *dag.getBody())
    if (isSink(&op))
      llvm::append_range(work, op.getOperands());
  DenseSet<Value> live;
  while (!work.empty()) {
    Value value = work.pop_back_val();
    if (!live.insert(value).second)
      continue;
    if (auto input = dyn_cast<mlir::BlockArgument>(value)) {
      unsigned number = input.getArgNumber();
      if (auto loop = dyn_cast<RepeatOp>(input.getOwner()->getParentOp()))
        work.push_back(number < loop.getNumResults() ? Value(loop.getResult(number))
                                                     : loop.getInputs()[number]);
    } else if (auto loop = value.getDefiningOp<RepeatOp>()) {
      unsigned number = cast<mlir::OpResult>(value).getResultNumber();
      work.append(
          {loop.getEnter(), loop.getAgain(), loop.getInputs()[number], loop.getNext()[number]});
    } else {
      llvm::append_range(work, value.getDefiningOp()->getOperands());
    }
  }
  return live;
}

void dropDead(mlir::Block &block, const DenseSet<Value> &live);

/// Its dead results have no users any more.
void dropDeadInputs(RepeatOp loop, const DenseSet<Value> &live) {
  mlir::Block &body = *loop.getBody();
  llvm::BitVector isDead(body.getNumArguments());
  SmallVector<Value> inputs;
  SmallVector<Value> results;
  SmallVector<Value> outputs = {loop.getAgain()};
  for (auto [number, operand] : llvm::enumerate(loop.getInputs())) {
    bool isCarried = number < loop.getNumResults();
    isDead[number] =
        !live.contains(isCarried ? Value(loop.getResult(number)) : body.getArgument(number));
    if (isDead[number])
      continue;
    inputs.push_back(operand);
    if (isCarried) {
      results.push_back(loop.getResult(number));
      outputs.push_back(loop.getNext()[number]);
    }
  }
  body.getTerminator()->setOperands(outputs);
  dropDead(body, live);
  body.eraseArguments(isDead);
  mlir::OpBuilder builder(loop);
  auto lean = RepeatOp::create(builder, loop.getLoc(), mlir::ValueRange(results).getTypes(),
                               loop.getEnter(), inputs, false, 0, nullptr, nullptr);
  lean.getRegion().takeBody(loop.getRegion());
  for (auto [old, result] : llvm::zip(results, lean.getResults()))
    old.replaceAllUsesWith(result);
  loop.erase();
}

void dropDead(mlir::Block &block, const DenseSet<Value> &live) {
  // The loops that replace others are not visited.
  auto ops = llvm::to_vector(llvm::make_pointer_range(block));
  for (Operation *op : llvm::reverse(ops)) {
    if (isSink(op))
      continue;
    if (op->use_empty() &&
        llvm::none_of(op->getResults(), [&](Value v) { return live.contains(v); }))
      op->erase();
    else if (auto loop = dyn_cast<RepeatOp>(op))
      dropDeadInputs(loop, live);
  }
}

/// Whether a few cheap steps make it from positions and constants alone.
bool isFormula(Operation *op, int64_t depth) {
  auto map = dyn_cast_or_null<MapOp>(op);
  if (!map)
    return llvm::isa_and_present<ConstantOp, IotaOp>(op);
  return depth > 0 && costOf(op) == 1 && llvm::all_of(map.getInputs(), [&](Value input) {
           return isFormula(input.getDefiningOp(), depth - 1);
         });
}

/// Whether the value serves only to say where many elements are read, as in a roll.
bool onlyPlacesReads(Value value) {
  return llvm::all_of(value.getUses(), [](mlir::OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto loop = dyn_cast<RepeatOp>(user)) {
      unsigned input = use.getOperandNumber() - 1;
      return use.getOperandNumber() > loop.getNumResults() &&
             onlyPlacesReads(loop.getBody()->getArgument(input));
    }
    return isa<ReshapeOp, BroadcastOp>(user) ? onlyPlacesReads(user->getResult(0))
                                             : isa<GatherOp>(user) && use.getOperandNumber() == 1 &&
                                                   sizeOf(user->getResult(0)) > 1;
  });
}

/// Outside the loop it would be stored; inside, it is part of an address.
bool isBetterInside(Operation *op, RepeatOp loop) {
  if (llvm::isa_and_present<MapOp>(op))
    return isFormula(op, 3) && onlyPlacesReads(op->getResult(0));
  if (!llvm::isa_and_present<ConstantOp, IotaOp, BroadcastOp, ReshapeOp, PermuteOp, SliceOp>(op))
    return false;
  if (isa<ConstantOp, IotaOp>(op))
    return true;
  Value source = op->getOperand(0);
  while (source.getDefiningOp() && source.getDefiningOp()->hasTrait<trait::IsView>())
    source = source.getDefiningOp()->getOperand(0);
  // What the loop changes in place must not be needed as it was.
  return sizeOf(op->getResult(0)) > 1 &&
         llvm::none_of(loop.getInputs().take_front(loop.getNumResults()),
                       [&](Value start) { return throughReshapes(start) == source; });
}

/// A product would transpose it again in each round.
bool isTransposedFactor(Value outside, Value inside) {
  auto permute = outside.getDefiningOp<PermuteOp>();
  return permute && permute.getOrder().back() != rankOf(outside) - 1 &&
         !splatOf(cast<RepeatOp>(inside.getParentBlock()->getParentOp()).getAgain()) &&
         llvm::any_of(inside.getUses(), [](mlir::OpOperand &use) {
           return isa<MatmulOp>(use.getOwner()) && use.getOperandNumber() == 1;
         });
}

void moveViewsInto(RepeatOp loop) {
  mlir::Block &body = *loop.getBody();
  SmallVector<Value> inputs(loop.getInputs());
  DenseMap<Value, Value> inside;
  for (size_t number = loop.getNumResults(); number < inputs.size(); ++number)
    if (!isBetterInside(inputs[number].getDefiningOp(), loop) ||
        isTransposedFactor(inputs[number], body.getArgument(number)))
      inside.try_emplace(inputs[number], body.getArgument(number));
  auto builder = mlir::OpBuilder::atBlockBegin(&body);
  auto bringIn = [&](Value value, bool inFormula, auto &recurse) -> Value {
    if (Value known = inside.lookup(value))
      return known;
    Operation *op = value.getDefiningOp();
    if (!inFormula && !isBetterInside(op, loop))
      return inside[value] = body.addArgument(inputs.emplace_back(value).getType(), value.getLoc());
    mlir::IRMapping mapping;
    for (Value operand : op->getOperands())
      mapping.map(operand, recurse(operand, isa<MapOp>(op), recurse));
    return inside[value] = builder.clone(*op, mapping)->getResult(0);
  };
  llvm::BitVector isGone(inputs.size());
  for (size_t number = loop.getNumResults(); number < isGone.size(); ++number)
    if (Value input = body.getArgument(number), own = bringIn(inputs[number], false, bringIn);
        own != input) {
      input.replaceAllUsesWith(own);
      isGone.set(number);
    }
  isGone.resize(inputs.size());
  body.eraseArguments(isGone);
  SmallVector<Value> kept;
  for (auto [number, input] : llvm::enumerate(inputs))
    if (!isGone[number])
      kept.push_back(input);
  loop.getInputsMutable().assign(kept);
}

} // namespace

void tidyLoops(DagOp dag) {
  if (dag.getOps<RepeatOp>().empty())
    return;
  dropDead(*dag.getBody(), findLive(dag));
  dag.walk<mlir::WalkOrder::PreOrder>(moveViewsInto);
  eraseDeadNodes(*dag.getBody());
}

} // namespace oblea
