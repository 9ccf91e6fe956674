#include "jit/llvm/Backend.h"

#include "jit/cache/DiskCache.h"
#include "jit/cache/Fingerprint.h"
#include "jit/llvm/Linker.h"
#include "jit/llvm/LlvmSteps.h"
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
  std::array<std::unique_ptr<llvm::TargetMachine>, 2> machines;
  Linker linker;
  DiskCache disk;

  using Imports = llvm::StringMap<const void *>;
  llvm::Expected<std::unique_ptr<CodeUnit>> compile(const std::string &name, mlir::ModuleOp module,
                                                    Effort effort, const Imports &imports);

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

  llvm::TargetMachine &machineFor(Effort effort) {
    std::unique_ptr<llvm::TargetMachine> &machine = machines[static_cast<size_t>(effort)];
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
  return state->compile(name, module, effort, imports);
}

std::unique_ptr<CodeUnit> Backend::load(StringRef key, Effort effort) {
  return state->load(state->nameOf("keyed", key, effort), {});
}

llvm::Expected<std::unique_ptr<CodeUnit>> Backend::compileAs(StringRef key, mlir::ModuleOp module,
                                                             Effort effort) {
  return state->compile(state->nameOf("keyed", key, effort), module, effort, {});
}

llvm::Expected<std::unique_ptr<CodeUnit>> Backend::State::compile(const std::string &name,
                                                                  mlir::ModuleOp module,
                                                                  Effort effort,
                                                                  const Imports &imports) {
  if (!processor().problem.empty())
    return llvm::createStringError(processor().problem);
  llvm::LLVMContext context;
  llvm::TargetMachine &machine = machineFor(effort);
  auto translated = translate(module, context, machine, options.verify);
  if (!translated)
    return translated.takeError();
  llvm::Module &code = **translated;

  // Left to itself, LLVM splits 512-bit vectors on most AVX-512 processors.
  std::string width = std::to_string(processor().vectors.lanes * 32);
  for (llvm::Function &function : code) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    function.addFnAttr("min-legal-vector-width", width);
    function.addFnAttr("prefer-vector-width", width);
  }
  if (effort == Effort::Tuned)
    optimize(code, machine);

  if (llvm::raw_ostream *out = options.dumpOf(Stage::Llvm))
    (*out << code).flush();
  if (llvm::raw_ostream *out = options.dumpOf(Stage::Asm))
    (*out << generate(*llvm::CloneModule(code), machine, llvm::CodeGenFileType::AssemblyFile))
        .flush();

  auto object = std::make_unique<llvm::SmallVectorMemoryBuffer>(
      generate(code, machine, llvm::CodeGenFileType::ObjectFile), false);
  disk.store(name, object->getBuffer());
  return linker.link(std::move(object), imports);
}

} // namespace oblea
