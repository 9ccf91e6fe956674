#include "passes/fusion/SmallProducts.h"

#include "passes/dag/DagBuilder.h"
#include "runtime/plan/Tiling.h"

namespace oblea::fusion {

using namespace ir;

bool isSmallProduct(MatmulOp op, ArrayRef<Factor> factors) {
  // Beyond these the code takes long to compile, and gains little.
  constexpr int64_t deepest = 12, largestMatrix = 160;
  ArrayRef<int64_t> shape = shapeOf(op);
  int64_t depth = shapeOf(op.getLhs()).back();
  return sizeOf(shape.drop_back()) >= rt::manyRows && depth <= deepest &&
         shape.back() <= rt::longestShortRow && depth * shape.back() <= largestMatrix &&
         op.getLengths().empty() && !isSequential(op) &&
         llvm::all_of(factors, [](const Factor &factor) {
           return factor.rowJumps.empty() && factor.columnJumps.empty() && factor.pads.empty();
         });
}

Value draftSmallProduct(Draft &draft, MatmulOp op, ArrayRef<Factor> factors) {
  ArrayRef<int64_t> shape = shapeOf(op);
  Type element = elementOf(op);
  Type truth = draft.builder.getI1Type();
  auto map = [&](MapKind kind, Type type, mlir::ValueRange inputs) -> Value {
    return MapOp::create(draft.builder, op.getLoc(), type, kind, inputs);
  };
  // The factor's element at this position of the inner axis.
  auto load = [&](unsigned number, int64_t position) {
    const Factor &factor = factors[number];
    Shape all(ArrayRef(factor.layout).drop_front());
    int64_t inner = std::exchange(all[all.size() - 1 - number], 0);
    Shape strides;
    for (auto [axis, stride] : llvm::enumerate(all))
      if (shape[axis] != 1 || axis + 1 == all.size())
        strides.push_back(stride);
    Value value =
        LoadOp::create(draft.builder, op.getLoc(), elementOf(factor.base), number, strides,
                       factor.layout.front() + position * inner, Value(), Value());
    return value.getType() == element ? value : map(MapKind::Cast, element, value);
  };
  Value zero = ConstantOp::create(draft.builder, op.getLoc(), element, numberAttr(element, 0));
  Value sum = zero;
  for (int64_t position = 0; position < shapeOf(op.getLhs()).back(); ++position) {
    std::array terms = {load(0, position), load(1, position)};
    Value next = map(MapKind::MultiplyAdd, element, {terms[0], terms[1], sum});
    // A zero of a gradient adds nothing, even times an infinity or a NaN.
    Value isZero;
    for (auto [term, side] : llvm::zip(terms, std::array{Chained::Left, Chained::Right}))
      if (op.getChained() == side || op.getChained() == Chained::Both) {
        Value own = map(MapKind::Eq, truth, {term, zero});
        isZero = isZero ? map(MapKind::Or, truth, {isZero, own}) : own;
      }
    if (isZero) {
      Value skips = map(MapKind::And, truth, {isZero, map(MapKind::Ne, truth, {next, next})});
      next = map(MapKind::Select, element, {skips, sum, next});
    }
    sum = next;
  }
  return sum;
}

} // namespace oblea::fusion
