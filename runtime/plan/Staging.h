// A plan's arguments whose elements are not simply where they point: those of packed records and,
// for a plan on the CPU, those that a GPU has used.
#pragma once

#include "runtime/plan/Plan.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt {

class Staging {
public:
  static bool isNeeded(const Plan &plan, Object *const *objects) {
    for (const Buffer &buffer : plan.buffers)
      if (Tensor *tensor = argumentOf(buffer, objects); tensor && isNeeded(plan, *tensor))
        return true;
    return false;
  }

  /// Before the plan runs, puts the elements in their place.
  bool begin(const Plan &plan, Object *const *objects);
  /// After it has succeeded, passes on what it wrote.
  bool end();

private:
  /// Null unless the buffer is a tensor argument.
  static Tensor *argumentOf(const Buffer &buffer, Object *const *objects) {
    Object *object = buffer.kind == Buffer::Argument ? objects[buffer.where] : nullptr;
    return object && object->type->kind == TypeInfo::Tensor ? static_cast<Tensor *>(object)
                                                            : nullptr;
  }
  static bool isNeeded(const Plan &plan, const Tensor &tensor) {
    return tensor.storage->packing || (!plan.device && tensor.storage->mayBeOnDevice());
  }

  /// The plan may replace the fields that held them.
  std::vector<Ref<Tensor>> written;
};

} // namespace oblea::rt
