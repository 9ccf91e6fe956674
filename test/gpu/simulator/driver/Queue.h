// Work on the device, put off until something waits for it.
#pragma once

#include "test/gpu/simulator/Random.h"

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

namespace oblea::sim {

struct Work;
using WorkPointer = std::shared_ptr<Work>;

struct Work {
  /// Empty for a mere point in time.
  std::function<void()> action;
  std::vector<WorkPointer> after;
  bool isDone = false;
  std::chrono::steady_clock::time_point finished;

  // Only meaningful within Queue::finish.
  bool isChosen = false;
  size_t blockers = 0;
  std::vector<Work *> followers;
};

class Queue {
public:
  /// `after` may contain nulls.
  WorkPointer submit(std::function<void()> action, std::vector<WorkPointer> after);
  /// A point after all work so far.
  WorkPointer submitEnd() { return submit({}, pending); }
  /// Runs what `goal` depends on, and by chance other work too, in an order that respects only the
  /// dependencies. A trap ends it with a Failure.
  void finish(const WorkPointer &goal, Random &random);
  void discardAll();
  size_t size() const { return pending.size(); }

private:
  /// In the order of submission, so each comes after what it depends on.
  std::vector<WorkPointer> pending;
};

} // namespace oblea::sim
