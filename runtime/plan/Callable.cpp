#include "runtime/plan/Callable.h"

#include "runtime/system/Locks.h"

namespace oblea::rt {
namespace {

bool isQuick(const Plan &plan) {
  constexpr int64_t mostNanoseconds = 20'000;
  int64_t estimate = 0;
  for (const Timing &timing : plan.schedule)
    estimate += timing.duration;
  return !plan.device && estimate <= mostNanoseconds &&
         std::ranges::none_of(plan.steps, &Step::needsHost);
}

/// Any thread may be a plan's last user, and freeing its code is the compiler's business.
std::shared_ptr<const Plan> freedByCompiler(std::shared_ptr<const Plan> plan) {
  const Plan *address = plan.get();
  return {address, [kept = std::move(plan)](const Plan *) mutable {
            withCompiler([&] {
              kept.reset();
              return true;
            });
          }};
}

} // namespace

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

void Callable::addArguments(Signature &signature, const Slot *arguments) const {
  for (size_t i = 0; i < parameters.size(); ++i)
    if (parameters[i]->isReference())
      signature.add(asObject(arguments[i]));
}

// This and the functions of a replay that it calls are flattened: a small call is mostly overhead.
[[gnu::flatten]] std::optional<bool> Callable::replay(Slot *result, const Slot *arguments,
                                                      bool onlyIfQuick) {
  Signature signature;
  addArguments(signature, arguments);
  std::unique_lock lock(briefMutex(this));
  for (Statics *fields : statics) {
    if (!fields->ready)
      return std::nullopt;
    signature.add(fields->instance);
  }
  signature.finish();
  Slots slots;
  Entry &entry = find(signature, arguments, slots);
  if (!entry.plan || (onlyIfQuick && !entry.isQuick))
    return std::nullopt;
  std::shared_ptr<const Plan> plan = entry.plan;
  lock.unlock();
  return !result || execute(*plan, signature.objects().data(), slots.data(), result);
}

bool Callable::call(Slot *result, const Slot *arguments) {
  std::optional<bool> succeeded = replay(result, arguments, false);
  return succeeded ? *succeeded : planAndRun(result, arguments);
}

std::optional<bool> Callable::callIfQuick(Slot *result, const Slot *arguments) {
  return replay(result, arguments, true);
}

bool Callable::planAndRun(Slot *result, const Slot *arguments) {
  std::vector<Statics *> known;
  while (true) {
    Signature signature;
    // The initializers are the user's code, and may call this function.
    if (!std::ranges::all_of(known, &Statics::get))
      return false;
    addArguments(signature, arguments);
    for (Statics *fields : known)
      signature.add(fields->instance);
    signature.finish();

    Slots slots;
    std::shared_ptr<const Plan> plan;
    Statics *missing = nullptr;
    bool succeeded = withCompiler([&] {
      if (known != statics) {
        known = statics;
        return true;
      }
      plan = findOrPlan(signature, arguments, slots, missing);
      return plan || missing;
    });
    if (plan)
      return !result || execute(*plan, signature.objects().data(), slots.data(), result);
    if (!succeeded || (missing && !missing->get()))
      return false;
    auto addMissing = [&] {
      clear();
      std::scoped_lock lock(briefMutex(this));
      if (std::ranges::count(statics, missing) == 0)
        statics.push_back(missing);
      return true;
    };
    if (missing && !withCompiler(addMissing))
      return false;
  }
}

std::shared_ptr<const Plan> Callable::findOrPlan(const Signature &signature, const Slot *arguments,
                                                 Slots &slots, Statics *&missing) {
  // Large plans count for more, so that the cache is bounded in bytes too.
  constexpr size_t mostSteps = 1 << 18;
  std::unique_lock lock(briefMutex(this));
  if (std::shared_ptr<const Plan> plan = find(signature, arguments, slots).plan)
    return plan;
  lock.unlock();
  if (plans++ >= mostPlans || steps >= mostSteps)
    clear();
  PlanRequest request{arguments, signature, statics};
  std::shared_ptr<const Plan> plan = planner(request);
  missing = request.missingStatics;
  if (!plan || missing)
    return nullptr;
  plan = freedByCompiler(std::move(plan));
  steps += plan->steps.size();
  lock.lock();
  Entry &entry = find(signature, arguments, slots);
  entry.plan = plan;
  entry.isQuick = isQuick(*plan);
  slots.resize(plan->prologue.size());
  runPrologue(plan->prologue, arguments, signature.objects().data(), slots.data());
  return plan;
}

void Callable::clear() {
  decltype(entries) forgotten;
  std::scoped_lock lock(briefMutex(this));
  entries.swap(forgotten);
  lastEntry = nullptr;
  plans = 0;
  steps = 0;
}

} // namespace oblea::rt
