#include "passes/fusion/Factors.h"

#include "passes/fusion/IndexSpace.h"

namespace oblea::fusion {
namespace {

using namespace ir;

/// The axes of an operand, with its rows and its columns split into several each.
struct Axes {
  explicit Axes(ArrayRef<int64_t> shape)
      : extents(shape), firstRow(shape.size() - 2), firstColumn(shape.size() - 1) {}

  void split(size_t axis, int64_t inner) {
    extents[axis] /= inner;
    extents.insert(extents.begin() + axis + 1, inner);
    firstColumn += axis < firstColumn;
  }

  /// How an index moves along the rows, or the columns: its stride, and its jumps.
  int64_t merge(const Index &index, bool ofRows, std::vector<rt::Jump> &jumps) const {
    size_t last = (ofRows ? firstColumn : extents.size()) - 1;
    int64_t every = 1;
    for (size_t axis = last; axis > (ofRows ? firstRow : firstColumn); --axis) {
      every *= extents[axis];
      if (int64_t by = index.strides[axis - 1] - extents[axis] * index.strides[axis])
        jumps.push_back({every, by});
    }
    return index.strides[last];
  }

  Factor factorAt(Value base, const Index &address, bool inPlace) const {
    Factor factor{base, {address.offset}, inPlace};
    llvm::append_range(factor.layout, ArrayRef(address.strides).take_front(firstRow));
    factor.layout.push_back(merge(address, true, factor.rowJumps));
    factor.layout.push_back(merge(address, false, factor.columnJumps));
    return factor;
  }

  /// Fails for a pad that differs between the matrices of a stack, and for a very long one.
  bool addPad(Factor &factor, const Index &coordinate, int64_t extent) const {
    int64_t reach = extent + std::abs(coordinate.offset);
    for (auto [stride, own] : llvm::zip(coordinate.strides, extents))
      reach += std::abs(stride) * (own - 1);
    rt::MatrixPad &pad = factor.pads.emplace_back(extent, coordinate.offset);
    pad.rowStride = merge(coordinate, true, pad.rowJumps);
    pad.columnStride = merge(coordinate, false, pad.columnJumps);
    return reach <= INT32_MAX && factor.pads.size() <= 2 &&
           std::cmp_equal(llvm::count(ArrayRef(coordinate.strides).take_front(firstRow), 0),
                          firstRow);
  }

  Shape extents;
  size_t firstRow;
  size_t firstColumn;
};

/// Whether vectors can copy the factor along its rows or its columns.
bool hasRuns(const Factor &factor) {
  auto isFit = [](int64_t stride, ArrayRef<rt::Jump> jumps) {
    return (stride == 1 || stride == 2) && (jumps.empty() || jumps.front().every >= 4);
  };
  return isFit(factor.layout.back(), factor.columnJumps) ||
         isFit(factor.layout[factor.layout.size() - 2], factor.rowJumps);
}

/// Each step either gets closer to memory, or shows that the last view has to be stored.
Factor followViews(Value operand, const Axes &axes, IndexSpace &space, bool onlyStrides) {
  constexpr int64_t smallestUncopied = 1 << 15;
  Factor best;
  bool unfolds = false;
  auto consider = [&](Value base, const Index &address, bool inPlace) {
    Factor factor = axes.factorAt(base, address, inPlace);
    if (!space.isLinear() || !llvm::all_of(space.ranges, [&](const auto &range) {
          return axes.addPad(factor, range.first, range.second);
        }))
      return false;
    bool isStrided = factor.rowJumps.empty() && factor.columnJumps.empty() && factor.pads.empty();
    bool isLarge = std::min(sizeOf(operand), sizeOf(base)) >= smallestUncopied;
    if (isStrided || (!onlyStrides && (unfolds || (isLarge && hasRuns(factor)))))
      best = std::move(factor);
    return true;
  };
  Value value = operand;
  for (const Position *at = space.own(); consider(value, space.flat(at), false);) {
    if (isa<mlir::BlockArgument>(value))
      consider(value, space.address(at, shapeOf(value), stridesOfInput(value)), true);
    auto view = value.getDefiningOp<View>();
    if (!view)
      break;
    unfolds = unfolds || isa<UnfoldOp>(view);
    at = space.through(view, at, {});
    value = view->getOperand(0);
  }
  return best;
}

} // namespace

Factor findFactor(MatmulOp op, unsigned operand, bool forGpu) {
  Value value = op.getOperand(operand);
  // A GPU divides quickly only in 32 bits.
  bool onlyStrides =
      !op.getLengths().empty() || (forGpu && *llvm::max_element(shapeOf(value)) > INT32_MAX);
  for (Axes axes(shapeOf(value));;) {
    IndexSpace space(axes.extents, nullptr, value.getLoc());
    Factor factor = followViews(value, axes, space, onlyStrides);
    if (onlyStrides || !space.wantedSplit || space.wantedSplit->first < axes.firstRow)
      return factor;
    axes.split(space.wantedSplit->first, space.wantedSplit->second);
  }
}

void describeSides(ProductOp product, ArrayRef<Factor> factors) {
  Shape jumps;
  Shape pads;
  int64_t side = 0;
  auto addSides = [&](const auto &matrix) {
    for (const auto *own : {&matrix.rowJumps, &matrix.columnJumps}) {
      for (rt::Jump jump : *own)
        jumps.append({side, jump.every, jump.by});
      ++side;
    }
  };
  llvm::for_each(factors, addSides);
  for (auto [number, factor] : llvm::enumerate(factors)) {
    for (const rt::MatrixPad &pad : factor.pads) {
      pads.append(
          {static_cast<int64_t>(number), pad.extent, pad.offset, pad.rowStride, pad.columnStride});
      addSides(pad);
    }
  }
  if (!jumps.empty())
    product.setJumps(jumps);
  if (!pads.empty())
    product.setPads(pads);
}

} // namespace oblea::fusion
