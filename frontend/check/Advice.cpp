#include "frontend/check/Advice.h"

#include "llvm/ADT/StringSwitch.h"

namespace oblea::check {

using llvm::StringRef;

StringRef adviceForName(StringRef name, bool inRepl) {
  if (inRepl && (name == "exit" || name == "quit" || name == "help"))
    return ":help lists the commands, and :quit leaves";
  return llvm::StringSwitch<StringRef>(name)
      .Cases({"print", "println"}, "use System.stdout.println(value)")
      .Cases({"np", "jnp", "numpy", "torch"},
             "tensor functions belong to Tensor, as in Tensor.zeros([2, 3])")
      .Case("len", "use t.shapeAt(0) for a tensor, and a.count() for an array")
      .Cases({"axis", "keepdims"}, "arguments have no names; give them in order")
      .Case("True", "did you mean 'true'?")
      .Case("False", "did you mean 'false'?")
      .Case("None", "did you mean 'null'?")
      .Default("");
}

StringRef adviceForMember(StringRef owner, StringRef name) {
  if (owner == "System")
    return llvm::StringSwitch<StringRef>(name)
        .Case("out", "did you mean 'stdout'?")
        .Case("err", "did you mean 'stderr'?")
        .Default("");
  if (owner != "Tensor")
    return "";
  return llvm::StringSwitch<StringRef>(name)
      .Cases({"array", "asarray"}, "use Tensor.of(values) or Tensor.of(values, shape)")
      .Case("T", "use transpose()")
      .Case("astype", "use cast, as in t.cast<float32>()")
      .Cases({"concatenate", "cat"}, "did you mean 'concat'?")
      .Case("var", "did you mean 'variance'?")
      .Case("power", "did you mean 'pow'?")
      .Case("square", "use t * t")
      .Cases({"rand", "randn", "random"},
             "use Random.uniform(shape, seed) or Random.normal(shape, seed)")
      .Default("");
}

} // namespace oblea::check
