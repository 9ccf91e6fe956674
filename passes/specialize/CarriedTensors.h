// The variables and fields that refer to another tensor after each round of a loop.
//
// In the round each has a stand-in with memory of its own, and the loop carries its elements.
// Beside them goes a *tag*, which says which tensor it really is: one from before the loop, or the
// one that some round made. After the loop the tags choose among those, so memory is shared as in
// the plain call. A tag that nothing asks about costs nothing.
#pragma once

#include "passes/dag/Round.h"
#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

/// Why a loop cannot stay a loop.
struct Obstacle {
  std::string reason;
  /// It may be gone once a round has run.
  bool mayPass = false;
};

class CarriedTensors {
public:
  CarriedTensors(Specializer &s, Round &round, Operation *loop) : s(s), round(round), loop(loop) {}

  /// Puts a stand-in into the cell.
  void add(Cell &cell);
  /// For a cell that only the last round sets, which has just ended.
  void addResult(Cell &cell);
  /// Comes just before the round.
  void begin();
  /// Comes just after it, and says what is carried on. `stored` are tensors that arrays keep.
  std::optional<Obstacle> end(ArrayRef<Object *> stored);
  /// When the loop has been built and the round undone: what each cell then refers to. Fails with
  /// nothing.
  std::optional<SmallVector<std::pair<Cell *, Abstract>>> finish(bool isEntered);

  /// After `end`: whether each stored tensor is new, and shares its memory with nothing but the
  /// cell that `holderOf` gives, if any.
  bool areStoredApart() const { return !isSealed; }
  Cell *holderOf(const Object &stored) const;

  bool empty() const { return carries.empty(); }
  int64_t largest() const;

private:
  /// What a tensor may be.
  struct Identity {
    /// Positions in `older`.
    llvm::SmallSetVector<unsigned, 2> older;
    bool isNew = false;
    /// It is a view of other memory, and can be had only as a value.
    bool isView = false;

    bool absorb(const Identity &other);
  };
  struct Carry {
    Cell *cell;
    /// These two are null for a result.
    Object *start;
    Object *standIn;
    Value contents;
    Value tag;
    /// If the cell holds an open tensor: that one. The others here are then its whole.
    Object *open = nullptr;
    Object *last = nullptr;
    Identity identity;
    /// If the round writes to stand-ins: what `start` holds.
    Value remains;
  };

  bool isChoice(Object &tensor) const;
  Object &sideOf(Object &choice, size_t side);
  Carry *carryOf(Object &standIn);
  bool isOlder(Object &tensor) const { return tensor.birth < s.mode.round->start; }
  bool isNew(Object &tensor);
  /// Its position in `older`.
  bool isApart(Object &stored);
  Abstract withLengths(const Carry &carry, Object &whole);
  unsigned numberOf(Object &tensor);
  /// The tensors that branches in the round chose among.
  SmallVector<Object *> leavesOf(Object &tensor);
  Value tagOf(Object &tensor);
  void findIdentities();
  bool mayBeSame(Object &left, Object &right, DenseSet<std::pair<Object *, Object *>> &seen);
  void findSharing();
  bool isWritten(Storage &storage) const;
  std::optional<Obstacle> checkWrites();
  void keepRemains();

  Specializer &s;
  Round &round;
  Operation *loop;
  SmallVector<Carry, 0> carries;
  llvm::SetVector<Object *> older;
  /// The memory that the loop has views of, or that arrays keep.
  llvm::SetVector<Storage *> viewed;
  /// The new tensors that outlive the round, by their memory.
  llvm::MapVector<Storage *, Object *> made;
  DenseMap<Object *, Value> tags;
  Value roundNumber;
  /// Pairs of positions in `carries` that may be one tensor.
  DenseSet<std::pair<unsigned, unsigned>> shared;
  SmallVector<size_t> readsBefore;
  bool writes = false;
  bool isSealed = false;
};

} // namespace oblea::specializer
