// The routines of a GPU: their kernels, and how each is launched. None uses an atomic, so each has
// one result. As in Lower.h, a kernel's comment names its entries and their parameters.
#include "passes/gpu/LaunchList.h"
#include "passes/gpu/ThreadBuilder.h"

namespace oblea::gpu {
namespace {

using ir::MapKind;
using rt::divideUp;

/// One line of an outer x extent x inner tensor.
struct Line {
  ThreadBuilder &code;
  Type element;
  Value first;
  Value inner;

  /// `at` holds the coordinates on the outer and the inner axis, first and last.
  Line(ThreadBuilder &code, Value tensor, Type element, ArrayRef<Value> at, Value extent,
       Value inner)
      : code(code), element(element),
        first(code.address(tensor, element,
                           code.add(code.product({at.front(), extent, inner}), at.back()))),
        inner(inner) {}

  Value address(Value i) const { return code.address(first, element, code.mul(i, inner)); }
  Value get(Value i) const { return code.load(address(i), element); }
  void set(Value i, Value value) const { code.store(address(i), element, value); }
};

Type wideOf(Type element) {
  mlir::Builder types(element.getContext());
  return element.isInteger() ? Type(types.getI64Type()) : types.getF64Type();
}

/// A wide sum and what rounding took from it, which matters for float64 alone.
struct RunningSum {
  ThreadBuilder &code;
  Type element;
  Type wide = wideOf(element);

  Value apply(MapKind kind, mlir::ValueRange inputs) const {
    return code.apply(kind, wide, ir::isComparison(kind) ? code.builder.getI1Type() : wide, inputs);
  }
  Values start() const { return Values(2, code.number(ir::numberAttr(wide, 0))); }
  Value get(const Values &state) const { return apply(MapKind::Add, state); }

  Values add(const Values &state, Value value) const {
    Value sum = apply(MapKind::Add, {state[0], value});
    if (!element.isF64())
      return {sum, state[1]};
    Value first = apply(MapKind::Abs, value);
    Value ordered = apply(MapKind::Le, {first, apply(MapKind::Abs, state[0])});
    Value larger = code.select(ordered, state[0], value);
    Value smaller = code.select(ordered, value, state[0]);
    Value lost = apply(MapKind::Add, {apply(MapKind::Sub, {larger, sum}), smaller});
    Value infinity = code.number(ir::numberAttr(wide, INFINITY));
    Value finite = apply(MapKind::Lt, {apply(MapKind::Abs, sum), infinity});
    return {sum, code.select(finite, apply(MapKind::Add, {state[1], lost}), state[1])};
  }
};

/// A thread walks one chunk of a line: to sum it, or with the sums of the chunks before it.
void emitScan(Type element, bool writes, Operation *module) {
  ThreadBuilder code(module, writes ? "scan" : "chunks");
  Value source = code.nextPointer();
  Value target = code.nextPointer();
  Value partials = code.nextPointer();
  Value outer = code.nextInteger();
  Value extent = code.nextInteger();
  Value inner = code.nextInteger();
  Value length = code.nextInteger();
  Value backwards = code.nextScalar(code.builder.getI1Type());
  RunningSum sum{code, element};
  Values counts = {outer, code.divideUp(extent, length), inner};
  code.forEachThread(code.product(counts), [&](Value number) {
    Values at = code.unravel(number, counts);
    Line from(code, source, element, at, extent, inner);
    Line to(code, target, element, at, extent, inner);
    Line chunks(code, partials, sum.wide, at, counts[1], inner);
    Values state = sum.start();
    if (writes)
      state = code.loop(code.integer(0), at[1], 1, state, [&](Value chunk, const Values &sofar) {
        return sum.add(sofar, chunks.get(chunk));
      });
    Value begin = code.mul(at[1], length);
    state = code.loop(begin, code.min(code.add(begin, length), extent), 1, state,
                      [&](Value step, const Values &sofar) {
                        Value i = code.select(
                            backwards, code.sub(code.sub(extent, code.integer(1)), step), step);
                        Values next = sum.add(sofar, code.convert(from.get(i), element, sum.wide));
                        if (writes)
                          to.set(i, code.convert(sum.get(next), sum.wide, element));
                        return next;
                      });
    if (!writes)
      chunks.set(at[1], sum.get(state));
  });
}

/// `chunks` and `scan`: source, target, the chunks' sums, outer, extent, inner, the length of a
/// chunk, and whether to run backwards.
void lowerScan(Type element, Operation *module) {
  emitScan(element, false, module);
  emitScan(element, true, module);
}

/// Merges neighbouring runs: each element finds by bisection how many of the other run go before
/// it.
/// `merge`: keys, the order so far, the next order, outer, extent, inner, and the logarithm of the
/// length of the runs that are in order. With runs of one, the order so far is not read.
void lowerArgsort(Type element, Operation *module) {
  ThreadBuilder code(module, "merge");
  Type index = code.builder.getI64Type();
  Type truth = code.builder.getI1Type();
  Value source = code.nextPointer();
  Value before = code.nextPointer();
  Value after = code.nextPointer();
  Values counts = {code.nextInteger(), code.nextInteger(), code.nextInteger()};
  Value level = code.nextInteger();
  Value extent = counts[1];
  Value one = code.integer(1);
  Value length = code.apply(MapKind::Shl, index, index, {one, level});
  // NaNs go last.
  auto precedes = [&](Value a, Value b) {
    Value smaller = code.apply(MapKind::Lt, element, truth, {a, b});
    Value isNumber = code.apply(MapKind::Eq, element, truth, {a, a});
    return code.select(code.apply(MapKind::Ne, element, truth, {b, b}), isNumber, smaller);
  };
  code.forEachThread(code.product(counts), [&](Value number) {
    Values at = code.unravel(number, counts);
    Line keys(code, source, element, at, extent, counts[2]);
    Line order(code, before, index, at, extent, counts[2]);
    auto originOf = [&](Value i) {
      return code.choose(
          code.equal(length, one), [&] { return Values{i}; },
          [&] { return Values{order.get(i)}; })[0];
    };
    Value origin = originOf(at[1]);
    Value key = keys.get(origin);
    Value ownRun = code.both(at[1], code.sub(code.integer(0), length));
    Value otherRun = code.apply(MapKind::Xor, index, index, {ownRun, length});
    Value isLater = code.less(otherRun, ownRun);
    Value available = code.min(code.sub(extent, otherRun), length);
    Values found = code.loop(
        code.integer(0), code.add(level, one), 1, code.integer(0),
        [&](Value halvings, Values sofar) {
          Value tried = code.add(sofar[0], code.shiftRight(length, halvings));
          return code.choose(
              code.less(available, tried), [&] { return sofar; },
              [&] {
                Value other = keys.get(originOf(code.sub(code.add(otherRun, tried), one)));
                // Of equal keys, those of the earlier run go first.
                Value yields = code.negate(precedes(key, other));
                return Values{code.select(code.select(isLater, yields, precedes(other, key)), tried,
                                          sofar[0])};
              });
        });
    Value place = code.add(code.add(code.min(ownRun, otherRun), code.sub(at[1], ownRun)), found[0]);
    Line(code, after, index, at, extent, counts[2]).set(place, origin);
  });
}

/// Several threads read a line's indices, and each adds, in order, to the elements that are its
/// own.
/// `scatter`: source, indices, target, wide sums, outer, the source's and the target's extent,
/// inner, and the power of two of threads that share a line.
void lowerScatterAdd(Type element, Operation *module) {
  ThreadBuilder code(module, "scatter");
  Type wide = wideOf(element);
  Value source = code.nextPointer();
  Value indices = code.nextPointer();
  Value target = code.nextPointer();
  Value scratch = code.nextPointer();
  Value outer = code.nextInteger();
  Value count = code.nextInteger();
  Value extent = code.nextInteger();
  Value inner = code.nextInteger();
  Value sharers = code.nextInteger();
  Values counts = {outer, sharers, inner};
  code.forEachThread(code.product(counts), [&](Value number) {
    Values at = code.unravel(number, counts);
    Line values(code, source, element, at, count, inner);
    Line places(code, indices, code.builder.getI64Type(), at, count, inner);
    Line sums(code, scratch, wide, at, extent, inner);
    Line results(code, target, element, at, extent, inner);
    code.repeat(at[1], extent, sharers,
                [&](Value i) { sums.set(i, code.number(ir::numberAttr(wide, 0))); });
    code.repeat(code.integer(0), count, code.integer(1), [&](Value i) {
      Value place = places.get(i);
      code.branch(code.equal(code.both(place, code.sub(sharers, code.integer(1))), at[1]), [&] {
        Value value = code.convert(values.get(i), element, wide);
        sums.set(place, code.apply(MapKind::Add, wide, wide, {sums.get(place), value}));
      });
    });
    code.repeat(at[1], extent, sharers,
                [&](Value i) { results.set(i, code.convert(sums.get(i), wide, element)); });
  });
}

void addConcat(LaunchList &list, const rt::RoutineStep &concat) {
  size_t pieces = concat.extents.size() - 1;
  for (int64_t piece = 0, offset = 0; std::cmp_less(piece, pieces); ++piece) {
    int64_t length = concat.extents[piece] * concat.inner;
    list.addCopy(concat.type, list.addressOf(piece),
                 list.addressOf(pieces, offset * rt::byteSize(concat.type)), {concat.outer, length},
                 {concat.extents.back() * concat.inner, 1});
    offset += length;
  }
}

template <bool Backwards> void addScan(LaunchList &list, const rt::RoutineStep &scan) {
  // A few long lines are cut into chunks, so that there are threads enough.
  int64_t lines = scan.outer * scan.inner;
  int64_t extent = scan.extents[0];
  int64_t length = lines >= 8192 ? extent : std::max<int64_t>(256, divideUp(extent, 1024));
  int64_t chunks = divideUp(extent, length);
  Arguments arguments = {list.addressOf(0), list.addressOf(1),
                         list.scratch(chunks > 1 ? lines * chunks * 8 : 0)};
  append(arguments, {scan.outer, extent, scan.inner, length, Backwards});
  Module module = list.compile("scan", scan.type, lowerScan);
  if (chunks > 1)
    list.launchThreads(module, "chunks", lines * chunks, arguments);
  list.launchThreads(module, "scan", lines * chunks, arguments);
}

void addArgsort(LaunchList &list, const rt::RoutineStep &sort) {
  int64_t size = sort.outer * sort.extents[0] * sort.inner;
  int64_t levels = std::max<int64_t>(llvm::Log2_64_Ceil(sort.extents[0]), 1);
  Argument keys = list.addressOf(0);
  // The two take turns, so that the last level writes the result.
  std::array<Argument, 2> orders = {list.addressOf(1), list.scratch(levels > 1 ? size * 8 : 0)};
  for (int64_t level = 0; level < levels; ++level) {
    Arguments arguments = {keys, orders[(levels - level) % 2], orders[(levels - level - 1) % 2]};
    append(arguments, {sort.outer, sort.extents[0], sort.inner, level});
    list.launchThreads(list.compile("argsort", sort.type, lowerArgsort), "merge", size, arguments);
  }
}

void addScatter(LaunchList &list, const rt::RoutineStep &scatter) {
  int64_t lines = scatter.outer * scatter.inner;
  int64_t extent = scatter.extents[2];
  auto sharers = static_cast<int64_t>(
      llvm::bit_floor<uint64_t>(std::clamp<int64_t>(std::min(65536 / lines, extent), 1, 32)));
  Arguments arguments = {list.addressOf(0), list.addressOf(1), list.addressOf(2),
                         list.scratch(lines * extent * 8)};
  append(arguments, {scatter.outer, scatter.extents[0], extent, scatter.inner, sharers});
  list.launchThreads(list.compile("scatter", scatter.type, lowerScatterAdd), "scatter",
                     lines * sharers, arguments);
}

/// `keep`: base, result and size. It copies the one to the other, unless they are the same memory.
/// `update`: part, result; then for each axis the part's extent, the result's stride, and the
/// address of the start, or 0.
void lowerUpdate(Type element, int64_t rank, Operation *module) {
  {
    ThreadBuilder code(module, "keep");
    Value base = code.nextInteger();
    Value result = code.nextInteger();
    Value size = code.select(code.equal(base, result), code.integer(0), code.nextInteger());
    code.forEachThread(size, [&](Value number) {
      code.store(code.address(code.globalPointer(result), element, number), element,
                 code.load(code.address(code.globalPointer(base), element, number), element));
    });
  }
  ThreadBuilder code(module, "update");
  Value part = code.nextPointer();
  Value corner = code.nextPointer();
  Values extents;
  Values strides;
  for (int64_t axis = 0; axis < rank; ++axis) {
    extents.push_back(code.nextInteger());
    strides.push_back(code.nextInteger());
    Value place = code.nextInteger();
    Value start = code.load(code.globalPointer(place), place.getType(), 0,
                            code.negate(code.equal(place, code.integer(0))));
    corner = code.address(corner, element, code.mul(start, strides.back()));
  }
  code.forEachThread(code.product(extents), [&](Value number) {
    Value place = corner;
    for (auto [position, stride] : llvm::zip(code.unravel(number, extents), strides))
      place = code.address(place, element, code.mul(position, stride));
    code.store(place, element, code.load(code.address(part, element, number), element));
  });
}

void addUpdate(LaunchList &list, const rt::RoutineStep &update) {
  int64_t rank = std::ssize(update.extents) / 2;
  ArrayRef<int64_t> whole = ArrayRef(update.extents).take_front(rank);
  ArrayRef<int64_t> part = ArrayRef(update.extents).drop_front(rank);
  Module module =
      list.compile("update " + Twine(rank), update.type,
                   [&](Type element, Operation *into) { lowerUpdate(element, rank, into); });
  Argument result = list.addressOf(list.bufferCount() - 1);
  Arguments arguments = {list.addressOf(1), result};
  size_t next = 2;
  for (auto [extent, stride, full] : llvm::zip(part, ir::rowMajorStrides(whole), whole)) {
    append(arguments, {extent, stride});
    arguments.push_back(extent == full ? Argument() : list.addressOf(next++));
  }
  list.launchThreads(module, "keep", ir::sizeOf(whole),
                     {list.addressOf(0), result, {Argument::Immediate, ir::sizeOf(whole)}});
  list.launchThreads(module, "update", ir::sizeOf(part), arguments);
}

struct Launcher {
  std::string_view routine;
  void (*add)(LaunchList &list, const rt::RoutineStep &step);
};

constexpr Launcher launchers[] = {
    {"concat", addConcat},   {"scan", addScan<false>},   {"reverseScan", addScan<true>},
    {"argsort", addArgsort}, {"scatterAdd", addScatter}, {"update", addUpdate},
};

} // namespace

void addRoutine(LaunchList &list, const rt::RoutineStep &routine) {
  std::string_view name = routine.kind ? routine.kind->name : "";
  const Launcher *found = std::ranges::find(launchers, name, &Launcher::routine);
  if (found == std::end(launchers))
    return list.fail(rt::ErrorCode::Device, "a GPU has no routine '" + Twine(name) + "'");
  found->add(list, routine);
}

} // namespace oblea::gpu
