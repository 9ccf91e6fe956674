#include "passes/dag/Round.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea {

using namespace ir;

/// It takes no memory, so a body has its own.
static bool isFree(Value value) { return splatOf(value) || value.getDefiningOp<IotaOp>(); }

static Value startOf(Value standIn) { return standIn.getDefiningOp<VariableOp>().getSource(); }

SmallVector<Operation *> nodesBehind(const DagBuilder &dag, ArrayRef<Value> outputs,
                                     llvm::function_ref<bool(Value)> isLeaf) {
  DenseSet<Operation *> seen;
  SmallVector<Operation *> nodes;
  for (SmallVector<Value> work(outputs); !work.empty();) {
    Value value = work.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (op && !isLeaf(value) && seen.insert(op).second)
      llvm::append_range(work, nodes.emplace_back(op)->getOperands());
  }
  std::ranges::sort(nodes, {}, [&](Operation *op) { return dag.numberOf(op->getResult(0)); });
  return nodes;
}

void copyNodes(DagBuilder &into, ArrayRef<Operation *> nodes, mlir::IRMapping &mapping) {
  llvm::SaveAndRestore place(into.origin);
  for (Operation *op : nodes) {
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return mapping.lookupOrDefault(operand); });
    mapping.map(op->getResults(), into.rebuild(op, operands));
  }
}

SmallVector<Value> inlineBody(DagBuilder &dag, Operation *owner, ArrayRef<Value> inputs) {
  mlir::Block &body = owner->getRegion(0).front();
  mlir::IRMapping mapping;
  mapping.map(body.getArguments(), inputs);
  copyNodes(dag, llvm::to_vector(llvm::make_pointer_range(body.without_terminator())), mapping);
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](Value output) { return mapping.lookup(output); });
}

void outline(const DagBuilder &dag, Operation *owner, ArrayRef<Value> inputs,
             ArrayRef<Value> outputs) {
  mlir::Region &region = owner->getRegion(0);
  region.dropAllReferences();
  region.getBlocks().clear();
  mlir::Block &block = region.emplaceBlock();
  mlir::IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, block.addArgument(input.getType(), input.getLoc()));
  DagBuilder body(block);
  copyNodes(body, nodesBehind(dag, outputs, [&](Value value) { return mapping.contains(value); }),
            mapping);
  body.output(llvm::map_to_vector(outputs, [&](Value output) { return mapping.lookup(output); }));
}

mlir::ValueRange buildCustom(DagBuilder &dag, ArrayRef<Value> values, ArrayRef<Value> sources,
                             ArrayRef<Value> standIns, ArrayRef<Value> gradients) {
  auto isOutside = [&, last = dag.numberOf(standIns.back())](Value value) {
    return dag.numberOf(value) <= last || !value.getDefiningOp();
  };
  llvm::SetVector<Value> taken(standIns.begin(), standIns.end());
  auto note = [&](Value value) {
    if (isOutside(value) && !isFree(value))
      taken.insert(value);
  };
  for (Operation *op : nodesBehind(dag, gradients, isOutside))
    llvm::for_each(op->getOperands(), note);
  llvm::for_each(gradients, note);
  SmallVector<Value> inputs(values);
  llvm::append_range(inputs, sources);
  llvm::append_range(inputs, taken.getArrayRef().drop_front(standIns.size()));
  auto custom = dag.append<CustomOp>(mlir::ValueRange(values).getTypes(), inputs);
  outline(dag, custom, taken.getArrayRef(), gradients);
  return custom.getResults();
}

Value Round::carry(Value start) {
  Value standIn = dag.variable(start);
  return carries[standIn] = standIn;
}

SmallVector<Operation *> Round::bodyOf(Value again) const {
  SmallVector<Value> outputs = {again};
  llvm::append_range(outputs, llvm::make_second_range(carries));
  SmallVector<Operation *> nodes = nodesBehind(dag, outputs, [&](Value value) {
    return dag.numberOf(value) < first || carries.contains(value);
  });
  // An arm has one round, so it gains nothing from work that is done before it.
  if (splatOf(again) == mlir::BoolAttr::get(dag.context(), false)) {
    llvm::erase_if(nodes, [](Operation *op) { return isFree(op->getResult(0)); });
    return nodes;
  }
  // A variable stays with the gradient that asks for it, and a loop may never end if it runs where
  // the program would not run it. What is computed again would lose its point if it came early.
  DenseSet<Operation *> inside;
  auto varies = [&](Value value) {
    return carries.contains(value) || inside.contains(value.getDefiningOp());
  };
  for (Operation *op : nodes)
    if (isa<VariableOp, RepeatOp>(op) || markOf(op, againName) ||
        llvm::any_of(op->getOperands(), varies))
      inside.insert(op);
  llvm::erase_if(nodes, [&](Operation *op) { return !inside.contains(op); });
  return nodes;
}

RepeatOp Round::close(Value enter, Value again) {
  SmallVector<Value> inputs;
  SmallVector<Value> outputs = {again};
  for (auto [standIn, next] : carries)
    if (next != standIn && sizeOf(standIn) != 0) {
      inputs.push_back(standIn);
      outputs.push_back(next);
    }
  size_t changing = inputs.size();
  SmallVector<Operation *> body = bodyOf(again);
  for (unsigned spare = 0; changing != 0 && spare < dag.spareTapes; ++spare)
    outputs.push_back(
        inputs.emplace_back(carry(dag.number(mlir::Float64Type::get(dag.context()), 0))));
  for (auto &[standIn, result] : carries)
    result = startOf(standIn);
  if (changing == 0)
    return nullptr;

  auto types = llvm::to_vector(mlir::ValueRange(inputs).getTypes());
  llvm::SetVector<Value> used(inputs.begin(), inputs.end());
  DenseSet<Operation *> inside(body.begin(), body.end());
  auto note = [&](Value value) {
    if (!inside.contains(value.getDefiningOp()) && !isFree(value))
      used.insert(value);
  };
  for (Operation *op : body)
    llvm::for_each(op->getOperands(), note);
  llvm::for_each(outputs, note);
  auto operands = llvm::map_to_vector(
      used, [&](Value value) { return carries.contains(value) ? startOf(value) : value; });
  auto loop = dag.append<RepeatOp>(types, enter, operands, false, dag.spareTapes, nullptr, nullptr);
  outline(dag, loop, used.getArrayRef(), outputs);
  for (auto [standIn, result] : llvm::zip(inputs, loop.getResults()))
    carries[standIn] = result;
  return loop;
}

SmallVector<Value> rebuildLoop(DagBuilder &dag, RepeatOp loop, ArrayRef<Value> operands) {
  Round round(dag);
  SmallVector<Value> inputs(operands.drop_front());
  mlir::MutableArrayRef<Value> carried =
      mlir::MutableArrayRef<Value>(inputs).take_front(loop.getNumResults());
  for (Value &input : carried)
    input = round.carry(input);
  SmallVector<Value> outputs = inlineBody(dag, loop, inputs);
  for (auto [standIn, next] : llvm::zip(carried, llvm::drop_begin(outputs)))
    round.carryOn(standIn, next);
  round.close(operands[0], outputs[0]);
  return llvm::map_to_vector(carried, [&](Value standIn) { return round.resultOf(standIn); });
}

} // namespace oblea
