// What is stored, because computing it inside each root that uses it would cost more.
#include "passes/dag/Window.h"
#include "passes/fusion/Costs.h"
#include "passes/fusion/Draft.h"
#include "passes/fusion/Iterate.h"
#include "runtime/plan/Tiling.h"

namespace oblea::fusion {

using namespace ir;

Shape domainOf(Value root) {
  auto reduce = root.getDefiningOp<ReduceOp>();
  Shape domain = squeezed(shapeOf(reduce ? reduce.getSource() : root));
  // A fold runs down columns, even if there is only one.
  if (reduce && isSequential(reduce) && sizeOf(reduce) == 1)
    domain.push_back(1);
  if (domain.empty() || sizeOf(domain) == 0)
    return {sizeOf(domain)};
  return domain;
}

bool skipsBetweenShortRows(ReduceOp op) {
  Shape after = squeezed(shapeOf(op.getSource()).drop_front(op.getLast()));
  return after.size() > 1 && after.back() <= rt::longestShortRow && op.getLengths().empty() &&
         sizeOf(op.getSource()) > std::max(largestSmall, sizeOf(op));
}

bool addsColumns(ArrayRef<int64_t> narrow, ArrayRef<int64_t> wide, int64_t columns) {
  while (!wide.empty() && wide.back() == 1) {
    wide = wide.drop_back();
    narrow = narrow.drop_back(!narrow.empty());
  }
  return !narrow.empty() && !wide.empty() && narrow.back() == 1 && wide.back() == columns &&
         sizeOf(narrow) * columns == sizeOf(wide);
}

namespace {

constexpr int64_t mostForks = 2;
constexpr int64_t mostViews = 64;
/// Kernels with shorter rows than this may be slower than a division for each point.
constexpr int64_t shortestRow = 4;

/// The extents that go with `lengthsOf`.
Shape axesWithLengths(Operation *op) {
  if (!isa<MatmulOp>(op))
    return isa<ReduceOp>(op) ? Shape(shapeOf(op->getOperand(0))) : Shape();
  Shape extents(shapeOf(op->getResult(0)));
  extents.push_back(shapeOf(op->getOperand(0)).back());
  return extents;
}

/// `NodeInfo::run` of a view, from that of its source.
int64_t runThrough(Operation *view, int64_t run) {
  ArrayRef<int64_t> from = shapeOf(view->getOperand(0));
  ArrayRef<int64_t> to = shapeOf(view->getResult(0));
  if (isa<ReshapeOp>(view) || sizeOf(from) == 1)
    return run;
  if (!isa<BroadcastOp, SliceOp, PadOp>(view))
    return squeezed(to).empty() ? run : squeezed(to).back();
  auto keeps = [&](size_t back) {
    return (back < from.size() ? from[from.size() - 1 - back] : 1) == to[to.size() - 1 - back];
  };
  size_t kept = 0;
  while (kept < to.size() && keeps(kept))
    ++kept;
  if (!isa<BroadcastOp>(view))
    return std::min(run, sizeOf(to.take_back(std::min(kept + 1, to.size()))));
  if (sizeOf(to.take_back(kept)) > 1)
    return std::min(run, sizeOf(to.take_back(kept)));
  while (kept < to.size() && (kept >= from.size() || from[from.size() - 1 - kept] == 1))
    ++kept;
  return sizeOf(to.take_back(kept));
}

int64_t runOfInput(Value input) {
  Shape strides = stridesOfInput(input);
  int64_t run = 1;
  int64_t step = 0;
  for (auto [extent, stride] : llvm::reverse(llvm::zip(shapeOf(input), strides))) {
    step = run == 1 ? stride : step;
    if (extent != 1 && stride != step * run)
      return run;
    run *= extent;
  }
  return INT64_MAX;
}

/// Whether the value is read through several views, at once or further down a chain of views.
bool forksIntoViews(Value value) {
  while (value.hasOneUse() && isView(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  return llvm::any_of(value.getUsers(), isView);
}

/// Why a computed value is better stored than computed in its new shape; or nothing.
StringRef whyNotReshaped(Value source, const NodeInfo &node, Value reshaped) {
  if (sizeOf(source) < largestSmall)
    return {};
  Shape domain = domainOf(reshaped);
  int64_t before = domainOf(source).back();
  int64_t after = domain.back();
  if (before >= shortestRow && after > std::max(node.run, before))
    return "its rows are joined, and each point would have to divide to find its own";
  if (after < before && after <= rt::longestShortRow && domain.size() > 1 &&
      sizeOf(ArrayRef(domain).take_back(2)) > std::max(node.run, before))
    return "its rows are cut into short ones, each of which would have to divide to find its own";
  if (node.cost > 4 * storeCost && after < 64 && before >= 4 * after)
    return "it is costly, and its rows are cut into short ones";
  return {};
}

/// Through how many chains of slices the value is read.
int64_t tapsOf(Value value) {
  int64_t taps = 0;
  for (Operation *user : value.getUsers())
    if (isa<SliceOp>(user))
      taps += std::max<int64_t>(tapsOf(user->getResult(0)), 1);
    else if (isa<ReshapeOp>(user))
      taps += tapsOf(user->getResult(0));
  return taps;
}

} // namespace

void Fuser::store(Value value, StringRef reason) {
  value = throughReshapes(value);
  bool isInPlace = isInput(value) && stridesOfInput(value) == rowMajorStrides(shapeOf(value));
  if (!isInPlace && info(value).storedBecause.empty())
    info(value).storedBecause = reason;
}

/// Stores what views would otherwise have computed many times over.
void Fuser::markRepeated(Operation *op) {
  Value result = op->getResult(0);
  NodeInfo &node = info(result);
  bool reshapes = isa<ReshapeOp>(op);
  auto view = dyn_cast<View>(op);
  for (Value operand : op->getOperands()) {
    NodeInfo &source = info(operand);
    Value computed = throughReshapes(operand);
    bool isComputed = isElementwise(computed.getDefiningOp());
    bool canStore = !contract && isComputed;
    bool scalarInLoop = sizeOf(operand) == 1 && sizeOf(result) > 1;
    bool perRow = isa<BroadcastOp>(op) &&
                  addsColumns(shapeOf(operand), shapeOf(result), domainOf(result).back());
    bool repeats = sizeOf(operand) > 1 && sizeOf(result) >= 2 * sizeOf(operand) && !perRow &&
                   !(view && view.hasZeros());
    bool moves = view && !reshapes && !perRow && sizeOf(operand) > 1 && isComputed;
    bool forksHere = moves && (!computed.hasOneUse() || forksIntoViews(computed));
    bool forks = forksHere || (moves && source.shares);
    // What a small view saves in a small value, it would cost in code for each of its readers.
    bool mostOfIt = sizeOf(result) * 2 >= sizeOf(operand) || sizeOf(operand) < largestSmall;
    if (canStore && scalarInLoop && info(computed).isSetting && source.cost > 4 * storeCost &&
        !operand.hasOneUse() && info(computed).storedBecause.empty()) {
      store(operand, "a costly scalar is computed once, before the loops that use it");
      settings.insert(computed.getDefiningOp());
    } else if (canStore && scalarInLoop && source.depth > longestChain / 4)
      store(operand, "a long scalar calculation is kept for later kernels");
    else if (repeats && (canStore ? source.cost > loadCost
                                  : isComputed && isa<BroadcastOp>(op) && source.cost > storeCost &&
                                        isSparse(sizeOf(operand), sizeOf(result)))) {
      store(operand, "it is broadcast, so computing it once is cheaper");
      if (!contract && info(computed).isTable && !demands.contains(computed))
        settings.insert(computed.getDefiningOp());
    } else if (canStore && forks &&
               ((forksHere && mostOfIt && source.cost > storeCost) || source.forks >= mostForks))
      store(operand, "it is read through several views, so computing it once is cheaper");
    else if (canStore && moves && source.extendsProduct && options.epilogue &&
             !isa<BroadcastOp>(op) && sizeOf(operand) > largestSmall)
      store(operand, "it ends an epilogue, and a view reads it");
    else if (StringRef why = canStore && reshapes ? whyNotReshaped(operand, source, result) : "";
             !why.empty())
      store(operand, why);
    if (!contract && repeats && isa<BroadcastOp>(op) && isView(computed.getDefiningOp()) &&
        source.run < domainOf(operand).back() && sizeOf(result) > largestSmall) {
      store(operand, "it is broadcast, and each point would have to divide to find its element");
      info(computed).endsViews = true;
    }
    bool inMemory = !info(computed).storedBecause.empty() &&
                    (!isView(computed.getDefiningOp()) || info(computed).endsViews);
    if (!inMemory || view)
      node.run = std::min(node.run, view && operand == op->getOperand(0)
                                        ? runThrough(op, inMemory ? INT64_MAX : source.run)
                                        : source.run);
    if (!inMemory)
      node.forks = std::max(node.forks, source.forks + forks);
    // A short loop does not make up for what is computed before it.
    if (scalarInLoop && !inMemory && source.cost > storeCost && sizeOf(result) < largestSmall)
      node.cost += storeCost;
    if (!scalarInLoop && !perRow) {
      node.cost = std::min(node.cost + (inMemory ? loadCost : source.cost), int64_t{1} << 20);
      node.depth = std::max(node.depth, inMemory ? 0 : source.depth);
      node.views = std::max(node.views, inMemory ? 0 : source.views);
      node.shares |=
          !inMemory && !forks && (source.shares || (source.depth > 0 && !operand.hasOneUse()));
    }
  }
  bool addsArithmetic = view && !reshapes && !isa<BroadcastOp>(op);
  if (addsArithmetic && ++node.views > mostViews && !contract && sizeOf(result) > 1) {
    store(result, "the chain of views is too long for one kernel");
    node.endsViews = true;
  }
}

/// Stores what each place of a long window would otherwise compute, or test for padding, anew.
void Fuser::markTaps(Operation *op) {
  constexpr int64_t mostTaps = 9;
  Value result = op->getResult(0);
  NodeInfo &node = info(result);
  if (contract || sizeOf(result) <= largestSmall || !isa<MapOp, View>(op))
    return;
  for (Value operand : op->getOperands())
    for (Value source : info(operand).spread)
      if (node.spread.size() < 4 && info(throughReshapes(operand)).storedBecause.empty())
        node.spread.push_back(source);
  if (isa<BroadcastOp>(op) && info(op->getOperand(0)).cost > storeCost) {
    Value source = op->getOperand(0);
    while (isView(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    if (source.getDefiningOp<MapOp>() && sizeOf(source) < sizeOf(result))
      node.spread = {source};
  }
  if (isa<SliceOp, ReshapeOp>(op))
    return;
  if (isa<BroadcastOp, MapOp>(op) && tapsOf(result) > mostForks) {
    node.cost = std::max(node.cost, loadCost);
    for (Value source : node.spread)
      store(source, "it is read through several views, so computing it once is cheaper");
  }
  auto joinsRows = [&](Operation *user) {
    return isa<ReshapeOp>(user) && domainOf(user->getResult(0)).back() > domainOf(result).back();
  };
  if (isa<PadOp>(op) && tapsOf(result) > (llvm::any_of(op->getUsers(), joinsRows) ? 1 : mostTaps)) {
    store(result, "many views read it, and each would test for the padding");
    node.endsViews = true;
  }
}

void Fuser::markStored() {
  for (Value input : block.getArguments())
    nodes[input] = {.cost = loadCost,
                    .isSetting = sizeOf(input) == 1,
                    .run = runOfInput(input),
                    .isTable = sizeOf(input) <= largestSmall};
  for (Operation &op : block) {
    for (Value result : op.getResults())
      nodes.try_emplace(result);
    if (isSink(&op))
      sinks.push_back(&op);
  }
  for (Operation *sink : sinks)
    for (Value output : sink->getOperands())
      store(output, "it is a result");
  for (Operation &op : block) {
    ++visits;
    if (isSink(&op))
      continue;
    if (runsAlone(&op)) {
      for (Value result : op.getResults())
        info(result).cost = loadCost;
      for (Value operand : op.getOperands())
        store(operand, "a step that moves data reads it");
      continue;
    }
    Value result = op.getResult(0);
    NodeInfo &node = info(result);
    node.isSetting = sizeOf(result) == 1 && isa<ConstantOp, MapOp, ReshapeOp>(op) &&
                     llvm::all_of(op.getOperands(), [&](Value operand) {
                       return info(operand).isSetting && info(operand).depth < longestChain / 4;
                     });
    node.isTable = sizeOf(result) <= largestSmall &&
                   isa<ConstantOp, MapOp, ReshapeOp, BroadcastOp>(op) &&
                   llvm::all_of(op.getOperands(), [&](Value operand) {
                     return info(operand).isTable && info(operand).depth < longestChain / 4;
                   });
    node.extendsProduct =
        isa<MatmulOp>(op) ||
        (isa<MapOp, ReshapeOp>(op) && llvm::any_of(op.getOperands(), [&](Value operand) {
           return info(operand).extendsProduct && operand.hasOneUse();
         }));
    if (isa<MatmulOp, ReduceOp>(op))
      node.cost = loadCost;
    else
      markRepeated(&op);
    markTaps(&op);
    for (auto [length, extent] : llvm::zip(lengthsOf(&op), axesWithLengths(&op)))
      if (isOpen(length, extent))
        store(length, "it is a length");
    for (unsigned operand = 0; operand < 2 && isa<MatmulOp>(op); ++operand)
      if (Factor matrix = findFactor(cast<MatmulOp>(op), operand, options.forGpu); !matrix.inPlace)
        store(matrix.base, "a matrix product reads it");
    if (isa<ReduceOp>(op) && !options.reduction &&
        throughReshapes(op.getOperand(0)).getDefiningOp<MapOp>())
      store(op.getOperand(0), "fusion into reductions is off");
    if (auto reduce = dyn_cast<ReduceOp>(op);
        reduce && !contract && !options.forGpu && skipsBetweenShortRows(reduce) &&
        !reduce.getSource().hasOneUse() && info(reduce.getSource()).cost > storeCost &&
        isElementwise(throughReshapes(reduce.getSource()).getDefiningOp()))
      store(reduce.getSource(), "it is reduced along several axes, and its rows are short");
    // Lanes past the end of a row then load false. With values of their own they might never leave.
    if (auto loop = dyn_cast<IterateOp>(op); loop && entrantsOf(loop)) {
      store(entrantsOf(loop), "it says which elements enter a loop");
      info(throughReshapes(entrantsOf(loop))).endsViews =
          !isInput(throughReshapes(entrantsOf(loop)));
      store(result, "each element runs a loop for it");
    }
    if (!isElementwise(&op))
      continue;
    node.cost += costOf(&op);
    ++node.depth;
    if (!options.elementwise && sizeOf(result) > 1)
      store(result, "elementwise fusion is off");
    else if (!contract && node.depth > longestChain)
      store(result, "the chain is too long for one kernel");
  }
}

/// A kernel reads through a view when it runs, not where the view is. If an update or a loop has
/// replaced the tensor by then, that could not work in place. So the view is stored first.
void Fuser::markOverwritten() {
  DenseMap<Value, Operation *> replacers;
  for (Operation &op : block) {
    size_t count = isa<UpdateOp, ScatterOp, ScatterIntoOp>(op) ? 1
                   : isa<RepeatOp>(op)                         ? op.getNumResults()
                                                               : 0;
    for (Value old : op.getOperands().drop_front(isa<RepeatOp>(op)).take_front(count))
      replacers[throughReshapes(old)] = &op;
  }
  if (replacers.empty())
    return;
  // The last op at whose turn each node may be computed.
  DenseMap<Operation *, Operation *> latestUse;
  for (Operation &op : llvm::reverse(block)) {
    Operation *last = &op;
    bool isComputedOnce = op.getNumResults() != 1 || !isa<MapOp, View>(op) ||
                          (isa<MapOp>(op) && !info(op.getResult(0)).storedBecause.empty());
    for (Operation *user : op.getUsers()) {
      // What a sink needs is stored where it is, and not at the sink's turn.
      Operation *when = isSink(user) ? &op : latestUse.lookup(user);
      if (!isComputedOnce && last->isBeforeInBlock(when))
        last = when;
    }
    latestUse[&op] = last;
    if (!isView(&op) || isa<ReshapeOp, BroadcastOp>(op))
      continue;
    Value view = op.getResult(0);
    Value source = view;
    while (isView(source.getDefiningOp()) && !replacers.contains(source))
      source = source.getDefiningOp()->getOperand(0);
    Operation *replacer = replacers.lookup(source);
    if (replacer && isSparse(sizeOf(view), sizeOf(source)) && op.isBeforeInBlock(replacer) &&
        replacer->isBeforeInBlock(last)) {
      store(view, "what it shows is about to be overwritten");
      info(view).endsViews = true;
      latestUse[&op] = &op;
    }
  }
}

} // namespace oblea::fusion
