#include "passes/specialize/Specialize.h"

#include "mlir-dialects/Reporting.h"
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
  if (s.request.isPadded)
    s.lengths.openPadded(function, arguments);
  return s.interpreter.call(function, arguments);
}

static void describeUnrolled(const LoopRecords &loops, ir::DagOp dag) {
  mlir::MLIRContext *context = dag.getContext();
  SmallVector<mlir::Attribute> places;
  for (const auto &[loop, record] : loops.records)
    if (!record.reason.empty())
      places.push_back(
          mlir::LocationAttr(frameAt(context, ir::siteOf(loop->getLoc(), record.reason))));
  if (!places.empty())
    dag->setDiscardableAttr(ir::unrolledName, mlir::ArrayAttr::get(context, places));
}

/// Whether a length has stayed open that should not have.
static bool closesLengths(Specializer &s) {
  if (!s.mode.placeToClose || s.request.isPadded || s.request.missingStatics)
    return false;
  s.loops.closed[s.mode.placeToClose] = s.mode.closingLine;
  s.loops.records.clear();
  s.loops.sources.clear();
  return true;
}

/// Whether the failure may come from a loop that has stayed a loop.
static bool isWorthAnotherTry(Specializer &s) {
  return !s.request.missingStatics &&
         llvm::is_contained(
             {ErrorCode::UnsupportedBody, ErrorCode::Limit, ErrorCode::StackOverflow},
             rt::pendingError().code) &&
         s.loops.unrollSuspects(s.mode.blamedLoop, s.scalars.unpinned, s.scalars.unpinnedUse);
}

} // namespace oblea::specializer

namespace oblea {

ir::DagOp specialize(ProgramView &program, Operation *function, rt::PlanRequest &request,
                     mlir::ModuleOp into, Imports &imports) {
  auto transform = dyn_cast<ir::TransformOp>(function);
  mlir::OpBuilder builder(into.getContext());
  specializer::LoopRecords loops;
  // It says more than the limit that unrolling may run into.
  std::optional<rt::Error> firstError;
  while (true) {
    request.usesRoom = false;
    mlir::OwningOpRef<ir::DagOp> dag =
        ir::DagOp::create(builder, specializer::copyInto(*into.getContext(), function->getLoc()),
                          mlir::SymbolTable::getSymbolName(function).strref(),
                          transform && transform.getKind() == ir::TransformKind::Fuse);
    {
      specializer::Specializer s(program, request, loops, *dag);
      specializer::Result result = specializer::callWithArguments(s, function);
      ArrayRef<Type> types = ir::signatureOf(function).getResults();
      if (!result ||
          !buildResults(s, *result,
                        types.empty() || s.paths.gone ? nullptr : &program.typeOf(types[0]), *dag,
                        imports) ||
          (s.mode.placeToClose && !s.budget.checkLimits())) {
        if (closesLengths(s))
          continue;
        if (isWorthAnotherTry(s)) {
          firstError = firstError.value_or(rt::pendingError());
          continue;
        }
        // What a call gives must not depend on the calls before it.
        if (!request.missingStatics && rt::pendingError().code != rt::ErrorCode::Interrupted &&
            std::exchange(request.lengthsVary, false)) {
          loops = specializer::LoopRecords();
          firstError.reset();
          continue;
        }
        if (firstError && !request.missingStatics &&
            rt::pendingError().code == rt::ErrorCode::Limit)
          rt::pendingError() = *firstError;
        return nullptr;
      }
    }
    describeUnrolled(loops, *dag);
    eraseDeadNodes(*dag->getBody());
    into.push_back(*dag);
    return dag.release();
  }
}

} // namespace oblea
