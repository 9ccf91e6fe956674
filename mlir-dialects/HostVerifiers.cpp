// The verifiers of host ops.
#include "mlir-dialects/Dialect.h"

namespace oblea::ir {
namespace {

/// Null, after an error, unless the symbol names one of `Ops`.
template <typename... Ops>
Operation *resolve(Operation *user, mlir::SymbolTableCollection &tables,
                   mlir::FlatSymbolRefAttr symbol, StringRef what) {
  Operation *found = tables.lookupNearestSymbolFrom(user, symbol);
  if (llvm::isa_and_present<Ops...>(found))
    return found;
  user->emitOpError("refers to ") << symbol << ", which is no " << what;
  return nullptr;
}

Operation *resolveCallee(Operation *user, mlir::SymbolTableCollection &tables,
                         mlir::FlatSymbolRefAttr symbol) {
  return resolve<FuncOp, TransformOp>(user, tables, symbol, "function");
}

LogicalResult verifyJump(Operation *jump) {
  auto loop = jump->getParentOfType<LoopOp>();
  return require(jump, loop && loop.getAction().isAncestor(jump->getParentRegion()),
                 "must be in the body of a loop");
}

} // namespace

LogicalResult FuncOp::verify() {
  return require(*this, llvm::equal(getBody()->getArgumentTypes(), getType().getInputs()),
                 "has block arguments that differ from its type");
}

LogicalResult ClassOp::verify() {
  return require(*this,
                 getFieldNames().size() == getFieldTypes().size() &&
                     getFieldNames().size() == getFrozen().size(),
                 "needs one name, type and frozen flag per field");
}

LogicalResult ReturnOp::verify() {
  auto function = (*this)->getParentOfType<FuncOp>();
  return require(*this, function && llvm::equal(getOperandTypes(), function.getType().getResults()),
                 "must give its function's result type");
}

LogicalResult LoopOp::verify() {
  mlir::Block &test = getTest().front();
  return require(*this, !test.empty() && isa<ConditionOp>(test.back()),
                 "needs a test that ends in a condition");
}

LogicalResult BreakOp::verify() { return verifyJump(*this); }
LogicalResult ContinueOp::verify() { return verifyJump(*this); }

LogicalResult CallOp::verifySymbolUses(mlir::SymbolTableCollection &tables) {
  Operation *callee = resolveCallee(*this, tables, getCalleeAttr());
  if (!callee)
    return failure();
  mlir::FunctionType type = signatureOf(callee);
  return require(*this,
                 llvm::equal(getOperandTypes(), type.getInputs()) &&
                     llvm::equal(getResultTypes(), type.getResults()),
                 "must have the types of the function that it calls");
}

LogicalResult TransformOp::verifySymbolUses(mlir::SymbolTableCollection &tables) {
  if ((getKind() == TransformKind::Pullback) != getRule().has_value() ||
      (getKind() == TransformKind::VmapAxes) != getAxes().has_value())
    return emitOpError(
        "needs a rule if it is a pullback and axes if it maps them, and else neither");
  return success(resolveCallee(*this, tables, getTargetAttr()) &&
                 (!getRule() || resolveCallee(*this, tables, getRuleAttr())));
}

LogicalResult EntryOp::verifySymbolUses(mlir::SymbolTableCollection &tables) {
  return success(resolveCallee(*this, tables, getCalleeAttr()));
}

LogicalResult ClassOp::verifySymbolUses(mlir::SymbolTableCollection &tables) {
  for (mlir::NamedAttribute method : getMethods()) {
    auto symbol = dyn_cast<mlir::FlatSymbolRefAttr>(method.getValue());
    if (!symbol)
      return emitOpError("needs a symbol for each method");
    if (!resolveCallee(*this, tables, symbol))
      return failure();
  }
  return success(!getInitializerAttr() || resolveCallee(*this, tables, getInitializerAttr()));
}

LogicalResult NewOp::verifySymbolUses(mlir::SymbolTableCollection &tables) {
  return success(resolve<ClassOp>(*this, tables, getOfAttr(), "class"));
}

LogicalResult StaticsOp::verifySymbolUses(mlir::SymbolTableCollection &tables) {
  return success(resolve<ClassOp>(*this, tables, getOfAttr(), "class"));
}

} // namespace oblea::ir
