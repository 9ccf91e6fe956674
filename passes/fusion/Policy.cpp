// Which kernel computes each root. Storing.cpp says what is stored.
//
// Reductions, products and stored values are roots. Everything else is computed inside the roots
// that use it. In one topological sweep each root joins an earlier kernel or starts the next one.
// It only ever joins a kernel that runs no earlier than all that it depends on, so there is no
// cycle.
#include "passes/fusion/Costs.h"
#include "passes/fusion/Draft.h"
#include "runtime/plan/Tiling.h"

namespace oblea::fusion {
namespace {

using namespace ir;

constexpr size_t largestKernel = 256;
constexpr size_t mostBuffers = 16;
/// The reduced axes among those of the domain.
std::pair<int64_t, int64_t> reducedAxes(ReduceOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getSource());
  return {squeezed(shape.take_front(op.getFirst())).size(),
          squeezed(shape.take_front(op.getLast())).size()};
}

/// Whether the last few axes of the domain make up this many columns, as a picture's do after a
/// convolution.
bool endsIn(ArrayRef<int64_t> domain, int64_t columns) {
  int64_t size = 1;
  for (; size < columns && !domain.empty(); domain = domain.drop_back())
    size *= domain.back();
  return size == columns;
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
  if (!contract && !options.forGpu && skipsBetweenShortRows(op) &&
      draft.outputs.contains(throughReshapes(op.getSource())))
    return "that kernel would have to go through short rows that lie far apart";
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
