// Views of tensors. Each is a function from a layout to a layout, which the specializer calls too.
#include "runtime/builtins/OnTensor.h"
#include "runtime/cuda/Gather.h"

#include <algorithm>
#include <numeric>

namespace oblea::rt {
namespace {

std::vector<int64_t> axesOf(const Layout &layout) {
  std::vector<int64_t> axes(layout.rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::optional<View> reverseAxes(const Layout &source, Dims) {
  std::vector<int64_t> order = axesOf(source);
  std::ranges::reverse(order);
  return permute(source, order);
}

std::optional<View> swapAxes(const Layout &source, Dims axes) {
  std::optional<int64_t> first = resolveAxis(axes[0], source.shape());
  std::optional<int64_t> second = first ? resolveAxis(axes[1], source.shape()) : first;
  if (!first || !second)
    return std::nullopt;
  std::vector<int64_t> order = axesOf(source);
  std::swap(order[*first], order[*second]);
  return permute(source, order);
}

std::optional<View> squeeze(const Layout &source, Dims) {
  std::vector<int64_t> shape(source.shape().begin(), source.shape().end());
  std::erase(shape, 1);
  return reshape(source, shape);
}

std::optional<View> expandDims(const Layout &source, Dims arguments) {
  std::vector<int64_t> shape(source.shape().begin(), source.shape().end());
  int64_t axis = arguments[0] + (arguments[0] < 0 ? source.rank + 1 : 0);
  if (axis < 0 || axis > source.rank)
    return failShape("cannot insert axis " + std::to_string(arguments[0]) + " into shape " +
                     toString(shape));
  shape.insert(shape.begin() + axis, 1);
  return reshape(source, shape);
}

/// Takes an axis and a step. A negative step starts from the last element.
std::optional<View> stride(const Layout &source, Dims arguments) {
  std::optional<int64_t> axis = resolveAxis(arguments[0], source.shape());
  int64_t step = arguments[1];
  if (!axis)
    return std::nullopt;
  if (step == 0)
    return failShape("a slice cannot have a step of 0");
  View view{.layout = source};
  int64_t last = source.extents[*axis] - 1;
  if (last <= 0)
    return view;
  view.offset = step < 0 ? last * source.steps[*axis] : 0;
  view.layout.extents[*axis] = 1 + std::abs(last / step);
  // A step past the end leaves one element, and might overflow as a stride.
  if (view.layout.extents[*axis] > 1)
    view.layout.steps[*axis] *= step;
  return view;
}

template <DeriveView Derive>
bool view(Slot *result, Tensor &tensor, std::span<const Slot> rest, const CallTypes &types) {
  bool takesArray = !rest.empty() && types.arguments[1]->isReference();
  auto integers = takesArray ? integersOf(rest[0]) : std::vector(rest.begin(), rest.end());
  auto derived = integers ? Derive(tensor.layout, *integers) : std::nullopt;
  if (!derived)
    return false;
  if (!derived->needsCopy)
    return giveObject(result, newView(tensor, derived->layout, derived->offset,
                                      tensor.readOnly || derived->readOnly));
  bool onDevice = tensor.storage->mirror && !tensor.storage->isShared();
  Ref<Tensor> copy(
      newTensor(tensor.dtype(), derived->layout, onDevice ? Need::Reserved : Need::Memory));
  // Only a call of a GPU's module may borrow shared memory, since only that gives it back.
  if (copy && onDevice)
    return cuda::gather(*copy.get(), tensor) && giveObject(result, copy.take());
  if (!copy || !tensor.onHost(Access::Read))
    return false;
  copyElements(tensor.dtype(), copy->data, Layout::rowMajor(tensor.layout.shape()), tensor.data,
               tensor.layout);
  return giveObject(result, copy.take());
}

// The positions of these two may differ from call to call of a plan, so they are not derived.

bool slice(Slot *result, Tensor &tensor, std::span<const Slot> rest, const CallTypes &) {
  Layout layout = tensor.layout;
  auto axis = resolveAxis(rest[0], layout.shape());
  if (!axis)
    return false;
  auto clamp = [extent = layout.extents[*axis]](int64_t position) {
    return std::clamp<int64_t>(position + (position < 0 ? extent : 0), 0, extent);
  };
  int64_t start = clamp(rest[1]);
  layout.extents[*axis] = std::max<int64_t>(clamp(rest[2]) - start, 0);
  return giveObject(result, newView(tensor, layout, start * layout.steps[*axis], tensor.readOnly));
}

bool index(Slot *result, Tensor &tensor, std::span<const Slot> rest, const CallTypes &) {
  const Layout &source = tensor.layout;
  auto axis = resolveAxis(rest[0], source.shape());
  if (!axis)
    return false;
  int64_t position = rest[1] + (rest[1] < 0 ? source.extents[*axis] : 0);
  if (position < 0 || position >= source.extents[*axis])
    return failIndex(rest[1], *axis, source.shape());
  Layout layout;
  for (int64_t i = 0; i < source.rank; ++i)
    if (i != *axis)
      layout.append(source.extents[i], source.steps[i]);
  return giveObject(result,
                    newView(tensor, layout, position * source.steps[*axis], tensor.readOnly));
}

struct ViewBuiltin {
  std::string_view name;
  DeriveView derive;
  Builtin function;
};

template <DeriveView Derive> constexpr ViewBuiltin viewBuiltin(std::string_view name) {
  return {name, Derive, onTensor<view<Derive>>};
}

constexpr ViewBuiltin viewBuiltins[] = {
    viewBuiltin<reshape>("tensor.reshape"),       viewBuiltin<squeeze>("tensor.squeeze"),
    viewBuiltin<expandDims>("tensor.expandDims"), viewBuiltin<permute>("tensor.permute"),
    viewBuiltin<reverseAxes>("tensor.transpose"), viewBuiltin<swapAxes>("tensor.swapAxes"),
    viewBuiltin<broadcast>("tensor.broadcastTo"), viewBuiltin<stride>("tensor.stride"),
};

} // namespace

DeriveView findViewBuiltin(std::string_view name) {
  const auto *found = std::ranges::find(viewBuiltins, name, &ViewBuiltin::name);
  return found == std::end(viewBuiltins) ? nullptr : found->derive;
}

void addViewBuiltins(BuiltinTable &table) {
  table.insert({{"tensor.slice", onTensor<slice>}, {"tensor.index", onTensor<index>}});
  for (const ViewBuiltin &builtin : viewBuiltins)
    table.emplace(builtin.name, builtin.function);
}

} // namespace oblea::rt
