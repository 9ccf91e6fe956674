// Unary and binary operators, on scalars, strings, references and tensors.
#include "frontend/check/Body.h"

namespace oblea::check {
namespace {

using ir::MapKind;

struct BinaryOperator {
  StringRef spelling;
  MapKind kind;
  /// The library function that applies it to tensors.
  StringRef method;
  bool swapsOperands = false;
};

constexpr BinaryOperator binaryOperators[] = {
    {"+", MapKind::Add, "add"},     {"-", MapKind::Sub, "sub"},      {"*", MapKind::Mul, "mul"},
    {"/", MapKind::Div, "div"},     {"%", MapKind::Rem, "rem"},      {"&", MapKind::And, "and"},
    {"|", MapKind::Or, "or"},       {"^", MapKind::Xor, "xor"},      {"<<", MapKind::Shl, ""},
    {">>", MapKind::Shr, ""},       {"<", MapKind::Lt, "lt"},        {"<=", MapKind::Le, "le"},
    {">", MapKind::Lt, "gt", true}, {">=", MapKind::Le, "ge", true}, {"==", MapKind::Eq, "eq"},
    {"!=", MapKind::Ne, "ne"},
};

bool appliesTo(MapKind kind, Type type) {
  switch (kind) {
  case MapKind::Eq:
  case MapKind::Ne:
    return true;
  case MapKind::And:
  case MapKind::Or:
  case MapKind::Xor:
    return type.isInteger();
  case MapKind::Shl:
  case MapKind::Shr:
    return isInteger(type);
  default:
    return isNumber(type);
  }
}

bool isWeakPair(const Operand &left, const Operand &right) {
  return !left.hasFloatType() && !right.hasFloatType();
}

} // namespace

Value Body::map(const Node &at, MapKind kind, Type type, mlir::ValueRange inputs) {
  return emit<ir::MapOp>(at, type, kind, inputs);
}

Operand Body::unary(const Node &node, Type hint) {
  StringRef op = node.text;
  if (op == "-" && (node[0].is(Kind::Integer) || node[0].is(Kind::Real))) {
    Operand number = literal(node[0], true);
    number.node = &node;
    return number;
  }
  Operand operand = check(node[0], hint);
  auto likeOperand = [isWeak = operand.isWeak, isQuotient = operand.isQuotient](Operand result) {
    result.isWeak = isWeak;
    result.isQuotient = isQuotient;
    return result;
  };
  if (operand.form == Operand::Literal && (op == "-" || op == "+"))
    return likeOperand(Operand::of(node, op == "-" ? operand.number.negated() : operand.number));
  Value value = hint && conversionCost(operand, hint) >= 0 && operand.form == Operand::Choice
                    ? convert(std::move(operand), hint)
                    : force(std::move(operand));
  if (!value)
    return {};
  Type type = value.getType();
  auto tensor = dyn_cast<ir::HandleType>(type);
  Type element = tensor ? tensor.getElement() : type;
  if (!(op == "!" ? isBoolean(element) : op == "~" ? isInteger(element) : isNumber(element)))
    return typeError(node, quote(op) + " does not apply to " + ir::spell(type),
                     op == "~" && isBoolean(element) ? "'!' negates booleans" : "");
  Operand typed = Operand::of(node[0], value);
  if (op == "+")
    return likeOperand(typed);
  if (op != "-")
    return combine(node, "^", typed,
                   Operand::of(node, constant(node, element, ir::fromSlot(element, -1))));
  if (!tensor)
    return likeOperand(Operand::of(node, map(node, MapKind::Neg, type, value)));
  return callLibrary(node, "Tensor", "neg", {typed});
}

Operand Body::binary(const Node &node, Type hint) {
  // A long sum leans left, so walk down its spine instead of recursing.
  SmallVector<const Node *> spine = {&node};
  while ((*spine.back())[0].is(Kind::Binary))
    spine.push_back(&(*spine.back())[0]);
  Operand left = check((*spine.back())[0], hint);
  for (const Node *step : llvm::reverse(spine)) {
    if (step->text == "&&" || step->text == "||") {
      left = shortCircuit(*step, std::move(left));
      continue;
    }
    // A narrow integer on the left must not narrow a sum on the right.
    Type own = left.form == Operand::Typed ? left.value.getType() : Type();
    bool isNarrow = isInteger(own) && !own.isInteger(64);
    Operand right = check((*step)[1], own && !isNarrow ? own : hint);
    left = combine(*step, step->text, std::move(left), std::move(right), hint);
  }
  return left;
}

Operand Body::shortCircuit(const Node &node, Operand left) {
  Type boolean = builder.getI1Type();
  if (llvm::isa_and_present<ir::HandleType>(naturalType(left)))
    return typeError(node, quote(node.text) + " does not apply to tensors",
                     "use " + quote(node.text.substr(1)) + " to combine them element by element");
  Value first = convert(std::move(left), boolean);
  if (!first) {
    checkAs(node[1], boolean);
    return {};
  }
  bool isOr = node.text == "||";
  Operand choice{.form = Operand::Choice, .node = &node, .parts = std::vector<Operand>(2)};
  choice.parts[!isOr] = Operand::of(node, truth(node, isOr));
  choice.branch = emitWithRegions<ir::IfOp>(node, first);
  choice.parts[isOr] = within(choice.branch->getRegion(isOr),
                              [&] { return Operand::of(node, checkAs(node[1], boolean)); });
  return choice.parts[isOr].failed() ? Operand()
                                     : Operand::of(node, buildChoice(std::move(choice), boolean));
}

Operand Body::mismatch(const Node &node, StringRef op, const Operand &left, const Operand &right) {
  Type first = naturalType(left);
  Type second = naturalType(right);
  auto elementOf = [](Type type) {
    auto tensor = dyn_cast_or_null<ir::HandleType>(type);
    return tensor ? tensor.getElement() : type;
  };
  std::string advice;
  if (op == "^" && first && isFloat(elementOf(first)))
    advice = "'^' is exclusive or; for a power, write x ** y";
  else if (program.isGradResult(first) || program.isGradResult(second))
    advice = "the gradient is its field grads, and the function's result its field value";
  else if (right.form == Operand::Literal && !right.number.isReal && isInteger(elementOf(first)) &&
           !right.number.fits(elementOf(first)))
    advice = "the number does not fit " + ir::spell(elementOf(first)) +
             "; widen the other side, as in t.cast<int64>()";
  else if (first && second && elementOf(first) != elementOf(second) &&
           ir::isScalar(elementOf(first)) && ir::isScalar(elementOf(second)))
    advice = "only integer scalars convert by themselves; convert one side, as in (float32) x or "
             "t.cast<float32>()";
  return typeError(
      node, quote(op) + " does not apply to " + describe(left) + " and " + describe(right), advice);
}

Operand Body::compareReferences(const Node &node, StringRef op, Operand left, Operand right) {
  Type first = naturalType(left);
  Type second = naturalType(right);
  Type type = first && second ? program.commonType(first, second) : first ? first : second;
  if (!type || conversionCost(left, type) < 0 || conversionCost(right, type) < 0)
    return mismatch(node, op, left, right);
  auto array = dyn_cast<ir::ArrayType>(type);
  if (first && second && array && ir::isScalar(array.getItem()))
    return typeError(node, quote(op) + " does not compare the items of arrays",
                     "write a.equals(b)");
  if (first && second && !program.itemsOfTuple(type).empty())
    return typeError(node, quote(op) + " does not apply to tuples", "compare their items");
  Value lhs = convert(std::move(left), type);
  Value rhs = convert(std::move(right), type);
  if (!lhs || !rhs)
    return {};
  Type boolean = builder.getI1Type();
  Value same = isa<ir::StringType>(type) ? builtin(node, "string.equals", boolean, {lhs, rhs})
                                         : emit<ir::SameOp>(node, lhs, rhs);
  return Operand::of(
      node, op == "==" ? same : map(node, MapKind::Xor, boolean, {same, truth(node, true)}));
}

Operand Body::combineTensors(const Node &node, StringRef op, StringRef method, Operand left,
                             Operand right) {
  std::vector<Operand> arguments = {std::move(left), std::move(right)};
  std::string problem;
  auto match = resolveCall(node, program.findMethods(program.coreClass("Tensor"), method), {},
                           arguments, {}, &problem);
  return match ? emitCall(node, *match, std::move(arguments), nullptr)
               : mismatch(node, op, arguments[0], arguments[1]);
}

Operand Body::power(const Node &node, Operand base, Operand exponent, Type hint) {
  bool isWritten = exponent.form == Operand::Literal;
  if (isWritten && exponent.isQuotient)
    return refuseQuotient(exponent);
  Type first = naturalType(base);
  Type second = naturalType(exponent);
  bool isTensor = llvm::isa_and_present<ir::HandleType>(first);
  // A product has the bits of `pow`, and a cheaper derivative.
  if (isWritten && !exponent.number.isReal && exponent.number.asInt64 == 2 &&
      base.form == Operand::Typed && (isTensor || isNumber(first)))
    return combine(node, "*", base, base);
  if (isTensor || llvm::isa_and_present<ir::HandleType>(second))
    return combineTensors(node, "**", "pow", std::move(base), std::move(exponent));
  Type type = isNumber(first) && isNumber(second) ? commonType({base, exponent}) : Type();
  if (!type)
    return mismatch(node, "**", base, exponent);
  if (isFloat(type)) {
    bool isWeak = isWeakPair(base, exponent);
    SmallVector<Value> inputs = {convert(std::move(base), type),
                                 convert(std::move(exponent), type)};
    Operand result =
        Operand::of(node, inputs[0] && inputs[1] ? map(node, MapKind::Pow, type, inputs) : Value());
    result.isWeak = isWeak;
    return result;
  }
  if (isWritten && exponent.number.asInt64 < 0)
    return typeError(node, "an integer has no negative powers",
                     "make it a float, as in 10.0 ** -3");
  bool isQuotient = base.isQuotient;
  Operand result;
  if (isWritten && base.form == Operand::Literal) {
    std::optional<Number> folded = integerPower(base.number.asInt64, exponent.number.asInt64);
    result = folded ? Operand::of(node, *folded)
                    : typeError(node, "this number is out of range",
                                "make it a float, as in 10.0 ** 30");
  } else {
    // `2 ** n` soon outgrows the type of `n`.
    if (base.form == Operand::Literal)
      type = isInteger(hint) && conversionCost(base, hint) >= 0 ? hint : builder.getI64Type();
    else if (base.form == Operand::Typed)
      type = first;
    result = callLibrary(node, "Prim", "power",
                         {Operand::of(node, convert(std::move(base), type)), std::move(exponent)});
  }
  result.isQuotient = isQuotient;
  return result;
}

Operand Body::combine(const Node &node, StringRef op, Operand left, Operand right, Type hint) {
  if (left.failed() || right.failed())
    return {};
  if (op == "**")
    return power(node, std::move(left), std::move(right), hint);
  if (op == "@")
    return combineTensors(node, op, "matmul", std::move(left), std::move(right));
  bool keepsQuotient =
      llvm::is_contained({"+", "-", "*", "/"}, op) && (left.isQuotient || right.isQuotient);
  if (left.form == Operand::Literal && right.form == Operand::Literal) {
    if (std::optional<Number> folded = fold(op, left.number, right.number)) {
      if (folded->isReal && (left.isQuotient || right.isQuotient))
        return refuseQuotient(left.isQuotient ? left : right);
      Operand result = Operand::of(node, *folded);
      result.isQuotient =
          keepsQuotient || (op == "/" && !folded->isReal &&
                            fold("%", left.number, right.number).value().asInt64 != 0);
      return result;
    }
  }
  const BinaryOperator &entry =
      *llvm::find_if(binaryOperators, [&](const auto &known) { return known.spelling == op; });
  Type first = naturalType(left);
  Type second = naturalType(right);
  auto either = [&]<typename T>(T) {
    return llvm::isa_and_present<T>(first) || llvm::isa_and_present<T>(second);
  };
  bool isEquality = entry.kind == MapKind::Eq || entry.kind == MapKind::Ne;

  if (op == "+" && either(ir::StringType())) {
    SmallVector<Value> parts = {printable(std::move(left)), printable(std::move(right))};
    return Operand::of(
        node, parts[0] && parts[1]
                  ? builtin(node, "string.concat", ir::StringType::get(&program.context), parts)
                  : Value());
  }
  if (either(ir::HandleType()) && left.form != Operand::Null && right.form != Operand::Null) {
    if (isEquality)
      return typeError(node, quote(op) + " does not apply to tensors",
                       "use Tensor." + entry.method.str() +
                           "(a, b) to compare the elements, and all() or any() on the result");
    return combineTensors(node, op, entry.method, std::move(left), std::move(right));
  }
  if (!first || !second || !ir::isScalar(first) || !ir::isScalar(second))
    return isEquality ? compareReferences(node, op, std::move(left), std::move(right))
                      : mismatch(node, op, left, right);

  Type type = commonType({left, right});
  bool bothOpen = left.form != Operand::Typed && right.form != Operand::Typed;
  if (bothOpen && isNumber(hint) && isFloat(hint) == isFloat(type) &&
      conversionCost(left, hint) >= 0 && conversionCost(right, hint) >= 0)
    type = hint;
  // As in Java, a shift has the type of what is shifted.
  if ((entry.kind == MapKind::Shl || entry.kind == MapKind::Shr) && isInteger(first) &&
      isInteger(second)) {
    type = left.form == Operand::Literal && hint && hint.isInteger(64) ? hint : first;
    right = Operand::of(node, map(node, MapKind::Cast, type, force(std::move(right))));
  }
  if (!type || !appliesTo(entry.kind, type))
    return mismatch(node, op, left, right);
  bool isWeak = type.isF64() && isWeakPair(left, right);
  SmallVector<Value> inputs = {convert(std::move(left), type), convert(std::move(right), type)};
  if (!inputs[0] || !inputs[1])
    return {};
  if (entry.swapsOperands)
    std::swap(inputs[0], inputs[1]);
  if (ir::isComparison(entry.kind))
    return Operand::of(node, map(node, entry.kind, builder.getI1Type(), inputs));
  Operand result = Operand::of(node, map(node, entry.kind, type, inputs));
  result.isWeak = isWeak;
  result.isQuotient = isInteger(type) && (keepsQuotient || op == "/");
  return result;
}

} // namespace oblea::check
