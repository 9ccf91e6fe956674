#include "passes/specialize/Counter.h"

namespace oblea::specializer {
namespace {

using ir::MapKind;

Value throughWidening(Value value) {
  auto map = value.getDefiningOp<ir::MapOp>();
  bool widens = map && map.getKind() == MapKind::Cast && map.getType().isInteger(64) &&
                map.getOperand(0).getType().isInteger(32);
  return widens ? map.getOperand(0) : value;
}

/// What a simple expression in the loop gives now; else Unset.
Abstract peek(Frame &frame, ir::LoopOp loop, Value value) {
  value = throughWidening(value);
  Operation *op = value.getDefiningOp();
  if (!op || !loop->isAncestor(op))
    return frame.values.lookup(value);
  if (auto constant = dyn_cast<ir::ConstantOp>(op))
    return Abstract::constant(ir::toSlot(constant.getValueAttr()));
  auto read = dyn_cast<ir::ReadOp>(op);
  return read && !loop->isAncestor(read.getVar().getDefiningOp())
             ? frame.variables[read.getVar()]->value
             : Abstract();
}

/// The loop's only write to the variable, if that adds to it or subtracts from it.
ir::MapOp findIncrement(ir::LoopOp loop, Value variable) {
  auto writes = llvm::filter_to_vector(variable.getUsers(), [&](Operation *user) {
    return isa<ir::WriteOp>(user) && loop->isAncestor(user);
  });
  auto map = writes.size() == 1 ? writes[0]->getOperand(1).getDefiningOp<ir::MapOp>() : nullptr;
  if (!map || (map.getKind() != MapKind::Add && map.getKind() != MapKind::Sub))
    return nullptr;
  auto read = map.getOperand(0).getDefiningOp<ir::ReadOp>();
  return read && read.getVar() == variable ? map : nullptr;
}

/// The two sides, if the value is an `&&`; else nothing.
SmallVector<Value, 2> sidesOfAnd(Value value) {
  auto read = value.getDefiningOp<ir::ReadOp>();
  auto branch = read ? dyn_cast_or_null<ir::IfOp>(read->getPrevNode()) : nullptr;
  auto lastWriteIn = [&](mlir::Region &arm) {
    auto write = arm.front().empty() ? nullptr : dyn_cast<ir::WriteOp>(arm.front().back());
    return write && write.getVar() == read.getVar() ? write.getValue() : Value();
  };
  Value right = branch ? lastWriteIn(branch.getThenRegion()) : Value();
  Value otherwise = right ? lastWriteIn(branch.getElseRegion()) : Value();
  auto constant = otherwise ? otherwise.getDefiningOp<ir::ConstantOp>() : nullptr;
  if (!constant || ir::toSlot(constant.getValueAttr()) != 0)
    return {};
  return {branch.getCondition(), right};
}

} // namespace

std::optional<Counter> Counter::guess(Specializer &s, ir::LoopOp loop) {
  for (SmallVector<Value> parts = {testOf(loop)}; !parts.empty();) {
    Value part = parts.pop_back_val();
    if (std::optional<Counter> counter = guessFrom(s, loop, part)) {
      counter->isWholeTest = part == testOf(loop);
      return counter;
    }
    parts.append(sidesOfAnd(part));
  }
  return std::nullopt;
}

std::optional<Counter> Counter::guessFrom(Specializer &s, ir::LoopOp loop, Value condition) {
  auto compare = condition.getDefiningOp<ir::MapOp>();
  if (!compare || (compare.getKind() != MapKind::Lt && compare.getKind() != MapKind::Le))
    return std::nullopt;
  Frame &frame = *s.callStack.frame;
  auto apply = [&](MapKind kind, const Abstract &left, const Abstract &right) {
    return s.ranges.apply(kind, left, right);
  };
  Abstract zero = Abstract::constant(0);
  for (bool rises : {true, false}) {
    auto read = throughWidening(compare.getOperand(!rises)).getDefiningOp<ir::ReadOp>();
    if (!read || !(read.getType().isInteger(32) || read.getType().isInteger(64)) ||
        loop->isAncestor(read.getVar().getDefiningOp()))
      continue;
    ir::MapOp increment = findIncrement(loop, read.getVar());
    Abstract amount = increment ? peek(frame, loop, increment.getOperand(1)) : Abstract();
    Counter counter;
    counter.cell = frame.variables[read.getVar()].get();
    counter.limitInSource = compare.getOperand(rises);
    counter.limit = frame.values.lookup(counter.limitInSource);
    std::optional<Range> first = s.ranges.rangeOf(frame.values.lookup(read));
    std::optional<Range> limit = s.ranges.rangeOf(counter.limit);
    // The test itself must leave the counter as it is.
    if (!amount.isKnown() || !first || !limit ||
        loop.getTest().isAncestor(increment->getParentRegion()))
      continue;
    counter.step = apply(increment.getKind(), zero, s.ranges.rangeOf(amount).value().offset);
    Abstract stride = rises ? counter.step : apply(MapKind::Sub, zero, counter.step);
    if (s.scalars.pin(apply(MapKind::Lt, zero, stride), "") != 1)
      continue;

    Abstract gap = Abstract::constant(compare.getKind() == MapKind::Lt);
    counter.low = rises ? first->low : apply(MapKind::Add, limit->low, gap);
    counter.high = rises ? apply(MapKind::Sub, limit->high, gap) : first->high;
    counter.holds = apply(MapKind::And, apply(MapKind::And, first->holds, limit->holds),
                          s.ranges.isSmall(stride));
    if (first->base)
      return counter;
    Abstract steps = apply(MapKind::Div, apply(MapKind::Sub, counter.high, counter.low), stride);
    (rises ? counter.high : counter.low) =
        apply(MapKind::Add, first->offset, apply(MapKind::Mul, steps, counter.step));
    if (!limit->base && s.scalars.pin(counter.holds, "") == 1)
      counter.rounds = apply(MapKind::Add, steps, Abstract::constant(1));
    return counter;
  }
  return std::nullopt;
}

void Counter::assume(Specializer &s, Value standIn) const {
  s.ranges.assume(standIn, low, high, holds);
}

bool Counter::isConfirmed(Specializer &s, Value standIn) const {
  if (s.paths.gone)
    return false;
  std::optional<Range> next = s.ranges.rangeOf(cell->value);
  auto equals = [&](const Abstract &left, const Abstract &right) {
    return s.scalars.pin(s.ranges.apply(MapKind::Eq, left, right), "") == 1;
  };
  return next && next->base == standIn &&
         s.callStack.frame->values.lookup(limitInSource) == limit &&
         equals(next->scale, Abstract::constant(1)) && equals(next->offset, step);
}

} // namespace oblea::specializer
