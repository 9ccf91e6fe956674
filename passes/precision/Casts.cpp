#include "passes/precision/Casts.h"

#include "passes/dag/Arms.h"
#include "passes/dag/Interfaces.h"
#include "passes/dag/Lengths.h"
#include "passes/dag/Rebuild.h"

namespace oblea {
namespace {

using namespace ir;

bool isProduct(Value value) { return throughReshapes(value).getDefiningOp<MatmulOp>(); }

/// `min` and `max` name the elementwise primitives.
StringRef policyNameOf(ReduceKind kind) {
  if (kind == ReduceKind::Min)
    return "minimum";
  return kind == ReduceKind::Max ? "maximum" : stringifyReduceKind(kind);
}

bool isBias(MapOp op) {
  if (op.getKind() != MapKind::Add || isProduct(op.getOperand(0)) == isProduct(op.getOperand(1)))
    return false;
  Value other = op.getOperand(isProduct(op.getOperand(0)));
  // Against a single row, a bias needs no broadcast.
  return rankOf(other) == 0 || other.getDefiningOp<BroadcastOp>() ||
         squeezed(shapeOf(op)).size() <= 1;
}

/// Empty if the op is not the policy's business.
StringRef primitiveOf(Operation *op) {
  mlir::ValueRange operands = op->getOperands().drop_back(lengthsOf(op).size());
  if (operands.empty() || !elementOf(operands.back()).isF32())
    return {};
  if (auto map = dyn_cast<MapOp>(op))
    return isBias(map) ? "bias" : infoOf(map.getKind()).policyName;
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return policyNameOf(reduce.getKind());
  return isa<MatmulOp>(op) ? "matmul" : "";
}

class Caster {
public:
  /// `operands` are the rebuilt ones, of which those that were float32 may now be narrower.
  SmallVector<Value> rewrite(DagBuilder &dag, Operation *op, ArrayRef<Value> operands) {
    PrecisionAttr answers = precisionOf(op);
    if (answers)
      op->removeDiscardableAttr(precisionName);
    dag.origin = Origin(op);
    if (isa<View>(op))
      return dag.rebuild(op, operands);

    Type half = answers ? choose(answers, primitiveOf(op), operands) : Type();
    SmallVector<Value, 3> inputs;
    for (auto [operand, type] : llvm::zip(operands, op->getOperandTypes())) {
      Type element = mlir::getElementTypeOrSelf(type);
      inputs.push_back(convert(dag, operand, half && element.isF32() ? half : element));
    }
    if (!half || isa<MapOp>(op))
      return dag.rebuild(op, inputs);
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return {dag.reduce(reduce.getKind(), inputs[0], reduce.getFirst(), reduce.getLast(),
                         ArrayRef(inputs).drop_front())};
    // As for any tensors of a half type, the products are summed in float32 and rounded once.
    return {dag.cast(dag.rebuild(op, inputs).front(), half)};
  }

  Value convert(DagBuilder &dag, Value value, Type element) {
    if (elementOf(value) == element)
      return value;
    auto [result, conversion] = castUnderViews(dag, value, element);
    if (conversion.getDefiningOp<MapOp>())
      conversions.insert(conversion);
    return result;
  }

  int64_t count() const { return conversions.size(); }

private:
  /// Null for float32.
  static Type choose(PrecisionAttr answers, StringRef primitive, ArrayRef<Value> operands) {
    auto lists = [&](ArrayRef<mlir::StringAttr> names) {
      return llvm::any_of(names, [&](mlir::StringAttr name) { return name.strref() == primitive; });
    };
    mlir::Builder types(answers.getContext());
    if (lists(answers.getFloat16()))
      return types.getF16Type();
    if (lists(answers.getBfloat16()))
      return types.getBF16Type();
    const auto *narrow = llvm::find_if(operands, [](Value it) { return isHalf(elementOf(it)); });
    return narrow != operands.end() && lists(answers.getOperands()) ? elementOf(*narrow) : Type();
  }

  DenseSet<Value> conversions;
};

} // namespace

ArrayRef<StringRef> castablePrimitives() {
  static const auto names = [] {
    llvm::SetVector<StringRef> all;
    all.insert("matmul");
    all.insert("bias");
    for (const MapInfo &info : MapOp::infos)
      if (!info.policyName.empty())
        all.insert(info.policyName);
    for (unsigned kind = 0; kind <= getMaxEnumValForReduceKind(); ++kind)
      all.insert(policyNameOf(static_cast<ReduceKind>(kind)));
    return all.takeVector();
  }();
  return names;
}

LogicalResult insertCasts(DagOp dag) {
  if (!hasNode(dag.getRegion(), [](Operation *op) { return precisionOf(op) != nullptr; }))
    return success();
  Caster caster;
  auto rewrite = [&](DagBuilder &builder, Operation *op, ArrayRef<Value> operands) -> Rebuilt {
    return caster.rewrite(builder, op, operands);
  };
  auto widen = [&](DagBuilder &builder, Value old, Value rebuilt) {
    builder.origin = rebuilt.getLoc();
    return caster.convert(builder, rebuilt, elementOf(old));
  };
  if (failed(rebuildDag(dag.getRegion(), rewrite, widen)))
    return failure();
  eraseDeadNodes(*dag.getBody());
  guardArms(dag);
  if (caster.count() != 0)
    dag.setCasts(caster.count());
  return success();
}

} // namespace oblea
