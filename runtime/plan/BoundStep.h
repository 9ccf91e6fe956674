// A step of a loop's body, with all worked out that is the same in every round. For a small tensor,
// that would take longer than the step itself.
#pragma once

#include "runtime/plan/Steps.h"

namespace oblea::rt {

class BoundStep {
public:
  /// For a step that the CPU runs without the host's help, and that cannot fail. Else it is empty.
  BoundStep(const Step &step, char *scratch, int threads);

  // A copy's context would point to the operands of the original.
  BoundStep(BoundStep &&) = default;

  explicit operator bool() const { return perform != nullptr; }
  /// `addresses` are those of the plan's buffers.
  void run(char *const *addresses) {
    char **next = operands.data();
    for (int32_t buffer : buffers)
      *next++ = addresses[buffer];
    if (single)
      single->run(operands.data());
    else
      perform(*this);
  }

private:
  template <typename Work> void bind(const Work &);

  const Step *step;
  std::span<const int32_t> buffers;
  void (*perform)(const BoundStep &) = nullptr;
  std::vector<char *> operands;
  StepContext context;
  std::optional<SingleTile> single;
};

} // namespace oblea::rt
