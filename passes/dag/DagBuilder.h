// Appends primitives to a DAG. Equal nodes are one node, and only rewrites that keep every bit are
// applied, so what is built does not depend on how the program was split into calls.
#pragma once

#include "mlir-dialects/Dialect.h"
#include "runtime/tensor/Layout.h"

namespace oblea {

/// NumPy's rule; null if the shapes do not broadcast.
std::optional<Shape> broadcastShapes(ArrayRef<int64_t> left, ArrayRef<int64_t> right);

/// The number that all of the value's elements are known to be, or null.
mlir::TypedAttr splatOf(Value value);

/// Erases the nodes, and a DAG's inputs, that no output or effect depends on.
void eraseDeadNodes(mlir::Block &block);

/// What a node hands on to those that are derived from it.
struct Origin {
  Origin(Location location) : location(location) {}
  explicit Origin(Operation *op)
      : location(op->getLoc()), attributes(op->getRawDictionaryAttrs()) {}

  /// With one attribute set or, if `value` is null, removed.
  Origin with(StringRef name, mlir::Attribute value) const;

  Location location;
  /// The discardable attributes.
  mlir::DictionaryAttr attributes;
};

/// A discardable attribute, or null.
inline mlir::Attribute markOf(Operation *op, StringRef name) {
  return op->getRawDictionaryAttrs().empty() ? nullptr : op->getDiscardableAttr(name);
}
/// Null outside `Autocast`.
inline ir::PrecisionAttr precisionOf(Operation *op) {
  return dyn_cast_or_null<ir::PrecisionAttr>(markOf(op, ir::precisionName));
}

/// Callers check shapes beforehand: the methods assume valid operands.
class DagBuilder {
public:
  /// The block has no ops yet, and may have arguments.
  explicit DagBuilder(mlir::Block &block);

  /// Given to the nodes built from now on.
  Origin origin;
  /// How many spare tapes each new loop gets.
  unsigned spareTapes = 0;

  mlir::MLIRContext *context() const { return builder.getContext(); }
  size_t size() const { return nodes.size(); }
  /// Nodes are numbered in the order of their creation, which is a topological order.
  size_t numberOf(Value value) const { return nodes.lookup(keyOf(value)); }

  /// Any node of one result, as it is.
  template <typename Op, typename... Args>
  Value add(ArrayRef<int64_t> shape, Type element, Args &&...args) {
    if (ir::sizeOf(shape) == 0)
      return empty(shape, element);
    return intern(Op::create(builder, origin.location, mlir::RankedTensorType::get(shape, element),
                             std::forward<Args>(args)...))
        ->getResult(0);
  }
  /// An op that is never merged with another: an effect, or a node of several results.
  template <typename Op, typename... Args> Op append(Args &&...args) {
    auto op = Op::create(builder, origin.location, std::forward<Args>(args)...);
    adopt(op);
    return op;
  }

  Value constant(mlir::TypedAttr number);
  Value number(Type element, double value) { return constant(ir::numberAttr(element, value)); }
  Value index(int64_t value) { return constant(builder.getI64IntegerAttr(value)); }
  Value truth(bool value) { return constant(builder.getBoolAttr(value)); }
  Value zeros(ArrayRef<int64_t> shape, Type element) {
    return broadcast(number(element, 0), shape);
  }

  // Each call of these adds an input to an `oblea.dag`.

  /// `shares` is the first of the arguments that may overlap it.
  Value argument(int64_t number, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides, Type element,
                 int64_t shares);
  Value operand(int64_t slot, Type element);
  Value table(ArrayRef<rt::Slot> items, ArrayRef<int64_t> shape, Type element);

  /// The `number` with which `argument` made the value, if it did.
  std::optional<int64_t> argumentNumberOf(Value value) const;

  Value iota(ArrayRef<int64_t> shape);
  /// Each element's coordinate on one axis, in a shape that broadcasts to `shape`.
  Value coordinate(ArrayRef<int64_t> shape, int64_t axis);

  /// Broadcasts its inputs to each other. `element` is needed for casts only.
  Value map(ir::MapKind kind, ArrayRef<Value> inputs, Type element = {});
  Value cast(Value value, Type element) { return map(ir::MapKind::Cast, value, element); }
  Value select(Value condition, Value yes, Value no) {
    return map(ir::MapKind::Select, {condition, yes, no});
  }
  Value negate(Value condition) { return map(ir::MapKind::Xor, {condition, truth(true)}); }

  Value broadcast(Value source, ArrayRef<int64_t> shape);
  Value reshape(Value source, ArrayRef<int64_t> shape);
  Value permute(Value source, ArrayRef<int64_t> order);
  Value swapLastAxes(Value source);
  Value slice(Value source, int64_t axis, Value start, int64_t length);
  Value pad(Value source, int64_t axis, Value start, int64_t length);
  Value gather(Value source, int64_t axis, Value indices);
  Value scatterAdd(Value source, int64_t axis, Value indices, int64_t length);
  /// These two give `base` with the source put at the indices, and added there.
  Value scatter(Value base, Value source, int64_t axis, Value indices);
  Value scatterInto(Value base, Value source, int64_t axis, Value indices);
  Value concat(ArrayRef<Value> pieces, int64_t axis);
  Value scan(Value source, int64_t axis, bool reverse);

  /// Reduces the axes in [first, last) to extent 1. `min` and `max` need at least one element.
  /// Lengths.h explains `lengths`.
  Value reduce(ir::ReduceKind kind, Value source, int64_t first, int64_t last,
               mlir::ValueRange lengths = {});
  Value reduceToScalar(ir::ReduceKind kind, Value source);
  /// The transpose of a broadcast from `shape`.
  Value sumTo(Value source, ArrayRef<int64_t> shape);
  /// In the type of `lhs`, unless `element` is given. Halves are summed in float32.
  Value matmul(Value lhs, Value rhs, ir::Chained chained = ir::Chained::None, Type element = {},
               mlir::ValueRange lengths = {});
  /// The same product as a multiplication and a sum.
  Value matmulBySums(Value lhs, Value rhs, ir::Chained chained = ir::Chained::None,
                     mlir::ValueRange lengths = {});

  Value variable(Value source);
  Value detach(Value source, uint64_t depth = 0);
  Value slope(Value value, Value source, Value slope);
  mlir::ValueRange gradient(Value value, ArrayRef<Value> variables, uint64_t depth = 1);
  mlir::ValueRange tangent(ArrayRef<Value> values, ArrayRef<Value> variables,
                           ArrayRef<Value> directions, uint64_t depth);
  mlir::ValueRange batch(Value variable, Value items, ArrayRef<Value> values);
  /// Ends the block.
  void output(ArrayRef<Value> values);

  /// An op of any block, on these operands.
  SmallVector<Value> rebuild(Operation *op, ArrayRef<Value> operands) {
    return rebuild(op, operands, Origin(op));
  }
  SmallVector<Value> rebuild(Operation *op, ArrayRef<Value> operands, Origin from);

private:
  struct SameNode : llvm::DenseMapInfo<Operation *> {
    static unsigned getHashValue(Operation *op);
    static bool isEqual(Operation *left, Operation *right);
  };

  static const void *keyOf(Value value) {
    Operation *op = value.getDefiningOp();
    return op ? op : value.getAsOpaquePointer();
  }
  void adopt(Operation *op);
  Operation *intern(Operation *op);
  Value input(ir::InputAttr place, ArrayRef<int64_t> shape, Type element);
  Value empty(ArrayRef<int64_t> shape, Type element);
  Value simplify(ir::MapKind kind, ArrayRef<Value> inputs, Type element);

  mlir::OpBuilder builder;
  DenseSet<Operation *, SameNode> distinct;
  DenseMap<const void *, size_t> nodes;
  SmallVector<mlir::Attribute> inputs;
  int64_t tableBytes = 0;
};

/// The shape with one extent replaced.
inline Shape withExtent(ArrayRef<int64_t> shape, int64_t axis, int64_t extent) {
  Shape result(shape);
  result[axis] = extent;
  return result;
}

inline rt::Dims dims(ArrayRef<int64_t> shape) { return {shape.data(), shape.size()}; }

inline Shape inversePermutation(ArrayRef<int64_t> order) {
  Shape inverse(order.size());
  for (auto [position, axis] : llvm::enumerate(order))
    inverse[axis] = static_cast<int64_t>(position);
  return inverse;
}

} // namespace oblea
