#include "passes/cpu/Gathers.h"

#include "llvm/ADT/SetVector.h"

namespace oblea::cpu {

Value loadInterleaved(LoopBuilder &code, Value first, Type element, int64_t stride, int64_t lanes,
                      Value mask) {
  auto truth = [&](bool value) { return code.number(code.builder.getBoolAttr(value), lanes); };
  SmallVector<int64_t> spread, wanted;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    spread.push_back(lane);
    spread.append(stride - 1, lanes);
    wanted.push_back(stride * lane);
  }
  Value all = code.load(first, element, stride * lanes,
                        code.shuffle(mask ? mask : truth(true), truth(false), spread));
  return code.shuffle(all, all, wanted);
}

void loadPicked(LoopBuilder &code, Value base, Type element, ArrayRef<int64_t> offsets,
                int64_t lanes, llvm::function_ref<void(int64_t, Value)> take) {
  auto [lowest, highest] = std::ranges::minmax(offsets);
  int64_t width = std::min<int64_t>(lanes, llvm::bit_floor<uint64_t>(highest - lowest + 1));
  auto pieceOf = [&](int64_t offset) {
    return std::min(offset - (offset - lowest) % width, highest + 1 - width);
  };
  for (int64_t first = 0; first < std::ssize(offsets); first += lanes) {
    ArrayRef<int64_t> wanted = offsets.slice(first, lanes);
    Value vector;
    for (int64_t start :
         llvm::SetVector<int64_t>(llvm::from_range, llvm::map_range(wanted, pieceOf))) {
      Value piece = code.load(code.address(base, element, code.integer(start)), element, width);
      SmallVector<int64_t> spread, blend;
      for (auto [lane, offset] : llvm::enumerate(wanted)) {
        bool isHere = pieceOf(offset) == start;
        spread.push_back(isHere ? offset - start : 0);
        blend.push_back(static_cast<int64_t>(lane) + (isHere ? lanes : 0));
      }
      piece = code.shuffle(piece, piece, spread);
      vector = vector ? code.shuffle(vector, piece, blend) : piece;
    }
    take(first, vector);
  }
}

Value loadStrided(LoopBuilder &code, Value first, Type element, Value stride, int64_t lanes) {
  Values elements;
  for (Value next = first; std::ssize(elements) < lanes; next = code.address(next, element, stride))
    elements.push_back(code.load(next, element));
  return code.vector(elements);
}

static Value loadEach(LoopBuilder &code, Value base, Type element, Value indices) {
  Values elements;
  for (int64_t lane = 0; lane < lanesOf(indices); ++lane) {
    Value index = code.firstLane(code.part(indices, lane, 1));
    elements.push_back(code.load(code.address(base, element, index), element));
  }
  return code.vector(elements);
}

Value loadIndexed(LoopBuilder &code, Value base, Type element, Value indices, Value mask) {
  int64_t lanes = lanesOf(indices);
  // Indices often follow each other, as all but one do in a roll.
  Value first = code.firstLane(indices);
  Value following = code.add(code.splat(first, lanes), code.ramp(lanes, first.getType()));
  auto apart = [&] {
    return Values{loadEach(code, base, element,
                           mask ? code.select(mask, indices, code.splat(first, lanes)) : indices)};
  };
  return code.choose(code.anyLane(code.negate(code.equal(indices, following))), apart, [&] {
    return Values{code.load(code.address(base, element, first), element, lanes, mask)};
  })[0];
}

Value loadGuarded(LoopBuilder &code, Value first, Type element, Value mask) {
  int64_t lanes = lanesOf(mask);
  // Where no memory is mapped, even a load of no lanes takes x86 a hundred times as long.
  return code.choose(
      code.anyLane(mask), [&] { return Values{code.load(first, element, lanes, mask)}; },
      [&] { return Values{code.number(ir::numberAttr(element, 0), lanes)}; })[0];
}

} // namespace oblea::cpu
