#include "passes/specialize/Lengths.h"

namespace oblea::specializer {

using ir::MapKind;

Axes axesOf(Object &tensor) {
  Axes axes = llvm::map_to_vector<4>(tensor.shape(), Axis::fixed);
  for (auto [axis, length] : llvm::zip(axes, tensor.lengths))
    axis.length = length;
  return axes;
}

Shape boundsOf(ArrayRef<Axis> axes) {
  return Shape(llvm::map_range(axes, [](const Axis &axis) { return axis.bound; }));
}

Text textOf(ArrayRef<Axis> axes) {
  Text text{{"["}};
  for (const Axis &axis : axes) {
    text.pieces.back() += &axis == axes.begin() ? "" : ", ";
    text = text + (Lengths::isOpen(axis.length) ? Text{{"", ""}, {{axis.length, {}}}}
                                                : Text{{std::to_string(axis.bound)}});
  }
  return text + Text{{"]"}};
}

Operation *Lengths::place() const {
  SmallVector<Operation *> calls = callStack.calls();
  return calls.empty() ? callStack.frame->current : calls.front();
}

bool Lengths::mayOpen(const Abstract &length) {
  if (!isOpen(length) || mode.underContract || loops.closed.contains(place()))
    return false;
  return !length.isKnown() ||
         ((request.lengthsVary || request.isPadded) && ranges.isAtLeast(length, 2));
}

std::optional<int64_t> Lengths::boundOf(const Abstract &length, int64_t first) {
  constexpr int64_t longest = int64_t{1} << 40;
  std::optional<Range> range = ranges.rangeOf(length);
  if (!range || (!length.isKnown() && scalars.pin(range->holds, "") != 1))
    return std::nullopt;
  int64_t bound = first;
  while (bound < std::min(range->high.bits, longest))
    bound *= 4;
  bool holds =
      scalars.pin(ranges.apply(MapKind::Le, range->high, Abstract::constant(bound)), "") == 1;
  return holds ? std::optional(bound) : std::nullopt;
}

Axis Lengths::withinRoom(const Abstract &length) {
  Abstract room = Abstract::constant(request.room);
  request.usesRoom = true;
  checking.addCheck(scalars.compute(MapKind::Lt, {room, length}).node, ErrorCode::Limit,
                    {{"a length of ", " is more than this plan has room for"}, {{length, {}}}});
  Abstract fitting = scalars.compute(MapKind::Min, {length, room});
  ranges.assume(fitting.node, Abstract::constant(0), room, ranges.isSmall(room));
  return {fitting, request.room};
}

Axis Lengths::openSlice(const Abstract &length, int64_t most, int64_t others) {
  // Writes and gradients cost as much as the bound, and a row of a sparse matrix is short.
  if (!length.isKnown() && most > request.room && !ranges.isAtLeast(length, 0))
    return withinRoom(length);
  // The arena has room for the bound, so a slice of a huge tensor gets a closer one.
  constexpr int64_t fewestElements = 1 << 22;
  int64_t first = std::max<int64_t>(fewestElements / std::max<int64_t>(others, 1), 256);
  if (most > first)
    most = std::min(most, boundOf(length, first).value_or(most));
  if (!length.isKnown() && !ranges.isAtLeast(length, 0))
    ranges.assume(length.node, Abstract::constant(0), Abstract::constant(most),
                  ranges.isSmall(Abstract::constant(most)));
  return {length, std::max<int64_t>(most, 2)};
}

std::optional<Axis> Lengths::ofShape(const Abstract &length, Arguments shape) {
  if (!isOpen(length))
    return Axis::fixed(length.bits);
  if (!loops.closed.contains(place()))
    for (const Axis &axis : llvm::reverse(known))
      if (axis.length == length || (!length.isKnown() && ranges.areEqual(axis.length, length)))
        return axis;
  if (mayOpen(length) && ranges.isAtLeast(length, 0))
    if (std::optional<int64_t> bound = boundOf(length, 256))
      return Axis{length, *bound};
  if (mayOpen(length) && !length.isKnown()) {
    Abstract zero = Abstract::constant(0);
    auto shown =
        llvm::map_to_vector(shape, [](const Abstract &each) { return Axis{each, each.bits}; });
    checking.addCheck(scalars.compute(MapKind::Lt, {length, zero}).node, ErrorCode::Shape,
                      Text{{"shape "}} + textOf(shown) + Text{{" has a negative extent"}});
    return withinRoom(scalars.compute(MapKind::Max, {length, zero}));
  }
  std::optional<int64_t> extent = pin(length, "a shape");
  return extent ? std::optional(Axis::fixed(*extent)) : std::nullopt;
}

std::optional<int64_t> Lengths::pin(const Abstract &length, StringRef use) {
  loops.hasMetDataLength |= !length.isKnown();
  auto closed = loops.closed.empty() ? loops.closed.end() : loops.closed.find(place());
  if (length.isKnown() || closed == loops.closed.end())
    return scalars.pin(length, use, !mode.underContract);
  std::string user = closed->second ? "line " + std::to_string(closed->second) : "the result";
  return scalars.pin(length, (use + ", which " + user + " has to know,").str());
}

Abstract Lengths::wrap(Object &whole, ArrayRef<Abstract> lengths, Operation *opener) {
  constexpr size_t mostKnown = 16;
  Object *fitted = &whole;
  for (auto [axis, length] : llvm::enumerate(lengths)) {
    int64_t bound = whole.shape()[axis];
    if (!isOpen(length) && length.bits != bound)
      fitted = memory.window(*fitted, static_cast<int64_t>(axis), Abstract::constant(0),
                             std::clamp<int64_t>(length.bits, 0, bound));
    if (!isOpen(length))
      continue;
    llvm::erase_if(known, [&](const Axis &other) { return other.length == length; });
    known.push_back({length, bound});
  }
  if (known.size() > mostKnown)
    known.erase(known.begin(), known.end() - mostKnown);
  if (llvm::none_of(lengths, isOpen))
    return Abstract::reference(fitted);
  Object *open = memory.newView(*fitted, fitted->shape());
  open->lengths.assign(lengths.begin(), lengths.end());
  open->openedAt = opener ? opener : place();
  return Abstract::reference(open);
}

Abstract Lengths::wrap(Object &whole, ArrayRef<Axis> axes, Operation *opener) {
  return wrap(whole, llvm::map_to_vector(axes, [](const Axis &axis) { return axis.length; }),
              opener);
}

Result Lengths::choose(Value condition, Object &yes, Object &no) {
  if (!yes.isOpen() && !no.isOpen())
    return memory.chooseTensor(condition, yes, no);
  SmallVector<Abstract> lengths;
  for (auto [one, other] : llvm::zip(axesOf(yes), axesOf(no))) {
    if (ranges.areEqual(one.length, other.length))
      lengths.push_back(one.length);
    else if (one.length.isKnown() && other.length.isKnown())
      return std::nullopt;
    else
      lengths.push_back(
          scalars.compute(MapKind::Select, {Abstract::data(condition), one.length, other.length}));
  }
  return wrap(*memory.chooseTensor(condition, yes.whole(), no.whole()).object, lengths,
              (yes.isOpen() ? yes : no).openedAt);
}

void Lengths::openPadded(Operation *function, llvm::MutableArrayRef<Abstract> arguments) {
  int64_t next = std::ssize(arguments);
  for (Abstract &argument : arguments) {
    if (!argument.object || !argument.object->storage)
      continue;
    Axes axes = axesOf(*argument.object);
    for (Axis &axis : axes) {
      if (axis.bound > 1)
        axis.length = scalars.fetch({.opcode = rt::Opcode::Argument, .immediate = next},
                                    request.arguments[next]);
      ++next;
    }
    argument = wrap(*argument.object, axes, function);
  }
}

} // namespace oblea::specializer
