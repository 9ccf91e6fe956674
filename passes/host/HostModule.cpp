#include "passes/host/HostModule.h"

#include "passes/host/Lowering.h"
#include "passes/loops/ToLlvm.h"
#include "runtime/builtins/Abi.h"

namespace oblea::host {

HostModule::HostModule(HostProgram &program, const CpuTarget &target, HostData &data)
    : program(program), target(target), data(data),
      owner(mlir::ModuleOp::create(mlir::UnknownLoc::get(program.symbols().getOp()->getContext()))),
      builder(mlir::OpBuilder::atBlockEnd(owner->getBody())) {
  builder.getContext()->loadDialect<LLVM::LLVMDialect>();
  for (const rt::AbiSymbol &symbol : rt::abiSymbols())
    addresses[symbol.name] = symbol.address;
}

// The prefix keeps a function named `memcpy` apart from the C library's.
std::string HostModule::nameOf(Operation *function) {
  return "host." + mlir::SymbolTable::getSymbolName(function).str();
}

Type HostModule::lowerType(Type type) const {
  return ir::isScalar(type) ? registerType(type) : LLVM::LLVMPointerType::get(type.getContext());
}

LLVM::LLVMFunctionType HostModule::lowerSignature(mlir::FunctionType type) const {
  mlir::Builder types(type.getContext());
  SmallVector<Type> params = {types.getI64Type()};
  if (type.getNumResults())
    params.push_back(types.getType<LLVM::LLVMPointerType>());
  for (Type input : type.getInputs())
    params.push_back(lowerType(input));
  return LLVM::LLVMFunctionType::get(types.getI1Type(), params);
}

LogicalResult HostModule::lower(ArrayRef<std::pair<Operation *, Reached>> functions) {
  for (auto [function, reached] : functions) {
    auto lowered = LLVM::LLVMFuncOp::create(builder, builder.getUnknownLoc(), nameOf(function),
                                            lowerSignature(ir::signatureOf(function)));
    lowered.setResultAttr(0, LLVM::LLVMDialect::getZExtAttrName(), builder.getUnitAttr());
    lowered.setAlwaysInline(reached.inlinable);
    definitions[function] = lowered;
  }
  for (auto [function, reached] : functions)
    if (failed(lowerFunction(*this, function, reached.heat)))
      return failure();
  data.constants.front() = data.sites.data();
  addresses["constants"] = static_cast<const void *>(data.constants.data());
  if (hasScfOps && failed(convertToLlvmDialect(*owner)))
    return failure(!rt::fail(rt::ErrorCode::Internal, "cannot lower the scalar arithmetic"));
  return success();
}

LLVM::LLVMFuncOp HostModule::import(StringRef name, Type result, mlir::TypeRange params,
                                    const void *address) {
  LLVM::LLVMFuncOp &function = helpers[name];
  if (function)
    return function;
  if (address)
    addresses[name] = address;
  auto type = LLVM::LLVMFunctionType::get(result ? result : builder.getType<LLVM::LLVMVoidType>(),
                                          llvm::to_vector(params));
  function = LLVM::LLVMFuncOp::create(builder, builder.getUnknownLoc(), name, type);
  if (name.starts_with("rt.fail") || name == "rt.unwind" || name == "rt.isInterrupted")
    function.setPassthroughAttr(builder.getStrArrayAttr({"cold"}));
  // The runtime keeps no pointer into a frame, so stores to the heap cannot change variables.
  if (name == "rt.unwind" || name == "rt.releaseAll" || name == "rt.replace")
    function.setArgAttr(0, LLVM::LLVMDialect::getNoCaptureAttrName(), builder.getUnitAttr());
  return function;
}

LLVM::GlobalOp HostModule::declareData(StringRef name) {
  return LLVM::GlobalOp::create(builder, builder.getUnknownLoc(),
                                LLVM::LLVMArrayType::get(builder.getI8Type(), 0), false,
                                LLVM::Linkage::External, name, mlir::Attribute());
}

LLVM::GlobalOp HostModule::importData(const Twine &name, const void *address) {
  LLVM::GlobalOp &global = globals[address];
  if (global)
    return global;
  std::string symbol = name.str();
  while (addresses.try_emplace(symbol, address).first->second != address)
    symbol += "." + std::to_string(globals.size());
  return global = declareData(symbol);
}

LLVM::GlobalOp HostModule::constantTable() {
  return constants ? constants : constants = declareData("constants");
}

LLVM::LLVMFuncOp HostModule::outline(ir::MapOp op) {
  std::string name = ("math." + ir::stringifyMapKind(op.getKind()) + ".").str();
  name += ir::spell(op.getType());
  LLVM::LLVMFuncOp &function = helpers[name];
  if (function)
    return function;
  Location location = builder.getUnknownLoc();
  Type type = lowerType(op.getType());
  // Only these need other dialects, which a short script should not pay for.
  if (ir::infoOf(op.getKind()).branches) {
    loadCodeDialects(*builder.getContext());
    hasScfOps = true;
  }
  function = LLVM::LLVMFuncOp::create(
      builder, location, name,
      LLVM::LLVMFunctionType::get(type, SmallVector<Type>(op.getNumOperands(), type)),
      LLVM::Linkage::Internal);
  mlir::Block *entry = function.addEntryBlock(builder);
  auto inside = mlir::OpBuilder::atBlockEnd(entry);
  Value result =
      ScalarEmitter(inside, target)
          .emit(location, op.getKind(), op.getType(), op.getType(), entry->getArguments());
  LLVM::ReturnOp::create(inside, location, result);
  return function;
}

} // namespace oblea::host
