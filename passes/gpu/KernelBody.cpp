#include "passes/gpu/KernelBody.h"

namespace oblea::gpu {

using namespace ir;

static Type elementAccessed(Operation *access) {
  return (isa<StoreOp>(access) ? access->getOperand(0) : access->getResult(0)).getType();
}

KernelBody::KernelBody(ThreadBuilder &code, KernelOp kernel, const KernelStages &stages,
                       const Variant &variant)
    : width(stripWidth(kernel, stages)), rank(std::ssize(kernel.getExtents())),
      groups(static_cast<int64_t>(kernel.getGroups())), code(code), kernel(kernel),
      variant(variant), signature(kernel), coordinates(rank - 1) {
  for (auto [input, byValue] : llvm::zip(kernel.getInputs(), variant.byValue))
    buffers.push_back(byValue ? code.nextScalar(elementOf(input)) : code.nextPointer());
  for (size_t i = 0; i < kernel.getNumResults(); ++i)
    buffers.push_back(code.nextPointer());
  for (int64_t parameter : signature.parameters)
    parameters.push_back(variant.baked ? code.integer(parameter) : code.nextInteger());
  extents.assign(parameters.begin(), parameters.begin() + rank);
}

Value KernelBody::span(int64_t first, int64_t end) {
  return code.product(ArrayRef(extents).slice(first, end - first));
}

void KernelBody::enter(Value position, int64_t first, int64_t end) {
  llvm::copy(code.unravel(position, ArrayRef(extents).slice(first, end - first)),
             coordinates.begin() + first);
}

Value KernelBody::indexOf(Operation *access, Value column) {
  ArrayRef<Value> layout = ArrayRef(parameters).drop_front(signature.first.lookup(access));
  Value index = layout[0];
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t stride = stridesOf(access)[axis];
    bool last = axis == rank - 1;
    if (stride != 0)
      index = code.add(index, last && stride == 1
                                  ? column
                                  : code.mul(last ? column : coordinates[axis], layout[axis + 1]));
  }
  return index;
}

Value KernelBody::pointerOf(Operation *access, Value column) {
  auto store = dyn_cast<StoreOp>(access);
  return code.address(store ? outputOf(store) : buffers[cast<LoadOp>(access).getInput()],
                      elementAccessed(access), indexOf(access, column));
}

Value KernelBody::emitOp(Operation *op, Value column, llvm::function_ref<Value(Value)> valueOf) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return signature.first.contains(op)
               ? code.fromBits(parameters[signature.first.lookup(op)], constant.getType())
               : code.number(cast<mlir::TypedAttr>(constant.getValueAttr()));
  if (isElementwise(op))
    return code.apply(op, llvm::map_to_vector(op->getOperands(), valueOf));
  auto load = dyn_cast<LoadOp>(op);
  if (!load)
    return indexOf(op, column);
  Value guard = load.getGuard() ? valueOf(load.getGuard()) : Value();
  if (Value given = buffers[load.getInput()]; variant.byValue[load.getInput()])
    return guard ? code.select(guard, given, code.number(numberAttr(load.getType(), 0))) : given;
  Value pointer = pointerOf(op, column);
  if (load.getShift())
    pointer = code.address(pointer, load.getType(), valueOf(load.getShift()));
  return code.load(pointer, load.getType(), 0, guard);
}

void KernelBody::emitScalars(ArrayRef<Operation *> ops, Value mayStore) {
  auto valueOf = [&](Value value) { return scalars.lookup(value.getDefiningOp()); };
  for (Operation *op : ops) {
    if (auto store = dyn_cast<StoreOp>(op)) {
      code.branch(mayStore, [&] {
        code.store(pointerOf(op, {}), elementAccessed(op), valueOf(store.getValue()));
      });
    } else {
      Value result = emitOp(op, {}, valueOf);
      scalars[op] = result;
    }
  }
}

Values KernelBody::lanesOf(Value value, const Strip &strip) {
  auto own = strip.values.find(value.getDefiningOp());
  return own != strip.values.end() ? own->second
                                   : Values(width, scalars.lookup(value.getDefiningOp()));
}

Value KernelBody::isInside(const Strip &strip, int64_t lane) {
  return code.less(code.add(strip.column, code.integer(lane)), strip.end);
}

Value KernelBody::columnOf(const Strip &strip, int64_t lane) {
  return lane == 0 ? strip.column
                   : code.min(code.add(strip.column, code.integer(lane)),
                              code.sub(strip.end, code.integer(1)));
}

/// Whether it loads neighbouring elements, whatever the other ops give.
bool KernelBody::isContiguous(Operation *op) const {
  auto load = dyn_cast<LoadOp>(op);
  return load && load.getStrides().back() == 1 && !variant.byValue[load.getInput()] &&
         !load.getGuard() &&
         (!load.getShift() || scalars.contains(load.getShift().getDefiningOp()));
}

void KernelBody::emitLoads(ArrayRef<Operation *> loads, Strip &strip) {
  // Alignment is no part of a plan's signature, so it is tested here. All loads share one branch,
  // so that they are in flight together.
  Value whole = isInside(strip, width - 1);
  Values pointers;
  for (Operation *op : loads) {
    Value pointer = pointerOf(op, strip.column);
    if (Value shift = cast<LoadOp>(op).getShift())
      pointer = code.address(pointer, elementAccessed(op), scalars.lookup(shift.getDefiningOp()));
    whole = code.both(whole, code.isAlignedFor(pointer, elementAccessed(op), width));
    pointers.push_back(pointer);
  }
  auto together = [&] {
    Values all;
    for (auto [op, pointer] : llvm::zip(loads, pointers))
      all.append(code.loadLanes(pointer, elementAccessed(op), width));
    return all;
  };
  auto oneByOne = [&] {
    Values all;
    for (auto [op, pointer] : llvm::zip(loads, pointers))
      for (int64_t lane = 0; lane < width; ++lane)
        all.push_back(code.load(code.address(pointer, elementAccessed(op),
                                             code.sub(columnOf(strip, lane), strip.column)),
                                elementAccessed(op)));
    return all;
  };
  Values all = code.choose(whole, together, oneByOne);
  for (auto [number, op] : llvm::enumerate(loads))
    strip.values[op] = Values(ArrayRef(all).slice(number * width, width));
}

void KernelBody::emitStores(ArrayRef<Operation *> stores, Strip &strip) {
  Value whole = isInside(strip, width - 1);
  Values pointers;
  for (Operation *op : stores) {
    pointers.push_back(pointerOf(op, strip.column));
    whole = code.both(whole, code.isAlignedFor(pointers.back(), elementAccessed(op), width));
  }
  auto together = [&] {
    for (auto [op, pointer] : llvm::zip(stores, pointers))
      code.storeLanes(pointer, elementAccessed(op), lanesOf(op->getOperand(0), strip));
  };
  auto oneByOne = [&] {
    for (int64_t lane = 0; lane < width; ++lane)
      code.branch(isInside(strip, lane), [&] {
        for (auto [op, pointer] : llvm::zip(stores, pointers))
          code.store(code.address(pointer, elementAccessed(op), code.integer(lane)),
                     elementAccessed(op), lanesOf(op->getOperand(0), strip)[lane]);
      });
  };
  code.branch(whole, together, oneByOne);
}

void KernelBody::emitStrip(const KernelStages::Pass &pass, Strip &strip) {
  // Loads are taken a few at a time, or a body with many would run out of registers.
  constexpr size_t mostLoadsTogether = 6;
  SmallVector<Operation *> waiting(
      llvm::make_filter_range(pass.ops, [&](Operation *op) { return isContiguous(op); }));
  ArrayRef<Operation *> loads = waiting;
  SmallVector<Operation *> stores;
  for (Operation *op : pass.ops) {
    if (!loads.empty() && op == loads.front()) {
      emitLoads(loads.take_front(mostLoadsTogether), strip);
      loads = loads.drop_front(std::min(loads.size(), mostLoadsTogether));
    }
    if (isa<StoreOp>(op))
      stores.push_back(op);
    if (isa<StoreOp, AccumulateOp>(op) || strip.values.contains(op))
      continue;
    Values lanes;
    for (int64_t lane = 0; lane < width; ++lane)
      lanes.push_back(emitOp(op, isElementwise(op) ? Value() : columnOf(strip, lane),
                             [&](Value operand) { return lanesOf(operand, strip)[lane]; }));
    strip.values[op] = lanes;
  }
  if (!stores.empty())
    emitStores(stores, strip);
}

} // namespace oblea::gpu
