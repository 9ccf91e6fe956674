// Loads object files into this process, through ORC.
#pragma once

#include "jit/llvm/Backend.h"
#include "llvm/Support/MemoryBuffer.h"

namespace oblea {

class Linker {
public:
  /// The unit finds what the object exports. What that leaves undefined comes from `imports`, the
  /// compiler's support routines, or the C library.
  llvm::Expected<std::unique_ptr<CodeUnit>> link(std::unique_ptr<llvm::MemoryBuffer> object,
                                                 const llvm::StringMap<const void *> &imports);

private:
  struct Session;
  class Unit;

  /// Shared with the units, which may outlive the linker.
  std::shared_ptr<Session> session;
};

} // namespace oblea
