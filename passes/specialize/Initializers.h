#pragma once

#include "passes/program/ProgramView.h"

namespace oblea::specializer {

/// All that ties a class's static initializer to the time at which it runs.
struct InitializerFacts {
  /// The other classes whose static fields it may use, not counting numbers and strings that never
  /// change.
  SmallVector<ir::ClassOp> otherClasses;
  /// It may write to those fields, or to what they reach.
  bool mayWriteOthers = false;
  /// It may print, read a file or the like.
  bool hasEffects = false;
};

/// Looks at all the code that the initializer may run, and errs towards finding more.
InitializerFacts examineInitializer(ProgramView &program, ir::ClassOp of);

} // namespace oblea::specializer
