// Shorthand for writing what one GPU thread does, in the gpu dialect and those of `LoopBuilder`.
#pragma once

#include "passes/loops/LoopBuilder.h"

namespace oblea::gpu {

constexpr int64_t threadsPerBlock = 256;
constexpr int64_t threadsPerWarp = 32;

/// Starts a kernel in a `gpu.module`, and ends it when destroyed. Its first parameter is the
/// address of a check's flag, or 0; the kernel does nothing if that flag is set.
class ThreadBuilder : public LoopBuilder {
public:
  ThreadBuilder(Operation *module, StringRef name);
  ~ThreadBuilder();

  /// Each of these adds a parameter.
  Value nextInteger();
  Value nextPointer() { return globalPointer(nextInteger()); }
  Value nextScalar(Type scalar) { return fromBits(nextInteger(), scalar); }

  Value globalPointer(Value address);
  /// The scalar whose bits are the low ones of an int64.
  Value fromBits(Value bits, Type scalar);

  /// As int64, like all indices.
  Value thread();
  Value block();
  /// Shares out [0, count) among the blocks, or among all threads.
  void forEachBlock(Value count, llvm::function_ref<void(Value)> body);
  void forEachThread(Value count, llvm::function_ref<void(Value)> body);

  void barrier();
  /// The value of the thread whose number differs by an exclusive or with `distance`.
  Value exchange(Value value, int64_t distance);
  /// Shared memory of this size, or with 0 that which the launch gives.
  Value sharedMemory(StringRef name, int64_t bytes);

  /// Consecutive elements in one access, at an address that `isAlignedFor` them.
  Values loadLanes(Value pointer, Type scalar, int64_t lanes);
  void storeLanes(Value pointer, Type scalar, ArrayRef<Value> values);
  Value isAlignedFor(Value pointer, Type scalar, int64_t lanes);

private:
  Value blockCount();

  Operation *module;
  Operation *function;
};

} // namespace oblea::gpu
