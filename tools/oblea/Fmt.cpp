// `oblea fmt`.
#include "frontend/syntax/Format.h"
#include "runtime/data/AtomicFile.h"
#include "tools/oblea/Commands.h"
#include "tools/oblea/Report.h"

namespace oblea::driver {
namespace {

int formatFile(const std::string &path, bool onlyChecks) {
  bool isPipe = path == "-";
  std::string name = isPipe ? "<stdin>" : path;
  Sources sources;
  Diagnostics errors;
  llvm::ErrorOr<std::string> bytes = readText(isPipe ? "/dev/stdin" : path, largestSource);
  std::optional<std::string> formatted;
  if (!bytes)
    errors.push_back(
        {rt::ErrorCode::Name, "cannot read this file: " + bytes.getError().message(), {name}});
  else if (sources.addText(name, *bytes, errors))
    formatted = ast::format(name, sources.textOf(name), errors);
  if (!formatted) {
    for (const Diagnostic &error : errors)
      printDiagnostic(sources, error);
    return exitCompileError;
  }
  if (isPipe && !onlyChecks)
    standardOutput() << *formatted;
  else if (*formatted == *bytes)
    return exitSuccess;
  else if (onlyChecks) {
    standardOutput() << name << '\n';
    return exitRunTimeError;
  } else if (!rt::data::writeFile(path, *formatted)) {
    printDiagnostic(sources, diagnose(rt::pendingError()));
    return exitCompileError;
  }
  return exitSuccess;
}

} // namespace

int fmtCommand(const Invocation &invocation) {
  int status = exitSuccess;
  for (const std::string &path : invocation.files)
    status = std::max(status, formatFile(path, invocation.onlyChecks));
  return status;
}

} // namespace oblea::driver
