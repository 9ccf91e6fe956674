// What eager code does to tensors without a kernel: make one, inspect it, touch one element.
#include "runtime/builtins/OnTensor.h"
#include "runtime/system/Stack.h"
#include "runtime/tensor/Format.h"
#include "runtime/tensor/Grid.h"

#include <algorithm>
#include <cstring>
#include <limits>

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

/// What the REPL shows of a tensor, given the text of its type.
bool show(Slot *result, const Slot *arguments, const CallTypes &types) {
  return catchingExceptions([&] {
    auto *tensor = asObject<Tensor>(arguments[0]);
    std::string suffix(asObject<Array>(arguments[1])->text());
    if (tensor)
      suffix += " " + toString(tensor->layout.shape());
    std::string text;
    if (tensor && tensor->layout.rank >= 2 && tensor->layout.size() != 0)
      return appendGrid(text, *tensor, suffix, terminalWidth()) &&
             giveObject(result, newString(text));
    return appendValue(text, *types.arguments[0], arguments[0]) &&
           giveObject(result, newString(text + suffix));
  });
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
    int64_t index = indices[axis] + (indices[axis] < 0 ? layout.extents[axis] : 0);
    if (index < 0 || index >= layout.extents[axis]) {
      failIndex(indices[axis], axis, layout.shape());
      return nullptr;
    }
    offset += index * layout.steps[axis];
  }
  return tensor.address(offset);
}

char *byArray(const Tensor &tensor, std::span<const Slot> arguments) {
  auto indices = integersOf(arguments[0]);
  return indices ? byIndices(tensor, *indices) : nullptr;
}

char *byPosition(const Tensor &tensor, std::span<const Slot> arguments) {
  int64_t position = arguments[0] + (arguments[0] < 0 ? tensor.layout.size() : 0);
  if (position >= 0 && position < tensor.layout.size())
    return tensor.address(tensor.layout.offsetOf(position));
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

/// The rows of an array that is nested to any depth, and the shape that they make up.
bool findRows(Array *outermost, const TypeInfo &type, std::vector<Array *> &rows,
              std::vector<int64_t> &shape) {
  rows = {outermost};
  for (const TypeInfo *level = &type;; level = level->item) {
    if (std::ranges::count(rows, nullptr))
      return failNull("array");
    shape.push_back(rows.empty() ? 0 : rows.front()->count);
    std::vector<Array *> inner;
    for (Array *row : rows) {
      if (row->count != shape.back())
        return failRagged(std::ssize(shape) - 1, shape.back(), row->count);
      if (level->item->isReference())
        std::ranges::copy(row->items<Array *>(), std::back_inserter(inner));
    }
    if (!level->item->isReference())
      return checkShape(shape);
    rows = std::move(inner);
  }
}

bool of(Slot *result, const Slot *arguments, const CallTypes &types) {
  return catchingExceptions([&] {
    std::vector<Array *> rows;
    std::vector<int64_t> own;
    if (!findRows(asObject<Array>(arguments[0]), *types.arguments[0], rows, own))
      return false;
    auto shape = types.arguments.size() > 1 ? integersOf(arguments[1]) : own;
    auto view = shape ? reshape(Layout::rowMajor(own), *shape) : std::nullopt;
    Tensor *tensor = view ? newTensor(types.result->dtype, view->layout) : nullptr;
    int64_t bytes = own.back() * byteSize(types.result->dtype);
    for (size_t row = 0; tensor && row < rows.size(); ++row)
      std::memcpy(tensor->data + row * bytes, rows[row]->data(), bytes);
    return giveObject(result, tensor);
  });
}

bool after(Slot *result, Tensor &, std::span<const Slot> rest, const CallTypes &) {
  constexpr int64_t end = std::numeric_limits<int64_t>::max();
  return giveScalar(result, rest[0] == -1 || rest[0] == end ? end : rest[0] + 1);
}

bool areOperands(Slot *result, Tensor &, std::span<const Slot>, const CallTypes &) {
  return giveScalar(result, 0);
}

/// Takes how many axes a subscript names.
bool checkRank(Slot *, Tensor &tensor, std::span<const Slot> rest, const CallTypes &) {
  return rest[0] <= tensor.layout.rank || failIndexCount(rest[0], tensor.layout.shape());
}

} // namespace

void addTensorBuiltins(BuiltinTable &table) {
  table.insert({
      {"tensor.of", of},
      {"tensor.rank", onTensor<rank>},
      {"tensor.checkRank", onTensor<checkRank>},
      {"tensor.after", onTensor<after>},
      {"tensor.areOperands", onTensor<areOperands>},
      {"tensor.size", onTensor<size>},
      {"tensor.extent", onTensor<extent>},
      {"tensor.shape", onTensor<shape>},
      {"tensor.show", show},
      {"tensor.get", onTensor<get<byIndices>>},
      {"tensor.getAt", onTensor<get<byArray>>},
      {"tensor.flatGet", onTensor<get<byPosition>>},
      {"tensor.set", onTensor<set<byIndices>>},
      {"tensor.setAt", onTensor<set<byArray>>},
      {"tensor.flatSet", onTensor<set<byPosition>>},
  });
}

} // namespace oblea::rt
