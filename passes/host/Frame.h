// The mechanics of one lowered function: its stack slots, the references that it holds, and the
// way out when something fails.
#pragma once

#include "passes/host/HostModule.h"

#include <set>

namespace oblea::host {

class Frame {
public:
  Frame(HostModule &module, LLVM::LLVMFuncOp function);
  /// Sizes the frame, now that the body is complete.
  void finish();

  HostModule &module;
  mlir::OpBuilder builder;
  const Type i1, i8, i64, pointer;

  template <typename Op, typename... Args> Op emit(Args &&...args) {
    return Op::create(builder, builder.getUnknownLoc(), std::forward<Args>(args)...);
  }
  Value integer(int64_t value) { return emit<LLVM::ConstantOp>(i64, value); }
  Value zero(Type type) { return emit<LLVM::ZeroOp>(type); }
  Value addressOf(const Twine &name, const void *address);
  Value addressOfNameless(const void *address);
  Value offset(Value base, int64_t bytes);
  Value isNotZero(Value value);
  /// Calls a function of `rt::abiSymbols`. Without `result`, returns null.
  Value callRuntime(StringRef name, Type result, mlir::ValueRange arguments);
  mlir::Block *addBlock();
  void continueIn(mlir::Block *block);
  void jump(mlir::Block *block) { emit<LLVM::BrOp>(block); }
  static constexpr std::array<int32_t, 2> nearlyAlways{1 << 20, 1};
  /// Branches on a condition that nearly always holds. Gives what the arms do, which may be null.
  Value usually(Value condition, llvm::function_ref<Value()> usual,
                llvm::function_ref<Value()> rare);
  /// Called once per op: LLVM's fast register allocator is quadratic in the length of a block.
  void limitBlockLength();

  /// These two take types of the language. A boolean is a byte in memory.
  Value load(Type type, Value address);
  void store(Value value, Value address);
  /// Stores a whole, normalized `rt::Slot`.
  void storeSlot(Type type, Value value, Value address);

  Value stackLimit() { return function.getArgument(0); }
  Value addScalarVariable(Type type);
  Value addMemory(size_t bytes) { return allocate(LLVM::LLVMArrayType::get(i8, bytes), one); }
  /// Room for the result of a call, and for the arguments of the runtime's uniform calls.
  Value resultSlot() const { return result; }
  Value argumentSlots(size_t count);

  // Owned references live in one array, whose free slots are null. Each block's slots lie above
  // those of the blocks around it, so any way out of blocks releases one range.

  using Slot = int64_t;
  /// The lowest free slot that is not below `base`.
  Slot acquire(Slot base);
  void vacate(Slot slot);
  /// Just past the slots in use.
  Slot top() const { return used; }
  Value addressOf(Slot slot) { return offset(held, slot * 8); }
  /// Emits the release of all slots from `base` up; `vacateFrom` marks them as free.
  void releaseFrom(Slot base);
  void vacateFrom(Slot base);

  /// Failures from here on are traced to `op`; without one, they add no frame to the trace.
  void blame(Operation *op);
  /// Unwinds unless `succeeded`.
  void require(Value succeeded);
  /// Unless `condition` holds, calls one of the runtime's `rt.fail*` and unwinds.
  void require(Value condition, StringRef failure, mlir::ValueRange arguments = {});
  /// Until `endTry`, failures lead to a handler and not out of the function.
  void beginTry();
  /// Goes on in that handler, once the slots from `base` up are released and the error is known to
  /// be one that can be caught.
  void endTry(Slot base);
  void checkStack();
  void pollInterrupt();

private:
  Value allocate(Type type, LLVM::ConstantOp count);
  mlir::Block *unwindBlock();
  Value loadConstant(size_t index);

  LLVM::LLVMFuncOp function;
  /// Inserts into the entry block, which holds only the frame.
  mlir::OpBuilder entry;
  LLVM::ConstantOp one, heldCount, argumentCount;
  Value held, arguments, result, site;
  size_t blockLength = 0;
  size_t mostArguments = 0;
  Slot used = 0;
  Slot mostUsed = 0;
  std::set<Slot> holes;
  /// Where failures lead: the function's way out, and then one for each `try` that is open.
  struct Exit {
    mlir::Block *unwind = nullptr;
    llvm::StringMap<mlir::Block *> failures = {};
  };
  SmallVector<Exit, 1> exits = {Exit()};
};

} // namespace oblea::host
