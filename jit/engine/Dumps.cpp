#include "jit/engine/Dumps.h"

#include "mlir-dialects/Dialect.h"
#include "mlir/Pass/Pass.h"

namespace oblea {
namespace {

struct Dump {
  Stage stage;
  StringRef pass;
  StringRef heading;
  /// Most DAGs go through its pass unchanged, and are then not shown again.
  bool isOptional = false;
};

constexpr Dump dumps[] = {
    {Stage::Dag, "oblea-specialize", "The forward DAG"},
    {Stage::Dag, "oblea-grad", "After Grad and Vmap", true},
    {Stage::Dag, "oblea-autocast", "After Autocast", true},
    {Stage::Fused, "oblea-fuse", "After fusion"},
    {Stage::Plan, "oblea-plan", "The plan"},
};

class Dumper : public mlir::PassInstrumentation {
public:
  Dumper(const EngineOptions &options, bool &hasDumped) : options(options), hasDumped(hasDumped) {}

  void runBeforePass(mlir::Pass *, Operation *op) override { before.emplace(op); }

  void runAfterPass(mlir::Pass *pass, Operation *op) override {
    const Dump *dump = std::ranges::find(dumps, pass->getArgument(), &Dump::pass);
    llvm::raw_ostream *out = dump == std::end(dumps) ? nullptr : options.dumpOf(dump->stage);
    if (!out || (dump->isOptional && before == mlir::OperationFingerPrint(op)))
      return;
    op->walk([&](ir::DagOp dag) {
      // Only an op that stands alone is printed with its aliases.
      mlir::OwningOpRef<ir::DagOp> alone = dag.clone();
      // `--split-input-file` takes no marker on the first line.
      if (std::exchange(hasDumped, true))
        *out << "// -----\n";
      (*out << "// " << dump->heading << '\n' << *alone << '\n').flush();
    });
  }

private:
  const EngineOptions &options;
  bool &hasDumped;
  std::optional<mlir::OperationFingerPrint> before;
};

} // namespace

void addDumps(mlir::PassManager &passes, const EngineOptions &options, bool &hasDumped) {
  if (llvm::any_of(dumps, [&](const Dump &dump) { return dump.stage == options.emit; }))
    passes.addInstrumentation(std::make_unique<Dumper>(options, hasDumped));
}

} // namespace oblea
