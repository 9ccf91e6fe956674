// A transformed function or an eager operation at run time: its plans, and the choice among them.
#pragma once

#include "runtime/plan/Plan.h"
#include "runtime/plan/Signature.h"

#include <map>

namespace oblea::rt {

/// A call for which there is no plan yet.
struct PlanRequest {
  const Slot *arguments;
  const Signature &signature;
  /// The static fields that are part of the signature.
  std::span<Statics *const> statics;
  /// Set by a planner that needs further static fields; it is then asked again.
  Statics *missingStatics = nullptr;
  /// Set by a planner that has looked at an object for which the signature `needsLongArrays`.
  bool readsLongArrays = false;
  /// Calls keep coming with new lengths of slices or shapes, so the plan should leave those open.
  bool lengthsVary = false;
  /// The bound for a length of which nothing is known before the plan runs. The planner says
  /// whether it has used that. Such a plan fails with `Limit` on a longer one, and one with more
  /// room runs.
  int64_t room = 512;
  bool usesRoom = false;
  /// The tensors are `Padding`'s, and their lengths follow the function's own arguments.
  bool isPadded = false;
  /// The kernels are a GPU's.
  bool isForGpu = false;
  /// The plan will not run on a CPU, whatever its kernels were fused for.
  bool isOnlyForGpu = false;
};

/// Fails with null.
using Planner = std::function<std::shared_ptr<const Plan>(PlanRequest &)>;

class Padding;

class Callable {
public:
  Callable(std::vector<const TypeInfo *> parameters, Planner planner);
  ~Callable();

  /// For an eager operation: once it has met many shapes, a new one is padded rather than planned.
  void allowPadding(bool writesFirstArgument);

  /// Arguments are borrowed and the result is owned. Without `result`, plans but does not run.
  bool call(Slot *result, const Slot *arguments);
  /// The same if there is a plan that the CPU should run in microseconds; else does nothing.
  std::optional<bool> callIfQuick(Slot *result, const Slot *arguments);

  /// On reaching this many, a function forgets its plans; their kernels stay cached.
  static constexpr size_t mostPlans = 1024;

private:
  /// Plans of one signature run the same prologue up to the first guard on which they differ, so
  /// they form a tree, keyed by that guard and the value that it met. After a few values of a
  /// length, one subtree takes all further ones.
  struct Entry {
    std::shared_ptr<const Plan> plan;
    bool isQuick = false;
    bool hasPicks = false;
    std::map<std::pair<size_t, Slot>, std::unique_ptr<Entry>> alternatives;
  };

  using Key = std::span<const int64_t>;
  struct KeyOrder {
    using is_transparent = void;
    bool operator()(Key left, Key right) const {
      return std::ranges::lexicographical_compare(left, right);
    }
  };

  using Slots = SmallBuffer<Slot, 64>;
  struct Found {
    Entry *entry = nullptr;
    bool lengthsVary = false;
  };
  /// The entry whose guards hold. Else, if `creates`, the empty one where its plan belongs.
  Found find(const Signature &signature, const Slot *arguments, Slots &slots, bool creates);
  /// Does nothing if there is no plan yet.
  std::optional<bool> replay(Slot *result, const Slot *arguments, bool onlyIfQuick);
  /// After a failure: runs the call with more room, if it has lacked that.
  bool retry(Slot *result, const Slot *arguments);
  bool planAndRun(Slot *result, const Slot *arguments);
  /// These need the compiler's lock. `findOrPlan` fails with null, or gives null and `missing`.
  std::shared_ptr<const Plan> findOrPlan(const Signature &shallow, const Signature &whole,
                                         const Slot *arguments, Slots &slots, Statics *&missing);
  void clear();
  void addArguments(Signature &signature, const Slot *arguments) const;

  std::vector<const TypeInfo *> parameters;
  Planner planner;
  std::unique_ptr<Padding> padding;
  /// Each call starts with the least room, so that its bits do not depend on those before it.
  std::unique_ptr<Callable> roomier;
  std::atomic<bool> hasRoomier = false;
  /// What follows is under `briefMutex(this)`. To add or remove plans or statics takes the
  /// compiler's lock too, so replays go on while another thread plans.
  std::vector<Statics *> statics;
  bool readsLongArrays = false;
  std::map<std::vector<int64_t>, Entry, KeyOrder> entries;
  size_t plans = 0;
  size_t steps = 0;
  Key lastKey;
  Entry *lastEntry = nullptr;
};

} // namespace oblea::rt
