#include "bindings/c/Turns.h"

#include "runtime/system/Error.h"

#include <linux/futex.h>
#include <sys/syscall.h>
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
    ir::FunctionRole role = op->getParentOfType<ir::FuncOp>().getRole();
    if (op->getOperand(0).getDefiningOp<ir::StaticsOp>())
      replacesStatic = replacesStatic || role != ir::FunctionRole::Initializer;
    else
      replacesOther = replacesOther || role != ir::FunctionRole::Constructor;
  });
  return replacesStatic || (replacesOther && staticsLeadFurther);
}

bool Turns::lock() {
  int own = getpid();
  if (process == own && thread == gettid()) {
    ++depth;
    return true;
  }
  while (process.exchange(own) == own) {
    if (!rt::checkInterrupt())
      return false;
    // Unlike `std::atomic::wait`, this can time out.
    constexpr timespec betweenInterrupts{.tv_nsec = 20'000'000};
    syscall(SYS_futex, &process, FUTEX_WAIT_PRIVATE, own, &betweenInterrupts);
  }
  thread = gettid();
  depth = 1;
  return true;
}

void Turns::unlock() {
  if (--depth > 0)
    return;
  thread = 0;
  process = 0;
  syscall(SYS_futex, &process, FUTEX_WAKE_PRIVATE, 1);
}

} // namespace oblea::api
