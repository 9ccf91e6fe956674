// Rewrites that come just before fusion, so that Grad and Autocast see the simple forms:
//
//   matmul(a, v)      becomes   sum(a * v')
//   matmul(half, b)   becomes   matmul(cast(half), b), and the reverse if that factor is large
//   gather(x, argsort(x)) becomes sort(x)
//   mean(x)           becomes   isFinite(mean(x)) ? mean(x) : mean(x / 2^k) * 2^k
//   update(x, part)   becomes   select(inside, pad(part), x), unless the part is small
//   x + scatter_add(y) becomes  scatter_into(x, y), if y is small
//
// For a GPU there is no `runs`, `scatter` or `scatter_into`, and a product of halves reads them as
// they are, with zeros beyond its lengths.
#include "passes/fusion/Decompose.h"

#include "passes/dag/Interfaces.h"
#include "passes/dag/Lengths.h"
#include "passes/dag/Rebuild.h"
#include "passes/dag/Scatters.h"
#include "passes/dag/Window.h"

namespace oblea {
namespace {

using namespace ir;

/// A matrix times a vector would fill one lane of a register tile, but is a fine row reduction; and
/// an outer product has nothing to sum.
bool isDegenerateProduct(Operation *op) {
  return isa<MatmulOp>(op) &&
         (shapeOf(op->getResult(0)).back() == 1 || shapeOf(op->getOperand(0)).back() == 1);
}

bool hasNarrowFactor(Operation *op) {
  auto product = dyn_cast<MatmulOp>(op);
  return product && (elementOf(product.getLhs()) != elementOf(product) ||
                     elementOf(product.getRhs()) != elementOf(product));
}

/// The half type of both factors, or null.
Type halvesOf(Operation *op) {
  if (!isa<MatmulOp>(op) || isDegenerateProduct(op))
    return {};
  Type left = elementOf(op->getOperand(0));
  if (isHalf(left) && left == elementOf(op->getOperand(1)))
    return left;
  auto mark = dyn_cast_or_null<mlir::TypeAttr>(markOf(op, halvesName));
  return mark ? mark.getValue() : Type();
}

/// What the factor is under its views, and before a cast that changes no value.
Value storedForm(Value factor) {
  while (auto view = factor.getDefiningOp<View>())
    factor = view->getOperand(0);
  auto widening = factor.getDefiningOp<MapOp>();
  return widening && widening.getKind() == MapKind::Cast &&
                 widensTo(elementOf(widening.getOperand(0)), elementOf(factor))
             ? widening.getOperand(0)
             : factor;
}

/// A factor whose values a narrow type holds, in that type.
Value narrowed(DagBuilder &dag, Value factor, Type narrow) {
  if (elementOf(factor) == narrow)
    return factor;
  Value base = storedForm(factor);
  if (elementOf(base) != narrow)
    return castUnderViews(dag, factor, narrow).first;
  SmallVector<Operation *> views;
  for (; factor.getDefiningOp<View>(); factor = views.back()->getOperand(0))
    views.push_back(factor.getDefiningOp());
  for (Operation *view : llvm::reverse(views)) {
    SmallVector<Value> operands(view->getOperands());
    operands.front() = base;
    base = dag.rebuild(view, operands).front();
  }
  return base;
}

/// The type in which a CPU reads a factor. It widens as it goes, which pays once a copy in float32
/// would leave the cache.
Type typeToRead(MatmulOp op, Value factor) {
  constexpr int64_t largeFactor = 1 << 16;
  Value stored = storedForm(factor);
  bool staysNarrow = elementOf(op).isF32() && op.getLengths().empty() && !isDegenerateProduct(op) &&
                     std::min(sizeOf(stored), sizeOf(factor)) >= largeFactor;
  return staysNarrow ? elementOf(stored) : elementOf(op);
}

bool readsOtherTypes(Operation *op) {
  auto product = dyn_cast<MatmulOp>(op);
  return product && llvm::any_of(op->getOperands().take_front(2), [&](Value factor) {
           return typeToRead(product, factor) != elementOf(factor);
         });
}

Value plainProduct(DagBuilder &dag, MatmulOp op, ArrayRef<Value> operands, bool forGpu) {
  SmallVector<Value> factors(operands);
  for (Value &factor : mlir::MutableArrayRef(factors).take_front(2))
    factor = narrowed(dag, factor, forGpu ? elementOf(op) : typeToRead(op, factor));
  return isDegenerateProduct(op)
             ? dag.matmulBySums(factors[0], factors[1], op.getChained(), operands.drop_front(2))
             : dag.rebuild(op, factors).front();
}

bool isMeanThatCanOverflow(Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce || reduce.getKind() != ReduceKind::Mean)
    return false;
  // Down columns, a float32 mean adds each element in float64.
  if (elementOf(reduce).isF32() && classifyReduction(shapeOf(reduce.getSource()), reduce.getFirst(),
                                                     reduce.getLast()) == Extent::Column)
    return false;
  auto map = reduce.getSource().getDefiningOp<MapOp>();
  if (!map || map.getKind() != MapKind::Cast)
    return true;
  Type original = elementOf(map.getOperand(0));
  return !original.isInteger() && !original.isF16();
}

/// The sum of the scaled elements cannot overflow, but it loses the smallest of them, so it serves
/// only where the plain sum does overflow. The two share their pass over the elements.
Value guardedMean(DagBuilder &dag, ReduceOp op, ArrayRef<Value> operands) {
  Value source = operands.front();
  Type element = elementOf(source);
  int exponent = static_cast<int>(llvm::Log2_64_Ceil(sizeOf(source) / sizeOf(op))) + 1;
  auto scaled = [&](Value value, int by) {
    return dag.map(MapKind::Mul, {value, dag.number(element, std::ldexp(1.0, by))});
  };
  Value plain = dag.rebuild(op, operands).front();
  SmallVector<Value> small(operands);
  small.front() = scaled(source, -exponent);
  Value safe = scaled(dag.rebuild(op, small).front(), exponent);
  Value isFinite =
      dag.map(MapKind::Lt, {dag.map(MapKind::Abs, plain), dag.number(element, INFINITY)});
  return dag.select(isFinite, plain, safe);
}

/// The scatter, if the op adds a small one to its first operand.
ScatterAddOp addedScatter(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  if (!map || map.getKind() != MapKind::Add || rankOf(map.getOperand(0)) == 0)
    return nullptr;
  auto scatter = throughReshapes(map.getOperand(1)).getDefiningOp<ScatterAddOp>();
  return scatter && scatter->hasOneUse() && isSparse(sizeOf(scatter.getSource()), sizeOf(scatter))
             ? scatter
             : nullptr;
}

Value scatterInto(DagBuilder &dag, ArrayRef<Value> operands) {
  auto scatter = throughReshapes(operands[1]).getDefiningOp<ScatterAddOp>();
  if (!scatter || rankOf(operands[0]) == 0)
    return dag.map(MapKind::Add, operands);
  return dag.reshape(dag.scatterInto(dag.reshape(operands[0], shapeOf(scatter)),
                                     scatter.getSource(), scatter.getAxis(), scatter.getIndices()),
                     shapeOf(operands[0]));
}

/// The piece of a concatenation that the op, on these operands, slices out again; or null.
Value slicedPiece(Operation *op, ArrayRef<Value> operands) {
  auto slice = dyn_cast<SliceOp>(op);
  auto concat = slice ? operands[0].getDefiningOp<ConcatOp>() : nullptr;
  auto start = concat ? dyn_cast_or_null<mlir::IntegerAttr>(splatOf(operands[1])) : nullptr;
  if (!start || concat.getAxis() != slice.getAxis())
    return {};
  int64_t at = 0;
  for (Value piece : concat->getOperands()) {
    if (at == start.getInt() && piece.getType() == slice.getType())
      return piece;
    at += shapeOf(piece)[slice.getAxis()];
  }
  return {};
}

/// Runs, or a scatter of either kind, through `scatter_add`.
Value scatterOnGpu(DagBuilder &dag, Operation *op, ArrayRef<Value> operands) {
  if (isa<RunsOp>(op))
    return runsBySums(dag, operands[0], shapeOf(op->getResult(0)).back());
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return scatterBySums(dag, operands[0], operands[1], scatter.getAxis(), operands[2]);
  int64_t axis = cast<ScatterIntoOp>(op).getAxis();
  return dag.map(MapKind::Add, {operands[0], dag.scatterAdd(operands[1], axis, operands[2],
                                                            shapeOf(operands[0])[axis])});
}

LogicalResult maskHalves(DagOp dag) {
  auto hasLengths = [](Operation *op) { return !lengthsOf(op).empty() && halvesOf(op); };
  auto rewrite = [&](DagBuilder &builder, Operation *op, ArrayRef<Value> operands) -> Rebuilt {
    if (!hasLengths(op))
      return builder.rebuild(op, operands);
    builder.origin = Origin(op);
    return SmallVector<Value>{matmulMasked(builder, cast<MatmulOp>(op), operands[0], operands[1],
                                           operands.drop_front(2))};
  };
  return hasNode(dag.getRegion(), hasLengths) ? rebuildDag(dag.getRegion(), rewrite) : success();
}

} // namespace

LogicalResult decomposeReductions(DagOp dag, bool forGpu) {
  if (forGpu && failed(maskHalves(dag)))
    return failure();
  auto isBetterInPlace = [&](Operation *op) { return !forGpu && addedScatter(op); };
  auto isOddProduct = [&](Operation *op) {
    return isDegenerateProduct(op) || (forGpu ? hasNarrowFactor(op) : readsOtherTypes(op));
  };
  auto isBetterFused = [&](Operation *op) {
    auto update = dyn_cast<UpdateOp>(op);
    auto loop = dyn_cast<RepeatOp>(op->getParentOp());
    if (!update || (loop && loop.getNative()))
      return false;
    // A loop would pass over the tensor in each round, so a step pays for a shorter one there.
    constexpr int64_t shortestCarried = 512;
    int64_t part = sizeOf(update.getPart());
    bool isElement = loop && part == 1 && sizeOf(update) >= shortestCarried;
    return dag.getContract() || !(isElement || isSparse(part, sizeOf(update)));
  };
  auto isMissing = [&](Operation *op) {
    return forGpu && isa<RunsOp, ScatterOp, ScatterIntoOp>(op);
  };
  auto keptHalves = [&](Operation *op) { return forGpu ? halvesOf(op) : Type(); };
  auto isBetterSorted = [&](Operation *op) { return !forGpu && isSorting(op); };
  auto changes = [&](Operation *op) {
    return isMissing(op) || keptHalves(op) || isOddProduct(op) || isMeanThatCanOverflow(op) ||
           isBetterFused(op) || isBetterInPlace(op) || isBetterSorted(op);
  };
  auto rewrite = [&](DagBuilder &builder, Operation *op, ArrayRef<Value> operands) -> Rebuilt {
    if (isMissing(op))
      return SmallVector<Value>{scatterOnGpu(builder, op, operands)};
    if (Type half = keptHalves(op))
      return builder.rebuild(
          op, {narrowed(builder, operands[0], half), narrowed(builder, operands[1], half)});
    if (isOddProduct(op))
      return SmallVector<Value>{plainProduct(builder, cast<MatmulOp>(op), operands, forGpu)};
    if (isBetterSorted(op))
      return SmallVector<Value>{sort(builder, operands[0], cast<GatherOp>(op).getAxis())};
    if (Value piece = slicedPiece(op, operands))
      return SmallVector<Value>{piece};
    if (isMeanThatCanOverflow(op))
      return SmallVector<Value>{guardedMean(builder, cast<ReduceOp>(op), operands)};
    if (isBetterInPlace(op))
      return SmallVector<Value>{scatterInto(builder, operands)};
    if (!isBetterFused(op))
      return builder.rebuild(op, operands);
    Window window(operands[1]);
    for (auto [axis, start] :
         llvm::zip(partialAxes(shapeOf(operands[1]), shapeOf(operands[0])), operands.drop_front(2)))
      window.starts[axis] = start;
    return SmallVector<Value>{window.selectInto(builder, operands[0])};
  };
  if (hasNode(dag.getRegion(), changes) && failed(rebuildDag(dag.getRegion(), rewrite)))
    return failure();
  eraseDeadNodes(*dag.getBody());
  return success();
}

} // namespace oblea
