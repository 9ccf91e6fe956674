// Autocast: asks the policy about each tensor operation that the function calls.
#include "passes/specialize/Calls.h"

#include "passes/precision/Casts.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

Result autocast(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments) {
  // The policy is the last capture.
  SmallVector<Abstract> rest(arguments);
  auto *place = rest.begin() + op.getBound() - 1;
  CastScope scope{.policy = *place, .identity = ++s.paths.clock};
  rest.erase(place);
  if (!s.heap.deref(scope.policy))
    return std::nullopt;
  llvm::SaveAndRestore enter(s.mode.casting, &scope);
  return s.interpreter.call(target, rest);
}

static ir::PrecisionAttr askPolicy(Specializer &s, CastScope &scope, StringRef function) {
  SmallVector<mlir::StringAttr> float16;
  SmallVector<mlir::StringAttr> bfloat16;
  SmallVector<mlir::StringAttr> operands;
  Abstract name = s.texts.newText({{function.str()}});
  for (StringRef asked : castablePrimitives()) {
    Result answer = s.interpreter.dispatch("typeFor(String, String)",
                                           {scope.policy, s.texts.newText({{asked.str()}}), name});
    Object *text = answer ? s.heap.deref(*answer) : nullptr;
    std::optional<std::string> type = text ? s.texts.pinText(s.texts.textOf(*text)) : std::nullopt;
    if (!type)
      return nullptr;
    if (*type == "float32")
      continue;
    auto *list = llvm::StringSwitch<SmallVector<mlir::StringAttr> *>(*type)
                     .Case("float16", &float16)
                     .Case("bfloat16", &bfloat16)
                     .Case("operands", &operands)
                     .Default(nullptr);
    if (!list) {
      fault(ErrorCode::Type, "the cast policy gives '" + *type + "' for " + asked + " in " +
                                 function + ", not float32, float16, bfloat16 or operands");
      return nullptr;
    }
    list->push_back(mlir::StringAttr::get(s.dag.context(), asked));
  }
  return ir::PrecisionAttr::get(s.dag.context(), float16, bfloat16, operands);
}

Result callOperation(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments) {
  if (!s.mode.casting)
    return s.interpreter.call(target, arguments);
  // What the operation calls in turn is part of it, and the policy's own code is not cast.
  CastScope &scope = *s.mode.casting;
  llvm::SaveAndRestore<CastScope *> inside(s.mode.casting, nullptr);
  StringRef function = op.getAnnotates().value_or("");
  ir::PrecisionAttr &answers = scope.answers[function];
  if (!answers)
    answers = askPolicy(s, scope, function);
  if (!answers)
    return std::nullopt;
  bool narrows = !answers.getFloat16().empty() || !answers.getBfloat16().empty() ||
                 !answers.getOperands().empty();
  llvm::SaveAndRestore place(s.dag.origin, narrows ? s.dag.origin.with(ir::precisionName, answers)
                                                   : s.dag.origin);
  return s.interpreter.call(target, arguments);
}

} // namespace oblea::specializer
