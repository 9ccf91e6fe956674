// Shorthand for writing what one GPU thread does, in the gpu dialect and those of `LoopBuilder`.
#pragma once

#include "passes/loops/LoopBuilder.h"

namespace mlir::gpu {
enum class ShuffleMode : uint32_t; // NOLINT(performance-enum-size): as MLIR declares it
} // namespace mlir::gpu

namespace oblea::gpu {

constexpr int64_t threadsPerBlock = 256;
constexpr int64_t threadsPerWarp = 32;
/// In bytes.
constexpr int64_t widestAccess = 16;

inline int64_t byteSize(Type scalar) { return rt::byteSize(ir::toDType(scalar)); }

/// Starts a kernel in a `gpu.module`, and ends it when destroyed. Its first parameter is the
/// address of a check's flag, or 0; the kernel does nothing if that flag is set.
class ThreadBuilder : public LoopBuilder {
public:
  /// The kernel's registers are to allow `blocksAtOnce` blocks of `threads` on a multiprocessor.
  ThreadBuilder(Operation *module, StringRef name, int64_t threads = threadsPerBlock,
                int64_t blocksAtOnce = 0);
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
  Value blockCount();
  Value blockSize();
  /// Shares out [0, count) among the blocks, or among all threads.
  void forEachBlock(Value count, llvm::function_ref<void(Value)> body);
  void forEachThread(Value count, llvm::function_ref<void(Value)> body);

  /// Cuts each list into `count` equal parts, and lets `visit` read and change them in step, along
  /// with what it carries. A rolled loop has its code once, and rotates the lists through the
  /// registers.
  using PartVisitor = llvm::function_ref<Values(Value, llvm::MutableArrayRef<Values>, Values)>;
  Values forEachPart(int64_t count, bool isRolled, llvm::MutableArrayRef<Values> lists,
                     Values carried, PartVisitor visit);

  void barrier();
  /// The value of the thread whose number differs by an exclusive or with `distance`.
  Value exchange(Value value, int64_t distance);
  /// The value of the warp's thread whose number is `lane`, modulo the size of a warp.
  Value valueOfLane(Value value, Value lane);
  /// Calls an LLVM intrinsic, whose `count` results all have the type `result`.
  Values call(const Twine &intrinsic, ArrayRef<Value> arguments, Type result = {},
              int64_t count = 0);
  /// Shared memory of this size, or with 0 that which the launch gives.
  Value sharedMemory(StringRef name, int64_t bytes);

  /// Consecutive elements in one access, at an address that `isAlignedFor` them.
  Values loadLanes(Value pointer, Type scalar, int64_t lanes);
  void storeLanes(Value pointer, Type scalar, ArrayRef<Value> values);
  Value isAlignedFor(Value pointer, Type scalar, int64_t lanes);

private:
  Value shuffle(Value value, Value offset, mlir::gpu::ShuffleMode mode);

  Operation *module;
  Operation *function;
};

} // namespace oblea::gpu
