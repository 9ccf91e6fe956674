#include "runtime/plan/Staging.h"

#include "runtime/cuda/Loans.h"
#include "runtime/tensor/Packing.h"

#include <algorithm>

namespace oblea::rt {
namespace {

/// Whether `test` holds for the address of any byte of the tensor's elements, at their home.
template <typename Test> bool anyByteAtHome(const Tensor &tensor, Test test) {
  const Packing *packing = tensor.storage->packing;
  int64_t itemSize = byteSize(tensor.dtype());
  int64_t unit = packing ? packing->unit() : itemSize;
  const char *first = packing ? packing->homeOf(tensor.data) : tensor.data;
  for (int64_t position = 0, size = tensor.layout.size(); position < size; ++position) {
    const char *element = first + tensor.layout.offsetOf(position) * unit;
    for (int64_t byte = 0; byte < itemSize; ++byte)
      if (test(element + byte))
        return true;
  }
  return false;
}

/// Whether they share a byte although the plan, which saw only workspaces, took them to be apart.
bool overlapUnseen(const Tensor &first, const Tensor &second) {
  if (first.storage->packing == second.storage->packing)
    return false;
  std::span<const char> one = first.bytesAtHome();
  std::span<const char> other = second.bytesAtHome();
  const char *start = std::max(one.data(), other.data());
  const char *end = std::min(one.data() + one.size(), other.data() + other.size());
  if (start >= end)
    return false;
  // Two fields of the same records get this far.
  std::vector<bool> taken(end - start);
  anyByteAtHome(first, [&](const char *byte) {
    if (byte >= start && byte < end)
      taken[byte - start] = true;
    return false;
  });
  return anyByteAtHome(
      second, [&](const char *byte) { return byte >= start && byte < end && taken[byte - start]; });
}

} // namespace

bool Staging::begin(const Plan &plan, Object *const *objects) {
  std::vector<bool> isStored(plan.buffers.size());
  for (const Step &step : plan.steps)
    for (size_t position = step.inputCount; position < step.buffers.size(); ++position)
      isStored[step.buffers[position]] = true;

  for (size_t number = 0; number < plan.buffers.size(); ++number) {
    Tensor *tensor = argumentOf(plan.buffers[number], objects);
    if (!tensor)
      continue;
    if (isNeeded(plan, *tensor) && !tensor->onHost(isStored[number] ? Access::Write : Access::Read))
      return false;
    if (!isStored[number])
      continue;
    for (const Buffer &buffer : plan.buffers)
      if (Tensor *other = argumentOf(buffer, objects); other && overlapUnseen(*tensor, *other))
        return fail(ErrorCode::UnsupportedBody,
                    "this writes to memory that another tensor divides into different elements; "
                    "pass a copy of one of them");
    if (tensor->storage->packing) {
      retain(tensor);
      written.emplace_back(tensor);
    }
  }
  return true;
}

bool Staging::end() {
  for (const Ref<Tensor> &tensor : written) {
    if (!cuda::recall(tensor->bytes(), Access::Read) ||
        !cuda::recall(tensor->bytesAtHome(), Access::Write))
      return false;
    tensor->finishWrite();
  }
  return true;
}

} // namespace oblea::rt
