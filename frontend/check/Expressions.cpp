#include "frontend/check/Body.h"

namespace oblea::check {

Operand Body::typeError(const Node &at, const Twine &message, StringRef advice) {
  Diagnostic &diagnostic = error(ErrorCode::Type, at, message);
  if (!advice.empty())
    diagnostic.note(advice.str());
  return {};
}

Value Body::constant(const Node &at, Type type, mlir::Attribute value) {
  return emit<ir::ConstantOp>(at, type, value);
}

Value Body::text(const Node &at, StringRef content) {
  return constant(at, ir::StringType::get(&program.context), builder.getStringAttr(content));
}

Value Body::integer(const Node &at, int64_t value) {
  return constant(at, builder.getI64Type(), builder.getI64IntegerAttr(value));
}

Value Body::truth(const Node &at, bool value) {
  return constant(at, builder.getI1Type(), builder.getBoolAttr(value));
}

Value Body::builtin(const Node &at, StringRef name, Type result, mlir::ValueRange arguments) {
  return emit<ir::BuiltinOp>(at, isVoid(result) ? Type() : result, name, arguments, nullptr)
      .getResult();
}

void Body::failUnless(const Node &at, Value condition, StringRef code,
                      llvm::function_ref<Value()> message) {
  if (!condition)
    return;
  within(emitWithRegions<ir::IfOp>(at, condition).getElseRegion(), [&] {
    if (Value shown = message())
      builtin(at, "fail", builder.getNoneType(), {text(at, code), shown});
  });
}

Operand Body::check(const Node &node, Type hint) {
  Operand result = checkOrType(node, hint);
  if (result.form == Operand::TypeName)
    return typeError(node, quote(node.text) + " is a type, not a value");
  return result;
}

Operand Body::checkOrType(const Node &node, Type hint) {
  switch (node.kind) {
  case Kind::Integer:
  case Kind::Real:
    return literal(node, false);
  case Kind::String:
    return Operand::of(node, text(node, node.text));
  case Kind::Boolean:
    return Operand::of(node, truth(node, node.text == "true"));
  case Kind::Null:
    return {.form = Operand::Null, .node = &node};
  case Kind::This:
    return self(node);
  case Kind::Super: {
    Operand object = self(node);
    Class *base = object.failed() ? nullptr : program.resolve(*scope.owner).base;
    if (!base)
      return object.failed() || scope.owner->incomplete
                 ? Operand()
                 : typeError(node, ir::spell(scope.owner->type) + " extends no class");
    // Taking the base for the exact class makes calls skip the overrides.
    return {.form = Operand::Typed,
            .node = &node,
            .value = convert(object, base->type),
            .exactClass = base};
  }
  case Kind::Name:
    return name(node);
  case Kind::ArrayLiteral: {
    auto array = dyn_cast_or_null<ir::ArrayType>(hint);
    Operand list{.form = Operand::List, .node = &node, .numbers = node.text};
    for (const Node &item : node)
      list.parts.push_back(check(item, array ? array.getItem() : Type()));
    return llvm::any_of(list.parts, std::mem_fn(&Operand::failed)) ? Operand() : std::move(list);
  }
  case Kind::Tuple: {
    SmallVector<Type> hints = program.itemsOfTuple(hint);
    hints.resize(node.size());
    Operand tuple{.form = Operand::Tuple, .node = &node};
    for (auto [item, wanted] : llvm::zip(node, hints))
      tuple.parts.push_back(check(item, wanted));
    return llvm::any_of(tuple.parts, std::mem_fn(&Operand::failed)) ? Operand() : std::move(tuple);
  }
  case Kind::Lambda: {
    mlir::Block *block = builder.getInsertionBlock();
    mlir::Block::iterator next = builder.getInsertionPoint();
    return {.form = Operand::Recipe,
            .node = &node,
            .block = block,
            .previous = next == block->begin() ? nullptr : &*--next};
  }
  case Kind::Unary:
    return unary(node, hint);
  case Kind::Binary:
    return binary(node, hint);
  case Kind::Step:
  case Kind::Assign:
    return assign(node);
  case Kind::Conditional:
    return conditional(node, hint);
  case Kind::Cast:
    return castTo(node, node[0], node[1]);
  case Kind::InstanceOf:
    return instanceOf(node);
  case Kind::Select:
    return select(node);
  case Kind::Reference:
    return reference(node);
  case Kind::Subscript:
    return subscript(node);
  case Kind::Named:
    return typeError(node, "this call takes no named arguments");
  case Kind::Call: {
    Operand result = call(node, hint);
    program.index.noteResult(node, result.value ? result.value.getType() : Type());
    return result;
  }
  case Kind::NewObject:
    return newObject(node, hint);
  default:
    return newArray(node);
  }
}

Operand Body::literal(const Node &node, bool negate) {
  std::optional<Literal> parsed = parseLiteral(node, negate);
  Type type = !parsed || !parsed->suffix ? Type()
              : parsed->suffix == 'l'    ? Type(builder.getI64Type())
              : parsed->suffix == 'f'    ? builder.getF32Type()
                                         : builder.getF64Type();
  if (!parsed || (type && !parsed->number.fits(type)))
    return typeError(node, "this number is out of range");
  return type ? Operand::of(node, constant(node, type, parsed->number.as(type)))
              : Operand::of(node, parsed->number);
}

Operand Body::conditional(const Node &node, Type hint) {
  Value condition = checkAs(node[0], builder.getI1Type());
  Operand choice{.form = Operand::Choice, .node = &node};
  choice.branch = emitWithRegions<ir::IfOp>(node, condition ? condition : truth(node, true));
  for (unsigned arm = 0; arm < 2; ++arm)
    choice.parts.push_back(
        within(choice.branch->getRegion(arm), [&] { return check(node[arm + 1], hint); }));
  if (!condition || choice.parts[0].failed() || choice.parts[1].failed())
    return {};
  // Settling at once where the arms agree keeps a long chain of conditionals linear.
  bool settled = llvm::all_of(choice.parts, [](const Operand &arm) {
    return arm.form == Operand::Typed && !arm.isWeak && !arm.isQuotient;
  });
  return settled && naturalType(choice.parts[0]) == naturalType(choice.parts[1])
             ? Operand::of(node, force(std::move(choice)))
             : std::move(choice);
}

Value Body::isInstance(const Node &at, Value object, Type type) {
  return builtin(at, "object.is", builder.getI1Type(),
                 {object, text(at, cast<ir::ObjectType>(type).getSymbol())});
}

Operand Body::instanceOf(const Node &node) {
  Value object = force(check(node[0]));
  Type type = program.resolveType(scope, node[1]);
  if (!object || !type)
    return {};
  if (!program.classOf(object.getType()) || !program.classOf(type))
    return typeError(node, "'instanceof' tests an object against a class or an interface");
  return Operand::of(node, isInstance(node, object, type));
}

static void acceptQuotients(Operand &operand) {
  operand.isQuotient = false;
  llvm::for_each(operand.parts, acceptQuotients);
}

Operand Body::castTo(const Node &node, const Node &typeNode, const Node &operand) {
  Node written = typeNode;
  written.kind = Kind::NamedType;
  Type type = program.resolveType(scope, written);
  Operand source = check(operand);
  if (!type || source.failed())
    return {};
  acceptQuotients(source);
  if (conversionCost(source, type) >= 0)
    return Operand::of(node, convert(std::move(source), type));
  Value value = force(std::move(source));
  if (!value)
    return {};
  if (ir::isScalar(type) && ir::isScalar(value.getType()))
    return Operand::of(node, map(node, ir::MapKind::Cast, type, value));
  if (!program.classOf(type) || !program.classOf(value.getType()))
    return typeError(node, "cannot cast " + ir::spell(value.getType()) + " to " + ir::spell(type),
                     isa<ir::HandleType>(value.getType())
                         ? "a tensor converts with cast<" + ir::spell(type) + ">()"
                         : "");
  Value isNull = emit<ir::SameOp>(node, value, constant(node, value.getType(), nullptr));
  failUnless(
      node,
      map(node, ir::MapKind::Or, builder.getI1Type(), {isNull, isInstance(node, value, type)}),
      "TYPE", [&] { return text(node, "this object is no " + ir::spell(type)); });
  return Operand::of(node, emit<ir::RetypeOp>(node, type, value));
}

Operand Body::newArray(const Node &node) {
  Type type = program.resolveType(scope, node[0]);
  if (node[1].is(Kind::ArrayLiteral))
    return Operand::of(node, checkAs(node[1], type));
  auto counts = llvm::map_to_vector(
      node[1], [&](const Node &count) { return checkAs(count, builder.getI64Type()); });
  return Operand::of(node, type && !llvm::is_contained(counts, Value()) ? zeros(node, type, counts)
                                                                        : Value());
}

Value Body::zeros(const Node &at, Type type, ArrayRef<Value> counts) {
  Value array = emit<ir::NewArrayOp>(at, type, counts.front(), nullptr);
  if (counts.size() > 1)
    countUpTo(at, counts.front(), [&](Value index) {
      emit<ir::SetItemOp>(at, array, index,
                          zeros(at, cast<ir::ArrayType>(type).getItem(), counts.drop_front()));
    });
  return array;
}

Operand Body::assign(const Node &node) {
  return assignTo(node, node[0], [&](Type hint) {
    return node.is(Kind::Step) ? Operand::of(node, Number::integer(1)) : check(node[1], hint);
  });
}

Operand Body::assignTo(const Node &node, const Node &target,
                       llvm::function_ref<Operand(Type)> value) {
  if (target.is(Kind::Tuple) && node.text.empty()) {
    for (auto [part, item] : llvm::zip(target, takeApart(target, value({}))))
      if (!part.is(Kind::Name) || part.text != "_")
        assignTo(node, part, [&](Type) { return item; });
    return {.form = Operand::Void, .node = &node};
  }
  Value holder = target.is(Kind::Subscript) ? force(check(target[0])) : Value();
  if (auto tensor = holder ? dyn_cast<ir::HandleType>(holder.getType()) : nullptr) {
    std::optional<Selection> picked = selection(target, holder);
    Operand right = value(picked && !picked->element.empty() ? tensor.getElement() : tensor);
    return picked ? writeSelection(node, target, *picked, std::move(right)) : Operand();
  }
  std::optional<Place> found = target.is(Kind::Subscript) ? item(target, holder) : place(target);
  if (!found || (holder && !found->index)) {
    value({});
    return found ? typeError(target, "a tuple's items are final", "make a new tuple") : Operand();
  }
  bool steps = node.is(Kind::Step);
  if (steps && !isNumber(found->type))
    return typeError(node, quote(node.text) + " needs a number, not " + ir::spell(found->type));
  Operand before = node.text.empty() ? Operand() : load(*found, target);
  Operand right = value(found->type);
  if (!node.text.empty())
    right = combine(node, steps ? node.text.substr(1) : node.text, before, std::move(right));
  Value stored = convert(std::move(right), found->type);
  if (stored)
    store(*found, stored, target);
  return stored && node.has(ast::Postfix) ? before : Operand::of(node, stored);
}

} // namespace oblea::check
