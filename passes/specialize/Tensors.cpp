#include "passes/specialize/Tensors.h"

namespace oblea::specializer {

using ir::MapKind;

/// Gives `use` the call of the builtin that made a derived view.
template <typename T>
static T withCall(Object &view, llvm::function_ref<T(const ViewPrimitive::Call &)> use) {
  rt::View derived = view.step.derive(view.parent->layout, dims(view.step.arguments)).value();
  return use({derived, view.step.arguments, view.parent->shape()});
}

/// `base` with `part` at these distinct positions. Each element looks up who wrote to it.
static Value scatter(DagBuilder &dag, Value base, Value positions, Value part) {
  ArrayRef<int64_t> flat = ir::shapeOf(positions);
  Value numbers = dag.map(MapKind::Add, {dag.iota(flat), dag.index(1)});
  Value writer = dag.map(MapKind::Sub,
                         {dag.scatterAdd(numbers, 0, positions, ir::sizeOf(base)), dag.index(1)});
  Value fresh =
      dag.gather(dag.reshape(part, flat), 0, dag.map(MapKind::Max, {writer, dag.index(0)}));
  return dag.select(dag.map(MapKind::Le, {dag.index(0), writer}), fresh, base);
}

/// Puts the value at `to` among zeros, and takes `length` from `from` on. One of the two is 0, and
/// the other at most the longer of the two lengths.
static Value shifted(DagBuilder &dag, Value value, int64_t axis, Value to, Value from,
                     int64_t length) {
  return dag.slice(dag.pad(value, axis, to, ir::shapeOf(value)[axis] + length), axis, from, length);
}

/// `base` with as much of `part` as fits from `start` on.
static Value unshifted(DagBuilder &dag, Value base, int64_t axis, Value start, Value part) {
  ArrayRef<int64_t> shape = ir::shapeOf(base);
  return dag.select(dag.map(MapKind::Le, {start, dag.coordinate(shape, axis)}),
                    shifted(dag, part, axis, start, dag.index(0), shape[axis]), base);
}

/// Null if that takes a copy.
static std::optional<rt::View> viewAfter(rt::Layout layout, ArrayRef<int64_t> shape,
                                         const ViewStep &step) {
  if (step.kind == ViewStep::Slice || step.kind == ViewStep::Shift) {
    layout.extents[step.axis] = shape[step.axis];
    return rt::View{layout};
  }
  std::optional<rt::View> view = step.kind == ViewStep::Derived
                                     ? step.derive(layout, dims(step.arguments))
                                     : rt::reshape(layout, dims(shape));
  return view && !view->needsCopy ? view : std::nullopt;
}

Value Tensors::read(const Abstract &operand) {
  if (operand.kind < Abstract::Reference)
    return scalars.nodeOf(operand);
  Object *tensor = heap.deref(operand);
  return tensor ? read(*tensor) : Value();
}

Value Tensors::read(Object &tensor) {
  heap.close(tensor);
  Value whole = contentsOf(*tensor.storage);
  if (auto [time, depth] = tensor.stopped; time) {
    Value isNewer = dag.map(
        MapKind::Lt, {dag.index(static_cast<int64_t>(time)), tensor.storage->stamps.value.node});
    whole = dag.select(isNewer, overlays.settle(whole), dag.detach(overlays.settle(whole), depth));
  }
  return overlays.settle(viewOf(tensor, whole));
}

// Outside loops a gradient is as large as the root anyway, and must add in the order of `Fuse`'s.
bool Tensors::goesByPositions(const Object &tensor) const {
  return mode.scattersInPlace && (mode.round || !mode.gradientDepth) && Stepped::applies(tensor);
}

Stepped Tensors::stepped(Object &tensor) {
  Value numbers = dag.map(MapKind::Add, {dag.iota(tensor.storage->root->shape()), dag.index(1)});
  return {dag, tensor, replayViews(tensor, numbers)};
}

Value Tensors::contentsOf(Storage &storage) {
  ++storage.root->reads;
  refresh(storage);
  return storage.contents.value.node;
}

Value Tensors::viewOf(Object &tensor, Value whole) {
  // The gradient of the views themselves would be as large as the range that they step through.
  if (mode.gradientDepth && goesByPositions(tensor))
    return stepped(tensor).read(overlays.settle(whole));
  return replayViews(tensor, whole);
}

Value Tensors::replayViews(Object &tensor, Value whole) {
  SmallVector<Object *> views;
  Object *known = &tensor;
  for (; known->parent && known->viewedFrom != whole; known = known->parent)
    views.push_back(known);
  Value value = known->parent ? known->viewed : whole;
  for (Object *view : llvm::reverse(views)) {
    const ViewStep &step = view->step;
    switch (step.kind) {
    case ViewStep::Reshape:
      value = dag.reshape(overlays.settle(value), view->shape());
      break;
    case ViewStep::Derived:
      value = withCall<Value>(*view, [&](const ViewPrimitive::Call &call) {
        return step.primitive->read(dag, call, overlays.settle(value));
      });
      break;
    case ViewStep::Slice:
      value = overlays.sliceThroughOverlays(value, step.axis, scalars.nodeOf(step.start),
                                            view->shape()[step.axis]);
      break;
    case ViewStep::Shift:
      value = shifted(dag, overlays.settle(value), step.axis, dag.index(0),
                      scalars.nodeOf(step.start), view->shape()[step.axis]);
      break;
    case ViewStep::Gather:
      value = dag.reshape(dag.gather(overlays.settle(value), 0, step.positions), view->shape());
      break;
    }
    view->viewed = value;
    view->viewedFrom = whole;
  }
  return value;
}

bool Tensors::moveToParent(Object &view, Window &window) {
  const ViewStep &step = view.step;
  switch (step.kind) {
  case ViewStep::Reshape:
    return window.unreshape(dag, view.shape(), view.parent->shape());
  case ViewStep::Derived:
    return step.primitive->moveWindow && withCall<bool>(view, [&](const ViewPrimitive::Call &call) {
             return step.primitive->moveWindow(dag, call, window);
           });
  case ViewStep::Slice:
    window.unslice(dag, step.axis, scalars.nodeOf(step.start));
    return true;
  case ViewStep::Shift:
  case ViewStep::Gather:
    return false;
  }
}

Value Tensors::withWritten(Object &tensor, Value whole, Value part) {
  if (ir::sizeOf(part) == 0)
    return whole;
  if (Value scattered = withScattered(tensor, whole, part))
    return scattered;
  if (goesByPositions(tensor))
    return stepped(tensor).write(overlays.settle(whole), part);
  Window window(part);
  auto allOf = [&](Object &view) {
    return ir::shapeOf(window.part) == view.shape() ? window.part
                                                    : overlays.overlay(viewOf(view, whole), window);
  };
  Object *view = &tensor;
  for (; view->parent; view = view->parent) {
    if (moveToParent(*view, window))
      continue;
    const ViewStep &step = view->step;
    auto parent = [&] { return overlays.settle(viewOf(*view->parent, whole)); };
    part = allOf(*view);
    if (step.kind == ViewStep::Reshape)
      part = dag.reshape(part, view->parent->shape());
    else if (step.kind == ViewStep::Shift)
      part = unshifted(dag, parent(), step.axis, scalars.nodeOf(step.start), part);
    else if (step.kind == ViewStep::Gather)
      part = scatter(dag, parent(), step.positions, part);
    else
      part = withCall<Value>(*view, [&](const ViewPrimitive::Call &call) {
        return step.primitive->write(dag, call, part, parent);
      });
    window = Window(part);
  }
  return allOf(*view);
}

Object *Tensors::newView(Object &parent, ArrayRef<int64_t> shape, ViewStep step) {
  heap.close(parent);
  Object *view = heap.newObject(*parent.type);
  view->storage = parent.storage;
  view->parent = &parent;
  view->stopped = parent.stopped;
  std::optional<rt::View> derived = viewAfter(parent.layout, shape, step);
  view->readOnly = parent.readOnly || (derived && derived->readOnly);
  view->offset = parent.offset;
  if (step.kind == ViewStep::Slice || step.kind == ViewStep::Shift) {
    Abstract stride = Abstract::constant(parent.layout.steps[step.axis]);
    view->offset = scalars.compute(
        MapKind::Add, {parent.offset, scalars.compute(MapKind::Mul, {step.start, stride})});
  } else if (derived && derived->offset != 0) {
    view->offset =
        scalars.compute(MapKind::Add, {parent.offset, Abstract::constant(derived->offset)});
  }
  view->step = std::move(step);

  std::optional<rt::Layout> layout;
  if (derived)
    layout = derived->layout;
  Value copies;
  for (const auto &[before, condition] : parent.variants) {
    if (std::optional<rt::View> after = viewAfter(before, shape, view->step))
      layout = view->variants.emplace_back(after->layout, condition).layout;
    else
      copies = copies ? dag.map(MapKind::Or, {copies, condition}) : condition;
  }
  budget.bytes += view->variants.size() * sizeof(Variant);
  view->layout = layout.value_or(rt::Layout::rowMajor(dims(shape)));
  if (layout && !copies)
    return view;
  Object *copy = heap.newTensor(read(*view)).object;
  return layout ? chooseTensor(copies, *copy, *view).object : copy;
}

Object *Tensors::sameViewOf(Object &view, Object &root) {
  SmallVector<Object *> chain;
  for (Object *link = &view; link->parent; link = link->parent)
    chain.push_back(link);
  Object *result = &root;
  for (Object *model : llvm::reverse(chain))
    result = newView(*result, model->shape(), model->step);
  return result;
}

Object *Tensors::window(Object &tensor, int64_t axis, const Abstract &start, int64_t length) {
  return newView(tensor, withExtent(tensor.shape(), axis, length),
                 {.kind = ViewStep::Slice, .axis = axis, .start = start});
}

Object *Tensors::windowAtMost(Object &tensor, int64_t axis, const Abstract &start, int64_t length) {
  int64_t extent = tensor.shape()[axis];
  if (start.kind == Abstract::Constant && start.bits + length <= extent)
    return window(tensor, axis, start, length);
  // What is read and written stays within one window of that length.
  int64_t inside = std::min(length, extent);
  Abstract first = inside == extent ? Abstract::constant(0)
                                    : scalars.compute(MapKind::Min,
                                                      {start, Abstract::constant(extent - inside)});
  return newView(*window(tensor, axis, first, inside), withExtent(tensor.shape(), axis, length),
                 {.kind = ViewStep::Shift,
                  .axis = axis,
                  .start = scalars.compute(MapKind::Sub, {start, first})});
}

Abstract Tensors::chooseTensor(Value condition, Object &yes, Object &no) {
  Object &chosen = *heap.newTensor(dag.select(condition, read(yes), read(no))).object;
  Storage &storage = *chosen.storage;
  storage.choices = {&yes, &no};
  storage.condition = condition;
  storage.version = paths.storageVersion;
  chosen.layout = yes.layout;
  if (yes.variants.empty() && no.variants.empty() && haveSameStrides(yes.layout, no.layout))
    return Abstract::reference(&chosen);

  auto add = [&](const rt::Layout &layout, Value when) {
    auto known = llvm::find_if(chosen.variants, [&](const Variant &other) {
      return haveSameStrides(other.layout, layout);
    });
    if (known == chosen.variants.end())
      chosen.variants.push_back({layout, when});
    else
      known->condition = dag.map(MapKind::Or, {known->condition, when});
  };
  for (auto [side, isChosen] : {std::pair(&yes, condition), {&no, dag.negate(condition)}}) {
    if (side->variants.empty())
      add(side->layout, isChosen);
    for (const Variant &variant : side->variants)
      add(variant.layout, dag.map(MapKind::And, {isChosen, variant.condition}));
  }
  budget.bytes += chosen.variants.size() * sizeof(Variant);
  return Abstract::reference(&chosen);
}

SmallVector<Object *> Tensors::alternativesOf(Storage &storage) {
  SmallVector<Object *> found(storage.choices.begin(), storage.choices.end());
  DenseSet<Storage *> seen;
  for (size_t next = 0; next < found.size(); ++next)
    if (seen.insert(found[next]->storage).second)
      found.append(found[next]->storage->choices);
  return found;
}

void Tensors::refresh(Storage &storage) {
  auto isStale = [&](Storage *other) {
    return !other->choices.empty() && other->version != paths.storageVersion;
  };
  SmallVector<Storage *> stack = {&storage};
  while (!stack.empty()) {
    Storage *top = stack.back();
    if (!isStale(top)) {
      stack.pop_back();
    } else if (const auto *next = llvm::find_if(
                   top->choices, [&](Object *side) { return isStale(side->storage); });
               next != top->choices.end()) {
      stack.push_back((*next)->storage);
    } else {
      top->contents.value = Abstract::data(
          dag.select(top->condition, read(*top->choices[0]), read(*top->choices[1])));
      auto stampsOf = [&](Object *side) {
        return overlays.settle(viewOf(*side, side->storage->stamps.value.node));
      };
      if (top->stamps.value.node)
        top->stamps.value = Abstract::data(
            dag.select(top->condition, stampsOf(top->choices[0]), stampsOf(top->choices[1])));
      top->version = paths.storageVersion;
    }
  }
}

} // namespace oblea::specializer
