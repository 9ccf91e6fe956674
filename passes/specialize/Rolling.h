// Decides whether a loop stays a loop, and makes it one.
//
// One round is tried with stand-ins in the cells that rounds change. The journal then names the
// cells that this round has changed, and it is tried again until those are all accounted for. If
// anything in it has to know which round it is, the try is undone, and the loop unrolls.
#pragma once

#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

/// For one run of a loop of the source.
class Rolling {
public:
  Rolling(Specializer &s, ir::LoopOp op, Loop &exits) : s(s), op(op), exits(exits) {}

  /// Comes before each round, which `test` lets in; `hasTested` says that the loop's own test gave
  /// it. Gives whether that round and all later ones have now been dealt with, or fails with null.
  std::optional<bool> tryRest(const Abstract &test, bool hasTested);

  /// Adds to a `LIMIT` error why the loop has unrolled.
  void explainFailure() const;

private:
  std::optional<bool> unroll(const Abstract &test);
  bool endsOnDataAlone() const;

  Specializer &s;
  ir::LoopOp op;
  Loop &exits;
  /// How many have unrolled, and the one before which to try again.
  int64_t rounds = 0;
  int64_t nextTry = 0;
  std::string reason;
  /// A counter ends it, if nothing else does.
  bool isBounded = false;
};

} // namespace oblea::specializer
