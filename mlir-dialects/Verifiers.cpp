// The verifiers of scalar ops, requests and kernels. NodeOps.td has those of the other nodes.
#include "mlir-dialects/Dialect.h"

namespace oblea::ir {
namespace {

bool takes(MapInfo::Elements elements, Type element) {
  switch (elements) {
  case MapInfo::Any:
    return true;
  case MapInfo::Floats:
    return isa<mlir::FloatType>(element);
  case MapInfo::Integers:
    return element.isInteger();
  case MapInfo::Int64:
    return element.isInteger(64);
  }
}

bool gives(MapInfo::Result rule, Type element, Type result) {
  switch (rule) {
  case MapInfo::Same:
    return result == element;
  case MapInfo::Boolean:
    return result.isInteger(1);
  case MapInfo::SameWidth:
    return result.getIntOrFloatBitWidth() == element.getIntOrFloatBitWidth();
  case MapInfo::AnyElement:
    return true;
  }
}

/// A sum down columns is complete only when it is stored, and a total when the loops have ended.
LogicalResult verifyOrderOfWork(KernelOp kernel) {
  DenseSet<Operation *> inLoops;
  DenseSet<Operation *> afterLoops;
  for (Operation &op : *kernel.getBody()) {
    auto strides = op.getAttrOfType<mlir::DenseI64ArrayAttr>("strides");
    bool varies =
        isa<ProductOp, AccumulateOp>(op) ||
        (strides && llvm::any_of(strides.asArrayRef(), [](int64_t by) { return by != 0; }));
    bool isLate = false;
    for (Value operand : op.getOperands()) {
      auto sum = operand.getDefiningOp<AccumulateOp>();
      if (sum && sum.getExtent() == Extent::Column && !isa<StoreOp>(op))
        return op.emitOpError("cannot use a sum down columns, which can only be stored");
      varies = varies || inLoops.contains(operand.getDefiningOp());
      isLate = isLate || afterLoops.contains(operand.getDefiningOp());
    }
    if (varies && isLate)
      return op.emitOpError("cannot use a total before the kernel's loops have ended");
    auto sum = dyn_cast<AccumulateOp>(op);
    if (isLate || (sum && sum.getExtent() == Extent::Total))
      afterLoops.insert(&op);
    else if (varies)
      inLoops.insert(&op);
  }
  return success();
}

LogicalResult verifySides(ProductOp product) {
  ArrayRef<int64_t> pads = product.getPads().value_or(ArrayRef<int64_t>());
  int64_t sides = 4 + 2 * std::ssize(pads) / 5;
  for (std::array<int, 2> counts = {}; !pads.empty(); pads = pads.drop_front(5))
    if (pads.size() < 5 || (pads[0] != 0 && pads[0] != 1) || ++counts[pads[0]] > 2)
      return product.emitOpError("needs five numbers for each pad, and at most two for an operand");
  for (ArrayRef<int64_t> jumps = product.getJumps().value_or(ArrayRef<int64_t>()); !jumps.empty();
       jumps = jumps.drop_front(3))
    if (jumps.size() < 3 || jumps[0] < 0 || jumps[0] >= sides || jumps[1] < 1)
      return product.emitOpError("needs a side, a count and a distance for each jump");
  return success();
}

} // namespace

LogicalResult ConstantOp::verify() {
  auto number = dyn_cast_or_null<mlir::TypedAttr>(getValueAttr());
  if (isReference(getType()))
    return require(*this, !number || (isa<StringType>(getType()) && isa<mlir::StringAttr>(number)),
                   "of a reference type must be a string or null");
  bool scalar =
      isScalar(elementOf(*this)) &&
      (isScalar(getType()) || (isa<mlir::RankedTensorType>(getType()) && rankOf(*this) == 0));
  return require(*this, scalar && number && number.getType() == elementOf(*this),
                 "needs one number of its element type");
}

LogicalResult MapOp::verify() {
  const MapInfo &info = infoOf(getKind());
  if (getNumOperands() != info.arity)
    return emitOpError("takes ") << info.arity << " operands";
  bool onTensors = isa<mlir::RankedTensorType>(getType());
  auto isNumeric = [&](Value value) {
    return isScalar(onTensors ? elementOf(value) : value.getType());
  };
  if (!isNumeric(*this) || (onTensors && !cast<mlir::RankedTensorType>(getType()).hasStaticShape()))
    return emitOpError("gives a scalar, or a tensor of static shape");
  for (Value input : getInputs())
    if (isa<mlir::RankedTensorType>(input.getType()) != onTensors || !isNumeric(input) ||
        (onTensors && rankOf(input) != 0 && shapeOf(input) != shapeOf(*this)))
      return emitOpError("needs operands of the result's shape or of rank 0");
  bool selects = getKind() == MapKind::Select;
  auto values = getInputs().drop_front(selects ? 1 : 0);
  Type element = elementOf(values.front());
  if (llvm::any_of(values, [&](Value value) { return elementOf(value) != element; }) ||
      !gives(info.gives, element, elementOf(*this)) ||
      (selects && !elementOf(getOperand(0)).isInteger(1)))
    return emitOpError("mixes element types");
  return require(*this, takes(info.elements, element),
                 "cannot take the " + stringifyMapKind(getKind()) + " of " + spell(element));
}

LogicalResult GradientOp::verify() {
  return require(
      *this,
      llvm::equal(getVariables().getTypes(), getResultTypes()) &&
          llvm::all_of(getVariables(), [](Value v) { return v.getDefiningOp<VariableOp>(); }),
      "needs variables, and gives one result of the same type for each");
}

LogicalResult TangentOp::verify() {
  size_t count = getValues().size();
  return require(
      *this,
      getNumResults() == 2 * count &&
          llvm::equal(getValues().getTypes(), getResults().take_front(count).getTypes()) &&
          llvm::equal(getValues().getTypes(), getResults().take_back(count).getTypes()) &&
          llvm::equal(getVariables().getTypes(), getDirections().getTypes()) &&
          llvm::all_of(getVariables(), [](Value v) { return v.getDefiningOp<VariableOp>(); }),
      "needs variables with a direction each, and gives two results for each value");
}

LogicalResult CustomOp::verifyRegions() {
  auto output = getBody()->empty() ? nullptr : dyn_cast<OutputOp>(getBody()->back());
  if (!output || getNumOperands() < getNumResults() + countSources() ||
      !llvm::equal(getValues().getTypes(), getResultTypes()) ||
      !llvm::equal(getSources().getTypes(), output.getOperandTypes()))
    return emitOpError("needs a value for each result, and a source for each output of its body");
  SmallVector<Type> taken(getResultTypes());
  llvm::append_range(taken, getResultTypes());
  llvm::append_range(taken, getOthers().getTypes());
  return require(*this, llvm::equal(taken, getBody()->getArgumentTypes()),
                 "needs a body that takes its results, their gradients and its other inputs");
}

LogicalResult BatchOp::verify() {
  if (!getVariable().getDefiningOp<VariableOp>() || rankOf(getVariable()) != 0 ||
      rankOf(getItems()) != 1 || elementOf(getItems()) != elementOf(getVariable()))
    return emitOpError("needs a scalar variable, and a list of items for it");
  auto isStacked = [&](Value value, Value result) {
    return rankOf(result) > 0 && shapeOf(result).front() == sizeOf(getItems()) &&
           shapeOf(result).drop_front() == shapeOf(value) && elementOf(result) == elementOf(value);
  };
  return require(*this, llvm::equal(getValues(), getResults(), isStacked),
                 "gives each value with one more axis, of the items");
}

LogicalResult IterateOp::verifyRegions() {
  mlir::Block &body = *getBody();
  auto next = body.empty() ? nullptr : dyn_cast<NextOp>(body.back());
  auto elements = llvm::map_to_vector(getInputs(), elementOf);
  if (!next || !llvm::equal(elements, body.getArgumentTypes()) || next.getValues().empty() ||
      !llvm::equal(next.getValues().getTypes(),
                   ArrayRef(elements).take_front(next.getValues().size())) ||
      elements.front() != elementOf(*this) || !elementOf(getEnter()).isInteger(1) ||
      getUniform().size() != elements.size())
    return emitOpError("needs a body that takes its inputs' elements, and gives the first of them");
  DenseSet<Value> varying;
  for (auto [argument, isUniform] : llvm::zip(body.getArguments(), getUniform()))
    if (!isUniform)
      varying.insert(argument);
  for (Operation &op : body.without_terminator()) {
    if (!isElementwise(&op))
      return op.emitOpError("is not elementwise");
    if (llvm::any_of(op.getOperands(), [&](Value operand) { return varying.contains(operand); }))
      varying.insert(op.getResult(0));
  }
  bool holds =
      !varying.contains(next.getAgain()) || llvm::is_contained(next.getValues(), next.getAgain());
  for (auto [value, isUniform] : llvm::zip(next.getValues(), getUniform()))
    holds = holds && !(isUniform && varying.contains(value));
  return require(*this, holds, "needs rounds that are the same for all elements");
}

LogicalResult KernelOp::verify() {
  auto areLimits = [&](std::optional<ArrayRef<int64_t>> limits, size_t axes) {
    return !limits || (limits->size() == axes && llvm::all_of(*limits, [&](int64_t input) {
                         return input == -1 || (0 <= input && input < getNumOperands() &&
                                                sizeOf(getOperand(input)) == 1 &&
                                                elementOf(getOperand(input)).isInteger(64));
                       }));
  };
  if (!areLimits(getLimits(), getExtents().size()) ||
      !llvm::all_of(getOps<ProductOp>(), [&](ProductOp product) {
        return areLimits(product.getLimits(), product.getShape().size());
      }))
    return emitOpError("needs an input of one int64, or -1, as the limit of each axis");
  for (ProductOp product : getOps<ProductOp>())
    if (failed(verifySides(product)))
      return failure();
  if (getExtents().empty() || getGroups() >= getExtents().size())
    return emitOpError("needs an axis of columns after its groups");
  DenseSet<uint64_t> written;
  for (Operation &op : *getBody()) {
    auto strides = op.getAttrOfType<mlir::DenseI64ArrayAttr>("strides");
    if (strides && strides.size() != std::ssize(getExtents()))
      return op.emitOpError("needs one stride per axis of the kernel");
    if (auto load = dyn_cast<LoadOp>(op); load && load.getInput() >= getNumOperands())
      return op.emitOpError("names no input of the kernel");
    if (auto store = dyn_cast<StoreOp>(op); store && (store.getOutput() >= getNumResults() ||
                                                      !written.insert(store.getOutput()).second))
      return op.emitOpError("must be the only store to a result of the kernel");
  }
  if (written.size() != getNumResults())
    return emitOpError("leaves a result unwritten");
  return verifyOrderOfWork(*this);
}

} // namespace oblea::ir
