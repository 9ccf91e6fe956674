#include "passes/legality/Legality.h"

#include "passes/legality/DataFlow.h"
#include "passes/legality/Fusibility.h"
#include "llvm/ADT/StringMap.h"

namespace oblea {
namespace {

using ir::TransformKind;
using legality::Facts;
using mlir::StringAttr;
using rt::ErrorCode;

/// Which restrictions bind. Each transform is checked under its own, so a nested one adds none.
enum class Rules : uint8_t { Fused, Differentiated, Planned };

/// Beyond this many combinations of argument facts, a function is checked without any.
constexpr unsigned mostContexts = 32;
constexpr size_t mostCallsShown = 8;

struct Fault {
  ErrorCode code;
  std::string message;
  std::string advice;
};

Fault notFusible(Refusal refusal) {
  return {ErrorCode::NotFusible, std::move(refusal.message), std::move(refusal.advice)};
}

/// What a caller needs to know about a function.
struct Summary {
  Facts result;
  /// The first fault in library code, which becomes that of each user's call that reaches it.
  std::optional<Fault> fault;
};

bool isFloatRemainder(Operation *op) {
  if (auto map = dyn_cast<ir::MapOp>(op))
    return map.getKind() == ir::MapKind::Rem && isa<mlir::FloatType>(map.getType());
  auto builtin = dyn_cast<ir::BuiltinOp>(op);
  if (!builtin || builtin.getBuiltin() != "map.rem" || !builtin.getResult())
    return false;
  auto tensor = dyn_cast<ir::HandleType>(builtin.getResult().getType());
  return tensor && isa<mlir::FloatType>(tensor.getElement());
}

/// For an op that calls no function of the module.
Facts resultFacts(Operation *op, ArrayRef<Facts> operands) {
  if (isa<ir::StaticsOp>(op))
    return {.local = false};
  if (isa<ir::GetOp, ir::RetypeOp>(op))
    return {.local = operands[0].local};
  bool data = llvm::any_of(operands, [](Facts facts) { return facts.data; });
  if (isa<ir::ItemOp>(op))
    return {data, operands[0].local};
  if (auto builtin = dyn_cast<ir::BuiltinOp>(op))
    data = data || llvm::is_contained({"tensor.get", "tensor.getAt", "tensor.flatGet"},
                                      builtin.getBuiltin());
  return {.data = data};
}

class Checker {
public:
  Checker(mlir::SymbolTable &symbols, Diagnostics &errors)
      : symbols(symbols), errors(errors), fusibility(symbols) {}

  void check(ir::TransformOp transform) {
    root = transform;
    TransformKind kind = transform.getKind();
    Rules rules = kind == TransformKind::Fuse ? Rules::Fused
                  : ir::isDerivative(kind)    ? Rules::Differentiated
                                              : Rules::Planned;
    Operation *target = symbols.lookup(transform.getTargetAttr().getAttr());
    SmallVector<Facts> arguments(target ? ir::signatureOf(target).getNumInputs() : 0,
                                 Facts{.local = false});
    if (std::optional<Fault> fault =
            summarize(transform.getTargetAttr().getAttr(), rules, arguments).fault)
      report(transform, *fault);
    if (kind == TransformKind::Fuse)
      checkWholeBody(transform.getTargetAttr().getAttr());
  }

private:
  Summary summarize(StringAttr symbol, Rules rules, ArrayRef<Facts> arguments) {
    Operation *callee = symbols.lookup(symbol);
    if (auto function = dyn_cast_or_null<ir::FuncOp>(callee))
      return summarize(function, rules, arguments);
    auto transform = dyn_cast_or_null<ir::TransformOp>(callee);
    if (!transform)
      return {};
    TransformKind kind = transform.getKind();
    if (kind == TransformKind::Unreached)
      return {.fault =
                  Fault{rules == Rules::Fused ? ErrorCode::NotFusible : ErrorCode::UnsupportedBody,
                        "Tree.unreached is not possible inside a transformed function",
                        "ask before the call, and pass the names"}};
    if (kind == TransformKind::Eager && rules == Rules::Fused)
      if (std::optional<Refusal> refusal = fusibility.ofOperation(transform))
        return {{.data = true}, notFusible(*refusal)};
    SmallVector<Facts> withoutPolicy;
    if (kind == TransformKind::Autocast && !arguments.empty()) {
      withoutPolicy.assign(arguments);
      withoutPolicy.erase(withoutPolicy.begin() + transform.getBound() - 1);
      arguments = withoutPolicy;
    }
    if (kind == TransformKind::Pullback && rules == Rules::Differentiated)
      summarize(transform.getRuleAttr().getAttr(), Rules::Planned, {});
    if ((kind == TransformKind::NoGrad || kind == TransformKind::Pullback) &&
        rules == Rules::Differentiated)
      rules = Rules::Planned;
    // A library operation's loops are none of the user's: the specializer judges its operands.
    if (kind == TransformKind::Eager)
      arguments = {};
    Summary summary = summarize(transform.getTargetAttr().getAttr(), rules, arguments);
    if (kind == TransformKind::Eager)
      summary.result = {.data = true};
    else if (ir::isDerivative(kind) || kind == TransformKind::Vmap ||
             kind == TransformKind::VmapAxes)
      summary.result = {};
    return summary;
  }

  Summary summarize(ir::FuncOp function, Rules rules, ArrayRef<Facts> arguments) {
    llvm::StringMap<Summary> &known = summaries[{function, rules}];
    std::string context;
    for (Facts facts : arguments)
      context += static_cast<char>('0' + facts.data + 2 * facts.local);
    if (known.size() >= mostContexts && !known.contains(context)) {
      arguments = {};
      context.clear();
    }
    // A recursive call finds this entry while it is still blank.
    auto [entry, fresh] = known.try_emplace(context);
    Summary &kept = entry->second;
    if (!fresh)
      return kept;
    if (!rt::checkStack())
      return {.fault = Fault{ErrorCode::Limit,
                             "calls nest too deeply inside this transformed function"}};

    Summary summary;
    auto blame = [&](Operation *op, std::optional<Fault> fault) {
      if (fault && !ir::isInLibrary(op))
        report(op, *fault);
      else if (!summary.fault)
        summary.fault = std::move(fault);
    };
    auto visit = [&](Operation *op, ArrayRef<Facts> operands) {
      Summary effect = examine(op, rules, operands);
      blame(op, std::move(effect.fault));
      return effect.result;
    };
    auto loopOnData = [&](ir::LoopOp loop, bool endless) {
      if (rules != Rules::Fused)
        return;
      blame(loop, Fault{ErrorCode::UnsupportedBody,
                        std::string(endless ? "every exit of this loop" : "this loop's condition") +
                            " depends on data (a float, or something read from a tensor), so it "
                            "cannot be fused",
                        "bound it by an integer and leave it early with 'break', or use Jit"});
    };
    summary.result = legality::traceFlow(function, arguments, {visit, loopOnData});
    return kept = std::move(summary);
  }

  Summary examine(Operation *op, Rules rules, ArrayRef<Facts> operands) {
    if (StringAttr callee = calleeOf(op)) {
      calls.push_back(op);
      Summary summary = summarize(callee, rules, operands);
      calls.pop_back();
      return summary;
    }
    if (isa<ir::DispatchOp>(op))
      return {.fault = faultOf(op, rules, operands)};
    return {resultFacts(op, operands), faultOf(op, rules, operands)};
  }

  /// For an op that calls no known function.
  static std::optional<Fault> faultOf(Operation *op, Rules rules, ArrayRef<Facts> operands) {
    if (auto builtin = dyn_cast<ir::BuiltinOp>(op); builtin && builtin.getEffect()) {
      if (rules == Rules::Fused)
        return notFusible(Fusibility::ofEffect(builtin));
      if (setsElement(builtin))
        return std::nullopt;
      return Fault{ErrorCode::UnsupportedBody,
                   builtin.getEffect()->str() + " is not possible inside a transformed function",
                   adviceOnEffect(builtin).str()};
    }
    if (isa<ir::TryOp>(op))
      return Fault{rules == Rules::Fused ? ErrorCode::NotFusible : ErrorCode::UnsupportedBody,
                   "'try' is not possible inside a transformed function",
                   "put it around the call; a call that fails has changed no argument"};
    if (rules == Rules::Differentiated && isFloatRemainder(op))
      return Fault{
          ErrorCode::UnsupportedBody, "'%' on floats has no derivative",
          "use remainder(a, b), which has the sign of b, or move it into a @NoGrad function"};
    if (rules != Rules::Fused)
      return std::nullopt;
    if (isa<ir::SetOp, ir::SetItemOp>(op) && !operands[0].local)
      return notFusible(Fusibility::ofWrite(isa<ir::SetItemOp>(op)));
    auto dispatch = dyn_cast<ir::DispatchOp>(op);
    if (!dispatch)
      return std::nullopt;
    if (dispatch.getSelector() == ir::applySelector)
      return Fault{
          ErrorCode::NotSpecializable,
          "Fuse must know what it calls, and this function is chosen at run time",
          "call a function by its name or through a local that is never reassigned, or use Jit"};
    return Fault{
        ErrorCode::NotSpecializable,
        "Fuse must know what it calls, and '" + dispatch.getSelector().split('(').first.str() +
            "' depends on the run-time class of this " + ir::spell(op->getOperand(0).getType()),
        "give the object the type of a class whose method nothing overrides, or use Jit"};
  }

  /// Null unless the op is a call, or a dispatch that can reach only one function.
  StringAttr calleeOf(Operation *op) {
    if (auto call = dyn_cast<ir::CallOp>(op))
      return call.getCalleeAttr().getAttr();
    auto dispatch = dyn_cast<ir::DispatchOp>(op);
    auto receiver = dispatch ? dyn_cast<ir::ObjectType>(op->getOperand(0).getType()) : nullptr;
    if (!receiver)
      return {};
    auto [entry, fresh] =
        soleTargets.try_emplace({receiver.getSymbol(), dispatch.getSelectorAttr()});
    if (fresh)
      entry->second = soleImplementation(receiver.getSymbol(), dispatch.getSelectorAttr());
    return entry->second;
  }

  StringAttr soleImplementation(StringAttr className, StringAttr selector) {
    auto declared = symbols.lookup<ir::ClassOp>(className);
    auto method =
        declared ? declared.getMethods().getAs<mlir::FlatSymbolRefAttr>(selector) : nullptr;
    if (!method)
      return {};
    if (subclasses.empty())
      for (ir::ClassOp subclass : symbols.getOp()->getRegion(0).getOps<ir::ClassOp>())
        for (mlir::Attribute supertype : subclass.getSupertypes())
          subclasses[supertype].push_back(subclass);
    bool inherited = llvm::all_of(subclasses[className], [&](ir::ClassOp subclass) {
      return subclass.getMethods().get(selector) == method;
    });
    return inherited ? method.getAttr() : nullptr;
  }

  /// Follows the function's one result through calls that hand it on unchanged.
  void checkWholeBody(StringAttr symbol) {
    DenseSet<StringAttr> seen;
    while (symbol && seen.insert(symbol).second) {
      Operation *callee = symbols.lookup(symbol);
      if (auto transform = dyn_cast_or_null<ir::TransformOp>(callee)) {
        bool keepsResult =
            transform.getType().getResults() == resultsOf(transform.getTargetAttr().getAttr());
        symbol = keepsResult ? transform.getTargetAttr().getAttr() : nullptr;
        continue;
      }
      auto function = dyn_cast_or_null<ir::FuncOp>(callee);
      if (function && function.getNotAlone()) {
        while (!calls.empty() && ir::isInLibrary(calls.back()))
          calls.pop_back();
        report(calls.empty() ? root.getOperation() : calls.pop_back_val(),
               {ErrorCode::NotFusible,
                "'" + function.getDisplay().str() + "' cannot be all that a fused function does",
                "call it without Fuse, or use it inside an elementwise expression, as in t / "
                "t.std()"});
        break;
      }
      Operation *source = function ? soleResultOf(function) : nullptr;
      symbol = source ? calleeOf(source) : nullptr;
      calls.push_back(source);
    }
    calls.clear();
  }

  ArrayRef<Type> resultsOf(StringAttr symbol) {
    Operation *callee = symbols.lookup(symbol);
    return callee ? ir::signatureOf(callee).getResults() : ArrayRef<Type>();
  }

  /// The op that computes what every `return` gives, if there is one.
  static Operation *soleResultOf(ir::FuncOp function) {
    SmallVector<Value> results;
    function.walk([&](ir::ReturnOp exit) { results.push_back(exit.getValue()); });
    bool isSole = !results.empty() && results[0] && llvm::all_equal(results);
    return isSole ? results[0].getDefiningOp() : nullptr;
  }

  void report(Operation *culprit, const Fault &fault) {
    // By position, so that all instantiations of a generic function count as one.
    if (!reported.insert(culprit->getLoc()).second)
      return;
    Diagnostic diagnostic{fault.code, fault.message, ir::siteOf(culprit)};
    size_t depth = 0;
    for (Operation *call : llvm::reverse(calls))
      if (!ir::isInLibrary(call) && ++depth <= mostCallsShown)
        diagnostic.note("called from " + ir::siteOf(call).function, ir::siteOf(call));
    if (depth > mostCallsShown)
      diagnostic.note(std::to_string(depth - mostCallsShown) + " more calls are not shown");
    if (culprit != root && !ir::isInLibrary(root.getLoc()))
      diagnostic.note(ir::nameOf(root.getKind()).str() + " is asked for", ir::siteOf(root));
    if (!fault.advice.empty())
      diagnostic.note(fault.advice);
    errors.push_back(std::move(diagnostic));
  }

  mlir::SymbolTable &symbols;
  Diagnostics &errors;
  Fusibility fusibility;
  ir::TransformOp root;
  /// From the root's function down to the one being checked.
  SmallVector<Operation *> calls;
  /// Entries keep their address while others are added.
  std::map<std::pair<Operation *, Rules>, llvm::StringMap<Summary>> summaries;
  DenseMap<std::pair<StringAttr, StringAttr>, StringAttr> soleTargets;
  DenseMap<mlir::Attribute, SmallVector<ir::ClassOp>> subclasses;
  DenseSet<Location> reported;
};

} // namespace

void checkTransforms(mlir::SymbolTable &symbols, ArrayRef<ir::TransformOp> transforms,
                     Diagnostics &errors) {
  Checker checker(symbols, errors);
  // Fuse goes first, so that its error is the one reported where several transforms object.
  for (ir::TransformOp transform : transforms)
    if (transform.getKind() == TransformKind::Fuse)
      checker.check(transform);
  for (ir::TransformOp transform : transforms)
    if (TransformKind kind = transform.getKind();
        kind != TransformKind::Fuse && kind != TransformKind::Eager && !ir::onlySteers(kind))
      checker.check(transform);
}

} // namespace oblea
