// Subscripts. Those of a tensor become the library's views and element accesses. Where an index is
// a tensor, stdlib/lang/Subscript.oblea does the rest.
//
//   m[1:, null, i]     =>     m.slice(0, 1, MAX).expandDims(1).index(2, i)
#include "frontend/check/Body.h"

namespace oblea::check {

using ir::MapKind;

static bool isTensor(Type type) { return llvm::isa_and_present<ir::HandleType>(type); }
static Type elementTypeOf(Value tensor) {
  return cast<ir::HandleType>(tensor.getType()).getElement();
}
static bool isMask(Value index) {
  return index && isTensor(index.getType()) && isBoolean(elementTypeOf(index));
}

Operand Body::subscript(const Node &node) {
  Value holder = force(check(node[0]));
  if (holder && isTensor(holder.getType())) {
    std::optional<Selection> picked = selection(node, holder);
    return picked ? readSelection(node, *picked) : Operand();
  }
  std::optional<Place> found = item(node, holder);
  return found ? load(*found, node) : Operand();
}

std::optional<Body::Place> Body::item(const Node &node, Value holder) {
  auto refuse = [&](const Node &at, const Twine &message, StringRef advice = "") {
    typeError(at, message, advice);
    return std::nullopt;
  };
  if (!holder)
    return std::nullopt;
  auto array = dyn_cast<ir::ArrayType>(holder.getType());
  SmallVector<Type> items = program.itemsOfTuple(holder.getType());
  if (!array && items.empty())
    return refuse(node,
                  "only an array, a tensor or a tuple takes [], not " + ir::spell(holder.getType()),
                  node[0].is(node.kind) ? "a tensor takes all its indices at once: m[i, j]" : "");
  if (node.size() != 2 || node[1].is(Kind::Slice) || node[1].is(Kind::Ellipsis))
    return refuse(node, ir::spell(holder.getType()) + " takes one index",
                  array ? "write a[i][j], or make a tensor of it with Tensor.of" : "");
  if (array) {
    Value index = checkAs(node[1], builder.getI64Type());
    return index ? std::optional(Place{.type = array.getItem(), .object = holder, .index = index})
                 : std::nullopt;
  }
  Operand index = check(node[1]);
  if (index.failed())
    return std::nullopt;
  int64_t at = index.number.asInt64 + (index.number.asInt64 < 0 ? std::ssize(items) : 0);
  if (index.form != Operand::Literal || index.number.isReal || at < 0 || at >= std::ssize(items))
    return refuse(node[1], "the index of this tuple must be written as a number from 0 to " +
                               Twine(items.size() - 1));
  return Place{.type = items[at], .object = holder, .field = static_cast<uint64_t>(at)};
}

Value Body::position(const Node &node) {
  Type index = builder.getI64Type();
  Operand given = check(node, index);
  if (given.form == Operand::List && given.parts.empty())
    given = Operand::of(node, convert(given, ir::ArrayType::get(&program.context, index)));
  if (llvm::isa_and_present<ir::ArrayType>(naturalType(given)))
    given = callLibrary(node, "Tensor", "of", {given});
  if (given.failed())
    return {};
  if (conversionCost(given, index) >= 0)
    return convert(std::move(given), index);
  if (isTensor(naturalType(given)) &&
      cast<ir::HandleType>(naturalType(given)).getElement().isInteger())
    return force(std::move(given));
  typeError(node, "an index is an integer, a slice, or a tensor of integers or booleans, not " +
                      describe(given));
  return {};
}

Value Body::slice(const Node &node, Value tensor, Value axis) {
  using Limits = std::numeric_limits<int64_t>;
  Type index = builder.getI64Type();
  std::array<Value, 3> bounds;
  for (auto [bound, written] : llvm::zip(bounds, node)) {
    bound = written ? checkAs(written, index) : Value();
    if (written && !bound)
      return {};
  }
  auto [start, stop, step] = bounds;
  if (!start && !stop)
    return step ? builtin(node, "tensor.stride", tensor.getType(), {tensor, axis, step}) : tensor;
  if (!step)
    return builtin(node, "tensor.slice", tensor.getType(),
                   {tensor, axis, start ? start : integer(node, 0),
                    stop ? stop : integer(node, Limits::max())});
  Value isBackwards = map(node, MapKind::Lt, builder.getI1Type(), {step, integer(node, 0)});
  auto orEnd = [&](Value bound, int64_t backwards, int64_t forwards) {
    return Operand::of(
        node, bound ? bound
                    : map(node, MapKind::Select, index,
                          {isBackwards, integer(node, backwards), integer(node, forwards)}));
  };
  return callLibrary(node, "Tensor", "slice",
                     {Operand::of(node, tensor), Operand::of(node, axis),
                      orEnd(start, Limits::max(), 0), orEnd(stop, Limits::min(), Limits::max()),
                      Operand::of(node, step)})
      .value;
}

std::optional<Body::Selection> Body::selection(const Node &node, Value tensor) {
  ArrayRef<Node> indices(node.begin() + 1, node.end());
  auto isEllipsis = [](const Node &index) { return index.is(Kind::Ellipsis); };
  auto isPosition = [&](const Node &index) {
    return !isEllipsis(index) && !index.is(Kind::Slice) && !index.is(Kind::Null);
  };
  if (llvm::count_if(indices, isEllipsis) > 1) {
    typeError(node, "a subscript has at most one '...'");
    return std::nullopt;
  }
  SmallVector<Value> positions;
  bool isComplete = true;
  for (const Node &index : indices) {
    positions.push_back(isPosition(index) ? position(index) : Value());
    isComplete = isComplete && (positions.back() || !isPosition(index));
  }
  if (!isComplete)
    return std::nullopt;
  if (llvm::all_of(positions, [](Value index) { return index && !isTensor(index.getType()); }))
    return Selection{.view = tensor, .element = positions};

  Type number = builder.getI64Type();
  auto plus = [&](Value left, Value right) {
    return map(node, MapKind::Add, number, {left, right});
  };
  auto rankOf = [&](Value of) {
    return map(node, MapKind::Cast, number, builtin(node, "tensor.rank", builder.getI32Type(), of));
  };
  // How many axes the indices from each one on name.
  SmallVector<Value> named(indices.size() + 1, integer(node, 0));
  SmallVector<Value> spans(indices.size());
  for (size_t i = indices.size(); i-- > 0;) {
    spans[i] = isMask(positions[i]) ? rankOf(positions[i])
                                    : integer(node, positions[i] || indices[i].is(Kind::Slice));
    named[i] = plus(named[i + 1], spans[i]);
  }
  if (indices.size() > 1 || !indices[0].is(Kind::Slice) || !(indices[0][0] || indices[0][1]))
    builtin(node, "tensor.checkRank", builder.getNoneType(), {tensor, named[0]});

  // As in NumPy, the axes of the index tensors come first if other indices stand between them.
  auto isGiven = [](Value index) { return static_cast<bool>(index); };
  bool areApart = !std::all_of(llvm::find_if(positions, isGiven),
                               std::max(llvm::find_if(positions, isGiven),
                                        llvm::find_if(llvm::reverse(positions), isGiven).base()),
                               isGiven);
  bool isOneMask =
      llvm::count_if(positions, [](Value index) { return index && isTensor(index.getType()); }) ==
          1 &&
      llvm::any_of(positions, isMask);
  auto call = [&](StringRef name, ArrayRef<Value> values) {
    std::vector<Operand> arguments;
    for (Value value : values)
      arguments.push_back(Operand::of(node, value));
    return callLibrary(node, "Subscript", name, std::move(arguments)).value;
  };
  Selection picked{.view = tensor};
  Value axis = integer(node, 0);
  bool isChecked = false;
  for (auto [i, index] : llvm::enumerate(indices)) {
    Value at = positions[i];
    if (isEllipsis(index)) {
      axis = i + 1 == indices.size()
                 ? axis
                 : map(node, MapKind::Sub, number, {rankOf(picked.view), named[i + 1]});
      continue;
    }
    if (at && !isTensor(at.getType())) {
      picked.view = builtin(node, "tensor.index", tensor.getType(), {picked.view, axis, at});
      continue;
    }
    if (!at) {
      picked.view = index.is(Kind::Null)
                        ? builtin(node, "tensor.expandDims", tensor.getType(), {picked.view, axis})
                        : slice(index, picked.view, axis);
      if (!picked.view)
        return std::nullopt;
      axis = plus(axis, integer(node, 1));
      continue;
    }
    if (!picked.axis) {
      picked.axis = areApart ? integer(node, 0) : axis;
      picked.count = integer(node, 0);
    }
    Value place = plus(picked.axis, picked.count);
    if (areApart)
      picked.view = call("move", {picked.view, axis, spans[i], place});
    if (isOneMask) {
      picked.mask = at;
    } else if (!picked.positions) {
      picked.positions = isMask(at) ? call("within", {at, picked.view, place}) : at;
      isChecked = isMask(at);
    } else {
      if (!std::exchange(isChecked, true))
        picked.positions = call("within", {picked.positions, picked.view, picked.axis});
      picked.positions = call("after", {picked.positions, at, picked.view, place});
    }
    picked.count = plus(picked.count, spans[i]);
    axis = plus(axis, spans[i]);
  }
  return picked;
}

Operand Body::readSelection(const Node &at, const Selection &picked) {
  auto of = [&](Value value) { return Operand::of(at, value); };
  if (!picked.element.empty()) {
    SmallVector<Value> arguments = {picked.view};
    arguments.append(picked.element);
    return of(builtin(at, "tensor.get", elementTypeOf(picked.view), arguments));
  }
  if (!picked.axis)
    return of(picked.view);
  Operand positions = picked.mask ? callLibrary(at, "Subscript", "within",
                                                {of(picked.mask), of(picked.view), of(picked.axis)})
                                  : of(picked.positions);
  return callLibrary(at, "Subscript", "take",
                     {of(picked.view), positions, of(picked.axis), of(picked.count)});
}

Operand Body::writeSelection(const Node &node, const Node &target, Selection picked,
                             Operand value) {
  auto of = [&](Value known) { return Operand::of(target, known); };
  StringRef op = node.is(Kind::Step) ? node.text.substr(1) : node.text;
  Type element = elementTypeOf(picked.view);
  if (value.form == Operand::List || llvm::isa_and_present<ir::ArrayType>(naturalType(value))) {
    std::vector<Operand> arguments = {value};
    auto match = resolveCall(*value.node, program.findMethods(program.coreClass("Tensor"), "of"),
                             element, arguments, {});
    value = match ? emitCall(*value.node, *match, std::move(arguments), nullptr) : Operand();
  }
  if (value.failed())
    return {};
  bool takesTensor = isTensor(naturalType(value));
  if (!picked.element.empty() && !takesTensor) {
    Operand before = op.empty() ? Operand() : readSelection(target, picked);
    Value stored = convert(op.empty() ? value : combine(node, op, before, value, element), element);
    if (!stored)
      return {};
    SmallVector<Value> arguments = {picked.view};
    arguments.append(picked.element);
    arguments.push_back(stored);
    emit<ir::BuiltinOp>(target, Type(), "tensor.set", arguments,
                        builder.getStringAttr("setting an element"));
    return node.has(ast::Postfix) ? before : Operand::of(node, stored);
  }
  // An element takes a tensor of rank 0, such as the product of two vectors, through a view.
  if (!picked.element.empty())
    readSelection(target, picked);
  for (Value index : std::exchange(picked.element, {}))
    picked.view = builtin(target, "tensor.index", picked.view.getType(),
                          {picked.view, integer(target, 0), index});

  // With one scalar for all that a mask picks, nothing has to know how many those are.
  bool blends = picked.mask && !takesTensor;
  bool adds = picked.positions && (op == "+" || op == "-");
  if (!op.empty() && !adds)
    value = combine(node, op, blends ? of(picked.view) : readSelection(target, picked), value);
  const Node &source = value.failed() ? node : *value.node;
  bool isWhole = isTensor(naturalType(value));
  value = Operand::of(source, convert(std::move(value), isWhole ? picked.view.getType() : element));
  if (!picked.axis)
    return callLibrary(node, "Tensor", "assign", {of(picked.view), value});
  if (picked.mask)
    return callLibrary(node, "Subscript", blends ? "blend" : "fill",
                       {of(picked.view), of(picked.mask), of(picked.axis), value});
  return callLibrary(
      node, "Subscript",
      !adds       ? "put"
      : op == "+" ? "add"
                  : "subtract",
      {of(picked.view), of(picked.positions), of(picked.axis), of(picked.count), value});
}

} // namespace oblea::check
