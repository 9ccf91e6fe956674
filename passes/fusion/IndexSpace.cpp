#include "passes/fusion/IndexSpace.h"

#include "passes/dag/DagBuilder.h"

namespace oblea {

using namespace ir;

static int64_t identity(Value value) { return std::bit_cast<int64_t>(value.getAsOpaquePointer()); }

IndexSpace::IndexSpace(ArrayRef<int64_t> domain, mlir::OpBuilder *builder, Location location)
    : location(location), domain(domain), builder(builder) {
  SmallVector<Index> indices(domain.size(), constant(0));
  for (auto [axis, index] : llvm::enumerate(indices))
    index.strides[axis] = 1;
  ownPosition = position(domain, indices, {});
  rowPosition = position(domain.drop_back(), ArrayRef(indices).drop_back(), {});
  scalarPosition = position({}, {}, {});
}

const Position *IndexSpace::position(ArrayRef<int64_t> shape, ArrayRef<Index> indices,
                                     Value guard) {
  Position fresh;
  SmallVector<int64_t, 16> key;
  for (auto [extent, index] : llvm::zip_equal(shape, indices)) {
    if (extent == 1)
      continue;
    fresh.shape.push_back(extent);
    fresh.indices.push_back(index);
    key.append({extent, index.offset, identity(index.shift)});
    key.append(index.strides);
  }
  fresh.guard = key.empty() ? Value() : guard;
  key.push_back(identity(fresh.guard));
  return &positions.try_emplace(key, std::move(fresh)).first->second;
}

Value IndexSpace::number(int64_t value) {
  return builder ? ConstantOp::create(*builder, location, builder->getI64Type(),
                                      builder->getI64IntegerAttr(value))
                 : Value();
}

Value IndexSpace::apply(MapKind kind, Value left, Value right) {
  linear = false;
  if (!builder)
    return {};
  return MapOp::create(*builder, location,
                       isComparison(kind) ? builder->getI1Type() : left.getType(), kind,
                       mlir::ValueRange{left, right});
}

Value IndexSpace::materialize(const Index &index) {
  linear = false;
  if (index.shift && index.offset == 0 && llvm::count(index.strides, 0) == std::ssize(domain))
    return index.shift;
  Value fixed =
      builder ? IndexOp::create(*builder, location, index.strides, index.offset) : Value();
  return index.shift ? apply(MapKind::Add, fixed, index.shift) : fixed;
}

void IndexSpace::addScaled(Index &sum, const Index &term, int64_t factor) {
  sum.offset += term.offset * factor;
  for (auto [stride, other] : llvm::zip(sum.strides, term.strides))
    stride += other * factor;
  if (!term.shift || factor == 0)
    return;
  Value scaled = factor == 1 ? term.shift : apply(MapKind::Mul, term.shift, number(factor));
  sum.shift = sum.shift ? apply(MapKind::Add, sum.shift, scaled) : scaled;
}

/// Without the axes whose steps together never reach another multiple of the divisor. The quotient
/// is then the same all along them, and what follows from it need not be computed for each point.
static Index coarsened(const Index &index, int64_t divisor, ArrayRef<int64_t> domain) {
  if (index.shift || index.offset < 0 ||
      llvm::any_of(index.strides, [](int64_t s) { return s < 0; }))
    return index;
  Index best = index;
  int64_t bestUnit = 1;
  for (int64_t stride : index.strides) {
    int64_t unit = std::gcd(stride, divisor);
    Index coarse = index;
    int64_t dropped = index.offset % unit;
    for (auto [own, extent] : llvm::zip(coarse.strides, domain))
      if (own % unit != 0)
        dropped += std::exchange(own, 0) * (extent - 1);
    if (unit > bestUnit && dropped < unit) {
      best = coarse;
      bestUnit = unit;
    }
  }
  return best;
}

std::pair<Index, Index> IndexSpace::divide(const Index &index, int64_t divisor) {
  Index quotient = constant(llvm::divideFloorSigned(index.offset, divisor));
  Index remainder = constant(index.offset - quotient.offset * divisor);
  int64_t largest = remainder.offset;
  for (auto [axis, stride] : llvm::enumerate(index.strides)) {
    quotient.strides[axis] = stride / divisor;
    remainder.strides[axis] = stride % divisor;
    largest += stride < 0 ? divisor : stride % divisor * (domain[axis] - 1);
  }
  if (!index.shift && largest < divisor)
    return {quotient, remainder};
  for (auto [axis, stride, extent] : llvm::enumerate(index.strides, domain))
    if (linear && stride > 0 && stride < divisor && divisor % stride == 0 &&
        extent > divisor / stride && extent % (divisor / stride) == 0)
      wantedSplit = {axis, divisor / stride};
  Value whole = materialize(index);
  quotient = remainder = constant(0);
  Index coarse = coarsened(index, divisor, domain);
  quotient.shift = apply(
      MapKind::Div, coarse.strides == index.strides ? whole : materialize(coarse), number(divisor));
  remainder.shift =
      apply(MapKind::Sub, whole, apply(MapKind::Mul, quotient.shift, number(divisor)));
  return {quotient, remainder};
}

/// Merges and splits only within the shortest runs of axes whose sizes agree.
SmallVector<Index> IndexSpace::coordinates(const Position *at, ArrayRef<int64_t> shape) {
  SmallVector<Index> result(shape.size(), constant(0));
  size_t from = at->shape.size();
  for (size_t to = shape.size(); from > 0;) {
    Index merged = constant(0);
    int64_t have = 1;
    int64_t wanted = 1;
    size_t end = to;
    do {
      if (have <= wanted) {
        addScaled(merged, at->indices[--from], have);
        have *= at->shape[from];
      } else {
        wanted *= shape[--to];
      }
    } while (have != wanted);
    for (size_t axis = end - 1; axis > to; --axis)
      if (shape[axis] != 1)
        std::tie(merged, result[axis]) = divide(merged, shape[axis]);
    result[to] = merged;
  }
  return result;
}

Index IndexSpace::flat(const Position *at) {
  Index sum = constant(0);
  for (auto [index, stride] : llvm::zip(at->indices, rowMajorStrides(at->shape)))
    addScaled(sum, index, stride);
  return sum;
}

Index IndexSpace::address(const Position *at, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  if (strides == ArrayRef(rowMajorStrides(shape)))
    return flat(at);
  Index sum = constant(0);
  for (auto [index, stride] : llvm::zip(coordinates(at, shape), strides))
    addScaled(sum, index, stride);
  return sum;
}

Index IndexSpace::indexOf(Value operand, Value computed) {
  if (mlir::TypedAttr fixed = splatOf(operand))
    return constant(toSlot(fixed));
  linear = false;
  Index index = constant(0);
  index.shift = computed;
  return index;
}

Value IndexSpace::guardRange(const Index &index, int64_t extent, Value guard) {
  if (!builder) {
    ranges.emplace_back(index, extent);
    return guard;
  }
  int64_t lowest = index.offset;
  int64_t highest = index.offset;
  for (auto [stride, own] : llvm::zip(index.strides, domain))
    (stride < 0 ? lowest : highest) += stride * (own - 1);
  bool mayBeBelow = index.shift || lowest < 0;
  bool mayBeAbove = index.shift || highest >= extent;
  SmallVector<int64_t, 16> key = {extent, index.offset, identity(index.shift)};
  key.append(index.strides);
  Value &test = tests[key];
  if (!test && (mayBeBelow || mayBeAbove)) {
    Value place = materialize(index);
    Value above = mayBeBelow ? apply(MapKind::Le, number(0), place) : Value();
    Value below = mayBeAbove ? apply(MapKind::Lt, place, number(extent)) : Value();
    test = above && below ? apply(MapKind::And, above, below) : above ? above : below;
  }
  inside = test;
  if (!inside)
    return guard;
  return guard ? apply(MapKind::And, guard, inside) : inside;
}

const Position *IndexSpace::through(View view, const Position *at, Value index) {
  if (sizeOf(view->getOperand(0)) == 1 && !view.hasZeros())
    return scalarPosition;
  return view.locate(*this, at, index);
}

} // namespace oblea
