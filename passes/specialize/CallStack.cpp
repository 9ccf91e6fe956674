#include "passes/specialize/CallStack.h"

#include "mlir-dialects/Reporting.h"

namespace oblea::specializer {

Location copyInto(mlir::MLIRContext &context, Location location) {
  auto range = dyn_cast<mlir::FileLineColRange>(location);
  if (!range)
    return mlir::UnknownLoc::get(&context);
  return mlir::FileLineColRange::get(&context, range.getFilename().strref(), range.getStartLine(),
                                     range.getStartColumn(), range.getEndLine(),
                                     range.getEndColumn());
}

SmallVector<Operation *> CallStack::calls() const {
  SmallVector<Operation *> sites;
  for (Frame *caller = frame; caller && sites.size() < rt::Error::maxFrames;
       caller = caller->caller)
    if (caller->current && !caller->inLibrary)
      sites.push_back(caller->current);
  return sites;
}

Location CallStack::traceOf(ArrayRef<Operation *> ops) {
  auto trace = llvm::map_to_vector(ops, [&](Operation *op) -> Location {
    mlir::LocationAttr &known = frames[op];
    return known ? known : known = frameAt(dag.context(), ir::siteOf(op));
  });
  return stackOf(dag.context(), trace);
}

Location CallStack::placeOf(Location location) {
  auto [place, fresh] = places.try_emplace(location, location);
  return fresh ? place->second = copyInto(*dag.context(), location) : place->second;
}

} // namespace oblea::specializer
