// The routines of a GPU: their kernels, and how each is launched. None uses an atomic, so each has
// one result. As in Lower.h, a kernel's comment names its entries and their parameters.
#pragma once

#include "passes/gpu/LaunchList.h"
#include "passes/gpu/ThreadBuilder.h"

namespace oblea::gpu {

void addRoutine(LaunchList &list, const rt::RoutineStep &routine);

/// A row-major tensor, seen as outer x extent x inner.
struct Lines {
  Argument address;
  rt::DType type;
  int64_t outer;
  int64_t extent;
  int64_t inner;

  int64_t count() const { return outer * inner; }
};

void addScan(LaunchList &list, const Lines &source, Argument target, bool isBackwards);
/// Writes the stable order of each line, and gives the keys in that order.
Argument addSort(LaunchList &list, const Lines &keys, Argument order);
void addScatter(LaunchList &list, const rt::RoutineStep &scatter);
void addAttention(LaunchList &list, const rt::RoutineStep &step);

/// In a kernel, one line of such a tensor.
struct Line {
  ThreadBuilder &code;
  Type element;
  Value first;
  Value inner;

  /// `at` holds the coordinates on the outer and the inner axis, first and last.
  Line(ThreadBuilder &code, Value tensor, Type element, ArrayRef<Value> at, Value extent,
       Value inner)
      : code(code), element(element),
        first(code.address(tensor, element,
                           code.add(code.product({at.front(), extent, inner}), at.back()))),
        inner(inner) {}

  Value address(Value i) const { return code.address(first, element, code.mul(i, inner)); }
  Value get(Value i) const { return code.load(address(i), element); }
  void set(Value i, Value value) const { code.store(address(i), element, value); }
};

inline Type wideOf(Type element) {
  mlir::Builder types(element.getContext());
  return element.isInteger() ? Type(types.getI64Type()) : types.getF64Type();
}

} // namespace oblea::gpu
