#include "runtime/Callable.h"

namespace oblea::rt {

Callable::Entry &Callable::find(const Signature &signature, const Slot *arguments, Slots &slots) {
  Key key = signature.key();
  if (!lastEntry || !std::ranges::equal(key, lastKey)) {
    auto found = entries.find(key);
    if (found == entries.end())
      found = entries.try_emplace({key.begin(), key.end()}).first;
    lastKey = found->first;
    lastEntry = &found->second;
  }
  Entry *entry = lastEntry;
  while (entry->plan) {
    const std::vector<Instruction> &prologue = entry->plan->prologue;
    slots.resize(prologue.size());
    size_t stop = runPrologue(prologue, arguments, signature.objects().data(), slots.data());
    if (stop == prologue.size())
      break;
    std::unique_ptr<Entry> &next = entry->alternatives[{stop, slots[stop]}];
    if (!next)
      next = std::make_unique<Entry>();
    entry = next.get();
  }
  return *entry;
}

bool Callable::call(Slot *result, const Slot *arguments) {
  // Large plans count for more, so that the cache is bounded in bytes too.
  constexpr size_t mostSteps = 1 << 18;
  while (true) {
    Signature signature;
    for (size_t i = 0; i < parameters.size(); ++i)
      if (parameters[i]->isReference())
        signature.add(asObject(arguments[i]));

    std::unique_lock lock(mutex);
    for (Statics *fields : statics)
      signature.add(fields->instance);
    Slots slots;
    std::shared_ptr<const Plan> plan = find(signature, arguments, slots).plan;
    if (!plan) {
      if (plans++ >= mostPlans || steps >= mostSteps)
        clear();
      PlanRequest request{arguments, signature, statics};
      plan = planner(request);
      if (Statics *missing = request.missingStatics) {
        clear();
        // The initializers are the user's code, and may call this function.
        lock.unlock();
        if (!missing->get())
          return false;
        lock.lock();
        statics.push_back(missing);
        clear();
        continue;
      }
      if (!plan)
        return false;
      steps += plan->steps.size();
      find(signature, arguments, slots).plan = plan;
      slots.resize(plan->prologue.size());
      runPrologue(plan->prologue, arguments, signature.objects().data(), slots.data());
    }
    lock.unlock();
    return !result || execute(*plan, signature.objects().data(), slots.data(), result);
  }
}

void Callable::clear() {
  entries.clear();
  lastEntry = nullptr;
  plans = 0;
  steps = 0;
}

void Callable::forgetPlans() {
  std::scoped_lock lock(mutex);
  clear();
}

} // namespace oblea::rt
