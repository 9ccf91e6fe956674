#include "runtime/data/Blanks.h"

#include "runtime/system/Draws.h"
#include "runtime/system/Error.h"

#include <cstring>
#include <set>

namespace oblea::rt::data {
namespace {

thread_local std::vector<Ref<Tensor>> blanks;

} // namespace

int64_t beginBlanks() {
  if (std::exchange(skipsDraws(), true))
    return std::ssize(blanks);
  blanks.clear();
  return -1;
}

Tensor *newBlank(DType type, Dims shape) {
  Tensor *tensor = checkShape(shape) ? newTensor(type, Layout::rowMajor(shape)) : nullptr;
  if (!tensor)
    return nullptr;
  // All bits set is NaN in each float type.
  std::memset(tensor->data, 0xFF, tensor->layout.size() * byteSize(type));
  retain(tensor);
  blanks.emplace_back(tensor);
  return tensor;
}

bool endBlanks(int64_t mark, const std::vector<const StatePart *> &loaded) {
  skipsDraws() = skipsDraws() && mark >= 0;
  std::set<const Storage *> filled;
  for (const StatePart *part : loaded)
    if (part->tensor)
      filled.insert(part->tensor->storage);
  bool isWhole = true;
  for (; std::ssize(blanks) > std::max<int64_t>(mark, 0); blanks.pop_back()) {
    const Tensor &blank = *blanks.back();
    if (!filled.contains(blank.storage) && (blank.references > 1 || blank.storage->references > 1))
      isWhole = fail(ErrorCode::Data,
                     "a layer's weight of shape " + toString(blank.layout.shape()) +
                         " was neither drawn nor loaded, as it has no name in the file or no field "
                         "holds it; make that layer before or after this call");
  }
  return isWhole;
}

} // namespace oblea::rt::data
