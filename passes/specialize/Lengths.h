// Tensors whose lengths are operands or data, such as `x.slice(0, 0, i)` in a loop. An *open*
// tensor is the corner of a whole one, whose extents are bounds. Operations work on the whole, and
// reductions and products take the lengths along.
//
// Only OpenBuiltins.cpp and TensorBuiltins.cpp compute with open tensors. Any other use calls
// `Heap::close`, and planning starts again with the lengths from that place pinned.
#pragma once

#include "passes/specialize/Checks.h"
#include "passes/specialize/LoopRecords.h"
#include "passes/specialize/Ranges.h"
#include "passes/specialize/Tensors.h"

namespace oblea::specializer {

/// How long an axis is, and the extent that holds it. An open one has a bound of 2 or more, and if
/// it is an operand it is 2 or more itself.
struct Axis {
  Abstract length;
  int64_t bound = 0;

  static Axis fixed(int64_t extent) { return {Abstract::constant(extent), extent}; }
};
using Axes = SmallVector<Axis, 4>;

Axes axesOf(Object &tensor);
Shape boundsOf(ArrayRef<Axis> axes);
/// As in messages: `[2, 3]`.
Text textOf(ArrayRef<Axis> axes);

class Lengths {
public:
  Lengths(rt::PlanRequest &request, LoopRecords &loops, Mode &mode, Scalars &scalars,
          Ranges &ranges, Checks &checking, CallStack &callStack, Tensors &memory)
      : request(request), loops(loops), mode(mode), scalars(scalars), ranges(ranges),
        checking(checking), callStack(callStack), memory(memory) {}

  static bool isOpen(const Abstract &length) { return length.kind != Abstract::Constant; }

  /// Whether a length that arises here can stay open.
  bool mayOpen(const Abstract &length);
  /// For one that is at most `most`, in a tensor with `others` elements for each position.
  Axis openSlice(const Abstract &length, int64_t most, int64_t others);
  /// For one that the program gives as part of a shape. Fails if it can be neither open nor pinned.
  std::optional<Axis> ofShape(const Abstract &length, Arguments shape);
  std::optional<int64_t> pin(const Abstract &length, StringRef use);
  /// The open tensor, or just the whole if no length is open. `place` defaults to the current one.
  Abstract wrap(Object &whole, ArrayRef<Abstract> lengths, Operation *place = nullptr);
  Abstract wrap(Object &whole, ArrayRef<Axis> axes, Operation *place = nullptr);
  /// For two tensors with the same bounds. Null if they cannot be one.
  Result choose(Value condition, Object &yes, Object &no);
  /// Makes the tensors among the arguments of an operation stand for what `rt::Padding` padded.
  void openPadded(Operation *function, llvm::MutableArrayRef<Abstract> arguments);

private:
  Operation *place() const;
  /// For data of which no bound is known: checks that it fits the request's room.
  Axis withinRoom(const Abstract &length);
  /// The least of `first`, four times that and so on, that the length is sure not to pass.
  std::optional<int64_t> boundOf(const Abstract &length, int64_t first);

  rt::PlanRequest &request;
  LoopRecords &loops;
  Mode &mode;
  Scalars &scalars;
  Ranges &ranges;
  Checks &checking;
  CallStack &callStack;
  Tensors &memory;
  /// The latest axes that have been opened.
  SmallVector<Axis> known;
};

} // namespace oblea::specializer
