#include "frontend/Headings.h"

#include "frontend/check/Program.h"

namespace oblea {

using namespace check;

static std::string writtenValue(const Node &value) {
  if (value.is(Kind::Unary))
    return std::string(value.text) + writtenValue(value[0]);
  if (value.is(Kind::String))
    return '"' + std::string(value.text) + '"';
  return value.empty() && !value.text.empty() ? std::string(value.text) : "...";
}

static std::string writtenTypeParams(const Node &declaration) {
  auto params = llvm::map_to_vector(declaration.typeParams(), [](const Node &param) {
    return std::string(param.text) + (param[0] ? " extends " + writtenType(param[0]) : "") +
           (param[1] ? " = " + writtenType(param[1]) : "");
  });
  return params.empty() ? "" : "<" + llvm::join(params, ", ") + ">";
}

std::string writtenParameter(const Node &param) {
  return writtenType(param[0]) + (param.has(ast::Variadic) ? "... " : " ") +
         std::string(param.text) + (param[1] ? " = " + writtenValue(param[1]) : "");
}

std::string headingOf(const Node &declaration, const std::string &name) {
  if (declaration.is(Kind::Field))
    return writtenType(declaration[1]) + " " + name;
  std::string generic = writtenTypeParams(declaration);
  if (declaration.is(Kind::Class))
    return (declaration.has(ast::Interface) ? "interface " : "class ") + name + generic;
  return (generic.empty() ? "" : generic + " ") +
         (declaration.resultType() ? writtenType(declaration.resultType()) + " " : "heap ") + name +
         "(" + llvm::join(llvm::map_to_vector(declaration.params(), writtenParameter), ", ") + ")";
}

StringRef helpForTransform(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Case("Fuse", "Fuse(f) is f as one kernel, or else a compile error.")
      .Case("Jit", "Jit(f) is f as one plan, fused where that is faster, with the same bits.")
      .Case(
          "Grad",
          "Grad<N>(f) gives f's scalar result as value, and its gradient by parameter N as grads.")
      .Case("GradAll",
            "GradAll<K>(f) is like Grad, with an array of the gradients by the first K parameters.")
      .Case("Jvp", "Jvp<N>(f) also takes a direction, and gives the derivative along it as grads.")
      .Case("Vjp", "Vjp<N>(f) also takes the result's gradient, and gives parameter N's as grads.")
      .Case("Jacobian",
            "Jacobian<N>(f) gives a tensor with the result's axes and then parameter N's as grads.")
      .Case("Hessian", "Hessian<N>(f) gives the Jacobian of f's gradient as grads.")
      .Case("Vmap", "Vmap(f, 0, null) maps f over an axis of each parameter that has one, and "
                    "Vmap(f) over arrays.")
      .Case("Autocast",
            "Autocast(f, policy) runs f's float32 operations in the types that the policy picks.")
      .Case("NoGrad", "@NoGrad makes a function pass values and stop gradients.")
      .Case("Pullback", "@Pullback(rule) takes a function's derivative from rule(parameters..., "
                        "result, gradient).")
      .Case(
          "Recompute",
          "@Recompute makes a gradient compute a function's inner values again, and not keep them.")
      .Default("");
}

} // namespace oblea
