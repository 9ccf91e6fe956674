#include "jit/llvm/LlvmSteps.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Target/LLVMIR/LLVMTranslationInterface.h"
#include "passes/loops/ToLlvm.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/IPO/AlwaysInliner.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/DeadStoreElimination.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/IndVarSimplify.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/LoopLoadElimination.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"
#include "llvm/Transforms/Scalar/LowerExpectIntrinsic.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Vectorize/LoopVectorize.h"

#include <mutex>

namespace oblea {

void registerTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
  });
}

llvm::Expected<std::unique_ptr<llvm::Module>> translate(mlir::ModuleOp module,
                                                        llvm::LLVMContext &into,
                                                        llvm::TargetMachine &machine, bool verify) {
  mlir::MLIRContext &context = *module.getContext();
  if (!module->getDialect()->getRegisteredInterface<mlir::LLVMTranslationDialectInterface>()) {
    mlir::registerBuiltinDialectTranslation(context);
    mlir::registerLLVMDialectTranslation(context);
  }
  std::string problem;
  mlir::ScopedDiagnosticHandler handler(
      &context, [&](mlir::Diagnostic &diagnostic) { problem += diagnostic.str(); });
  auto code = mlir::translateModuleToLLVMIR(module, into, "oblea", true);
  if (!code)
    return llvm::createStringError("cannot translate to LLVM IR: " + problem);
  code->setTargetTriple(machine.getTargetTriple());
  code->setDataLayout(machine.createDataLayout());
  if (llvm::raw_string_ostream out(problem); verify && llvm::verifyModule(*code, &out))
    return llvm::createStringError("invalid LLVM IR: " + problem);
  return code;
}

/// Loops that are inlined keep their claim to be vectorized.
static void markCallers(llvm::Function &function) {
  if (!function.hasFnAttribute(llvm::Attribute::AlwaysInline))
    return;
  for (llvm::User *user : function.users())
    if (auto *call = llvm::dyn_cast<llvm::CallBase>(user);
        call && !call->getFunction()->hasFnAttribute(vectorizeAttribute)) {
      call->getFunction()->addFnAttr(vectorizeAttribute);
      markCallers(*call->getFunction());
    }
}

void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  for (llvm::Function &function : module)
    if (function.hasFnAttribute(vectorizeAttribute))
      markCallers(function);
  llvm::LoopAnalysisManager loopAnalyses;
  llvm::FunctionAnalysisManager functionAnalyses;
  llvm::CGSCCAnalysisManager callGraphAnalyses;
  llvm::ModuleAnalysisManager moduleAnalyses;
  llvm::PassBuilder analyses(&machine);
  analyses.registerModuleAnalyses(moduleAnalyses);
  analyses.registerFunctionAnalyses(functionAnalyses);
  analyses.registerLoopAnalyses(loopAnalyses);
  analyses.crossRegisterProxies(loopAnalyses, functionAnalyses, callGraphAnalyses, moduleAnalyses);

  llvm::LoopPassManager loops;
  loops.addPass(llvm::LoopRotatePass());
  loops.addPass(llvm::LICMPass(llvm::LICMOptions()));
  llvm::FunctionPassManager functions;
  functions.addPass(llvm::LowerExpectIntrinsicPass());
  functions.addPass(llvm::SROAPass(llvm::SROAOptions::PreserveCFG));
  functions.addPass(llvm::EarlyCSEPass());
  functions.addPass(llvm::InstCombinePass());
  functions.addPass(llvm::SimplifyCFGPass());
  functions.addPass(llvm::createFunctionToLoopPassAdaptor(std::move(loops), true));
  llvm::ModulePassManager passes;
  if (llvm::any_of(module, [](const llvm::Function &function) {
        return function.hasFnAttribute(llvm::Attribute::AlwaysInline);
      }))
    passes.addPass(llvm::AlwaysInlinerPass(false));
  passes.addPass(llvm::createModuleToFunctionPassAdaptor(std::move(functions)));
  passes.run(module, moduleAnalyses);

  llvm::FunctionPassManager sweeps;
  // Rounds that run together store to the same element one after another.
  sweeps.addPass(llvm::DSEPass());
  // Otherwise a counter that is read after its loop is vectorized as a sum.
  sweeps.addPass(llvm::createFunctionToLoopPassAdaptor(llvm::IndVarSimplifyPass()));
  sweeps.addPass(llvm::LoopVectorizePass());
  sweeps.addPass(llvm::LoopLoadEliminationPass());
  sweeps.addPass(llvm::InstCombinePass());
  sweeps.addPass(llvm::createFunctionToLoopPassAdaptor(llvm::LICMPass(llvm::LICMOptions()), true));
  sweeps.addPass(llvm::SimplifyCFGPass());
  for (llvm::Function &function : module)
    if (function.hasFnAttribute(vectorizeAttribute))
      sweeps.run(function, functionAnalyses);
}

llvm::SmallVector<char, 0> generate(llvm::Module &module, llvm::TargetMachine &machine,
                                    llvm::CodeGenFileType type) {
  llvm::SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  if (!machine.addPassesToEmitFile(passes, stream, nullptr, type))
    passes.run(module);
  return bytes;
}

llvm::TargetOptions strictArithmetic() {
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return options;
}

} // namespace oblea
