#include "passes/fusion/KernelStages.h"

namespace oblea {

using namespace ir;

ArrayRef<int64_t> stridesOf(Operation *op) {
  if (auto load = dyn_cast<LoadOp>(op))
    return load.getStrides();
  if (auto index = dyn_cast<IndexOp>(op))
    return index.getStrides();
  return isa<StoreOp>(op) ? cast<StoreOp>(op).getStrides() : ArrayRef<int64_t>();
}

SmallVector<Operation *> KernelStages::inOrder(const DenseSet<Operation *> &ops) const {
  SmallVector<Operation *> sorted(ops.begin(), ops.end());
  llvm::sort(sorted,
             [](Operation *left, Operation *right) { return left->isBeforeInBlock(right); });
  return sorted;
}

/// Everything that `sinks` depend on, going no further than the ops that `follow` refuses.
static DenseSet<Operation *> closure(ArrayRef<Operation *> sinks,
                                     llvm::function_ref<bool(Operation *)> follow) {
  DenseSet<Operation *> found(sinks.begin(), sinks.end());
  for (SmallVector<Operation *> work(sinks); !work.empty();)
    for (Value operand : work.pop_back_val()->getOperands())
      if (Operation *op = operand.getDefiningOp(); !found.contains(op) && follow(op))
        work.push_back(*found.insert(op).first);
  return found;
}

KernelStages::KernelStages(KernelOp kernel, int64_t recallCost)
    : kernel(kernel), recallCost(recallCost) {
  SmallVector<SmallVector<Operation *>> sinks;
  SmallVector<Operation *> looped;
  SmallVector<Operation *> scalarStores;
  for (Operation &op : *kernel.getBody()) {
    ArrayRef<int64_t> strides = stridesOf(&op);
    Facts own;
    if (isa<ProductOp>(op) || (!strides.empty() && strides.back() != 0))
      own.level = PerPoint;
    else if (llvm::any_of(strides, [](int64_t stride) { return stride != 0; }))
      own.level = PerRow;
    own.cost = isa<MapOp>(op) ? costOf(cast<MapOp>(op))
               : isa<LoadOp>(op) && (strides.back() != 1 || op.getNumOperands()) ? 8
                                                                                 : 1;
    for (Value operand : op.getOperands()) {
      Facts source = facts.lookup(operand.getDefiningOp());
      own.level = std::max(own.level, source.level);
      own.pass = std::max(own.pass, source.pass);
      own.cost =
          std::min(own.cost + (source.level == PerPoint ? source.cost : 0), int64_t{1} << 20);
    }
    product = isa<ProductOp>(op) ? cast<ProductOp>(op) : product;

    auto accumulate = dyn_cast<AccumulateOp>(op);
    auto stored = isa<StoreOp>(op) ? op.getOperand(0).getDefiningOp<AccumulateOp>() : nullptr;
    if (stored && stored.getExtent() == Extent::Column)
      continue;
    if (accumulate || (isa<StoreOp>(op) && own.level == PerPoint)) {
      sinks.resize(std::max<size_t>(sinks.size(), own.pass + 1));
      sinks[own.pass].push_back(&op);
    }
    if (accumulate || isa<StoreOp>(op))
      (accumulate || own.level != Once ? looped : scalarStores).push_back(&op);
    if (accumulate && accumulate.getExtent() == Extent::Row) {
      hasRowReduction = true;
      own = {PerRow, own.pass + 1};
    } else if (accumulate) {
      (accumulate.getExtent() == Extent::Total ? totals : columns).push_back(accumulate);
      own = {};
    }
    facts[&op] = own;
  }

  passes.resize(sinks.size());
  perRow.resize(sinks.size() + 1);
  for (unsigned number = 0; number < sinks.size(); ++number)
    planPass(number, sinks[number]);
  for (Operation *op : inOrder(closure(looped, [](Operation *) { return true; })))
    if (Facts own = facts.lookup(op); !isa<AccumulateOp>(op) && own.level != PerPoint)
      (own.level == Once ? invariant : perRow[own.pass]).push_back(op);
  finish = inOrder(closure(scalarStores, [](Operation *op) { return !isa<AccumulateOp>(op); }));
}

void KernelStages::planPass(unsigned number, ArrayRef<Operation *> sinks) {
  Pass &pass = passes[number];
  pass.ops = inOrder(closure(sinks, [&](Operation *op) {
    Facts own = facts.lookup(op);
    bool recalls = own.level == PerPoint && own.firstRun && own.cost > recallCost;
    if (recalls && !llvm::is_contained(pass.recalled, op)) {
      pass.recalled.push_back(op);
      scratchRows.try_emplace(op, scratchRows.size());
    }
    return own.level == PerPoint && !recalls;
  }));
  // All loads of a point come before its stores, so that a result can take an input's place.
  std::ranges::stable_partition(pass.ops, [](Operation *op) { return !isa<StoreOp>(op); });
  for (Operation *op : pass.ops) {
    Facts &own = facts[op];
    own.firstRun = own.firstRun ? own.firstRun : number + 1;
    own.lastRun = number;
    pass.cost += isa<MapOp>(op) ? costOf(cast<MapOp>(op)) : isa<LoadOp>(op) ? own.cost : 1;
  }
  cost += pass.cost;
}

bool KernelStages::mayOverwrite(StoreOp store, unsigned input) const {
  if (levelOf(store) != PerPoint || (product && input < 2))
    return false;
  KernelOp body = kernel;
  return llvm::all_of(body.getOps<LoadOp>(), [&](LoadOp load) {
    return load.getInput() != input ||
           (load.getStrides() == store.getStrides() && load.getOffset() == 0 &&
            load.getNumOperands() == 0 && load.getType() == store.getValue().getType() &&
            facts.lookup(load).lastRun <= facts.lookup(store).pass);
  });
}

KernelSignature::KernelSignature(KernelOp kernel) : parameters(kernel.getExtents().vec()) {
  auto note = [&](auto value) {
    auto word = static_cast<uint32_t>(value);
    key.append(reinterpret_cast<const char *>(&word), sizeof(word));
  };
  note(parameters.size());
  note(kernel.getGroups());
  note(kernel.getNumOperands());
  DenseMap<Operation *, unsigned> numbers;
  for (Operation &op : *kernel.getBody()) {
    numbers.try_emplace(&op, numbers.size());
    key += op.getName().stripDialect().take_front(3);
    key += static_cast<char>('0' + op.getNumOperands());
    key += static_cast<char>(op.getNumResults() ? toDType(op.getResult(0).getType())
                                                : rt::DType::Bool);
    for (Value operand : op.getOperands())
      note(numbers[operand.getDefiningOp()]);
    if (auto map = dyn_cast<MapOp>(op)) {
      note(map.getKind());
    } else if (auto accumulate = dyn_cast<AccumulateOp>(op)) {
      note(accumulate.getKind());
      note(accumulate.getExtent());
      note(accumulate.getOrder());
    } else if (auto constant = dyn_cast<ConstantOp>(op)) {
      mlir::Attribute value = constant.getValueAttr();
      int form = value == numberAttr(constant.getType(), 0)   ? 0
                 : value == numberAttr(constant.getType(), 1) ? 1
                                                              : 2;
      note(form);
      if (form == 2) {
        first[&op] = parameters.size();
        parameters.push_back(toSlot(value));
      }
    } else if (!isa<ProductOp>(op)) {
      auto load = dyn_cast<LoadOp>(op);
      auto index = dyn_cast<IndexOp>(op);
      note(load ? load.getInput() : index ? 0 : cast<StoreOp>(op).getOutput());
      first[&op] = parameters.size();
      parameters.push_back(static_cast<int64_t>(load    ? load.getOffset()
                                                : index ? index.getOffset()
                                                        : 0));
      for (int64_t stride : stridesOf(&op)) {
        key += static_cast<char>(stride != 0);
        parameters.push_back(stride);
      }
      key += static_cast<char>(parameters.back() == 1);
    }
  }
}

} // namespace oblea
