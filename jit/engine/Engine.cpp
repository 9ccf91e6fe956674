#include "jit/engine/Engine.h"

#include "jit/engine/Context.h"
#include "jit/engine/HostCompiler.h"
#include "jit/engine/PlanCompiler.h"
#include "mlir-dialects/Reporting.h"
#include "mlir/IR/Verifier.h"
#include "passes/Pipeline.h"
#include "passes/specialize/StandIns.h"
#include "runtime/cuda/Device.h"
#include "stdlib/Library.h"

namespace oblea {

struct Engine::State {
  explicit State(EngineOptions given)
      : options(std::move(given)),
        frontend(prepareContext(context), sources, libraryFiles(), options.searchFolders, errors),
        backend(options), host(frontend.symbols(), backend, options, timings,
                               [this](Operation *function, rt::PlanRequest &request) {
                                 return plans.plan(function, request);
                               }),
        plans(host, backend, options, timings), environment{.symbols = &frontend.symbols()} {
    // The front end's code is checked even if it has errors.
    checks.enableVerifier(false);
    addCheckStages(checks, environment);
  }

  EngineOptions options;
  Timings timings;
  Diagnostics errors;
  Sources sources;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  Frontend frontend;
  Backend backend;
  HostCompiler host;
  PlanCompiler plans;
  /// The front end only appends to its module, so what follows `lastChecked` is new.
  Environment environment;
  mlir::PassManager checks{&context};
};

Engine::Engine(EngineOptions options) : state(std::make_unique<State>(std::move(options))) {}
Engine::~Engine() { forgetCode(); }

EngineOptions &Engine::options() { return state->options; }
Sources &Engine::sources() { return state->sources; }
Frontend &Engine::frontend() { return state->frontend; }
HostCompiler &Engine::host() { return state->host; }
PlanCompiler &Engine::plans() { return state->plans; }
Timings &Engine::timings() { return state->timings; }
Diagnostics &Engine::errors() { return state->errors; }

static void dump(Operation *op, llvm::raw_ostream &out) {
  op->print(out, mlir::OpPrintingFlags().useLocalScope());
  (out << '\n').flush();
}

/// The module as a whole is not verified, which at each input of a session would take quadratic
/// time.
static bool isValid(Operation &op, mlir::SymbolTableCollection &tables) {
  auto verifyUses = [&](mlir::SymbolUserOpInterface user) {
    return mlir::WalkResult(user.verifySymbolUses(tables));
  };
  return succeeded(mlir::verify(&op)) && !op.walk(verifyUses).wasInterrupted();
}

bool Engine::finishChecking() {
  mlir::ModuleOp module = frontend().module();
  Operation *&lastChecked = state->environment.lastChecked;
  auto fresh = llvm::make_range(
      lastChecked ? std::next(lastChecked->getIterator()) : module.begin(), module.end());
  SmallVector<ir::ClassOp> classes;
  for (Operation &op : fresh)
    if (auto of = dyn_cast<ir::ClassOp>(op))
      classes.push_back(of);
  // Code that took a type for acyclic would not tell the collector of its stores.
  if (state->host.types().addClasses(classes))
    isShared ? state->host.outdateCode() : forgetCode();
  {
    mlir::ScopedDiagnosticHandler collect(
        &state->context, [&](mlir::Diagnostic &error) { errors().push_back(fromMlir(error)); });
    (void)state->checks.run(module);
  }
  if (!fresh.empty())
    lastChecked = &module.getBody()->back();
  mlir::SymbolTableCollection tables;
  for (Operation &op : fresh)
    if (options().verify && errors().empty() && !isValid(op, tables))
      errors().push_back(
          {rt::ErrorCode::Internal, "the front end emitted invalid code", ir::siteOf(op.getLoc())});
  if (!errors().empty())
    return false;
  if (llvm::raw_ostream *out = options().dumpOf(Stage::Mlir))
    for (Operation &op : fresh)
      dump(&op, *out);
  return true;
}

bool Engine::run(mlir::StringAttr function) {
  bool succeeded = state->host.run(function);
  // A kernel that is still in flight may yet fail.
  return (succeeded || rt::pendingError().code == rt::ErrorCode::Exit) && rt::cuda::synchronize() &&
         succeeded;
}

bool Engine::lower(mlir::StringAttr function, ArrayRef<Shape> shapes) {
  Operation *callee = frontend().symbols().lookup(function);
  if (llvm::raw_ostream *out = options().dumpOf(Stage::Mlir)) {
    mlir::OpBuilder builder(&state->context);
    auto extents = llvm::map_to_vector(shapes, [&](const Shape &shape) -> mlir::Attribute {
      return builder.getDenseI64ArrayAttr(shape);
    });
    mlir::OwningOpRef<ir::EntryOp> entry = ir::EntryOp::create(
        builder, callee->getLoc(), function.strref(), builder.getArrayAttr(extents));
    dump(*entry, *out);
  }
  return planWithStandIns(host(), callee, shapes, [&](rt::PlanRequest &request) {
    request.isOnlyForGpu = options().needsPtx();
    return plans().plan(callee, request);
  });
}

void Engine::forgetCode() { state->host.forgetCode(); }
bool Engine::hasStatics(mlir::StringAttr of) { return state->host.types().hasStatics(of); }
bool Engine::holdsObject(mlir::StringAttr of, size_t field) {
  return state->host.types().holdsObject(of, field);
}
void Engine::releaseStatics(mlir::StringAttr of) { state->host.types().releaseStatics(of); }

} // namespace oblea
