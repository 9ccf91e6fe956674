#include "passes/dag/Interfaces.h"

#include "mlir-dialects/Reporting.h"
#include "passes/dag/DagBuilder.h"
#include "llvm/Support/SaveAndRestore.h"

#include "passes/dag/Interfaces.cpp.inc"

namespace oblea {

LogicalResult reportMissingRule(Operation *op, const Twine &rule) {
  return report(op->getLoc(), rt::ErrorCode::UnsupportedBody,
                "'" + op->getName().getStringRef() + "' has no " + rule);
}

std::pair<Value, Value> castUnderViews(DagBuilder &dag, Value value, Type element) {
  SmallVector<Operation *> views;
  for (View view; (view = value.getDefiningOp<View>()) && view.showsAll();
       value = view->getOperand(0))
    views.push_back(view);
  llvm::SaveAndRestore place(dag.origin);
  Value conversion = value = dag.cast(value, element);
  for (Operation *view : llvm::reverse(views))
    value = dag.rebuild(view, value).front();
  return {value, conversion};
}

} // namespace oblea
