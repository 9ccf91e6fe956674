#include "passes/legality/LostWrites.h"

#include "passes/rules/Rules.h"
#include "runtime/system/Stack.h"

namespace oblea {
namespace {

using ir::TransformKind;

bool isView(StringRef builtin) {
  // A write to a broadcast is an error of its own.
  const ViewPrimitive *view = findViewPrimitive(builtin);
  return view ? view->write != nullptr : builtin == "tensor.slice" || builtin == "tensor.index";
}

class Checker {
public:
  explicit Checker(mlir::SymbolTable &symbols) : symbols(symbols) {}

  /// Whether all that the op does is to write to its first operand.
  bool isWrite(Operation *op) {
    if (auto builtin = dyn_cast<ir::BuiltinOp>(op))
      return llvm::is_contained({"tensor.set", "tensor.setAt", "tensor.flatSet", "prim.assign"},
                                builtin.getBuiltin());
    auto call = dyn_cast<ir::CallOp>(op);
    auto operation = call && !call.getResult()
                         ? symbols.lookup<ir::TransformOp>(call.getCalleeAttr().getAttr())
                         : nullptr;
    if (!operation || operation.getKind() != TransformKind::Eager)
      return false;
    auto body = symbols.lookup<ir::FuncOp>(operation.getTargetAttr().getAttr());
    return body && llvm::any_of(body.getOps<ir::BuiltinOp>(),
                                [&](ir::BuiltinOp inner) { return isWrite(inner); });
  }

  /// Whether this is the only reference to a tensor's memory.
  bool isOnlyReference(Value tensor) {
    while (tensor.hasOneUse()) {
      if (auto call = tensor.getDefiningOp<ir::CallOp>())
        return returnsFresh(symbols.lookup(call.getCalleeAttr().getAttr()));
      auto builtin = tensor.getDefiningOp<ir::BuiltinOp>();
      if (!builtin || !isView(builtin.getBuiltin()))
        return builtin && builtin.getBuiltin() == "tensor.of";
      tensor = builtin.getOperand(0);
    }
    return false;
  }

private:
  bool returnsFresh(Operation *callee) {
    // A recursive call finds false here.
    if (!callee || !fresh.try_emplace(callee, false).second || !rt::checkStack())
      return fresh.lookup(callee);
    bool result = false;
    if (auto transform = dyn_cast<ir::TransformOp>(callee)) {
      result = transform.getKind() == TransformKind::Eager ||
               returnsFresh(symbols.lookup(transform.getTargetAttr().getAttr()));
    } else {
      SmallVector<Value> results;
      callee->walk([&](ir::ReturnOp exit) { results.push_back(exit.getValue()); });
      result = !results.empty() &&
               llvm::all_of(results, [&](Value value) { return value && isOnlyReference(value); });
    }
    return fresh[callee] = result;
  }

  mlir::SymbolTable &symbols;
  DenseMap<Operation *, bool> fresh;
};

} // namespace

void checkWrites(mlir::SymbolTable &symbols, ArrayRef<ir::FuncOp> functions, Diagnostics &errors) {
  Checker checker(symbols);
  // By position, so that all instantiations of a generic function count as one.
  DenseSet<Location> reported;
  for (ir::FuncOp function : functions) {
    if (function.getLibrary())
      continue;
    function.walk([&](Operation *op) {
      if (!checker.isWrite(op) || !checker.isOnlyReference(op->getOperand(0)) ||
          !reported.insert(op->getLoc()).second)
        return;
      errors.push_back({rt::ErrorCode::Type,
                        "this writes into a fresh tensor that nothing can read", ir::siteOf(op)});
      errors.back().note("only views, such as slice, index and transpose, share memory; write "
                         "through one of those, or assign a where to the whole tensor");
    });
  }
}

} // namespace oblea
