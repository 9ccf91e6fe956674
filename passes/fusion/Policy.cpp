// What is stored, and which kernel computes it.
//
// Reductions, products and stored values are roots. Everything else is computed inside the roots
// that use it. In one topological sweep each root joins an earlier kernel or starts the next one.
// It only ever joins a kernel that runs no earlier than all that it depends on, so there is no
// cycle.
#include "passes/dag/Window.h"
#include "passes/fusion/Draft.h"
#include "runtime/plan/Tiling.h"

namespace oblea::fusion {
namespace {

using namespace ir;

/// Costs count vector instructions. Reading a full-size value from memory counts for this many.
constexpr int64_t loadCost = 4;
/// Beyond this, writing a value and reading it back beats computing it again.
constexpr int64_t storeCost = 4 * loadCost;
/// Bounds on kernels that nothing promises to be one, which keep compilation linear.
constexpr int64_t longestChain = 96;
constexpr int64_t mostForks = 2;
constexpr int64_t mostViews = 64;
constexpr size_t largestKernel = 256;
constexpr size_t mostBuffers = 16;
constexpr int64_t largestSmall = 4096;
/// Kernels with shorter rows than this may be slower than a division for each point.
constexpr int64_t shortestRow = 4;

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

/// The extents that go with `lengthsOf`.
Shape axesWithLengths(Operation *op) {
  if (!isa<MatmulOp>(op))
    return isa<ReduceOp>(op) ? Shape(shapeOf(op->getOperand(0))) : Shape();
  Shape extents(shapeOf(op->getResult(0)));
  extents.push_back(shapeOf(op->getOperand(0)).back());
  return extents;
}

/// The reduced axes among those of the domain.
std::pair<int64_t, int64_t> reducedAxes(ReduceOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getSource());
  return {squeezed(shape.take_front(op.getFirst())).size(),
          squeezed(shape.take_front(op.getLast())).size()};
}

/// Whether `wide` is `narrow` with a last axis (of those that are longer than 1) of this length.
bool addsColumns(ArrayRef<int64_t> narrow, ArrayRef<int64_t> wide, int64_t columns) {
  while (!wide.empty() && wide.back() == 1) {
    wide = wide.drop_back();
    narrow = narrow.drop_back(!narrow.empty());
  }
  return !narrow.empty() && !wide.empty() && narrow.back() == 1 && wide.back() == columns &&
         sizeOf(narrow) * columns == sizeOf(wide);
}

/// Whether the last few axes of the domain make up this many columns, as a picture's do after a
/// convolution.
bool endsIn(ArrayRef<int64_t> domain, int64_t columns) {
  int64_t size = 1;
  for (; size < columns && !domain.empty(); domain = domain.drop_back())
    size *= domain.back();
  return size == columns;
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

/// Whether the value is read through several views, at once or further down a chain of views.
bool forksIntoViews(Value value) {
  while (value.hasOneUse() && isView(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  return llvm::any_of(value.getUsers(), isView);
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

/// Whether only products read the value, or it is a result.
bool endsRow(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    return isa<ReshapeOp>(user) ? endsRow(user->getResult(0)) : isa<MatmulOp>(user) || isSink(user);
  });
}

void merge(Needs &into, const Needs &other) {
  into.after = std::max(into.after, other.after);
  into.totals = std::max(into.totals, other.totals);
  if (other.with > into.with)
    std::tie(into.with, into.perRow) = std::pair(other.with, other.perRow);
}

Needs completed(const Needs &needs) {
  return {.after = std::max(needs.after, needs.with), .totals = needs.totals};
}

} // namespace

Fuser::Fuser(mlir::Block &block, bool contract, const FusionOptions &options)
    : block(block), options(options), contract(contract && options.all()) {}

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
    else if (canStore && reshapes && sizeOf(result) > largestSmall &&
             domainOf(operand).back() >= shortestRow &&
             domainOf(result).back() > std::max(source.run, domainOf(operand).back()))
      store(operand, "its rows are joined, and each point would have to divide to find its own");
    else if (canStore && reshapes && sizeOf(result) > largestSmall && source.cost > 4 * storeCost &&
             domainOf(result).back() < 64 &&
             domainOf(operand).back() >= 4 * domainOf(result).back())
      store(operand, "it is costly, and its rows are cut into short ones");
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
  if (isa<PadOp>(op) && tapsOf(result) > mostTaps) {
    store(result, "many views read it, and each would test for the padding");
    node.endsViews = true;
  }
}

void Fuser::markStored() {
  for (Value input : block.getArguments())
    nodes[input] = {.cost = loadCost,
                    .isSetting = sizeOf(input) == 1,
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

Needs Fuser::throughView(Operation *view, Needs source) {
  if (source.with == none || isa<ReshapeOp>(view))
    return source;
  const Draft &draft = drafts[source.with];
  ArrayRef<int64_t> from = shapeOf(view->getOperand(0));
  ArrayRef<int64_t> to = shapeOf(view->getResult(0));
  // Spreading a row's value over that row, or picking from the row, stays inside it.
  bool spreads = isa<BroadcastOp>(view) && source.perRow && addsColumns(from, to, draft.columns());
  bool picks = isa<SliceOp>(view) && !source.perRow && !draft.isProduct() && draft.rows() > 1 &&
               addsColumns(to, from, draft.columns());
  source.perRow = picks;
  return spreads || picks ? source : completed(source);
}

Needs Fuser::needsOf(Operation *op) {
  Needs needs;
  bool viewing = isView(op);
  for (mlir::OpOperand &operand : op->getOpOperands()) {
    const Needs &own = info(operand.get()).needs;
    bool isSource = operand.getOperandNumber() == 0;
    // Such as a slice's start. An index for each point is read like the operand of a map.
    bool movesAllPoints = viewing && rankOf(operand.get()) == 0;
    merge(needs, viewing && isSource ? throughView(op, own)
                 : movesAllPoints    ? completed(own)
                                     : own);
  }
  return needs;
}

Limits Fuser::limitsOf(Value root) {
  auto reduce = root.getDefiningOp<ReduceOp>();
  return reduce ? limitsFrom(reduce.getLengths(), shapeOf(reduce.getSource()))
                : demands.lookup(root);
}

Needs Fuser::withLimits(Value root, Needs needs) {
  for (Value limit : limitsOf(root))
    if (limit)
      needs.after = std::max(needs.after, info(limit).home);
  return needs;
}

StringRef Fuser::reductionObstacle(const Draft &draft, ReduceOp op) {
  Extent extent = extentOf(op);
  if (draft.isProduct())
    return "a reduction cannot be part of a product's epilogue";
  if (!options.reduction)
    return "fusion into reductions is off";
  if (draft.folds != isSequential(op) && (draft.hasRow || draft.hasTotal || draft.columnAxes))
    return "a sequential reduction and a blocked one take the elements in different orders";
  Shape domain = domainOf(op);
  bool allRows = !draft.columnAxes ||
                 draft.columnAxes == std::pair<int64_t, int64_t>(0, draft.extents.size() - 1);
  if (extent == Extent::Column) {
    bool wantsAllRows = reducedAxes(op) == std::pair<int64_t, int64_t>(0, domain.size() - 1);
    bool sameAxes =
        domain == draft.extents && draft.columnAxes.value_or(reducedAxes(op)) == reducedAxes(op);
    if (wantsAllRows ? !allRows : !sameAxes)
      return "it reduces other axes than that kernel";
    allRows = wantsAllRows;
  }
  if (!draft.hasTotal && extent != Extent::Total)
    return {};
  rt::Tiling tiling = rt::totalTiling(draft.rows(), draft.columns());
  if (!draft.limits.empty() && (draft.columnAxes || extent == Extent::Column))
    return "a total and a column reduction of some lengths add in different blocks";
  bool splits =
      tiling.columnTiles() > 1 || (!draft.limits.empty() && draft.columns() > rt::elementsPerTile);
  if ((draft.hasRow || extent == Extent::Row) && splits)
    return "a total of a few long rows splits them, and a row kernel cannot";
  if ((draft.columnAxes || extent == Extent::Column) &&
      (!allRows || tiling.rowsPerTile != rt::rowsPerColumnTile(draft.rows(), draft.columns())))
    return "a total and a column reduction of this shape add in different blocks";
  return {};
}

StringRef Fuser::obstacle(int kernel, Value root, const Needs &needs) {
  const Draft &draft = drafts[kernel];
  auto reduce = root.getDefiningOp<ReduceOp>();
  Shape domain = domainOf(root);
  bool isScalar = sizeOf(domain) == 1;
  if (kernel <= needs.after || (kernel <= needs.totals && !isScalar) ||
      kernel < std::max(needs.with, needs.totals))
    return needs.totals >= needs.after ? "it needs the total of an earlier pass"
           : drafts[needs.after].runsAlone
               ? "it reads the result of a step that moves data"
               : "it reads an earlier result out of that kernel's order";
  if (draft.runsAlone || draft.size() == 0)
    return "it follows a step that moves data";
  if (!contract && (isScalar ? draft.size() == 1 && draft.opCount > longestChain
                             : draft.opCount > largestKernel))
    return "that kernel is large enough";
  if (isScalar)
    return draft.isProduct() ? "a scalar cannot be part of a product's epilogue" : "";
  bool inRow = needs.with == kernel && needs.perRow;
  bool hasItsRows = domain.back() == draft.columns() || draft.columns() == 1 ||
                    (draft.isProduct() && needs.with == kernel && endsIn(domain, draft.columns()));
  if (inRow ? reduce != nullptr : sizeOf(domain) != draft.size() || !hasItsRows)
    return inRow ? "it reduces across the rows of a row kernel" : "it runs over another shape";
  if (inRow && !contract && draft.columns() > rt::longestShortRow && draft.columns() < 128 &&
      draft.rows() >= 64 && info(root).cost > storeCost && endsRow(root))
    return "a costly formula for each short row is faster on vectors of rows";
  Limits own = draft.limits;
  if (inRow && !own.empty())
    own.pop_back();
  if (llvm::count(own, Value()) == std::ssize(own))
    own.clear();
  if (limitsOf(root) != own || (!own.empty() && domain != ArrayRef(draft.extents).drop_back(inRow)))
    return "it runs over other lengths";
  if (!contract && needs.with != kernel && draft.inputs.size() + draft.outputs.size() > mostBuffers)
    return "that kernel has enough buffers";
  if (!options.elementwise && !draft.outputs.empty())
    return "elementwise fusion is off";
  if (!options.epilogue && draft.isProduct())
    return "epilogue fusion is off";
  if (!options.row && draft.hasRow)
    return "row fusion is off";
  return reduce ? reductionObstacle(draft, reduce)
         : !options.reduction && (draft.hasRow || draft.hasTotal || draft.columnAxes)
             ? "fusion into reductions is off"
             : "";
}

/// Whether computing `value` reads something that the kernel has in hand, or is about to combine
/// with a value of its own. Looks only nearby.
bool Fuser::sharesData(int kernel, Value value) {
  const Draft &draft = drafts[kernel];
  auto meetsKernel = [&](Operation *user) {
    return isa<MapOp>(user) && llvm::any_of(user->getOperands(), [&](Value operand) {
             return info(operand).needs.with == kernel;
           });
  };
  SmallVector<Value> work = {value};
  for (int budget = 48; budget > 0 && !work.empty(); --budget, ++visits) {
    Value node = work.pop_back_val();
    if (draft.values.contains({node, draft.space.own()}))
      return true;
    for (auto [count, user] : llvm::zip(llvm::seq(8), node.getUsers()))
      if (meetsKernel(user))
        return true;
    Operation *op = node.getDefiningOp();
    if (llvm::isa_and_present<MapOp, ReshapeOp>(op) &&
        (node == value || info(node).storedBecause.empty()))
      llvm::append_range(work, llvm::make_filter_range(op->getOperands(), [](Value operand) {
                           return rankOf(operand) != 0;
                         }));
  }
  return false;
}

int Fuser::addDraft(ArrayRef<int64_t> extents, Value origin, StringRef boundary) {
  int number = static_cast<int>(drafts.size());
  Draft &draft = drafts.emplace_back(extents, origin, number ? boundary : "it is the first");
  if (!draft.runsAlone)
    latest[{draft.size(), draft.columns()}] = number;
  return number;
}

int Fuser::place(Value root, const Needs &given) {
  Needs needs = withLimits(root, given);
  Shape domain = domainOf(root);
  auto reduce = root.getDefiningOp<ReduceOp>();
  Value value = reduce ? reduce.getSource() : root;
  int previous = static_cast<int>(drafts.size()) - 1;
  int last = std::max({needs.after, needs.totals, needs.with});
  StringRef boundary = "it shares no data with a kernel of its shape";
  if (last != none)
    boundary = obstacle(last, root, needs);
  if (boundary.empty())
    return last;
  // A scalar costs nothing to tack on, and anything else must at least save a read.
  auto sibling = latest.find({sizeOf(domain), domain.back()});
  int candidate = sizeOf(domain) == 1 ? previous : sibling == latest.end() ? none : sibling->second;
  if (candidate > last && (sizeOf(domain) == 1 || sharesData(candidate, value))) {
    StringRef why = obstacle(candidate, root, needs);
    if (why.empty())
      return candidate;
    boundary = why;
  }
  int kernel = addDraft(domain, root, boundary);
  drafts[kernel].limits = limitsOf(root);
  return kernel;
}

bool Fuser::isWorthStoring(const NodeInfo &node) const {
  // An epilogue keeps only where it branches out, such as an activation's input; and what runs
  // through several products, as the state of a recurrence does, or each would compute it anew.
  if (drafts[node.home].isProduct() && !node.joinsProducts)
    return !contract && node.extendsProduct;
  return !contract &&
         (node.cost > storeCost || (drafts[node.home].isProduct() && node.extendsProduct));
}

void Fuser::visitStored(Value value) {
  NodeInfo &node = info(value);
  int kernel = place(value, node.needs);
  bool perRow = node.needs.with == kernel && node.needs.perRow;
  draftRoot(kernel, value);
  keep(value);
  // Those who use a stored view look through it, unless it ends a chain.
  if (node.endsViews)
    node.needs = {.after = kernel};
  else if (isElementwise(value.getDefiningOp()))
    node.needs =
        sizeOf(value) == 1 ? Needs{.totals = kernel} : Needs{.with = kernel, .perRow = perRow};
}

void Fuser::visitInputsOf(Operation *op) {
  for (Value operand : op->getOperands())
    if (isInput(operand) && !info(operand).storedBecause.empty() && info(operand).home == none)
      visitStored(operand);
}

void Fuser::visit(Operation *op) {
  ++visits;
  visitInputsOf(op);
  if (isSink(op))
    return;
  Value result = op->getResult(0);
  NodeInfo &node = info(result);
  node.needs = needsOf(op);
  if (runsAlone(op)) {
    for (Value operand : op->getOperands())
      keep(throughReshapes(operand));
    int step = addDraft({sizeOf(result)}, result, "it moves data, which is a step of its own");
    for (Value each : op->getResults()) {
      info(each).home = step;
      info(each).needs = {.after = step};
    }
  } else if (auto matmul = dyn_cast<MatmulOp>(op)) {
    draftMatmul(matmul);
    node.product = op;
    node.needs = sizeOf(result) == 1 ? Needs{.after = node.home} : Needs{.with = node.home};
  } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
    int kernel = place(result, node.needs);
    Draft &draft = drafts[kernel];
    Extent extent = extentOf(reduce);
    draft.hasRow = draft.hasRow || extent == Extent::Row;
    draft.hasTotal = draft.hasTotal || extent == Extent::Total;
    draft.folds = isSequential(reduce);
    if (extent == Extent::Column)
      draft.columnAxes = domainOf(result) == draft.extents
                             ? reducedAxes(reduce)
                             : std::pair<int64_t, int64_t>(0, draft.extents.size() - 1);
    draftRoot(kernel, result);
    node.needs = extent == Extent::Row     ? Needs{.with = kernel, .perRow = true}
                 : extent == Extent::Total ? Needs{.totals = kernel}
                                           : Needs{.after = kernel};
  } else if (!node.storedBecause.empty()) {
    visitStored(result);
  }
  if (isa<MapOp, ReshapeOp>(op) && node.storedBecause.empty())
    for (Value operand : op->getOperands())
      if (const NodeInfo &source = info(operand); source.product) {
        node.joinsProducts |=
            source.joinsProducts || (node.product && node.product != source.product);
        node.product = source.product;
      }
}

std::optional<size_t> Fuser::run() {
  demands = findDemands(block);
  markStored();
  markOverwritten();
  // In their own place, these could come between a product and its epilogue.
  for (Operation *op : settings)
    visit(op);
  for (Operation &op : block) {
    if (!settings.contains(&op))
      visit(&op);
    if (drafted > mostFusedValues)
      return std::nullopt;
  }
  for (Operation *sink : sinks)
    for (Value output : sink->getOperands())
      keep(throughReshapes(output));
  emitKernels();
  return visits;
}

} // namespace oblea::fusion
