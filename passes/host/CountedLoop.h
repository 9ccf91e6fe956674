// A loop whose counter goes up or down by one to a fixed bound, and the integers that move with it.
#pragma once

#include "passes/host/ElementAccess.h"

namespace oblea::host {

class CountedLoop {
public:
  /// It may have an `inner` one, whose counter then stands for the value that it starts with.
  explicit CountedLoop(ir::LoopOp loop, const CountedLoop *inner = nullptr);

  bool isCounted() const { return test != nullptr; }
  /// By how much an integer changes from round to round, if that is known to be -1, 0 or 1.
  std::optional<int> paceOf(Value value, int depth = 8) const;

  /// What `evaluate` emits code with.
  struct Site {
    Frame &frame;
    ElementAccess &elements;
    /// The lowered form of what comes before the loop.
    const DenseMap<Value, Value> &values;
    /// Without this condition, the result means nothing.
    llvm::function_ref<void(Value condition)> require;
    /// An int32 has been widened to this. It might wrap around in later rounds.
    llvm::function_ref<void(Value original, Value lowered)> widened;
  };
  /// An integer that has a pace, in the next round.
  Value evaluate(Value value, const Site &site) const;
  /// The two sides of its test or of the inner loop's, as int64.
  std::array<Value, 2> evaluateBounds(const Site &site, ir::MapOp comparison) const;

  mutable ir::LoopOp loop;
  Value counter;
  int pace = 0;
  /// A `<` or a `<=`, which does nothing else.
  mutable ir::MapOp test;

private:
  void findCounter();
  /// What a variable that is declared in the loop starts with, if that is all there is to it.
  Value onlyValueOf(ir::ReadOp read) const;

  Value innerCounter;
  DenseMap<Value, SmallVector<ir::WriteOp, 1>> writes;
};

} // namespace oblea::host
