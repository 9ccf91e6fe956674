#include "passes/host/Jam.h"

namespace oblea::host {
namespace {

using ir::MapKind;
using Predicate = LLVM::ICmpPredicate;

/// The constant that an index adds to whatever else it has.
int64_t shiftOf(Value index) {
  auto map = index.getDefiningOp<ir::MapOp>();
  if (auto constant = index.getDefiningOp<ir::ConstantOp>())
    return static_cast<int32_t>(ir::toSlot(constant.getValueAttr()));
  if (!map || !llvm::is_contained({MapKind::Cast, MapKind::Add, MapKind::Sub}, map.getKind()))
    return 0;
  int64_t right = map.getKind() == MapKind::Cast ? 0 : shiftOf(map.getOperand(1));
  return shiftOf(map.getOperand(0)) + (map.getKind() == MapKind::Sub ? -right : right);
}

} // namespace

Jam::Jam(Frame &frame, ElementAccess &elements, DenseMap<Value, Value> &values, ir::LoopOp loop)
    : frame(frame), elements(elements), values(values), loop(loop),
      found(Nest::of(loop, elements)) {
  if (!found)
    return;
  for (const Nest::Access &access : found->accesses) {
    Access &own = accesses.emplace_back(Access{access});
    while (!elements.haveSameTensor(accesses[own.tensor].op, own.op))
      ++own.tensor;
  }
}

/// Whether the two keep their distance from round to round.
bool Jam::isAlike(const Access &left, const Access &right) const {
  auto isFlat = [](const Access &access) { return access.op.getBuiltin().contains("flat"); };
  return left.tensor == right.tensor && left.paces == right.paces && isFlat(left) == isFlat(right);
}

bool Jam::readsEarlierRound(const Access &read, const Access &write) const {
  if (!isAlike(read, write))
    return false;
  int64_t ahead = 0;
  for (auto [pace, from, to] : llvm::zip(read.paces[Nest::Inner], ElementAccess::indicesOf(read.op),
                                         ElementAccess::indicesOf(write.op))) {
    if (pace == 0 && shiftOf(from) != shiftOf(to))
      return false;
    ahead += pace * (shiftOf(from) - shiftOf(to));
  }
  return ahead < 0;
}

// Any other inner loop is vectorized, and more streams at once would only be in the way.
bool Jam::isWorthwhile() const {
  if (!found)
    return false;
  bool gains = false;
  ir::LoopOp inner = found->inner.loop;
  inner.walk([&](ir::WriteOp write) {
    gains = gains || (isa<mlir::FloatType>(write.getValue().getType()) &&
                      !inner->isAncestor(write.getVar().getDefiningOp()));
  });
  for (const Access &write : accesses) {
    if (!write.writes())
      continue;
    int levels = write.moves(Nest::Outer) + write.moves(Nest::Inner);
    // A masked store cannot be forwarded to the next round's load of the same elements.
    bool stalls = write.part == Nest::Within && !write.moves(Nest::Outer) &&
                  write.op->getParentOfType<ir::IfOp>() &&
                  inner->isAncestor(write.op->getParentOfType<ir::IfOp>());
    if (levels == 0 || stalls)
      return false;
    auto waitsForIt = [&](const Access &read) { return readsEarlierRound(read, write); };
    gains = gains ||
            (write.part == Nest::Within && (levels == 1 || llvm::any_of(accesses, waitsForIt)));
  }
  return gains;
}

void Jam::require(Value condition) {
  isAllowed = frame.emit<LLVM::SelectOp>(isAllowed, condition, isAllowed);
}

Value Jam::compare(Predicate how, Value left, Value right) {
  return frame.emit<LLVM::ICmpOp>(how, left, right);
}

Value Jam::times(Value value, int64_t factor) {
  return frame.emit<LLVM::MulOp>(value, frame.integer(factor));
}

/// If the bounds and all that is narrow start this small, no int32 wraps around in the nest.
void Jam::requireModest(Value value) {
  constexpr int64_t largest = 1 << 28;
  require(compare(Predicate::ult, frame.emit<LLVM::AddOp>(value, frame.integer(largest)),
                  frame.integer(2 * largest)));
}

Value Jam::countOf(ir::MapOp test, const CountedLoop::Site &site) {
  auto [left, right] = found.value().outer.evaluateBounds(site, test);
  requireModest(left);
  requireModest(right);
  Value count = frame.emit<LLVM::AddOp>(frame.emit<LLVM::SubOp>(right, left),
                                        frame.integer(test.getKind() == MapKind::Le));
  require(compare(Predicate::sge, count, frame.integer(together)));
  return count;
}

/// All inner rounds must be in range, and the outer ones end before they are not.
void Jam::locate(Access &access, const CountedLoop::Site &site) {
  auto starts = llvm::map_to_vector(ElementAccess::indicesOf(access.op), [&](Value index) {
    return found.value().outer.evaluate(index, site);
  });
  auto &[outer, inner] = access.paces;
  ElementAccess::Place &place = access.place =
      elements.locate(access.op, starts, !starts.empty() && (outer.back() || inner.back()));
  require(place.isAllowed);
  access.steps.fill(frame.integer(0));
  for (auto [axis, first, limit] : llvm::enumerate(place.positions, place.limits)) {
    Value reach =
        times(frame.emit<LLVM::SubOp>(counts[Nest::Inner], frame.integer(1)), inner[axis]);
    Value last = frame.emit<LLVM::AddOp>(first, reach);
    require(compare(Predicate::ult, last, limit));
    Value &count = counts[Nest::Outer];
    if (outer[axis] > 0)
      count = frame.emit<LLVM::UMinOp>(
          count, frame.emit<LLVM::SubOp>(limit, inner[axis] > 0 ? last : first));
    if (outer[axis] < 0)
      count = frame.emit<LLVM::UMinOp>(
          count, frame.emit<LLVM::AddOp>(inner[axis] < 0 ? last : first, frame.integer(1)));
    for (auto [step, paces] : llvm::zip(access.steps, access.paces))
      step = frame.emit<LLVM::AddOp>(step, times(place.strides[axis], paces[axis]));
  }
}

Jam::Range Jam::rangeOf(const Access &access) {
  Value low = frame.integer(0);
  Value high = frame.integer(1);
  for (auto [step, count] : llvm::zip(access.steps, counts)) {
    Value reach = frame.emit<LLVM::MulOp>(step, frame.emit<LLVM::SubOp>(count, frame.integer(1)));
    low = frame.emit<LLVM::AddOp>(low, frame.emit<LLVM::SMinOp>(reach, frame.integer(0)));
    high = frame.emit<LLVM::AddOp>(high, frame.emit<LLVM::SMaxOp>(reach, frame.integer(0)));
  }
  auto addressAt = [&](Value offset) -> Value {
    return frame.emit<LLVM::PtrToIntOp>(frame.i64,
                                        elements.advance(access.op, access.place.found, offset));
  };
  return {addressAt(low), addressAt(high)};
}

void Jam::requireApart(Range left, Range right) {
  require(frame.emit<LLVM::OrOp>(compare(Predicate::ule, left.end, right.begin),
                                 compare(Predicate::ule, right.end, left.begin)));
}

/// For two accesses that are alike. Where `later`, of a later outer round, now comes first, the two
/// must not reach the same element.
void Jam::keepOrder(const Access &earlier, const Access &later) {
  if (earlier.part < later.part || (earlier.part == later.part && earlier.part != Nest::Within))
    return;
  auto &[outer, inner] = earlier.paces;
  for (int64_t distance = 1; distance < together; ++distance) {
    // By how many inner rounds `earlier` would have to be ahead.
    Value lead;
    Value misses = frame.emit<LLVM::ConstantOp>(frame.i1, 0);
    for (auto [axis, own, other] :
         llvm::enumerate(earlier.place.positions, later.place.positions)) {
      Value gap = frame.emit<LLVM::AddOp>(frame.emit<LLVM::SubOp>(other, own),
                                          frame.integer(distance * outer[axis]));
      Value differs;
      if (inner[axis] != 0 && !lead) {
        lead = times(gap, inner[axis]);
        differs = frame.emit<LLVM::OrOp>(compare(Predicate::slt, lead, frame.integer(1)),
                                         compare(Predicate::sge, lead, counts[Nest::Inner]));
      } else {
        differs = compare(Predicate::ne, gap, lead ? times(lead, inner[axis]) : frame.integer(0));
      }
      misses = frame.emit<LLVM::OrOp>(misses, differs);
    }
    require(misses);
  }
}

void Jam::checkDependences() {
  auto touching = llvm::filter_to_vector(
      accesses, [](const Access &access) { return !access.place.positions.empty(); });
  auto ranges =
      llvm::map_to_vector(touching, [&](const Access &access) { return rangeOf(access); });
  for (auto [number, write] : llvm::enumerate(touching)) {
    for (auto [range, other] : llvm::zip(ranges, touching)) {
      if (!write.writes())
        break;
      if (isAlike(write, other)) {
        keepOrder(write, other);
        keepOrder(other, write);
      } else {
        requireApart(ranges[number], range);
      }
    }
  }
}

void Jam::emit(llvm::function_ref<void(Operation &)> lower) {
  const Nest &nest = found.value();
  mlir::Block *rest = frame.addBlock();
  auto leaveUnlessAllowed = [&] {
    mlir::Block *next = frame.addBlock();
    frame.emit<LLVM::CondBrOp>(isAllowed, next, rest);
    frame.continueIn(next);
  };
  isAllowed = frame.emit<LLVM::ConstantOp>(frame.i1, 1);
  auto needs = [&](Value condition) { require(condition); };
  auto widened = [&](Value, Value lowered) { requireModest(lowered); };
  CountedLoop::Site site{frame, elements, values, needs, widened};
  counts = {countOf(nest.outer.test, site), countOf(nest.inner.test, site)};
  leaveUnlessAllowed();
  for (Access &access : accesses)
    locate(access, site);
  require(compare(Predicate::uge, counts[Nest::Outer], frame.integer(together)));
  leaveUnlessAllowed();
  checkDependences();
  leaveUnlessAllowed();

  mlir::Block *group = frame.addBlock();
  frame.emit<LLVM::BrOp>(frame.integer(0), group);
  frame.continueIn(group);
  Value first = group->addArgument(frame.i64, frame.builder.getUnknownLoc());
  emitGroup(first, lower);
  frame.blame(loop);
  frame.pollInterrupt();
  Value next = frame.emit<LLVM::AddOp>(first, frame.integer(together));
  Value end = frame.emit<LLVM::AddOp>(next, frame.integer(together));
  frame.emit<LLVM::CondBrOp>(compare(Predicate::ule, end, counts[Nest::Outer]), group, next, rest,
                             mlir::ValueRange());
  markTensorsApart();
  elements.dropAssumptions();
  frame.continueIn(rest);
}

void Jam::emitGroup(Value first, llvm::function_ref<void(Operation &)> lower) {
  const Nest &nest = found.value();
  Value counter = values.lookup(nest.outer.counter);
  Value start = frame.load(cast<ir::VarType>(nest.outer.counter.getType()).getContent(), counter);
  auto setCounter = [&](int64_t round) {
    Value distance = frame.emit<LLVM::ConstantOp>(start.getType(), round * nest.outer.pace);
    frame.store(frame.emit<LLVM::AddOp>(start, distance), counter);
  };
  // What each round has lowered before its inner loop, its variables above all.
  std::array<SmallVector<std::pair<Value, Value>>, together> own;
  auto emitPart = [&](Nest::Part part, Value inner) {
    for (int64_t round = 0; round < together; ++round) {
      setCounter(round);
      for (auto [original, lowered] : own[round])
        values[original] = lowered;
      enterRound(part, frame.emit<LLVM::AddOp>(first, frame.integer(round)), inner);
      for (Operation *op : nest.ops[part]) {
        lower(*op);
        if (part == Nest::Before && op->getNumResults())
          own[round].emplace_back(op->getResult(0), values.lookup(op->getResult(0)));
      }
    }
  };
  emitPart(Nest::Before, frame.integer(0));
  auto [within, after] = std::array{frame.addBlock(), frame.addBlock()};
  frame.emit<LLVM::BrOp>(frame.integer(0), within);
  frame.continueIn(within);
  Value round = within->addArgument(frame.i64, frame.builder.getUnknownLoc());
  emitPart(Nest::Within, round);
  Value next = frame.emit<LLVM::AddOp>(round, frame.integer(1));
  frame.emit<LLVM::CondBrOp>(compare(Predicate::ult, next, counts[Nest::Inner]), within, next,
                             after, mlir::ValueRange());
  frame.continueIn(after);
  emitPart(Nest::After, frame.integer(0));
  setCounter(together);
}

void Jam::enterRound(Nest::Part part, Value outer, Value inner) {
  for (const Access &access : accesses) {
    if (access.part != part)
      continue;
    Value address = access.place.found;
    if (!access.place.positions.empty()) {
      for (auto [round, step] : llvm::zip(std::array{outer, inner}, access.steps))
        address = elements.advance(access.op, address, frame.emit<LLVM::MulOp>(round, step));
      addresses.emplace_back(address, access.tensor);
    }
    elements.assume(access.op, address);
  }
}

/// Tells LLVM what `checkDependences` has found.
void Jam::markTensorsApart() {
  mlir::MLIRContext *context = frame.builder.getContext();
  auto domain = LLVM::AliasScopeDomainAttr::get(context);
  std::map<size_t, mlir::Attribute> scopes;
  for (const Access &access : accesses)
    if (!scopes.contains(access.tensor))
      scopes[access.tensor] = LLVM::AliasScopeAttr::get(domain);
  for (auto [address, tensor] : addresses) {
    SmallVector<mlir::Attribute> others;
    for (auto [other, scope] : scopes)
      if (other != tensor)
        others.push_back(scope);
    for (Operation *user : address.getUsers()) {
      auto access = cast<LLVM::AliasAnalysisOpInterface>(user);
      access.setAliasScopes(frame.builder.getArrayAttr(scopes[tensor]));
      access.setNoAliasScopes(frame.builder.getArrayAttr(others));
    }
  }
}

} // namespace oblea::host
