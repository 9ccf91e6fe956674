// The object file of an exported function: its kernels, its image, and one symbol that has both.
#pragma once

#include "jit/llvm/Processor.h"
#include "passes/loops/CodeRequest.h"
#include "runtime/plan/Plan.h"
#include "llvm/IR/Module.h"

namespace oblea {

class ObjectFile {
public:
  /// The code has the bits of this processor's, but uses only the instructions that those need.
  explicit ObjectFile(Processor processor);

  /// Those instructions, of which the runtime can check each.
  const std::vector<std::string> &features() const { return needed; }
  /// Gives a `NumberedCode`. Fails through `rt::fail`, with null.
  std::shared_ptr<const rt::KernelCode> add(const CodeRequest &request, LowerCode lower);
  /// The symbol is an `oblea_export_program`.
  std::string finish(const std::string &symbol, StringRef image, bool needsAllRoutines);

private:
  Processor processor;
  std::string tuneFor;
  std::vector<std::string> needed;
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::LLVMContext context;
  llvm::Module module{"oblea", context};
  llvm::StringMap<std::shared_ptr<const rt::KernelCode>> kernels;
};

} // namespace oblea
