// A module of the LLVM dialect under construction, with the symbols and the data that it needs.
#pragma once

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "passes/host/HostProgram.h"
#include "passes/host/Reach.h"
#include "passes/scalar/ScalarEmitter.h"
#include "runtime/builtins/Builtins.h"
#include "llvm/ADT/StringMap.h"

#include <deque>

namespace oblea::host {

namespace LLVM = mlir::LLVM;

/// What a module's code points into, and so must outlive it.
struct HostData {
  /// Nameless things that the code refers to, which are too many for a symbol each. The first is
  /// `sites`.
  std::vector<const void *> constants = {nullptr};
  std::vector<rt::Site> sites;
  std::deque<rt::CallTypes> callTypes;
  std::deque<std::vector<char>> tables;
};

class HostModule {
public:
  HostModule(HostProgram &program, const CpuTarget &target, HostData &data);

  /// Lowers `oblea.func`s, and transforms that are called as methods. Calls of any other function
  /// go through its cell.
  LogicalResult lower(ArrayRef<std::pair<Operation *, Reached>> functions);
  mlir::ModuleOp module() { return *owner; }
  const llvm::StringMap<const void *> &imports() const { return addresses; }
  static std::string nameOf(Operation *function);

  // For the lowering of bodies.

  HostProgram &program;
  const CpuTarget &target;
  HostData &data;

  Type lowerType(Type type) const;
  LLVM::LLVMFunctionType lowerSignature(mlir::FunctionType type) const;
  /// Null if it is defined elsewhere.
  LLVM::LLVMFuncOp definitionOf(Operation *function) const { return definitions.lookup(function); }
  /// Declares a function of `rt::abiSymbols` or, with `address`, another.
  LLVM::LLVMFuncOp import(StringRef name, Type result, mlir::TypeRange params,
                          const void *address = nullptr);
  /// A symbol for `address`, whose name starts with `name`.
  LLVM::GlobalOp importData(const Twine &name, const void *address);
  /// The symbol of `data.constants`.
  LLVM::GlobalOp constantTable();
  /// A function that applies the op's primitive, for those that are too long to repeat.
  LLVM::LLVMFuncOp outline(ir::MapOp op);

private:
  LLVM::GlobalOp declareData(StringRef name);

  mlir::OwningOpRef<mlir::ModuleOp> owner;
  mlir::OpBuilder builder;
  llvm::StringMap<const void *> addresses;
  DenseMap<Operation *, LLVM::LLVMFuncOp> definitions;
  llvm::StringMap<LLVM::LLVMFuncOp> helpers;
  DenseMap<const void *, LLVM::GlobalOp> globals;
  LLVM::GlobalOp constants;
  bool hasScfOps = false;
};

} // namespace oblea::host
