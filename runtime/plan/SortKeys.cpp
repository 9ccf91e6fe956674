// Highway includes this file once for each instruction set. Only its headers are used, since its
// library is a shared one, which every run would have to load.
#include "runtime/plan/SortKeys.h"

#include <algorithm>
#include <limits>

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX3 - 1))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/plan/SortKeys.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/sort/traits-inl.h>
#include <hwy/contrib/sort/vqsort-inl.h>

HWY_BEFORE_NAMESPACE();
namespace hwy::HWY_NAMESPACE {

template <typename Key>
static void sortRange(std::span<const Key> keys, Key lowest, Key highest, Key *sorted) {
  SortTag<Key> tag;
  const size_t lanes = Lanes(tag);
  size_t below = 0;
  size_t count = 0;
  for (Key key : keys) {
    below += key < lowest;
    count += (key >= lowest) & (key <= highest);
  }
  sorted += below;
  size_t done = 0;
  size_t at = 0;
  // A whole vector is stored each time, so the last few go one by one.
  for (; at + lanes <= keys.size() && done + lanes <= count; at += lanes) {
    auto some = LoadU(tag, keys.data() + at);
    auto isOutside = Or(Lt(some, Set(tag, lowest)), Gt(some, Set(tag, highest)));
    done += CompressStore(some, Not(isOutside), tag, sorted + done);
  }
  std::copy_if(keys.begin() + static_cast<ptrdiff_t>(at), keys.end(), sorted + done,
               [&](Key key) { return key >= lowest && key <= highest; });
#if VQSORT_ENABLED && !HWY_HAVE_SCALABLE
  detail::SharedTraits<detail::TraitsLane<detail::OrderAscending<Key>>> order;
  Sort(tag, order, sorted, count, static_cast<Key *>(nullptr));
#else
  std::sort(sorted, sorted + count);
#endif
}

} // namespace hwy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#if HWY_MAJOR == 1 && HWY_MINOR == 0 && HWY_PATCH < 4
/// The seed of the pivots' samples, which these versions take from the library.
void hwy::Sorter::Fill24Bytes(const void *place, size_t count, void *bytes) {
  const uint64_t seed[] = {reinterpret_cast<uintptr_t>(place), count, 0x9e3779b97f4a7c15};
  memcpy(bytes, seed, sizeof(seed));
}
#endif

namespace oblea::rt {

template <typename... Arguments> static void sortOnWidest(Arguments... arguments) {
#if HWY_TARGETS & HWY_AVX3
  if (__builtin_cpu_supports("x86-64-v4"))
    return hwy::N_AVX3::sortRange(arguments...);
#endif
#if HWY_TARGETS & HWY_AVX2
  if (__builtin_cpu_supports("x86-64-v3"))
    return hwy::N_AVX2::sortRange(arguments...);
#endif
  hwy::HWY_STATIC_DISPATCH(sortRange)(arguments...);
}

void sortRange(std::span<const int32_t> keys, int32_t lowest, int32_t highest, int32_t *sorted) {
  sortOnWidest(keys, lowest, highest, sorted);
}
void sortRange(std::span<const int64_t> keys, int64_t lowest, int64_t highest, int64_t *sorted) {
  sortOnWidest(keys, lowest, highest, sorted);
}

} // namespace oblea::rt
#endif
