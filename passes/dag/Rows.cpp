// Follows the rows of the inputs through a DAG. A node's element at row-major position p belongs to
// row (p / stride) % rows, which a reshape leaves as it is.
#include "passes/dag/Rows.h"

#include "passes/dag/Interfaces.h"

namespace oblea {
namespace {

using namespace ir;

class RowTracer {
public:
  explicit RowTracer(ArrayRef<Value> inputs) : rows(shapeOf(inputs[0])[0]) {
    for (Value input : inputs)
      strides[input] = sizeOf(input) / rows;
  }

  /// Returns whether the rows are still apart.
  bool add(Operation *op) {
    if (strides.contains(op->getResult(0)))
      return true;
    SmallVector<std::optional<int64_t>> found;
    for (mlir::OpOperand &operand : op->getOpOperands())
      if (strides.contains(operand.get()))
        found.push_back(strideThrough(op, operand));
    std::optional<int64_t> stride = found.front();
    if (!stride || !llvm::all_equal(found))
      return false;
    strides[op->getResult(0)] = *stride;
    return true;
  }

  bool hasRowsFirst(Value value) const {
    return !strides.contains(value) || strides.lookup(value) * rows == sizeOf(value);
  }

private:
  std::optional<int64_t> strideThrough(Operation *op, mlir::OpOperand &operand) const {
    int64_t stride = strides.lookup(operand.get());
    ArrayRef<int64_t> from = shapeOf(operand.get());
    ArrayRef<int64_t> to = shapeOf(op->getResult(0));
    if (isa<MapOp, ReshapeOp, VariableOp, DetachOp>(op) ||
        (isa<SlopeOp>(op) && sizeOf(from) == sizeOf(to)))
      return stride;
    // For the other ops the rows must lie within one axis.
    int64_t axis = 0;
    while (sizeOf(from.drop_front(axis + 1)) > stride)
      ++axis;
    int64_t inner = sizeOf(from.drop_front(axis + 1));
    if (stride % inner != 0 || from[axis] % (stride / inner * rows) != 0)
      return std::nullopt;
    int64_t after = cast<Batchable>(op).axisAfter(operand.getOperandNumber(), axis);
    if (after < 0 || to[after] != from[axis])
      return std::nullopt;
    return stride / inner * sizeOf(to.drop_front(after + 1));
  }

  int64_t rows;
  DenseMap<Value, int64_t> strides;
};

} // namespace

bool keepsRowsApart(ArrayRef<Value> inputs, ArrayRef<Operation *> nodes, Value result) {
  auto hasRows = [&](Value value) {
    return sizeOf(value) > 1 && shapeOf(value)[0] > 1 && shapeOf(value)[0] == shapeOf(inputs[0])[0];
  };
  if (!llvm::all_of(inputs, hasRows) || !hasRows(result))
    return false;
  RowTracer tracer(inputs);
  return llvm::all_of(nodes,
                      [&](Operation *op) {
                        return isa<Batchable>(op) && op->getNumResults() == 1 && tracer.add(op);
                      }) &&
         tracer.hasRowsFirst(result);
}

bool differOnlyInShapes(Value left, Value right) {
  // Whether these are needed at all depends on the shapes.
  auto skipViews = [](Value value) {
    while (llvm::isa_and_present<ReshapeOp, BroadcastOp>(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return value;
  };
  SmallVector<std::pair<Value, Value>> work = {{left, right}};
  DenseSet<std::pair<Operation *, Operation *>> seen;
  while (!work.empty()) {
    auto [one, other] = work.pop_back_val();
    Operation *first = skipViews(one).getDefiningOp();
    Operation *second = skipViews(other).getDefiningOp();
    if (!first || !second) {
      if (skipViews(one) != skipViews(other))
        return false;
      continue;
    }
    if (first == second || !seen.insert({first, second}).second ||
        (isa<VariableOp>(first) && isa<VariableOp>(second)))
      continue;
    if (first->getName() != second->getName() || first->getNumRegions() != 0 ||
        first->getNumOperands() != second->getNumOperands() ||
        first->getPropertiesAsAttribute() != second->getPropertiesAsAttribute())
      return false;
    for (auto [a, b] : llvm::zip(first->getOperands(), second->getOperands()))
      work.emplace_back(a, b);
  }
  return true;
}

} // namespace oblea
