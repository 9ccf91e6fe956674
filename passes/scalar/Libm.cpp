// Calls into the C library, for the float64 functions that are not inlined.
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "passes/scalar/Functions.h"

namespace oblea::scalar {

namespace LLVM = mlir::LLVM;

namespace {

LLVM::LLVMFuncOp declare(const Site &site, StringRef name, size_t arity) {
  Operation *module =
      mlir::SymbolTable::getNearestSymbolTable(site.builder.getInsertionBlock()->getParentOp());
  if (Operation *known = mlir::SymbolTable::lookupSymbolIn(module, name))
    return cast<LLVM::LLVMFuncOp>(known);

  mlir::OpBuilder::InsertionGuard guard(site.builder);
  site.builder.setInsertionPointToStart(&module->getRegion(0).front());
  Type real = site.builder.getF64Type();
  auto function =
      LLVM::LLVMFuncOp::create(site.builder, site.location, name,
                               LLVM::LLVMFunctionType::get(real, SmallVector<Type>(arity, real)));
  // LLVM would otherwise swap in other functions, such as exp2 for pow(2, y), and move bits.
  function.setPassthroughAttr(site.builder.getStrArrayAttr({"nobuiltin"}));
  // Nothing reads errno, so a call may be hoisted or dropped.
  auto none = LLVM::ModRefInfo::NoModRef;
  function.setMemoryEffectsAttr(
      LLVM::MemoryEffectsAttr::get(site.builder.getContext(), none, none, none, none, none, none));
  function.setNoUnwind(true);
  function.setWillReturn(true);
  return function;
}

} // namespace

Number callLibm(StringRef name, ArrayRef<Number> arguments) {
  Number x = arguments.front();
  LLVM::LLVMFuncOp function = declare(x.site(), name, arguments.size());
  auto call = [&](auto pick) {
    return x.make<LLVM::CallOp>(function, llvm::map_to_vector(arguments, pick));
  };
  if (!x.lanes())
    return call([](Number argument) { return argument.value(); });

  Number result = x;
  for (int64_t lane = 0; lane < x.lanes(); ++lane) {
    Value index = x.make<LLVM::ConstantOp>(x.site().builder.getI64Type(), lane).value();
    Number answer = call([&](Number argument) {
      return x.make<LLVM::ExtractElementOp>(argument.value(), index).value();
    });
    result = x.make<LLVM::InsertElementOp>(result.value(), answer.value(), index);
  }
  return result;
}

} // namespace oblea::scalar
