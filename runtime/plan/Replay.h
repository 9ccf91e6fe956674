// What a replay does on the host, wherever its steps run: it makes the objects that the call hands
// out, and afterwards fills them in and stores them.
#pragma once

#include "runtime/plan/Plan.h"
#include "runtime/system/SmallBuffer.h"

namespace oblea::rt {

class Replay {
public:
  Replay(const Plan &plan, Object *const *objects, Slot *slots)
      : plan(plan), objects(objects), slots(slots), addresses(plan.buffers.size()),
        displaced(plan.writes.size()) {}
  Replay(const Replay &) = delete;
  Replay &operator=(const Replay &) = delete;
  ~Replay();

  bool allocateNodes();
  /// The tensor or array of an argument's or a result's buffer.
  Object *objectOf(const Buffer &buffer) {
    return buffer.kind == Buffer::Argument ? objects[buffer.where] : asObject(values[buffer.where]);
  }
  /// Sets `addresses`. Those in the arena are null without one.
  void locateBuffers(char *arena);
  /// Cannot fail. The buffers that nodes read must be at their `addresses`.
  void finish(Slot *result);

  const Plan &plan;
  Object *const *objects;
  Slot *slots;
  /// By buffer, in the host's memory.
  SmallBuffer<char *, 32> addresses;

private:
  /// Until the steps have run, a length that they compute counts as its bound.
  Layout cornerOf(const Node &node, bool hasRun);
  Object *allocate(const Node &node);
  Slot share(int32_t node);
  Object *store(Object *object, int64_t index, Slot value);
  void fillBatch(const Node &node, Array &array);
  void fillNodes();

  SmallBuffer<Slot, 16> values;
  /// By write.
  SmallBuffer<Object *, 16> displaced;
  bool mayHaveClosedCycle = false;
};

/// Raises a check's error, given the addresses of its step's buffers.
bool failCheck(const CheckStep &check, char *const *buffers);

} // namespace oblea::rt
