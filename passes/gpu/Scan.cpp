// Running sums. A team walks one chunk of a line. If a line has several, their sums come first, and
// a scan of those tells each chunk where it starts.
#include "passes/gpu/Routines.h"

namespace oblea::gpu {
namespace {

using ir::MapKind;
using rt::divideUp;

constexpr int64_t loadsInFlight = 8;

/// A wide sum, and for float64 also what rounding took from it.
struct RunningSum {
  ThreadBuilder &code;
  Type element;
  Type wide = wideOf(element);

  Value apply(MapKind kind, mlir::ValueRange inputs) const {
    return code.apply(kind, wide, ir::isComparison(kind) ? code.builder.getI1Type() : wide, inputs);
  }
  Value zero() const { return code.number(ir::numberAttr(wide, 0)); }
  Values of(Value value) const { return element.isF64() ? Values{value, zero()} : Values{value}; }
  Value get(const Values &sum) const { return element.isF64() ? apply(MapKind::Add, sum) : sum[0]; }

  Values add(const Values &left, const Values &right) const {
    Value sum = apply(MapKind::Add, {left[0], right[0]});
    if (!element.isF64())
      return {sum};
    Value first = apply(MapKind::Abs, right[0]);
    Value ordered = apply(MapKind::Le, {first, apply(MapKind::Abs, left[0])});
    Value larger = code.select(ordered, left[0], right[0]);
    Value smaller = code.select(ordered, right[0], left[0]);
    Value lost = apply(MapKind::Add, {apply(MapKind::Sub, {larger, sum}), smaller});
    Value infinity = code.number(ir::numberAttr(wide, INFINITY));
    Value finite = apply(MapKind::Lt, {apply(MapKind::Abs, sum), infinity});
    Value before = apply(MapKind::Add, {left[1], right[1]});
    return {sum, code.select(finite, apply(MapKind::Add, {before, lost}), before)};
  }

  Values ofLane(const Values &sum, Value lane) const {
    return llvm::map_to_vector(sum, [&](Value part) { return code.valueOfLane(part, lane); });
  }

  /// The sum of what the team's members hold, up to and including this one.
  Values upTo(Values sum, Value member, int64_t team) const {
    for (int64_t distance = 1; distance < team; distance *= 2) {
      Value other = code.sub(member, code.integer(distance));
      Values more = add(ofLane(sum, other), sum);
      for (auto [own, part] : llvm::zip(sum, more))
        own = code.select(code.less(other, code.integer(0)), own, part);
    }
    return sum;
  }
};

/// `chunks` and `scan`: source, target, the chunks' sums, outer, extent, inner, the length of a
/// chunk, and whether to run backwards. `chunks` writes the sums, and `scan` reads their scan.
void lowerScan(Type element, int64_t team, bool writes, Operation *module) {
  ThreadBuilder code(module, writes ? "scan" : "chunks");
  Value source = code.nextPointer();
  Value target = code.nextPointer();
  Value partials = code.nextPointer();
  Value outer = code.nextInteger();
  Value extent = code.nextInteger();
  Value given = code.nextInteger();
  Value inner = team > 1 ? code.integer(1) : given;
  Value length = code.nextInteger();
  Value backwards = code.nextScalar(code.builder.getI1Type());
  RunningSum sum{code, element};
  Value one = code.integer(1);
  Value lastMember = code.integer(team - 1);
  Values counts = {outer, code.divideUp(extent, length), inner};
  code.forEachThread(code.mul(code.product(counts), code.integer(team)), [&](Value thread) {
    auto [number, member] = code.divide(thread, code.integer(team));
    Values at = code.unravel(number, counts);
    Line from(code, source, element, at, extent, inner);
    Line to(code, target, element, at, extent, inner);
    Line chunks(code, partials, sum.wide, at, counts[1], inner);
    Value begin = code.mul(at[1], length);
    Value end = code.min(code.add(begin, length), extent);
    auto placeOf = [&](Value step) {
      return code.select(backwards, code.sub(code.sub(extent, one), step), step);
    };
    auto advance = [&](Value first, Values sofar) {
      SmallVector<std::pair<Value, Value>> loaded;
      for (int64_t i = 0; i < loadsInFlight; ++i) {
        Value step = code.add(code.add(first, member), code.integer(i * team));
        loaded.emplace_back(step, from.get(placeOf(code.min(step, code.sub(end, one)))));
      }
      for (auto [step, value] : loaded) {
        Value isInside = code.less(step, end);
        Values own =
            sum.of(code.select(isInside, code.convert(value, element, sum.wide), sum.zero()));
        sofar = sum.add(sofar, writes ? sum.upTo(own, member, team) : own);
        if (!writes)
          continue;
        code.branch(isInside, [&] {
          to.set(placeOf(step), code.convert(sum.get(sofar), sum.wide, element));
        });
        sofar = team > 1 ? sum.ofLane(sofar, lastMember) : sofar;
      }
      return sofar;
    };
    Value start = writes ? code.load(chunks.address(code.sub(at[1], one)), sum.wide, 0,
                                     code.less(code.integer(0), at[1]))
                         : sum.zero();
    Values total = code.loop(begin, end, loadsInFlight * team, sum.of(start), advance);
    if (writes)
      return;
    total = sum.upTo(total, member, team);
    code.branch(code.equal(member, lastMember), [&] { chunks.set(at[1], sum.get(total)); });
  });
}

} // namespace

void addScan(LaunchList &list, const Lines &source, Argument target, bool isBackwards) {
  int64_t team = source.inner == 1 && source.extent >= threadsPerWarp ? threadsPerWarp : 1;
  // A few long lines are cut into chunks, so that there are threads enough.
  constexpr int64_t enoughThreads = 1 << 17;
  int64_t wanted = divideUp(enoughThreads, source.count() * team);
  int64_t length =
      rt::roundUp(divideUp(source.extent, wanted > 2 ? 2 * wanted : 1), 4 * loadsInFlight * team);
  Lines sums = source;
  sums.type = rt::isFloat(source.type) ? rt::DType::Float64 : rt::DType::Int64;
  sums.extent = divideUp(source.extent, length);
  int64_t chunks = sums.count() * sums.extent;
  auto launch = [&](bool writes, Argument partials) {
    Arguments arguments = {source.address, target, partials};
    append(arguments, {source.outer, source.extent, source.inner, length, isBackwards});
    StringRef entry = writes ? "scan" : "chunks";
    Module module =
        list.compile(entry + Twine(team), source.type, [&](Type element, Operation *into) {
          lowerScan(element, team, writes, into);
        });
    list.launchThreads(module, entry, chunks * team, arguments);
  };
  Argument starts;
  if (sums.extent > 1) {
    sums.address = list.scratch(chunks * rt::byteSize(sums.type));
    starts = list.scratch(chunks * rt::byteSize(sums.type));
    launch(false, sums.address);
    addScan(list, sums, starts, false);
  }
  launch(true, starts);
}

} // namespace oblea::gpu
