#include "frontend/check/Body.h"

namespace oblea::check {
namespace {

bool isConstructorCall(const Node &node) {
  return node.is(Kind::Call) && (node[0].is(Kind::This) || node[0].is(Kind::Super));
}

bool isExpression(const Node &node) { return node.kind >= Kind::Integer; }

} // namespace

Body::Body(Program &program, Scope scope, ir::FuncOp func, Body *enclosing)
    : program(program), scope(std::move(scope)), func(func), enclosing(enclosing),
      builder(mlir::OpBuilder::atBlockEnd(func.getBody())),
      resultType(program.resultOf(func.getType())) {}

void Body::emitFunction(const Function &function) {
  const Node &node = *function.decl.node;
  ArrayRef<mlir::BlockArgument> arguments = func.getBody()->getArguments();
  if (const Node *native = node.body() ? nullptr : node.findAnnotation("Builtin")) {
    emit<ir::ReturnOp>(node, builtin(node, (*native)[1].text, resultType, arguments));
    return;
  }
  checkDefaults(function);
  findAssignments(node.body());
  if (function.decl.needsReceiver())
    declare(node, "this", arguments[0].getType(), arguments[0], nullptr, true);
  for (auto [param, argument] :
       llvm::zip(node.params(), arguments.take_back(node.params().size()))) {
    Value value = argument;
    if (function.decl.file->isLibrary && param[0].text == "Operand" &&
        ir::isScalar(value.getType()))
      value = builtin(param, "prim.tensor", ir::HandleType::get(&program.context, value.getType()),
                      value);
    declare(param, param.text, value.getType(), value, nullptr, true);
  }

  ArrayRef<Node> statements(node.body().begin(), node.body().end());
  inConstructor = node.has(ast::Constructor);
  if (inConstructor) {
    bool delegates = !statements.empty() && isConstructorCall(statements.front());
    constructorPrologue(node, delegates ? &statements.consume_front() : nullptr);
  }
  bool reachesEnd = true;
  for (const Node &child : statements)
    reachesEnd = statement(child) && reachesEnd;
  finishBody(node, reachesEnd);
}

void Body::finishBody(const Node &declaration, bool reachesEnd) {
  if (reachesEnd && !isVoid(resultType))
    error(ErrorCode::Type, declaration,
          "this function can reach its end without returning " + ir::spell(resultType));
}

/// Calls emit the default values that they need; this reports on those that no call does.
void Body::checkDefaults(const Function &function) {
  for (auto [param, type] : llvm::zip(function.decl.node->params(), function.params)) {
    if (!param[1] || function.decl.file->isLibrary)
      continue;
    auto scratch = emitWithRegions<ir::ScopeOp>(param);
    within(scratch.getRegion(), [&] { defaultArgument(scope, param[1], type); });
    scratch.erase();
  }
}

void Body::delegate(const Node &call) {
  if (!construct(call, *scope.owner, func.getBody()->getArgument(0), &call[2]))
    return;
  StringAttr target = cast<ir::CallOp>(func.getBody()->back()).getCalleeAttr().getAttr();
  StringAttr next = target;
  while (next && next != func.getSymNameAttr())
    next = program.delegates.lookup(next);
  if (next)
    typeError(call, "this constructor ends up calling itself");
  else
    program.delegates[func.getSymNameAttr()] = target;
}

void Body::constructorPrologue(const Node &at, const Node *first) {
  Class &owner = program.resolve(*scope.owner);
  Value object = func.getBody()->getArgument(0);
  if (first && (*first)[0].is(Kind::This))
    return delegate(*first);
  if (owner.base)
    construct(first ? *first : at, *owner.base, object, first ? &(*first)[2] : nullptr);
  else if (first && !(*first)[2].empty() && !owner.incomplete)
    error(ErrorCode::Type, *first, ir::spell(owner.type) + " extends no class");
  // The constructor's parameters must not hide fields from the initializers.
  Body fields(program, scope, func);
  fields.builder = builder;
  fields.declare(at, "this", object.getType(), object, nullptr, true);
  fields.initializeFields(owner.fields, object);
}

void Body::initializeFields(ArrayRef<Field> fields, Value object) {
  for (auto [index, field] : llvm::enumerate(fields))
    if (field.owner == scope.owner && (*field.node)[2] && field.type)
      if (Value value = checkAs((*field.node)[2], field.type))
        emit<ir::SetOp>(*field.node, field.home ? staticsObject(field.home, *field.node) : object,
                        field.home ? 0 : index, value);
}

void Body::emitFailure(const rt::Site &site, StringRef message) {
  Node at{.file = site.file.c_str(),
          .range = {site.line, site.column, site.endLine, site.endColumn}};
  builtin(at, "fail", builder.getNoneType(),
          {text(at, rt::nameOf(ErrorCode::Type)), text(at, message)});
  Value result;
  if (Type type = program.resultOf(func.getType()); !isVoid(type))
    result = constant(at, type, ir::isScalar(type) ? ir::numberAttr(type, 0) : mlir::Attribute());
  emit<ir::ReturnOp>(at, result);
}

void Body::emitDefaultConstructor() { constructorPrologue(scope.owner->node(), nullptr); }

void Body::emitStaticFields() {
  Class &owner = *scope.owner;
  initializeFields(owner.staticFields,
                   staticsObject(owner.staticsOp.getSymNameAttr(), owner.node()));
}

void Body::emitScript(ArrayRef<const Node *> statements, llvm::StringMap<Variable> *persistent) {
  session = persistent;
  for (const Node *node : statements)
    findAssignments(*node);
  for (StringRef name : assignments.keys())
    if (session && session->contains(name)) {
      (*session)[name].known = {};
      (*session)[name].exactClass = nullptr;
    }
  for (const Node *node : statements) {
    if (session && node == statements.back() && isExpression(*node) && !node->is(Kind::Assign) &&
        !node->is(Kind::Step))
      show(check(*node));
    else
      statement(*node);
  }
}

void Body::show(Operand result) {
  if (result.form == Operand::Void || result.failed())
    return;
  const Node &at = *result.node;
  Value value = force(std::move(result));
  if (!value)
    return;
  declare(at, lastValueName, value.getType(), value, nullptr, false);
  Type string = ir::StringType::get(&program.context);
  StringRef quotes = value.getType() == string ? "\"" : "";
  Value suffix = text(at, quotes.str() + " : " + ir::spell(value.getType()));
  SmallVector<Value> parts = {text(at, quotes), printable(Operand::of(at, value)), suffix};
  if (llvm::is_contained(parts, Value()))
    return;
  builtin(at, "stdout.println", builder.getNoneType(),
          isa<ir::HandleType>(value.getType()) ? builtin(at, "tensor.show", string, {value, suffix})
                                               : builtin(at, "string.concat", string, parts));
}

Type Body::emitForType(const Node &expression, llvm::StringMap<Variable> &persistent) {
  session = &persistent;
  Operand result = check(expression);
  if (result.form == Operand::Void)
    return builder.getNoneType();
  Value value = force(std::move(result));
  return value ? value.getType() : Type();
}

void Body::emitEntry(const Function &function, bool print) {
  static const std::string library(rt::libraryPrefix);
  static const Node nowhere{.file = library.c_str()};
  SmallVector<Value> arguments;
  if (function.type.getNumInputs())
    arguments.push_back(builtin(nowhere, "system.args", function.type.getInput(0), {}));
  Operand result = emitDirectCall(nowhere, function.symbol, arguments);
  if (Value value = result.value ? printable(std::move(result)) : Value())
    builtin(nowhere, print ? "stdout.println" : "system.exit", builder.getNoneType(), value);
}

bool Body::sequence(const Node &node) {
  bool reachesEnd = true;
  for (const Node &child : node)
    reachesEnd = statement(child) && reachesEnd;
  return reachesEnd;
}

bool Body::inRegion(mlir::Region &region, const Node &node) {
  Block block(*this, node.is(Kind::Block) ? node : Node{.range = blockRange});
  return within(region, [&] { return node.is(Kind::Block) ? sequence(node) : statement(node); });
}

bool Body::statement(const Node &node) {
  switch (node.kind) {
  case Kind::None:
  case Kind::List:
    return sequence(node);
  case Kind::Block:
    return inRegion(emitWithRegions<ir::ScopeOp>(node).getRegion(), node);
  case Kind::If: {
    Value condition = checkAs(node[0], builder.getI1Type());
    auto branch = emitWithRegions<ir::IfOp>(node[0], condition ? condition : truth(node, true));
    bool thenEnds = inRegion(branch.getThenRegion(), node[1]);
    return inRegion(branch.getElseRegion(), node[2]) || thenEnds;
  }
  case Kind::Loop: {
    Block block(*this, node);
    return within(emitWithRegions<ir::ScopeOp>(node).getRegion(), [&] { return loop(node); });
  }
  case Kind::ForEach:
    within(emitWithRegions<ir::ScopeOp>(node).getRegion(), [&] { forEach(node); });
    return true;
  case Kind::Return:
    returnStatement(node);
    return false;
  case Kind::Break:
  case Kind::Continue:
    if (loops.empty()) {
      error(ErrorCode::Syntax, node, "this is not inside a loop");
      return true;
    }
    (node.is(Kind::Break) ? loops.back().broken : loops.back().continued) = true;
    node.is(Kind::Break) ? emit<ir::BreakOp>(node).getOperation() : emit<ir::ContinueOp>(node);
    return false;
  case Kind::Assert:
    assertion(node);
    return true;
  case Kind::Try:
    return attempt(node);
  case Kind::Unpack:
    unpack(node[0], check(node[1]));
    return true;
  case Kind::Local:
    local(node);
    return true;
  default:
    if (Operand result = check(node); result.form > Operand::TypeName)
      force(std::move(result));
    return true;
  }
}

bool Body::loop(const Node &node) {
  statement(node[0]);
  const Node &test = node[1];
  auto op = emitWithRegions<ir::LoopOp>(test ? test : node, node.has(ast::BodyFirst));
  within(op.getTest(), [&] {
    Value condition = test ? checkAs(test, builder.getI1Type()) : Value();
    emit<ir::ConditionOp>(node, condition ? condition : truth(node, true));
  });
  loops.emplace_back();
  bool bodyEnds = inRegion(op.getAction(), node[3]);
  Loop exits = loops.pop_back_val();
  inRegion(op.getStep(), node[2]);
  bool endless = !test || (test.is(Kind::Boolean) && test.text == "true");
  return exits.broken || (!endless && (bodyEnds || exits.continued || !node.has(ast::BodyFirst)));
}

void Body::forEach(const Node &node) {
  bool inferred = node[0].text == "var";
  Type type = inferred ? Type() : program.resolveType(scope, node[0]);
  Operand source = check(node[1]);
  Value array = source.form == Operand::List && type
                    ? convert(source, ir::ArrayType::get(&program.context, type))
                    : force(source);
  auto arrayType = array ? dyn_cast<ir::ArrayType>(array.getType()) : nullptr;
  if (array && !arrayType)
    typeError(node[1], "a for loop runs over an array, not " + ir::spell(array.getType()));

  Block block(*this, Node{.range = node[2].is(Kind::Block) ? node[2].range : blockRange});
  countUpTo(node[1], arrayType ? emit<ir::CountOp>(node[1], array) : integer(node, 0),
            [&](Value index) {
              Operand item =
                  Operand::of(node, arrayType ? emit<ir::ItemOp>(node, array, index) : Value());
              Value value = inferred ? item.value : convert(item, type);
              declare(node, node.text, value ? value.getType() : type, value, nullptr, false);
              loops.emplace_back();
              inRegion(*builder.getInsertionBlock()->getParent(), node[2]);
              loops.pop_back();
            });
}

void Body::countUpTo(const Node &at, Value count, llvm::function_ref<void(Value)> emitTurn) {
  Type index = builder.getI64Type();
  Value position = emit<ir::VarOp>(at, ir::VarType::get(&program.context, index));
  auto op = emitWithRegions<ir::LoopOp>(at, false);
  auto current = [&] { return emit<ir::ReadOp>(at, position); };
  within(op.getTest(), [&] {
    emit<ir::ConditionOp>(at, map(at, ir::MapKind::Lt, builder.getI1Type(), {current(), count}));
  });
  within(op.getStep(), [&] {
    emit<ir::WriteOp>(at, position, map(at, ir::MapKind::Add, index, {current(), integer(at, 1)}));
  });
  within(op.getAction(), [&] { emitTurn(current()); });
}

void Body::local(const Node &node) {
  bool inferred = node[0].text == "var" && node[1];
  Type type = inferred ? Type() : program.resolveType(scope, node[0]);
  Operand initial = node[1] ? check(node[1], type) : Operand();
  if (initial.form == Operand::Recipe && (inferred || llvm::isa_and_present<FunctionType>(type)))
    initial = cook(std::move(initial), expectationFor(type));
  Operand origin{.exactClass = initial.exactClass, .known = initial.known};
  Value value = inferred ? force(std::move(initial)) : convert(std::move(initial), type);
  // A function that failed to check must not make each use of the variable an error too.
  if (inferred || (node[1] && !value && llvm::isa_and_present<FunctionType>(type)))
    type = value ? value.getType() : Type();
  declare(node, node.text, type, value, &origin, false);
}

void Body::returnStatement(const Node &node) {
  emitReturn(node,
             node[0] ? check(node[0], resultType) : Operand{.form = Operand::Void, .node = &node});
}

void Body::emitReturn(const Node &at, Operand value) {
  if (!resultType) {
    if (value.form == Operand::Recipe)
      value = cook(std::move(value), {});
    returns.emplace_back(emitWithRegions<ir::ScopeOp>(at), std::move(value));
  } else if (isVoid(resultType) && value.form == Operand::Void) {
    emit<ir::ReturnOp>(at, Value());
  } else if (isVoid(resultType) && !value.failed()) {
    typeError(*value.node, "this function returns nothing");
  } else if (Value result = convert(std::move(value), resultType)) {
    emit<ir::ReturnOp>(at, result);
  }
}

bool Body::attempt(const Node &node) {
  if (node[1].text != "Error" || !node[1].empty())
    typeError(node[1], "what is caught is always an Error", "tell errors apart by their code");
  auto op = emitWithRegions<ir::TryOp>(node[0]);
  bool bodyEnds = inRegion(op.getAttempt(), node[0]);
  Block block(*this, node[2]);
  return within(op.getHandler(), [&] {
    Type string = ir::StringType::get(&program.context);
    Class &error = program.realize(program.coreClass("Error"));
    SmallVector<Value> fields = {builtin(node, "error.code", string, {}),
                                 builtin(node, "error.message", string, {})};
    declare(node, node.text, error.type,
            emit<ir::NewOp>(node, error.type, error.type.getSymbol().strref(), fields), nullptr,
            false);
    return sequence(node[2]) || bodyEnds;
  });
}

void Body::emitRule(const Node &annotation, unsigned bound) {
  ArrayRef<mlir::BlockArgument> arguments = func.getBody()->getArguments();
  if (bound)
    declare(annotation, "this", arguments[0].getType(), arguments[0], nullptr, true);
  Operand rule = check(annotation[1]);
  if (rule.form == Operand::Recipe)
    rule = cook(std::move(rule),
                {SmallVector<Type>(func.getType().getInputs().drop_front(bound)), resultType});
  else if (!rule.failed())
    rule = refuseUnknownFunction(annotation[1], "@Pullback", rule);
  if (rule.failed())
    return;
  SmallVector<Value> values(rule.captures.begin(), rule.captures.end());
  llvm::append_range(values, arguments.drop_front(bound));
  FunctionType wanted =
      program.functionType(func.getType().getInputs().drop_front(bound), resultType);
  if (program.typeOf(rule.known) == wanted)
    emitReturn(annotation, emitDirectCall(annotation, rule.known.symbol, values));
  else
    typeError(annotation[1], "this rule must have the type " + ir::spell(wanted));
}

void Body::assertion(const Node &node) {
  failUnless(node, checkAs(node[0], builder.getI1Type()), "ASSERT",
             [&] { return node[1] ? printable(check(node[1])) : text(node, "assertion failed"); });
}

} // namespace oblea::check
