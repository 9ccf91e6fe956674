// The processor that code is compiled for.
#pragma once

#include "passes/scalar/ScalarEmitter.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

namespace oblea {

struct Processor {
  llvm::Triple triple{llvm::sys::getProcessTriple()};
  const llvm::Target *target = nullptr;
  std::string name;
  std::string features;
  CpuTarget vectors;
  /// Why nothing can be compiled, if that is so.
  std::string problem;

  std::unique_ptr<llvm::MCSubtargetInfo> describe() const {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        target->createMCSubtargetInfo(triple, name, features));
  }
  std::unique_ptr<llvm::TargetMachine> newMachine(bool isTuned) const;
  /// Gives each function the attributes that our code needs.
  void annotate(llvm::Module &module) const;
};

/// By LLVM's name. Without one, it is the host's.
Processor findProcessor(StringRef requested);

/// Why code cannot be compiled for the LLVM processor of this name or, with `mustRunHere`, could
/// not run on this machine. Empty if it can.
std::string checkProcessor(StringRef name, bool mustRunHere);

} // namespace oblea
