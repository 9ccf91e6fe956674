#include "runtime/plan/Callable.h"

#include "runtime/plan/Padding.h"
#include "runtime/system/Locks.h"

#include <limits>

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

bool isPick(const Instruction &step) { return step.opcode == Opcode::Pick; }

void applyPicks(const Plan &plan, const Slot *slots, Signature &signature) {
  for (size_t i = 0; i < plan.prologue.size(); ++i)
    if (isPick(plan.prologue[i]))
      signature.swap(plan.prologue[i].a, slots[i]);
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

Callable::Callable(std::vector<const TypeInfo *> parameters, Planner planner)
    : parameters(std::move(parameters)), planner(std::move(planner)) {}

Callable::~Callable() = default;

void Callable::allowPadding(bool writesFirstArgument) {
  padding = std::make_unique<Padding>(parameters, planner, writesFirstArgument);
}

Callable::Found Callable::find(const Signature &signature, const Slot *arguments, Slots &slots,
                               bool creates) {
  // A batch, the last one of an epoch and those of a validation set each get a plan of their own.
  constexpr int64_t mostOtherLengths = 3;
  constexpr Slot anyLength = std::numeric_limits<Slot>::min();
  Key key = signature.key();
  if (!lastEntry || !std::ranges::equal(key, lastKey)) {
    auto known = entries.find(key);
    if (known == entries.end() && !creates)
      return {};
    if (known == entries.end())
      known = entries.try_emplace({key.begin(), key.end()}).first;
    lastKey = known->first;
    lastEntry = &known->second;
  }
  Found found{lastEntry};
  while (found.entry->plan) {
    const std::vector<Instruction> &prologue = found.entry->plan->prologue;
    slots.resize(prologue.size());
    size_t stop = runPrologue(prologue, arguments, signature.objects().data(), slots.data());
    if (stop == prologue.size())
      return found;
    auto &alternatives = found.entry->alternatives;
    std::pair place(stop, slots[stop]);
    if (prologue[stop].b && !found.lengthsVary && !alternatives.contains(place) &&
        std::distance(alternatives.lower_bound({stop, anyLength}),
                      alternatives.lower_bound({stop + 1, anyLength})) >= mostOtherLengths) {
      place.second = anyLength;
      found.lengthsVary = true;
    }
    if (!creates && !alternatives.contains(place))
      return {};
    std::unique_ptr<Entry> &next = alternatives[place];
    if (!next)
      next = std::make_unique<Entry>();
    found.entry = next.get();
  }
  return creates ? found : Found();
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
  signature.finish(readsLongArrays);
  Slots slots;
  Entry *entry = find(signature, arguments, slots, false).entry;
  if (!entry || (onlyIfQuick && !entry->isQuick))
    return std::nullopt;
  std::shared_ptr<const Plan> plan = entry->plan;
  if (entry->hasPicks)
    applyPicks(*plan, slots.data(), signature);
  lock.unlock();
  return !result || execute(*plan, signature.objects().data(), slots.data(), result);
}

bool Callable::call(Slot *result, const Slot *arguments) {
  std::optional<bool> succeeded = replay(result, arguments, false);
  if (succeeded)
    return *succeeded || retry(result, arguments);
  auto exactly = [&] { return planAndRun(result, arguments) || retry(result, arguments); };
  return padding && result ? padding->call(result, arguments, exactly) : exactly();
}

std::optional<bool> Callable::callIfQuick(Slot *result, const Slot *arguments) {
  return hasRoomier ? std::nullopt : replay(result, arguments, true);
}

bool Callable::retry(Slot *result, const Slot *arguments) {
  return hasRoomier && result && pendingError().code == ErrorCode::Limit &&
         roomier->call(result, arguments);
}

bool Callable::planAndRun(Slot *result, const Slot *arguments) {
  std::vector<Statics *> known;
  while (true) {
    // The initializers are the user's code, and may call this function.
    if (!std::ranges::all_of(known, &Statics::get))
      return false;
    auto walk = [&](Signature &signature, bool withLongArrays) {
      addArguments(signature, arguments);
      for (Statics *fields : known)
        signature.add(fields->instance);
      signature.finish(withLongArrays);
    };
    Signature whole;
    Signature shallow;
    walk(whole, true);
    if (whole.skipsSome())
      walk(shallow, false);

    Slots slots;
    std::shared_ptr<const Plan> plan;
    Statics *missing = nullptr;
    bool succeeded = withCompiler([&] {
      if (known != statics) {
        known = statics;
        return true;
      }
      plan = findOrPlan(whole.skipsSome() ? shallow : whole, whole, arguments, slots, missing);
      return plan || missing;
    });
    if (plan) {
      applyPicks(*plan, slots.data(), whole);
      return !result || execute(*plan, whole.objects().data(), slots.data(), result);
    }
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

std::shared_ptr<const Plan> Callable::findOrPlan(const Signature &shallow, const Signature &whole,
                                                 const Slot *arguments, Slots &slots,
                                                 Statics *&missing) {
  // Large plans count for more, so that the cache is bounded in bytes too.
  constexpr size_t mostSteps = 1 << 18;
  std::unique_lock lock(briefMutex(this));
  Found found = find(readsLongArrays ? whole : shallow, arguments, slots, true);
  if (found.entry->plan)
    return found.entry->plan;
  lock.unlock();
  if (plans++ >= mostPlans || steps >= mostSteps)
    clear();
  PlanRequest request{arguments, whole, statics};
  request.lengthsVary = found.lengthsVary;
  std::shared_ptr<const Plan> plan = planner(request);
  missing = request.missingStatics;
  if (!plan || missing)
    return nullptr;
  if (request.usesRoom && !roomier) {
    roomier = std::make_unique<Callable>(parameters, [this](PlanRequest &larger) {
      larger.room *= 8;
      return planner(larger);
    });
    hasRoomier = true;
  }
  plan = freedByCompiler(std::move(plan));
  if (request.readsLongArrays && !readsLongArrays)
    clear();
  steps += plan->steps.size();
  lock.lock();
  readsLongArrays = readsLongArrays || request.readsLongArrays;
  Entry &entry = *find(readsLongArrays ? whole : shallow, arguments, slots, true).entry;
  entry.plan = plan;
  entry.isQuick = isQuick(*plan);
  entry.hasPicks = std::ranges::any_of(plan->prologue, isPick);
  slots.resize(plan->prologue.size());
  runPrologue(plan->prologue, arguments, whole.objects().data(), slots.data());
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
