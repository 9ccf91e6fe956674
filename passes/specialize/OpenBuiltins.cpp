// The primitives on open tensors. Each gives the bits that it gives on a tensor of those lengths.
#include "passes/specialize/Calls.h"

#include "passes/dag/Lengths.h"
#include "passes/dag/Scatters.h"
#include "passes/specialize/Fitting.h"

namespace oblea::specializer {
namespace {

using ir::MapKind;
using ir::ReduceKind;

class OpenCall {
public:
  OpenCall(Specializer &s, Arguments arguments, Operation *place)
      : s(s), dag(s.dag), arguments(arguments), place(place) {}

  Result map(MapKind kind, const TypeInfo &type) {
    if (!checkDerivative(s, kind, type))
      return std::nullopt;
    SmallVector<Elements, 3> inputs;
    std::optional<Axes> axes = Axes();
    for (size_t number = 0; number < arguments.size(); ++number) {
      std::optional<Elements> input = elementsAt(number);
      if (!input)
        return std::nullopt;
      axes = broadcastAxes(s, *axes, input->axes, [&] {
        return Text{{"shapes "}} + textOf(*axes) + Text{{" and "}} + textOf(input->axes) +
               Text{{" do not broadcast together"}};
      });
      if (!axes)
        return std::nullopt;
      inputs.push_back(*input);
    }
    if (!hasRoom(*axes))
      return cannotStayOpen();
    SmallVector<Value, 3> nodes;
    for (const Elements &input : inputs)
      if (!nodes.emplace_back(conform(s, input, *axes).value_or(Value())))
        return std::nullopt;
    bool divides = kind == MapKind::Div || kind == MapKind::Rem;
    if (divides && !rt::isFloat(type.dtype) && ir::sizeOf(boundsOf(*axes)) != 0) {
      Value isZero = dag.map(MapKind::Eq, {nodes[1], dag.number(ir::elementOf(nodes[1]), 0)});
      Elements zeros{
          dag.broadcast(dag.cast(isZero, s.scalars.typeOf(DType::Int32)), boundsOf(*axes)), *axes};
      Value most =
          dag.reduce(ReduceKind::Max, zeros.node, 0, std::ssize(*axes), zeros.lengthNodes(s));
      s.checking.addCheck(
          dag.map(MapKind::Eq, {dag.reshape(most, {}), dag.number(ir::elementOf(most), 1)}),
          ErrorCode::Arithmetic, {{"integer division by zero"}});
    }
    return fresh({dag.map(kind, nodes, s.scalars.typeOf(type.dtype)), *axes});
  }

  Result reduce(ReduceKind kind) {
    std::optional<Elements> source = elementsAt(0);
    std::optional<int64_t> first = s.scalars.pin(arguments[1], "an axis");
    std::optional<int64_t> last = s.scalars.pin(arguments[2], "an axis");
    if (!source || !first || !last)
      return cannotStayOpen();
    // The gradient of a product halves the bound, and so has other bits than with pinned lengths.
    if (kind == ReduceKind::Prod && s.mode.gradientDepth && source->has(Abstract::Operand))
      return cannotStayOpen();
    Shape kept = boundsOf(source->axes);
    std::fill(kept.begin() + *first, kept.begin() + *last, 1);
    Value result =
        ir::sizeOf(source->node) == 0
            ? dag.broadcast(dag.number(ir::elementOf(source->node), kind == ReduceKind::Prod), kept)
            : reduceExactly(kind, *source, *first, *last);
    if (!result)
      return cannotStayOpen();
    Abstract isEmpty = Abstract::constant(
        llvm::is_contained(ir::shapeOf(source->node).slice(*first, *last - *first), 0),
        DType::Bool);
    for (const Axis &axis : ArrayRef(source->axes).slice(*first, *last - *first))
      if (!axis.length.isKnown() && !s.ranges.isAtLeast(axis.length, 1))
        isEmpty = s.scalars.compute(MapKind::Or, {isEmpty, is(axis, 0)}, DType::Bool);
    if (kind == ReduceKind::Mean)
      result =
          dag.select(s.scalars.nodeOf(isEmpty), dag.number(ir::elementOf(result), NAN), result);
    if (kind == ReduceKind::Min || kind == ReduceKind::Max)
      s.checking.addCheck(
          s.scalars.nodeOf(isEmpty), ErrorCode::Shape,
          Text{{kind == ReduceKind::Min ? "there is no smallest of no elements, in shape "
                                        : "there is no largest of no elements, in shape "}} +
              textOf(source->axes));
    std::fill(source->axes.begin() + *first, source->axes.begin() + *last, Axis::fixed(1));
    return fresh({result, source->axes});
  }

  Result matmul() {
    std::optional<Elements> lhs = elementsAt(0);
    std::optional<Elements> rhs = elementsAt(1);
    if (!lhs || !rhs || lhs->axes.empty() || rhs->axes.empty())
      return cannotStayOpen();
    Text message = Text{{"cannot multiply shapes "}} + textOf(lhs->axes) + Text{{" and "}} +
                   textOf(rhs->axes) + Text{{" as matrices"}};
    Axes left = lhs->axes;
    Axes right = rhs->axes;
    if (left.size() == 1)
      left.insert(left.begin(), Axis::fixed(1));
    if (right.size() == 1)
      right.push_back(Axis::fixed(1));
    std::optional<Axes> all = broadcastAxes(s, ArrayRef(left).drop_back(2),
                                            ArrayRef(right).drop_back(2), [&] { return message; });
    Axis k = left.back();
    const Axis &otherK = right[right.size() - 2];
    if (!all || (!s.ranges.areEqual(k.length, otherK.length) &&
                 !s.checking.checkLengths(s.scalars.compute(MapKind::Ne, {k.length, otherK.length}),
                                          ErrorCode::Shape, message)))
      return std::nullopt;
    if (Lengths::isOpen(k.length) && (!Lengths::isOpen(otherK.length) || otherK.bound < k.bound))
      k = otherK;
    auto stacked = [&](Value node, Axes own, size_t inner) -> Value {
      node = withBound(dag, dag.reshape(node, boundsOf(own)), inner, k.bound);
      own[inner] = k;
      Axes full = *all;
      llvm::append_range(full, ArrayRef(own).take_back(2));
      std::optional<Value> fitted = conform(s, {node, own}, full);
      return fitted ? dag.broadcast(*fitted, boundsOf(full)) : Value();
    };
    Value a = stacked(lhs->node, left, left.size() - 1);
    Value b = stacked(rhs->node, right, right.size() - 2);
    Axes shown = *all;
    all->append({left[left.size() - 2], right.back()});
    const Axis &m = left[left.size() - 2];
    bool mayGoSideBySide =
        ir::sizeOf(boundsOf(ArrayRef(left).drop_back(2))) == 1 && ir::sizeOf(boundsOf(shown)) > 1 &&
        goesSideBySide(m.bound, k.bound,
                       Lengths::isOpen(right.back().length) ? 1 : right.back().bound);
    // The plain call makes one matrix of such a stack, and its gradient one sum.
    bool mergesStack = s.mode.gradientDepth && !shown.empty() &&
                       (right.size() == 2 || mayGoSideBySide) &&
                       (lhs->has(Abstract::Operand) || rhs->has(Abstract::Operand));
    Value product =
        a && b && hasRoom(*all) && !mergesStack ? multiplyExactly(a, b, *all, k) : Value();
    if (product && mayGoSideBySide && (right.back().bound == 1 || mayBeOne(right.back())))
      product = multiplyColumns(a, b, *all, k, product);
    if (!product)
      return cannotStayOpen();
    if (lhs->axes.size() > 1)
      shown.push_back(m);
    if (rhs->axes.size() > 1)
      shown.push_back(right.back());
    return fresh({dag.reshape(product, boundsOf(shown)), shown});
  }

  Result assignTo() {
    Object *target = s.heap.deref(arguments[0]);
    std::optional<Elements> source = elementsAt(1);
    if (!target || !source)
      return std::nullopt;
    Elements into{{}, axesOf(*target)};
    auto message = [&] {
      return Text{{"cannot assign shape "}} + textOf(source->axes) + Text{{" to shape "}} +
             textOf(into.axes);
    };
    std::optional<Value> part = broadcastAxes(s, into.axes, source->axes, message, true)
                                    ? conform(s, *source, into.axes)
                                    : std::nullopt;
    if (!part)
      return std::nullopt;
    return assign(s, target->whole(), *part,
                  target->isOpen() ? isWithin(dag, target->shape(), into.lengthNodes(s)) : Value());
  }

  Result gather() {
    std::optional<Elements> source = elementsAt(0);
    std::optional<Elements> indices = elementsAt(1);
    std::optional<int64_t> along =
        source && indices ? axisOf(s, ir::shapeOf(source->node), arguments[2]) : std::nullopt;
    if (!along)
      return std::nullopt;
    for (auto [axis, wanted] : llvm::enumerate(indices->axes))
      if (std::cmp_not_equal(axis, *along))
        source->node = withBound(dag, source->node, static_cast<int64_t>(axis), wanted.bound);
    // Beyond their lengths, the indices may be anything.
    Value last = dag.index(source->axes[*along].bound - 1);
    Value inside =
        dag.map(MapKind::Max, {dag.map(MapKind::Min, {indices->node, last}), dag.index(0)});
    return fresh({dag.gather(source->node, *along, inside), indices->axes});
  }

  Result expandRuns() {
    std::optional<Elements> counts = elementsAt(0);
    std::optional<Elements> places = elementsAt(1);
    if (!counts || !places)
      return std::nullopt;
    Value within = fillBeyond(dag, counts->node, counts->lengthNodes(s));
    return fresh({runs(dag, within, places->axes.front().bound), places->axes});
  }

  /// A routine goes through the whole bound, which pays only where the lengths cannot be pinned.
  Result runWithLargestBeyond(ir::BuiltinOp op) {
    std::optional<Elements> source = elementsAt(0);
    if (!source || source->has(Abstract::Operand))
      return cannotStayOpen();
    Type element = ir::elementOf(source->node);
    Value latest =
        element.isInteger()
            ? dag.constant(ir::fromSlot(element, llvm::maxIntN(element.getIntOrFloatBitWidth())))
            : dag.number(element, NAN);
    Value keys = dag.select(isWithin(dag, ir::shapeOf(source->node), source->lengthNodes(s)),
                            source->node, latest);
    SmallVector<Abstract> whole(arguments);
    whole.front() = s.heap.newTensor(keys);
    Result result = builtin(s, op, whole);
    return result ? Result(s.lengths.wrap(*result->object, source->axes, place)) : std::nullopt;
  }

  Result copy(bool detaches) {
    std::optional<Elements> source = elementsAt(0);
    if (source && detaches && s.mode.gradientDepth)
      source->node = dag.detach(source->node);
    return source ? fresh(*source) : std::nullopt;
  }

  Result slope() {
    std::optional<Elements> value = elementsAt(0);
    if (!value || !s.mode.gradientDepth || ir::elementOf(value->node).isInteger())
      return value ? Result(arguments[0]) : std::nullopt;
    std::optional<Elements> source = elementsAt(1);
    Result given = s.interpreter.dispatch(ir::applySelector, arguments[2]);
    std::optional<Elements> slopes = given ? elementsOf(s, *given) : std::nullopt;
    std::optional<Value> fitted =
        source && slopes ? conform(s, *slopes, source->axes) : std::nullopt;
    if (!fitted || !ir::broadcastsTo(ir::shapeOf(value->node), ir::shapeOf(source->node)))
      return cannotStayOpen();
    return fresh(
        {dag.slope(value->node, fillBeyond(dag, source->node, source->lengthNodes(s)), *fitted),
         value->axes});
  }

private:
  std::optional<Elements> elementsAt(size_t position) {
    std::optional<Elements> elements = elementsOf(s, arguments[position]);
    largest = std::max(largest, elements ? ir::sizeOf(elements->node) : 0);
    return elements;
  }

  /// The product of two bounds can be far more than any call needs.
  bool hasRoom(ArrayRef<Axis> axes) const {
    constexpr int64_t roomy = 1 << 25;
    Shape bounds = boundsOf(axes);
    return rt::checkShape(dims(bounds)) && ir::sizeOf(bounds) <= std::max(roomy, 4 * largest);
  }

  Result fresh(const Elements &elements) {
    return s.lengths.wrap(*s.heap.newTensor(elements.node).object, elements.axes, place);
  }

  Abstract is(const Axis &axis, int64_t length) {
    return s.scalars.compute(MapKind::Eq, {axis.length, Abstract::constant(length)});
  }

  bool mayBeOne(const Axis &axis) {
    return !axis.length.isKnown() && !s.ranges.isAtLeast(axis.length, 2);
  }

  /// Under `Vmap` each item may have its own lengths, and is then masked.
  bool mayBeMasked(const Elements &elements) const {
    return s.mode.batchStart && elements.has(Abstract::Data);
  }

  bool mayBeHalves(Value factor) const {
    return ir::isHalf(ir::elementOf(factor)) ||
           (dag.origin.attributes && dag.origin.attributes.contains(ir::precisionName));
  }

  /// An axis of extent 1 does not count in the order of a sum. So if the last one may have that
  /// length, there is a second sum for it. Gives null if the bits would not be right.
  Value reduceExactly(ReduceKind kind, const Elements &source, int64_t first, int64_t last) {
    Value general = dag.reduce(kind, source.node, first, last, source.lengthNodes(s));
    if (general == source.node)
      return kind == ReduceKind::Prod ? general : withoutMinusZero(dag, general);
    if (ir::elementOf(general).isInteger() || kind == ReduceKind::Min || kind == ReduceKind::Max)
      return general;
    Shape bounds = boundsOf(source.axes);
    auto axes = llvm::seq(std::ssize(bounds));
    auto isReduced =
        llvm::map_to_vector(axes, [&](int64_t at) { return first <= at && at < last; });
    auto isData =
        llvm::map_to_vector(source.axes, [](const Axis &it) { return !it.length.isKnown(); });
    if (mayBeMasked(source) &&
        (kind == ReduceKind::Mean || !addsAlikeMasked(bounds, isData, isReduced)))
      return {};
    int64_t columns = std::ssize(bounds) - 1;
    while (bounds[columns] == 1)
      --columns;
    // One long row is cut into tiles, and each of several is not.
    auto rows = llvm::find_if(
        axes, [&](int64_t at) { return !isReduced[at] && mayBeOne(source.axes[at]); });
    if (isReduced[columns] && bounds[columns] > rt::elementsPerTile && rows != axes.end())
      general = unlessOne(kind, source, first, last, *rows, general);
    if (!general || first >= columns ||
        ir::sizeOf(ArrayRef(bounds).slice(first, std::min(last, columns) - first)) == 1 ||
        !mayBeOne(source.axes[columns]))
      return general;
    return unlessOne(kind, source, first, last, columns, general);
  }

  /// `general`, or the reduction without that axis if its length is 1.
  Value unlessOne(ReduceKind kind, const Elements &source, int64_t first, int64_t last,
                  int64_t axis, Value general) {
    Elements rest{withBound(dag, source.node, axis, 1), source.axes};
    rest.axes[axis] = Axis::fixed(1);
    Value special = reduceExactly(kind, rest, first, last);
    return special ? dag.select(is(source.axes[axis], 1).node, special, general) : Value();
  }

  /// The same for a product, whose axes are [..., m, n]. With one column it is a sum.
  Value multiplyExactly(Value lhs, Value rhs, Axes axes, const Axis &k) {
    Axis n = axes.back();
    Elements all{{}, axes};
    all.axes.push_back(k);
    Value general = dag.matmul(lhs, rhs, ir::Chained::None, {}, all.lengthNodes(s));
    if (ir::elementOf(general).isInteger() || k.bound <= 1)
      return withoutMinusZero(dag, general);
    bool isLong = k.bound > (n.bound == 1 ? rt::elementsPerTile : rt::productBlockLimit);
    if (isLong && mayBeMasked(all))
      return {};
    // Tensor cores go through the bounds, and cut a long sum by all of them.
    if (isLong && s.request.isForGpu && !s.loops.isLastResort && mayBeHalves(lhs))
      return {};
    // With one column there is the difference between one long row and several.
    auto *open = isLong && n.bound == 1
                     ? llvm::find_if(axes, [&](const Axis &it) { return mayBeOne(it); })
                     : &axes.back();
    if (open == axes.end() || !mayBeOne(*open))
      return general;
    Value isOne = is(std::exchange(*open, Axis::fixed(1)), 1).node;
    int64_t fromEnd = axes.end() - open;
    auto narrowed = [&](Value factor, int64_t inner) {
      int64_t axis = ir::rankOf(factor) - fromEnd;
      return axis < 0 || fromEnd == inner ? factor : withBound(dag, factor, axis, 1);
    };
    Value special = multiplyExactly(narrowed(lhs, 1), narrowed(rhs, 2), axes, k);
    return special ? dag.select(isOne, special, general) : Value();
  }

  /// Single columns that the plain call puts side by side are a product, and no longer sums.
  Value multiplyColumns(Value lhs, Value rhs, Axes axes, const Axis &k, Value apart) {
    auto reaches = [&](const Axis &axis, int64_t least) {
      return s.scalars.nodeOf(
          s.scalars.compute(MapKind::Le, {Abstract::constant(least), axis.length}));
    };
    Value merges = dag.truth(false);
    for (const Axis &axis : ArrayRef(axes).drop_back(2))
      merges = dag.map(MapKind::Or, {merges, reaches(axis, 2)});
    for (const Axis &axis : {axes[axes.size() - 2], k})
      merges = dag.map(MapKind::And, {merges, reaches(axis, sideBySideRatio)});
    int64_t last = std::ssize(axes) - 1;
    Value isOne = s.scalars.nodeOf(is(std::exchange(axes.back(), Axis::fixed(2)), 1));
    merges = dag.map(MapKind::And, {merges, isOne});
    Value twice =
        dag.broadcast(withBound(dag, rhs, last, 1), withExtent(ir::shapeOf(rhs), last, 2));
    Value merged = multiplyExactly(lhs, twice, axes, k);
    return merged ? dag.select(merges, withBound(dag, merged, last, 1), apart) : Value();
  }

  Specializer &s;
  DagBuilder &dag;
  Arguments arguments;
  Operation *place;
  /// Of the operands so far.
  int64_t largest = 0;
};

} // namespace

Result openBuiltin(Specializer &s, ir::BuiltinOp op, Arguments arguments, Operation *place) {
  OpenCall call(s, arguments, place);
  auto [family, name] = op.getBuiltin().split('.');
  if (family == "map")
    return call.map(ir::symbolizeMapKind(name).value(), s.program.typeOf(op.getResult().getType()));
  if (family == "reduce")
    return call.reduce(ir::symbolizeReduceKind(name).value());
  if (findViewPrimitive(op.getBuiltin()))
    return openView(s, op.getBuiltin(), arguments);
  if (family == "tensor")
    return tensorBuiltin(s, op, name, arguments);
  if (family != "prim")
    return cannotStayOpen();
  if (name == "matmul")
    return call.matmul();
  if (name == "assign")
    return call.assignTo();
  if (name == "gather")
    return call.gather();
  if (name == "runs")
    return call.expandRuns();
  if (const Primitive *known = findPrimitive(op.getBuiltin()); known && known->ignoresLargestAtEnd)
    return call.runWithLargestBeyond(op);
  if (name == "tensor" || name == "detach")
    return call.copy(name == "detach");
  if (name == "slope")
    return call.slope();
  if (name != "axis")
    return cannotStayOpen();
  std::optional<int64_t> axis = axisOf(s, arguments[0].object->shape(), arguments[1]);
  return axis ? Result(Abstract::constant(*axis)) : std::nullopt;
}

} // namespace oblea::specializer
