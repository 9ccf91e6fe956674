// The passes that read host code.
#include "mlir-dialects/Reporting.h"
#include "passes/Passes.h"
#include "passes/host/HostModule.h"
#include "passes/legality/Legality.h"
#include "passes/legality/LostWrites.h"
#include "passes/loops/ToLlvm.h"
#include "passes/specialize/Specialize.h"
#include "passes/specialize/StandIns.h"

namespace oblea {

#define GEN_PASS_DECL
#include "passes/Passes.h.inc"
#define GEN_PASS_DEF_OBLEACHECKTRANSFORMS
#define GEN_PASS_DEF_OBLEALOWERHOST
#define GEN_PASS_DEF_OBLEASPECIALIZE
#include "passes/Passes.h.inc"

namespace {

struct CheckPass : impl::ObleaCheckTransformsBase<CheckPass> {
  explicit CheckPass(Environment &environment) : environment(environment) {}

  void runOnOperation() override {
    mlir::Block &all = *getOperation().getBody();
    Operation *last = environment.lastChecked;
    SmallVector<ir::TransformOp> transforms;
    SmallVector<ir::FuncOp> functions;
    for (Operation &op :
         llvm::make_range(last ? std::next(last->getIterator()) : all.begin(), all.end())) {
      if (auto transform = dyn_cast<ir::TransformOp>(op))
        transforms.push_back(transform);
      else if (auto function = dyn_cast<ir::FuncOp>(op))
        functions.push_back(function);
    }
    std::optional<mlir::SymbolTable> own;
    mlir::SymbolTable &symbols =
        environment.symbols ? *environment.symbols : own.emplace(getOperation());
    Diagnostics errors;
    checkTransforms(symbols, transforms, errors);
    checkWrites(symbols, functions, errors);
    for (const Diagnostic &error : errors)
      report(&getContext(), error);
    if (!errors.empty())
      signalPassFailure();
  }

  Environment &environment;
};

/// What a call of `name` in the source would call: the function with its annotations. Without a
/// name, that of the module's `oblea.entry`. Null, after an error, if there is none.
Operation *findEntry(mlir::ModuleOp module, StringRef name) {
  if (name.empty()) {
    if (auto calls = module.getOps<ir::EntryOp>(); !calls.empty())
      return module.lookupSymbol((*calls.begin()).getCallee());
    mlir::emitError(module.getLoc(), "name the function to start from with the option entry=NAME");
    return nullptr;
  }
  Operation *found = module.lookupSymbol(name);
  if (!llvm::isa_and_present<ir::FuncOp, ir::TransformOp>(found)) {
    (void)report(module.getLoc(), rt::ErrorCode::Name,
                 "there is no function '" + name + "' to start from");
    return nullptr;
  }
  for (ir::TransformOp transform : module.getOps<ir::TransformOp>())
    if (transform.getAnnotates() &&
        transform.getTargetAttr().getAttr() == mlir::SymbolTable::getSymbolName(found))
      found = transform;
  return found;
}

void replaceContents(mlir::ModuleOp module, mlir::ModuleOp by) {
  module.getBody()->clear();
  module.getBody()->getOperations().splice(module.end(), by.getBody()->getOperations());
}

struct LowerHostPass : impl::ObleaLowerHostBase<LowerHostPass> {
  explicit LowerHostPass(Environment &environment) : environment(environment) {}

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registerCodeDialects(registry);
  }

  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    Operation *root = findEntry(module, entry);
    if (!root)
      return signalPassFailure();
    std::optional<CpuTarget> target = environment.findCpu(cpu);
    mlir::OwningOpRef<mlir::ModuleOp> lowered;
    auto lower = [&](host::HostProgram &program) {
      auto reached = host::reach(program.symbols(), root, host::Heat::Cold,
                                 [](Operation *) { return host::Heat::Unreached; });
      host::HostData data;
      host::HostModule code(program, *target, data);
      if (succeeded(code.lower(reached.takeVector())))
        lowered = code.module().clone();
      return static_cast<bool>(lowered);
    };
    if (target && environment.withProgram(module, lower))
      return replaceContents(module, *lowered);
    (void)reportPendingError(root->getLoc());
    signalPassFailure();
  }

  Environment &environment;
};

struct SpecializePass : impl::ObleaSpecializeBase<SpecializePass> {
  SpecializePass(Environment &environment, StringRef function, ArrayRef<std::string> extents)
      : environment(environment) {
    entry = function.str();
    shapes = extents;
  }

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registry.insert<ir::ObleaDialect>();
    // For a static initializer, which in the engine runs outside the pass.
    if (environment.withProgram)
      registerCodeDialects(registry);
  }

  void runOnOperation() override {
    if (failed(environment.call ? runOnCall(*environment.call) : runOnText()))
      signalPassFailure();
  }

  LogicalResult runOnCall(const Environment::Call &call) {
    if (specialize(call.program, call.function, call.request, getOperation(), environment.imports))
      return success();
    // That is no error: the call initializes the fields, and asks again.
    return call.request.missingStatics ? failure() : reportPendingError(getOperation().getLoc());
  }

  LogicalResult runOnText() {
    mlir::ModuleOp module = getOperation();
    if (module.getOps<ir::FuncOp>().empty())
      return success();
    auto entries = module.getOps<ir::EntryOp>();
    SmallVector<Shape> given;
    if (!entry.empty() || entries.empty()) {
      for (const std::string &text : shapes)
        if (!parseShape(text, given.emplace_back()))
          return report(module.getLoc(), rt::ErrorCode::Shape,
                        "'" + text + "' is no shape, such as 2x3");
      Operation *function = findEntry(module, entry);
      return function ? runOnStandIns(function, given) : failure();
    }
    ir::EntryOp call = *entries.begin();
    for (auto shape : ir::itemsOf<mlir::DenseI64ArrayAttr>(call.getShapes()))
      given.emplace_back(shape.asArrayRef());
    return runOnStandIns(module.lookupSymbol(call.getCallee()), given);
  }

  LogicalResult runOnStandIns(Operation *function, ArrayRef<Shape> given) {
    mlir::OwningOpRef<mlir::ModuleOp> dags = mlir::ModuleOp::create(getOperation().getLoc());
    auto call = [&](ProgramView &program) {
      return planWithStandIns(program, function, given, [&](rt::PlanRequest &request) {
        Imports unused;
        return specialize(program, function, request, *dags, unused) ? std::make_shared<rt::Plan>()
                                                                     : nullptr;
      });
    };
    if (!environment.withProgram(getOperation(), call))
      return reportPendingError(function->getLoc());
    replaceContents(getOperation(), *dags);
    return success();
  }

  static bool parseShape(StringRef text, Shape &shape) {
    return text == "()" || llvm::none_of(llvm::split(text, 'x'), [&](StringRef extent) {
             return extent.getAsInteger(10, shape.emplace_back());
           });
  }

  Environment &environment;
};

} // namespace

PassPointer createCheckPass(Environment &environment) {
  return std::make_unique<CheckPass>(environment);
}

PassPointer createLowerHostPass(Environment &environment) {
  return std::make_unique<LowerHostPass>(environment);
}

PassPointer createSpecializePass(Environment &environment, StringRef entry,
                                 ArrayRef<std::string> shapes) {
  return std::make_unique<SpecializePass>(environment, entry, shapes);
}

} // namespace oblea
