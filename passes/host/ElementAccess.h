// Reads and writes a tensor's elements in a hot loop without a call. The tensor's layout is fetched
// before the outermost loop in which the tensor stays the same.
//
//   for (...) y = t.get1(i)     =>     describe(t) -> data, stride, limit
//                                      for (...) y = i < limit ? data[i * stride] : get(t, i)
#pragma once

#include "passes/host/Frame.h"

#include <map>

namespace oblea::host {

class ElementAccess {
public:
  /// `values` gives the lowered form of what has been lowered.
  ElementAccess(Frame &frame, const DenseMap<Value, Value> &values)
      : frame(frame), values(values) {}

  /// Comes just before a hot loop.
  void prepare(ir::LoopOp loop);
  /// For an op that it `covers`. `callBuiltin` emits the general case. Both give the op's result,
  /// if it has one.
  Value lower(ir::BuiltinOp op, llvm::function_ref<Value()> callBuiltin);

  struct Place {
    Value isAllowed;
    /// The element's address, or the size or the extent.
    Value found;
    /// For each index.
    SmallVector<Value, 2> positions = {};
    SmallVector<Value, 2> limits = {};
    SmallVector<Value, 2> strides = {};
  };
  bool covers(ir::BuiltinOp op) const { return layouts.contains(op); }
  /// A size and an extent have none.
  static mlir::ValueRange indicesOf(ir::BuiltinOp op);
  /// With `isDense`, it allows the access only if the last stride is 1.
  Place locate(ir::BuiltinOp op, ArrayRef<Value> indices, bool isDense = false);
  /// The address so many of the op's elements further.
  Value advance(ir::BuiltinOp op, Value address, Value count);
  /// How many of the op's elements lie between two addresses.
  Value distance(ir::BuiltinOp op, Value from, Value to);
  /// As far as is known while compiling.
  bool haveSameTensor(ir::BuiltinOp left, ir::BuiltinOp right) const {
    return layouts.at(left).fields.front() == layouts.at(right).fields.front();
  }
  /// A position that is right if it is in range. The exact one is then needed only by the builtin.
  void guess(Value index, Value position) { guesses[index] = position; }
  /// From now on the op goes to what was `found`, without a check.
  void assume(ir::BuiltinOp op, Value found) { assumed[op] = found; }
  void dropAssumptions() { assumed.clear(); }

private:
  /// The fields of `rt::Elements`, as int64 apart from the first.
  struct Layout {
    SmallVector<Value, 0> fields;
    /// Other code runs in the loop, and may open a GPU.
    bool mustCheckGpu = false;
  };
  /// A variable or a value, and then the fields that lead from it to a tensor.
  using Path = std::vector<int64_t>;
  struct Changes;

  bool findPath(Value value, const Changes &changes, Path &path) const;
  Value follow(Value value, ir::LoopOp loop);
  Layout describe(Value tensor);
  /// Gives the op's result, if it has one.
  Value reach(ir::BuiltinOp op, Value found);

  Frame &frame;
  const DenseMap<Value, Value> &values;
  DenseMap<Operation *, Layout> layouts;
  DenseMap<Operation *, Value> assumed;
  DenseMap<Value, Value> guesses;
  Value room;
};

} // namespace oblea::host
