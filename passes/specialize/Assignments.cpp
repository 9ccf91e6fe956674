#include "passes/specialize/Assignments.h"

#include "runtime/tensor/Tensor.h"

namespace oblea::specializer {

using ir::MapKind;

bool Assignments::assign(Object &tensor, const Assignment &assignment) {
  heap.close(tensor);
  if (tensor.readOnly)
    return rt::failReadOnly();
  if (!rt::checkStack() || !budget.checkLimits())
    return false;
  Storage &storage = *tensor.storage;
  if (storage.sealedBy) {
    blame(mode, storage.sealedBy, "this writes to a tensor");
    return false;
  }
  if (!storage.choices.empty())
    return assignToChoices(tensor, assignment);
  if (!checkNotCopied(tensor, storage, assignment.through))
    return false;
  Value contents = memory.contentsOf(storage);
  Value part = assignment.part;
  // A join would select between two whole tensors. A small write selects what it writes instead.
  int64_t size = ir::sizeOf(contents);
  bool isSmall = isSparse(ir::sizeOf(part), size) || (mode.round && ir::sizeOf(part) < size);
  Value condition = assignment.condition;
  if (isSmall && paths.current)
    condition = condition ? paths.onThisPath(condition) : paths.current;
  if (condition)
    part = dag.select(condition, part, overlays.settle(memory.viewOf(tensor, contents)));
  Abstract written = Abstract::data(memory.withWritten(tensor, contents, part));
  if (isSmall)
    paths.writeForAll(storage.contents, written);
  else
    paths.write(storage.contents, written);
  if (storage.stamps.value.node)
    stamp(storage, writtenBy(tensor, assignment.condition));
  Object &root = *storage.root;
  root.modified = true;
  ++paths.heapVersion;
  if (!root.source)
    return !root.real || updateOverlapping(tensor, assignment);

  if (const Cluster *near = storage.neighbours) {
    const rt::Region &own = near->regions[llvm::find(near->tensors, &root) - near->tensors.begin()];
    for (auto [other, region] : llvm::zip(near->tensors, near->regions))
      if (other != &root && rt::overlap(own, region))
        passOn(tensor, assignment.condition, own, *other, region);
  }
  // The original may be an argument or a view. With a node of its own, the gradient through it is
  // added in one order either way.
  return assign(*memory.sameViewOf(tensor, *root.source),
                {dag.variable(assignment.part), assignment.condition, storage.parameter});
}

/// Several choices may lead to one tensor, which is then written once, under any of their
/// conditions.
bool Assignments::assignToChoices(Object &tensor, const Assignment &assignment) {
  // Youngest first, so that all the conditions of each are known when its turn comes.
  std::map<std::pair<uint64_t, int32_t>, std::pair<Object *, Value>, std::greater<>> waiting;
  auto add = [&](Object *side, Value condition) {
    auto &[object, known] = waiting[{side->birth, side->number}];
    object = side;
    known = known ? dag.map(MapKind::Or, {known, condition}) : condition;
  };
  add(tensor.storage->root, assignment.condition ? assignment.condition : dag.truth(true));
  while (!waiting.empty()) {
    auto [side, condition] = waiting.extract(waiting.begin()).mapped();
    const Storage &storage = *side->storage;
    if (!side->parent && !storage.choices.empty() && !storage.sealedBy) {
      add(storage.choices[0], dag.map(MapKind::And, {condition, storage.condition}));
      add(storage.choices[1], dag.map(MapKind::And, {condition, dag.negate(storage.condition)}));
    } else if (side->readOnly) {
      rt::failReadOnly();
      checking.addCheck(condition, rt::pendingError().code, Text{{rt::pendingError().message}});
    } else if (!assign(*memory.sameViewOf(tensor, *side),
                       {assignment.part, condition, assignment.through})) {
      return false;
    }
  }
  return true;
}

/// Another parameter's copy would have to see the new elements and stay a variable in the others.
bool Assignments::checkNotCopied(Object &tensor, const Storage &storage, const void *through) {
  Object *written = &tensor;
  while (!written->offset.isKnown() && written->parent)
    written = written->parent;
  for (auto [original, parameter] : storage.copied) {
    if (parameter == through)
      continue;
    std::optional<bool> isHit = sharing.overlaps(*written, *original);
    if (isHit.value_or(true))
      return rt::fail(ErrorCode::UnsupportedBody,
                      "this writes to the memory of a tensor that Grad is differentiating; assign "
                      "to the parameter itself, or pass a copy()");
  }
  return true;
}

bool Assignments::updateOverlapping(Object &tensor, const Assignment &assignment) {
  Object &root = *tensor.storage->root;
  if (root.layout.size() == 0)
    return true;
  for (int32_t number : heap.sharersOf(root.real)) {
    Object &other = *heap.adopt(request.signature.objects()[number]).object;
    if (&other == &root || other.layout.size() == 0)
      continue;
    // Arguments lie where the prologue can tell.
    std::vector<Cluster> clusters =
        sharing.clustersIn({&root, &other}).value_or(std::vector<Cluster>());
    if (clusters.empty() || !rt::overlap(clusters[0].regions[0], clusters[0].regions[1]))
      continue;
    const rt::Region &own = clusters[0].regions[0];
    const rt::Region &region = clusters[0].regions[1];
    if (!rt::haveSameElements(own, region))
      return rt::fail(ErrorCode::UnsupportedBody,
                      "this writes to memory that another tensor divides into different elements; "
                      "pass a copy of one of them");
    if (!checkNotCopied(tensor, *other.storage, assignment.through))
      return false;
    if (mode.round && tensor.layout.size() == 1 && !other.storage->stamps.value.node &&
        !rt::mayOverlapItself(region.layout))
      passOnElement(tensor, assignment, own, other, region);
    else
      passOn(tensor, assignment.condition, own, other, region);
  }
  return true;
}

void Assignments::passOnElement(Object &tensor, const Assignment &assignment, const rt::Region &own,
                                Object &other, const rt::Region &region) {
  auto apply = [&](MapKind kind, Value left, int64_t right) {
    return dag.map(kind, {left, dag.index(right)});
  };
  // From the other's lowest address on, each axis takes as many of its steps as fit.
  const rt::Layout &layout = region.layout;
  Value rest = apply(MapKind::Add, scalars.nodeOf(tensor.offset),
                     (own.start - region.low()) / rt::byteSize(own.type));
  Shape order = llvm::filter_to_vector<6>(llvm::seq(layout.rank),
                                          [&](int64_t axis) { return layout.extents[axis] > 1; });
  std::ranges::sort(order, std::greater(),
                    [&](int64_t axis) { return std::abs(layout.steps[axis]); });
  Window window(dag.reshape(assignment.part, Shape(layout.rank, 1)));
  for (int64_t axis : order) {
    int64_t step = std::abs(layout.steps[axis]);
    int64_t last = layout.extents[axis] - 1;
    Value taken =
        apply(MapKind::Min, apply(MapKind::Max, apply(MapKind::Div, rest, step), 0), last);
    rest = dag.map(MapKind::Sub, {rest, apply(MapKind::Mul, taken, step)});
    window.starts[axis] =
        layout.steps[axis] > 0 ? taken : dag.map(MapKind::Sub, {dag.index(last), taken});
  }
  Value isHit = paths.onThisPath(apply(MapKind::Eq, rest, 0));
  if (assignment.condition)
    isHit = dag.map(MapKind::And, {isHit, dag.reshape(assignment.condition, {})});
  Value contents = memory.read(other);
  window.part = dag.select(isHit, window.part, window.readFrom(dag, contents));
  paths.writeForAll(other.storage->contents, Abstract::data(window.writeInto(dag, contents)));
}

void Assignments::passOn(Object &tensor, Value condition, const rt::Region &own, Object &other,
                         const rt::Region &region) {
  Value isWritten = sharing.overlaid(region, dag.broadcast(dag.truth(false), other.shape()), own,
                                     overlays.settle(writtenBy(tensor, condition)));
  Value blank = dag.zeros(other.shape(), scalars.typeOf(region.type));
  Value moved = sharing.overlaid(region, blank, own, memory.read(*tensor.storage->root));
  paths.write(other.storage->contents,
              Abstract::data(dag.select(isWritten, moved, memory.read(other))));
  if (other.storage->stamps.value.node)
    stamp(*other.storage, isWritten);
}

void Assignments::stamp(Storage &storage, Value isWritten) {
  Value now = dag.index(static_cast<int64_t>(++paths.clock));
  paths.write(storage.stamps,
              Abstract::data(dag.select(isWritten, now, storage.stamps.value.node)));
}

Value Assignments::writtenBy(Object &tensor, Value condition) {
  return memory.withWritten(tensor, dag.broadcast(dag.truth(false), tensor.storage->root->shape()),
                            dag.broadcast(condition ? condition : dag.truth(true), tensor.shape()));
}

} // namespace oblea::specializer
