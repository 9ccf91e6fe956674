#include "passes/cpu/KernelFunction.h"

namespace oblea::cpu {

using namespace ir;
using rt::Tile;

KernelFunction::KernelFunction(const Lowering &lowering, StringRef suffix)
    : code(lowering.module, lowering.name + suffix, lowering.target), kernel(lowering.kernel),
      stages(lowering.stages), signature(lowering.signature), traversal(lowering.traversal),
      lanes(lowering.target.lanes), rank(std::ssize(kernel.getExtents())),
      groups(traversal.folds() ? 0 : static_cast<int64_t>(kernel.getGroups())),
      coordinates(rank - 1) {
  // Fetched up front, since LLVM cannot know that the stores leave them alone.
  for (size_t i = 0; i < kernel.getNumOperands() + kernel.getNumResults(); ++i)
    buffers.push_back(code.buffer(static_cast<int64_t>(i)));
  for (int64_t axis = 0; axis < rank; ++axis)
    extents.push_back(code.parameter(axis));
  for (Operation &op : *kernel.getBody())
    for (int64_t i = 0; !stridesOf(&op).empty() && i <= rank; ++i)
      layouts[&op].push_back(i > 0 && stridesOf(&op)[i - 1] == 0
                                 ? Value()
                                 : code.parameter(signature.first.lookup(&op) + i));
  pitch = code.tileInteger(offsetof(Tile, pitch));
  columnBegin = code.tileInteger(offsetof(Tile, columnBegin));
  columnEnd = code.tileInteger(offsetof(Tile, columnEnd));
  columnTotals = code.tilePointer(offsetof(Tile, columnTotals));
}

Value KernelFunction::product(int64_t firstAxis, int64_t endAxis) {
  return code.product(ArrayRef(extents).slice(firstAxis, endAxis - firstAxis));
}

void KernelFunction::unravel(Value position, int64_t firstAxis, int64_t endAxis) {
  llvm::copy(code.unravel(position, ArrayRef(extents).slice(firstAxis, endAxis - firstAxis)),
             coordinates.begin() + firstAxis);
}

Value KernelFunction::totalAt(Value tile, size_t number) {
  Value slot = code.add(code.mul(tile, code.integer(std::ssize(stages.totals))),
                        code.integer(static_cast<int64_t>(number)));
  return code.address(code.tilePointer(offsetof(Tile, totals)), code.builder.getI64Type(), slot);
}

Value KernelFunction::slotRow(Value rows, size_t number, Type element, Value column) {
  Value row = code.address(rows, code.builder.getI64Type(),
                           code.mul(code.integer(static_cast<int64_t>(number)), pitch));
  return code.address(row, element, column);
}

Value KernelFunction::rowStart(Operation *access) {
  const Values &layout = layouts[access];
  Value index = layout[0];
  for (int64_t axis = 0; axis + 1 < rank; ++axis)
    if (layout[axis + 1])
      index = code.add(index, code.mul(coordinates[axis], layout[axis + 1]));
  auto load = dyn_cast<LoadOp>(access);
  Value shift = load && load.getShift() ? scalars.lookup(load.getShift().getDefiningOp()) : Value();
  return shift ? code.add(index, shift) : index;
}

Value KernelFunction::rowPointer(Operation *access) {
  if (auto store = dyn_cast<StoreOp>(access))
    return code.address(outputOf(store), store.getValue().getType(), rowStart(access));
  auto load = cast<LoadOp>(access);
  return code.address(buffers[load.getInput()], load.getType(), rowStart(access));
}

Value KernelFunction::emitElementwise(Operation *op, llvm::function_ref<Value(Value)> valueOf) {
  return code.apply(op, llvm::map_to_vector(op->getOperands(), valueOf));
}

void KernelFunction::emitScalars(ArrayRef<Operation *> ops) {
  auto valueOf = [&](Value value) {
    return value ? scalars.lookup(value.getDefiningOp()) : Value();
  };
  for (Operation *op : ops) {
    Value result;
    if (auto constant = dyn_cast<ConstantOp>(op))
      result = signature.first.contains(op)
                   ? code.parameter(signature.first.lookup(op), constant.getType())
                   : code.number(cast<mlir::TypedAttr>(constant.getValueAttr()));
    else if (isElementwise(op))
      result = emitElementwise(op, valueOf);
    else if (auto load = dyn_cast<LoadOp>(op))
      result = code.load(rowPointer(op), load.getType(), 0, valueOf(load.getGuard()));
    else if (auto store = dyn_cast<StoreOp>(op))
      code.store(rowPointer(op), store.getValue().getType(), valueOf(store.getValue()));
    else
      result = rowStart(op);
    scalars[op] = result;
  }
}

void KernelFunction::enterGroup() { unravel(code.tileInteger(offsetof(Tile, group)), 0, groups); }

Values KernelFunction::forEachRun(ArrayRef<Value> carried,
                                  llvm::function_ref<Values(Value, Value, Values)> body,
                                  int64_t axes) {
  Value begin = runOrigin = code.tileInteger(offsetof(Tile, rowBegin));
  Value end = code.tileInteger(offsetof(Tile, rowEnd));
  enterGroup();
  if (rank - groups <= axes + 1)
    return body(begin, end, Values(carried));
  Value length = product(rank - 1 - axes, rank - 1);
  return code.loop(code.divide(begin, length).first, code.divideUp(end, length), 1, carried,
                   [&](Value run, Values now) {
                     unravel(run, groups, rank - 1 - axes);
                     Value first = code.mul(run, length);
                     runOrigin = code.sub(begin, first);
                     return body(code.max(runOrigin, code.integer(0)),
                                 code.min(code.sub(end, first), length), std::move(now));
                   });
}

void KernelFunction::goToRow(Value row) {
  if (rank - groups > 1)
    coordinates.back() = row;
  rowInTile = code.sub(row, runOrigin);
}

void KernelFunction::goToItem(Value item) {
  auto own = coordinates.begin() + traversal.items->axis;
  *own = item;
  std::fill(own + 1, coordinates.end(), code.integer(0));
}

void KernelFunction::storeTotals(ArrayRef<Value> totals) {
  for (auto [number, op] : llvm::enumerate(stages.totals)) {
    Accumulator accumulator(code, op);
    code.store(totalAt(code.integer(0), number), accumulator.wideType(),
               accumulator.combineLanes(totals[number]));
  }
}

} // namespace oblea::cpu
