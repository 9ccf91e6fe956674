// The part of the CUDA driver API that we use, declared here so that building needs no CUDA.
// test/gpu/test_declarations.py compares it with cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace oblea::rt::cuda {

// NOLINTBEGIN(performance-enum-size): the driver's enums have the size of an int.
enum class Result : uint32_t {
  Success = 0,
  OutOfMemory = 2,
  NotInitialized = 3,
  StubLibrary = 34,
  NoDevice = 100,
  UnsupportedPtxVersion = 222,
  IllegalAddress = 700,
  LaunchTimeout = 702,
  HardwareStackError = 714,
  LaunchFailed = 719,
};
enum class Attribute : uint32_t { CapabilityMajor = 75, CapabilityMinor = 76 };
enum class FunctionAttribute : uint32_t { MostDynamicSharedBytes = 8 };
enum class JitOption : uint32_t { ErrorLog = 5, ErrorLogBytes = 6 };
// NOLINTEND(performance-enum-size)

constexpr unsigned streamNonBlocking = 1;
constexpr unsigned eventDisableTiming = 2;

using Address = unsigned long long;
using ContextHandle = struct OpaqueContext *;
using ModuleHandle = struct OpaqueModule *;
using FunctionHandle = struct OpaqueFunction *;
using StreamHandle = struct OpaqueStream *;
using EventHandle = struct OpaqueEvent *;
using GraphHandle = struct OpaqueGraph *;
using NodeHandle = struct OpaqueNode *;
using ExecutableHandle = struct OpaqueExecutable *;

struct KernelNode {
  FunctionHandle function = nullptr;
  unsigned gridX = 1;
  unsigned gridY = 1;
  unsigned gridZ = 1;
  unsigned blockX = 1;
  unsigned blockY = 1;
  unsigned blockZ = 1;
  unsigned sharedBytes = 0;
  void **parameters = nullptr;
  void **extra = nullptr;
  /// These two count only without a function.
  void *kernel = nullptr;
  ContextHandle context = nullptr;
};

/// Fails with `Device`, naming the function and the driver's reason.
bool failCall(const char *symbol, Result result);

/// One function of the driver. Calling it gives false, with the error recorded, unless it succeeds.
template <typename Signature> struct Entry;
template <typename... Parameters> struct Entry<Result(Parameters...)> {
  Result (*unchecked)(Parameters...) = nullptr;
  const char *symbol = nullptr;

  [[nodiscard]] bool check(Result result) const {
    return result == Result::Success || failCall(symbol, result);
  }
  [[nodiscard]] bool operator()(Parameters... arguments) const {
    return check(unchecked(arguments...));
  }
};

struct Driver {
#define OBLEA_CUDA(member, symbol, parameters) Entry<Result parameters> member;
#include "runtime/cuda/Driver.def"
};

/// Filled by `loadDriver`.
extern Driver driver;

/// Loads libcuda.so.1, which then stays loaded. Fails with `Device`.
bool loadDriver();

} // namespace oblea::rt::cuda
