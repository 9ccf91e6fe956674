// Autocast: asks the policy about each tensor operation that the function calls.
#include "passes/precision/Casts.h"
#include "passes/specialize/Specializer.h"

#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

Result Specializer::autocast(ir::TransformOp op, Operation *target, Arguments arguments) {
  // The policy is the last capture.
  SmallVector<Abstract> rest(arguments);
  auto *place = rest.begin() + op.getBound() - 1;
  CastScope scope{.policy = *place, .identity = ++clock};
  rest.erase(place);
  if (!deref(scope.policy))
    return std::nullopt;
  llvm::SaveAndRestore enter(casting, &scope);
  return call(target, rest);
}

mlir::DictionaryAttr Specializer::askPolicy(CastScope &scope, StringRef function) {
  mlir::Builder builder(dag.context());
  SmallVector<mlir::NamedAttribute> answers;
  Abstract name = newText({{function.str()}});
  for (StringRef primitive : castablePrimitives()) {
    Result answer =
        dispatch("typeFor(String, String)", {scope.policy, newText({{primitive.str()}}), name});
    Object *text = answer ? deref(*answer) : nullptr;
    std::optional<std::string> type = text ? pinText(textOf(*text)) : std::nullopt;
    if (!type)
      return nullptr;
    if (*type == "operands") {
      answers.emplace_back(primitive, builder.getUnitAttr());
    } else if (*type == "float16" || *type == "bfloat16") {
      answers.emplace_back(primitive, mlir::TypeAttr::get(typeOf(
                                          *type == "float16" ? DType::Float16 : DType::BFloat16)));
    } else if (*type != "float32") {
      fault(ErrorCode::Type, "the cast policy gives '" + *type + "' for " + primitive + " in " +
                                 function + ", not float32, float16, bfloat16 or operands");
      return nullptr;
    }
  }
  return builder.getDictionaryAttr(answers);
}

Result Specializer::callOperation(Operation *target, Arguments arguments) {
  if (!casting)
    return call(target, arguments);
  // What the operation calls in turn is part of it, and the policy's own code is not cast.
  CastScope &scope = *casting;
  llvm::SaveAndRestore<CastScope *> inside(casting, nullptr);
  StringRef display = cast<ir::FuncOp>(target).getDisplay();
  StringRef function = display.substr(display.rfind('.') + 1);
  mlir::DictionaryAttr &answers = scope.answers[function];
  if (!answers)
    answers = askPolicy(scope, function);
  if (!answers)
    return std::nullopt;
  llvm::SaveAndRestore place(dag.location,
                             answers.empty() ? dag.location : withPrecision(dag.location, answers));
  return call(target, arguments);
}

} // namespace oblea::specializer
