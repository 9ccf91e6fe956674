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

KernelStages::Numbers KernelStages::closure(ArrayRef<unsigned> sinks,
                                            llvm::function_ref<bool(const Facts &)> follow) {
  ++searches;
  for (unsigned sink : sinks)
    facts[sink].search = searches;
  Numbers found(sinks);
  for (Numbers work(sinks); !work.empty();)
    for (unsigned operand : facts[work.pop_back_val()].operands)
      if (Facts &source = facts[operand]; source.search != searches && follow(source)) {
        source.search = searches;
        work.push_back(found.emplace_back(operand));
      }
  llvm::sort(found);
  return found;
}

KernelStages::Facts KernelStages::examine(Operation *op) const {
  ArrayRef<int64_t> strides = stridesOf(op);
  Facts own{.op = op, .accumulates = isa<AccumulateOp>(op)};
  if (isa<ProductOp>(op) || (!strides.empty() && strides.back() != 0))
    own.level = PerPoint;
  else if (llvm::any_of(strides, [](int64_t stride) { return stride != 0; }))
    own.level = PerRow;
  if (isElementwise(op))
    own.ownCost = costOf(op);
  else if (isa<LoadOp>(op) && (strides.back() != 1 || op->getNumOperands()))
    own.ownCost = 8;
  own.cost = own.ownCost;
  for (Value operand : op->getOperands()) {
    const Facts &source = facts[own.operands.emplace_back(numbers.at(operand.getDefiningOp()))];
    own.level = std::max(own.level, source.level);
    own.pass = std::max(own.pass, source.pass);
    own.cost = std::min(own.cost + (source.level == PerPoint ? source.cost : 0), int64_t{1} << 20);
  }
  // A load in a pass also pays for its address.
  if (isa<LoadOp>(op))
    own.ownCost = own.cost;
  return own;
}

KernelStages::KernelStages(KernelOp kernel, bool recalls) : kernel(kernel), recalls(recalls) {
  SmallVector<Numbers, 2> sinks;
  Numbers looped;
  Numbers scalarStores;
  for (Operation &op : *kernel.getBody()) {
    unsigned number = facts.size();
    numbers.try_emplace(&op, number);
    Facts &own = facts.emplace_back(examine(&op));
    product = isa<ProductOp>(op) ? cast<ProductOp>(op) : product;

    auto accumulate = dyn_cast<AccumulateOp>(op);
    auto stored = isa<StoreOp>(op) ? op.getOperand(0).getDefiningOp<AccumulateOp>() : nullptr;
    if (stored && stored.getExtent() == Extent::Column) {
      own = {.op = &op};
      continue;
    }
    if (accumulate || (isa<StoreOp>(op) && own.level == PerPoint)) {
      sinks.resize(std::max<size_t>(sinks.size(), own.pass + 1));
      sinks[own.pass].push_back(number);
    }
    if (accumulate || isa<StoreOp>(op))
      (accumulate || own.level != Once ? looped : scalarStores).push_back(number);
    if (!accumulate)
      continue;
    bool isOfRow = accumulate.getExtent() == Extent::Row;
    hasRowReduction = hasRowReduction || isOfRow;
    own.level = isOfRow ? PerRow : Once;
    own.pass = isOfRow ? own.pass + 1 : 0;
    own.cost = 0;
    if (!isOfRow)
      (accumulate.getExtent() == Extent::Total ? totals : columns).push_back(accumulate);
  }

  auto isStore = [&](unsigned number) { return isa<StoreOp>(facts[number].op); };
  for (size_t pass = 0; !recalls && pass + 1 < sinks.size(); ++pass) {
    llvm::copy_if(sinks[pass], std::back_inserter(sinks.back()), isStore);
    llvm::erase_if(sinks[pass], isStore);
  }
  passes.resize(sinks.size());
  perRow.resize(sinks.size() + 1);
  for (unsigned number = 0; number < sinks.size(); ++number)
    planPass(number, sinks[number]);
  for (unsigned number : closure(looped, [](const Facts &) { return true; }))
    if (const Facts &own = facts[number]; !own.accumulates && own.level != PerPoint)
      (own.level == Once ? invariant : perRow[own.pass]).push_back(own.op);
  for (unsigned number : closure(scalarStores, [](const Facts &own) { return !own.accumulates; }))
    finish.push_back(facts[number].op);
}

void KernelStages::planPass(unsigned number, ArrayRef<unsigned> sinks) {
  constexpr int64_t recallCost = 6;
  Pass &pass = passes[number];
  Numbers ops = closure(sinks, [&](const Facts &own) {
    bool isKept = recalls && own.level == PerPoint && own.firstRun && own.cost > recallCost;
    if (isKept && !llvm::is_contained(pass.recalled, own.op)) {
      pass.recalled.push_back(own.op);
      scratchRows.try_emplace(own.op, scratchRows.size());
    }
    return own.level == PerPoint && !isKept;
  });
  pass.ops.reserve(ops.size());
  // All loads of a point come before its stores, so that a result can take an input's place.
  for (bool stores : {false, true})
    for (unsigned op : ops) {
      Facts &own = facts[op];
      if (isa<StoreOp>(own.op) != stores)
        continue;
      own.firstRun = own.firstRun ? own.firstRun : number + 1;
      own.lastRun = number;
      pass.ops.push_back(own.op);
      pass.cost += own.ownCost;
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
            factsOf(load).lastRun <= factsOf(store).pass);
  });
}

static std::string keyOf(IterateOp loop) {
  std::string key = "{";
  DenseMap<Value, size_t> numbers;
  for (auto [input, isUniform] : llvm::zip(loop.getBody()->getArguments(), loop.getUniform())) {
    numbers.try_emplace(input, numbers.size());
    key += isUniform ? 'u' : 'v';
  }
  for (Operation &op : *loop.getBody()) {
    for (Value operand : op.getOperands())
      key += std::to_string(numbers.at(operand)) + ",";
    if (auto map = dyn_cast<MapOp>(op))
      key += (stringifyMapKind(map.getKind()) + spell(map.getType()) + ";").str();
    else if (auto inner = dyn_cast<IterateOp>(op))
      key += keyOf(inner);
    for (Value result : op.getResults())
      numbers.try_emplace(result, numbers.size());
  }
  return key + "}";
}

KernelSignature::KernelSignature(KernelOp kernel) : parameters(kernel.getExtents().vec()) {
  auto note = [&](auto value) {
    auto word = static_cast<uint32_t>(value);
    key.append(reinterpret_cast<const char *>(&word), sizeof(word));
  };
  note(parameters.size());
  note(kernel.getGroups());
  note(kernel.getNumOperands());
  llvm::SmallDenseMap<Operation *, unsigned, 32> numbers;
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
    } else if (auto loop = dyn_cast<IterateOp>(op)) {
      key += keyOf(loop);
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
