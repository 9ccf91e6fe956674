// `oblea explain`.
#include "jit/engine/PlanCompiler.h"
#include "tools/oblea/Commands.h"
#include "tools/oblea/Report.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/MemoryBuffer.h"

#include <unistd.h>

namespace oblea::driver {
namespace {

void write(const PlanReports &reports, const Invocation &invocation) {
  (invocation.json ? writeJson : invocation.dot ? writeDot : writeText)(reports, standardOutput());
}

int explainSaved(const Invocation &invocation) {
  const std::string &path = invocation.files.front();
  auto text = llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(path));
  auto reports = text ? readJson((*text)->getBuffer()) : text.takeError();
  if (!reports) {
    printDiagnostic(Sources(), {rt::ErrorCode::Data,
                                "cannot read this report: " + llvm::toString(reports.takeError()),
                                {path}});
    return exitCompileError;
  }
  write(*reports, invocation);
  return exitSuccess;
}

} // namespace

PlanReports takeReports(Engine &engine) {
  PlanReports reports = std::exchange(engine.plans().reports(), {});
  for (const std::shared_ptr<PlanReport> &report : reports)
    quoteSources(*report, engine.sources());
  return reports;
}

int explainCommand(const Invocation &invocation) {
  if (StringRef(invocation.files.front()).ends_with_insensitive(".json"))
    return explainSaved(invocation);
  Stopwatch stopwatch;
  auto engine = std::make_unique<Engine>(invocation.engine);
  engine->options().explain = true;
  // A document that other tools read must be all there is on stdout.
  int document = invocation.json || invocation.dot ? dup(STDOUT_FILENO) : -1;
  if (document >= 0)
    dup2(STDERR_FILENO, STDOUT_FILENO);
  int status = runProgram(*engine, invocation);
  if (document >= 0) {
    std::fflush(stdout);
    dup2(document, STDOUT_FILENO);
  }
  // The plans of a program that failed half-way are still worth seeing.
  if (PlanReports reports = takeReports(*engine); status == exitSuccess || !reports.empty())
    write(reports, invocation);
  if (invocation.time)
    stopwatch.report(engine->timings());
  llvm::BuryPointer(std::move(engine));
  return status;
}

} // namespace oblea::driver
