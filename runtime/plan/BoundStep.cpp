#include "runtime/plan/BoundStep.h"

namespace oblea::rt {

template <typename Work> void BoundStep::bind(const Work &) {
  if constexpr (requires(const Work &work) { rt::run(work, context); })
    perform = [](const BoundStep &self) {
      rt::run(*std::get_if<Work>(&self.step->work), self.context);
    };
}

BoundStep::BoundStep(const Step &step, char *scratch, int threads)
    : step(&step), buffers(step.buffers), operands(step.buffers.size()),
      context{operands.data(), scratch, threads} {
  std::visit([&](const auto &work) { bind(work); }, step.work);
  if (const auto *kernel = std::get_if<KernelStep>(&step.work))
    single = singleTileOf(*kernel, scratch);
}

} // namespace oblea::rt
