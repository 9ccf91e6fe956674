// Checks one function's body and emits it.
#pragma once

#include "frontend/check/Operand.h"
#include "frontend/check/Program.h"

namespace oblea::check {

/// A call that has found its declaration.
struct Match {
  Candidate decl;
  Bindings bindings;
  SmallVector<Type> params;
  /// For each parameter, the position of its argument, or -1.
  SmallVector<int> order;
};

/// A call of a function value, checked but not yet emitted.
struct Invocation {
  /// If the code is not known, the first value is the closure.
  Known known;
  FunctionType type;
  SmallVector<Value> values;
};

/// What a lambda or a function reference may learn from its context.
struct Expectation {
  std::optional<SmallVector<Type>> params;
  Type result;
};

class Body {
public:
  Body(Program &program, Scope scope, ir::FuncOp func, Body *enclosing = nullptr);

  // Statements.cpp

  void emitFunction(const Function &function);
  void emitStaticFields();
  void emitDefaultConstructor();
  /// A body that only raises a `TYPE` error.
  void emitFailure(const rt::Site &site, StringRef message);
  /// With `session`, top-level variables outlive the script, and a last expression is shown.
  void emitScript(ArrayRef<const Node *> statements, llvm::StringMap<Variable> *session = nullptr);
  /// Calls `function`, and prints its result or makes that the exit code.
  void emitEntry(const Function &function, bool print);
  /// Calls the rule that a `@Pullback` annotation names. The first `bound` parameters are `this`.
  void emitRule(const Node &annotation, unsigned bound);
  /// These two are in Exports.cpp. The first calls `symbol` with `count` fields of the one
  /// parameter, and then the default values of `function`, which may be null. A constructor
  /// gets a new object of `created` first.
  void emitFieldEntry(StringAttr symbol, const Function *function, size_t count, Class *created);
  /// `call` is a declaration, whose parameters stand for the arguments as in
  /// `Frontend::instantiate`, and whose result type has the type arguments.
  std::optional<Match> matchFromOutside(const Node &at, ArrayRef<Candidate> candidates,
                                        const Node &call, std::string &problem);
  Type emitForType(const Node &expression, llvm::StringMap<Variable> &session);

private:
  friend class Matcher;

  /// Something that can be assigned to: a variable, a field, or an item.
  struct Place {
    Type type;
    const Variable *variable = nullptr;
    Value object;
    Value index;
    uint64_t field = 0;
  };

  /// What the indices of a tensor pick.
  struct Selection {
    /// After the slices, and any integers among them.
    Value view;
    /// If there are only integers.
    SmallVector<Value> element;
    /// With tensors as indices: positions in `count` axes from `axis` on, or one mask over them.
    Value positions;
    Value mask;
    Value axis;
    Value count;
  };

  /// Declares variables until it goes.
  class Block {
  public:
    Block(Body &body, const Node &node);
    Block(const Block &) = delete;
    Block &operator=(const Block &) = delete;
    ~Block();

  private:
    Body &body;
    size_t mark;
    ast::Range outerRange;
  };

  struct Loop {
    bool broken = false;
    bool continued = false;
  };

  /// Returns whether control can reach its end.
  bool statement(const Node &node);
  bool sequence(const Node &node);
  bool inRegion(mlir::Region &region, const Node &node);
  bool loop(const Node &node);
  void forEach(const Node &node);
  void countUpTo(const Node &at, Value count, llvm::function_ref<void(Value)> emitTurn);
  void local(const Node &node);
  void returnStatement(const Node &node);
  void emitReturn(const Node &at, Operand value);
  bool attempt(const Node &node);
  void assertion(const Node &node);
  void finishBody(const Node &declaration, bool reachesEnd);
  void checkDefaults(const Function &function);
  void delegate(const Node &call);
  void constructorPrologue(const Node &at, const Node *first);
  void initializeFields(ArrayRef<Field> fields, Value object);
  void show(Operand result);

  // Names.cpp

  void findAssignments(const Node &node);
  bool isReassigned(const Node &declaration) const;
  void declare(const Node &at, StringRef name, Type type, Value initial, const Operand *origin,
               bool isParameter);
  const Variable *findVariable(StringRef name, const Node &at);
  Operand read(const Variable &variable, const Node &at);
  Operand name(const Node &node, bool isCalled = false);
  Operand self(const Node &at);
  Operand select(const Node &node);
  Operand member(Operand object, const Node &node);
  std::optional<Place> findField(Class &owner, const Operand *object, const Node &node,
                                 bool writing);
  std::optional<Place> place(const Node &node);
  Operand load(const Place &place, const Node &at);
  void store(const Place &place, Value value, const Node &at);
  Value staticsObject(StringAttr symbol, const Node &at);
  bool mayAccess(const Node &member, const Class *owner, const Node &at);
  Operand unknownMember(const Node &node, Class &owner, const Twine &of);

  // Expressions.cpp

  /// `hint` is the type that the context would like, if it has one.
  Operand check(const Node &node, Type hint = {});
  /// As `check`, but a type's name is no error.
  Operand checkOrType(const Node &node, Type hint = {});
  Operand literal(const Node &node, bool negate);
  Operand conditional(const Node &node, Type hint);
  Operand castTo(const Node &node, const Node &typeNode, const Node &operand);
  Value isInstance(const Node &at, Value object, Type type);
  Operand instanceOf(const Node &node);
  Operand newArray(const Node &node);
  /// An array of arrays, with a count for each level.
  Value zeros(const Node &at, Type type, ArrayRef<Value> counts);
  Operand assign(const Node &node);
  /// `node` gives the operator, and `value` the right side for a hint.
  Operand assignTo(const Node &node, const Node &target, llvm::function_ref<Operand(Type)> value);
  Value constant(const Node &at, Type type, mlir::Attribute value);
  Value text(const Node &at, StringRef content);
  Value integer(const Node &at, int64_t value);
  Value truth(const Node &at, bool value);
  Value builtin(const Node &at, StringRef name, Type result, mlir::ValueRange arguments);
  void failUnless(const Node &at, Value condition, StringRef code,
                  llvm::function_ref<Value()> message);

  // Subscripts.cpp

  Operand subscript(const Node &node);
  /// Of an array or a tuple.
  std::optional<Place> item(const Node &node, Value holder);
  /// An index that is neither a slice, `...` nor `null`, as an int64 or a tensor.
  Value position(const Node &node);
  Value slice(const Node &node, Value tensor, Value axis);
  std::optional<Selection> selection(const Node &node, Value tensor);
  Operand readSelection(const Node &at, const Selection &picked);
  Operand writeSelection(const Node &node, const Node &target, Selection picked, Operand value);

  // Tuples.cpp

  Value buildTuple(Operand tuple, Type type);
  /// The items of a tuple or a `GradResult`, for a pattern. They are errors if that does not fit.
  std::vector<Operand> takeApart(const Node &pattern, Operand whole);
  void unpack(const Node &pattern, Operand whole);

  // Operators.cpp

  Operand unary(const Node &node, Type hint);
  Operand binary(const Node &node, Type hint);
  Operand shortCircuit(const Node &node, Operand left);
  Operand combine(const Node &node, StringRef op, Operand left, Operand right, Type hint = {});
  Operand combineTensors(const Node &node, StringRef op, StringRef method, Operand left,
                         Operand right);
  Operand power(const Node &node, Operand base, Operand exponent, Type hint);
  Operand compareReferences(const Node &node, StringRef op, Operand left, Operand right);
  Operand mismatch(const Node &node, StringRef op, const Operand &left, const Operand &right);
  Value map(const Node &at, ir::MapKind kind, Type type, mlir::ValueRange inputs);

  // Conversions.cpp

  /// The type that it takes without a context; null if there is none.
  Type naturalType(const Operand &operand);
  /// The narrowest type that all of them convert to, or null.
  Type commonType(ArrayRef<Operand> operands);
  std::string describe(const Operand &operand);
  /// How far from exact the implicit conversion is, or -1 if there is none.
  int conversionCost(const Operand &operand, Type type);
  /// These return null after an error.
  Value convert(Operand operand, Type type);
  Value force(Operand operand);
  Operand refuseQuotient(const Operand &quotient);
  Value checkAs(const Node &node, Type type) { return convert(check(node, type), type); }
  /// The value to print for an operand: itself, or what its `toString` returns.
  Value printable(Operand operand);
  Value printableBySubclass(const Node &at, Value object);
  Value buildArray(Operand list, ir::ArrayType type);
  /// A long list of string literals, as one text to split when it runs; else null.
  Value buildWords(const Operand &list, ir::ArrayType type);
  Value buildChoice(Operand choice, Type type);
  void explainMismatch(Diagnostic &diagnostic, const Operand &operand, Type type);

  // Calls.cpp

  Operand call(const Node &node, Type hint);
  Operand callByName(const Node &node, Type hint);
  Operand callMember(const Node &node, Type hint);
  /// Nothing unless the scalar has such a method.
  std::optional<Operand> callOnScalar(const Node &node, const Operand &scalar, Type hint);
  /// Calls a static function of a class that is always in scope.
  Operand callLibrary(const Node &at, StringRef owner, StringRef name,
                      std::vector<Operand> arguments);
  Operand callValue(const Node &node, Operand callee);
  /// The first `skipped` of the node's arguments are not the function's.
  std::optional<Invocation> invocation(const Node &node, Operand callee, size_t skipped = 0);
  Operand callCandidates(const Node &node, ArrayRef<Candidate> candidates,
                         std::vector<Operand> leading, const Operand *receiver, Type hint);
  Operand newObject(const Node &node, Type hint);
  bool construct(const Node &at, Class &of, Value object, const Node *list);
  bool construct(const Node &at, Class &of, Value object, std::vector<Operand> arguments);
  std::optional<SmallVector<Type>> typeArguments(const Node &list);
  Operand argument(const Node &node, Type hint);
  /// Puts the named arguments of a function value in the places of their parameters.
  bool sortArguments(const Node &at, std::vector<Operand> &arguments, Known callee,
                     FunctionType type);
  void refuseCount(const Node &at, FunctionType type, size_t given);
  void appendArguments(std::vector<Operand> &operands, const Node &list,
                       ArrayRef<Candidate> candidates);
  /// With `problem`, a failure is stored there instead of being reported.
  std::optional<Match> resolveCall(const Node &at, ArrayRef<Candidate> candidates,
                                   ArrayRef<Type> typeArgs, std::vector<Operand> &arguments,
                                   Type hint, std::string *problem = nullptr);
  Operand emitCall(const Node &at, const Match &match, std::vector<Operand> given,
                   const Operand *receiver);
  Value defaultArgument(const Scope &declaration, const Node &value, Type type);
  Operand emitBuiltinCall(const Node &at, const Match &match, std::vector<Operand> arguments);
  Operand emitDirectCall(const Node &at, StringAttr symbol, mlir::ValueRange arguments);
  Operand resultOf(const Node &at, Operation *call);

  // Inspection.cpp

  /// Nothing unless the call is to `Runtime.prepare` or `Tree.unreached`.
  std::optional<Operand> inspection(const Node &node, const Class *owner);

  // Lambdas.cpp

  Operand reference(const Node &node);
  Operand transform(const Node &node, TransformRequest request, Type hint);
  Operand transformCode(Operand code, const TransformRequest &request);
  Operand refuseUnknownFunction(const Node &at, StringRef taker, const Operand &operand);
  bool needsContext(const Operand &recipe);
  Expectation expectationFor(Type type);
  /// Turns a `Recipe` into `Code`, or into an error.
  Operand cook(Operand recipe, Expectation expected);
  Operand cookLambda(const Node &node, const Expectation &expected);
  Operand cookReference(const Operand &recipe, const Expectation &expected);
  /// Makes a function of `params`, whose body `emit` provides; it returns whether its end is
  /// reached. A session may call it again later, on a body that has no enclosing one.
  using EmitClosure = std::function<bool(Body &, ArrayRef<Value>)>;
  Operand closureOver(const Node &at, ArrayRef<Type> params, Type result, const EmitClosure &emit);
  /// For emitting this lambda again, with the captures that it has now.
  BodySource sourceOfLambda(const Node &at, const EmitClosure &emit);
  /// The candidates of a reference without a receiver, as this body's scope has them now.
  SmallVector<Candidate> lookUpAgain(const Operand &recipe);
  void settleResultType(const Node &at);
  Value capture(Value outer);

  Diagnostic &error(ErrorCode code, const Node &at, const Twine &message) {
    return program.error(scope, code, at, message);
  }
  Operand typeError(const Node &at, const Twine &message, StringRef advice = "");
  Location locate(const Node &node) const { return program.locate(node); }
  template <typename Op, typename... Args> Op emit(const Node &at, Args &&...args) {
    return Op::create(builder, locate(at), std::forward<Args>(args)...);
  }
  /// Emits an op and gives each of its regions a block.
  template <typename Op, typename... Args> Op emitWithRegions(const Node &at, Args &&...args) {
    Op op = emit<Op>(at, std::forward<Args>(args)...);
    for (mlir::Region &region : op->getRegions())
      region.emplaceBlock();
    return op;
  }
  template <typename Emit> auto within(mlir::Region &region, Emit emitInside) {
    mlir::OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(&region.front());
    return emitInside();
  }

  Program &program;
  Scope scope;
  ir::FuncOp func;
  Body *enclosing;
  mlir::OpBuilder builder;
  /// Null while a lambda's result type is being inferred; its returns wait in `returns`.
  Type resultType;
  std::vector<std::pair<ir::ScopeOp, Operand>> returns;
  bool inConstructor = false;
  /// Set when a session emits such a lambda again, without the script around it.
  bool isLambdaAtPrompt = false;
  SmallVector<Loop> loops;

  llvm::StringMap<Variable> variables;
  SmallVector<StringRef> declared;
  llvm::StringMap<Variable> captured;
  SmallVector<Value> capturedValues;
  llvm::StringMap<Variable> *session = nullptr;
  unsigned blockDepth = 0;
  ast::Range blockRange = {0, 0, std::numeric_limits<uint32_t>::max(), 0};
  llvm::StringMap<SmallVector<std::pair<uint32_t, uint32_t>, 1>> assignments;
};

} // namespace oblea::check
