#include "passes/autodiff/Linearity.h"

#include "passes/dag/Interfaces.h"

namespace oblea {
namespace {

using namespace ir;

/// How a value follows from the gradients.
enum class Degree : uint8_t { Constant, Linear, Other };
using Degrees = SmallVector<Degree>;

Degrees ofOutputs(mlir::Block &body, ArrayRef<Degree> inputs);

Degree highest(ArrayRef<Degree> degrees) {
  return degrees.empty() ? Degree::Constant : *llvm::max_element(degrees);
}

/// For an op with some linear operands, and no worse ones.
bool staysLinear(Operation *op, ArrayRef<Degree> operands) {
  bool hasOne = llvm::count(operands, Degree::Linear) == 1;
  if (auto map = dyn_cast<MapOp>(op)) {
    auto isAmong = [&](std::initializer_list<MapKind> kinds) {
      return llvm::is_contained(kinds, map.getKind());
    };
    if (isAmong({MapKind::Div, MapKind::ChainDiv, MapKind::ChainRatio}))
      return hasOne && operands.back() == Degree::Constant;
    if (isAmong({MapKind::Mul, MapKind::Chain, MapKind::ChainBoth}))
      return hasOne;
    return isAmong({MapKind::Add, MapKind::Sub, MapKind::Neg, MapKind::Select, MapKind::Cast});
  }
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getKind() == ReduceKind::Sum || reduce.getKind() == ReduceKind::Mean;
  return isa<MatmulOp>(op) ? hasOne : isa<View, Routine, VariableOp, PushOp, PopOp>(op);
}

Degrees ofLoop(RepeatOp loop, ArrayRef<Degree> operands) {
  Degrees inputs(operands.drop_front());
  Degree count = operands.front();
  for (Degrees before; before != inputs;) {
    before = inputs;
    Degrees outputs = ofOutputs(*loop.getBody(), inputs);
    count = std::max(count, outputs.front());
    for (auto [input, next] : llvm::zip(inputs, llvm::drop_begin(outputs)))
      input = std::max(input, next);
  }
  inputs.truncate(loop.getNumResults());
  return count == Degree::Constant ? inputs : Degrees(inputs.size(), Degree::Other);
}

/// However it is computed, a function is linear if its derivative is the same everywhere.
Degree ofFunction(CustomOp op, ArrayRef<Degree> operands) {
  size_t count = op.getNumResults();
  ArrayRef<Degree> sources = operands.slice(count, op.countSources());
  if (highest(sources) != Degree::Linear)
    return Degree::Other;
  Degrees inputs(count, Degree::Linear);
  inputs.append(count, Degree::Constant);
  llvm::append_range(inputs, operands.drop_front(count + sources.size()));
  for (auto [source, gradient] : llvm::zip(sources, ofOutputs(*op.getBody(), inputs)))
    if (source != Degree::Constant && gradient != Degree::Constant)
      return Degree::Other;
  return Degree::Linear;
}

Degrees ofResults(Operation *op, ArrayRef<Degree> operands) {
  Degree degree = highest(operands);
  if (degree == Degree::Constant)
    return Degrees(op->getNumResults(), degree);
  if (auto loop = dyn_cast<RepeatOp>(op))
    return ofLoop(loop, operands);
  if (auto function = dyn_cast<CustomOp>(op))
    degree = ofFunction(function, operands);
  else if (!staysLinear(op, operands))
    degree = Degree::Other;
  return llvm::map_to_vector(op->getResults(), [&](Value result) {
    return elementOf(result).isInteger() ? Degree::Other : degree;
  });
}

Degrees ofOutputs(mlir::Block &body, ArrayRef<Degree> inputs) {
  DenseMap<Value, Degree> degrees;
  auto note = [&](mlir::ValueRange values, ArrayRef<Degree> found) {
    for (auto [value, degree] : llvm::zip_equal(values, found))
      degrees[value] = degree;
  };
  auto ofOperands = [&](Operation &op) -> Degrees {
    return llvm::map_to_vector(op.getOperands(), [&](Value it) { return degrees.lookup(it); });
  };
  note(body.getArguments(), inputs);
  for (Operation &op : body.without_terminator())
    note(op.getResults(), ofResults(&op, ofOperands(op)));
  return ofOperands(body.back());
}

} // namespace

bool isTransposable(CustomOp op) {
  Degrees inputs(op.getBody()->getNumArguments(), Degree::Constant);
  std::fill_n(inputs.begin() + op.getNumResults(), op.getNumResults(), Degree::Linear);
  return highest(ofOutputs(*op.getBody(), inputs)) != Degree::Other;
}

} // namespace oblea
