// When each op of a kernel runs, whatever the target; and a kernel's identity apart from its sizes.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

class KernelStages {
public:
  /// An op runs as seldom as what it depends on allows.
  enum Level : uint8_t { Once, PerRow, PerPoint };

  struct Pass {
    /// The per-point ops, in order, ending in accumulators and stores.
    SmallVector<Operation *> ops;
    /// Values that it takes from an earlier pass over the row instead of computing them again.
    SmallVector<Operation *> recalled;
    int64_t cost = 0;
  };

  /// With `recalls`, a later pass reads a costly value back rather than computing it again.
  /// Without, it may read any input again, so the stores of all points wait for the last pass.
  explicit KernelStages(ir::KernelOp kernel, bool recalls = true);

  Level levelOf(Operation *op) const { return factsOf(op).level; }
  /// Whether every input's element is read before `store` overwrites it, if they share memory.
  bool mayOverwrite(ir::StoreOp store, unsigned input) const;

  /// Before the loops.
  SmallVector<Operation *> invariant;
  /// For each row: `perRow[0]`, `passes[0]`, `perRow[1]`, ... Each pass ends some row reductions.
  SmallVector<SmallVector<Operation *>> perRow;
  SmallVector<Pass> passes;
  /// After the loops: the scalar results and what they need.
  SmallVector<Operation *> finish;
  SmallVector<ir::AccumulateOp> totals;
  SmallVector<ir::AccumulateOp> columns;
  /// The values that passes recall, each with its scratch row.
  DenseMap<Operation *, int64_t> scratchRows;
  mutable ir::ProductOp product;
  bool hasRowReduction = false;
  /// Vector instructions per point, roughly.
  int64_t cost = 0;

private:
  /// Positions of ops in the kernel's body.
  using Numbers = SmallVector<unsigned, 16>;

  struct Facts {
    Operation *op = nullptr;
    SmallVector<unsigned, 4> operands;
    bool accumulates = false;
    Level level = Once;
    /// How many passes must be over before it can run.
    unsigned pass = 0;
    /// The first pass that runs it, plus one; and the last.
    unsigned firstRun = 0;
    unsigned lastRun = 0;
    /// Of the op alone, and with the per-point ops that it needs.
    int64_t ownCost = 1;
    int64_t cost = 0;
    /// The last search that found it.
    unsigned search = 0;
  };

  const Facts &factsOf(Operation *op) const { return facts[numbers.at(op)]; }
  Facts examine(Operation *op) const;
  /// What `sinks` depend on, in order, going no further than the ops that `follow` refuses.
  Numbers closure(ArrayRef<unsigned> sinks, llvm::function_ref<bool(const Facts &)> follow);
  void planPass(unsigned number, ArrayRef<unsigned> sinks);

  ir::KernelOp kernel;
  bool recalls;
  llvm::SmallDenseMap<Operation *, unsigned, 32> numbers;
  SmallVector<Facts, 24> facts;
  unsigned searches = 0;
};

/// Kernels with equal keys share their code, which takes everything else as parameters: first the
/// extents, then an offset and the strides for each access, and the value of each constant.
struct KernelSignature {
  explicit KernelSignature(ir::KernelOp kernel);

  std::string key;
  std::vector<int64_t> parameters;
  /// Where each op's parameters start. Constants that are 0 or 1 have none.
  DenseMap<Operation *, unsigned> first;
};

/// The strides of a load, a store or an index; else empty.
ArrayRef<int64_t> stridesOf(Operation *op);

} // namespace oblea
