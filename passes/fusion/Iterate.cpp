#include "passes/fusion/Iterate.h"

#include "mlir/IR/IRMapping.h"
#include "passes/dag/DagBuilder.h"
#include "llvm/ADT/SetVector.h"

namespace oblea {
namespace {

using namespace ir;

/// The flags, if the value says whether any of them is true. `nodes` gets those on the way.
Value flagsUnder(Value any, SmallVector<Value> *nodes = nullptr) {
  auto under = [&](Value value, bool fits) {
    if (fits && nodes)
      nodes->push_back(value);
    return fits ? value.getDefiningOp()->getOperand(0) : value;
  };
  auto uncast = [&](Value value) {
    auto map = value.getDefiningOp<MapOp>();
    value = under(value, map && map.getKind() == MapKind::Cast);
    return under(value, value.getDefiningOp<ReshapeOp>() && sizeOf(value) == 1);
  };
  auto reduce = uncast(under(any, any.getDefiningOp<ReshapeOp>())).getDefiningOp<ReduceOp>();
  if (!reduce || reduce.getKind() != ReduceKind::Max || !reduce.getLengths().empty() ||
      sizeOf(reduce) != 1)
    return {};
  Value flags = uncast(under(reduce, true));
  return elementOf(flags).isInteger(1) ? flags : Value();
}

/// The carried flags, if the loop goes on while any is true, a flag that is false stays so, and the
/// results that are used then stay as they are.
mlir::BlockArgument activeFlagsOf(RepeatOp loop) {
  Value flags = flagsUnder(loop.getAgain());
  auto narrowed = flags ? flags.getDefiningOp<MapOp>() : nullptr;
  size_t number = llvm::find(loop.getNext(), flags) - loop.getNext().begin();
  if (!narrowed || narrowed.getKind() != MapKind::And || number == loop.getNumResults())
    return {};
  mlir::BlockArgument active = loop.getBody()->getArgument(number);
  for (auto [result, before, next] :
       llvm::zip(loop.getResults(), loop.getBody()->getArguments(), loop.getNext())) {
    auto choice = next.getDefiningOp<MapOp>();
    bool stays = choice && choice.getKind() == MapKind::Select && choice.getOperand(0) == active &&
                 choice.getOperand(2) == before;
    if (!stays && !result.use_empty())
      return {};
  }
  return llvm::is_contained(narrowed->getOperands(), active) ? active : nullptr;
}

/// For each element, or for all.
Value conditionOf(RepeatOp loop) {
  return activeFlagsOf(loop) ? flagsUnder(loop.getAgain()) : loop.getAgain();
}

/// What one result of a loop follows from, through any number of rounds.
struct Cone {
  Cone(mlir::OpResult result, Value condition) {
    auto loop = cast<RepeatOp>(result.getOwner());
    SmallVector<Value> work = {condition, loop.getBody()->getArgument(result.getResultNumber())};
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
Value buildIterate(mlir::OpResult result, Value enter, Value condition) {
  auto loop = cast<RepeatOp>(result.getOwner());
  Cone cone(result, condition);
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
  NextOp::create(inside, loop.getLoc(), scalars.lookup(condition),
                 llvm::map_to_vector(cone.carried, [&](unsigned number) {
                   return scalars.lookup(loop.getNext()[number]);
                 }));
  auto iterate =
      IterateOp::create(outside, loop.getLoc(), result.getType(), enter, inputs, uniform);
  iterate.getRegion().push_back(block.release());
  return iterate;
}

bool canBeEager(RepeatOp loop) {
  constexpr int64_t mostResults = 8;
  Value active = activeFlagsOf(loop);
  SmallVector<Value> asking;
  if (active)
    flagsUnder(loop.getAgain(), &asking);
  // Lanes that hold no element must stay out of inner loops too.
  auto keepsOut = [&](IterateOp inner) {
    auto flags = entrantsOf(inner) ? entrantsOf(inner).getDefiningOp<MapOp>() : nullptr;
    return !entrantsOf(inner) || entrantsOf(inner) == active ||
           (flags && flags.getKind() == MapKind::And &&
            llvm::is_contained(flags->getOperands(), active));
  };
  auto onlyAsks = [&](Operation &op) { return llvm::is_contained(asking, op.getResult(0)); };
  return llvm::all_of(asking, std::mem_fn(&Value::hasOneUse)) &&
         llvm::all_of(loop.getOps<IterateOp>(), keepsOut) &&
         llvm::count_if(loop.getResults(), [](Value result) { return !result.use_empty(); }) <=
             mostResults &&
         llvm::all_of(loop.getBody()->without_terminator(), [&](Operation &op) {
           return !isa<RepeatOp>(op) &&
                  (isa<IterateOp>(op) || iteratesByElement(&op) || onlyAsks(op));
         });
}

/// Elements that are not active may as well go through a round, which spares asking if any is.
Value enterOf(RepeatOp loop) {
  mlir::BlockArgument active = activeFlagsOf(loop);
  if (!active || flagsUnder(loop.getEnter()) != loop.getInputs()[active.getArgNumber()])
    return loop.getEnter();
  mlir::OpBuilder builder(loop);
  return ConstantOp::create(builder, loop.getLoc(), loop.getEnter().getType(),
                            builder.getBoolAttr(true));
}

} // namespace

Value entrantsOf(IterateOp loop) {
  auto next = cast<NextOp>(loop.getBody()->back());
  size_t number = llvm::find(next.getValues(), next.getAgain()) - next.getValues().begin();
  return number < next.getValues().size() && !loop.getUniform()[number] ? loop.getInputs()[number]
                                                                        : Value();
}

bool iteratesByElement(Operation *node) {
  if (auto loop = dyn_cast<RepeatOp>(node))
    return llvm::all_of(loop.getBody()->without_terminator(),
                        [](Operation &op) { return iteratesByElement(&op); });
  if (isa<BroadcastOp, ReshapeOp>(node))
    return rankOf(node->getOperand(0)) == 0;
  return isa<MapOp, ConstantOp>(node);
}

void iterateByElement(mlir::Block &block, bool isEager) {
  for (RepeatOp loop : llvm::to_vector(block.getOps<RepeatOp>())) {
    if (!isEager && !iteratesByElement(loop))
      continue;
    iterateByElement(*loop.getBody(), isEager);
    if (isEager && !canBeEager(loop))
      continue;
    Value enter = enterOf(loop);
    Value condition = conditionOf(loop);
    for (mlir::OpResult result : loop.getResults())
      if (!result.use_empty())
        result.replaceAllUsesWith(buildIterate(result, enter, condition));
    loop.erase();
  }
  if (isEager || isa<DagOp>(block.getParentOp()))
    eraseDeadNodes(block);
}

} // namespace oblea
