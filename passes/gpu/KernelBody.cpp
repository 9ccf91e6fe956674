#include "passes/gpu/KernelBody.h"

namespace oblea::gpu {

using namespace ir;

KernelBody::KernelBody(ThreadBuilder &code, KernelOp kernel, const Variant &variant)
    : width(variant.share.width), rank(std::ssize(kernel.getExtents())),
      groups(static_cast<int64_t>(kernel.getGroups())), code(code), kernel(kernel),
      variant(variant), signature(kernel) {
  Value table = variant.hasTable ? code.nextPointer() : Value();
  auto nextWord = [&] {
    Type word = code.builder.getI64Type();
    return table ? code.load(code.address(table, word, code.integer(std::ssize(buffers))), word)
                 : code.nextInteger();
  };
  for (auto [input, byValue] : llvm::zip(kernel.getInputs(), variant.byValue))
    buffers.push_back(byValue ? code.fromBits(nextWord(), elementOf(input))
                              : code.globalPointer(nextWord()));
  for (size_t i = 0; i < kernel.getNumResults(); ++i)
    buffers.push_back(code.globalPointer(nextWord()));
  for (int64_t parameter : signature.parameters)
    parameters.push_back(variant.baked ? code.integer(parameter) : code.nextInteger());
  extents.assign(parameters.begin(), parameters.begin() + rank);
  for (auto [extent, limit] : llvm::zip(extents, kernel.getLimits().value_or(ArrayRef<int64_t>())))
    extent = lengthOf(limit, extent);
}

Value KernelBody::lengthOf(int64_t limit, Value extent) {
  if (limit < 0)
    return extent;
  Value length =
      variant.byValue[limit] ? buffers[limit] : code.load(buffers[limit], extent.getType());
  return code.min(code.max(length, code.integer(0)), extent);
}

Tiles<Value> KernelBody::tilesWithin(const KernelStages &stages, Value team) {
  ThreadFormulas formulas(code);
  const Share &share = variant.share;
  if (share.team)
    team = code.integer(share.team);
  else if (!team || share.lanes == Lanes::ByLength)
    team = formulas.reducingTeam(extents.back(), share.width);
  return formulas.tilesOf({span(0, groups), span(groups, rank - 1), extents.back()}, team, share,
                          stages);
}

Value KernelBody::span(int64_t first, int64_t end) {
  return code.product(ArrayRef(extents).slice(first, end - first));
}

Row KernelBody::rowAt(Value group, Value row, Value isActive) {
  int64_t first = group ? groups : 0;
  Values coordinates = code.unravel(group, ArrayRef(extents).take_front(first));
  Values lengths(ArrayRef(extents).drop_front(first).drop_back());
  int64_t fast = variant.share.fastAxis;
  if (fast >= 0)
    std::swap(lengths[fast], lengths.back());
  coordinates.append(code.unravel(row, lengths));
  if (fast >= 0)
    std::swap(coordinates[fast], coordinates.back());
  return {coordinates, isActive};
}

Value KernelBody::indexOf(Operation *access, const Row &row, Value column) {
  ArrayRef<Value> layout = ArrayRef(parameters).drop_front(signature.first.lookup(access));
  Value index = layout[0];
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t stride = stridesOf(access)[axis];
    bool last = axis == rank - 1;
    if (stride != 0)
      index = code.add(index, last && stride == 1 ? column
                                                  : code.mul(last ? column : row.coordinates[axis],
                                                             layout[axis + 1]));
  }
  return index;
}

Value KernelBody::pointerOf(Operation *access, const Row &row, Value column) {
  auto store = dyn_cast<StoreOp>(access);
  return code.address(store ? outputOf(store) : buffers[cast<LoadOp>(access).getInput()],
                      elementAccessed(access), indexOf(access, row, column));
}

void KernelBody::storeColumn(AccumulateOp op, Value position, Value value) {
  auto store = cast<StoreOp>(*op->user_begin());
  Value pointer = code.address(outputOf(store), op.getType(), position);
  if (kernel.getLimits()) {
    auto [group, column] = code.divide(position, extents.back());
    Row row{code.unravel(group, ArrayRef(extents).take_front(groups))};
    row.coordinates.resize(rank, code.integer(0));
    pointer = pointerOf(store, row, column);
  }
  code.store(pointer, op.getType(), value);
}

Value KernelBody::scalarOf(const Row &row, Value value) const {
  Value own = row.scalars.lookup(value.getDefiningOp());
  return own ? own : invariants.lookup(value.getDefiningOp());
}

Value KernelBody::emitOp(Operation *op, const Row &row, Value column, Value isInside,
                         llvm::function_ref<Value(Value)> valueOf) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return signature.first.contains(op)
               ? code.fromBits(parameters[signature.first.lookup(op)], constant.getType())
               : code.number(cast<mlir::TypedAttr>(constant.getValueAttr()));
  if (isElementwise(op))
    return code.apply(op, llvm::map_to_vector(op->getOperands(), valueOf));
  auto load = dyn_cast<LoadOp>(op);
  if (!load)
    return indexOf(op, row, column);
  Value guard = load.getGuard() ? valueOf(load.getGuard()) : Value();
  if (Value given = buffers[load.getInput()]; variant.byValue[load.getInput()])
    return guard ? code.select(guard, given, code.number(numberAttr(load.getType(), 0))) : given;
  Value pointer = pointerOf(op, row, column);
  bool isGather = load.getShift() && !scalarOf(row, load.getShift());
  if (load.getShift())
    pointer = code.address(pointer, load.getType(), valueOf(load.getShift()));
  if (isGather || variant.share.lanes != Lanes::Wide)
    guard = code.both(guard, isInside);
  // A thread that repeats another may have read an index after the other has overwritten it.
  if (isGather)
    guard = code.both(guard, row.isActive);
  return code.load(pointer, load.getType(), 0, guard);
}

void KernelBody::emitInvariants(ArrayRef<Operation *> ops) {
  Row none;
  emitScalars(none, ops, {});
  invariants = std::move(none.scalars);
}

void KernelBody::emitScalars(Row &row, ArrayRef<Operation *> ops, Value mayStore) {
  auto valueOf = [&](Value value) { return scalarOf(row, value); };
  for (Operation *op : ops) {
    if (auto store = dyn_cast<StoreOp>(op); !store) {
      Value result = emitOp(op, row, {}, {}, valueOf);
      row.scalars[op] = result;
    } else if (mayStore) {
      code.branch(code.both(mayStore, row.isActive), [&] {
        code.store(pointerOf(op, row, {}), elementAccessed(op), valueOf(store.getValue()));
      });
    }
  }
}

Values KernelBody::lanesOf(Value value, const Strip &strip) {
  auto own = strip.values.find(value.getDefiningOp());
  return own != strip.values.end() ? own->second : Values(width, scalarOf(*strip.row, value));
}

Value KernelBody::isInside(const Strip &strip, int64_t lane) {
  if (!strip.end)
    return {};
  Value offset = code.integer(variant.share.lanes == Lanes::Wide ? 0 : lane);
  return code.less(code.mul(offset, strip.spacing), code.sub(strip.end, strip.column));
}

Value KernelBody::columnOf(const Strip &strip, int64_t lane) {
  Value first = strip.end && variant.share.lanes == Lanes::Wide
                    ? code.min(strip.column, code.sub(strip.end, code.integer(width)))
                    : strip.column;
  return code.add(first, code.mul(code.integer(lane), strip.spacing));
}

Values KernelBody::emitLanes(Operation *op, const Strip &strip) {
  Values lanes;
  bool isMap = isElementwise(op);
  for (int64_t lane = 0; lane < width; ++lane)
    lanes.push_back(emitOp(op, *strip.row, isMap ? Value() : columnOf(strip, lane),
                           isMap ? Value() : isInside(strip, lane),
                           [&](Value operand) { return lanesOf(operand, strip)[lane]; }));
  return lanes;
}

bool KernelBody::isOneAccess(Operation *op, const Row &row) const {
  auto load = dyn_cast<LoadOp>(op);
  return variant.share.lanes == Lanes::Wide && isWide(op, width) &&
         (!load || (!variant.byValue[load.getInput()] &&
                    (!load.getShift() || scalarOf(row, load.getShift()))));
}

void KernelBody::emitLoads(ArrayRef<Operation *> loads, llvm::MutableArrayRef<Strip> strips) {
  struct Access {
    Operation *op;
    Strip *strip;
    Value pointer;
  };
  SmallVector<Access> wide;
  // Alignment is no part of a plan's signature, so it is tested here, once for each row.
  Value isAligned;
  for (Operation *op : loads) {
    Type element = elementAccessed(op);
    for (const Row *tested = nullptr; Strip &strip : strips) {
      if (!isOneAccess(op, *strip.row)) {
        Values lanes = emitLanes(op, strip);
        strip.values[op] = lanes;
        continue;
      }
      Value pointer = pointerOf(op, *strip.row, columnOf(strip, 0));
      if (Value shift = cast<LoadOp>(op).getShift())
        pointer = code.address(pointer, element, scalarOf(*strip.row, shift));
      if (std::exchange(tested, strip.row) != strip.row)
        isAligned = code.both(isAligned, code.isAlignedFor(pointer, element, width));
      wide.push_back({op, &strip, pointer});
    }
  }
  if (wide.empty())
    return;
  auto together = [&] {
    Values all;
    for (const Access &access : wide)
      all.append(code.loadLanes(access.pointer, elementAccessed(access.op), width));
    return all;
  };
  auto oneByOne = [&] {
    Values all;
    for (const Access &access : wide)
      for (int64_t lane = 0; lane < width; ++lane)
        all.push_back(
            code.load(code.address(access.pointer, elementAccessed(access.op), code.integer(lane)),
                      elementAccessed(access.op)));
    return all;
  };
  Values all = code.choose(isAligned, together, oneByOne);
  for (auto [number, access] : llvm::enumerate(wide))
    access.strip->values[access.op] = Values(ArrayRef(all).slice(number * width, width));
}

void KernelBody::emitStores(ArrayRef<Operation *> stores, Strip &strip) {
  const Row &row = *strip.row;
  auto storeLane = [&](Operation *op, int64_t lane) {
    Value column = code.add(strip.column, code.mul(code.integer(lane), strip.spacing));
    code.store(pointerOf(op, row, column), elementAccessed(op),
               lanesOf(op->getOperand(0), strip)[lane]);
  };
  if (variant.share.lanes != Lanes::Wide) {
    for (int64_t lane = 0; lane < width; ++lane)
      code.branch(code.both(row.isActive, isInside(strip, lane)), [&] {
        for (Operation *op : stores)
          storeLane(op, lane);
      });
    return;
  }
  code.branch(code.both(row.isActive, isInside(strip, 0)), [&] {
    for (Operation *op : stores) {
      auto oneByOne = [&] {
        for (int64_t lane = 0; lane < width; ++lane)
          storeLane(op, lane);
      };
      if (!isOneAccess(op, row)) {
        oneByOne();
        continue;
      }
      Value pointer = pointerOf(op, row, strip.column);
      Type element = elementAccessed(op);
      code.branch(
          code.isAlignedFor(pointer, element, width),
          [&] { code.storeLanes(pointer, element, lanesOf(op->getOperand(0), strip)); }, oneByOne);
    }
  });
}

void KernelBody::emitStrip(const KernelStages::Pass &pass, Strip &strip) {
  // Loads are taken a few at a time, or a body with many would run out of registers.
  constexpr size_t mostLoadsTogether = 6;
  SmallVector<Operation *> waiting(llvm::make_filter_range(pass.ops, [&](Operation *op) {
    return isa<LoadOp>(op) && !strip.values.contains(op) && isOneAccess(op, *strip.row);
  }));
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
    Values lanes = emitLanes(op, strip);
    strip.values[op] = lanes;
  }
  if (!stores.empty())
    emitStores(stores, strip);
}

} // namespace oblea::gpu
