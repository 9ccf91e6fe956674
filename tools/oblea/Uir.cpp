#include "tools/oblea/Uir.h"

#include "tools/oblea/Report.h"
#include "tools/oblea/UirEvaluation.h"

namespace oblea::driver {
namespace {

constexpr int exitAssertFailed = 1;
constexpr int exitInvalid = 2;

Diagnostic pendingDiagnostic(const std::string &path) {
  const rt::Error &error = rt::pendingError();
  return {error.code, error.message, error.trace.empty() ? rt::Site{path} : error.trace.front()};
}

/// Returns the exit status.
int report(const Diagnostic &error) {
  std::fflush(stdout);
  if (error.code == rt::ErrorCode::Assert) {
    llvm::errs() << "assert failed: " << error.message << '\n';
    return exitAssertFailed;
  }
  // The program is not to blame.
  if (error.code == rt::ErrorCode::Device) {
    printDiagnostic(Sources(), error);
    return exitRunTimeError;
  }
  llvm::errs() << "invalid: " << error.site.file;
  if (error.site.line)
    llvm::errs() << ':' << error.site.line << ':' << error.site.column;
  llvm::errs() << ": " << error.message << '\n';
  return exitInvalid;
}

/// Fails with null.
std::unique_ptr<uir::Program> load(Engine &engine, const std::string &path) {
  // The DAG is the first form of such a program that is in the dialect.
  if (engine.options().emit == Stage::Mlir)
    engine.options().emit = Stage::Dag;
  Timings::Scope scope(engine.timings(), Timings::Check);
  return uir::readProgram(path);
}

bool evaluateAndPrint(Engine &engine, const uir::Program &program, const uir::Request &request) {
  auto tensors = uir::evaluate(engine, program, request);
  if (!tensors)
    return false;
  for (const rt::Ref<rt::Tensor> &tensor : *tensors) {
    std::string line;
    if (!rt::appendValue(line, *tensor->type, rt::asSlot(tensor.get())))
      return false;
    standardOutput() << line << '\n';
  }
  return true;
}

int run(Engine &engine, const std::string &path, ArrayRef<int32_t> slots) {
  std::unique_ptr<uir::Program> program = load(engine, path);
  if (!program)
    return report(pendingDiagnostic(path));
  std::vector<size_t> arrays;
  for (int32_t slot : slots) {
    auto found = program->slots.find(slot);
    if (found == program->slots.end())
      return report({rt::ErrorCode::Name, "no buffer has slot " + std::to_string(slot), {path}});
    arrays.push_back(found->second);
  }
  if (evaluateAndPrint(engine, *program, {program->assertions, arrays}))
    return exitSuccess;
  Diagnostic first = pendingDiagnostic(path);
  int status = report(first);
  // Asserts play no part in the buffers, so one that stopped the plan must not hide them.
  if (first.code != rt::ErrorCode::Device && !program->assertions.empty() &&
      !evaluateAndPrint(engine, *program, {{}, arrays}))
    if (Diagnostic second = pendingDiagnostic(path); second.site != first.site)
      report(second);
  return status;
}

bool planEverything(Engine &engine, const uir::Program &program) {
  return uir::plan(engine, program,
                   {program.assertions, llvm::to_vector(llvm::make_second_range(program.slots))}) !=
         nullptr;
}

} // namespace

int runUir(Engine &engine, const Invocation &invocation) {
  const std::string &path = invocation.files.front();
  try {
    return run(engine, path, invocation.slots);
  } catch (const std::bad_alloc &) {
    return report({rt::ErrorCode::OutOfMemory, "out of memory", {path}});
  }
}

int checkUir(Engine &engine, const std::string &path, const Invocation &invocation) {
  std::unique_ptr<uir::Program> program = load(engine, path);
  if (program && (engine.options().emit == Stage::None || planEverything(engine, *program)))
    return exitSuccess;
  if (!invocation.json)
    return report(pendingDiagnostic(path));
  engine.errors().push_back(pendingDiagnostic(path));
  return exitInvalid;
}

} // namespace oblea::driver
