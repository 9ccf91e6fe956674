// The gradient of a gather. Each element of the target adds what is sent to it, in the order of the
// source, as a CPU does. To find that among many indices, they are sorted first.
#include "passes/gpu/Routines.h"

namespace oblea::gpu {
namespace {

using ir::MapKind;

/// `starts`: the sorted indices, the result, outer, the number of indices, the target's extent plus
/// one, inner, and the logarithm of the number. For each index, it finds how many are smaller.
void lowerStarts(Operation *module) {
  ThreadBuilder code(module, "starts");
  Type index = code.builder.getI64Type();
  Value sorted = code.nextPointer();
  Value starts = code.nextPointer();
  Value outer = code.nextInteger();
  Value count = code.nextInteger();
  Values counts = {outer, code.nextInteger(), code.nextInteger()};
  Value levels = code.nextInteger();
  code.forEachThread(code.product(counts), [&](Value number) {
    Values at = code.unravel(number, counts);
    Line indices(code, sorted, index, at, count, counts[2]);
    auto halve = [&](Value halvings, Values found) {
      Value one = code.integer(1);
      Value step = code.apply(MapKind::Shl, index, index, {one, code.sub(levels, halvings)});
      Value tried = code.min(code.add(found[0], step), count);
      return Values{
          code.select(code.less(indices.get(code.sub(tried, one)), at[1]), tried, found[0])};
    };
    code.store(code.address(starts, index, number), index,
               code.loop(code.integer(0), code.add(levels, code.integer(1)), 1, code.integer(0),
                         halve)[0]);
  });
}

/// `scatter`: source, indices, starts, target, outer, the source's and the target's extent, inner,
/// and whether all lines share their indices. With a `team`, the indices are their order; with
/// none, each element looks at them all.
void lowerScatter(Type element, int64_t team, Operation *module) {
  ThreadBuilder code(module, "scatter");
  Type index = code.builder.getI64Type();
  Type wide = wideOf(element);
  Value source = code.nextPointer();
  Value indices = code.nextPointer();
  Value starts = code.nextPointer();
  Value target = code.nextPointer();
  Value outer = code.nextInteger();
  Value count = code.nextInteger();
  Values counts = {outer, code.nextInteger(), code.nextInteger()};
  Value isShared = code.nextScalar(code.builder.getI1Type());
  Value one = code.integer(1);
  Value zero = code.number(ir::numberAttr(wide, 0));
  int64_t members = std::max<int64_t>(team, 1);
  code.forEachThread(code.mul(code.product(counts), code.integer(members)), [&](Value thread) {
    auto [number, member] = code.divide(thread, code.integer(members));
    Values at = code.unravel(number, counts);
    Line values(code, source, element, at, count, counts[2]);
    auto ofIndices = [&](Value tensor, Value extent) {
      Values own = llvm::map_to_vector(
          at, [&](Value position) { return code.select(isShared, code.integer(0), position); });
      return Line(code, tensor, index, own, extent, code.select(isShared, one, counts[2]));
    };
    Line places = ofIndices(indices, count);
    Line bounds = ofIndices(starts, code.add(counts[1], one));
    Value begin = team ? bounds.get(at[1]) : code.integer(0);
    Value end = team ? bounds.get(code.add(at[1], one)) : count;
    constexpr int64_t loadsInFlight = 4;
    auto addSome = [&](Value first, Values sum) {
      Values terms;
      for (int64_t i = 0; i < loadsInFlight; ++i) {
        Value wanted = code.add(code.add(first, member), code.integer(i * members));
        Value safe = code.min(wanted, code.sub(end, one));
        Value place = places.get(safe);
        Value isOwn = code.both(code.less(wanted, end), team ? Value() : code.equal(place, at[1]));
        Value value = code.convert(values.get(team ? place : safe), element, wide);
        terms.push_back(code.select(isOwn, value, zero));
      }
      // A team only loads together. Each member adds all the terms.
      for (Value term : terms)
        for (int64_t lane = 0; lane < members; ++lane)
          sum[0] =
              code.apply(MapKind::Add, wide, wide,
                         {sum[0], team > 1 ? code.valueOfLane(term, code.integer(lane)) : term});
      return sum;
    };
    Value sum = code.loop(begin, end, loadsInFlight * members, zero, addSome)[0];
    code.branch(code.equal(member, code.integer(0)), [&] {
      code.store(code.address(target, element, number), element, code.convert(sum, wide, element));
    });
  });
}

} // namespace

void addScatter(LaunchList &list, const rt::RoutineStep &scatter) {
  int64_t count = scatter.extents[0];
  int64_t extent = scatter.extents[2];
  int64_t targets = scatter.outer * extent * scatter.inner;
  bool isShared = scatter.sharesIndices;
  Lines indices{list.addressOf(1), rt::DType::Int64, isShared ? 1 : scatter.outer, count,
                isShared ? 1 : scatter.inner};
  Argument places = indices.address;
  Argument starts;
  int64_t team = 0;
  if (count > 4 && (count > 64 || count * targets > 1 << 22)) {
    places = list.scratch(indices.count() * count * rt::byteSize(indices.type));
    starts = list.scratch(indices.count() * (extent + 1) * rt::byteSize(indices.type));
    Arguments arguments = {addSort(list, indices, places), starts};
    append(arguments, {indices.outer, count, extent + 1, indices.inner, llvm::Log2_64(count)});
    list.launchThreads(list.compile("starts", lowerStarts), "starts",
                       indices.count() * (extent + 1), arguments);
    // A few targets that each get much would leave most of the GPU idle.
    team = count >= threadsPerWarp * extent && targets <= 1 << 14 ? threadsPerWarp : 1;
  }
  Arguments arguments = {list.addressOf(0), places, starts, list.addressOf(2)};
  append(arguments, {scatter.outer, count, extent, scatter.inner, isShared});
  Module module =
      list.compile("scatter" + Twine(team), scatter.type,
                   [&](Type element, Operation *into) { lowerScatter(element, team, into); });
  list.launchThreads(module, "scatter", targets * std::max<int64_t>(team, 1), arguments);
}

} // namespace oblea::gpu
