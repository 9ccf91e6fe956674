// What eager code does to tensors without a kernel: make one, inspect it, touch one element.
#include "runtime/builtins/OnTensor.h"

#include <algorithm>
#include <cstring>

namespace oblea::rt {
namespace {

bool rank(Slot *result, Tensor &tensor, std::span<const Slot>, const CallTypes &) {
  return giveScalar(result, tensor.layout.rank);
}

bool size(Slot *result, Tensor &tensor, std::span<const Slot>, const CallTypes &) {
  return giveScalar(result, tensor.layout.size());
}

bool extent(Slot *result, Tensor &tensor, std::span<const Slot> rest, const CallTypes &) {
  auto axis = resolveAxis(rest[0], tensor.layout.shape());
  return axis && giveScalar(result, tensor.layout.extents[*axis]);
}

bool shape(Slot *result, Tensor &tensor, std::span<const Slot>, const CallTypes &types) {
  Array *array = newArray(*types.result, tensor.layout.rank);
  if (array)
    std::ranges::copy(tensor.layout.shape(), array->items<int64_t>().begin());
  return giveObject(result, array);
}

/// What the REPL shows after a tensor's type.
bool describeShape(Slot *result, const Slot *arguments, const CallTypes &) {
  auto *tensor = asObject<Tensor>(arguments[0]);
  return giveObject(result, newString(tensor ? " " + toString(tensor->layout.shape()) : ""));
}

/// Finds the element that the arguments name; fails with null.
using Locate = char *(*)(const Tensor &tensor, std::span<const Slot> indices);

char *byIndices(const Tensor &tensor, std::span<const Slot> indices) {
  const Layout &layout = tensor.layout;
  if (std::ssize(indices) != layout.rank) {
    failIndexCount(std::ssize(indices), layout.shape());
    return nullptr;
  }
  int64_t offset = 0;
  for (int64_t axis = 0; axis < layout.rank; ++axis) {
    if (indices[axis] < 0 || indices[axis] >= layout.extents[axis]) {
      failIndex(indices[axis], axis, layout.shape());
      return nullptr;
    }
    offset += indices[axis] * layout.steps[axis];
  }
  return tensor.address(offset);
}

char *byArray(const Tensor &tensor, std::span<const Slot> arguments) {
  auto indices = integersOf(arguments[0]);
  return indices ? byIndices(tensor, *indices) : nullptr;
}

char *byPosition(const Tensor &tensor, std::span<const Slot> arguments) {
  if (arguments[0] >= 0 && arguments[0] < tensor.layout.size())
    return tensor.address(tensor.layout.offsetOf(arguments[0]));
  failIndex(arguments[0], -1, tensor.layout.shape());
  return nullptr;
}

template <Locate Find>
bool get(Slot *result, Tensor &tensor, std::span<const Slot> rest, const CallTypes &) {
  char *element = Find(tensor, rest);
  return element && tensor.onHost(element, Access::Read) &&
         giveScalar(result, loadScalar(tensor.dtype(), element));
}

template <Locate Find>
bool set(Slot *, Tensor &tensor, std::span<const Slot> rest, const CallTypes &) {
  if (tensor.readOnly)
    return failReadOnly();
  char *element = Find(tensor, rest.first(rest.size() - 1));
  if (!element || !tensor.onHost(element, Access::Write))
    return false;
  storeScalar(tensor.dtype(), element, rest.back());
  tensor.finishWrite(element);
  return true;
}

bool of(Slot *result, const Slot *arguments, const CallTypes &types) {
  auto *data = asObject<Array>(arguments[0]);
  if (!data)
    return failNull("array");
  auto shape = types.arguments.size() > 1 ? integersOf(arguments[1]) : std::vector{data->count};
  auto view = shape ? reshape(Layout::rowMajor({&data->count, 1}), *shape) : std::nullopt;
  Tensor *tensor = view ? newTensor(types.result->dtype, view->layout) : nullptr;
  if (tensor)
    std::memcpy(tensor->data, data->data(), data->count * byteSize(tensor->dtype()));
  return giveObject(result, tensor);
}

} // namespace

void addTensorBuiltins(BuiltinTable &table) {
  table.insert({
      {"tensor.of", of},
      {"tensor.rank", onTensor<rank>},
      {"tensor.size", onTensor<size>},
      {"tensor.extent", onTensor<extent>},
      {"tensor.shape", onTensor<shape>},
      {"tensor.describeShape", describeShape},
      {"tensor.get", onTensor<get<byIndices>>},
      {"tensor.getAt", onTensor<get<byArray>>},
      {"tensor.flatGet", onTensor<get<byPosition>>},
      {"tensor.set", onTensor<set<byIndices>>},
      {"tensor.setAt", onTensor<set<byArray>>},
      {"tensor.flatSet", onTensor<set<byPosition>>},
  });
}

} // namespace oblea::rt
