// The variables and fields to which each round of a loop gives a new object, as in
// `state = step(state)`. In a round such a cell holds a stand-in. At its end the new object's
// fields are copied there, so that they are carried like any others. Nothing can tell, as long as
// the round only reads the old object. A carried *tag* says which object the cell really holds.
#pragma once

#include "passes/specialize/CarriedTensors.h"

#include <list>

namespace oblea::specializer {

class CarriedObjects {
public:
  /// `birth` is a time just before the rounds.
  CarriedObjects(Specializer &s, uint64_t birth)
      : s(s), birth(birth), made{Abstract::constant(0), birth} {}

  bool empty() const { return carries.empty(); }
  bool holds(const Cell &cell) const;
  /// Whether the object is one of the stand-ins.
  bool standsIn(const Object *object) const;
  /// Takes a cell on from the next try, if `start` is what an object can stand in for.
  bool add(Cell &cell, const Abstract &start);
  /// Makes the stand-ins of the cells that are new, once the round has been undone.
  bool prepare();
  void begin();
  std::optional<Obstacle> end();
  /// The carried cell that holds this object on a path that waits, or null.
  Cell *holderOf(const Abstract &object, const Fork &path) const;
  /// After the stand-ins' fields have got the loop's results.
  void finish(bool isEntered);

private:
  struct Carry {
    Cell *cell;
    Abstract start;
    Object *standIn = nullptr;
    /// Negative for the `start` of a carry, and else the number of an object that a round has made.
    Cell tag;
    Abstract firstTag;
    bool mayStay = false;
  };

  Specializer &s;
  uint64_t birth;
  std::list<Carry> carries;
  /// Counts the objects that the rounds have made.
  Cell made;
  /// Whether two cells may end up with one object.
  bool isShared = false;
};

} // namespace oblea::specializer
