#include "passes/host/Sweep.h"

#include "passes/legality/Fusibility.h"

namespace oblea::host {

using ir::MapKind;
using Predicate = LLVM::ICmpPredicate;

Sweep::Sweep(Frame &frame, ElementAccess &elements, const DenseMap<Value, Value> &values,
             ir::LoopOp loop)
    : frame(frame), elements(elements), values(values) {
  constexpr size_t mostOps = 400;
  size_t ops = 0;
  auto visit = [&](Operation *op) {
    return op == loop || (isSimple(op) && ++ops <= mostOps) ? mlir::WalkResult::advance()
                                                            : mlir::WalkResult::interrupt();
  };
  if (loop.walk<mlir::WalkOrder::PreOrder>(visit).wasInterrupted() ||
      !counted.emplace(loop).isCounted())
    return;
  bool moves = false;
  loop.getAction().walk([&](ir::BuiltinOp op) {
    auto paces = llvm::map_to_vector(ElementAccess::indicesOf(op),
                                     [&](Value index) { return paceOf(index); });
    if (llvm::is_contained(paces, std::nullopt)) {
      jumps = true;
      return;
    }
    accesses.push_back({op, {}, {}});
    moves = moves || llvm::any_of(paces, [](std::optional<int> own) { return own != 0; });
  });
  if (!moves)
    accesses.clear();
  constexpr size_t mostRepeatedOps = 48;
  isShort = ops <= mostRepeatedOps;
}

bool Sweep::isSimple(Operation *op) const {
  if (auto builtin = dyn_cast<ir::BuiltinOp>(op))
    return elements.covers(builtin);
  if (isa<ir::WriteOp, ir::SetOp, ir::SetItemOp>(op))
    return !ir::isReference(op->getOperands().back().getType());
  return isa<ir::ConstantOp, ir::MapOp, ir::VarOp, ir::ReadOp, ir::GetOp, ir::ItemOp, ir::CountOp,
             ir::ScopeOp, ir::IfOp, ir::ConditionOp, ir::BreakOp, ir::ContinueOp>(op);
}

void Sweep::limit(Value rounds) { count = frame.emit<LLVM::UMinOp>(count, rounds); }

void Sweep::require(Value condition) {
  isAllowed = frame.emit<LLVM::SelectOp>(isAllowed, condition, isAllowed);
}

void Sweep::locate(Access &access, const CountedLoop::Site &site) {
  mlir::ValueRange indices = ElementAccess::indicesOf(access.op);
  auto starts =
      llvm::map_to_vector(indices, [&](Value index) { return counted->evaluate(index, site); });
  // LLVM does more with neighbours that it knows to be side by side.
  ElementAccess::Place place =
      elements.locate(access.op, starts, !indices.empty() && paceOf(indices.back()) != 0);
  require(place.isAllowed);
  access.start = place.found;
  for (auto [axis, index, start] : llvm::enumerate(indices, starts)) {
    int own = paceOf(index).value_or(0);
    if (own == 0)
      continue;
    limit(own > 0 ? frame.emit<LLVM::SubOp>(place.limits[axis], start).getResult()
                  : frame.emit<LLVM::AddOp>(start, frame.integer(1)).getResult());
    Value step = frame.emit<LLVM::MulOp>(frame.integer(own), place.strides[axis]);
    access.step = access.step ? frame.emit<LLVM::AddOp>(access.step, step) : step;
  }
}

void Sweep::stopAtFixedReads() {
  auto isFixed = [&](Value index) { return paceOf(index) == 0; };
  for (Access &write : accesses) {
    mlir::ValueRange indices = ElementAccess::indicesOf(write.op);
    if (!write.step || !setsElement(write.op) || !llvm::all_of(indices.drop_back(), isFixed))
      continue;
    for (Access &read : accesses) {
      if (read.step || read.start.getType() != frame.pointer || setsElement(read.op) ||
          !elements.haveSameTensor(read.op, write.op))
        continue;
      Value distance =
          frame.emit<LLVM::MulOp>(elements.distance(write.op, write.start, read.start), write.step);
      limit(frame.emit<LLVM::UMaxOp>(distance, frame.integer(1)));
    }
  }
}

Sweep::Run Sweep::planRun() {
  // Any bound tells LLVM that no address overflows.
  count = frame.integer(int64_t{1} << 40);
  isAllowed = frame.emit<LLVM::ConstantOp>(frame.i1, 1);
  auto needs = [&](Value condition) { require(condition); };
  auto stopBeforeWrapping = [&](Value original, Value lowered) {
    using Narrow = std::numeric_limits<int32_t>;
    if (paceOf(original) == 1)
      limit(frame.emit<LLVM::SubOp>(frame.integer(Narrow::max()), lowered));
    if (paceOf(original) == -1)
      limit(frame.emit<LLVM::SubOp>(lowered, frame.integer(Narrow::min())));
  };
  CountedLoop::Site site{frame, elements, values, needs, stopBeforeWrapping};
  auto [left, right] = counted->evaluateBounds(site, counted->test);
  bool isStrict = counted->test.getKind() == MapKind::Lt;
  require(frame.emit<LLVM::ICmpOp>(isStrict ? Predicate::slt : Predicate::sle, left, right));
  Value gap = frame.emit<LLVM::SubOp>(right, left);
  limit(frame.emit<LLVM::AddOp>(gap, frame.integer(!isStrict)));
  for (Access &access : accesses)
    locate(access, site);
  Value whole = count;
  stopAtFixedReads();
  require(frame.isNotZero(count));
  return {isAllowed, count,
          count == whole ? Value() : frame.emit<LLVM::ICmpOp>(Predicate::ne, count, whole),
          // After `<=`, the counter may wrap around and go on.
          isStrict ? frame.emit<LLVM::ICmpOp>(Predicate::eq, count, gap) : Value()};
}

void Sweep::prefetch(Value round) {
  // In elements. This reaches into the rows that follow, and may well pass the tensor's end.
  constexpr int64_t distance = 256;
  for (auto [op, start, step] : accesses) {
    mlir::ValueRange indices = ElementAccess::indicesOf(op);
    auto isFixed = [&](Value index) { return paceOf(index) == 0; };
    if (!jumps || !step || !llvm::all_of(indices.drop_back(), isFixed))
      continue;
    Value ahead =
        frame.emit<LLVM::MulOp>(frame.emit<LLVM::AddOp>(round, frame.integer(distance)), step);
    Value address = elements.advance(op, start, ahead);
    address.getDefiningOp<LLVM::GEPOp>().setNoWrapFlags(LLVM::GEPNoWrapFlags::none);
    frame.emit<LLVM::Prefetch>(address, /*rw=*/0, /*hint=*/3, /*cache=*/1);
  }
}

void Sweep::enterRound(Value round) {
  for (auto [op, start, step] : accesses)
    elements.assume(op, step ? elements.advance(op, start, frame.emit<LLVM::MulOp>(round, step))
                             : start);
}

} // namespace oblea::host
