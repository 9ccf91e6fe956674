#include "passes/specialize/Initializers.h"

#include "passes/legality/Fusibility.h"

#include "llvm/ADT/SetVector.h"

namespace oblea::specializer {
namespace {

class Examiner {
public:
  Examiner(ProgramView &program, ir::ClassOp own) : program(program), own(own) {}

  InitializerFacts run() {
    functions.insert(lookUp(own.getInitializerAttr()));
    for (size_t next = 0; next < functions.size(); ++next) {
      if (auto transform = dyn_cast<ir::TransformOp>(functions[next]))
        functions.insert(lookUp(transform.getTargetAttr()));
      functions[next]->walk([&](Operation *op) { examine(op); });
      if (next + 1 == functions.size())
        addMethods();
    }
    for (Operation *other : others)
      facts.otherClasses.push_back(cast<ir::ClassOp>(other));
    return facts;
  }

private:
  Operation *lookUp(mlir::FlatSymbolRefAttr symbol) {
    return program.symbols().lookup(symbol.getAttr());
  }

  void examine(Operation *op) {
    if (auto call = dyn_cast<ir::CallOp>(op))
      functions.insert(lookUp(call.getCalleeAttr()));
    else if (auto dispatch = dyn_cast<ir::DispatchOp>(op))
      selectors.insert(dispatch.getSelectorAttr());
    else if (auto creation = dyn_cast<ir::NewOp>(op))
      created.insert(lookUp(creation.getOfAttr()));
    else if (auto statics = dyn_cast<ir::StaticsOp>(op))
      examineUse(statics);
    // Setting an element is an effect only where the tensor is another class's.
    else if (auto builtin = dyn_cast<ir::BuiltinOp>(op); builtin && builtin.getEffect())
      facts.hasEffects = facts.hasEffects || !setsElement(builtin);
  }

  void examineUse(ir::StaticsOp op) {
    auto of = cast<ir::ClassOp>(lookUp(op.getOfAttr()));
    if (of == own)
      return;
    if (of.getInitializerAttr() && !program.staticsOf(of).instance)
      functions.insert(lookUp(of.getInitializerAttr()));
    for (Operation *user : op->getUsers()) {
      auto read = dyn_cast<ir::GetOp>(user);
      bool givesObject =
          read && ir::isReference(read.getType()) && !isa<ir::StringType>(read.getType());
      meetsOlderObjects = meetsOlderObjects || givesObject;
      facts.mayWriteOthers = facts.mayWriteOthers || givesObject || !read;
      if (!read || givesObject || isAssigned(of, read.getField()))
        others.insert(of);
    }
  }

  /// Whether any code but its class's initializer writes the field.
  bool isAssigned(ir::ClassOp of, uint64_t field) {
    if (!assigned) {
      assigned.emplace();
      program.symbols().getOp()->walk([&](ir::SetOp write) {
        auto holder = write.getObject().getDefiningOp<ir::StaticsOp>();
        auto owner = holder ? dyn_cast_or_null<ir::ClassOp>(lookUp(holder.getOfAttr())) : nullptr;
        if (owner && owner.getInitializer() != write->getParentOfType<ir::FuncOp>().getSymName())
          assigned->insert({owner, write.getField()});
      });
    }
    return assigned->contains({of, field});
  }

  /// A call of a method or a function value goes to an object that the initializer made or met.
  void addMethods() {
    for (ir::ClassOp of : program.symbols().getOp()->getRegion(0).getOps<ir::ClassOp>())
      if (meetsOlderObjects || created.contains(of))
        for (mlir::NamedAttribute method : of.getMethods())
          if (selectors.contains(method.getName()))
            functions.insert(lookUp(cast<mlir::FlatSymbolRefAttr>(method.getValue())));
  }

  ProgramView &program;
  ir::ClassOp own;
  InitializerFacts facts;
  llvm::SetVector<Operation *> functions;
  llvm::SetVector<Operation *> others;
  DenseSet<Operation *> created;
  DenseSet<mlir::StringAttr> selectors;
  bool meetsOlderObjects = false;
  std::optional<DenseSet<std::pair<Operation *, uint64_t>>> assigned;
};

} // namespace

InitializerFacts examineInitializer(ProgramView &program, ir::ClassOp of) {
  return Examiner(program, of).run();
}

} // namespace oblea::specializer
