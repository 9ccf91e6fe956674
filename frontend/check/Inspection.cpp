// `Runtime.prepare` and `Tree.unreached`, which take a call apart: a known function, then its
// arguments.
#include "frontend/check/Body.h"

namespace oblea::check {

/// A reference to a generic or an instance method is a lambda that only calls it. Gives what a
/// function hands all of its parameters to, or else the function itself.
static StringAttr forwardedTo(mlir::SymbolTable &symbols, StringAttr symbol) {
  auto function = symbols.lookup<ir::FuncOp>(symbol);
  if (!function || function.getRole() != ir::FunctionRole::Reference)
    return symbol;
  auto calls = function.getOps<ir::CallOp>();
  if (!llvm::hasSingleElement(calls))
    return symbol;
  ir::CallOp call = *calls.begin();
  auto passed = llvm::map_range(call.getInputs(), [](Value input) {
    auto retyped = input.getDefiningOp<ir::RetypeOp>();
    return retyped ? retyped.getObject() : input;
  });
  return llvm::equal(passed, function.getBody()->getArguments()) ? call.getCalleeAttr().getAttr()
                                                                 : symbol;
}

std::optional<Operand> Body::inspection(const Node &node, const Class *owner) {
  StringRef name = node[0].text;
  bool prepares = name == "prepare" && owner == &program.coreClass("Runtime");
  if (!prepares && (name != "unreached" || owner != &program.coreClass("Tree")))
    return std::nullopt;
  StringRef title = prepares ? "Runtime.prepare" : "Tree.unreached";
  if (node[2].empty() || !node[1].empty())
    return typeError(node, title + " takes a function, and then the arguments of a call to it");
  Operand function = check(node[2][0]);
  if (function.form != Operand::Recipe && function.form != Operand::Code)
    return refuseUnknownFunction(node[2][0], title, function);
  std::optional<Invocation> call = invocation(node, std::move(function), 1);
  if (!call)
    return Operand();

  if (!prepares) {
    Known report =
        program.applyTransform(scope, {ir::TransformKind::Unreached, -1, &node}, call->known);
    return report ? emitDirectCall(node, report.symbol, call->values) : Operand();
  }
  StringAttr callee = forwardedTo(program.symbols, call->known.symbol);
  auto transform = program.symbols.lookup<ir::TransformOp>(callee);
  if (!transform || ir::onlySteers(transform.getKind()))
    return typeError(node[2][0], "only a transformed function has a plan to prepare",
                     "mark it @Jit, or keep Jit(f) in a local and both prepare and call that");
  auto op = emit<ir::BuiltinOp>(node, Type(), "runtime.prepare", call->values,
                                builder.getStringAttr("preparing a plan"));
  op->setDiscardableAttr("callee", mlir::FlatSymbolRefAttr::get(callee));
  return resultOf(node, op);
}

} // namespace oblea::check
