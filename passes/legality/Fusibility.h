// What `Fuse` refuses. The early check, the specializer and the contract's verifier all ask here.
//
// An op says by its traits that it cannot be fused. A builtin is refused if it builds such an op,
// and an operation of the library if it may call such a builtin. So are effects, and writes to what
// outlives the call.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

struct Refusal {
  std::string message;
  std::string advice;
};

class Fusibility {
public:
  explicit Fusibility(mlir::SymbolTable &symbols) : symbols(symbols) {}

  /// For a transform of kind `eager`.
  std::optional<Refusal> ofOperation(ir::TransformOp operation);
  /// For a builtin that has an effect.
  static Refusal ofEffect(ir::BuiltinOp builtin);
  static Refusal ofWrite(bool toArray);
  /// For an op of a DAG or a kernel.
  static bool canBeInLoop(Operation *op) { return !op->hasTrait<ir::trait::StepOfItsOwn>(); }

private:
  bool reachesRefusedBuiltin(Operation *callee);

  mlir::SymbolTable &symbols;
  DenseMap<Operation *, bool> known;
};

/// Whether the builtin's effect is only to set an element, which all transforms but `Fuse` allow.
bool setsElement(ir::BuiltinOp builtin);
/// What to do about an effect, in any transformed function.
StringRef adviceOnEffect(ir::BuiltinOp builtin);

} // namespace oblea
