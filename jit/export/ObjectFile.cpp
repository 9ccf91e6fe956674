#include "jit/export/ObjectFile.h"

#include "jit/llvm/LlvmSteps.h"
#include "runtime/exported/Image.h"
#include "llvm/IR/Constants.h"
#include "llvm/Linker/Linker.h"

namespace oblea {

/// In the order of `rt::KernelCode`.
constexpr llvm::StringLiteral entries[] = {"tile", "totals", "columns"};

static std::string nameOf(size_t kernel, StringRef entry) {
  return ("oblea.kernel" + Twine(kernel) + "." + entry).str();
}

ObjectFile::ObjectFile(Processor given) : processor(std::move(given)), tuneFor(processor.name) {
  if (processor.triple.isX86()) {
    auto present = processor.describe();
    for (StringRef feature :
         {"avx2", "fma", "f16c", "bmi2", "avx512f", "avx512vl", "avx512bw", "avx512dq"})
      if (present->checkFeatures("+" + feature.str()) &&
          (processor.vectors.lanes == 16 || !feature.starts_with("avx512")))
        needed.push_back(feature.str());
  }
  processor.name = processor.triple.isX86() ? "x86-64" : "generic";
  processor.features = needed.empty() ? "" : "+" + llvm::join(needed, ",+");
  machine = processor.newMachine(true);
  module.setTargetTriple(processor.triple);
  module.setDataLayout(machine->createDataLayout());
}

std::shared_ptr<const rt::KernelCode> ObjectFile::add(const CodeRequest &request, LowerCode lower) {
  if (auto known = kernels.lookup(request.key))
    return known;
  mlir::OwningOpRef<mlir::ModuleOp> lowered = lower();
  if (!lowered)
    return nullptr;
  auto code = translate(*lowered, context, *machine, true);
  if (!code) {
    rt::fail(rt::ErrorCode::Internal, llvm::toString(code.takeError()));
    return nullptr;
  }
  processor.annotate(**code);
  for (llvm::Function &function : **code) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("tune-cpu", tuneFor);
    if (request.isHuge) {
      function.addFnAttr(llvm::Attribute::OptimizeNone);
      function.addFnAttr(llvm::Attribute::NoInline);
    }
    StringRef name = function.getName();
    name.consume_front("kernel.");
    function.setName(nameOf(kernels.size(), name));
  }
  if (!request.isHuge)
    optimize(**code, *machine);
  if (llvm::Linker::linkModules(module, std::move(*code))) {
    rt::fail(rt::ErrorCode::Internal, "the kernels do not link");
    return nullptr;
  }
  auto numbered = std::make_shared<rt::exported::NumberedCode>();
  numbered->number = kernels.size();
  return kernels[request.key] = numbered;
}

std::string ObjectFile::finish(const std::string &symbol, StringRef image, bool needsAllRoutines) {
  auto *pointer = llvm::PointerType::getUnqual(context);
  SmallVector<llvm::Constant *> table;
  for (size_t kernel = 0; kernel < kernels.size(); ++kernel)
    for (StringRef entry : entries) {
      llvm::Constant *function = module.getFunction(nameOf(kernel, entry));
      table.push_back(function ? function : llvm::ConstantPointerNull::get(pointer));
    }
  auto global = [&](llvm::Constant *value, const Twine &name) {
    return new llvm::GlobalVariable(module, value->getType(), true,
                                    llvm::GlobalValue::ExternalLinkage, value, name);
  };
  llvm::Constant *finder = llvm::ConstantPointerNull::get(pointer);
  if (needsAllRoutines)
    finder = cast<llvm::Constant>(
        module.getOrInsertFunction("oblea_export_find_routine", pointer, pointer).getCallee());
  llvm::Constant *program = global(
      llvm::ConstantStruct::getAnon(
          {global(llvm::ConstantDataArray::getString(context, image, false), "oblea.image"),
           llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), image.size()),
           global(llvm::ConstantArray::get(llvm::ArrayType::get(pointer, table.size()), table),
                  "oblea.code"),
           finder}),
      symbol);
  for (llvm::GlobalValue &value : module.global_values())
    if (!value.isDeclaration() && &value != program)
      value.setLinkage(llvm::GlobalValue::InternalLinkage);
  llvm::SmallVector<char, 0> object = generate(module, *machine, llvm::CodeGenFileType::ObjectFile);
  return {object.begin(), object.end()};
}

} // namespace oblea
