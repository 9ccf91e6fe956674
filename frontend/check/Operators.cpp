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
  if (operand.form == Operand::Literal && (op == "-" || op == "+"))
    return Operand::of(node, op == "-" ? operand.number.negated() : operand.number);
  Value value = hint && conversionCost(operand, hint) >= 0 && operand.form == Operand::Choice
                    ? convert(std::move(operand), hint)
                    : force(std::move(operand));
  if (!value)
    return {};
  Type type = value.getType();
  auto tensor = dyn_cast<ir::HandleType>(type);
  Type element = tensor ? tensor.getElement() : type;
  if (!(op == "!" ? isBoolean(element) : op == "~" ? isInteger(element) : isNumber(element)))
    return typeError(node, quote(op) + " does not apply to " + ir::spell(type));
  Operand typed = Operand::of(node[0], value);
  if (op == "+")
    return typed;
  if (op != "-")
    return combine(node, "^", typed,
                   Operand::of(node, constant(node, element, ir::fromSlot(element, -1))));
  if (!tensor)
    return Operand::of(node, map(node, MapKind::Neg, type, value));
  std::vector<Operand> arguments = {typed};
  auto match =
      resolveCall(node, program.findMethods(program.coreClass("Tensor"), "neg"), {}, arguments, {});
  return match ? emitCall(node, *match, std::move(arguments), nullptr) : Operand();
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
    Operand right = check((*step)[1], left.form == Operand::Typed ? left.value.getType() : hint);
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
  auto isGradResult = [&](Type type) {
    Class *of = type ? program.classOf(type) : nullptr;
    return of && of->decl->file == &program.core && of->node().text == "GradResult";
  };
  std::string advice;
  if (op == "^" && first && isFloat(elementOf(first)))
    advice = "'^' is exclusive or; for a power, use t.pow(y) or Math.pow(x, y)";
  else if (isGradResult(first) || isGradResult(second))
    advice = "the gradient is its field grads, and the function's result its field value";
  else if (first && second && elementOf(first) != elementOf(second) &&
           ir::isScalar(elementOf(first)) && ir::isScalar(elementOf(second)))
    advice = "only integers widen by themselves; convert one side, as in (float32) x or "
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

Operand Body::combine(const Node &node, StringRef op, Operand left, Operand right, Type hint) {
  if (left.failed() || right.failed())
    return {};
  if (left.form == Operand::Literal && right.form == Operand::Literal)
    if (std::optional<Number> folded = fold(op, left.number, right.number))
      return Operand::of(node, *folded);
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
    std::vector<Operand> arguments = {std::move(left), std::move(right)};
    std::string problem;
    auto match = resolveCall(node, program.findMethods(program.coreClass("Tensor"), entry.method),
                             {}, arguments, {}, &problem);
    return match ? emitCall(node, *match, std::move(arguments), nullptr)
                 : mismatch(node, op, arguments[0], arguments[1]);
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
  SmallVector<Value> inputs = {convert(std::move(left), type), convert(std::move(right), type)};
  if (!inputs[0] || !inputs[1])
    return {};
  if (entry.swapsOperands)
    std::swap(inputs[0], inputs[1]);
  return Operand::of(node, map(node, entry.kind,
                               ir::isComparison(entry.kind) ? builder.getI1Type() : type, inputs));
}

} // namespace oblea::check
