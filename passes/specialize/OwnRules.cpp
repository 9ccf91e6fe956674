// `@Pullback`: the function and its rule are both run now, and become one `oblea.custom`.
#include "passes/dag/Round.h"
#include "passes/specialize/Calls.h"
#include "passes/specialize/Leaves.h"

#include "passes/autodiff/Paths.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

/// A write would carry values past the rule.
static Result callWithoutWrites(Specializer &s, Operation *function, Arguments arguments,
                                StringRef what) {
  uint64_t start = ++s.paths.clock;
  uint64_t outerWrite = std::exchange(s.paths.oldestWrite, start);
  Result result = s.interpreter.call(function, arguments);
  bool writes = s.paths.oldestWrite < start;
  s.paths.oldestWrite = std::min(s.paths.oldestWrite, outerWrite);
  if (result && writes)
    return fault(ErrorCode::UnsupportedBody,
                 what + " cannot write to what it is given or can reach; let it write to a copy()");
  return result;
}

static bool isOlderThan(const Storage &storage, uint64_t time) {
  return storage.root->birth <= time || llvm::any_of(storage.choices, [&](Object *choice) {
           return isOlderThan(*choice->storage, time);
         });
}

/// The result is made anew around the rule, so a later write would not show on the other side.
static bool sharesMemory(Specializer &s, const Abstract &result, const TypeInfo &type,
                         uint64_t start) {
  DenseSet<Storage *> seen;
  bool shares = false;
  (void)mapLeaves(s, result, type, [&](const Leaf &leaf) -> Result {
    if (Storage *storage = leaf.value.object ? leaf.value.object->storage : nullptr)
      shares = shares || isOlderThan(*storage, start) || !seen.insert(storage).second;
    return leaf.value;
  });
  return shares;
}

static bool isSource(const TypeInfo &type) {
  return (type.kind == TypeInfo::Scalar || type.kind == TypeInfo::Tensor) &&
         rt::isFloat(type.dtype);
}

/// The rule's result as a node for each source. One that is null has none.
static std::optional<SmallVector<Value>> gradientsIn(Specializer &s, const Abstract &result,
                                                     ArrayRef<Abstract> sources) {
  SmallVector<Value> gradients;
  for (auto [number, source] : llvm::enumerate(sources)) {
    if (source == Abstract::reference(nullptr))
      continue;
    Result part = sources.size() == 1 ? result : partOf(s, result, static_cast<int64_t>(number));
    std::optional<LeafPairs> pair =
        part ? pairFloats(s, source, *part, "its parameter", "the gradient from a @Pullback rule")
             : std::nullopt;
    if (!pair)
      return std::nullopt;
    Value node = s.memory.read(source);
    gradients.push_back(pair->empty() ? s.dag.zeros(ir::shapeOf(node), ir::elementOf(node))
                                      : pair->front().second);
  }
  return gradients;
}

/// The gradients exist only in the backward pass, which has no checks.
static bool checksGradients(Specializer &s, size_t firstCheck, ArrayRef<Value> gradients) {
  return llvm::any_of(llvm::drop_begin(s.checking.checks, firstCheck), [&](const Check &check) {
    return nodesBetween(s.dag, gradients, check.condition, std::nullopt).size() > gradients.size();
  });
}

Result withOwnRule(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments) {
  if (!s.mode.differentiating || s.mode.orders == 0)
    return s.interpreter.call(target, arguments);
  SmallVector<Abstract> sources;
  SmallVector<Value> sourceNodes;
  SmallVector<Abstract> detached(arguments);
  for (size_t i = op.getBound(); i < arguments.size(); ++i) {
    const TypeInfo &type = s.program.typeOf(op.getType().getInput(i));
    if (!isSource(type) || sources.emplace_back(arguments[i]) == Abstract::reference(nullptr))
      continue;
    if (!sourceNodes.emplace_back(s.memory.read(arguments[i])))
      return std::nullopt;
    detached[i] = leafOf(s, s.dag.detach(sourceNodes.back()), type);
  }
  llvm::SaveAndRestore pause(s.mode.differentiating, false);
  uint64_t start = s.paths.clock;
  Result value = callWithoutWrites(s, target, detached, "a function with a @Pullback rule");
  if (!value || s.paths.gone)
    return value;
  const TypeInfo &type = s.program.typeOf(op.getType().getResult(0));
  std::optional<SmallVector<Value>> values = floatsOf(s, *value, type);
  if (!values || values->empty())
    return values ? value : std::nullopt;
  if (sharesMemory(s, *value, type, start))
    return fault(ErrorCode::UnsupportedBody,
                 "a function with a @Pullback rule must give new tensors, but this result shares "
                 "its memory with another tensor; return a copy(), which costs nothing here");

  auto standIns = llvm::map_to_vector(*values, [&](Value node) { return s.dag.variable(node); });
  for (Value node : *values)
    standIns.push_back(s.dag.variable(s.dag.zeros(ir::shapeOf(node), ir::elementOf(node))));
  auto holding = [&](mlir::ValueRange nodes) {
    return mapFloats(s, *value, type,
                     [&, next = size_t{0}](Value) mutable { return nodes[next++]; })
        .value();
  };
  ArrayRef<Value> incoming = ArrayRef(standIns).take_back(values->size());
  SmallVector<Abstract> given(arguments);
  given.append({holding(standIns), holding(incoming)});
  // The rule may call its own function, whose rule is needed only for a further order.
  llvm::SaveAndRestore lower(s.mode.orders, s.mode.orders - 1);
  s.mode.differentiating = s.mode.orders != 0;
  size_t firstCheck = s.checking.checks.size();
  Result result = callWithoutWrites(s, s.program.symbols().lookup(op.getRuleAttr().getAttr()),
                                    given, "a @Pullback rule");
  if (!result || s.paths.gone)
    return result;
  if (checksGradients(s, firstCheck, incoming))
    return fault(ErrorCode::UnsupportedBody,
                 "in a @Pullback rule, no assert and no index may depend on the gradient");
  std::optional<SmallVector<Value>> gradients = gradientsIn(s, *result, sources);
  if (!gradients)
    return std::nullopt;
  return holding(buildCustom(s.dag, *values, sourceNodes, standIns, *gradients));
}

} // namespace oblea::specializer
