// A stable merge sort. To merge two runs, each element finds by bisection how many of the other run
// go before it. The first levels stay in shared memory, and each later one is a launch.
#include "passes/gpu/Routines.h"

namespace oblea::gpu {
namespace {

using ir::MapKind;

/// A block sorts runs of up to 2 to this power.
constexpr int64_t levelsInBlock = 10;
constexpr int64_t slotsPerBlock = 1 << levelsInBlock;

/// NaNs go last.
Value precedes(ThreadBuilder &code, Type element, Value a, Value b) {
  auto compare = [&](MapKind kind, Value left, Value right) {
    return code.apply(kind, element, code.builder.getI1Type(), {left, right});
  };
  return code.select(compare(MapKind::Ne, b, b), compare(MapKind::Eq, a, a),
                     compare(MapKind::Lt, a, b));
}

/// Where the key at `position` goes when its run of 2^`level` is merged with the neighbouring one.
Value placeAfterMerge(ThreadBuilder &code, Type element, Value position, Value level, Value extent,
                      llvm::function_ref<Value(Value)> keyAt) {
  Type index = position.getType();
  Value one = code.integer(1);
  Value length = code.apply(MapKind::Shl, index, index, {one, level});
  Value key = keyAt(position);
  Value ownRun = code.both(position, code.sub(code.integer(0), length));
  Value otherRun = code.apply(MapKind::Xor, index, index, {ownRun, length});
  Value isLater = code.less(otherRun, ownRun);
  auto halve = [&](Value halvings, Values found) {
    Value tried = code.add(found[0], code.shiftRight(length, halvings));
    Value at = code.sub(code.add(otherRun, tried), one);
    Value exists = code.both(code.less(at, extent), code.less(tried, code.add(length, one)));
    Value other = keyAt(code.select(exists, at, position));
    // Of equal keys, those of the earlier run go first.
    Value goesFirst = code.select(isLater, code.negate(precedes(code, element, key, other)),
                                  precedes(code, element, other, key));
    return Values{code.select(code.both(exists, goesFirst), tried, found[0])};
  };
  Value before = code.loop(code.integer(0), code.add(level, one), 1, code.integer(0), halve)[0];
  return code.add(code.add(code.min(ownRun, otherRun), code.sub(position, ownRun)), before);
}

/// `runs`: keys, the sorted keys, their order, outer, extent, inner, the levels, and the slots of a
/// line, which are whole runs.
void lowerRuns(Type element, Operation *module) {
  ThreadBuilder code(module, "runs", slotsPerBlock);
  Type index = code.builder.getI64Type();
  Value source = code.nextPointer();
  Value sorted = code.nextPointer();
  Value order = code.nextPointer();
  Value outer = code.nextInteger();
  Value extent = code.nextInteger();
  Value inner = code.nextInteger();
  Value levels = code.nextInteger();
  Values counts = {outer, inner, code.nextInteger()};
  Value shared = code.sharedMemory("keys", slotsPerBlock * byteSize(element));
  Value slots = code.product(counts);
  code.forEachBlock(code.divideUp(slots, code.blockSize()), [&](Value block) {
    Value slot = code.add(code.mul(block, code.blockSize()), code.thread());
    Values at = code.unravel(slot, counts);
    Value origin = at.pop_back_val();
    Value exists = code.both(code.less(slot, slots), code.less(origin, extent));
    Value key = code.load(Line(code, source, element, at, extent, inner).address(origin), element,
                          0, exists);
    // A thread keeps its key, and follows it from place to place.
    auto placeOf = [&](Value position) {
      return code.address(shared, element, code.add(code.thread(), code.sub(position, origin)));
    };
    auto merge = [&](Value level, Values position) {
      code.branch(exists, [&] { code.store(placeOf(position[0]), element, key); });
      code.barrier();
      auto move = [&] {
        return Values{placeAfterMerge(code, element, position[0], level, extent, [&](Value other) {
          return code.load(placeOf(other), element);
        })};
      };
      Values next = code.choose(exists, move, [&] { return position; });
      code.barrier();
      return next;
    };
    Value last = code.loop(code.integer(0), levels, 1, origin, merge)[0];
    code.branch(exists, [&] {
      Line(code, sorted, element, at, extent, inner).set(last, key);
      Line(code, order, index, at, extent, inner).set(last, origin);
    });
  });
}

/// `merge`: the keys and their order so far, the next of both, outer, extent, inner, and the level.
void lowerMerge(Type element, Operation *module) {
  ThreadBuilder code(module, "merge");
  std::array<Value, 4> tensors;
  for (Value &tensor : tensors)
    tensor = code.nextPointer();
  Values counts = {code.nextInteger(), code.nextInteger(), code.nextInteger()};
  Value level = code.nextInteger();
  code.forEachThread(code.product(counts), [&](Value number) {
    Values at = code.unravel(number, counts);
    auto line = [&](size_t tensor) {
      return Line(code, tensors[tensor], tensor % 2 ? code.builder.getI64Type() : element, at,
                  counts[1], counts[2]);
    };
    Line keys = line(0);
    Value origin = line(1).get(at[1]);
    Value place = placeAfterMerge(code, element, at[1], level, counts[1],
                                  [&](Value position) { return keys.get(position); });
    line(2).set(place, keys.get(at[1]));
    line(3).set(place, origin);
  });
}

} // namespace

Argument addSort(LaunchList &list, const Lines &keys, Argument order) {
  int64_t size = keys.count() * keys.extent;
  int64_t levels = llvm::Log2_64_Ceil(keys.extent);
  int64_t first = std::min(levels, levelsInBlock);
  // Two of each take turns, so that the last level writes the first.
  auto spare = [&](int64_t bytes) { return list.scratch(levels > first ? size * bytes : 0); };
  std::array sorted = {list.scratch(size * rt::byteSize(keys.type)),
                       spare(rt::byteSize(keys.type))};
  std::array orders = {order, spare(sizeof(int64_t))};
  auto turnAt = [&](int64_t level) { return (levels - level) % 2; };

  int64_t slots = rt::roundUp(keys.extent, int64_t{1} << first);
  Arguments arguments = {keys.address, sorted[turnAt(first)], orders[turnAt(first)]};
  append(arguments, {keys.outer, keys.extent, keys.inner, first, slots});
  int64_t threads = std::max(int64_t{1} << first, threadsPerBlock);
  list.launch(list.compile("runs", keys.type, lowerRuns), "runs",
              rt::divideUp(keys.count() * slots, threads), threads, arguments);
  for (int64_t level = first; level < levels; ++level) {
    arguments = {sorted[turnAt(level)], orders[turnAt(level)], sorted[turnAt(level + 1)],
                 orders[turnAt(level + 1)]};
    append(arguments, {keys.outer, keys.extent, keys.inner, level});
    list.launchThreads(list.compile("merge", keys.type, lowerMerge), "merge", size, arguments);
  }
  return sorted[0];
}

} // namespace oblea::gpu
