// Views as index arithmetic: where a kernel's point lands in each node that the kernel computes.
#pragma once

#include "passes/dag/Interfaces.h"

#include <map>

namespace oblea {

/// offset + strides . coordinates + shift, over the kernel's axes. `shift` is computed, or null.
struct Index {
  int64_t offset = 0;
  Shape strides;
  Value shift;
};

/// One element of a node. The shape need only have the node's size, so reshapes cost nothing until
/// something has to know the node's own axes. It has no axes of extent 1.
struct Position {
  Shape shape;
  SmallVector<Index, 3> indices;
  /// Where this is false, the indices may be out of range and the value is not used.
  Value guard;
};

class IndexSpace {
public:
  /// Emits what is not linear through `builder`. Without one, it notes that instead.
  IndexSpace(ArrayRef<int64_t> domain, mlir::OpBuilder *builder, Location location);

  /// Equal positions are the same object.
  const Position *own() const { return ownPosition; }
  const Position *scalar() const { return scalarPosition; }
  /// The position of a value that has one element per row.
  const Position *ownRow() const { return rowPosition; }

  /// As `View::locate`.
  const Position *through(View view, const Position *at, Value index);

  /// The offset in memory of a position, for a tensor laid out by `strides`.
  Index address(const Position *at, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides);
  Index flat(const Position *at);
  Value materialize(const Index &index);
  bool isLinear() const { return linear; }

  // For the rules of views.

  /// One for each axis of `shape`, which has the position's size.
  SmallVector<Index> coordinates(const Position *at, ArrayRef<int64_t> shape);
  const Position *position(ArrayRef<int64_t> shape, ArrayRef<Index> indices, Value guard);
  Index constant(int64_t value) const { return {value, Shape(domain.size(), 0)}; }
  /// An operand of a view, which is a constant or has the value `computed` in the kernel.
  Index indexOf(Value operand, Value computed);
  void addScaled(Index &sum, const Index &term, int64_t factor);
  /// Sets `inside` to whether 0 <= index < extent, and gives `guard` narrowed by that.
  Value guardRange(const Index &index, int64_t extent, Value guard);

  Location location;
  /// After going through a view that has zeros: whether the position lies in its source.
  Value inside;
  /// If an index stopped being linear for want of it: an axis of the domain, and the extent of an
  /// inner axis to split off it.
  std::optional<std::pair<size_t, int64_t>> wantedSplit;
  /// Without a builder: the linear indices that `guardRange` was given, with their extents.
  SmallVector<std::pair<Index, int64_t>, 0> ranges;

private:
  std::pair<Index, Index> divide(const Index &index, int64_t divisor);
  Value apply(ir::MapKind kind, Value left, Value right);
  Value number(int64_t value);

  Shape domain;
  mlir::OpBuilder *builder;
  bool linear = true;
  std::map<SmallVector<int64_t, 16>, Position> positions;
  /// What `guardRange` has made, by its arguments.
  std::map<SmallVector<int64_t, 16>, Value> tests;
  const Position *ownPosition;
  const Position *rowPosition;
  const Position *scalarPosition;
};

} // namespace oblea
