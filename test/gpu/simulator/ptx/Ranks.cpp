// Orders a kernel's runs of steps so that each comes after all that lead to it, and a whole loop
// before what follows the loop: a weak topological order. The text's order is not one.
#include "test/gpu/simulator/ptx/Kernel.h"

#include <algorithm>
#include <limits>

namespace oblea::sim {
namespace {

/// A run is named by its first step, and ends with the next branch or exit.
class Ranker {
public:
  explicit Ranker(std::vector<Step> &steps)
      : steps(steps), number(steps.size()), nextRank(steps.size()) {}

  /// Tarjan's search for loops, applied again within each loop without its head. Returns the
  /// lowest number that the run reaches among those not yet placed.
  uint32_t visit(uint32_t run) {
    stack.push_back(run);
    uint32_t own = number[run] = ++visits;
    uint32_t lowest = placed;
    for (uint32_t next : successors(run))
      lowest = std::min(lowest, number[next] ? number[next] : visit(next));
    if (lowest < own)
      return lowest;

    for (; stack.back() != run; stack.pop_back())
      number[stack.back()] = 0;
    stack.pop_back();
    number[run] = placed;
    for (uint32_t next : successors(run))
      if (!number[next])
        visit(next);
    for (uint32_t step = lastStep(run) + 1; step-- > run;)
      steps[step].rank = nextRank--;
    return placed;
  }

private:
  static constexpr uint32_t placed = std::numeric_limits<uint32_t>::max();

  uint32_t lastStep(uint32_t step) const {
    while (steps[step].kind != Step::Branch && steps[step].kind != Step::Exit)
      ++step;
    return step;
  }

  std::vector<uint32_t> successors(uint32_t run) const {
    uint32_t last = lastStep(run);
    std::vector<uint32_t> result;
    if (steps[last].kind == Step::Branch)
      result.push_back(steps[last].target);
    if (steps[last].guard != Sink)
      result.push_back(last + 1);
    return result;
  }

  std::vector<Step> &steps;
  std::vector<uint32_t> number;
  std::vector<uint32_t> stack;
  uint32_t visits = 0;
  uint32_t nextRank;
};

} // namespace

void rankSteps(std::vector<Step> &steps) { Ranker(steps).visit(0); }

} // namespace oblea::sim
