#include "passes/host/Truncation.h"

#include "passes/host/ElementAccess.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <cmath>

namespace oblea::host {

bool isTruncation(ir::MapOp op) {
  Type from = op.getInputs().back().getType();
  return op.getKind() == ir::MapKind::Cast && (from.isF32() || from.isF64()) &&
         (op.getType().isSignlessInteger(32) || op.getType().isSignlessInteger(64));
}

// x86 gives a negative number for a float that does not fit. LLVM cannot vectorize that
// instruction, but no more can it a loop that checks a position.
Value truncateToPosition(Frame &frame, ir::MapOp op, Value number) {
  auto takesPosition = [&](Operation *user) {
    auto access = dyn_cast<ir::BuiltinOp>(user);
    return access && llvm::is_contained(ElementAccess::indicesOf(access), op.getResult());
  };
  if (!op->hasOneUse() || !takesPosition(*op->user_begin()) || op.getType() != frame.i64 ||
      !llvm::Triple(llvm::sys::getProcessTriple()).isX86())
    return {};
  bool isWide = number.getType().isF64();
  Value lanes = frame.emit<LLVM::InsertElementOp>(
      frame.emit<LLVM::PoisonOp>(mlir::VectorType::get({isWide ? 2 : 4}, number.getType())), number,
      frame.integer(0));
  StringRef name = isWide ? "llvm.x86.sse2.cvttsd2si64" : "llvm.x86.sse.cvttss2si64";
  return frame.emit<LLVM::CallIntrinsicOp>(frame.i64, frame.builder.getStringAttr(name), lanes)
      .getResult(0);
}

Value truncate(Frame &frame, ir::MapOp op, Value number, llvm::function_ref<Value()> saturate) {
  Type to = op.getType();
  double limit = std::ldexp(1, static_cast<int>(to.getIntOrFloatBitWidth()) - 1);
  Value fits = frame.emit<LLVM::FCmpOp>(
      LLVM::FCmpPredicate::olt, frame.emit<LLVM::FAbsOp>(number),
      frame.emit<LLVM::ConstantOp>(number.getType(), ir::numberAttr(number.getType(), limit)));
  return frame.usually(
      fits, [&]() -> Value { return frame.emit<LLVM::FPToSIOp>(to, number); }, saturate);
}

} // namespace oblea::host
