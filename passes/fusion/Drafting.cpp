// Writes the scalar body of a kernel: each root, and under it the nodes that are not in memory.
#include "passes/dag/DagBuilder.h"
#include "passes/fusion/SmallProducts.h"

namespace oblea::fusion {

using namespace ir;

void Fuser::draftMatmul(MatmulOp op) {
  // The rows of all the matrices are one axis, and the columns stay one even if they are short.
  Shape shape(shapeOf(op));
  Shape extents = squeezed(ArrayRef(shape).drop_back());
  extents.push_back(shape.back());
  NodeInfo &node = info(op);
  node.home = addDraft(extents, op, "a matrix product starts a kernel");
  Draft &draft = drafts[node.home];
  std::array factors = {findFactor(op, 0, options.forGpu), findFactor(op, 1, options.forGpu)};
  for (const Factor &matrix : factors) {
    if (!matrix.inPlace)
      keep(matrix.base);
    draft.inputs.emplace_back(matrix.base, matrix.inPlace);
  }
  if (!options.forGpu && isSmallProduct(op, factors)) {
    node.atHome = draftSmallProduct(draft, op, factors);
    return;
  }
  shape.push_back(shapeOf(op.getLhs()).back());
  Limits limits;
  for (auto [length, extent] : llvm::zip(op.getLengths(), shape))
    limits.push_back(isOpen(length, extent) ? throughReshapes(length) : Value());
  auto product = ProductOp::create(draft.builder, op.getLoc(), elementOf(op), shape,
                                   factors[0].layout, factors[1].layout, op.getOrder(),
                                   op.getChained(), inputsFor(draft, limits), nullptr, nullptr);
  describeSides(product, factors);
  node.atHome = product;
  if (!limits.empty())
    draft.limits = limitsFrom(op.getLengths().drop_back(), shapeOf(op));
}

void Fuser::draftRoot(int kernel, Value result) {
  Draft &draft = drafts[kernel];
  Value value;
  if (auto reduce = result.getDefiningOp<ReduceOp>()) {
    value = evaluate(kernel, reduce.getSource(), draft.space.own());
    value = AccumulateOp::create(draft.builder, reduce.getLoc(), elementOf(result),
                                 reduce.getKind(), extentOf(reduce), value, reduce.getOrder());
  } else {
    int64_t size = sizeOf(result);
    value = evaluate(kernel, result,
                     size == draft.size() ? draft.space.own()
                     : size == 1          ? draft.space.scalar()
                                          : draft.space.ownRow());
  }
  info(result).home = kernel;
  info(result).atHome = value;
}

void Fuser::keep(Value value) {
  NodeInfo &node = info(value);
  if (node.home == none || drafts[node.home].runsAlone)
    return;
  Draft &draft = drafts[node.home];
  if (!draft.outputs.insert(value))
    return;
  // The result has the kernel's axes, less those that it does not vary along.
  Shape shape = draft.extents;
  auto reduce = value.getDefiningOp<ReduceOp>();
  if (sizeOf(value) == 1 && !draft.isProduct())
    std::ranges::fill(shape, 1);
  else if (reduce && extentOf(reduce) == Extent::Column)
    std::fill(shape.begin() + draft.columnAxes->first, shape.begin() + draft.columnAxes->second, 1);
  else if (sizeOf(value) != draft.size())
    shape.back() = 1;
  Shape strides = rowMajorStrides(shape);
  for (auto [stride, own, extent] : llvm::zip(strides, shape, draft.extents))
    stride = own == extent ? stride : 0;
  if (draft.size() == 1 && !draft.isProduct())
    strides = {0};
  StoreOp::create(draft.builder, value.getLoc(), node.atHome, draft.outputs.size() - 1, strides);
}

unsigned Fuser::inputFor(Draft &draft, Value node) {
  if (!isInput(node))
    keep(node);
  auto [number, fresh] = draft.inputNumbers.try_emplace(node, draft.inputs.size());
  if (fresh)
    draft.inputs.emplace_back(node, isInput(node));
  return number->second;
}

mlir::DenseI64ArrayAttr Fuser::inputsFor(Draft &draft, ArrayRef<Value> limits) {
  Shape numbers(llvm::map_range(
      limits, [&](Value limit) { return limit ? int64_t{inputFor(draft, limit)} : -1; }));
  return limits.empty() ? nullptr : draft.builder.getDenseI64ArrayAttr(numbers);
}

Value Fuser::load(Draft &draft, Value node, const Position *at) {
  unsigned number = inputFor(draft, node);
  Index address = isInput(node) ? draft.space.address(at, shapeOf(node), stridesOfInput(node))
                                : draft.space.flat(at);
  return LoadOp::create(draft.builder, draft.space.location, elementOf(node), number,
                        address.strides, address.offset, address.shift, at->guard);
}

/// Null if it has put operands into `waiting`.
Value Fuser::compute(int kernel, Task &task, SmallVector<Task> &waiting) {
  Draft &draft = drafts[kernel];
  Operation *op = task.node.getDefiningOp();
  Type element = elementOf(task.node);
  auto operand = [&](Value node, const Position *at) {
    at = sizeOf(node) == 1 ? draft.space.scalar() : at;
    Value known = draft.values.lookup({node, at});
    if (!known)
      waiting.push_back({node, at});
    return known;
  };
  if (mlir::TypedAttr number = splatOf(task.node))
    return ConstantOp::create(draft.builder, op->getLoc(), element, number);
  if (isa<IotaOp>(op))
    return draft.space.materialize(draft.space.flat(task.at));
  if (isElementwise(op)) {
    SmallVector<Value, 3> inputs;
    for (Value input : op->getOperands())
      inputs.push_back(operand(input, task.at));
    if (!waiting.empty())
      return {};
    if (auto map = dyn_cast<MapOp>(op))
      return MapOp::create(draft.builder, op->getLoc(), element, map.getKind(), inputs);
    Operation *loop = draft.builder.clone(*op);
    loop->setOperands(inputs);
    loop->getResult(0).setType(element);
    return loop->getResult(0);
  }

  auto view = cast<View>(op);
  if (!task.source) {
    Value start = op->getNumOperands() > 1 && !splatOf(op->getOperand(1))
                      ? operand(op->getOperand(1), task.at)
                      : Value();
    if (!waiting.empty())
      return {};
    task.source = draft.space.through(view, task.at, start);
    task.inside = draft.space.inside;
  }
  Value source = operand(op->getOperand(0), task.source);
  if (!source || !view.hasZeros() || !task.inside)
    return source;
  Value zero = ConstantOp::create(draft.builder, op->getLoc(), element, numberAttr(element, 0));
  return MapOp::create(draft.builder, op->getLoc(), element, MapKind::Select,
                       mlir::ValueRange{task.inside, source, zero});
}

Value Fuser::step(int kernel, Task &task, SmallVector<Task> &waiting) {
  Draft &draft = drafts[kernel];
  NodeInfo &node = info(task.node);
  Operation *op = task.node.getDefiningOp();
  bool isMap = isElementwise(op);
  bool isSource = op && !isMap && (isa<ReduceOp, MatmulOp>(op) || runsAlone(op));
  draft.space.location = task.node.getLoc();
  if (isSource && node.home == kernel)
    return node.atHome;
  bool earlier = node.home != none && node.home < kernel;
  bool wasStored = earlier && drafts[node.home].outputs.contains(task.node);
  if (isSource || !op || (node.endsViews && earlier) ||
      (isMap && earlier && (wasStored || isWorthStoring(node))))
    return load(draft, task.node, task.at);

  Value value = compute(kernel, task, waiting);
  bool atOwnPoint =
      task.at == draft.space.own() || (task.at == draft.space.ownRow() && sizeOf(task.node) > 1);
  // A kernel with limits has only a part of it.
  if (value && isMap && atOwnPoint && node.home == none && node.storedBecause.empty() &&
      draft.limits.empty()) {
    node.home = kernel;
    node.atHome = value;
  }
  return value;
}

Value Fuser::evaluate(int kernel, Value node, const Position *at) {
  Draft &draft = drafts[kernel];
  SmallVector<Task> stack = {{node, at}};
  SmallVector<Task> waiting;
  while (!stack.empty()) {
    // The caller gives up, and needs only some value to get there.
    if (drafted > mostFusedValues)
      return ConstantOp::create(draft.builder, node.getLoc(), elementOf(node),
                                numberAttr(elementOf(node), 0));
    ++visits;
    Task &task = stack.back();
    if (draft.values.contains({task.node, task.at})) {
      stack.pop_back();
    } else if (Value value = step(kernel, task, waiting)) {
      draft.values[{task.node, task.at}] = value;
      ++drafted;
      draft.opCount += task.node.getDefiningOp<MapOp>() != nullptr;
    }
    stack.append(waiting.rbegin(), waiting.rend());
    waiting.clear();
  }
  return draft.values.lookup({node, at});
}

} // namespace oblea::fusion
