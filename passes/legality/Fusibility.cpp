#include "passes/legality/Fusibility.h"

#include "passes/rules/Rules.h"

namespace oblea {

static bool isRefused(StringRef builtin) {
  if (const Primitive *primitive = findPrimitive(builtin))
    return !primitive->isPromised;
  // These build no op of their own. One writes, and the other tries a function that may do
  // anything.
  return builtin == "prim.assign" || builtin == "prim.isRowwise";
}

bool Fusibility::reachesRefusedBuiltin(Operation *callee) {
  // A recursive call finds false here.
  if (!callee || !known.try_emplace(callee, false).second)
    return known.lookup(callee);
  auto isCulprit = [&](Operation *op) {
    if (auto builtin = dyn_cast<ir::BuiltinOp>(op))
      return isRefused(builtin.getBuiltin());
    if (auto call = dyn_cast<ir::CallOp>(op))
      return reachesRefusedBuiltin(symbols.lookup(call.getCalleeAttr().getAttr()));
    auto transform = dyn_cast<ir::TransformOp>(op);
    return transform && reachesRefusedBuiltin(symbols.lookup(transform.getTargetAttr().getAttr()));
  };
  bool reaches = false;
  callee->walk([&](Operation *op) { reaches = reaches || isCulprit(op); });
  return known[callee] = reaches;
}

std::optional<Refusal> Fusibility::ofOperation(ir::TransformOp operation) {
  auto function = symbols.lookup<ir::FuncOp>(operation.getTargetAttr().getAttr());
  if (!function || !reachesRefusedBuiltin(function))
    return std::nullopt;
  return Refusal{"'" + function.getDisplay().str() + "' cannot be fused",
                 "Fuse takes elementwise operations, selects, fills, views and reductions; "
                 "use Jit, or move this out of the fused function"};
}

Refusal Fusibility::ofEffect(ir::BuiltinOp builtin) {
  return {builtin.getEffect()->str() + " cannot be fused", adviceOnEffect(builtin).str()};
}

Refusal Fusibility::ofWrite(bool toArray) {
  return {std::string("writing to ") + (toArray ? "an array" : "a field of an object") +
              " that outlives the call cannot be fused",
          "a fused function changes only what it creates; return the value instead"};
}

bool setsElement(ir::BuiltinOp builtin) {
  return builtin.getEffect() && builtin.getBuiltin().starts_with("tensor.");
}

StringRef adviceOnEffect(ir::BuiltinOp builtin) {
  return setsElement(builtin) ? "compute a new tensor instead, for example with where, or use Jit"
                              : "do it before or after the call, and pass or return the values";
}

} // namespace oblea
