#include "passes/host/Ownership.h"

namespace oblea::host {
namespace {

/// Whether one of the sorted `points` lies strictly between the two others.
bool anyBetween(ArrayRef<size_t> points, size_t from, size_t to) {
  const size_t *next = llvm::upper_bound(points, from);
  return next != points.end() && *next < to;
}

} // namespace

Ownership::Ownership(ir::FuncOp function) {
  SmallVector<Operation *> ancestors;
  number(*function.getBody(), ancestors);

  // Backwards, because a borrower lengthens the life of the value that it borrows from.
  for (Operation *op : llvm::reverse(order)) {
    auto found = op->getNumResults() ? lifetimes.find(op->getResult(0)) : lifetimes.end();
    if (found == lifetimes.end())
      continue;
    Lifetime &lifetime = found->second;
    Position end = positions.lookup(lifetime.end);
    lifetime.owned = !canBorrow(op, positions.lookup(op), end);
    if (lifetime.owned || !isa<ir::GetOp, ir::ItemOp, ir::RetypeOp>(op))
      continue;
    auto lender = lifetimes.find(op->getOperand(0));
    if (lender != lifetimes.end() && positions.lookup(lender->second.end) < end)
      lender->second.end = lifetime.end;
  }
}

void Ownership::number(mlir::Block &block, SmallVector<Operation *> &ancestors) {
  for (Operation &op : block) {
    ancestors.push_back(&op);
    for (Value operand : op.getOperands())
      if (auto found = lifetimes.find(operand); found != lifetimes.end())
        found->second.end = ancestors[found->second.depth];
    for (mlir::Region &region : op.getRegions())
      number(region.front(), ancestors);
    ancestors.pop_back();

    Position position = positions[&op] = order.size();
    order.push_back(&op);
    if (op.getNumResults() && ir::isReference(op.getResult(0).getType()))
      lifetimes[op.getResult(0)] = {.depth = ancestors.size(), .end = &op};
    auto read = dyn_cast<ir::ReadOp>(op);
    if (isa<ir::WriteOp>(op) || (read && read.getTake()))
      overwrites[op.getOperand(0)].push_back(position);
    else if (isa<ir::SetOp, ir::SetItemOp>(op) &&
             ir::isReference(op.getOperands().back().getType()))
      stores.push_back(position);
    else if (isa<ir::CallOp, ir::DispatchOp, ir::StaticsOp>(op))
      calls.push_back(position);
  }
}

bool Ownership::canBorrow(Operation *op, Position from, Position to) const {
  if (auto read = dyn_cast<ir::ReadOp>(op)) {
    auto writes = overwrites.find(read.getVar());
    return !read.getTake() && (writes == overwrites.end() || !anyBetween(writes->second, from, to));
  }
  if (isa<ir::GetOp, ir::ItemOp>(op)) {
    bool isCapture = isa<mlir::FunctionType>(op->getOperand(0).getType());
    return isCapture || (!anyBetween(stores, from, to) && !anyBetween(calls, from, to + 1));
  }
  if (auto created = dyn_cast<ir::NewOp>(op))
    return isa<mlir::FunctionType>(created.getType()) && created.getFields().empty();
  return isa<ir::ConstantOp, ir::StaticsOp, ir::RetypeOp>(op);
}

Operation *Ownership::releasePoint(Value value) const {
  auto found = lifetimes.find(value);
  return found != lifetimes.end() && found->second.owned ? found->second.end : nullptr;
}

bool Ownership::canMove(Value value, Operation *user) const {
  return releasePoint(value) == user && llvm::count(user->getOperands(), value) == 1;
}

} // namespace oblea::host
