// Written types, and the relations between types.
#include "frontend/check/Program.h"

namespace oblea::check {
namespace {

/// What people who come from Java, C or Python write.
StringRef ourSpelling(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Case("int", "int32")
      .Case("long", "int64")
      .Case("float", "float32")
      .Case("double", "float64")
      .Case("bool", "boolean")
      .Case("byte", "uint8")
      .Case("short", "int16")
      .Case("str", "String")
      .Default("");
}

} // namespace

std::string writtenType(const Node &type) {
  if (type.is(Kind::ArrayType))
    return writtenType(type[0]) + "[]";
  auto parts = llvm::map_to_vector(type, writtenType);
  if (type.is(Kind::FunctionType))
    return "(" + llvm::join(ArrayRef(parts).drop_back(), ", ") + ") -> " + parts.back();
  if (type.is(Kind::TupleType))
    return "(" + llvm::join(parts, ", ") + ")";
  return std::string(type.text) + (parts.empty() ? "" : "<" + llvm::join(parts, ", ") + ">");
}

std::string writtenSignature(const Node &method) {
  auto typeOf = [](const Node &param) { return writtenType(param[0]); };
  return std::string(method.text) + "(" +
         llvm::join(llvm::map_to_vector(method.params(), typeOf), ", ") + ")";
}

Type Program::findSimpleType(const Scope &scope, StringRef name) {
  for (auto [parameter, type] : llvm::reverse(scope.bindings))
    if (parameter == name)
      return type;
  if (std::optional<rt::DType> scalar = rt::findDType(name))
    return ir::fromDType(&context, *scalar);
  if (name == "String")
    return ir::StringType::get(&context);
  return name == "void" ? types.getNoneType() : Type();
}

Type Program::resolveType(const Scope &scope, const Node &node, bool allowVoid) {
  auto fail = [&](const Twine &message) {
    error(scope, ErrorCode::Type, node, message);
    return Type();
  };
  if (node.is(Kind::Integer))
    return fail("expected a type, not a number");
  SmallVector<Type> parts;
  for (const Node &part : node)
    parts.push_back(
        resolveType(scope, part, node.is(Kind::FunctionType) && &part + 1 == node.end()));
  if (llvm::is_contained(parts, Type()))
    return {};
  if (node.is(Kind::ArrayType))
    return ir::ArrayType::get(&context, parts[0]);
  if (node.is(Kind::TupleType))
    return tupleOf(parts, node);
  if (node.is(Kind::FunctionType))
    return functionType(ArrayRef(parts).drop_back(), parts.back());

  if (Type simple = findSimpleType(scope, node.text)) {
    if (isVoid(simple) && !allowVoid)
      return fail("only a result can be 'void'");
    return parts.empty() ? simple : fail(quote(node.text) + " takes no type arguments");
  }
  if (node.text == "Axes" && scope.file->isLibrary)
    return ir::ArrayType::get(&context, types.getI64Type());
  if (node.text == "Tensor") {
    index.note(node, core.classes.lookup("Tensor")->node);
    if (parts.size() != 1 || !ir::isScalar(parts[0]))
      return fail("a tensor's type names its scalar element type, as in Tensor<float32>");
    return ir::HandleType::get(&context, parts[0]);
  }
  if (ClassDecl *decl = findClass(scope, node)) {
    Class *instance = instantiateClass(*decl, parts, scope, node);
    return instance ? instance->type : Type();
  }
  if (node.text == "var")
    return fail("only a local variable with an initializer can be 'var'");
  StringRef ours = ourSpelling(node.text);
  Diagnostic &diagnostic =
      unknownName(scope, node, "unknown type " + quote(node.text),
                  ours.empty() ? visibleNames(*scope.file, false) : std::vector<std::string>());
  if (!ours.empty())
    diagnostic.note("did you mean " + quote(ours) + "?");
  return {};
}

Class *Program::classOf(Type type) const { return classesByType.lookup(type); }

FunctionType Program::functionType(ArrayRef<Type> inputs, Type result) {
  return types.getFunctionType(inputs, isVoid(result) ? ArrayRef<Type>() : ArrayRef(result));
}

Type Program::resultOf(FunctionType type) {
  return type.getNumResults() ? type.getResult(0) : types.getNoneType();
}

int Program::distance(Type from, Type to) {
  if (from == to)
    return 0;
  if (isInteger(from) && isInteger(to)) {
    // One step for each doubling of the width. No unsigned type holds a negative number.
    auto doublings = [](Type type) { return std::countr_zero(type.getIntOrFloatBitWidth()); };
    bool holds =
        doublings(to) > doublings(from) && (from.isUnsignedInteger() || !to.isUnsignedInteger());
    return holds ? doublings(to) - doublings(from) : -1;
  }
  // Any float is further than any integer, and the widest is the nearest.
  if (isInteger(from) && isFloat(to))
    return to.isF64() ? 4 : to.isF32() ? 5 : 6;
  Class *source = classOf(from);
  if (!source)
    return -1;
  const auto *found = llvm::find(resolve(*source).ancestors, classOf(to));
  bool mayInherit = found != source->ancestors.end() || (source->incomplete && classOf(to));
  return mayInherit ? static_cast<int>(found - source->ancestors.begin()) : -1;
}

Type Program::commonType(Type left, Type right) {
  if (distance(left, right) >= 0)
    return right;
  if (distance(right, left) >= 0)
    return left;
  if (Class *source = classOf(left))
    for (Class *ancestor : source->ancestors)
      if (distance(right, ancestor->type) >= 0)
        return ancestor->type;
  return {};
}

std::optional<std::string> Program::violatedBound(const Scope &scope, const Node &param,
                                                  Type type) {
  const Node &bound = param[0];
  if (!bound)
    return std::nullopt;
  auto unless = [](bool met, StringRef wanted) {
    return met ? std::nullopt : std::optional(wanted.str());
  };
  if (bound.text == "Float")
    return unless(isFloat(type), "a float type");
  if (bound.text == "Integer")
    return unless(isInteger(type), "an integer type");
  if (bound.text == "Number")
    return unless(isNumber(type), "a numeric type");
  if (bound.text == "Discrete")
    return unless(type.isInteger(), "an integer type or boolean");
  if (bound.text == "Element")
    return unless(ir::isScalar(type), "a scalar type");
  if (bound.text == "Parsable")
    return unless(type.isInteger() || type.isF32() || type.isF64(),
                  "an integer type, boolean, float32 or float64");
  if (bound.text == "Instance" && scope.file->isLibrary)
    return unless(isa<ir::ObjectType>(type), "a class or an interface");
  Scope inner = scope;
  inner.bindings.emplace_back(param.text, type);
  Type wanted = resolveType(inner, bound);
  return unless(!wanted || distance(type, wanted) >= 0, "a kind of " + writtenType(bound));
}

} // namespace oblea::check
