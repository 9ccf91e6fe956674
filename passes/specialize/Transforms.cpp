// Calls of transformed functions. The derivatives, Vmap and Autocast have files of their own.
#include "passes/specialize/Calls.h"

#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

using ir::TransformKind;

static Result withoutGradient(Specializer &s, Operation *target, Arguments arguments) {
  NoGradScope scope{{++s.paths.clock, s.mode.gradientDepth}};
  llvm::SaveAndRestore enter(s.mode.noGrad, &scope);
  llvm::SaveAndRestore pause(s.mode.differentiating, false);
  Result result = s.interpreter.call(target, arguments);
  if (!result || s.paths.gone)
    return result;
  result = s.stops.stop(*result);
  for (size_t next = 0; result && next < scope.escaped.size(); ++next)
    if (!s.budget.checkLimits() || !s.stops.detachInPlace(*scope.escaped[next]))
      return std::nullopt;
  return result;
}

static Result recomputed(Specializer &s, Operation *target, Arguments arguments) {
  // An outer one computes all of this again, but a loop in between would keep each round's values.
  auto outer = cast_or_null<mlir::IntegerAttr>(s.mode.recomputing);
  bool isCovered =
      outer && !(s.mode.round && std::cmp_greater_equal(s.mode.round->start, outer.getInt()));
  if (!s.mode.gradientDepth || isCovered)
    return s.interpreter.call(target, arguments);
  mlir::Attribute number =
      mlir::Builder(s.dag.context()).getI64IntegerAttr(static_cast<int64_t>(++s.paths.clock));
  llvm::SaveAndRestore enter(s.mode.recomputing, number);
  // The library's nodes take their origin from the program's call.
  llvm::SaveAndRestore marked(s.dag.origin, s.dag.origin.with(ir::recomputeName, number));
  return s.interpreter.call(target, arguments);
}

/// An operation's result is a tensor of its own, or a tuple of such, whatever the library made it
/// from.
static Result asOwnResult(Specializer &s, const Abstract &result, uint64_t start) {
  if (result.kind < Abstract::Reference)
    return result;
  Object *object = result.object;
  if (object && object->type->isTuple()) {
    SmallVector<Abstract> parts;
    for (int64_t i = 0; i < object->count; ++i) {
      Result part = asOwnResult(s, s.heap.cellAt(*object, i).value, start);
      if (!part)
        return std::nullopt;
      parts.push_back(*part);
    }
    return Abstract::reference(s.heap.newFilled(*object->type, parts));
  }
  if (object && object->isOpen())
    return s.lengths.wrap(*s.heap.newTensor(s.memory.read(object->whole())).object, object->lengths,
                          object->openedAt);
  if (object && object->birth > start && !object->standsInFor && !object->parent &&
      object->storage->choices.empty())
    return result;
  Value contents = s.memory.read(result);
  return contents ? Result(s.heap.newTensor(contents)) : std::nullopt;
}

Result transform(Specializer &s, ir::TransformOp op, Arguments arguments) {
  Operation *target = s.program.symbols().lookup(op.getTargetAttr().getAttr());
  switch (op.getKind()) {
  case TransformKind::Jit:
    return s.interpreter.call(target, arguments);
  case TransformKind::Fuse: {
    llvm::SaveAndRestore promise(s.mode.fuseStart, ++s.paths.clock);
    return s.interpreter.call(target, arguments);
  }
  case TransformKind::Eager: {
    if (std::optional<Refusal> refusal =
            s.mode.fuseStart ? s.fusibility.ofOperation(op) : std::nullopt)
      return refuse(*refusal);
    uint64_t start = s.paths.clock;
    Result result = callOperation(s, op, target, arguments);
    return !result || s.paths.gone ? result : asOwnResult(s, *result, start);
  }
  case TransformKind::NoGrad:
    return s.mode.gradientDepth ? withoutGradient(s, target, arguments)
                                : s.interpreter.call(target, arguments);
  case TransformKind::Autocast:
    return autocast(s, op, target, arguments);
  case TransformKind::Pullback:
    return withOwnRule(s, op, target, arguments);
  case TransformKind::Recompute:
    return recomputed(s, target, arguments);
  case TransformKind::Vmap:
    return overArrays(s, op, target, arguments);
  case TransformKind::VmapAxes:
    return overAxes(s, op, target, arguments);
  case TransformKind::Grad:
  case TransformKind::GradAll:
    return gradient(s, op, arguments);
  case TransformKind::Jvp:
    return jacobianVectorProduct(s, op, arguments);
  case TransformKind::Vjp:
    return vectorJacobianProduct(s, op, arguments);
  case TransformKind::Jacobian:
  case TransformKind::Hessian:
    return jacobian(s, op, arguments);
  case TransformKind::Unreached:
    return findUnreached(s, op, arguments);
  }
}

} // namespace oblea::specializer
