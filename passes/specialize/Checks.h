// Faults that may depend on data, and so are found when the plan runs.
#pragma once

#include "passes/specialize/Budget.h"
#include "passes/specialize/CallStack.h"
#include "passes/specialize/Paths.h"
#include "passes/specialize/Ranges.h"
#include "passes/specialize/Texts.h"

namespace oblea::specializer {

/// A fault that happens only if `condition` holds when the plan runs.
struct Check {
  Value condition;
  ErrorCode code = ErrorCode::Assert;
  /// The message has one of the values between each two pieces.
  std::vector<std::string> pieces;
  SmallVector<Value> values;
  std::vector<rt::FormatSpec> formats;
  mlir::LocationAttr trace;
  /// If it has been asked: whether this check and all before it pass.
  Value allPass;
};

class Checks {
public:
  Checks(DagBuilder &dag, Budget &budget, Scalars &scalars, Ranges &ranges, Paths &paths,
         CallStack &callStack, Texts &texts)
      : dag(dag), budget(budget), scalars(scalars), ranges(ranges), paths(paths),
        callStack(callStack), texts(texts) {}

  /// Records a fault that happens where `condition` holds on this path.
  void addCheck(Value condition, ErrorCode code, const Text &message);
  /// Faults on this path: now if that is certain and the message is known, else when the plan runs.
  Result raise(ErrorCode code, const Text &message);
  /// For open lengths that must fit together. Fails now if they are known not to.
  bool checkLengths(const Abstract &fails, ErrorCode code, const Text &message);
  /// Makes sure that 0 <= index < count; gives an index that is safe to use either way.
  Result checkIndex(const Abstract &index, const Abstract &count, const Abstract &shown,
                    llvm::function_ref<Text()> where);
  /// Whether no check so far has failed.
  Value allPass();
  /// Adds an `oblea.check` for each.
  void emitChecks();

  /// In the order of the program.
  std::vector<Check> checks;

private:
  DagBuilder &dag;
  Budget &budget;
  Scalars &scalars;
  Ranges &ranges;
  Paths &paths;
  CallStack &callStack;
  Texts &texts;
};

} // namespace oblea::specializer
