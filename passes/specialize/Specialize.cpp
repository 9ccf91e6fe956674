#include "passes/specialize/Specialize.h"

#include "passes/specialize/Results.h"

namespace oblea::specializer {

static Result callWithArguments(Specializer &s, Operation *function) {
  mlir::FunctionType type = ir::signatureOf(function);
  SmallVector<Abstract> arguments;
  for (auto [index, input] : llvm::enumerate(type.getInputs())) {
    rt::Slot bits = s.request.arguments[index];
    arguments.push_back(ir::isReference(input)
                            ? s.heap.adopt(rt::asObject(bits))
                            : s.scalars.fetch({.opcode = rt::Opcode::Argument,
                                               .type = ir::toDType(input),
                                               .immediate = static_cast<int64_t>(index)},
                                              bits));
  }
  return s.interpreter.call(function, arguments);
}

} // namespace oblea::specializer

namespace oblea {

ir::DagOp specialize(ProgramView &program, Operation *function, rt::PlanRequest &request,
                     mlir::ModuleOp into, Imports &imports) {
  auto transform = dyn_cast<ir::TransformOp>(function);
  mlir::OpBuilder builder(into.getContext());
  mlir::OwningOpRef<ir::DagOp> dag =
      ir::DagOp::create(builder, specializer::copyInto(*into.getContext(), function->getLoc()),
                        mlir::SymbolTable::getSymbolName(function).strref(),
                        transform && transform.getKind() == ir::TransformKind::Fuse);
  {
    specializer::Specializer s(program, request, *dag);
    specializer::Result result = specializer::callWithArguments(s, function);
    ArrayRef<Type> types = ir::signatureOf(function).getResults();
    if (!result ||
        !buildResults(s, *result,
                      types.empty() || s.paths.gone ? nullptr : &program.typeOf(types[0]), *dag,
                      imports))
      return nullptr;
  }
  eraseDeadNodes(*dag->getBody());
  into.push_back(*dag);
  return dag.release();
}

} // namespace oblea
