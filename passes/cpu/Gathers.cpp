#include "passes/cpu/Gathers.h"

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

Value loadStrided(LoopBuilder &code, Value first, Type element, Value stride, int64_t lanes) {
  Values elements;
  for (Value next = first; std::ssize(elements) < lanes; next = code.address(next, element, stride))
    elements.push_back(code.load(next, element));
  return code.vector(elements);
}

Value loadEach(LoopBuilder &code, Value base, Type element, Value indices) {
  Values elements;
  for (int64_t lane = 0; lane < lanesOf(indices); ++lane) {
    Value index = code.firstLane(code.part(indices, lane, 1));
    elements.push_back(code.load(code.address(base, element, index), element));
  }
  return code.vector(elements);
}

} // namespace oblea::cpu
