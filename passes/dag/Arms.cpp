#include "passes/dag/Arms.h"

#include "mlir/IR/IRMapping.h"
#include "passes/dag/DagBuilder.h"
#include "llvm/ADT/SetVector.h"

#include <map>

namespace oblea {
namespace {

using namespace ir;

/// It takes longer than entering an arm, and than the fusion that this prevents would save.
bool isCostly(Operation *op) {
  constexpr int64_t fewestProducts = 1 << 15;
  constexpr int64_t fewestMoved = 1 << 13;
  if (auto product = dyn_cast<MatmulOp>(op))
    return sizeOf(product) >= fewestProducts / shapeOf(product.getLhs()).back();
  return isa<ScatterAddOp, ScanOp, ArgsortOp>(op) && sizeOf(op->getOperand(0)) >= fewestMoved;
}

/// A request must see its variables, a tape's records end with the loop around it, and `Autocast`
/// would widen what enters an arm.
bool canMove(Operation *op) {
  auto isTape = llvm::IsaPred<PushOp, PopOp>;
  auto loop = dyn_cast<RepeatOp>(op);
  return !isSink(op) && !isa<VariableOp, GradientOp, BatchOp>(op) && !isTape(op) &&
         !precisionOf(op) && !(loop && llvm::any_of(*loop.getBody(), isTape));
}

bool isChoice(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  return map && map.getKind() == MapKind::Select && rankOf(map.getOperand(0)) == 0;
}

Value constant(mlir::OpBuilder &builder, Location place, Type element, double number) {
  return ConstantOp::create(builder, place, mlir::RankedTensorType::get({}, element),
                            mlir::Attribute(numberAttr(element, number)));
}

/// Nodes in their order, which are needed only if `enter` holds, and not before it.
struct Arm {
  SmallVector<Operation *> nodes;
  Value enter;
};

class ArmFinder {
public:
  /// An arm needs no result of a later one.
  std::vector<Arm> run(mlir::Block &block) {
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

  void addFact(Guard &guard, Value condition, bool outcome, int depth = 3) {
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
    if (llvm::none_of(closed.mapped(), isCostly))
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
    Location place = (*llvm::find_if(closed.mapped(), isCostly))->getLoc();
    Value yes = constant(builder, place, builder.getI1Type(), 1);
    auto combine = [&](MapKind kind, Value left, Value right) -> Value {
      return MapOp::create(builder, place, yes.getType(), kind, mlir::ValueRange{left, right});
    };
    Value enter = yes;
    for (unsigned fact : known) {
      auto [condition, outcome] = facts[fact];
      enter =
          combine(MapKind::And, enter, outcome ? condition : combine(MapKind::Xor, condition, yes));
    }
    arms.push_back({llvm::to_vector(closed.mapped()), enter});
  }

  SmallVector<std::pair<Value, bool>> facts;
  DenseMap<std::pair<Value, unsigned>, unsigned> numbers;
  DenseMap<Operation *, Guard> guards;
  std::map<Guard, llvm::SetVector<Operation *>> open;
  DenseSet<Operation *> passed;
  std::vector<Arm> arms;
};

/// Moves the nodes into a loop just after `enter`.
void outlineArm(const Arm &arm) {
  llvm::SetVector<Operation *> inside(arm.nodes.begin(), arm.nodes.end());
  auto isOutside = [&](Operation *user) { return !inside.contains(user); };
  // What takes no memory is not stored to leave the arm.
  DenseSet<Operation *> free;
  for (Operation *op : llvm::reverse(arm.nodes))
    if ((isa<ConstantOp, IotaOp>(op) || op->hasTrait<trait::IsView>()) &&
        llvm::all_of(op->getUsers(),
                     [&](Operation *user) { return isOutside(user) || free.contains(user); }))
      free.insert(op);
  inside.remove_if([&](Operation *op) { return free.contains(op); });

  Operation *next = arm.enter.getDefiningOp()->getNextNode();
  mlir::OpBuilder builder(next);
  Location place = arm.enter.getLoc();
  SmallVector<Value> results;
  SmallVector<Value> inputs;
  llvm::SetVector<Value> used;
  for (Operation *op : inside) {
    for (Value operand : op->getOperands())
      if (isOutside(operand.getDefiningOp()))
        used.insert(operand);
    for (Value result : op->getResults()) {
      if (llvm::none_of(result.getUsers(), isOutside))
        continue;
      Value zero = constant(builder, place, elementOf(result), 0);
      inputs.push_back(rankOf(results.emplace_back(result)) == 0
                           ? zero
                           : BroadcastOp::create(builder, place, result.getType(), zero));
    }
  }
  llvm::append_range(inputs, used);
  auto loop = RepeatOp::create(builder, place, mlir::ValueRange(results).getTypes(), arm.enter,
                               inputs, false, 0, nullptr, nullptr);
  mlir::Block &body = loop.getRegion().emplaceBlock();
  mlir::IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, body.addArgument(input.getType(), input.getLoc()));
  for (Operation *op : arm.nodes) {
    if (free.contains(op)) {
      op->moveBefore(next);
      continue;
    }
    op->moveBefore(&body, body.end());
    for (mlir::OpOperand &operand : op->getOpOperands())
      operand.set(mapping.lookupOrDefault(operand.get()));
  }
  for (auto [inner, outer] : llvm::zip(results, loop.getResults()))
    inner.replaceUsesWithIf(outer, [&](mlir::OpOperand &use) { return isOutside(use.getOwner()); });
  builder.setInsertionPointToEnd(&body);
  results.insert(results.begin(), constant(builder, place, builder.getI1Type(), 0));
  OutputOp::create(builder, place, results);
}

void guardArms(mlir::Block &block) {
  for (RepeatOp loop : block.getOps<RepeatOp>())
    guardArms(*loop.getBody());
  auto nodes = llvm::make_pointer_range(block);
  if (llvm::any_of(nodes, isChoice) && llvm::any_of(nodes, isCostly))
    llvm::for_each(ArmFinder().run(block), outlineArm);
}

} // namespace

void guardArms(DagOp dag) { guardArms(*dag.getBody()); }

} // namespace oblea
