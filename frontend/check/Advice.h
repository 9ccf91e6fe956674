// What to write in place of a name that another language has.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace oblea::check {

/// These give an empty string if they have no advice.
std::string adviceForName(llvm::StringRef name, bool inRepl);
std::string adviceForMember(llvm::StringRef owner, llvm::StringRef name);
std::string adviceForParameter(llvm::StringRef name);
/// For a function of `Math` or `Tensor` that is called without its class.
std::string adviceForFunction(llvm::StringRef owner, llvm::StringRef name);

} // namespace oblea::check
