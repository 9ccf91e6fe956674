#include "jit/engine/TextProgram.h"

#include "jit/engine/HostCompiler.h"
#include "jit/engine/PlanCompiler.h"
#include "jit/llvm/Processor.h"

namespace oblea {
namespace {

std::optional<CpuTarget> findCpu(StringRef name) {
  if (std::string problem = checkProcessor(name, false); !problem.empty()) {
    rt::fail(rt::ErrorCode::Name, problem);
    return std::nullopt;
  }
  EngineOptions options{.cpu = name.str()};
  return Backend(options).target();
}

/// The engine, less its front end.
struct TextProgram {
  explicit TextProgram(mlir::ModuleOp module)
      : symbols(module), backend(options),
        host(symbols, backend, options, timings,
             [this](Operation *function, rt::PlanRequest &request) {
               return plans.plan(function, request);
             }),
        plans(host, backend, options, timings) {
    host.types().addClasses(llvm::to_vector(module.getOps<ir::ClassOp>()));
  }
  ~TextProgram() { host.forgetCode(); }

  EngineOptions options;
  Timings timings;
  mlir::SymbolTable symbols;
  Backend backend;
  HostCompiler host;
  PlanCompiler plans;
};

bool withProgram(mlir::ModuleOp module, llvm::function_ref<bool(host::HostProgram &)> use) {
  TextProgram program(module);
  return use(program.host);
}

} // namespace

Environment environmentForText() { return {findCpu, withProgram}; }

} // namespace oblea
