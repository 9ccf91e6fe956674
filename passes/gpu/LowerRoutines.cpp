// The steps that move data, which the CPU has in C++. None uses an atomic, so each has one result.
#include "passes/gpu/Lower.h"
#include "passes/gpu/ThreadBuilder.h"

namespace oblea::gpu {
namespace {

using ir::MapKind;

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

} // namespace

void lowerBookkeeping(Operation *module) {
  {
    ThreadBuilder code(module, "put");
    Value value = code.nextInteger();
    code.store(code.nextPointer(), value.getType(), value);
  }
  ThreadBuilder code(module, "check");
  Type truth = code.builder.getI1Type();
  Value earlier = code.nextInteger();
  Value condition = code.nextPointer();
  Value flag = code.nextPointer();
  Value failed = code.load(code.globalPointer(earlier), truth, 0,
                           code.negate(code.equal(earlier, code.integer(0))));
  // After a failure, the condition may never have been computed.
  Value fails = code.load(condition, truth, 0, code.negate(failed));
  code.store(flag, truth, code.select(failed, failed, fails));
}

void lowerCopy(Type element, int64_t rank, Operation *module) {
  ThreadBuilder code(module, "copy");
  Value source = code.nextPointer();
  Value target = code.nextPointer();
  Values extents;
  Values strides;
  for (int64_t axis = 0; axis < rank; ++axis) {
    extents.push_back(code.nextInteger());
    strides.push_back(code.nextInteger());
  }
  code.forEachThread(code.product(extents), [&](Value number) {
    Value place = target;
    for (auto [position, stride] : llvm::zip(code.unravel(number, extents), strides))
      place = code.address(place, element, code.mul(position, stride));
    code.store(place, element, code.load(code.address(source, element, number), element));
  });
}

void lowerScan(Type element, Operation *module) {
  emitScan(element, false, module);
  emitScan(element, true, module);
}

/// Merges neighbouring runs: each element finds by bisection how many of the other run go before
/// it.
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

} // namespace oblea::gpu
