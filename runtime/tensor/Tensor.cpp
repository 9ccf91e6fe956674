#include "runtime/tensor/Tensor.h"

#include "runtime/cuda/Loans.h"
#include "runtime/cuda/Mirror.h"
#include "runtime/system/Counters.h"
#include "runtime/system/Embedding.h"
#include "runtime/system/Error.h"
#include "runtime/tensor/Packing.h"

#include <cstring>

namespace oblea::rt {
namespace {

template <typename T>
void copyRow(char *target, int64_t targetStep, const char *source, int64_t sourceStep,
             int64_t count) {
  // Signed, as the steps are.
  constexpr int64_t size = sizeof(T);
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(target + i * targetStep * size, source + i * sourceStep * size, size);
}

/// From the lowest element to the end of the highest, if a step is `unit` bytes.
std::span<const char> bytesOf(const char *first, const Layout &layout, int64_t unit, DType type) {
  auto [low, high] = layout.span();
  if (low == high)
    return {first, first};
  return {first + low * unit, first + (high - 1) * unit + byteSize(type)};
}

} // namespace

void releaseStorage(Storage *storage) {
  if (!storage || storage->references.fetch_sub(1, std::memory_order_acq_rel) != 1)
    return;
  if (storage->mirror)
    cuda::releaseMirror(storage->mirror);
  if (storage->giveBack)
    return storage->giveBack(storage);
  releaseBlock(storage->block);
  delete storage;
}

std::span<const char> Tensor::bytes() const {
  auto [low, high] = layout.span();
  return {address(low), address(high)};
}

std::span<const char> Tensor::bytesAtHome() const {
  const Packing *packing = storage->packing;
  return packing ? bytesOf(packing->homeOf(data), layout, packing->unit(), dtype()) : bytes();
}

bool Tensor::bringToHost(char *first, const Layout &part, Access access) const {
  std::span<const char> own = bytesOf(first, part, byteSize(dtype()), dtype());
  const Packing *packing = storage->packing;
  if (!packing)
    return cuda::recall(own, access) &&
           (!storage->mirror || cuda::bringToHost(*storage->mirror, own, access));
  if (!cuda::recall(bytesOf(packing->homeOf(first), part, packing->unit(), dtype()), access) ||
      !cuda::recall(own, Access::Write))
    return false;
  packing->gather(first, part);
  return true;
}

void Tensor::finishWrite() const {
  if (storage->packing)
    storage->packing->scatter(data, layout);
}

void Tensor::finishWrite(char *element) const {
  if (storage->packing)
    storage->packing->scatter(element, Layout());
}

Tensor *newTensor(DType type, const Layout &layout, Need need) {
  Ref<Tensor> tensor(static_cast<Tensor *>(newObject(tensorType(type), sizeof(Tensor))));
  if (!tensor)
    return nullptr;
  int64_t bytes = layout.size() * byteSize(type);
  Block block = acquireBlock(bytes, need);
  if (!block.data)
    return nullptr;
  tensor->storage = new Storage{1, block, bytes};
  tensor->data = block.data;
  tensor->layout = layout;
  counters.tensorAllocations.add();
  counters.allocatedBytes.add(bytes);
  return tensor.take();
}

Tensor *newView(const Tensor &source, const Layout &layout, int64_t offset, bool readOnly) {
  auto *view = static_cast<Tensor *>(newObject(*source.type, sizeof(Tensor)));
  if (!view)
    return nullptr;
  source.storage->references.fetch_add(1, std::memory_order_relaxed);
  view->storage = source.storage;
  view->data = layout.size() == 0 ? source.data : source.address(offset);
  view->layout = layout;
  view->readOnly = readOnly;
  return view;
}

void copyElements(DType type, char *target, const Layout &targetLayout, const char *source,
                  const Layout &sourceLayout) {
  int64_t size = sourceLayout.size();
  int64_t itemSize = byteSize(type);
  if (size == 0)
    return;
  if (targetLayout.isRowMajor() && sourceLayout.isRowMajor()) {
    std::memcpy(target, source, size * itemSize);
    return;
  }
  Layout to = targetLayout, from = sourceLayout;
  int64_t last = from.rank - 1;
  // Finding a row costs more than copying a few elements, so short ones give way to the longest
  // axis.
  constexpr int64_t shortestRow = 8;
  if (from.extents[last] < shortestRow) {
    auto longest = std::ranges::max_element(from.shape()) - from.shape().begin();
    for (Layout *layout : {&to, &from}) {
      std::swap(layout->extents[longest], layout->extents[last]);
      std::swap(layout->steps[longest], layout->steps[last]);
    }
  }
  int64_t count = from.extents[last];
  if (to.steps[last] == 1 && from.steps[last] == 1) {
    for (int64_t position = 0; position < size; position += count)
      std::memcpy(target + to.offsetOf(position) * itemSize,
                  source + from.offsetOf(position) * itemSize, count * itemSize);
    return;
  }
  auto copy = itemSize == 1   ? copyRow<uint8_t>
              : itemSize == 2 ? copyRow<uint16_t>
              : itemSize == 4 ? copyRow<uint32_t>
                              : copyRow<uint64_t>;
  for (int64_t position = 0; position < size; position += count)
    copy(target + to.offsetOf(position) * itemSize, to.steps[last],
         source + from.offsetOf(position) * itemSize, from.steps[last], count);
}

bool failReadOnly() {
  if (isEmbedded)
    return fail(ErrorCode::Shape, "this tensor is read-only: it was passed in as such, is a "
                                  "broadcast, or overlaps itself; write to a copy() of it");
  return fail(ErrorCode::Shape, "this tensor is a read-only broadcast; write to a copy() of it");
}

} // namespace oblea::rt
