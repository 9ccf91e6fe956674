#include "runtime/cuda/Driver.h"

#include "runtime/system/Error.h"

#include <dlfcn.h>

namespace oblea::rt::cuda {
namespace {

/// After one of these, the driver refuses all further work of the process.
bool isFault(Result result) {
  return result == Result::IllegalAddress || result == Result::LaunchTimeout ||
         (result >= Result::HardwareStackError && result <= Result::LaunchFailed);
}

std::string explain(Result result) {
  if (isFault(result))
    return "a GPU kernel has failed, here or earlier, and this process cannot use the GPU again";
  switch (result) {
  case Result::OutOfMemory:
    return "the GPU is out of memory";
  case Result::NotInitialized:
    return "the CUDA driver is not initialized; it cannot be in a process that was forked after "
           "another library had used it";
  case Result::NoDevice:
    return "there is no CUDA device";
  case Result::StubLibrary:
    return "libcuda.so.1 is the CUDA toolkit's stub, not a driver";
  case Result::UnsupportedPtxVersion:
    return "the driver is too old for this PTX; update it, or pass an older --gpu-arch";
  default:
    return "the CUDA driver has failed";
  }
}

template <typename Signature>
bool resolve(void *library, const char *symbol, Entry<Signature> &entry) {
  entry = {reinterpret_cast<Signature *>(dlsym(library, symbol)), symbol};
  return entry.unchecked ||
         fail(ErrorCode::Device, "the NVIDIA driver must support CUDA 12.0 or later, but "
                                 "libcuda.so.1 has no " +
                                     std::string(symbol));
}

} // namespace

Driver driver;

bool failCall(const char *symbol, Result result) {
  const char *name = nullptr;
  const char *text = nullptr;
  std::string reason = driver.getErrorName.unchecked(result, &name) == Result::Success && name
                           ? name
                           : "error " + std::to_string(static_cast<uint32_t>(result));
  if (driver.getErrorString.unchecked(result, &text) == Result::Success && text)
    reason.append(": ").append(text);
  return fail(ErrorCode::Device, explain(result) + " (" + symbol + " gave " + reason + ")");
}

bool loadDriver() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return fail(ErrorCode::Device,
                "cannot load the NVIDIA driver (" + std::string(dlerror()) + ")");
  bool complete = true;
#define OBLEA_CUDA(member, symbol, parameters)                                                     \
  complete = complete && resolve(library, #symbol, driver.member);
#include "runtime/cuda/Driver.def"
  return complete;
}

} // namespace oblea::rt::cuda
