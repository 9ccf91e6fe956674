// From the LLVM dialect to machine code in this process, through ORC.
#pragma once

#include "jit/engine/Options.h"
#include "mlir-dialects/Dialect.h"
#include "passes/scalar/ScalarEmitter.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace oblea {

/// Linked machine code, whose memory is freed with this object. It may outlive its backend.
class CodeUnit {
public:
  virtual ~CodeUnit() = default;
  /// The address of a function of the module, or null if it has none of that name.
  virtual void *find(StringRef function) = 0;
};

class Backend {
public:
  /// Sets up LLVM only when the first module arrives.
  explicit Backend(const EngineOptions &options);
  ~Backend();

  const CpuTarget &target();

  enum class Effort : uint8_t {
    /// No optimization and the fastest instruction selection, for code that runs once.
    Quick,
    /// A short pipeline, for loops.
    Tuned,
  };

  /// `module` holds only the LLVM dialect. It links against `imports`, the C math library and the
  /// compiler's support routines; units do not see each other, so their names may clash.
  /// If an equal module's code is in the cache on disk, LLVM does not see it. So addresses must
  /// enter through `imports` only, or nothing would ever be found again.
  llvm::Expected<std::unique_ptr<CodeUnit>>
  compile(mlir::ModuleOp module, Effort effort, const llvm::StringMap<const void *> &imports = {});

  /// Makes tuned code in the background, and hands it over there. It may outlive its backend.
  using Tuner = std::function<void(std::function<void(std::unique_ptr<CodeUnit>)>)>;
  /// A draft is quick code that has a tuner.
  struct Code {
    std::unique_ptr<CodeUnit> unit;
    Tuner tuner;
  };

  /// The same in steps, for modules that are costly to make and that their keys determine. `load`
  /// gives no unit if there is no code for the key yet. `finish` compiles all that was queued, on
  /// all threads, and gives the code in order. Either way it empties the queue.
  Code load(StringRef key, Effort effort, bool mayBeDraft);
  llvm::Error queue(StringRef key, mlir::ModuleOp module, Effort effort, bool isDraft);
  llvm::Expected<std::vector<Code>> finish();

private:
  struct State;
  std::shared_ptr<State> state;
};

} // namespace oblea
