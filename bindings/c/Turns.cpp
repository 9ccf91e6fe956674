#include "bindings/c/Turns.h"

#include <unistd.h>

namespace oblea::api {
namespace {

bool holdsReferences(Type type) {
  auto array = dyn_cast<ir::ArrayType>(type);
  return array ? ir::isReference(array.getItem()) : isa<ir::ObjectType, mlir::FunctionType>(type);
}

} // namespace

bool mayReplaceStaticObjects(mlir::SymbolTable &program) {
  bool replacesStatic = false;
  bool replacesOther = false;
  bool staticsLeadFurther = false;
  program.getOp()->walk([&](Operation *op) {
    if (auto get = dyn_cast<ir::GetOp>(op); get && get.getObject().getDefiningOp<ir::StaticsOp>())
      staticsLeadFurther = staticsLeadFurther || holdsReferences(get.getType());
    if (!isa<ir::SetOp, ir::SetItemOp>(op) || !ir::isReference(op->getOperands().back().getType()))
      return;
    // No other thread can see what an initializer or a constructor is filling in.
    StringRef function = op->getParentOfType<ir::FuncOp>().getSymName().split('#').first;
    if (op->getOperand(0).getDefiningOp<ir::StaticsOp>())
      replacesStatic = replacesStatic || !function.ends_with(".initialize");
    else
      replacesOther = replacesOther || !function.ends_with(".construct");
  });
  return replacesStatic || (replacesOther && staticsLeadFurther);
}

void Turns::lock() {
  int own = getpid();
  if (process == own && thread == gettid()) {
    ++depth;
    return;
  }
  while (process.exchange(own) == own)
    process.wait(own);
  thread = gettid();
  depth = 1;
}

void Turns::unlock() {
  if (--depth > 0)
    return;
  thread = 0;
  process = 0;
  process.notify_one();
}

} // namespace oblea::api
