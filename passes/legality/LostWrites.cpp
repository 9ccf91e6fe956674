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
    auto isCheck = [](Operation *user) {
      auto builtin = dyn_cast<ir::BuiltinOp>(user);
      return builtin && builtin.getBuiltin() == "tensor.checkRank";
    };
    while (llvm::count_if(tensor.getUsers(), std::not_fn(isCheck)) == 1) {
      Operation *op = tensor.getDefiningOp();
      if (makesView(op)) {
        tensor = op->getOperand(0);
        continue;
      }
      if (auto call = dyn_cast_or_null<ir::CallOp>(op))
        return returnsFresh(symbols.lookup(call.getCalleeAttr().getAttr()));
      auto builtin = dyn_cast_or_null<ir::BuiltinOp>(op);
      return builtin && builtin.getBuiltin() == "tensor.of";
    }
    return false;
  }

private:
  /// Whether the op gives a view of its first operand. It may be null.
  bool makesView(Operation *op) {
    if (auto builtin = dyn_cast_or_null<ir::BuiltinOp>(op))
      return isView(builtin.getBuiltin());
    auto call = dyn_cast_or_null<ir::CallOp>(op);
    auto callee = call ? symbols.lookup<ir::FuncOp>(call.getCalleeAttr().getAttr()) : nullptr;
    if (!callee || !callee.getLibrary() || call.getInputs().empty() ||
        !isa<ir::HandleType>(call.getOperand(0).getType()) || !call.getResult())
      return false;
    // A recursive call finds false here.
    if (!views.try_emplace(callee, false).second)
      return views.lookup(callee);
    mlir::WalkResult walked = callee.walk([&](ir::ReturnOp exit) {
      Value result = exit.getValue();
      while (makesView(result.getDefiningOp()))
        result = result.getDefiningOp()->getOperand(0);
      return mlir::WalkResult(success(result == callee.getBody()->getArgument(0)));
    });
    return views[callee] = !walked.wasInterrupted();
  }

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
  DenseMap<Operation *, bool> views;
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
