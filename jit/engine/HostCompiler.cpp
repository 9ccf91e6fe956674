#include "jit/engine/HostCompiler.h"

#include "mlir/IR/Verifier.h"
#include "runtime/system/Locks.h"

namespace oblea {

using host::Heat;

HostCompiler::HostCompiler(mlir::SymbolTable &symbols, Backend &backend,
                           const EngineOptions &options, Timings &timings, Planner planner)
    : symbolTable(symbols), backend(backend), options(options), timings(timings),
      planner(std::move(planner)),
      table(
          symbols, [this](ir::ClassOp of, int64_t selector) { return findMethod(of, selector); },
          [this](mlir::StringAttr function) { return run(function); }) {}

bool HostCompiler::run(mlir::StringAttr function) {
  host::Procedure procedure = nullptr;
  auto find = [&] {
    procedure = reinterpret_cast<host::Procedure>(addressOf(function, Heat::Cold));
    return procedure != nullptr;
  };
  return rt::withCompiler(find) && procedure(rt::stackLimit());
}

void *HostCompiler::addressOf(mlir::StringAttr function, Heat heat) {
  Timings::Scope timing(timings, Timings::HostCode);
  Operation *root = host::resolveCallee(symbolTable, function);
  auto reached =
      host::reach(symbolTable, root, heat, [&](Operation *op) { return compiled[op].heat; });

  // Nothing is published until both halves exist, since each may call the other.
  SmallVector<std::pair<Operation *, Compiled>> fresh;
  for (bool tuned : {false, true}) {
    Functions functions(llvm::make_filter_range(
        reached, [&](const auto &entry) { return entry.second.tuned == tuned; }));
    if (functions.empty())
      continue;
    CodeUnit *code = compile(functions, tuned ? Backend::Effort::Tuned : Backend::Effort::Quick);
    if (!code)
      return nullptr;
    for (auto [op, entry] : functions)
      fresh.emplace_back(op, Compiled{code->find(host::HostModule::nameOf(op)), entry.heat});
  }
  // Other threads may be calling through cells that hold older code, so those are replaced last.
  for (bool replacing : {false, true})
    for (auto [op, entry] : fresh)
      if (Compiled &cell = compiled[op]; replacing || !cell.address) {
        std::atomic_ref(cell.address).store(entry.address);
        cell.heat = entry.heat;
      }
  return compiled[root].address;
}

CodeUnit *HostCompiler::compile(const Functions &functions, Backend::Effort effort) {
  Unit &unit = units.emplace_back();
  host::HostModule module(*this, backend.target(), unit.data);
  if (failed(module.lower(functions)))
    return nullptr;
  if (options.verify && failed(mlir::verify(module.module()))) {
    rt::fail(rt::ErrorCode::Internal, "the lowered host code is invalid");
    return nullptr;
  }
  if (llvm::Error error =
          backend.compile(module.module(), effort, module.imports()).moveInto(unit.code))
    rt::fail(rt::ErrorCode::Internal, llvm::toString(std::move(error)));
  return unit.code.get();
}

// Each name has two selectors, of which the odd one is hot.
int64_t HostCompiler::selectorOf(mlir::StringAttr name, bool hot) {
  return selectors.try_emplace(name, std::ssize(selectors)).first->second * 2 + hot;
}

void *HostCompiler::findMethod(ir::ClassOp of, int64_t selector) {
  mlir::StringAttr name = selectors.begin()[selector / 2].first;
  auto method = of.getMethods().getAs<mlir::FlatSymbolRefAttr>(name);
  if (!method) {
    rt::fail(rt::ErrorCode::Internal, (of.getDisplay() + " has no method " + name.strref()).str());
    return nullptr;
  }
  // A method that calls its namesake, as one that walks a tree does, is probably recursive.
  bool hot = selector % 2;
  symbolTable.lookup(method.getAttr())->walk([&](ir::DispatchOp call) {
    hot = hot || (call.getSelectorAttr() == name && !of.getClosure());
  });
  return addressOf(method.getAttr(), hot ? Heat::Hot : Heat::Cold);
}

std::unique_ptr<rt::Callable> HostCompiler::makeCallable(Operation *function) {
  std::vector<const rt::TypeInfo *> parameters;
  for (Type input : ir::signatureOf(function).getInputs())
    parameters.push_back(&typeOf(input));
  return std::make_unique<rt::Callable>(
      std::move(parameters),
      [this, function](rt::PlanRequest &request) { return planner(function, request); });
}

rt::Callable &HostCompiler::callableOf(ir::TransformOp transform) {
  std::unique_ptr<rt::Callable> &callable = callables[transform];
  if (callable)
    return *callable;
  callable = makeCallable(transform);
  auto isFlat = [](Type type) {
    auto array = dyn_cast<ir::ArrayType>(type);
    return ir::isScalar(array ? array.getItem() : type) || isa<ir::HandleType>(type);
  };
  if (transform.getKind() == ir::TransformKind::Eager && !options.needsPtx() &&
      llvm::all_of(transform.getType().getInputs(), isFlat))
    callable->allowPadding(transform.getType().getNumResults() == 0);
  return *callable;
}

void HostCompiler::outdateCode() {
  for (auto &[function, cell] : compiled)
    cell.heat = Heat::Unreached;
}

void HostCompiler::forgetCode() {
  table.forgetMethods();
  units.clear();
  compiled.clear();
  callables.clear();
}

} // namespace oblea
