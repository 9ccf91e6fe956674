#include "passes/specialize/LoopRecords.h"

namespace oblea::specializer {

bool LoopRecords::unrollSuspects(Operation *blamed, Value needed, StringRef use) {
  bool found = false;
  auto unroll = [&](Operation *loop, const Twine &reason) {
    LoopRecord &record = records[loop];
    if (std::exchange(record.mustUnroll, true))
      return;
    record.reason = reason.str();
    found = true;
  };
  if (blamed)
    unroll(blamed, "what follows, or a call in it, depends on which round is which");
  DenseSet<Operation *> seen;
  for (SmallVector<Value> work(needed && !found ? 1 : 0, needed); !work.empty();) {
    Operation *op = work.pop_back_val().getDefiningOp();
    if (!op || !seen.insert(op).second)
      continue;
    if (Operation *loop = sources.lookup(op))
      unroll(loop, use + " follows from it");
    llvm::append_range(work, op->getOperands());
  }
  bool hasCulprit = found;
  for (Operation *loop : llvm::make_second_range(sources))
    if (!hasCulprit && records[loop].hidesResults)
      unroll(loop, "what follows has to know its results");
  sources.clear();
  hasExplainedLimit = false;
  if (!found && hasMetDataLength && !isLastResort) {
    records.clear();
    closed.clear();
    found = isLastResort = true;
  }
  return found;
}

} // namespace oblea::specializer
