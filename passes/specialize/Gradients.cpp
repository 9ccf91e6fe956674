// The derivatives. Each runs the function once, and asks the DAG for gradients or for tangents.
#include "passes/autodiff/Linearity.h"
#include "passes/autodiff/Paths.h"
#include "passes/specialize/Calls.h"
#include "passes/specialize/Differentiation.h"
#include "passes/specialize/Leaves.h"

namespace oblea::specializer {

using ir::MapKind;

/// Forward mode takes the gradient of a `@Pullback` rule, and so needs one order more.
constexpr unsigned ordersOfReverse = 1;
constexpr unsigned ordersOfForward = 2;

Result gradient(Specializer &s, ir::TransformOp op, Arguments arguments) {
  Differentiation call(s, op);
  Result value = call.copyParameters(arguments) ? call.run(ordersOfReverse) : std::nullopt;
  if (!value || s.paths.gone)
    return value;
  Result scalar = call.targetIn(*value);
  if (!scalar)
    return std::nullopt;
  SmallVector<Abstract> parts = call.gradientsOf(scalar->node);
  return call.resultOf(op.getOfGradient() ? *scalar : *value,
                       op.getKind() == ir::TransformKind::GradAll
                           ? Abstract::reference(s.heap.newFilled(call.typeOfField(1), parts))
                           : parts[0]);
}

/// Only ever the whole of a plan, which is left without the function's effects and faults.
Result findUnreached(Specializer &s, ir::TransformOp op, Arguments arguments) {
  Differentiation call(s, op);
  if (!call.copyParameters(arguments))
    return std::nullopt;
  std::optional<Trees::Leaves> leaves = call.parameter().kind == Abstract::Reference
                                            ? s.trees.leavesOf(call.parameter())
                                            : Trees::Leaves();
  if (!leaves)
    return std::nullopt;
  auto nodes =
      llvm::map_to_vector(*leaves, [&](const auto &leaf) { return s.memory.read(*leaf.second); });
  Result value = call.run(ordersOfReverse);
  if (!value || s.paths.gone)
    return value;
  value = call.targetIn(*value);
  if (!value)
    return std::nullopt;
  DenseSet<Value> reached = variablesReaching(s.dag, call.variables, value->node);
  SmallVector<Abstract> names;
  for (auto [leaf, node] : llvm::zip(*leaves, nodes))
    if (ir::sizeOf(node) != 0 && llvm::none_of(call.parameters[0].variablesOf(node),
                                               [&](Value use) { return reached.contains(use); }))
      names.push_back(s.texts.newText({{leaf.first}}));
  s.checking.checks.clear();
  s.heap.adopted.clear();
  s.statics.firstUses.clear();
  return Abstract::reference(s.heap.newFilled(s.program.typeOf(op.getType().getResult(0)), names));
}

/// A scalar whose gradient by each first node is the second. Its own value is never computed.
static Value weighted(DagBuilder &dag, ArrayRef<std::pair<Value, Value>> pairs) {
  Type wide = mlir::Float64Type::get(dag.context());
  Value total = dag.number(wide, 0);
  for (auto [node, weight] : pairs) {
    Value sum = dag.reduceToScalar(ir::ReduceKind::Sum, dag.map(MapKind::Mul, {node, weight}));
    total = dag.map(MapKind::Add, {total, dag.cast(sum, wide)});
  }
  return total;
}

Result vectorJacobianProduct(Specializer &s, ir::TransformOp op, Arguments arguments) {
  Differentiation call(s, op);
  // The function may write to the memory of the gradient that it is given.
  Result given =
      mapFloats(s, arguments.back(), call.typeOfField(0), [](Value node) { return node; });
  Result value = given && call.copyParameters(arguments.drop_back()) ? call.run(ordersOfReverse)
                                                                     : std::nullopt;
  if (!value || s.paths.gone)
    return value;
  std::optional<LeafPairs> pairs = pairFloats(s, *value, *given, "the result", "the gradient");
  if (!pairs)
    return std::nullopt;
  return call.resultOf(*value, call.gradientsOf(weighted(s.dag, *pairs))[0]);
}

Result jacobianVectorProduct(Specializer &s, ir::TransformOp op, Arguments arguments) {
  Differentiation call(s, op);
  std::optional<LeafPairs> given =
      call.copyParameters(arguments.drop_back())
          ? pairFloats(s, call.parameter(), arguments.back(), "the parameter", "the direction")
          : std::nullopt;
  if (!given)
    return std::nullopt;
  SmallVector<Value> directions = call.parameters[0].directionsFrom(*given);
  uint64_t start = s.paths.clock;
  Result value = call.run(ordersOfForward);
  if (!value || s.paths.gone)
    return value;
  const TypeInfo &type = call.typeOfField(0);
  std::optional<SmallVector<Value>> nodes = floatsOf(s, *value, type);
  if (!nodes)
    return std::nullopt;
  if (nodes->empty())
    return call.resultOf(*value, *value);
  mlir::ValueRange results = s.dag.tangent(*nodes, call.variables, directions, call.depth());
  DenseMap<Value, std::pair<Value, Value>> found;
  for (auto [number, node] : llvm::enumerate(*nodes))
    found[node] = {results[number], results[nodes->size() + number]};
  Result tangent = mapFloats(s, *value, type, [&](Value node) { return found.at(node).second; });

  // Taking the values from the request spares a loop a second run. What shares memory or has an
  // identity of its own has to stay as it is.
  auto isKept = [&](Object &object) {
    Object &root = object.storage ? *object.storage->root : object;
    return root.birth <= start ||
           (object.storage ? object.parent || !object.storage->choices.empty()
                           : !object.type->isTuple() && !op.getOfGradient());
  };
  Result primal = mapLeaves(
      s, *value, type,
      [&](const Leaf &leaf) -> Result {
        auto known = found.find(leaf.node);
        bool isStored = leaf.value.object && s.paths.oldestWrite <= start;
        return known == found.end() || isStored ? leaf.value
                                                : leafOf(s, known->second.first, leaf.wanted);
      },
      isKept);
  return primal && tangent ? Result(call.resultOf(*primal, *tangent)) : std::nullopt;
}

static bool allowsForwardMode(DagBuilder &dag, Value y, Value x) {
  auto check = [](ir::CustomOp rule) {
    return isTransposable(rule) ? mlir::WalkResult::advance() : mlir::WalkResult::interrupt();
  };
  return llvm::none_of(nodesBetween(dag, x, y, std::nullopt),
                       [&](Operation *op) { return op->walk(check).wasInterrupted(); });
}

/// The derivatives of `y` by `x` as a matrix, with a row for each element of `y`.
static Value matrixOfDerivatives(DagBuilder &dag, Value y, Value x, uint64_t depth) {
  bool isForward = ir::sizeOf(x) <= ir::sizeOf(y) && allowsForwardMode(dag, y, x);
  Value seeded = isForward ? x : y;
  Value position = dag.variable(dag.index(0));
  Value unit = dag.cast(dag.map(MapKind::Eq, {dag.iota(ir::shapeOf(seeded)), position}),
                        ir::elementOf(seeded));
  Value line = isForward ? dag.tangent(y, x, unit, depth)[1]
                         : dag.gradient(weighted(dag, {{y, unit}}), x, depth)[0];
  Value lines = dag.reshape(dag.batch(position, dag.iota({ir::sizeOf(seeded)}), line)[0],
                            {ir::sizeOf(seeded), ir::sizeOf(line)});
  return dag.cast(isForward ? dag.swapLastAxes(lines) : lines, ir::elementOf(x));
}

Result jacobian(Specializer &s, ir::TransformOp op, Arguments arguments) {
  Differentiation call(s, op);
  if (!call.copyParameters(arguments))
    return std::nullopt;
  Value x = nodeOfLeaf(s, call.parameter());
  Result value = x ? call.run(ordersOfForward) : std::nullopt;
  if (!value || s.paths.gone)
    return value;
  Result target = call.targetIn(*value);
  Value y = target ? nodeOfLeaf(s, *target) : Value();
  if (!y)
    return std::nullopt;
  Shape shape(ir::shapeOf(y));
  llvm::append_range(shape, ir::shapeOf(x));
  // The function of a Hessian is a gradient, whose value is the one to give.
  value = op.getKind() == ir::TransformKind::Hessian ? partOf(s, *value, 0) : value;
  if (!value || !rt::checkShape(dims(shape)))
    return std::nullopt;
  Value all = ir::sizeOf(shape) == 0
                  ? s.dag.zeros(shape, ir::elementOf(x))
                  : s.dag.reshape(matrixOfDerivatives(s.dag, y, x, call.depth()), shape);
  return call.resultOf(*value, s.heap.newTensor(all));
}

} // namespace oblea::specializer
