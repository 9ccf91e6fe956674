// Implicit conversions, and giving a type to the operands that wait for one.
#include "frontend/check/Body.h"

namespace oblea::check {
namespace {

/// Whether the context may still choose its type.
bool isOpen(const Operand &operand) {
  if (operand.form == Operand::List || operand.form == Operand::Choice)
    return llvm::all_of(operand.parts, isOpen);
  return operand.isWeak ||
         llvm::is_contained({Operand::Literal, Operand::Null, Operand::Tuple}, operand.form);
}

/// Opens up nested conditionals, so that a long chain is looked at once and not once per link.
void gatherOutcomes(ArrayRef<Operand> operands, SmallVector<const Operand *> &outcomes) {
  for (const Operand &operand : operands)
    if (operand.form == Operand::Choice)
      gatherOutcomes(operand.parts, outcomes);
    else
      outcomes.push_back(&operand);
}

} // namespace

Type Body::commonType(ArrayRef<Operand> given) {
  SmallVector<const Operand *> outcomes;
  gatherOutcomes(given, outcomes);
  auto operands = llvm::make_pointee_range(outcomes);
  auto acceptsAll = [&](Type type) {
    return type && llvm::all_of(operands, [&](const Operand &operand) {
             return conversionCost(operand, type) >= 0;
           });
  };
  Type fixed;
  llvm::SmallSetVector<Type, 4> defaults;
  for (const Operand &operand : operands) {
    Type type = naturalType(operand);
    if (type && isOpen(operand))
      defaults.insert(type);
    else if (type && fixed && !program.commonType(fixed, type))
      return {};
    else if (type)
      fixed = fixed ? program.commonType(fixed, type) : type;
  }
  if (acceptsAll(fixed))
    return fixed;
  // Two classes may share several interfaces, of which a third has only one.
  auto first = llvm::find_if(operands,
                             [](const Operand &operand) { return operand.form == Operand::Typed; });
  if (Class *sample = first == operands.end() ? nullptr : program.classOf(first->value.getType()))
    for (Class *ancestor : program.resolve(*sample).ancestors)
      if (acceptsAll(ancestor->type))
        return ancestor->type;
  const auto *found = llvm::find_if(defaults, acceptsAll);
  return found == defaults.end() ? Type() : *found;
}

Type Body::naturalType(const Operand &operand) {
  switch (operand.form) {
  case Operand::Typed:
    return operand.value.getType();
  case Operand::Code:
    return program.typeOf(operand.known);
  case Operand::Literal:
    return operand.number.defaultType(builder);
  case Operand::Choice:
    return commonType(operand.parts);
  case Operand::List: {
    Type item = commonType(operand.parts);
    return item ? ir::ArrayType::get(&program.context, item) : Type();
  }
  case Operand::Tuple:
    return program.tupleOf(
        llvm::map_to_vector(operand.parts, [&](const Operand &part) { return naturalType(part); }),
        *operand.node);
  default:
    return {};
  }
}

std::string Body::describe(const Operand &operand) {
  if (operand.form == Operand::Literal && !operand.node->text.empty() && operand.node->empty())
    return "the number " + std::string(operand.node->text);
  if (Type type = naturalType(operand))
    return ir::spell(type);
  switch (operand.form) {
  case Operand::Null:
    return "null";
  case Operand::List:
    return operand.parts.empty() ? "an empty array" : "an array of mixed types";
  case Operand::Choice: {
    SmallVector<const Operand *> outcomes;
    gatherOutcomes(operand, outcomes);
    llvm::SetVector<StringAttr> kinds;
    for (const Operand *outcome : outcomes) {
      Type type = naturalType(*outcome);
      kinds.insert(builder.getStringAttr(type ? ir::spell(type) : describe(*outcome)));
    }
    auto names = llvm::map_to_vector(kinds, [](StringAttr kind) { return kind.strref(); });
    return (names.size() > 1 ? "either " : "") + llvm::join(names, " or ");
  }
  case Operand::Tuple:
    return "(" +
           llvm::join(llvm::map_to_vector(operand.parts,
                                          [&](const Operand &part) { return describe(part); }),
                      ", ") +
           ")";
  case Operand::Recipe:
    return "a function";
  default:
    return "nothing";
  }
}

int Body::conversionCost(const Operand &operand, Type type) {
  auto worstOfParts = [&](Type wanted) {
    int worst = 0;
    for (const Operand &part : operand.parts) {
      int cost = conversionCost(part, wanted);
      if (cost < 0)
        return -1;
      worst = std::max(worst, cost);
    }
    return worst;
  };
  switch (operand.form) {
  case Operand::Typed:
  case Operand::Code:
    if (operand.isWeak && isFloat(type))
      return type.isF64() ? 0 : type.isF32() ? 1 : 2;
    return program.distance(naturalType(operand), type);
  case Operand::Literal:
    if (!operand.number.fits(type))
      return -1;
    // Its own type first, then wider ones of its kind, then floats from the widest down.
    if (type == naturalType(operand))
      return 0;
    return isInteger(type) ? (type.isInteger(64) ? 1 : 2) : type.isF64() ? 3 : type.isF32() ? 4 : 5;
  case Operand::Null:
    return ir::isReference(type) ? 0 : -1;
  case Operand::List:
    return isa<ir::ArrayType>(type) ? worstOfParts(cast<ir::ArrayType>(type).getItem()) : -1;
  case Operand::Tuple: {
    SmallVector<Type> items = program.itemsOfTuple(type);
    int total = items.size() == operand.parts.size() ? 0 : -1;
    for (size_t i = 0; total >= 0 && i < items.size(); ++i) {
      int cost = conversionCost(operand.parts[i], items[i]);
      total = cost < 0 ? -1 : total + cost;
    }
    return total;
  }
  case Operand::Choice:
    return worstOfParts(type);
  case Operand::Recipe: {
    auto function = dyn_cast<FunctionType>(type);
    bool isLambda = operand.node->is(Kind::Lambda);
    return function && (!isLambda || (*operand.node)[0].size() == function.getNumInputs()) ? 0 : -1;
  }
  default:
    return -1;
  }
}

void Body::explainMismatch(Diagnostic &diagnostic, const Operand &operand, Type type) {
  if (operand.form == Operand::Recipe && isa<ir::ObjectType>(type))
    diagnostic.note("a function has a type such as (int32) -> int32, and implements no interface");
  Type found = naturalType(operand);
  if (!found)
    return;
  auto have = dyn_cast<ir::HandleType>(found);
  auto wanted = dyn_cast<ir::HandleType>(type);
  if (operand.form == Operand::Literal && isNumber(type) &&
      (isFloat(type) || !operand.number.isReal))
    diagnostic.note("the number is out of range for " + ir::spell(type));
  else if (isNumber(found) && isNumber(type))
    diagnostic.note("convert it with (" + ir::spell(type) + ")");
  else if (have && wanted)
    diagnostic.note("convert it with cast<" + ir::spell(wanted.getElement()) + ">()");
  else if (have && isBoolean(type))
    diagnostic.note("reduce it with any() or all(), or choose per element with Tensor.where");
  else if (have && ir::isScalar(type))
    diagnostic.note(
        "for the one element of a tensor, such as a product of two vectors, write sum()");
  else if (wanted && isa<ir::ArrayType>(found))
    diagnostic.note("make a tensor of it with Tensor.of");
  else if (found != type && ir::spell(found) == ir::spell(type))
    diagnostic.note(
        "these are two classes of the same name; an object keeps the class that it was made with");
}

Value Body::convert(Operand operand, Type type) {
  if (operand.form == Operand::Recipe && llvm::isa_and_present<FunctionType>(type))
    operand = cook(std::move(operand), expectationFor(type));
  if (operand.failed() || !type)
    return {};
  const Node &at = *operand.node;
  // These three report at the part that does not fit.
  if (auto array = dyn_cast<ir::ArrayType>(type); array && operand.form == Operand::List)
    return buildArray(std::move(operand), array);
  if (operand.form == Operand::Choice)
    return buildChoice(std::move(operand), type);
  if (operand.form == Operand::Tuple && program.itemsOfTuple(type).size() == operand.parts.size())
    return buildTuple(std::move(operand), type);
  if (operand.isQuotient && isFloat(type))
    return refuseQuotient(operand).value;
  if (conversionCost(operand, type) < 0) {
    explainMismatch(error(ErrorCode::Type, at,
                          "expected " + ir::spell(type) + ", but found " + describe(operand)),
                    operand, type);
    return {};
  }
  if (operand.form == Operand::Literal || operand.form == Operand::Null)
    return constant(at, type,
                    operand.form == Operand::Null ? mlir::Attribute() : operand.number.as(type));
  if (!operand.value)
    return emit<ir::NewOp>(at, type, program.closureClass(operand.known).strref(),
                           operand.captures);
  if (operand.value.getType() == type)
    return operand.value;
  return ir::isScalar(type) ? map(at, ir::MapKind::Cast, type, operand.value)
                            : emit<ir::RetypeOp>(at, type, operand.value);
}

Operand Body::refuseQuotient(const Operand &quotient) {
  return typeError(
      *quotient.node,
      "this divides integers, which drops the remainder, and the result is used as a float",
      "make one side a float, as in 1.0 / 2 or (float64) a / b; to drop the remainder, "
      "write (float64) (a / b)");
}

Value Body::force(Operand operand) {
  if (operand.form == Operand::Recipe)
    operand = cook(std::move(operand), {});
  for (auto [index, part] : llvm::enumerate(operand.parts))
    if (part.form == Operand::Recipe) {
      auto settle = [&] { return cook(std::move(part), {}); };
      part = operand.branch ? within(operand.branch->getRegion(index), settle) : settle();
    }
  if (operand.failed() || llvm::any_of(operand.parts, std::mem_fn(&Operand::failed)))
    return {};
  if (Type type = naturalType(operand))
    return convert(std::move(operand), type);
  if (operand.form == Operand::Void)
    typeError(*operand.node, "this returns nothing, so it has no value");
  else
    typeError(*operand.node, "cannot tell what type this has: it is " + describe(operand));
  return {};
}

Value Body::printable(Operand operand) {
  if (operand.form == Operand::Null)
    return text(*operand.node, "null");
  const Node *at = operand.node;
  Value value = force(std::move(operand));
  Class *owner = value ? program.classOf(value.getType()) : nullptr;
  for (const Candidate &method :
       owner ? program.findMethods(*owner, "toString") : SmallVector<Candidate>()) {
    if (!method.needsReceiver() || !method.node->params().empty() ||
        !method.node->typeParams().empty() || method.node->resultType().text != "String")
      continue;
    Operand choice{
        .form = Operand::Choice, .node = at, .parts = {Operand::of(*at, text(*at, "null"))}};
    choice.branch = emitWithRegions<ir::IfOp>(
        *at, emit<ir::SameOp>(*at, value, constant(*at, value.getType(), nullptr)));
    Operand receiver = Operand::of(*at, value);
    choice.parts.push_back(within(choice.branch.getElseRegion(),
                                  [&] { return emitCall(*at, {method}, {}, &receiver); }));
    return force(std::move(choice));
  }
  bool mayBeSubclass = owner && !owner->node().has(ast::Final) && program.hasToString;
  return mayBeSubclass ? printableBySubclass(*at, value) : value;
}

/// The text passes as the object's type, since printing goes by the run-time type.
Value Body::printableBySubclass(const Node &at, Value object) {
  Value hasText =
      builtin(at, "object.is", builder.getI1Type(), {object, text(at, toStringSelector)});
  Operand choice{
      .form = Operand::Choice, .node = &at, .branch = emitWithRegions<ir::IfOp>(at, hasText)};
  Value described = within(choice.branch.getThenRegion(), [&]() -> Value {
    auto call = emit<ir::DispatchOp>(at, mlir::TypeRange(ir::StringType::get(&program.context)),
                                     toStringSelector, object);
    return emit<ir::RetypeOp>(at, object.getType(), call.getResult());
  });
  choice.parts = {Operand::of(at, described), Operand::of(at, object)};
  return buildChoice(std::move(choice), object.getType());
}

Value Body::buildChoice(Operand choice, Type type) {
  Value result;
  {
    mlir::OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(choice.branch);
    result = emit<ir::VarOp>(*choice.node, ir::VarType::get(&program.context, type));
  }
  bool complete = true;
  for (auto [region, arm] : llvm::zip(choice.branch->getRegions(), choice.parts))
    within(region, [&] {
      Value value = convert(std::move(arm), type);
      if (value)
        emit<ir::WriteOp>(*choice.node, result, value);
      complete = complete && value;
    });
  return complete ? emit<ir::ReadOp>(*choice.node, result, ir::isReference(type)) : Value();
}

Value Body::buildWords(const Operand &list, ir::ArrayType type) {
  constexpr size_t fewest = 1000;
  constexpr StringRef separator = "\x1F";
  auto isPlain = [&](const Operand &part) {
    return part.node && part.node->is(Kind::String) &&
           !StringRef(part.node->text).contains(separator);
  };
  if (list.parts.size() < fewest || !llvm::all_of(list.parts, isPlain))
    return {};
  std::string joined;
  for (const Operand &part : list.parts)
    joined.append(part.node->text).append(separator);
  joined.pop_back();
  const Node &at = *list.node;
  return builtin(at, "string.split", type, {text(at, joined), text(at, separator)});
}

Value Body::buildArray(Operand list, ir::ArrayType type) {
  const Node &at = *list.node;
  Type item = type.getItem();
  if (Value words = isa<ir::StringType>(item) ? buildWords(list, type) : Value())
    return words;
  if (!list.numbers.empty()) {
    if (!llvm::all_of(list.parts, [&](const Operand &part) { return bool(convert(part, item)); }))
      return {};
    mlir::DenseElementsAttr numbers = parseNumbers(list.numbers, item);
    return emit<ir::NewArrayOp>(at, type, integer(at, numbers.size()), numbers);
  }
  // Constant items go in as one table, which keeps a long literal cheap to compile.
  SmallVector<mlir::Attribute> table;
  SmallVector<std::pair<int64_t, Value>> computed;
  for (auto [index, part] : llvm::enumerate(list.parts)) {
    auto fixed = part.form == Operand::Typed ? part.value.getDefiningOp<ir::ConstantOp>() : nullptr;
    if (part.form == Operand::Literal && part.number.fits(item) && !part.isQuotient) {
      table.push_back(part.number.as(item));
    } else if (fixed && fixed.getType() == item && ir::isScalar(item)) {
      table.push_back(fixed.getValueAttr());
    } else {
      computed.emplace_back(index, convert(std::move(part), item));
      table.push_back(ir::isScalar(item) ? builder.getZeroAttr(item) : mlir::Attribute());
    }
  }
  if (llvm::is_contained(llvm::make_second_range(computed), Value()))
    return {};
  mlir::ElementsAttr items;
  if (computed.size() < table.size())
    items =
        mlir::DenseElementsAttr::get(mlir::RankedTensorType::get({std::ssize(table)}, item), table);
  Value array = emit<ir::NewArrayOp>(at, type, integer(at, std::ssize(table)), items);
  for (auto [index, value] : computed)
    emit<ir::SetItemOp>(at, array, integer(at, index), value);
  return array;
}

} // namespace oblea::check
