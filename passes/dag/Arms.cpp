#include "passes/dag/Arms.h"

#include "mlir/IR/IRMapping.h"
#include "passes/dag/ArmFinder.h"
#include "passes/dag/DagBuilder.h"
#include "llvm/ADT/SetVector.h"

namespace oblea {
namespace {

using namespace ir;

class Outliner {
public:
  explicit Outliner(mlir::Block &block) : block(block) {}

  void run() {
    if (isa<RepeatOp>(block.getParentOp()))
      markCopies();
    std::vector<Arm> arms = findArms(block, copies);
    for (const Arm &arm : arms)
      waiting.insert_range(arm.nodes);
    for (const Arm &arm : arms)
      outline(arm);
    for (Operation *copy : copies) {
      copy->getResult(0).replaceAllUsesWith(copy->getOperand(0));
      copy->erase();
    }
    eraseDeadNodes(block);
  }

private:
  /// A select that may leave a loop's large tensor as it is would pass over it in every round. A
  /// node on its other side stands for that pass, so that there is an arm.
  void markCopies() {
    auto isKept = [](Value side) {
      return sizeOf(side) >= fewestSkipped &&
             (isa<mlir::BlockArgument>(side) || isChoice(side.getDefiningOp()));
    };
    for (Operation &op : block) {
      if (!isChoice(&op) || !(isKept(op.getOperand(1)) || isKept(op.getOperand(2))))
        continue;
      mlir::OpOperand &side = op.getOpOperand(isKept(op.getOperand(2)) ? 1 : 2);
      mlir::OpBuilder builder(&op);
      Type type = op.getResult(0).getType();
      if (side.get().getType() != type)
        side.set(BroadcastOp::create(builder, op.getLoc(), type, side.get()));
      side.set(ReshapeOp::create(builder, op.getLoc(), type, side.get()));
      copies.insert(side.get().getDefiningOp());
    }
  }

  /// If the arm can take the place of the one select that uses `result`: that select's other side.
  Value alternativeTo(Value result, const Arm &arm) const {
    if (!result.hasOneUse() || !llvm::is_contained(arm.picked, &*result.use_begin()))
      return {};
    mlir::OpOperand &use = *result.use_begin();
    Value other = use.getOwner()->getOperand(3 - use.getOperandNumber());
    Operation *source = other.getDefiningOp();
    bool isReady = !source || (!waiting.contains(source) &&
                               source->isBeforeInBlock(arm.enter.getDefiningOp()));
    return isReady && other.getType() == result.getType() ? other : Value();
  }

  /// Without what takes no memory and only leaves the arm.
  llvm::SetVector<Operation *> bodyOf(const Arm &arm) const {
    DenseSet<Operation *> kept;
    for (Operation *op : llvm::reverse(arm.nodes))
      if (!(isa<ConstantOp, IotaOp>(op) || op->hasTrait<trait::IsView>()) || copies.contains(op) ||
          llvm::any_of(op->getUsers(), [&](Operation *user) { return kept.contains(user); }))
        kept.insert(op);
    return {llvm::from_range,
            llvm::make_filter_range(arm.nodes, [&](Operation *op) { return kept.contains(op); })};
  }

  /// Moves the nodes into a loop just after `enter`.
  void outline(const Arm &arm) {
    llvm::SetVector<Operation *> inside = bodyOf(arm);
    auto isOutside = [&](Operation *user) { return !inside.contains(user); };
    Operation *next = arm.enter.getDefiningOp()->getNextNode();
    mlir::OpBuilder builder(next);
    Location place = arm.enter.getLoc();
    // Each result, and what the loop's result stands for.
    SmallVector<Value> results;
    SmallVector<Value> replaced;
    SmallVector<Value> inputs;
    for (Operation *op : inside)
      for (Value result : op->getResults()) {
        if (llvm::none_of(result.getUsers(), isOutside))
          continue;
        Value start = alternativeTo(result, arm);
        results.push_back(result);
        replaced.push_back(start ? result.user_begin()->getResult(0) : result);
        start = start ? start : constantBefore(builder, place, elementOf(result), 0);
        inputs.push_back(start.getType() == result.getType()
                             ? start
                             : BroadcastOp::create(builder, place, result.getType(), start));
      }
    // Earlier arms have taken the place of all its selects.
    if (results.empty())
      return;
    DenseSet<Value> given(llvm::from_range, inputs);
    for (Operation *op : inside)
      for (Value operand : op->getOperands())
        if (isOutside(operand.getDefiningOp()) && given.insert(operand).second)
          inputs.push_back(operand);
    auto loop = RepeatOp::create(builder, place, mlir::ValueRange(results).getTypes(), arm.enter,
                                 inputs, false, 0, nullptr, nullptr);
    mlir::Block &body = loop.getRegion().emplaceBlock();
    mlir::IRMapping mapping;
    for (Value input : inputs)
      mapping.map(input, body.addArgument(input.getType(), input.getLoc()));
    for (Operation *op : arm.nodes) {
      waiting.erase(op);
      if (isOutside(op)) {
        op->moveBefore(next);
        continue;
      }
      op->moveBefore(&body, body.end());
      for (mlir::OpOperand &operand : op->getOpOperands())
        operand.set(mapping.lookupOrDefault(operand.get()));
    }
    for (auto [inner, old, outer] : llvm::zip(results, replaced, loop.getResults()))
      for (Value value : {inner, old})
        value.replaceUsesWithIf(outer,
                                [&](mlir::OpOperand &use) { return isOutside(use.getOwner()); });
    builder.setInsertionPointToEnd(&body);
    results.insert(results.begin(), constantBefore(builder, place, builder.getI1Type(), 0));
    OutputOp::create(builder, place, results);
  }

  mlir::Block &block;
  DenseSet<Operation *> copies;
  /// The nodes of the arms that are still to be moved.
  DenseSet<Operation *> waiting;
};

void guardArms(mlir::Block &block) {
  for (RepeatOp loop : block.getOps<RepeatOp>())
    guardArms(*loop.getBody());
  auto nodes = llvm::make_pointer_range(block);
  if (llvm::any_of(nodes, isChoice) && llvm::any_of(nodes, isCostly))
    Outliner(block).run();
}

} // namespace

void guardArms(DagOp dag) { guardArms(*dag.getBody()); }

} // namespace oblea
