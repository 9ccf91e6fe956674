#include "jit/llvm/Backend.h"

#include "jit/cache/DiskCache.h"
#include "jit/cache/Fingerprint.h"
#include "jit/llvm/Linker.h"
#include "jit/llvm/LlvmSteps.h"
#include "jit/llvm/Processor.h"
#include "runtime/system/Background.h"
#include "runtime/system/ThreadPool.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace oblea {
namespace {

/// A module on its way to machine code. It shares nothing with others, so any thread may take it.
struct Job {
  std::string name;
  Backend::Effort effort;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> code;
  llvm::SmallVector<char, 0> object;
  /// For a draft: what its tuned code is to be stored as, and the module from which to make that.
  std::string tunedName;
  std::string bitcode;
};

std::unique_ptr<llvm::MemoryBuffer> bufferOf(llvm::SmallVector<char, 0> object) {
  return std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(object), false);
}

/// On disk, a draft's object is followed by its bitcode, and then by the size of that.
void appendBitcode(llvm::SmallVector<char, 0> &object, StringRef bitcode) {
  llvm::append_range(object, bitcode);
  llvm::append_range(object, std::bit_cast<std::array<char, 8>>(uint64_t{bitcode.size()}));
}

StringRef bitcodeOf(StringRef draft) {
  uint64_t size = 0;
  std::memcpy(&size, draft.end() - sizeof(size), sizeof(size));
  return draft.drop_back(sizeof(size)).take_back(size);
}

Backend::Tuner tunerFor(std::string name, std::string bitcode, const Processor &processor,
                        const DiskCache &disk) {
  auto tune = [name = std::move(name), bitcode = std::move(bitcode), processor,
               disk]() -> std::unique_ptr<CodeUnit> {
    llvm::LLVMContext context;
    auto code = llvm::expectedToOptional(llvm::parseBitcodeFile({bitcode, "oblea"}, context));
    if (!code)
      return nullptr;
    std::unique_ptr<llvm::TargetMachine> machine = processor.newMachine(true);
    optimize(**code, *machine);
    auto object = bufferOf(generate(**code, *machine, llvm::CodeGenFileType::ObjectFile));
    disk.store(name, object->getBuffer());
    return llvm::expectedToOptional(Linker().link(std::move(object), {})).value_or(nullptr);
  };
  return [tune = std::move(tune), isLasting = disk.isOn()](const auto &take) {
    auto work = [tune, take] {
      if (std::unique_ptr<CodeUnit> unit = tune())
        take(std::move(unit));
    };
    rt::runInBackground(work, isLasting);
  };
}

} // namespace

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
    if (!job.tunedName.empty())
      appendBitcode(job.object, job.bitcode);
    auto object = bufferOf(std::move(job.object));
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
    if (!machine)
      machine = processor().newMachine(effort == Effort::Tuned);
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

Backend::Code Backend::load(StringRef key, Effort effort, bool mayBeDraft) {
  std::string name = state->nameOf("keyed", key, effort);
  if (std::unique_ptr<CodeUnit> unit = state->load(name, {}); unit || !mayBeDraft)
    return {std::move(unit)};
  auto draft = state->processor().problem.empty()
                   ? state->disk.load(state->nameOf("draft", key, effort))
                   : nullptr;
  if (!draft)
    return {};
  Tuner tuner =
      tunerFor(name, bitcodeOf(draft->getBuffer()).str(), state->processor(), state->disk);
  return {llvm::expectedToOptional(state->linker.link(std::move(draft), {})).value_or(nullptr),
          std::move(tuner)};
}

llvm::Error Backend::queue(StringRef key, mlir::ModuleOp module, Effort effort, bool isDraft) {
  std::string name = state->nameOf("keyed", key, effort);
  llvm::Expected<Job> job =
      isDraft ? state->begin(state->nameOf("draft", key, effort), module, Effort::Quick)
              : state->begin(name, module, effort);
  if (!job)
    return job.takeError();
  job->tunedName = isDraft ? name : "";
  state->queued.push_back(std::move(*job));
  return llvm::Error::success();
}

llvm::Expected<std::vector<Backend::Code>> Backend::finish() {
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
  std::vector<Code> all;
  for (Job &job : jobs) {
    auto unit = state->link(job, {});
    if (!unit)
      return unit.takeError();
    all.push_back({std::move(*unit)});
    if (!job.tunedName.empty())
      all.back().tuner =
          tunerFor(job.tunedName, std::move(job.bitcode), state->processor(), state->disk);
  }
  return all;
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
  processor().annotate(code);
  if (job.effort == Effort::Tuned)
    optimize(code, machine);

  if (llvm::raw_ostream *out = options.dumpOf(Stage::Llvm))
    (*out << code).flush();
  if (llvm::raw_ostream *out = options.dumpOf(Stage::Asm))
    (*out << generate(*llvm::CloneModule(code), machine, llvm::CodeGenFileType::AssemblyFile))
        .flush();

  if (llvm::raw_string_ostream out(job.bitcode); !job.tunedName.empty())
    llvm::WriteBitcodeToFile(code, out, true);
  job.object = generate(code, machine, llvm::CodeGenFileType::ObjectFile);
  job.code.reset();
  job.context.reset();
}

} // namespace oblea
