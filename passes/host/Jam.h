// Runs four rounds of a nest's outer loop together, where that shortens a chain of additions or
// saves loads and stores. Each element gets the same operations in the same order, so no bit moves.
// Tests before the loop make sure of that, and the loop itself takes the rounds that are left.
//
//   for (i...) {                      for (i...; i += 4) {
//     for (j...) t += a[i, j]    =>     for (j...) { t0 += a[i, j]; ...; t3 += a[i + 3, j] }
//     y[i] = t                          y[i] = t0; ...; y[i + 3] = t3
//   }                                 }
#pragma once

#include "passes/host/Nest.h"

namespace oblea::host {

class Jam {
public:
  /// `values` gives the lowered form of what has been lowered.
  Jam(Frame &frame, ElementAccess &elements, DenseMap<Value, Value> &values, ir::LoopOp loop);

  bool isWorthwhile() const;
  void emit(llvm::function_ref<void(Operation &)> lower);

private:
  static constexpr int64_t together = 4;

  struct Access : Nest::Access {
    /// In the first round of both loops.
    ElementAccess::Place place = {};
    /// By level, in elements.
    std::array<Value, 2> steps = {};
    /// The first access of its tensor.
    size_t tensor = 0;
  };
  /// Addresses, as int64.
  struct Range {
    Value begin;
    Value end;
  };

  bool isAlike(const Access &left, const Access &right) const;
  bool readsEarlierRound(const Access &read, const Access &write) const;

  void require(Value condition);
  Value compare(LLVM::ICmpPredicate how, Value left, Value right);
  Value times(Value value, int64_t factor);
  void requireModest(Value value);
  Value countOf(ir::MapOp test, const CountedLoop::Site &site);
  void locate(Access &access, const CountedLoop::Site &site);
  Range rangeOf(const Access &access);
  void requireApart(Range left, Range right);
  void keepOrder(const Access &earlier, const Access &later);
  void checkDependences();

  void emitGroup(Value first, llvm::function_ref<void(Operation &)> lower);
  void enterRound(Nest::Part part, Value outer, Value inner);
  void markTensorsApart();

  Frame &frame;
  ElementAccess &elements;
  DenseMap<Value, Value> &values;
  ir::LoopOp loop;
  std::optional<Nest> found;
  SmallVector<Access> accesses;
  /// By level, the rounds that need no checks.
  std::array<Value, 2> counts;
  Value isAllowed;
  /// Each address that has been used, and its tensor.
  SmallVector<std::pair<Value, size_t>> addresses;
};

} // namespace oblea::host
