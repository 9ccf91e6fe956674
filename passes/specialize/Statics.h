// Static fields are initialized at their first use, which for a transformed function lies inside
// the call. Nearly always it makes no difference if the initializer runs before the call instead,
// as host code. Where it could, the initializer becomes part of a plan that serves until it has
// run.
#pragma once

#include "passes/specialize/Mode.h"

namespace oblea::specializer {

struct Specializer;

/// Static fields that the plan itself initializes.
struct FirstUse {
  rt::Statics *statics = nullptr;
  Object *holder = nullptr;
  /// When the plain call uses them.
  Value condition;
  /// The first uses from this one up to that number came about in its initializer.
  size_t end = 0;
  /// The other classes that its initializer may use, and what the call had written to what they
  /// reach.
  SmallVector<ir::ClassOp> others;
  std::vector<Abstract> inputs;
};

class Statics {
public:
  explicit Statics(Specializer &specializer) : s(specializer) {}

  Result useStatics(ir::StaticsOp op);

  std::vector<FirstUse> firstUses;
  size_t staticsUses = 0;

private:
  /// Runs an initializer as part of the plan.
  Result initializeHere(ir::ClassOp of, ArrayRef<ir::ClassOp> others);
  /// Those of the objects that these classes' static fields reach which the call has looked at.
  SmallVector<Object *> touchedFrom(ArrayRef<ir::ClassOp> classes);

  Specializer &s;
};

} // namespace oblea::specializer
