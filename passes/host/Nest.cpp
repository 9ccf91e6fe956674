#include "passes/host/Nest.h"

#include "passes/legality/Fusibility.h"

namespace oblea::host {
namespace {

using ir::MapKind;

/// If a field leads to a tensor that `elements` covers, there is no null on the way.
bool leadsToTensor(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    return isa<ir::BuiltinOp>(user) ||
           (isa<ir::GetOp>(user) && ir::isReference(user->getResult(0).getType()) &&
            leadsToTensor(user->getResult(0)));
  });
}

bool isHarmless(Operation *op, ir::LoopOp outer, const ElementAccess &elements) {
  if (auto builtin = dyn_cast<ir::BuiltinOp>(op))
    return elements.covers(builtin);
  if (auto map = dyn_cast<ir::MapOp>(op))
    return !map.getType().isInteger() ||
           (map.getKind() != MapKind::Div && map.getKind() != MapKind::Rem);
  if (auto get = dyn_cast<ir::GetOp>(op))
    return isa<mlir::FunctionType>(get.getObject().getType()) ||
           (ir::isReference(get.getType()) && !get->use_empty() && leadsToTensor(get));
  if (auto write = dyn_cast<ir::WriteOp>(op))
    return outer->isAncestor(write.getVar().getDefiningOp()) ||
           op == &outer.getStep().front().back();
  if (auto variable = dyn_cast<ir::VarOp>(op))
    return !ir::isReference(variable.getType().getContent());
  return isa<ir::ConstantOp, ir::ReadOp, ir::ScopeOp, ir::IfOp, ir::ConditionOp>(op);
}

/// The one loop inside, if all else is harmless and there is not much of it.
ir::LoopOp innerLoopOf(ir::LoopOp outer, const ElementAccess &elements) {
  constexpr size_t mostOps = 160;
  size_t ops = 0;
  ir::LoopOp inner;
  auto visit = [&](Operation *op) {
    bool isFine = op == outer || (isa<ir::LoopOp>(op) ? !std::exchange(inner, cast<ir::LoopOp>(op))
                                                      : isHarmless(op, outer, elements));
    return isFine && ++ops <= mostOps ? mlir::WalkResult::advance() : mlir::WalkResult::interrupt();
  };
  if (outer.getStep().front().empty() ||
      outer.walk<mlir::WalkOrder::PreOrder>(visit).wasInterrupted())
    return nullptr;
  return inner;
}

/// Gives false unless only scopes lie between the block and the inner loop.
bool split(mlir::Block &block, Nest &nest) {
  Operation *holder = block.findAncestorOpInBlock(*nest.inner.loop);
  if (!holder)
    return false;
  for (Operation &op : llvm::make_range(block.begin(), holder->getIterator()))
    nest.ops[Nest::Before].push_back(&op);
  if (holder != nest.inner.loop &&
      !(isa<ir::ScopeOp>(holder) && split(holder->getRegion(0).front(), nest)))
    return false;
  for (Operation &op : llvm::make_range(std::next(holder->getIterator()), block.end()))
    nest.ops[Nest::After].push_back(&op);
  return true;
}

bool findAccesses(Nest &nest) {
  bool allMove = true;
  for (Nest::Part part : {Nest::Before, Nest::Within, Nest::After}) {
    auto add = [&](ir::BuiltinOp op) {
      Nest::Access &access = nest.accesses.emplace_back(Nest::Access{op, part});
      for (Value index : ElementAccess::indicesOf(op)) {
        std::optional<int> outer = nest.outer.paceOf(index);
        std::optional<int> inner = part == Nest::Within ? nest.inner.paceOf(index) : 0;
        allMove = allMove && outer && inner;
        access.paces[Nest::Outer].push_back(outer.value_or(0));
        access.paces[Nest::Inner].push_back(inner.value_or(0));
      }
    };
    for (Operation *op : nest.ops[part])
      op->walk(add);
  }
  return allMove;
}

} // namespace

bool Nest::Access::writes() const { return setsElement(op); }

bool Nest::Access::moves(Level level) const {
  return llvm::any_of(paces[level], [](int pace) { return pace != 0; });
}

std::optional<Nest> Nest::of(ir::LoopOp loop, const ElementAccess &elements) {
  ir::LoopOp found = innerLoopOf(loop, elements);
  if (!found)
    return std::nullopt;
  CountedLoop inner(found);
  Nest nest{inner, CountedLoop(loop, &inner)};
  if (!inner.isCounted() || !nest.outer.isCounted() || !split(loop.getAction().front(), nest) ||
      !loop.getStep().getOps<ir::BuiltinOp>().empty())
    return std::nullopt;
  for (mlir::Region *region : {&found.getAction(), &found.getStep()})
    llvm::append_range(nest.ops[Within], llvm::make_pointer_range(region->front()));
  auto isFixed = [&](Value side) { return nest.outer.paceOf(side) == 0; };
  auto isInside = [&](Operation *user) {
    return isa<ir::WriteOp>(user) || found->isAncestor(user);
  };
  if (!llvm::all_of(inner.test.getInputs(), isFixed) ||
      !llvm::all_of(inner.counter.getUsers(), isInside) || !findAccesses(nest))
    return std::nullopt;
  return nest;
}

} // namespace oblea::host
