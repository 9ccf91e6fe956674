#include "passes/fusion/ScalarNest.h"

#include "passes/dag/DagBuilder.h"
#include "runtime/plan/Nest.h"

namespace oblea {

using namespace ir;

static bool isSingle(Value value) { return sizeOf(value) == 1; }

ScalarNest::ScalarNest(RepeatOp loop) {
  // Rank is limited only outside DAGs.
  auto fits = [](Operation *op) {
    return mlir::WalkResult(
        success(llvm::all_of(op->getOperands(),
                             [](Value operand) { return rankOf(operand) <= rt::maxRank; }) &&
                llvm::all_of(op->getResults(),
                             [](Value result) { return rankOf(result) <= rt::maxRank; })));
  };
  if (loop.walk(fits).wasInterrupted())
    return;
  for (mlir::BlockArgument input : loop.getBody()->getArguments()) {
    if (isSingle(input))
      continue;
    places[input] = {static_cast<unsigned>(memories.size()), 0, rowMajorStrides(shapeOf(input))};
    memories.push_back({sizeOf(input), input.getArgNumber() < loop.getNumResults()});
  }
  valid = addBody(loop);
}

bool ScalarNest::isCurrent(Value value) const {
  return isSingle(value) || places.at(value).version == memories[places.at(value).memory].version;
}

bool ScalarNest::canChange(Value value) const {
  const Place &place = places.at(value);
  return memories[place.memory].isCarried && memories[place.memory].size == sizeOf(value) &&
         llvm::all_of(llvm::zip(place.strides, rowMajorStrides(shapeOf(value)), shapeOf(value)),
                      [](auto axis) {
                        auto [stride, rowMajor, extent] = axis;
                        return extent == 1 || stride == rowMajor;
                      });
}

void ScalarNest::change(Value value, Value changed) {
  unsigned memory = places.at(value).memory;
  places[changed] = {memory, ++memories[memory].version, rowMajorStrides(shapeOf(changed))};
}

bool ScalarNest::addBody(RepeatOp loop) {
  for (Operation &op : *loop.getBody())
    if (!llvm::all_of(op.getOperands(), [&](Value operand) { return isCurrent(operand); }) ||
        !add(&op))
      return false;
  for (auto [input, next] : llvm::zip(loop.getBody()->getArguments(), loop.getNext()))
    if (!isSingle(input) && (!canChange(next) || places.at(next).memory != places.at(input).memory))
      return false;
  return true;
}

bool ScalarNest::add(Operation *op) {
  if (auto loop = dyn_cast<RepeatOp>(op))
    return addLoop(loop);
  if (auto update = dyn_cast<UpdateOp>(op)) {
    if (!isSingle(update.getPart()) || isSingle(update) || !canChange(update.getBase()))
      return false;
    change(update.getBase(), update);
    return true;
  }
  if (isa<PushOp, PopOp>(op))
    return (isa<PushOp>(op) || isa<mlir::BlockArgument>(op->getOperand(0))) &&
           llvm::all_of(op->getOperands(), isSingle) && llvm::all_of(op->getResults(), isSingle) &&
           op->getNumOperands() + op->getNumResults() <= rt::Nest::largestRecord / 8;
  if (isa<SliceOp, ReshapeOp, PermuteOp, BroadcastOp>(op))
    return addView(op);
  return isa<OutputOp, ConstantOp>(op) || (isa<MapOp>(op) && isSingle(op->getResult(0)));
}

bool ScalarNest::addView(Operation *op) {
  Value source = op->getOperand(0);
  Value view = op->getResult(0);
  if (isSingle(source) || isSingle(view) || sizeOf(view) == 0)
    return isSingle(view);
  Place place = places.at(source);
  rt::Layout layout = rt::Layout::rowMajor(dims(shapeOf(source)));
  llvm::copy(place.strides, layout.steps.begin());
  std::optional<rt::View> derived = rt::View{layout};
  if (auto permute = dyn_cast<PermuteOp>(op))
    derived = rt::permute(layout, dims(permute.getOrder()));
  else if (!isa<SliceOp>(op))
    derived = (isa<ReshapeOp>(op) ? rt::reshape : rt::broadcast)(layout, dims(shapeOf(view)));
  if (!derived || derived->needsCopy)
    return false;
  place.strides.assign(derived->layout.strides().begin(), derived->layout.strides().end());
  places[view] = place;
  return true;
}

bool ScalarNest::addLoop(RepeatOp loop) {
  DenseSet<unsigned> changed;
  for (auto [operand, input] : llvm::zip(loop.getInputs(), loop.getBody()->getArguments())) {
    if (isSingle(input))
      continue;
    Place place = places.at(operand);
    if (changed.contains(place.memory))
      return false;
    if (input.getArgNumber() >= loop.getNumResults()) {
      places[input] = place;
    } else if (canChange(operand)) {
      changed.insert(place.memory);
      change(operand, input);
    } else {
      return false;
    }
  }
  if (!addBody(loop))
    return false;
  for (auto [operand, result] : llvm::zip(loop.getInputs(), loop.getResults()))
    if (!isSingle(result))
      change(operand, result);
  return true;
}

} // namespace oblea
