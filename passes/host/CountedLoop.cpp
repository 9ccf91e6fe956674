#include "passes/host/CountedLoop.h"

namespace oblea::host {

using ir::MapKind;

static bool isIndex(Type type) { return type.isInteger(32) || type.isInteger(64); }

CountedLoop::CountedLoop(ir::LoopOp loop, const CountedLoop *inner)
    : loop(loop), innerCounter(inner ? inner->counter : Value()) {
  loop.walk([&](ir::WriteOp write) { writes[write.getVar()].push_back(write); });
  if (!loop.getBodyFirst())
    findCounter();
}

void CountedLoop::findCounter() {
  mlir::Block &step = loop.getStep().front();
  auto write = step.empty() ? nullptr : dyn_cast<ir::WriteOp>(step.back());
  auto sum = write ? write.getValue().getDefiningOp<ir::MapOp>() : nullptr;
  if (!sum || !isIndex(sum.getType()) || writes[write.getVar()].size() != 1 ||
      (sum.getKind() != MapKind::Add && sum.getKind() != MapKind::Sub))
    return;
  auto read = sum.getOperand(0).getDefiningOp<ir::ReadOp>();
  auto amount = sum.getOperand(1).getDefiningOp<ir::ConstantOp>();
  if (!read || read.getVar() != write.getVar() || read->getBlock() != &step || !amount ||
      ir::toSlot(amount.getValueAttr()) != 1)
    return;
  counter = write.getVar();
  pace = sum.getKind() == MapKind::Add ? 1 : -1;

  // The test is skipped, so it must do nothing else.
  mlir::Block &tests = loop.getTest().front();
  auto last = tests.back().getOperand(0).getDefiningOp<ir::MapOp>();
  if (!last || (last.getKind() != MapKind::Lt && last.getKind() != MapKind::Le) ||
      !llvm::all_of(tests, [&](Operation &op) {
        return &op == last || isa<ir::ConditionOp, ir::ReadOp, ir::GetOp>(op) ||
               (op.getNumResults() == 1 && paceOf(op.getResult(0)));
      }))
    return;
  std::optional<int> left = paceOf(last.getOperand(0));
  std::optional<int> right = paceOf(last.getOperand(1));
  if (left && right && *left - *right == 1)
    test = last;
}

Value CountedLoop::onlyValueOf(ir::ReadOp read) const {
  auto found = writes.find(read.getVar());
  Operation *declaration = read.getVar().getDefiningOp();
  if (found == writes.end() || found->second.size() != (read.getVar() == innerCounter ? 2 : 1) ||
      !loop->isAncestor(declaration))
    return {};
  ir::WriteOp write = found->second.front();
  return write->getPrevNode() == declaration ? write.getValue() : Value();
}

std::optional<int> CountedLoop::paceOf(Value value, int depth) const {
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

Value CountedLoop::evaluate(Value value, const Site &site) const {
  Frame &frame = site.frame;
  Operation *op = value.getDefiningOp();
  if (auto constant = dyn_cast_or_null<ir::ConstantOp>(op))
    return frame.emit<LLVM::ConstantOp>(value.getType(), constant.getValueAttr());
  if (!op || !loop->isAncestor(op))
    return site.values.lookup(value);
  if (auto read = dyn_cast<ir::ReadOp>(op)) {
    Value only = onlyValueOf(read);
    return only ? evaluate(only, site)
                : frame.load(read.getType(), site.values.lookup(read.getVar()));
  }
  if (auto builtin = dyn_cast<ir::BuiltinOp>(op)) {
    ElementAccess::Place place = site.elements.locate(builtin, {});
    site.require(place.isAllowed);
    return place.found;
  }
  auto map = cast<ir::MapOp>(op);
  auto inputs =
      llvm::map_to_vector(map.getInputs(), [&](Value input) { return evaluate(input, site); });
  Type from = map.getInputs().back().getType();
  Value result =
      ScalarEmitter(frame.builder, frame.module.target)
          .emit(frame.builder.getUnknownLoc(), map.getKind(), from, map.getType(), inputs);
  if (from != map.getType())
    site.widened(value, result);
  return result;
}

std::array<Value, 2> CountedLoop::evaluateBounds(const Site &site, ir::MapOp comparison) const {
  auto side = [&](unsigned number) -> Value {
    Value value = evaluate(comparison.getOperand(number), site);
    return value.getType() == site.frame.i64 ? value
                                             : site.frame.emit<LLVM::SExtOp>(site.frame.i64, value);
  };
  return {side(0), side(1)};
}

} // namespace oblea::host
