#include "jit/llvm/PtxCompiler.h"

#include "jit/llvm/LlvmSteps.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "runtime/cuda/Device.h"
#include "runtime/system/Counters.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

namespace oblea {
namespace {

constexpr const char *triple = "nvptx64-nvidia-cuda";
constexpr int oldestArchitecture = 75;

const llvm::Target &findTarget() {
  static const llvm::Target *target = [] {
    registerTargets();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    std::string unused;
    return llvm::TargetRegistry::lookupTarget(llvm::Triple(triple), unused);
  }();
  return *target;
}

} // namespace

std::string checkGpuArchitecture(StringRef name) {
  std::unique_ptr<llvm::MCSubtargetInfo> known(
      findTarget().createMCSubtargetInfo(llvm::Triple(triple), "", ""));
  StringRef digits = name;
  int number = 0;
  if (!digits.consume_front("sm_") || digits.consumeInteger(10, number) ||
      !known->isCPUStringValid(name))
    return "'" + name.str() + "' is no GPU architecture that LLVM knows, such as sm_80 or sm_90";
  if (number < oldestArchitecture)
    return "'" + name.str() + "' is older than sm_" + std::to_string(oldestArchitecture);
  return "";
}

PtxCompiler::PtxCompiler(const EngineOptions &options, Timings &timings)
    : options(options), timings(timings) {}
PtxCompiler::~PtxCompiler() = default;

std::string PtxCompiler::architecture() const {
  if (!options.gpuArchitecture.empty())
    return options.gpuArchitecture;
  int capability = rt::cuda::deviceCapability();
  return capability == 0 || capability >= gpu::Features::newest ? "sm_80" : "sm_75";
}

gpu::Features PtxCompiler::features() const {
  int number = 0;
  std::string name = architecture();
  StringRef(name).drop_front(std::strlen("sm_")).consumeInteger(10, number);
  return {number};
}

llvm::Expected<std::string> PtxCompiler::emit(mlir::ModuleOp module) {
  if (!machine) {
    if (std::string problem = checkGpuArchitecture(architecture()); !problem.empty())
      return llvm::createStringError(problem);
    machine.reset(findTarget().createTargetMachine(llvm::Triple(triple), architecture(), "",
                                                   strictArithmetic(), std::nullopt));
  }
  mlir::registerNVVMDialectTranslation(*module.getContext());
  llvm::LLVMContext llvmContext;
  auto code = translate(module, llvmContext, *machine, options.verify);
  if (!code)
    return code.takeError();
  optimize(**code, *machine);
  if (llvm::raw_ostream *out = options.dumpOf(Stage::Llvm))
    (*out << **code).flush();
  SmallVector<char, 0> text = generate(**code, *machine, llvm::CodeGenFileType::AssemblyFile);
  return std::string(text.begin(), text.end());
}

std::optional<std::string> PtxCompiler::loadOrEmit(StringRef key, LowerCode lower) {
  std::string name =
      DiskCache::nameOf({"ptx", architecture(), options.verify ? "verified" : "", key});
  bool mustDump = options.emit == Stage::Kernels || options.emit == Stage::Llvm;
  if (auto stored = mustDump ? nullptr : disk.load(name))
    return stored->getBuffer().str();
  mlir::OwningOpRef<mlir::ModuleOp> module = lower();
  if (!module)
    return std::nullopt;
  llvm::Expected<std::string> ptx = emit(*module);
  if (!ptx) {
    rt::fail(rt::ErrorCode::Internal, llvm::toString(ptx.takeError()));
    return std::nullopt;
  }
  rt::counters.kernelCompiles.add(options.target == Target::Cuda);
  disk.store(name, *ptx);
  return std::move(*ptx);
}

gpu::Module PtxCompiler::find(const CodeRequest &request, LowerCode lower) {
  return modules.find(request.key, [&]() -> gpu::Module {
    Timings::Scope timer(timings, Timings::KernelCode);
    std::optional<std::string> ptx = loadOrEmit(request.key, lower);
    if (!ptx)
      return nullptr;
    if (llvm::raw_ostream *out = options.dumpOf(Stage::Ptx))
      (*out << *ptx).flush();
    return std::make_shared<rt::cuda::Module>(std::move(*ptx));
  });
}

} // namespace oblea
