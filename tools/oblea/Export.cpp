// `oblea export`.
#include "jit/export/Export.h"

#include "runtime/data/AtomicFile.h"
#include "tools/oblea/Commands.h"
#include "tools/oblea/Interrupts.h"
#include "tools/oblea/Report.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace oblea::driver {
namespace {

/// It lies in `lib` beside the command's `bin`, in a build, an installation and a wheel alike.
int printRuntime() {
  llvm::SmallString<128> path(llvm::sys::fs::getMainExecutable("oblea", nullptr));
  llvm::sys::path::append(path, "../../lib/liboblea_export.a");
  llvm::sys::path::remove_dots(path, true);
  if (llvm::sys::fs::exists(path)) {
    standardOutput() << path << '\n';
    return exitSuccess;
  }
  llvm::errs() << "oblea: error: " << path << " is missing\n";
  return exitRunTimeError;
}

/// Both are complete before either replaces an earlier one.
bool writeFiles(const std::string &stem, const ExportedFiles &files) {
  rt::data::AtomicFile object;
  rt::data::AtomicFile header;
  return object.open(stem + ".o") && header.open(stem + ".h") && object.write(files.object) &&
         header.write(files.header) && object.commit() && header.commit();
}

int exportWith(Engine &engine, const Invocation &invocation) {
  Frontend &frontend = engine.frontend();
  frontend.loadProgram(invocation.files.front());
  mlir::StringAttr entry =
      engine.errors().empty() ? frontend.findFunction(invocation.entry.value_or("")) : nullptr;
  if (engine.finishChecking() && entry) {
    InterruptScope interrupts(InterruptScope::RepeatEndsProcess);
    std::optional<ExportedFiles> files = exportFunction(
        engine,
        {entry, frontend.parametersOfFound(), llvm::sys::path::filename(invocation.output).str(),
         invocation.shapes.value_or(std::vector<Shape>()), invocation.values});
    if (files && writeFiles(invocation.output, *files))
      return exitSuccess;
    if (engine.errors().empty()) {
      printDiagnostic(engine.sources(), diagnose(rt::pendingError()));
      return exitRunTimeError;
    }
  }
  printErrors(engine);
  return exitCompileError;
}

} // namespace

int exportCommand(const Invocation &invocation) {
  if (invocation.printsRuntime)
    return printRuntime();
  auto engine = std::make_unique<Engine>(invocation.engine);
  int status = exportWith(*engine, invocation);
  llvm::BuryPointer(std::move(engine));
  return status;
}

} // namespace oblea::driver
