// Makes the loop over a warp from what one lane does.
#pragma once

#include "test/gpu/simulator/ptx/Kernel.h"

namespace oblea::sim {

struct Lane : Detail {
  uint64_t a, b, c;
};

template <typename Function>
[[gnu::always_inline]] inline void forAllLanes(Lanes &result, const Lanes &a, const Lanes &b,
                                               const Lanes &c, Detail detail) {
  // Inputs may be the result, which would stop vectorization without the copy.
  Lanes computed;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    [[clang::always_inline]] computed[lane] = Function()(Lane{detail, a[lane], b[lane], c[lane]});
  }
  result = computed;
}

#ifdef __x86_64__
template <typename Function>
[[gnu::target("arch=x86-64-v3")]] void
forAllLanesWithAvx2(Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c, Detail detail) {
  forAllLanes<Function>(result, a, b, c, detail);
}
#endif

/// `Function` captures nothing, and maps a Lane to the bits of its result.
template <typename Function> Compute lanewise(Function) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("x86-64-v3"))
    return forAllLanesWithAvx2<Function>;
#endif
  return forAllLanes<Function>;
}

inline Compute copyLanes() {
  return lanewise([](Lane x) { return x.a; });
}

inline Compute invertLanes() {
  return lanewise([](Lane x) { return ~x.a; });
}

} // namespace oblea::sim
