// Walks host ops, one call at a time. A branch on an operand guards its outcome; a branch on data
// runs both arms, one after the other. A loop stays a loop where `Rolling` can make it one.
#pragma once

#include "passes/specialize/CallStack.h"

namespace oblea::specializer {

struct Specializer;

struct PureCall {
  Abstract scalar;
  Value tensor;
  /// If it may have read objects, the state of the heap that it saw.
  std::optional<size_t> heapVersion;

  bool isCurrent(size_t version) const { return heapVersion.value_or(version) == version; }
};

class Interpreter {
public:
  explicit Interpreter(Specializer &specializer) : s(specializer) {}

  Result call(Operation *callee, Arguments arguments);
  Result dispatch(StringRef selector, Arguments arguments);
  bool runBlock(mlir::Region &region);
  /// Runs a loop's body and its step.
  bool runRound(ir::LoopOp op, Loop &loop);
  /// False on a path that has gone.
  Result runTest(ir::LoopOp op);
  /// Takes an exit where the condition holds, after `prepare`.
  void leaveIf(Value condition, Exit &exit, llvm::function_ref<void()> prepare = [] {});

  /// The error has its stack trace, and only has to get out.
  bool unwinding = false;
  /// The results of calls that have no effects, so that shared work is never expanded twice.
  std::map<std::vector<int64_t>, PureCall> pureCalls;

private:
  Result callFunction(ir::FuncOp function, Arguments arguments);
  Result interpret(ir::FuncOp function, Arguments arguments);
  bool runOp(Operation *op);
  bool runIf(ir::IfOp op);
  bool runLoop(ir::LoopOp op);
  Result evaluate(Operation *op, Arguments operands);
  Result evaluateObjectOp(Operation *op, Arguments operands);
  /// Reads or writes a field or an item.
  Result access(Operation *op, Object &object, Arguments operands);

  Specializer &s;
};

} // namespace oblea::specializer
