// What every part of the specializer builds on: the transforms that the current code runs under,
// and how to fail.
#pragma once

#include "passes/legality/Fusibility.h"
#include "passes/program/ProgramView.h"
#include "passes/specialize/Values.h"
#include "runtime/plan/Callable.h"
#include "llvm/ADT/SetVector.h"

namespace oblea::specializer {

/// One call of an `Autocast` function.
struct CastScope {
  Abstract policy;
  uint64_t identity = 0;
  /// By the name of a tensor operation.
  llvm::StringMap<ir::PrecisionAttr> answers;
};

/// One call of a `@NoGrad` function under `Grad`.
struct NoGradScope {
  Stop stop;
  /// What it has made and handed out. That is detached when it returns.
  llvm::SetVector<Object *> escaped;
};

/// One try at the round of a loop that is to stay a loop.
struct RoundScope {
  /// What is born before this outlives the round.
  uint64_t start = 0;
  /// The plain call may never get here.
  bool mayBeSkipped = false;
  /// The older arrays of scalars that it writes at changing indices.
  llvm::SetVector<Object *> arrays;
  /// The tensors that it stores in older arrays at such indices.
  struct Item {
    Object *array;
    Abstract index;
    Object *tensor;
  };
  SmallVector<Item, 1> stored;
  /// Reads a tensor of an older array at such an index.
  std::function<Result(Object &array, const Abstract &index)> readItem;
};

struct Mode {
  /// The whole DAG is that of a `Fuse` function.
  bool underContract = false;
  /// A write at computed positions costs only those. It does not in one kernel, or on a GPU.
  bool scattersInPlace = false;
  unsigned gradientDepth = 0;
  /// How many more times what is built now may be differentiated, in either mode.
  unsigned orders = 0;
  /// Under a derivative, and not in a `@NoGrad` function.
  bool differentiating = false;
  /// The innermost one, even if a further `Grad` has begun inside it.
  NoGradScope *noGrad = nullptr;
  /// Under `Autocast`, and not inside a tensor operation.
  CastScope *casting = nullptr;
  /// In a `@Recompute` function, what its nodes are marked with.
  mlir::Attribute recomputing;
  /// While `Vmap` tries all items at once, nothing born before this may be patched.
  uint64_t batchStart = 0;
  /// Under `Fuse`, nothing born before this may be written.
  uint64_t fuseStart = 0;
  /// The innermost one.
  RoundScope *round = nullptr;
  /// The failure would not have happened if this loop had unrolled.
  Operation *blamedLoop = nullptr;
  /// Planning has to start again, with no open lengths from this place, since the line needs them.
  Operation *placeToClose = nullptr;
  int64_t closingLine = 0;
};

inline std::nullopt_t fault(ErrorCode code, const Twine &message) {
  rt::fail(code, message.str());
  return std::nullopt;
}

/// For what a loop that stays a loop cannot stand for. Planning starts again with `loop` unrolled.
inline std::nullopt_t blame(Mode &mode, Operation *loop, const Twine &use) {
  mode.blamedLoop = loop;
  return fault(ErrorCode::UnsupportedBody,
               use + ", and the loop on line " + Twine(ir::siteOf(loop).line) +
                   " has passed on a view of it or stored it; let the loop take a copy()");
}

inline std::nullopt_t refuse(const Refusal &refusal) {
  return fault(ErrorCode::NotFusible, refusal.message + "; " + refusal.advice);
}

} // namespace oblea::specializer
