#include "test/gpu/simulator/driver/Queue.h"

namespace oblea::sim {
namespace {

void retire(Work &work) {
  work.isDone = true;
  work.finished = std::chrono::steady_clock::now();
  work.action = nullptr;
  work.after.clear();
}

} // namespace

WorkPointer Queue::submit(std::function<void()> action, std::vector<WorkPointer> after) {
  std::erase_if(after, [](const WorkPointer &work) { return !work || work->isDone; });
  return pending.emplace_back(std::make_shared<Work>(std::move(action), std::move(after)));
}

void Queue::finish(const WorkPointer &goal, Random &random) {
  if (!goal || goal->isDone)
    return;
  // Leaving unrelated work undone exposes a missing wait for it, and running it early exposes a
  // missing wait by it.
  bool takesUnrelated = random.below(2);
  for (const WorkPointer &work : pending) {
    work->isChosen = takesUnrelated || work == goal;
    work->blockers = 0;
    work->followers.clear();
  }
  std::vector<Work *> ready;
  for (size_t i = pending.size(); i-- > 0;) {
    Work &work = *pending[i];
    if (!work.isChosen)
      continue;
    for (const WorkPointer &earlier : work.after) {
      if (!earlier->isDone) {
        earlier->isChosen = true;
        earlier->followers.push_back(&work);
        ++work.blockers;
      }
    }
    if (!work.blockers)
      ready.push_back(&work);
  }

  // Staying with one chain lets it overtake another by far, which even choices would rarely do.
  bool followsChains = random.below(2);
  for (bool hasFollower = false; !goal->isDone;) {
    if (!followsChains || !hasFollower)
      std::swap(ready.back(), ready[random.below(ready.size())]);
    Work &work = *ready.back();
    ready.pop_back();
    if (work.action)
      work.action();
    retire(work);
    size_t others = ready.size();
    for (Work *follower : work.followers)
      if (--follower->blockers == 0)
        ready.push_back(follower);
    hasFollower = ready.size() > others;
    if (hasFollower)
      std::swap(ready.back(), ready[others + random.below(ready.size() - others)]);
  }
  std::erase_if(pending, [](const WorkPointer &work) { return work->isDone; });
}

void Queue::discardAll() {
  for (const WorkPointer &work : pending)
    retire(*work);
  pending.clear();
}

} // namespace oblea::sim
