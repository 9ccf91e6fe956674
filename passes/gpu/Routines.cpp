#include "passes/gpu/Routines.h"

#include "passes/gpu/Lower.h"

namespace oblea::gpu {
namespace {

using rt::divideUp;

Lines firstBufferOf(LaunchList &list, const rt::RoutineStep &step) {
  return {list.addressOf(0), step.type, step.outer, step.extents[0], step.inner};
}

void addConcat(LaunchList &list, const rt::RoutineStep &concat) {
  size_t pieces = concat.extents.size() - 1;
  for (int64_t piece = 0, offset = 0; std::cmp_less(piece, pieces); ++piece) {
    int64_t length = concat.extents[piece] * concat.inner;
    std::array<int64_t, 2> extents = {concat.outer, length};
    std::array<int64_t, 2> strides = {concat.extents.back() * concat.inner, 1};
    size_t rank = concat.outer == 1 ? 1 : 2;
    list.addCopy(concat.type, list.addressOf(piece),
                 list.addressOf(pieces, offset * rt::byteSize(concat.type)),
                 ArrayRef(extents).take_back(rank), ArrayRef(strides).take_back(rank));
    offset += length;
  }
}

template <bool Backwards> void addCumulativeSum(LaunchList &list, const rt::RoutineStep &scan) {
  addScan(list, firstBufferOf(list, scan), list.addressOf(1), Backwards);
}

void addArgsort(LaunchList &list, const rt::RoutineStep &sort) {
  addSort(list, firstBufferOf(list, sort), list.addressOf(1));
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
    emitCopy(code, element, code.globalPointer(base), code.globalPointer(result), size,
             code.integer(1));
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
  emitCopy(code, element, part, corner, extents, strides);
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
  // It mostly has nothing to do, and must then end soon.
  constexpr int64_t mostKeepers = 1 << 18;
  list.launchThreads(module, "keep",
                     std::min(divideUp(ir::sizeOf(whole), copiesPerThread), mostKeepers),
                     {list.addressOf(0), result, {Argument::Immediate, ir::sizeOf(whole)}});
  list.launchThreads(module, "update", divideUp(ir::sizeOf(part), copiesPerThread), arguments);
}

struct Launcher {
  std::string_view routine;
  void (*add)(LaunchList &list, const rt::RoutineStep &step);
};

constexpr Launcher launchers[] = {
    {"concat", addConcat},
    {"scan", addCumulativeSum<false>},
    {"reverseScan", addCumulativeSum<true>},
    {"argsort", addArgsort},
    {"scatterAdd", addScatter},
    {"update", addUpdate},
    {"attend", addAttention},
    {"attendCausal", addAttention},
    {"attendBack", addAttention},
    {"attendBackCausal", addAttention},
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
