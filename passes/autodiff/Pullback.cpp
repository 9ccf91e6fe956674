#include "passes/autodiff/Pullback.h"

#include "passes/autodiff/Paths.h"
#include "passes/dag/Interfaces.h"

namespace oblea {

using namespace ir;

Pullback Pullback::forRound(DenseSet<Value> unchanging) const {
  Pullback inner(dag, depth, mostNodes);
  inner.fixed = std::move(unchanging);
  inner.recomputed = markOf(node, recomputeName);
  return inner;
}

Value Pullback::settle(Value value) {
  Sum &sum = gradients[value];
  for (Window &window : sum.windows) {
    if (sum.whole)
      window.part = dag.map(MapKind::Add, {window.readFrom(dag, sum.whole), window.part});
    sum.whole =
        window.writeInto(dag, sum.whole ? sum.whole : dag.zeros(shapeOf(value), elementOf(value)));
  }
  sum.windows.clear();
  return sum.whole ? sum.whole : dag.zeros(shapeOf(value), elementOf(value));
}

Value Pullback::gradient(unsigned result) { return settle(node->getResult(result)); }

bool Pullback::hasGradient(unsigned result) const {
  auto sum = gradients.find(node->getResult(result));
  return sum != gradients.end() && (sum->second.whole || !sum->second.windows.empty());
}

bool Pullback::needsGradient(unsigned operand) const {
  return gradients.contains(node->getOperand(operand)) && passesGradient(node, operand, depth);
}

void Pullback::give(unsigned operand, llvm::function_ref<Value()> part) {
  if (!needsGradient(operand) || hasFailed)
    return;
  Value added = part();
  Value &sum = gradients[node->getOperand(operand)].whole;
  if (added)
    sum = sum ? dag.map(MapKind::Add, {sum, added}) : added;
  else
    hasFailed = failed(reportMissingRule(node, "derivative"));
}

void Pullback::give(Window window) {
  Value source = node->getOperand(0);
  // In a loop, a single element is always worth it.
  bool isSmall =
      isSparse(sizeOf(window.part), sizeOf(source)) || (fixed && sizeOf(window.part) == 1);
  if (isSmall && needsGradient(0))
    gradients[source].windows.push_back(std::move(window));
  else
    give(0, [&] { return window.padTo(dag, shapeOf(source)); });
}

bool Pullback::passWindows(llvm::function_ref<bool(Window &)> move) {
  Value result = node->getResult(0);
  for (Window &window : std::exchange(gradients[result].windows, {})) {
    if (move(window))
      give(std::move(window));
    else
      gradients[result].windows.push_back(std::move(window));
  }
  return hasGradient(0);
}

Value Pullback::take(unsigned operand) {
  Value sum = settle(node->getOperand(operand));
  gradients[node->getOperand(operand)] = {};
  return sum;
}

mlir::FailureOr<SmallVector<Value>> Pullback::sweep(ArrayRef<Seed> seeds,
                                                    ArrayRef<Value> variables) {
  SmallVector<Operation *> path =
      nodesBetween(dag, variables, llvm::to_vector(llvm::make_first_range(seeds)), depth);
  // In the program's own order, what reads a tensor precedes the write that replaces it. So
  // backwards, the gradient of each read adds in place to the one that the write hands on.
  if (fixed)
    std::ranges::sort(path, {}, [&](Operation *op) { return dag.numberOf(op->getResult(0)); });
  for (Operation *op : path)
    for (Value result : op->getResults())
      gradients.try_emplace(result);
  for (auto [value, seed] : seeds) {
    Value &sum = gradients[value].whole;
    sum = sum ? dag.map(MapKind::Add, {sum, seed}) : seed;
  }
  DenseSet<Value> leaves(variables.begin(), variables.end());
  for (Operation *op : llvm::reverse(path)) {
    if (dag.size() > mostNodes)
      break;
    node = op;
    if (leaves.contains(op->getResult(0)) ||
        llvm::none_of(llvm::seq(op->getNumResults()),
                      [&](unsigned result) { return hasGradient(result); }))
      continue;
    // A derivative around this one would add up the copies' parts in another order, so only the
    // outermost makes any.
    bool repeats = depth == 1 && markOf(op, recomputeName) != recomputed;
    auto rules = dyn_cast<Differentiable>(repeats ? recomputation.standInFor(dag, op) : op);
    dag.origin = Origin(op);
    if (!rules)
      return reportMissingRule(op, "derivative");
    rules.pullBack(*this);
    if (hasFailed)
      return failure();
  }
  return llvm::map_to_vector(variables, [&](Value variable) { return settle(variable); });
}

} // namespace oblea
