// Notes for the names that people bring from NumPy, JAX, PyTorch and Java.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace oblea::check {

/// What to write for an unknown name, or an empty string.
llvm::StringRef adviceForName(llvm::StringRef name, bool inRepl);

/// The same for an unknown member of a class of the library.
llvm::StringRef adviceForMember(llvm::StringRef owner, llvm::StringRef name);

} // namespace oblea::check
