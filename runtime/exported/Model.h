// An exported function at run time. It is a `Callable` whose planner has only the image's plans to
// give.
#pragma once

#include "runtime/exported/Image.h"
#include "runtime/exported/oblea_export.h"
#include "runtime/plan/Callable.h"

namespace oblea::rt::exported {

/// With any status but OK, `pendingError` has the message.
using Status = oblea_export_status;

inline Status refuse(Status status, std::string message) {
  fail(ErrorCode::Type, std::move(message));
  return status;
}

class Model {
public:
  Status open(const oblea_export_program &program, const char *checkpoint, const char *part);
  /// There is a buffer for each port.
  Status call(const oblea_export_buffer *buffers);
  Status save(const char *checkpoint);

private:
  Status load(const char *checkpoint, const char *part);
  Status check(const oblea_export_buffer *buffers) const;
  /// Without `result`, only looks whether the plan applies.
  Status run(Slot *result);
  std::shared_ptr<const Plan> plan(PlanRequest &request);

  std::deque<TypeInfo> types;
  Image image;
  std::vector<Ref<Object>> objects;
  /// Each call points their tensors at its own arrays.
  std::vector<Slot> arguments;
  std::deque<Statics> statics;
  std::vector<int64_t> plannedKey;
  std::optional<Callable> callable;
  /// What has kept the call at hand from finding a plan.
  std::string misfit;
};

} // namespace oblea::rt::exported
