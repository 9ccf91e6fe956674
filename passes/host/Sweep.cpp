#include "passes/host/Sweep.h"

#include "passes/legality/Fusibility.h"

namespace oblea::host {

using ir::MapKind;
using Predicate = LLVM::ICmpPredicate;

static bool isIndex(Type type) { return type.isInteger(32) || type.isInteger(64); }

Sweep::Sweep(Frame &frame, ElementAccess &elements, const DenseMap<Value, Value> &values,
             ir::LoopOp loop)
    : frame(frame), elements(elements), values(values), loop(loop) {
  constexpr size_t mostOps = 400;
  size_t ops = 0;
  auto visit = [&](Operation *op) {
    if (auto write = dyn_cast<ir::WriteOp>(op))
      writes[write.getVar()].push_back(write);
    return op == loop || (isSimple(op) && ++ops <= mostOps) ? mlir::WalkResult::advance()
                                                            : mlir::WalkResult::interrupt();
  };
  if (loop.getBodyFirst() || loop.walk<mlir::WalkOrder::PreOrder>(visit).wasInterrupted() ||
      !findCounter())
    return;
  bool moves = false;
  loop.getAction().walk([&](ir::BuiltinOp op) {
    auto paces = llvm::map_to_vector(ElementAccess::indicesOf(op),
                                     [&](Value index) { return paceOf(index); });
    if (llvm::is_contained(paces, std::nullopt))
      return;
    accesses.push_back({op, {}, {}});
    moves = moves || llvm::any_of(paces, [](std::optional<int> own) { return own != 0; });
  });
  if (!moves)
    accesses.clear();
}

bool Sweep::isSimple(Operation *op) const {
  if (auto builtin = dyn_cast<ir::BuiltinOp>(op))
    return elements.covers(builtin);
  if (isa<ir::WriteOp, ir::SetOp, ir::SetItemOp>(op))
    return !ir::isReference(op->getOperands().back().getType());
  return isa<ir::ConstantOp, ir::MapOp, ir::VarOp, ir::ReadOp, ir::GetOp, ir::ItemOp, ir::CountOp,
             ir::ScopeOp, ir::IfOp, ir::ConditionOp, ir::BreakOp, ir::ContinueOp>(op);
}

bool Sweep::findCounter() {
  mlir::Block &step = loop.getStep().front();
  auto write = step.empty() ? nullptr : dyn_cast<ir::WriteOp>(step.back());
  auto sum = write ? write.getValue().getDefiningOp<ir::MapOp>() : nullptr;
  if (!sum || !isIndex(sum.getType()) || writes[write.getVar()].size() != 1 ||
      (sum.getKind() != MapKind::Add && sum.getKind() != MapKind::Sub))
    return false;
  auto read = sum.getOperand(0).getDefiningOp<ir::ReadOp>();
  auto amount = sum.getOperand(1).getDefiningOp<ir::ConstantOp>();
  if (!read || read.getVar() != write.getVar() || read->getBlock() != &step || !amount ||
      ir::toSlot(amount.getValueAttr()) != 1)
    return false;
  counter = write.getVar();
  pace = sum.getKind() == MapKind::Add ? 1 : -1;

  // The test is skipped, so it must do nothing else.
  mlir::Block &tests = loop.getTest().front();
  test = tests.back().getOperand(0).getDefiningOp<ir::MapOp>();
  if (!test || (test.getKind() != MapKind::Lt && test.getKind() != MapKind::Le) ||
      !llvm::all_of(tests, [&](Operation &op) {
        return &op == test || isa<ir::ConditionOp, ir::ReadOp, ir::GetOp>(op) ||
               (op.getNumResults() == 1 && paceOf(op.getResult(0)));
      }))
    return false;
  std::optional<int> left = paceOf(test.getOperand(0));
  std::optional<int> right = paceOf(test.getOperand(1));
  return left && right && *left - *right == 1;
}

Value Sweep::onlyValueOf(ir::ReadOp read) const {
  auto found = writes.find(read.getVar());
  Operation *declaration = read.getVar().getDefiningOp();
  if (found == writes.end() || found->second.size() != 1 || !loop->isAncestor(declaration))
    return {};
  ir::WriteOp write = found->second.front();
  return write->getPrevNode() == declaration ? write.getValue() : Value();
}

std::optional<int> Sweep::paceOf(Value value, int depth) const {
  Operation *op = value.getDefiningOp();
  if (!isIndex(value.getType()) || depth == 0)
    return std::nullopt;
  if (!op || !loop->isAncestor(op) || isa<ir::ConstantOp>(op))
    return 0;
  if (auto builtin = dyn_cast<ir::BuiltinOp>(op))
    return ElementAccess::indicesOf(builtin).empty() ? std::optional(0) : std::nullopt;
  if (auto read = dyn_cast<ir::ReadOp>(op)) {
    if (Value only = onlyValueOf(read))
      return paceOf(only, depth - 1);
    if (read.getVar() == counter)
      return pace;
    bool changes =
        writes.contains(read.getVar()) || loop->isAncestor(read.getVar().getDefiningOp());
    return changes ? std::nullopt : std::optional(0);
  }
  auto map = dyn_cast<ir::MapOp>(op);
  std::optional<int> left = map ? paceOf(map.getOperand(0), depth - 1) : std::nullopt;
  if (!left || (map.getKind() == MapKind::Cast && map.getType().isInteger(64)))
    return left;
  std::optional<int> right =
      map.getNumOperands() == 2 ? paceOf(map.getOperand(1), depth - 1) : std::nullopt;
  if (!right)
    return std::nullopt;
  if (map.getKind() == MapKind::Add || map.getKind() == MapKind::Sub) {
    int both = map.getKind() == MapKind::Add ? *left + *right : *left - *right;
    return std::abs(both) <= 1 ? std::optional(both) : std::nullopt;
  }
  bool cannotFail = llvm::is_contained({MapKind::Mul, MapKind::Min, MapKind::Max}, map.getKind());
  return cannotFail && left == 0 && right == 0 ? left : std::nullopt;
}

void Sweep::limit(Value rounds) { count = frame.emit<LLVM::UMinOp>(count, rounds); }

void Sweep::require(Value condition) {
  isAllowed = frame.emit<LLVM::SelectOp>(isAllowed, condition, isAllowed);
}

Value Sweep::evaluate(Value value) {
  Operation *op = value.getDefiningOp();
  if (auto constant = dyn_cast_or_null<ir::ConstantOp>(op))
    return frame.emit<LLVM::ConstantOp>(value.getType(), constant.getValueAttr());
  if (!op || !loop->isAncestor(op))
    return values.lookup(value);
  if (auto read = dyn_cast<ir::ReadOp>(op)) {
    Value only = onlyValueOf(read);
    return only ? evaluate(only) : frame.load(read.getType(), values.lookup(read.getVar()));
  }
  if (auto builtin = dyn_cast<ir::BuiltinOp>(op)) {
    ElementAccess::Place place = elements.locate(builtin, {});
    require(place.isAllowed);
    return place.found;
  }
  auto map = cast<ir::MapOp>(op);
  auto inputs = llvm::map_to_vector(map.getInputs(), [&](Value input) { return evaluate(input); });
  Type from = map.getInputs().back().getType();
  Value result =
      ScalarEmitter(frame.builder, frame.module.target)
          .emit(frame.builder.getUnknownLoc(), map.getKind(), from, map.getType(), inputs);
  // An int32 must not wrap around on its way.
  using Narrow = std::numeric_limits<int32_t>;
  if (from != map.getType() && paceOf(value) == 1)
    limit(frame.emit<LLVM::SubOp>(frame.integer(Narrow::max()), result));
  if (from != map.getType() && paceOf(value) == -1)
    limit(frame.emit<LLVM::SubOp>(result, frame.integer(Narrow::min())));
  return result;
}

void Sweep::locate(Access &access) {
  mlir::ValueRange indices = ElementAccess::indicesOf(access.op);
  auto starts = llvm::map_to_vector(indices, [&](Value index) { return evaluate(index); });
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
  auto side = [&](unsigned number) -> Value {
    Value value = evaluate(test.getOperand(number));
    return value.getType() == frame.i64 ? value : frame.emit<LLVM::SExtOp>(frame.i64, value);
  };
  Value left = side(0);
  Value right = side(1);
  bool isStrict = test.getKind() == MapKind::Lt;
  require(frame.emit<LLVM::ICmpOp>(isStrict ? Predicate::slt : Predicate::sle, left, right));
  Value gap = frame.emit<LLVM::SubOp>(right, left);
  limit(frame.emit<LLVM::AddOp>(gap, frame.integer(!isStrict)));
  for (Access &access : accesses)
    locate(access);
  Value whole = count;
  stopAtFixedReads();
  require(frame.isNotZero(count));
  return {isAllowed, count,
          count == whole ? Value() : frame.emit<LLVM::ICmpOp>(Predicate::ne, count, whole),
          // After `<=`, the counter may wrap around and go on.
          isStrict ? frame.emit<LLVM::ICmpOp>(Predicate::eq, count, gap) : Value()};
}

void Sweep::enterRound(Value round) {
  for (auto [op, start, step] : accesses)
    elements.assume(op, step ? elements.advance(op, start, frame.emit<LLVM::MulOp>(round, step))
                             : start);
}

} // namespace oblea::host
