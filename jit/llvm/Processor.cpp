#include "jit/llvm/Processor.h"

#include "jit/llvm/LlvmSteps.h"
#include "llvm/TargetParser/SubtargetFeature.h"

namespace oblea {

std::unique_ptr<llvm::TargetMachine> Processor::newMachine(bool isTuned) const {
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, name, features, strictArithmetic(), llvm::Reloc::PIC_, llvm::CodeModel::Small,
      isTuned ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None));
}

void Processor::annotate(llvm::Module &module) const {
  // Left to itself, LLVM splits 512-bit vectors on most AVX-512 processors.
  std::string width = std::to_string(vectors.lanes * 32);
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    function.addFnAttr("min-legal-vector-width", width);
    function.addFnAttr("prefer-vector-width", width);
  }
}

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
                       .hasFma = subtarget->checkFeatures("+fma"),
                       .prefetchesPastL3 = processor.name.starts_with("znver"),
                       .hasSlowConversion =
                           processor.name == "znver1" || processor.name == "znver2"};
  return processor;
}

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

} // namespace oblea
