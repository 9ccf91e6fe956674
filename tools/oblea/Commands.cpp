// The commands that work on files.
#include "tools/oblea/Commands.h"

#include "frontend/Diagnostics.h"
#include "runtime/cuda/Device.h"
#include "tools/oblea/Interrupts.h"
#include "tools/oblea/Report.h"
#include "tools/oblea/Uir.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace oblea::driver {
namespace {

/// Checks a file and then, if its names and types are sound, looks for the function to start from.
/// Errors are left in the engine.
mlir::StringAttr compile(Engine &engine, const std::string &path,
                         llvm::function_ref<mlir::StringAttr(Frontend &)> findEntry) {
  Timings::Scope scope(engine.timings(), Timings::Check);
  engine.frontend().loadProgram(path);
  mlir::StringAttr entry = engine.errors().empty() ? findEntry(engine.frontend()) : nullptr;
  return engine.finishChecking() ? entry : nullptr;
}

int checkProgram(Engine &engine, const std::string &path, const Invocation &invocation) {
  if (isUirFile(path))
    return checkUir(engine, path, invocation);
  mlir::StringAttr entry = compile(engine, path, [&](Frontend &frontend) {
    return invocation.entry ? frontend.findFunction(*invocation.entry) : mlir::StringAttr();
  });
  if (!engine.errors().empty())
    return exitCompileError;
  bool lowers = entry && (invocation.shapes || invocation.engine.emit > Stage::Mlir);
  if (!lowers || engine.lower(entry, invocation.shapes.value_or(std::vector<Shape>())))
    return exitSuccess;
  engine.errors().push_back(diagnose(rt::pendingError()));
  return exitRunTimeError;
}

} // namespace

bool openTarget(const Invocation &invocation) {
  if (invocation.engine.target != Target::Cuda ||
      rt::cuda::openDevice({invocation.engine.gpuArchitecture, invocation.cudaGraphs}))
    return true;
  printDiagnostic(Sources(), diagnose(rt::pendingError()));
  return false;
}

int runProgram(Engine &engine, const Invocation &invocation) {
  if (!openTarget(invocation))
    return exitRunTimeError;
  if (isUirFile(invocation.files.front()))
    return runUir(engine, invocation);
  mlir::StringAttr entry = compile(engine, invocation.files.front(), [&](Frontend &frontend) {
    return invocation.entry ? frontend.namedEntry(*invocation.entry) : frontend.mainEntry();
  });
  if (!entry) {
    printErrors(engine);
    return exitCompileError;
  }
  InterruptScope interrupts(InterruptScope::RepeatEndsProcess);
  if (engine.run(entry))
    return exitSuccess;
  const rt::Error &error = rt::pendingError();
  if (error.code == rt::ErrorCode::Exit)
    return error.exitStatus;
  printDiagnostic(engine.sources(), diagnose(error));
  return exitRunTimeError;
}

int runCommand(const Invocation &invocation) {
  Stopwatch stopwatch;
  auto engine = std::make_unique<Engine>(invocation.engine);
  int status = runProgram(*engine, invocation);
  if (invocation.time)
    stopwatch.report(engine->timings());
  llvm::BuryPointer(std::move(engine));
  return status;
}

int checkCommand(const Invocation &invocation) {
  int status = exitSuccess;
  llvm::json::Array found;
  // Files that import the same file would each report its errors.
  std::set<std::tuple<std::string, unsigned, unsigned, std::string>> seen;
  for (const std::string &path : invocation.files) {
    Stopwatch stopwatch;
    Engine engine(invocation.engine);
    status = std::max(status, checkProgram(engine, path, invocation));
    sortErrors(engine.errors());
    for (const Diagnostic &error : engine.errors()) {
      if (!seen.emplace(error.site.file, error.site.line, error.site.column, error.message).second)
        continue;
      if (invocation.json)
        found.push_back(toJson(error));
      else
        printDiagnostic(engine.sources(), error);
    }
    if (invocation.time)
      stopwatch.report(engine.timings());
  }
  if (invocation.json)
    standardOutput() << llvm::formatv("{0:2}\n", llvm::json::Value(std::move(found)));
  return status;
}

} // namespace oblea::driver
