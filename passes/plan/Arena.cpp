// Best fit, largest buffer first: each takes the tightest gap among the buffers that are already
// placed and alive at the same time. A result that may overwrite an input that dies with its step
// continues that input's lifetime instead of starting its own.
#include "passes/plan/Arena.h"

#include <deque>
#include <map>

namespace oblea {
namespace {

int64_t paddedSize(const rt::Buffer &buffer) {
  return rt::roundUp(buffer.bytes, rt::blockAlignment);
}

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

/// A buffer lives from the step that writes it to the last that reads it.
struct Lifetimes {
  Lifetimes(const rt::Plan &plan, ArrayRef<int32_t> readAtEnd) : byBuffer(plan.buffers.size()) {
    int64_t end = std::ssize(plan.steps);
    std::vector<int64_t> lastUse(plan.buffers.size());
    for (int64_t time = 0; time < end; ++time)
      for (int32_t buffer : plan.steps[time].buffers)
        lastUse[buffer] = time;
    for (int32_t buffer : readAtEnd)
      lastUse[buffer] = end;

    auto isUnplaced = [&](int32_t buffer) {
      return !byBuffer[buffer] && plan.buffers[buffer].kind == rt::Buffer::Arena;
    };
    for (int64_t time = 0; time < end; ++time) {
      const rt::Step &step = plan.steps[time];
      for (auto [input, output] : step.overwritable) {
        Lifetime *dying = byBuffer[step.buffers[input]];
        if (int32_t result = step.buffers[output];
            dying && dying->last == time && isUnplaced(result)) {
          byBuffer[result] = dying;
          dying->last = std::max(lastUse[result], time + 1);
        }
      }
      for (int32_t result : ArrayRef(step.buffers).drop_front(step.inputCount))
        if (isUnplaced(result))
          byBuffer[result] =
              &all.emplace_back(Lifetime{time, lastUse[result], paddedSize(plan.buffers[result])});
    }
  }

  /// By start.
  std::deque<Lifetime> all;
  std::vector<Lifetime *> byBuffer;
};

} // namespace

SmallVector<int32_t> buffersReadAtEnd(const rt::Plan &plan) {
  SmallVector<int32_t> buffers;
  for (const rt::Node &node : plan.nodes) {
    if (node.kind == rt::Node::Element || node.kind == rt::Node::Corner)
      buffers.push_back(static_cast<int32_t>(node.index));
    if (node.kind == rt::Node::Batch)
      llvm::append_range(buffers, node.children);
  }
  return buffers;
}

void packArena(rt::Plan &plan, ArrayRef<int32_t> readAtEnd) {
  Lifetimes lifetimes(plan, readAtEnd);
  pack(llvm::to_vector(llvm::make_pointer_range(lifetimes.all)), plan.steps.size() + 1);
  for (auto [buffer, lifetime] : llvm::zip(plan.buffers, lifetimes.byBuffer))
    if (lifetime) {
      buffer.where = lifetime->offset;
      plan.arenaBytes = std::max(plan.arenaBytes, lifetime->offset + lifetime->bytes);
    }
}

ArenaBounds boundsOf(const rt::Plan &plan) {
  Lifetimes lifetimes(plan, buffersReadAtEnd(plan));
  ArenaBounds bounds;
  for (auto [buffer, lifetime] : llvm::zip(plan.buffers, lifetimes.byBuffer))
    bounds.unplanned += lifetime ? paddedSize(buffer) : 0;
  std::vector<int64_t> changes(plan.steps.size() + 2);
  for (const Lifetime &lifetime : lifetimes.all) {
    changes[lifetime.first] += lifetime.bytes;
    changes[lifetime.last + 1] -= lifetime.bytes;
  }
  for (int64_t alive = 0; int64_t change : changes)
    bounds.lowest = std::max(bounds.lowest, alive += change);
  return bounds;
}

} // namespace oblea
