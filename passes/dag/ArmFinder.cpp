#include "passes/dag/ArmFinder.h"

#include "passes/dag/DagBuilder.h"
#include "llvm/ADT/SetVector.h"

#include <map>

namespace oblea {
namespace {

using namespace ir;

bool isHeavy(Operation *op) {
  constexpr int64_t fewestProducts = 1 << 15;
  constexpr int64_t fewestMoved = 1 << 13;
  if (auto product = dyn_cast<MatmulOp>(op))
    return sizeOf(product) >= fewestProducts / shapeOf(product.getLhs()).back();
  return op->hasTrait<trait::IsRoutine>() && !isa<UpdateOp>(op) &&
         sizeOf(op->getOperand(0)) >= fewestMoved;
}

/// A request must see its variables, a tape's records end with the loop around it, and `Autocast`
/// would widen what enters an arm.
bool canMove(Operation *op) {
  auto isTape = llvm::IsaPred<PushOp, PopOp>;
  auto loop = dyn_cast<RepeatOp>(op);
  return !isSink(op) && !isa<VariableOp, GradientOp, TangentOp, BatchOp>(op) && !isTape(op) &&
         !precisionOf(op) && !(loop && llvm::any_of(*loop.getBody(), isTape));
}

class ArmFinder {
public:
  explicit ArmFinder(const DenseSet<Operation *> &copies) : copies(copies) {}

  std::vector<Arm> run(mlir::Block &block) {
    if (auto loop = dyn_cast<RepeatOp>(block.getParentOp()))
      addFact(goesOn, loop.getAgain(), true);
    for (Operation &op : llvm::reverse(block))
      findGuard(&op);
    for (Operation &op : block) {
      Guard guard = guards.lookup(&op);
      for (Value operand : op.getOperands())
        if (guards.lookup(operand.getDefiningOp()) != guard)
          close(operand.getDefiningOp(), &op);
      if (!guard.empty())
        open[guard].insert(&op);
      passed.insert(&op);
    }
    return std::move(arms);
  }

private:
  /// Sorted numbers of `facts`, which all hold whenever a node is needed.
  using Guard = SmallVector<unsigned, 2>;
  /// Fewer facts make a guard that is still right, and keep a long chain of exits linear.
  static constexpr size_t mostFacts = 8;

  /// Also those that follow from it. Gives its number.
  unsigned addFact(Guard &guard, Value condition, bool outcome, int depth = 3) {
    auto map = condition.getDefiningOp<MapOp>();
    if (map && map.getKind() == MapKind::Xor &&
        splatOf(map.getOperand(1)) == mlir::BoolAttr::get(map.getContext(), true) && depth > 0)
      return addFact(guard, map.getOperand(0), !outcome, depth - 1);
    if (map && map.getKind() == (outcome ? MapKind::And : MapKind::Or) && depth > 0)
      for (Value part : map.getOperands())
        addFact(guard, part, outcome, depth - 1);
    auto [entry, isNew] = numbers.try_emplace({condition, outcome}, facts.size());
    if (isNew)
      facts.emplace_back(condition, outcome);
    if (auto *place = llvm::lower_bound(guard, entry->second);
        place == guard.end() || *place != entry->second)
      guard.insert(place, entry->second);
    if (guard.size() > mostFacts)
      guard.erase(guard.begin());
    return entry->second;
  }

  void findGuard(Operation *op) {
    if (!canMove(op))
      return;
    std::optional<Guard> common;
    for (mlir::OpOperand &use : op->getUses()) {
      Guard guard = guards.lookup(use.getOwner());
      if (isChoice(use.getOwner()) && use.getOperandNumber() != 0)
        addFact(guard, use.getOwner()->getOperand(0), use.getOperandNumber() == 1);
      if (common)
        llvm::erase_if(guard, [&](unsigned fact) { return !llvm::is_contained(*common, fact); });
      if (guard.empty())
        return;
      common = std::move(guard);
    }
    if (common)
      guards[op] = std::move(*common);
  }

  /// If `node` is in an open arm, that ends before `user`, on which later nodes may depend.
  void close(Operation *node, Operation *user) {
    auto entry = open.find(guards.lookup(node));
    if (entry == open.end() || !entry->second.contains(node))
      return;
    auto closed = open.extract(entry);
    // What the loop skips only in its last round is better fused.
    bool isOftenSkipped = !std::ranges::includes(goesOn, closed.key());
    const auto *costly = llvm::find_if(closed.mapped(), [&](Operation *op) {
      return isOftenSkipped ? isCostly(op) || copies.contains(op) : isHeavy(op);
    });
    if (costly == closed.mapped().end())
      return;
    auto known = llvm::filter_to_vector(closed.key(), [&](unsigned fact) {
      Operation *source = facts[fact].first.getDefiningOp();
      return !source || passed.contains(source);
    });
    if (known.empty())
      return;
    for (unsigned fact : known)
      close(facts[fact].first.getDefiningOp(), user);
    mlir::OpBuilder builder(user);
    Location place = (*costly)->getLoc();
    Value yes = constantBefore(builder, place, builder.getI1Type(), 1);
    auto combine = [&](MapKind kind, Value left, Value right) -> Value {
      return MapOp::create(builder, place, yes.getType(), kind, mlir::ValueRange{left, right});
    };
    Value enter = yes;
    for (unsigned fact : known) {
      auto [condition, outcome] = facts[fact];
      enter =
          combine(MapKind::And, enter, outcome ? condition : combine(MapKind::Xor, condition, yes));
    }
    arms.push_back({llvm::to_vector(closed.mapped()), enter, {}});
    for (Operation *op : closed.mapped())
      for (mlir::OpOperand &use : op->getUses())
        if (Guard own; isChoice(use.getOwner()) && use.getOperandNumber() != 0 &&
                       llvm::is_contained(known, addFact(own, use.getOwner()->getOperand(0),
                                                         use.getOperandNumber() == 1)))
          arms.back().picked.push_back(&use);
  }

  const DenseSet<Operation *> &copies;
  /// What holds if the block is a loop's body, and there is another round.
  Guard goesOn;
  SmallVector<std::pair<Value, bool>> facts;
  DenseMap<std::pair<Value, unsigned>, unsigned> numbers;
  DenseMap<Operation *, Guard> guards;
  std::map<Guard, llvm::SetVector<Operation *>> open;
  DenseSet<Operation *> passed;
  std::vector<Arm> arms;
};

} // namespace

bool isChoice(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  return map && map.getKind() == MapKind::Select && rankOf(map.getOperand(0)) == 0;
}

bool isCostly(Operation *op) {
  if (!isa<MapOp, ReduceOp>(op))
    return isHeavy(op);
  return isa<RepeatOp>(op->getParentOp()) &&
         sizeOf(isa<MapOp>(op) ? op->getResult(0) : op->getOperand(0)) >= fewestSkipped;
}

std::vector<Arm> findArms(mlir::Block &block, const DenseSet<Operation *> &copies) {
  return ArmFinder(copies).run(block);
}

Value constantBefore(mlir::OpBuilder &builder, Location place, Type element, double number) {
  return ConstantOp::create(builder, place, mlir::RankedTensorType::get({}, element),
                            mlir::Attribute(numberAttr(element, number)));
}

} // namespace oblea
