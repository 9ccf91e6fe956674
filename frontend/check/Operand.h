// A checked expression. Some kinds wait for their context to give them a type.
#pragma once

#include "frontend/check/Number.h"

namespace oblea::check {

struct Operand {
  enum Form : uint8_t {
    /// An error has been reported; whatever uses this stays silent.
    Error,
    Void,
    /// Emitted as `value`.
    Typed,
    /// Known code with its `captures`; `value` is its closure if one exists already.
    Code,
    /// The name of a class or of a scalar type.
    TypeName,
    // The rest wait for a context.
    Literal,
    Null,
    /// `[...]`, with its items in `parts`.
    List,
    /// `(a, b)`, with its items in `parts`.
    Tuple,
    /// `?:`, whose two `parts` end the arms of `branch`.
    Choice,
    /// A lambda, or a reference to `candidates` with any receiver in `parts`; then `transforms`.
    Recipe,
    /// In the place of an argument that a call leaves out.
    Omitted,
  };

  Form form = Error;
  const Node *node = nullptr;
  Value value;
  /// A float64 that follows from integers and plain numbers alone, and so goes with any float type.
  bool isWeak = false;
  /// An integer that follows from a division, which may have dropped a remainder.
  bool isQuotient = false;
  /// Of an argument: the parameter that it names.
  const Node *label = nullptr;
  /// The run-time class, where it is certain; or the class that is named.
  Class *exactClass = nullptr;
  Type namedType;
  Number number;
  Known known;
  SmallVector<Value, 0> captures;
  std::vector<Operand> parts;
  /// A long list of numbers as written, of which `parts` has only the extremes.
  StringRef numbers;
  ir::IfOp branch;
  std::vector<Candidate> candidates;
  std::vector<TransformRequest> transforms;
  /// Where a lambda stands, and so reads its captures: in `block`, after `previous` if there is
  /// one.
  mlir::Block *block = nullptr;
  Operation *previous = nullptr;

  bool failed() const { return form == Error; }

  /// Whether its type is settled.
  bool isFixed() const { return (form == Typed && !isWeak) || form == Code; }

  /// Whether a float in it has a type of its own.
  bool hasFloatType() const {
    return (isFixed() && value && isFloat(value.getType())) ||
           llvm::any_of(parts, std::mem_fn(&Operand::hasFloatType));
  }

  static Operand of(const Node &node, Value value) {
    return {.form = value ? Typed : Error, .node = &node, .value = value};
  }
  static Operand of(const Node &node, Number number) {
    return {.form = Literal, .node = &node, .number = number};
  }
};

} // namespace oblea::check
