#include "runtime/plan/Padding.h"

#include <bit>

namespace oblea::rt {
namespace {

/// Extents of 0 and 1 decide how tensors broadcast, and stay as they are.
Layout paddedLayout(const Layout &layout) {
  constexpr uint64_t shortest = 4;
  std::array<int64_t, maxRank> extents = layout.extents;
  for (int64_t &extent : std::span(extents).first(layout.rank))
    if (extent > 1)
      extent = static_cast<int64_t>(std::bit_ceil(std::max<uint64_t>(extent, shortest)));
  return Layout::rowMajor({extents.data(), static_cast<size_t>(layout.rank)});
}

/// Where the elements of `tensor` lie in its padded copy.
Layout cornerOf(const Tensor &copy, const Tensor &tensor) {
  Layout corner = copy.layout;
  corner.extents = tensor.layout.extents;
  return corner;
}

/// Whether the tensor is the corner of a padded one in its own storage already.
bool liesInRoom(const Tensor &tensor, const Layout &padded) {
  const Storage &storage = *tensor.storage;
  return !storage.isShared() && tensor.layout.rank > 0 && tensor.layout.isRowMajor() &&
         std::ranges::equal(tensor.layout.shape().subspan(1), padded.shape().subspan(1)) &&
         padded.size() * byteSize(tensor.dtype()) <=
             storage.bytes - (tensor.data - storage.block.data);
}

} // namespace

Padding::Padding(const std::vector<const TypeInfo *> &parameters, const Planner &planner,
                 bool writesFirstArgument)
    : parameters(parameters), writesFirstArgument(writesFirstArgument),
      padded(parameters, [&planner](PlanRequest &request) {
        request.isPadded = true;
        return planner(request);
      }) {}

Tensor *Padding::tensorAt(const Slot *arguments, size_t number) const {
  return parameters[number]->kind == TypeInfo::Tensor ? asObject<Tensor>(arguments[number])
                                                      : nullptr;
}

bool Padding::isWorthPadding(const Slot *arguments) {
  constexpr int64_t mostRefusals = 4;
  // Planning costs about as much as this many padded calls cost extra.
  constexpr uint32_t mostRepeats = 31;
  if (misses.fetch_add(1, std::memory_order_relaxed) < mostUnpadded || refusals >= mostRefusals)
    return false;
  uint64_t hash = 0;
  for (size_t number = 0; number < parameters.size(); ++number) {
    Tensor *tensor = tensorAt(arguments, number);
    if (!tensor)
      continue;
    const Storage &storage = *tensor->storage;
    if (tensor->layout.size() > largest || paddedLayout(tensor->layout).size() > 4 * largest ||
        storage.packing || storage.mayBeOnDevice())
      return false;
    for (int64_t extent : tensor->layout.shape())
      hash = (hash + extent + 1) * 0x9e3779b97f4a7c15;
  }
  std::atomic<uint32_t> &place = recent[hash >> 58];
  uint32_t seen = place.load(std::memory_order_relaxed);
  uint32_t name = static_cast<uint32_t>(hash >> 26) & ~mostRepeats;
  bool isFrequent = seen == (name | mostRepeats);
  place.store((seen & ~mostRepeats) == name && !isFrequent ? seen + 1 : name,
              std::memory_order_relaxed);
  return hash != 0 && !isFrequent;
}

bool Padding::callPadded(Slot *result, const Slot *arguments) {
  SmallBuffer<Slot, 32> given(parameters.size());
  std::vector<Ref<Tensor>> copies;
  copies.reserve(parameters.size());
  for (size_t number = 0; number < parameters.size(); ++number) {
    given[number] = arguments[number];
    Tensor *tensor = tensorAt(arguments, number);
    if (!tensor)
      continue;
    Layout layout = paddedLayout(tensor->layout);
    // The plan must not be able to tell a view from a copy.
    bool isView = !writesFirstArgument && liesInRoom(*tensor, layout) &&
                  std::ranges::none_of(copies, [&](const Ref<Tensor> &other) {
                    return other.get()->storage == tensor->storage;
                  });
    Tensor *copy = copies
                       .emplace_back(isView ? newView(*tensor, layout, 0, false)
                                            : newTensor(tensor->dtype(), layout))
                       .get();
    if (!copy)
      return false;
    copy->readOnly = tensor->readOnly && writesFirstArgument && number == 0;
    if (!isView)
      copyElements(tensor->dtype(), copy->data, cornerOf(*copy, *tensor), tensor->data,
                   tensor->layout);
    given[number] = asSlot(copy);
    for (int64_t extent : tensor->layout.shape())
      given.push(extent);
  }
  if (!padded.call(result, given.data()))
    return false;
  if (writesFirstArgument) {
    Tensor &target = *tensorAt(arguments, 0);
    copyElements(target.dtype(), target.data, target.layout, copies[0]->data,
                 cornerOf(*copies[0].get(), target));
  }
  return true;
}

bool Padding::call(Slot *result, const Slot *arguments, const std::function<bool()> &exactly) {
  if (!isWorthPadding(arguments))
    return exactly();
  if (callPadded(result, arguments))
    return true;
  // A message must show the real shapes.
  if (pendingError().code == ErrorCode::Interrupted || !exactly())
    return false;
  ++refusals;
  return true;
}

} // namespace oblea::rt
