// Decides which references of a host function need a count of their own, and for how long.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea::host {

/// A reference that an op yields is owned until its last use. It is borrowed instead where its
/// source, a variable, a field or a constant, is sure to keep the object alive that long.
class Ownership {
public:
  explicit Ownership(ir::FuncOp function);

  /// The op, in the value's own block, after which it is released; null if it is borrowed. For a
  /// value that nothing uses, this is the op that defines it.
  Operation *releasePoint(Value value) const;
  /// Whether `user` may take over the value's count.
  bool canMove(Value value, Operation *user) const;

private:
  /// Ops are numbered after the ops that they contain.
  using Position = size_t;
  struct Lifetime {
    size_t depth = 0;
    Operation *end = nullptr;
    bool owned = true;
  };

  void number(mlir::Block &block, SmallVector<Operation *> &ancestors);
  bool canBorrow(Operation *op, Position from, Position to) const;

  SmallVector<Operation *> order;
  DenseMap<Operation *, Position> positions;
  DenseMap<Value, Lifetime> lifetimes;
  /// Where each variable lets go of its object; in ascending order, like the next two.
  DenseMap<Value, SmallVector<Position, 2>> overwrites;
  /// Where a field or an item lets go of its object, after the op has used its operands.
  SmallVector<Position> stores;
  /// Where other code runs, which may do so while the op still needs its operands.
  SmallVector<Position> calls;
};

} // namespace oblea::host
