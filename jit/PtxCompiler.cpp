#include "jit/PtxCompiler.h"

#include "jit/LlvmSteps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "passes/gpu/ToNvvm.h"
#include "passes/plan/Schedule.h"
#include "runtime/Counters.h"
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

llvm::Expected<std::string> PtxCompiler::emit(mlir::MLIRContext &context,
                                              llvm::function_ref<void(Operation *)> lower) {
  if (!machine) {
    if (std::string problem = checkGpuArchitecture(options.gpuArchitecture); !problem.empty())
      return llvm::createStringError(problem);
    machine.reset(findTarget().createTargetMachine(llvm::Triple(triple), options.gpuArchitecture,
                                                   "", strictArithmetic(), std::nullopt));
  }
  if (!context.getLoadedDialect("nvvm"))
    mlir::registerNVVMDialectTranslation(context);
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  Operation *kernels = gpu::createModule(*module, "kernels");
  lower(kernels);
  if ((options.verify && failed(mlir::verify(*module))) || failed(gpu::convertToNvvm(kernels)))
    return llvm::createStringError("a GPU kernel could not be lowered");
  module->getBody()->getOperations().splice(module->getBody()->begin(),
                                            kernels->getRegion(0).front().getOperations());
  kernels->erase();

  llvm::LLVMContext llvmContext;
  auto code = translate(*module, llvmContext, *machine, options.verify);
  if (!code)
    return code.takeError();
  optimize(**code, *machine);
  if (llvm::raw_ostream *out = options.dumpOf(Stage::Llvm))
    (*out << **code).flush();
  SmallVector<char, 0> text = generate(**code, *machine, llvm::CodeGenFileType::AssemblyFile);
  return std::string(text.begin(), text.end());
}

llvm::Expected<std::string> PtxCompiler::loadOrEmit(StringRef key, mlir::MLIRContext &context,
                                                    llvm::function_ref<void(Operation *)> lower) {
  std::string name =
      DiskCache::nameOf({"ptx", options.gpuArchitecture, options.verify ? "verified" : "", key});
  if (auto stored = options.emit == Stage::Llvm ? nullptr : disk.load(name))
    return stored->getBuffer().str();
  llvm::Expected<std::string> ptx = emit(context, lower);
  if (ptx) {
    rt::counters.kernelCompiles.add(options.target == Target::Cuda);
    disk.store(name, *ptx);
  }
  return ptx;
}

std::shared_ptr<const rt::cuda::Program>
PtxCompiler::compile(rt::Plan &plan, const PlanOrigins &origins, mlir::MLIRContext &context) {
  using Module = std::shared_ptr<const rt::cuda::Module>;
  schedule(plan, Checks::BeforeAllLaterSteps);
  return gpu::describeLaunches(plan, origins, [&](const std::string &key, auto lower) {
    return modules.find(key, [&]() -> Module {
      Timings::Scope timer(timings, Timings::KernelCode);
      llvm::Expected<std::string> ptx = loadOrEmit(key, context, lower);
      if (!ptx) {
        rt::fail(rt::ErrorCode::Internal, llvm::toString(ptx.takeError()));
        return nullptr;
      }
      if (llvm::raw_ostream *out = options.dumpOf(Stage::Ptx))
        (*out << *ptx).flush();
      return std::make_shared<rt::cuda::Module>(std::move(*ptx));
    });
  });
}

} // namespace oblea
