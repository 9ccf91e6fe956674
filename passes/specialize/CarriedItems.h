// The arrays of tensors that the rounds of a loop fill, or read, at its counter. What they store
// becomes the rows of one tensor. What they read is carried: each round fetches the next one's,
// from the array or from what it has just stored.
//
//   for (i = 1; i < n; i++)          for (i = 1, last = ys[0]; i < n; i++)
//     ys[i] = f(ys[i - 1])     =>      rows[i - 1] = last = f(last)
#pragma once

#include "passes/specialize/CarriedTensors.h"
#include "passes/specialize/Counter.h"

namespace oblea::specializer {

class CarriedItems {
public:
  /// An array that is born after `privateFrom` is known to no waiting path and no other trial.
  CarriedItems(Specializer &s, Operation *loop, uint64_t privateFrom)
      : s(s), loop(loop), privateFrom(privateFrom) {}

  /// `counter` is null unless the rounds are counted; `standIn` is then its value in a round.
  void begin(Round &round, const Counter *counter, Value standIn);
  /// For `RoundScope::readItem`.
  Result read(Object &array, const Abstract &index);
  /// Whether a further try is needed to show if the round reads what it fills in any other way.
  bool needsAnotherTry();
  /// `runsAll` says that every counted round runs.
  std::optional<Obstacle> end(bool runsAll);
  /// After the loop has been built, and `tensors` has finished.
  void finish(const CarriedTensors &tensors);

private:
  /// The positions that an index takes, from round to round.
  struct Positions {
    int64_t first;
    int64_t step;
  };
  struct Read {
    Object *array;
    Abstract index;
    Positions positions;
    Value standIn;
  };

  std::optional<Positions> positionsOf(const Abstract &index);
  /// An item as it is before the loop. Null unless it is a tensor, and one like `model` if given.
  Value itemAt(Object &array, int64_t position, Value model = {});
  bool stack(const RoundScope::Item &item);
  bool carryOn(const Read &read);

  Specializer &s;
  Operation *loop;
  uint64_t privateFrom;
  /// How often the arrays that get tensors had been read after the last try.
  DenseMap<Object *, size_t> readsOfArrays;

  // From the last try.

  Round *round = nullptr;
  const Counter *counter = nullptr;
  Value counted;
  SmallVector<Read> reads;
  /// The memory of the older items that have been read.
  llvm::SetVector<Storage *> sources;
  struct Filled {
    RoundScope::Item item;
    Stack stack;
    /// Where the last round stores.
    int64_t last;
  };
  SmallVector<Filled, 1> stacks;
};

} // namespace oblea::specializer
