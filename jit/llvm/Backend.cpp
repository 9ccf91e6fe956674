#include "jit/llvm/Backend.h"

#include "jit/cache/DiskCache.h"
#include "jit/cache/Fingerprint.h"
#include "jit/llvm/Linker.h"
#include "jit/llvm/LlvmSteps.h"
#include "runtime/system/ThreadPool.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace oblea {
namespace {

/// The processor that code is compiled for.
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
};

Processor findProcessor(StringRef requested) {
  registerTargets();
  Processor processor;
  processor.target = llvm::TargetRegistry::lookupTarget(processor.triple, processor.problem);
  if (!processor.target)
    return processor;

  std::string quoted = "'" + requested.str() + "'";
  if (requested.empty()) {
    llvm::SubtargetFeatures features;
    for (const auto &[feature, present] : llvm::sys::getHostCPUFeatures())
      features.AddFeature(feature, present);
    processor.name = llvm::sys::getHostCPUName();
    processor.features = features.getString();
  } else if (processor.describe()->isCPUStringValid(requested)) {
    processor.name = requested;
  } else {
    processor.problem = "LLVM knows no processor named " + quoted;
    return processor;
  }

  if (!processor.triple.isX86()) {
    processor.vectors = {.lanes = 4, .vectorRegisters = 32, .hasFma = true};
    return processor;
  }
  auto subtarget = processor.describe();
  if (!subtarget->checkFeatures("+64bit"))
    processor.problem = quoted + " is no 64-bit processor";
  bool hasAvx512 = subtarget->checkFeatures("+avx512f,+avx512vl,+avx512bw,+avx512dq");
  int narrowLanes = subtarget->checkFeatures("+avx2") ? 8 : 4;
  processor.vectors = {.lanes = hasAvx512 ? 16 : narrowLanes,
                       .vectorRegisters = hasAvx512 ? 32 : 16,
                       .hasFma = subtarget->checkFeatures("+fma")};
  return processor;
}

/// A module on its way to machine code. It shares nothing with others, so any thread may take it.
struct Job {
  std::string name;
  Backend::Effort effort;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> code;
  llvm::SmallVector<char, 0> object;
};

} // namespace

std::string checkProcessor(StringRef name, bool mustRunHere) {
  Processor processor = findProcessor(name);
  if (!processor.problem.empty() || !mustRunHere || name.empty())
    return processor.problem;
  // Processors list many features, such as those for the kernel, that our code never uses.
  auto isUsed = [](StringRef feature) {
    for (StringRef family : {"sse", "ssse", "avx", "fma", "f16c", "xop", "bmi", "tbm", "lzcnt",
                             "popcnt", "movbe", "gfni", "egpr", "sve", "fullfp16", "bf16", "lse"})
      if (feature.starts_with(family))
        return true;
    return false;
  };
  auto wanted = processor.describe();
  auto host = findProcessor("").describe();
  for (const llvm::SubtargetFeatureKV &feature : wanted->getEnabledProcessorFeatures())
    if (isUsed(feature.Key) && !host->hasFeature(feature.Value) &&
        llvm::sys::getHostCPUFeatures().contains(feature.Key))
      return "this machine cannot run code for '" + name.str() + "': it lacks " + feature.Key;
  return "";
}

struct Backend::State {
  const EngineOptions &options;
  std::optional<Processor> found;
  /// By worker and by effort.
  std::vector<std::array<std::unique_ptr<llvm::TargetMachine>, 2>> machines{rt::maxThreads};
  std::vector<Job> queued;
  Linker linker;
  DiskCache disk;

  using Imports = llvm::StringMap<const void *>;
  llvm::Expected<Job> begin(std::string name, mlir::ModuleOp module, Effort effort);
  void work(Job &job, int worker);

  llvm::Expected<std::unique_ptr<CodeUnit>> link(Job &job, const Imports &imports) {
    auto object = std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(job.object), false);
    disk.store(job.name, object->getBuffer());
    return linker.link(std::move(object), imports);
  }

  /// Fusion's options are not part of it, since they act through a kernel's structure. `verify` is,
  /// so that a run with it uses only code that was verified.
  std::string nameOf(StringRef kind, StringRef key, Effort effort) {
    const Processor &cpu = processor();
    return DiskCache::nameOf({kind, cpu.name, cpu.features,
                              effort == Effort::Quick ? "quick" : "tuned",
                              options.verify ? "verified" : "", key});
  }

  std::unique_ptr<CodeUnit> load(const std::string &name, const Imports &imports) {
    bool mustDump = llvm::is_contained({Stage::Kernels, Stage::Llvm, Stage::Asm}, options.emit);
    auto object = mustDump || !processor().problem.empty() ? nullptr : disk.load(name);
    if (!object)
      return nullptr;
    // If it does not link, compiling it again either helps or reports why.
    return llvm::expectedToOptional(linker.link(std::move(object), imports)).value_or(nullptr);
  }

  const Processor &processor() {
    return found ? *found : found.emplace(findProcessor(options.cpu));
  }

  llvm::TargetMachine &machineFor(Effort effort, int worker) {
    std::unique_ptr<llvm::TargetMachine> &machine = machines[worker][static_cast<size_t>(effort)];
    if (machine)
      return *machine;
    const Processor &cpu = processor();
    machine.reset(cpu.target->createTargetMachine(
        cpu.triple, cpu.name, cpu.features, strictArithmetic(), llvm::Reloc::PIC_,
        llvm::CodeModel::Small,
        effort == Effort::Quick ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Default));
    return *machine;
  }
};

Backend::Backend(const EngineOptions &options) : state(std::make_shared<State>(options)) {}
Backend::~Backend() = default;

const CpuTarget &Backend::target() { return state->processor().vectors; }

llvm::Expected<std::unique_ptr<CodeUnit>>
Backend::compile(mlir::ModuleOp module, Effort effort,
                 const llvm::StringMap<const void *> &imports) {
  std::string name =
      state->disk.isOn() ? state->nameOf("module", fingerprintOf(module), effort) : "";
  if (std::unique_ptr<CodeUnit> unit = state->load(name, imports))
    return unit;
  llvm::Expected<Job> job = state->begin(name, module, effort);
  if (!job)
    return job.takeError();
  state->work(*job, 0);
  return state->link(*job, imports);
}

std::unique_ptr<CodeUnit> Backend::load(StringRef key, Effort effort) {
  return state->load(state->nameOf("keyed", key, effort), {});
}

llvm::Error Backend::queue(StringRef key, mlir::ModuleOp module, Effort effort) {
  llvm::Expected<Job> job = state->begin(state->nameOf("keyed", key, effort), module, effort);
  if (!job)
    return job.takeError();
  state->queued.push_back(std::move(*job));
  return llvm::Error::success();
}

llvm::Expected<std::vector<std::unique_ptr<CodeUnit>>> Backend::finish() {
  std::vector<Job> jobs = std::exchange(state->queued, {});
  bool dumps = llvm::is_contained({Stage::Llvm, Stage::Asm}, state->options.emit);
  int workers = dumps ? 1 : std::min(rt::threadCount(), static_cast<int>(jobs.size()));
  // Each worker takes the largest that is left, so that none ends long after the others.
  SmallVector<std::pair<int64_t, int64_t>> order;
  for (const Job &job : jobs)
    order.emplace_back(dumps ? 0 : -int64_t{job.code->getInstructionCount()}, order.size());
  llvm::sort(order);
  std::atomic<size_t> next = 0;
  rt::parallelFor(std::ssize(jobs), workers,
                  [&](int64_t, int worker) { state->work(jobs[order[next++].second], worker); });
  std::vector<std::unique_ptr<CodeUnit>> units;
  for (Job &job : jobs) {
    auto unit = state->link(job, {});
    if (!unit)
      return unit.takeError();
    units.push_back(std::move(*unit));
  }
  return units;
}

llvm::Expected<Job> Backend::State::begin(std::string name, mlir::ModuleOp module, Effort effort) {
  if (!processor().problem.empty())
    return llvm::createStringError(processor().problem);
  auto context = std::make_unique<llvm::LLVMContext>();
  auto code = translate(module, *context, machineFor(effort, 0), options.verify);
  if (!code)
    return code.takeError();
  return Job{std::move(name), effort, std::move(context), std::move(*code), {}};
}

void Backend::State::work(Job &job, int worker) {
  llvm::TargetMachine &machine = machineFor(job.effort, worker);
  llvm::Module &code = *job.code;
  // Left to itself, LLVM splits 512-bit vectors on most AVX-512 processors.
  std::string width = std::to_string(processor().vectors.lanes * 32);
  for (llvm::Function &function : code) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    function.addFnAttr("min-legal-vector-width", width);
    function.addFnAttr("prefer-vector-width", width);
  }
  if (job.effort == Effort::Tuned)
    optimize(code, machine);

  if (llvm::raw_ostream *out = options.dumpOf(Stage::Llvm))
    (*out << code).flush();
  if (llvm::raw_ostream *out = options.dumpOf(Stage::Asm))
    (*out << generate(*llvm::CloneModule(code), machine, llvm::CodeGenFileType::AssemblyFile))
        .flush();

  job.object = generate(code, machine, llvm::CodeGenFileType::ObjectFile);
  job.code.reset();
  job.context.reset();
}

} // namespace oblea
