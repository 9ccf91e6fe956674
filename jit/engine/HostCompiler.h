// Compiles host functions as the running program reaches them. Where threads share a program, all
// but `run` needs `rt::withCompiler`.
#pragma once

#include "jit/llvm/Backend.h"
#include "passes/host/HostModule.h"
#include "passes/program/TypeTable.h"

namespace oblea {

class HostCompiler final : public host::HostProgram {
public:
  /// Builds the plan of one call of a function or a transform.
  using Planner = std::function<std::shared_ptr<const rt::Plan>(Operation *, rt::PlanRequest &)>;

  HostCompiler(mlir::SymbolTable &symbols, Backend &backend, const EngineOptions &options,
               Timings &timings, Planner planner);

  /// Calls a function without parameters or result. Fails through `rt::fail`.
  bool run(mlir::StringAttr function);
  /// Compiles a function, to be called as `host::Procedure` describes. Fails with null.
  void *addressOf(mlir::StringAttr function, host::Heat heat);
  /// Plans calls of `function`, which is a transform or is treated as under `Jit`.
  std::unique_ptr<rt::Callable> makeCallable(Operation *function);
  /// Frees all code and plans, none of which may be running.
  void forgetCode();
  /// Keeps all code, but compiles each function again when it is next asked for.
  void outdateCode();
  TypeTable &types() { return table; }

  mlir::SymbolTable &symbols() override { return symbolTable; }
  const rt::TypeInfo &typeOf(Type type) override { return table.typeOf(type); }
  const rt::TypeInfo &typeOf(ir::ClassOp of) override { return table.typeOf(of); }
  rt::Statics &staticsOf(ir::ClassOp of) override { return table.staticsOf(of); }
  rt::Object &stringOf(mlir::StringAttr text) override { return table.stringOf(text); }
  rt::Object &closureOf(ir::ClassOp of) override { return table.closureOf(of); }
  bool mayBeCyclic(Type type) override { return table.mayBeCyclic(type); }
  rt::Callable &callableOf(ir::TransformOp transform) override;
  int64_t selectorOf(mlir::StringAttr name, bool hot) override;
  void *&cellOf(Operation *function) override { return compiled[function].address; }

private:
  struct Compiled {
    void *address = nullptr;
    host::Heat heat = host::Heat::Unreached;
  };
  struct Unit {
    host::HostData data;
    std::unique_ptr<CodeUnit> code;
  };
  using Functions = SmallVector<std::pair<Operation *, host::Reached>>;

  /// These fail with null.
  void *findMethod(ir::ClassOp of, int64_t selector);
  CodeUnit *compile(const Functions &functions, Backend::Effort effort);

  mlir::SymbolTable &symbolTable;
  Backend &backend;
  const EngineOptions &options;
  Timings &timings;
  Planner planner;
  TypeTable table;
  /// Code points into these two, so their entries must not move.
  std::unordered_map<Operation *, Compiled> compiled;
  std::deque<Unit> units;
  DenseMap<Operation *, std::unique_ptr<rt::Callable>> callables;
  llvm::MapVector<mlir::StringAttr, int64_t> selectors;
};

} // namespace oblea
