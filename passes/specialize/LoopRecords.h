// What one specialization learns about the loops of the source. A loop that stays a loop turns its
// integers into data. If the call then fails for that reason, it starts again with the loop
// unrolled.
#pragma once

#include "passes/specialize/Mode.h"

namespace oblea::specializer {

struct LoopRecord {
  bool mustUnroll = false;
  /// How often in a row it could not stay a loop.
  unsigned failures = 0;
  /// It has stayed a loop although it could have unrolled, and has hidden what later code may have
  /// to know: an integer, or whether a tensor is still part of Grad's parameter.
  bool hidesResults = false;
  /// Why it has unrolled, if it has.
  std::string reason;
};

struct LoopRecords {
  /// After a failure: marks the loops that may be to blame, and says whether there are new ones.
  /// `blamed` is such a loop, and `needed` data that had to be known; either may be null.
  bool unrollSuspects(Operation *blamed, Value needed, StringRef use);

  llvm::MapVector<Operation *, LoopRecord> records;
  /// For each `oblea.repeat` that could have unrolled, its loop.
  DenseMap<Operation *, Operation *> sources;
  bool hasExplainedLimit = false;
  /// The places whose lengths may not stay open, each with the line that needs them, or 0.
  DenseMap<Operation *, int64_t> closed;
  /// Data has decided a length that could not stay open. As a last resort, a slice from `i` to `i +
  /// 3` is taken not to run off its axis, and a check makes sure; and a GPU's long product of
  /// halves goes through its bounds.
  bool hasMetDataLength = false;
  bool isLastResort = false;
};

} // namespace oblea::specializer
