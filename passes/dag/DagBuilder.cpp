#include "passes/dag/DagBuilder.h"

#include "mlir/IR/IRMapping.h"
#include "passes/dag/Interfaces.h"
#include "passes/dag/Lengths.h"
#include "runtime/plan/Names.h"

namespace oblea {

using namespace ir;

std::optional<Shape> broadcastShapes(ArrayRef<int64_t> left, ArrayRef<int64_t> right) {
  if (left.size() < right.size())
    std::swap(left, right);
  Shape shape(left);
  for (auto [extent, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(right))) {
    if (extent != other && extent != 1 && other != 1)
      return std::nullopt;
    extent = extent == 1 ? other : extent;
  }
  return shape;
}

/// The scalar that `value` repeats, or null.
static Value repeatedScalar(Value value) {
  if (rankOf(value) != 0 && llvm::isa_and_present<BroadcastOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return rankOf(value) == 0 ? value : Value();
}

mlir::TypedAttr splatOf(Value value) {
  Value scalar = repeatedScalar(value);
  auto constant = scalar ? scalar.getDefiningOp<ConstantOp>() : nullptr;
  return constant ? cast<mlir::TypedAttr>(constant.getValueAttr()) : nullptr;
}

Origin Origin::with(StringRef name, mlir::Attribute value) const {
  mlir::NamedAttrList all(attributes);
  if (value)
    all.set(name, value);
  else
    all.erase(name);
  Origin changed(location);
  changed.attributes = all.getDictionary(location->getContext());
  return changed;
}

void eraseDeadNodes(mlir::Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.use_empty() && !isSink(&op))
      op.erase();
    else if (op.getNumRegions() != 0 && !isa<KernelOp, IterateOp>(op))
      for (mlir::Region &region : op.getRegions())
        eraseDeadNodes(region.front());
  }
  auto dag = dyn_cast<DagOp>(block.getParentOp());
  auto isDead = [](mlir::BlockArgument input) { return input.use_empty(); };
  if (!dag || llvm::none_of(block.getArguments(), isDead))
    return;
  SmallVector<mlir::Attribute> places;
  for (mlir::BlockArgument input : block.getArguments())
    if (!isDead(input))
      places.push_back(inputOf(input));
  block.eraseArguments(isDead);
  dag.setInputsAttr(mlir::ArrayAttr::get(dag.getContext(), places));
}

unsigned DagBuilder::SameNode::getHashValue(Operation *op) {
  return llvm::hash_combine(op->getName(), op->getResult(0).getType(), op->hashProperties(),
                            llvm::hash_combine_range(op->operand_begin(), op->operand_end()));
}

bool DagBuilder::SameNode::isEqual(Operation *left, Operation *right) {
  auto isMarker = [](Operation *op) { return op == getEmptyKey() || op == getTombstoneKey(); };
  if (left == right || isMarker(left) || isMarker(right))
    return left == right;
  // The precision of the others matters only to their derivatives.
  bool isRuledByPolicy = isa<MapOp, ReduceOp, MatmulOp>(left);
  return left->getName() == right->getName() &&
         left->getResult(0).getType() == right->getResult(0).getType() &&
         llvm::equal(left->getOperands(), right->getOperands()) &&
         (!isRuledByPolicy || precisionOf(left) == precisionOf(right)) &&
         (!isa<MatmulOp>(left) || markOf(left, halvesName) == markOf(right, halvesName)) &&
         (isa<ConstantOp>(left) || markOf(left, againName) == markOf(right, againName)) &&
         (!left->getPropertiesStorageSize() ||
          left->getName().compareOpProperties(left->getPropertiesStorage(),
                                              right->getPropertiesStorage()));
}

DagBuilder::DagBuilder(mlir::Block &block)
    : origin(block.getParentOp()->getLoc()), builder(mlir::OpBuilder::atBlockEnd(&block)) {
  for (Value argument : block.getArguments())
    nodes.try_emplace(keyOf(argument), nodes.size());
}

void DagBuilder::adopt(Operation *op) {
  if (isSink(op))
    return;
  if (origin.attributes)
    op->setDiscardableAttrs(origin.attributes);
  nodes.try_emplace(op, nodes.size());
}

Operation *DagBuilder::intern(Operation *op) {
  if (origin.attributes)
    op->setDiscardableAttrs(origin.attributes);
  auto [known, fresh] = distinct.insert(op);
  if (fresh)
    nodes.try_emplace(op, nodes.size());
  else
    op->erase();
  return *known;
}

Value DagBuilder::empty(ArrayRef<int64_t> shape, Type element) {
  return intern(BroadcastOp::create(builder, origin.location,
                                    mlir::RankedTensorType::get(shape, element),
                                    number(element, 0)))
      ->getResult(0);
}

Value DagBuilder::constant(mlir::TypedAttr number) {
  return add<ConstantOp>({}, number.getType(), mlir::Attribute(number));
}

Value DagBuilder::input(InputAttr place, ArrayRef<int64_t> shape, Type element) {
  if (sizeOf(shape) == 0)
    return empty(shape, element);
  inputs.push_back(place);
  Value value =
      builder.getBlock()->addArgument(mlir::RankedTensorType::get(shape, element), origin.location);
  nodes.try_emplace(keyOf(value), nodes.size());
  return value;
}

Value DagBuilder::argument(int64_t number, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides,
                           Type element, int64_t shares) {
  // The stride of an axis of extent 1 means nothing, and is not part of the signature.
  Shape rowMajor = rowMajorStrides(shape);
  Shape canonical = rowMajor;
  for (auto [stride, given, extent] : llvm::zip(canonical, strides, shape))
    stride = extent == 1 ? stride : given;
  if (canonical == rowMajor)
    canonical.clear();
  return input(InputAttr::get(context(), rt::wordFor(rt::Buffer::Argument), number, canonical,
                              shares == number ? -1 : shares, {}),
               shape, element);
}

std::optional<int64_t> DagBuilder::argumentNumberOf(Value value) const {
  auto given = dyn_cast<mlir::BlockArgument>(value);
  if (!given || given.getOwner() != builder.getBlock() || given.getArgNumber() >= inputs.size())
    return std::nullopt;
  auto place = mlir::cast<InputAttr>(inputs[given.getArgNumber()]);
  bool isArgument = rt::parseWord<rt::Buffer::Kind>(place.getKind()) == rt::Buffer::Argument;
  return isArgument ? std::optional(place.getWhere()) : std::nullopt;
}

Value DagBuilder::operand(int64_t slot, Type element) {
  return input(InputAttr::get(context(), rt::wordFor(rt::Buffer::Operand), slot, {}, -1, {}), {},
               element);
}

Value DagBuilder::table(ArrayRef<rt::Slot> items, ArrayRef<int64_t> shape, Type element) {
  rt::DType type = toDType(element);
  std::vector<char> bytes(items.size() * rt::byteSize(type));
  for (auto [index, bits] : llvm::enumerate(items))
    rt::storeScalar(type, &bytes[index * rt::byteSize(type)], bits);
  int64_t offset = std::exchange(tableBytes, tableBytes + rt::roundUp(std::ssize(bytes), 8));
  return input(InputAttr::get(context(), rt::wordFor(rt::Buffer::Constant), offset, {}, -1,
                              mlir::DenseArrayAttr::get(element, std::ssize(items), bytes)),
               shape, element);
}

Value DagBuilder::iota(ArrayRef<int64_t> shape) { return add<IotaOp>(shape, builder.getI64Type()); }

Value DagBuilder::coordinate(ArrayRef<int64_t> shape, int64_t axis) {
  return iota(withExtent(Shape(shape.size(), 1), axis, shape[axis]));
}

Value DagBuilder::map(MapKind kind, ArrayRef<Value> inputs, Type element) {
  if (kind != MapKind::Cast && kind != MapKind::Bitcast)
    element = isComparison(kind) ? builder.getI1Type() : elementOf(inputs.back());
  Shape shape;
  for (Value input : inputs)
    shape = broadcastShapes(shape, shapeOf(input)).value();
  if (sizeOf(shape) == 0)
    return empty(shape, element);
  SmallVector<Value, 3> operands;
  for (Value input : inputs) {
    Value scalar = repeatedScalar(input);
    operands.push_back(scalar ? scalar : broadcast(input, shape));
  }
  if (Value simpler = simplify(kind, operands, element))
    return broadcast(simpler, shape);
  bool onScalars = llvm::all_of(operands, [](Value operand) { return rankOf(operand) == 0; });
  return broadcast(
      add<MapOp>(onScalars ? Shape() : shape, element, kind, mlir::ValueRange(operands)), shape);
}

Value DagBuilder::broadcast(Value source, ArrayRef<int64_t> shape) {
  if (sizeOf(source) == sizeOf(shape))
    return reshape(source, shape);
  if (Value scalar = repeatedScalar(source))
    source = scalar;
  else if (auto inner = source.getDefiningOp<BroadcastOp>())
    source = inner.getSource();
  return add<BroadcastOp>(shape, elementOf(source), source);
}

Value DagBuilder::reshape(Value source, ArrayRef<int64_t> shape) {
  if (shapeOf(source) == shape)
    return source;
  if (Value scalar = repeatedScalar(source); scalar && sizeOf(shape) != 1)
    return add<BroadcastOp>(shape, elementOf(source), scalar);
  if (auto inner = source.getDefiningOp<ReshapeOp>())
    source = inner.getSource();
  return shapeOf(source) == shape ? source : add<ReshapeOp>(shape, elementOf(source), source);
}

Value DagBuilder::permute(Value source, ArrayRef<int64_t> order) {
  ArrayRef<int64_t> from = shapeOf(source);
  Shape shape(llvm::map_range(order, [&](int64_t axis) { return from[axis]; }));
  if (repeatedScalar(source) || llvm::is_sorted(Shape(llvm::make_filter_range(
                                    order, [&](int64_t axis) { return from[axis] != 1; }))))
    return reshape(source, shape);
  if (auto inner = source.getDefiningOp<PermuteOp>())
    return permute(inner.getSource(), Shape(llvm::map_range(order, [&](int64_t axis) {
                     return inner.getOrder()[axis];
                   })));
  return add<PermuteOp>(shape, elementOf(source), source, order);
}

Value DagBuilder::swapLastAxes(Value source) {
  Shape order = llvm::to_vector<6>(llvm::seq(rankOf(source)));
  std::swap(order.back(), order[order.size() - 2]);
  return permute(source, order);
}

Value DagBuilder::slice(Value source, int64_t axis, Value start, int64_t length) {
  Shape shape = withExtent(shapeOf(source), axis, length);
  if (shape == shapeOf(source))
    return source;
  if (Value scalar = repeatedScalar(source))
    return broadcast(scalar, shape);
  return add<SliceOp>(shape, elementOf(source), source, start, axis);
}

Value DagBuilder::pad(Value source, int64_t axis, Value start, int64_t length) {
  Shape shape = withExtent(shapeOf(source), axis, length);
  if (sizeOf(source) == 0)
    return zeros(shape, elementOf(source));
  return shape == shapeOf(source) ? source
                                  : add<PadOp>(shape, elementOf(source), source, start, axis);
}

Value DagBuilder::gather(Value source, int64_t axis, Value indices) {
  if (sizeOf(source) == 0)
    return zeros(shapeOf(indices), elementOf(source));
  return add<GatherOp>(shapeOf(indices), elementOf(source), source, indices, axis);
}

/// The type that reductions and routines work in: they know only the 32- and 64-bit types.
static Type workingType(Type element) {
  mlir::Builder types(element.getContext());
  if (element.getIntOrFloatBitWidth() >= 32)
    return element;
  return element.isInteger() ? Type(types.getI32Type()) : types.getF32Type();
}

Value DagBuilder::scatterAdd(Value source, int64_t axis, Value indices, int64_t length) {
  Shape shape = withExtent(shapeOf(source), axis, length);
  Type element = elementOf(source);
  if (sizeOf(source) == 0)
    return zeros(shape, element);
  Type working = workingType(element);
  return cast(add<ScatterAddOp>(shape, working, cast(source, working), indices, axis), element);
}

Value DagBuilder::scatter(Value base, Value source, int64_t axis, Value indices) {
  if (sizeOf(source) == 0)
    return base;
  return add<ScatterOp>(shapeOf(base), elementOf(base), base, source, indices, axis);
}

Value DagBuilder::scatterInto(Value base, Value source, int64_t axis, Value indices) {
  if (sizeOf(source) == 0)
    return base;
  Type working = workingType(elementOf(base));
  return cast(add<ScatterIntoOp>(shapeOf(base), working, cast(base, working), cast(source, working),
                                 indices, axis),
              elementOf(base));
}

Value DagBuilder::concat(ArrayRef<Value> pieces, int64_t axis) {
  SmallVector<Value> filled(
      llvm::make_filter_range(pieces, [](Value piece) { return sizeOf(piece) != 0; }));
  int64_t length = 0;
  for (Value piece : pieces)
    length += shapeOf(piece)[axis];
  if (filled.size() == 1)
    return filled.front();
  return add<ConcatOp>(withExtent(shapeOf(pieces[0]), axis, length), elementOf(pieces[0]),
                       mlir::ValueRange(filled), axis);
}

Value DagBuilder::scan(Value source, int64_t axis, bool reverse) {
  return add<ScanOp>(shapeOf(source), elementOf(source), source, axis, reverse);
}

Value DagBuilder::reduce(ReduceKind kind, Value source, int64_t first, int64_t last,
                         mlir::ValueRange lengths) {
  ArrayRef<int64_t> from = shapeOf(source);
  Type element = elementOf(source);
  Shape shape = reducedShape(from, first, last);
  if (sizeOf(source) == 0)
    return broadcast(number(element, kind == ReduceKind::Mean ? NAN : kind == ReduceKind::Prod),
                     shape);
  if (shape == from)
    return source;
  if (Type working = workingType(element); working != element)
    return cast(reduce(kind, cast(source, working), first, last, lengths), element);
  while (from[first] == 1)
    ++first;
  while (from[last - 1] == 1)
    --last;
  if (llvm::none_of(llvm::zip(lengths, from), [](auto axis) { return std::apply(isOpen, axis); }))
    lengths = {};
  if (classifyReduction(from, first, last))
    return add<ReduceOp>(shape, element, kind, source, first, last, SumOrder::Blocked, lengths);
  SmallVector<Value> rest(lengths);
  if (!rest.empty())
    rest[last - 1] = index(1);
  return reduce(kind, reduce(kind, source, last - 1, last, lengths), first, last - 1, rest);
}

Value DagBuilder::reduceToScalar(ReduceKind kind, Value source) {
  return reshape(reduce(kind, source, 0, rankOf(source)), {});
}

Value DagBuilder::sumTo(Value source, ArrayRef<int64_t> shape) {
  Type element = elementOf(source);
  Shape kept(rankOf(source) - shape.size(), 1);
  kept.append(shape.begin(), shape.end());
  if (kept == shapeOf(source))
    return reshape(source, shape);
  source = cast(source, workingType(element));
  // Each run of neighbouring axes is one reduction, the last run first.
  for (int64_t last = std::ssize(kept); last > 0;) {
    int64_t first = last;
    while (first > 0 && kept[first - 1] == 1)
      --first;
    source = reduce(ReduceKind::Sum, source, first, last);
    last = first - 1;
  }
  return cast(reshape(source, shape), element);
}

Value DagBuilder::matmul(Value lhs, Value rhs, Chained chained, Type element,
                         mlir::ValueRange lengths) {
  Shape shape = withExtent(shapeOf(lhs), rankOf(lhs) - 1, shapeOf(rhs).back());
  element = element ? element : elementOf(lhs);
  if (sizeOf(lhs) == 0 || sizeOf(rhs) == 0)
    return zeros(shape, element);
  if (isHalf(element)) {
    Type single = builder.getF32Type();
    lhs = castUnderViews(*this, lhs, single).first;
    rhs = castUnderViews(*this, rhs, single).first;
    Origin plain = std::exchange(origin, origin.with(halvesName, mlir::TypeAttr::get(element)));
    Value product = matmul(lhs, rhs, chained, single, lengths);
    origin = plain;
    return cast(product, element);
  }
  return element.isInteger()
             ? matmulBySums(lhs, rhs, Chained::None, lengths)
             : add<MatmulOp>(shape, element, lhs, rhs, SumOrder::Blocked, chained, lengths);
}

Value DagBuilder::matmulBySums(Value lhs, Value rhs, Chained chained, mlir::ValueRange lengths) {
  int64_t rank = rankOf(lhs);
  Shape left(shapeOf(lhs));
  Shape right(shapeOf(rhs));
  left.push_back(1);
  right.insert(right.end() - 2, 1);
  SmallVector<Value, 2> factors = {reshape(lhs, left), reshape(rhs, right)};
  if (chained == Chained::Right)
    std::swap(factors[0], factors[1]);
  Value products = map(chained == Chained::None   ? MapKind::Mul
                       : chained == Chained::Both ? MapKind::ChainBoth
                                                  : MapKind::Chain,
                       factors);
  SmallVector<Value> swapped(lengths);
  if (!swapped.empty())
    std::swap(swapped[rank - 1], swapped[rank]);
  return reshape(reduce(ReduceKind::Sum, products, rank - 1, rank, swapped),
                 withExtent(shapeOf(lhs), rank - 1, right.back()));
}

Value DagBuilder::variable(Value source) {
  return intern(VariableOp::create(builder, origin.location, source, nodes.size()))->getResult(0);
}

Value DagBuilder::detach(Value source, uint64_t depth) {
  return elementOf(source).isInteger() || splatOf(source)
             ? source
             : add<DetachOp>(shapeOf(source), elementOf(source), source, depth);
}

Value DagBuilder::slope(Value value, Value source, Value slope) {
  return add<SlopeOp>(shapeOf(value), elementOf(value), value, source,
                      broadcast(slope, shapeOf(source)));
}

mlir::ValueRange DagBuilder::gradient(Value value, ArrayRef<Value> variables, uint64_t depth) {
  return append<GradientOp>(mlir::ValueRange(variables).getTypes(), value, variables, depth)
      .getResults();
}

mlir::ValueRange DagBuilder::tangent(ArrayRef<Value> values, ArrayRef<Value> variables,
                                     ArrayRef<Value> directions, uint64_t depth) {
  SmallVector<Type> types(mlir::ValueRange(values).getTypes());
  llvm::append_range(types, mlir::ValueRange(values).getTypes());
  return append<TangentOp>(types, values, variables, directions, depth).getResults();
}

mlir::ValueRange DagBuilder::batch(Value variable, Value items, ArrayRef<Value> values) {
  auto types = llvm::map_to_vector(values, [&](Value value) -> Type {
    Shape shape(shapeOf(value));
    shape.insert(shape.begin(), sizeOf(items));
    return mlir::RankedTensorType::get(shape, elementOf(value));
  });
  return append<BatchOp>(types, variable, items, values).getResults();
}

void DagBuilder::output(ArrayRef<Value> values) {
  append<OutputOp>(values);
  if (!inputs.empty())
    llvm::cast<DagOp>(builder.getBlock()->getParentOp())
        .setInputsAttr(builder.getArrayAttr(inputs));
}

SmallVector<Value> DagBuilder::rebuild(Operation *op, ArrayRef<Value> operands, Origin from) {
  origin = from;
  if (auto elementwise = dyn_cast<MapOp>(op))
    return {map(elementwise.getKind(), operands, elementOf(elementwise))};
  if (auto view = dyn_cast<ReshapeOp>(op))
    return {reshape(operands[0], shapeOf(view))};
  if (auto view = dyn_cast<BroadcastOp>(op))
    return {broadcast(operands[0], shapeOf(view))};
  if (isa<VariableOp>(op))
    return {variable(operands[0])};
  Operation *copy = builder.insert(op->cloneWithoutRegions());
  copy->setOperands(operands);
  for (auto [own, old] : llvm::zip(copy->getRegions(), op->getRegions())) {
    mlir::IRMapping mapping;
    old.cloneInto(&own, mapping);
  }
  // A view has the type of what it looks at.
  if (op->hasTrait<trait::IsView>())
    copy->getResult(0).setType(
        mlir::RankedTensorType::get(shapeOf(op->getResult(0)), elementOf(operands[0])));
  if (copy->getNumResults() == 1 && copy->getNumRegions() == 0 && copy->isRegistered())
    copy = intern(copy);
  else
    adopt(copy);
  return copy->getResults();
}

} // namespace oblea
