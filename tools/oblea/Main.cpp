// Sets up the process, and hands over to a command.
#include "jit/llvm/Processor.h"
#include "jit/llvm/PtxCompiler.h"
#include "runtime/builtins/Builtins.h"
#include "runtime/data/Source.h"
#include "runtime/system/Background.h"
#include "runtime/system/FloatMode.h"
#include "runtime/system/ThreadPool.h"
#include "tools/oblea/Commands.h"
#include "tools/oblea/Report.h"
#include "llvm/Support/Path.h"

#include <csignal>
#include <pthread.h>

namespace oblea::driver {
namespace {

int dispatch(Invocation &invocation) {
  const std::string &cpu = invocation.engine.cpu;
  if (std::string problem =
          cpu.empty() ? "" : checkProcessor(cpu, invocation.command != Command::Check);
      !problem.empty()) {
    llvm::errs() << "oblea: error: --cpu: " << problem << '\n';
    return exitCompileError;
  }
  if (const std::string &name = invocation.engine.gpuArchitecture;
      name != EngineOptions().gpuArchitecture) {
    if (std::string problem = checkGpuArchitecture(name); !problem.empty()) {
      llvm::errs() << "oblea: error: --gpu-arch: " << problem << '\n';
      return exitCompileError;
    }
  }
  invocation.engine.dumps = &standardOutput();
  rt::programArguments() = invocation.arguments;
  if (!invocation.files.empty())
    rt::data::programFolder() = llvm::sys::path::parent_path(invocation.files.front());
  if (invocation.threads)
    rt::setThreadCount(*invocation.threads);
  switch (invocation.command) {
  case Command::Run:
    return runCommand(invocation);
  case Command::Check:
    return checkCommand(invocation);
  case Command::Explain:
    return explainCommand(invocation);
  case Command::Fmt:
    return fmtCommand(invocation);
  case Command::Lsp:
    return lspCommand(invocation);
  case Command::Export:
    return exportCommand(invocation);
  case Command::Repl:
    return replCommand(invocation);
  case Command::CacheInfo:
  case Command::CacheClear:
    return cacheCommand(invocation);
  }
}

/// Runs no destructors: taking the compiler apart would cost more than many programs do.
[[noreturn]] void leave(int status) {
  status = finishOutput() || status != exitSuccess ? status : exitRunTimeError;
  rt::finishLastingWork();
  std::_Exit(status);
}

void *work(void *invocation) {
  try {
    leave(dispatch(*static_cast<Invocation *>(invocation)));
  } catch (const std::bad_alloc &) {
    printDiagnostic(Sources(), {rt::ErrorCode::OutOfMemory, "out of memory"});
    leave(exitRunTimeError);
  }
}

/// Deep recursion, in programs and in the compiler, needs more than the usual stack. Only the pages
/// that are touched take memory.
void workOnLargeStack(Invocation &invocation) {
  constexpr size_t largest = size_t{512} << 20;
  constexpr size_t smallest = size_t{16} << 20;
  for (size_t size = largest; size >= smallest; size /= 2) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size);
    pthread_t thread{};
    bool started = pthread_create(&thread, &attributes, work, &invocation) == 0;
    pthread_attr_destroy(&attributes);
    if (started)
      pthread_join(thread, nullptr);
  }
  work(&invocation);
}

} // namespace
} // namespace oblea::driver

int main(int argc, char **argv) {
  using namespace oblea::driver;
  // A write that cannot be done then fails, and is reported like any other error.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A preloaded library may have changed it.
  oblea::rt::enterDefaultFloatMode();
  std::variant<Invocation, int> request = parseCommandLine(argc, argv);
  if (auto *invocation = std::get_if<Invocation>(&request))
    workOnLargeStack(*invocation);
  leave(*std::get_if<int>(&request));
}
