// Running code, and the state of the process that running code shares.
#include "bindings/c/Api.h"
#include "jit/engine/HostCompiler.h"
#include "jit/engine/PlanCompiler.h"
#include "jit/explain/Report.h"
#include "runtime/cuda/Device.h"
#include "runtime/cuda/Exchange.h"
#include "runtime/cuda/Loans.h"
#include "runtime/data/Source.h"
#include "runtime/system/FloatMode.h"
#include "runtime/system/Interrupts.h"
#include "runtime/system/Locks.h"
#include "runtime/system/ThreadPool.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

#include <pthread.h>
#include <thread>

using namespace oblea;
using namespace oblea::api;

namespace {

/// A thread's calls nest if a callback makes one.
constinit thread_local int64_t callsOfThread = 0;
constinit std::atomic<int64_t> callsOfProcess = 0;

/// Marks a call in progress. An interrupt for all is withdrawn when the last one ends.
class Running {
public:
  Running() {
    ++callsOfThread;
    ++callsOfProcess;
  }
  Running(const Running &) = delete;
  Running &operator=(const Running &) = delete;
  ~Running() {
    --callsOfThread;
    if (--callsOfProcess == 0 && areAllInterrupted())
      rt::interruptRequested &= ~rt::interruptForAll;
  }

  /// Whether a call that began now would get an interrupt that is meant for earlier ones.
  static bool mustWait() {
    if (!areAllInterrupted() || callsOfThread > 0)
      return false;
    if (callsOfProcess > 0)
      return true;
    rt::interruptRequested &= ~rt::interruptForAll;
    return false;
  }

private:
  static bool areAllInterrupted() { return rt::interruptRequested & rt::interruptForAll; }
};

/// When the library is loaded, since a first use on one thread could meet a fork on another.
[[gnu::constructor]] void embed() {
  rt::OwnFloatMode mode;
  rt::isEmbedded = true;
  rt::scalarType(rt::DType::Bool);
  rt::tensorType(rt::DType::Bool);
  rt::stringType();
  rt::threadCount();
  rt::runTasks(1, 1, [](const void *, int64_t, int) {}, nullptr);
  rt::guardForks();
  pthread_atfork(nullptr, nullptr, [] {
    callsOfProcess = callsOfThread;
    rt::ThreadCalls::own().forgetOtherThreads();
    rt::cuda::noteFork();
  });
  // This copy of LLVM is ours alone. Without these, it would print and end the process.
  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { throw std::runtime_error(reason); });
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { throw std::bad_alloc(); });
}

/// Enough for the runtime's own frames; host code watches its depth itself.
constexpr size_t leastStack = size_t{256} << 10;

/// The caller may have changed its memory since the GPU saw it, and may read it as soon as we
/// return.
bool withLoans(llvm::function_ref<bool()> work) {
  int64_t failedReturns = rt::cuda::failedReturns();
  if (!rt::cuda::endLoans())
    return false;
  bool succeeded = rt::catchingExceptions(work);
  bool returned = rt::cuda::endLoans();
  if (!returned || !rt::cuda::synchronize())
    return false;
  return succeeded &&
         (rt::cuda::failedReturns() == failedReturns ||
          rt::fail(rt::ErrorCode::Device, "what the GPU wrote could not be copied back"));
}

/// Runs any code of a module.
bool runInModule(oblea_module &module, const std::function<bool()> &work) {
  while (Running::mustWait())
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  Running running;
  rt::ThreadCalls &calls = rt::ThreadCalls::own();
  calls.begin();
  llvm::scope_exit endCall([&] { calls.end(); });
  if (module.takesTurns && !module.turns.lock())
    return false;
  llvm::scope_exit endTurn([&] {
    if (module.takesTurns)
      module.turns.unlock();
  });
  auto withSettings = [&] {
    std::string folder = module.folder;
    folder.swap(rt::data::programFolder());
    llvm::scope_exit restore([&, printer = std::exchange(rt::threadPrinter, module.printer)] {
      rt::threadPrinter = printer;
      folder.swap(rt::data::programFolder());
    });
    if (!rt::cuda::settleExchanged(true))
      return false;
    bool succeeded = module.onDevice ? withLoans(work) : work();
    return rt::cuda::settleExchanged(false) && succeeded;
  };
  return rt::hasStack(leastStack) ? rt::catchingExceptions(withSettings)
                                  : rt::onLargeStack(withSettings);
}

/// The arguments of a call, which its entry reads as the fields of an instance.
class Arguments {
public:
  explicit Arguments(size_t count) : slots(headerSlots + count) {
    slots[0] = std::numeric_limits<rt::Slot>::max() / 2;
    slots[1] = 0;
  }

  size_t size() const { return slots.size() - headerSlots; }
  rt::Slot *values() { return slots.data() + headerSlots; }
  void *instance() { return slots.data(); }

  bool convert(const oblea_function &function, const oblea_value *given) {
    for (size_t i = 0; i < size(); ++i)
      if (!toSlot(given[i], *function.parameters[i], values()[i]))
        return blame("parameter '" + function.declared.parameters[i] + "' of " +
                     function.declared.name);
    return true;
  }

private:
  static constexpr size_t headerSlots = sizeof(rt::Instance) / sizeof(rt::Slot);
  rt::SmallBuffer<rt::Slot, 18> slots;
};

bool checkCount(const oblea_function &function, const oblea_value *arguments, size_t count) {
  size_t least = oblea_function_required_count(&function);
  size_t most = function.parameters.size();
  if (count < least || count > most)
    return rt::fail(
        rt::ErrorCode::Type,
        function.declared.name + " takes " + (least < most ? std::to_string(least) + " to " : "") +
            std::to_string(most) + (least == 1 && most == 1 ? " argument" : " arguments") +
            ", not " + std::to_string(count));
  return count == 0 || require(arguments, "arguments");
}

bool needsHostCode(const oblea_function &function, const Arguments &arguments) {
  return !function.plans || arguments.size() < function.parameters.size();
}

bool callHostCode(const oblea_function &function, Arguments &arguments, rt::Slot *result) {
  size_t omitted = function.parameters.size() - arguments.size();
  std::atomic<void *> &code = function.code[omitted];
  auto compile = [&] {
    // It is worth tuning, since the caller's loop is one that we cannot see.
    code = function.module->engine->host().addressOf(function.declared.entries[omitted],
                                                     host::Heat::Hot);
    return code != nullptr;
  };
  if (!code && !rt::withCompiler(compile))
    return false;
  if (function.result->kind == rt::TypeInfo::Void)
    return reinterpret_cast<bool (*)(uintptr_t, void *)>(code.load())(rt::stackLimit(),
                                                                      arguments.instance());
  return reinterpret_cast<bool (*)(uintptr_t, rt::Slot *, void *)>(code.load())(
      rt::stackLimit(), result, arguments.instance());
}

std::optional<bool> callIfQuick(const oblea_function &function, Arguments &arguments,
                                rt::Slot &result) {
  if (needsHostCode(function, arguments) || function.module->takesTurns || Running::mustWait() ||
      rt::cuda::hasExchanged || !rt::hasStack(leastStack / 2))
    return std::nullopt;
  Running running;
  return function.plans->callIfQuick(&result, arguments.values());
}

bool callSlowly(const oblea_function &function, Arguments &arguments, rt::Slot &result) {
  auto call = [&] {
    bool succeeded = needsHostCode(function, arguments)
                         ? callHostCode(function, arguments, &result)
                         : function.plans->call(&result, arguments.values());
    if (!succeeded)
      result = 0;
    return succeeded;
  };
  return runInModule(*function.module, std::ref(call));
}

/// Plans anew, so that the function's own plans are not slowed by a report's clocks.
bool explain(const oblea_function &function, Arguments &arguments,
             std::array<std::string, 3> &texts) {
  Engine &engine = *function.module->engine;
  auto plan = [&](rt::PlanRequest &request) {
    llvm::SaveAndRestore reporting(engine.options().explain, true);
    auto made = engine.plans().plan(
        host::resolveCallee(engine.host().symbols(), function.declared.symbol), request);
    PlanReports reports = std::exchange(engine.plans().reports(), {});
    for (const std::shared_ptr<PlanReport> &report : reports)
      quoteSources(*report, engine.sources());
    texts = {};
    llvm::raw_string_ostream text(texts[0]);
    llvm::raw_string_ostream json(texts[1]);
    writeText(reports, text);
    writeJson(reports, json);
    for (rt::Statics *fields : request.statics)
      if (texts[2].empty())
        texts[2] = engine.frontend().variableAmong(classOf(wrap(fields->type)));
    return made;
  };
  return runInModule(*function.module, [&] {
    return rt::Callable(function.parameters, plan).call(nullptr, arguments.values());
  });
}

} // namespace

oblea_status oblea_explain(const oblea_function *function, const oblea_value *arguments,
                           size_t count, oblea_object *strings[3], oblea_error **error) {
  DeferredReleases deferred;
  rt::OwnFloatMode mode;
  oblea_status status = OBLEA_ARGUMENT_ERROR;
  if (error)
    *error = nullptr;
  bool succeeded = rt::catchingExceptions([&] {
    if (!require(strings, "strings"))
      return false;
    std::fill_n(strings, 3, nullptr);
    if (!require(function, "function") || !checkCount(*function, arguments, count))
      return false;
    Arguments slots(count);
    if (needsHostCode(*function, slots))
      return rt::fail(rt::ErrorCode::Type,
                      function->plans
                          ? "explaining a call takes all arguments, also those with defaults"
                          : function->declared.name + " has no plan; mark it @Jit");
    if (!slots.convert(*function, arguments))
      return false;
    status = OBLEA_RUN_ERROR;
    std::array<std::string, 3> texts;
    if (!explain(*function, slots, texts))
      return false;
    std::vector<rt::Ref<rt::Array>> made;
    for (const std::string &text : texts)
      if (!made.emplace_back(rt::newString(text)))
        return false;
    llvm::transform(made, strings, [](rt::Ref<rt::Array> &text) { return handOut(text.take()); });
    return true;
  });
  return succeeded ? OBLEA_OK : reportPending(status, function ? function->module : nullptr, error);
}

oblea_status oblea_call(const oblea_function *function, const oblea_value *arguments, size_t count,
                        uint32_t flags, oblea_value *result, oblea_error **error) {
  DeferredReleases deferred;
  rt::OwnFloatMode mode;
  oblea_status status = OBLEA_ARGUMENT_ERROR;
  oblea_value value{};
  bool succeeded = rt::catchingExceptions([&] {
    if (!require(function, "function") || !checkCount(*function, arguments, count))
      return false;
    if (flags & ~(OBLEA_CALL_ONLY_IF_QUICK | OBLEA_CALL_ONLY_CHECK))
      return rt::fail(rt::ErrorCode::Type, "a flag is set that needs a later release of Oblea");
    Arguments slots(count);
    if (!slots.convert(*function, arguments))
      return false;
    if (flags & OBLEA_CALL_ONLY_CHECK)
      return true;
    status = OBLEA_RUN_ERROR;
    rt::Slot returned = 0;
    std::optional<bool> ran = callIfQuick(*function, slots, returned);
    if (!ran && (flags & OBLEA_CALL_ONLY_IF_QUICK)) {
      status = OBLEA_NOT_QUICK;
      return true;
    }
    bool finished = ran ? *ran : callSlowly(*function, slots, returned);
    if (finished && result)
      return toValue(returned, *function->result, value);
    if (function->result->isReference())
      rt::release(rt::asObject(returned));
    return finished;
  });
  // Only now, since `result` may be one of the arguments.
  if (result)
    *result = value;
  if (!succeeded)
    return reportPending(status, function ? function->module : nullptr, error);
  if (error)
    *error = nullptr;
  return status == OBLEA_NOT_QUICK ? status : OBLEA_OK;
}

oblea_status oblea_module_run(oblea_module *module, oblea_error **error) {
  if (oblea_status status = checked(error, [&] { return require(module, "module"); }))
    return status;
  if (!module->main)
    return report(OBLEA_COMPILE_ERROR, module->mainErrors, module, error);
  DeferredReleases deferred;
  rt::OwnFloatMode mode;
  if (runInModule(*module, [module] { return module->engine->run(module->main); }))
    return OBLEA_OK;
  // This is also how a `main` returns its result.
  const rt::Error &pending = rt::pendingError();
  if (pending.code == rt::ErrorCode::Exit && pending.exitStatus == 0)
    return OBLEA_OK;
  return reportPending(OBLEA_RUN_ERROR, module, error);
}

void oblea_interrupt() {
  if (callsOfProcess > 0)
    rt::interruptRequested |= rt::interruptForAll;
}

void oblea_interrupt_thread(oblea_thread *thread) {
  if (thread)
    reinterpret_cast<rt::ThreadCalls *>(thread)->interrupt();
}

oblea_thread *oblea_current_thread() {
  return reinterpret_cast<oblea_thread *>(&rt::ThreadCalls::own());
}
