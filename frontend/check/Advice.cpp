#include "frontend/check/Advice.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/Twine.h"

namespace oblea::check {

using llvm::StringRef;

/// Their nearest spellings in the library are other functions.
static const char *adviceForMissingMath(StringRef name) {
  return llvm::StringSwitch<const char *>(name)
      .Cases({"arcsin", "arccos", "arctan", "arctan2", "arcsinh", "arccosh", "arctanh"},
             "the inverse functions are asin, acos, atan, atan2, asinh, acosh and atanh")
      .Case("gammaln", "did you mean 'lgamma'?")
      .Case("exp2", "write 2.0 ** x")
      .Case("cbrt", "write x ** (1.0 / 3)")
      .Case("sinc", "write x.sin() / x, and choose 1 where x is 0")
      .Case("power", "write x ** y")
      .Default("");
}

std::string adviceForName(StringRef name, bool inRepl) {
  if (inRepl && (name == "exit" || name == "quit" || name == "help"))
    return ":help lists the commands, and :quit leaves";
  return llvm::StringSwitch<const char *>(name)
      .Cases({"print", "println"}, "use System.stdout.println(value)")
      .Cases({"np", "jnp", "numpy", "torch"},
             "tensor functions belong to Tensor, as in Tensor.zeros([2, 3])")
      .Case("len", "use t.shapeAt(0) for a tensor, and a.count() for an array")
      .Case("True", "did you mean 'true'?")
      .Case("False", "did you mean 'false'?")
      .Cases({"None", "newaxis"}, "did you mean 'null'?")
      .Case("pi", "did you mean 'Math.PI'?")
      .Cases({"jacfwd", "jacrev"}, "did you mean 'Jacobian'?")
      .Default(adviceForMissingMath(name));
}

std::string adviceForMember(StringRef owner, StringRef name) {
  if (owner == "System")
    return llvm::StringSwitch<const char *>(name)
        .Case("out", "did you mean 'stdout'?")
        .Case("err", "did you mean 'stderr'?")
        .Default("");
  if (owner != "Tensor")
    return owner == "Math" ? adviceForMissingMath(name) : "";
  return llvm::StringSwitch<const char *>(name)
      .Cases({"array", "asarray"}, "use Tensor.of(values), as in Tensor.of([[1.0, 2], [3, 4]])")
      .Case("T", "use transpose()")
      .Case("astype", "use cast, as in t.cast<float32>()")
      .Cases({"concatenate", "cat"}, "did you mean 'concat'?")
      .Case("var", "did you mean 'variance'?")
      .Cases({"rand", "randn", "random"},
             "use Random.uniform(shape, seed) or Random.normal(shape, seed)")
      .Default(adviceForMissingMath(name));
}

std::string adviceForParameter(StringRef name) {
  return llvm::StringSwitch<const char *>(name)
      .Cases({"dim", "dims", "axes"}, "did you mean 'axis'?")
      .Cases({"keepdim", "keepDims", "keep_dims"}, "did you mean 'keepdims'?")
      .Case("dtype", "the element type follows the name, as in Tensor.zeros<int32>([3])")
      .Default("");
}

std::string adviceForFunction(StringRef owner, StringRef name) {
  return ("the library has " + owner + "." + name +
          (owner == "Math" ? "; on a tensor, write t." + name.str() + "()" : ""))
      .str();
}

} // namespace oblea::check
