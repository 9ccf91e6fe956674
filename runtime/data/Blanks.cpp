#include "runtime/data/Blanks.h"

#include "runtime/system/Draws.h"
#include "runtime/system/Error.h"

#include <cstring>
#include <set>
#include <sys/mman.h>
#include <unistd.h>

namespace oblea::rt::data {
namespace {

thread_local std::vector<Ref<Tensor>> blanks;

/// Whole pages are handed back to the system, which gives zeros when they are next touched.
void clear(char *data, int64_t bytes) {
  int64_t page = sysconf(_SC_PAGESIZE);
  int64_t head = std::min(bytes, -std::bit_cast<int64_t>(data) & (page - 1));
  int64_t whole = (bytes - head) / page * page;
  if (whole < 16 * page || madvise(data + head, whole, MADV_DONTNEED) != 0)
    whole = 0;
  std::memset(data, 0, head);
  std::memset(data + head + whole, 0, bytes - head - whole);
}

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
  clear(tensor->data, tensor->layout.size() * byteSize(type));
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
