// Best fit, largest buffer first: each takes the tightest gap among the buffers that are already
// placed and alive at the same time. A result that may overwrite an input that dies with its step
// continues that input's lifetime instead of starting its own.
#include "passes/plan/Arena.h"

#include <deque>

namespace oblea {
namespace {

struct Lifetime {
  int64_t first = 0;
  int64_t last = 0;
  int64_t bytes = 0;
  int64_t offset = 0;
};

/// The placed lifetimes by time, as a segment tree, so that finding those that overlap one costs
/// only what it finds.
class Timeline {
public:
  explicit Timeline(size_t steps) : leaves(llvm::PowerOf2Ceil(steps)), covering(2 * leaves) {}

  void insert(const Lifetime *lifetime) {
    starting.insert({lifetime->first, lifetime});
    for (size_t low = lifetime->first + leaves, high = lifetime->last + leaves + 1; low < high;
         low /= 2, high /= 2) {
      if (low % 2)
        covering[low++].push_back(lifetime);
      if (high % 2)
        covering[--high].push_back(lifetime);
    }
  }

  /// Those that are alive when it starts, and those that start during it.
  SmallVector<const Lifetime *> overlapping(const Lifetime &lifetime) const {
    SmallVector<const Lifetime *> found;
    for (size_t node = lifetime.first + leaves; node > 0; node /= 2)
      found.append(covering[node]);
    for (auto next = starting.upper_bound(lifetime.first);
         next != starting.end() && next->first <= lifetime.last; ++next)
      found.push_back(next->second);
    return found;
  }

private:
  size_t leaves;
  std::vector<SmallVector<const Lifetime *, 0>> covering;
  std::multimap<int64_t, const Lifetime *> starting;
};

int64_t bestFit(SmallVector<const Lifetime *> neighbours, int64_t bytes) {
  llvm::sort(neighbours, [](const Lifetime *left, const Lifetime *right) {
    return left->offset < right->offset;
  });
  int64_t top = 0;
  std::optional<std::pair<int64_t, int64_t>> tightest;
  for (const Lifetime *neighbour : neighbours) {
    int64_t gap = neighbour->offset - top;
    if (gap >= bytes && (!tightest || gap < tightest->first))
      tightest = {gap, top};
    top = std::max(top, neighbour->offset + neighbour->bytes);
  }
  return tightest ? tightest->second : top;
}

/// Past this many buffers alive at once, searching the gaps would make planning quadratic.
constexpr int64_t mostNeighbours = 256;

/// One sweep in time with a free list, for plans that keep very many buffers alive.
void packInOrder(ArrayRef<Lifetime *> lifetimes) {
  std::multimap<int64_t, Lifetime *> alive;
  std::multimap<int64_t, int64_t> gaps;
  int64_t top = 0;
  for (Lifetime *lifetime : lifetimes) {
    for (; !alive.empty() && alive.begin()->first < lifetime->first; alive.erase(alive.begin()))
      gaps.emplace(alive.begin()->second->bytes, alive.begin()->second->offset);
    auto gap = gaps.lower_bound(lifetime->bytes);
    lifetime->offset = gap == gaps.end() ? std::exchange(top, top + lifetime->bytes) : gap->second;
    if (gap != gaps.end()) {
      int64_t rest = gap->first - lifetime->bytes;
      gaps.erase(gap);
      if (rest)
        gaps.emplace(rest, lifetime->offset + lifetime->bytes);
    }
    alive.emplace(lifetime->last, lifetime);
  }
}

void pack(SmallVector<Lifetime *> lifetimes, size_t steps) {
  std::vector<int64_t> ending(steps);
  int64_t alive = 0;
  int64_t overlaps = 0;
  int64_t now = 0;
  for (Lifetime *lifetime : lifetimes) {
    for (; now < lifetime->first; ++now)
      alive -= ending[now];
    overlaps += alive++;
    ++ending[lifetime->last];
  }
  if (overlaps > mostNeighbours / 2 * std::ssize(lifetimes))
    return packInOrder(lifetimes);
  llvm::stable_sort(lifetimes,
                    [](Lifetime *left, Lifetime *right) { return left->bytes > right->bytes; });
  Timeline timeline(steps);
  for (Lifetime *lifetime : lifetimes) {
    lifetime->offset = bestFit(timeline.overlapping(*lifetime), lifetime->bytes);
    timeline.insert(lifetime);
  }
}

} // namespace

void packArena(rt::Plan &plan, const PlanOrigins &origins, ArrayRef<int32_t> keptToEnd) {
  int64_t end = std::ssize(plan.steps);
  std::vector<int64_t> lastUse(plan.buffers.size());
  for (int64_t time = 0; time < end; ++time)
    for (int32_t buffer : plan.steps[time].buffers)
      lastUse[buffer] = time;
  for (int32_t buffer : keptToEnd)
    lastUse[buffer] = end;

  std::deque<Lifetime> lifetimes;
  std::vector<Lifetime *> lifetimeOf(plan.buffers.size());
  for (int64_t time = 0; time < end; ++time) {
    const rt::Step &step = plan.steps[time];
    for (auto [input, output] : origins.overwritable[time]) {
      Lifetime *dying = lifetimeOf[step.buffers[input]];
      int32_t result = step.buffers[output];
      if (dying && dying->last == time && !lifetimeOf[result] &&
          plan.buffers[result].kind == rt::Buffer::Arena) {
        lifetimeOf[result] = dying;
        dying->last = std::max(lastUse[result], time + 1);
      }
    }
    for (int32_t result : ArrayRef(step.buffers).drop_front(step.inputCount))
      if (!lifetimeOf[result] && plan.buffers[result].kind == rt::Buffer::Arena)
        lifetimeOf[result] = &lifetimes.emplace_back(Lifetime{
            time, lastUse[result], rt::roundUp(plan.buffers[result].bytes, rt::blockAlignment)});
  }

  pack(llvm::to_vector(llvm::make_pointer_range(lifetimes)), end + 1);
  for (auto [buffer, lifetime] : llvm::zip(plan.buffers, lifetimeOf))
    if (lifetime) {
      buffer.where = lifetime->offset;
      plan.arenaBytes = std::max(plan.arenaBytes, lifetime->offset + lifetime->bytes);
    }
}

} // namespace oblea
