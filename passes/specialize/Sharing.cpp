#include "passes/specialize/Sharing.h"

#include "runtime/tensor/Tensor.h"

namespace oblea::specializer {

using ir::MapKind;

static bool failUncertainSharing() {
  return rt::fail(ErrorCode::UnsupportedBody,
                  "data decides whether two of these tensors share memory, and so whether they are "
                  "one weight; copy() one of them");
}

std::optional<std::vector<Cluster>> Sharing::clustersOf(ArrayRef<Object *> tensors, size_t leaves) {
  // Whether a pure call can be repeated must not depend on this.
  heap.comparisons += tensors.size() > 1;
  struct Member {
    Object *tensor;
    bool isLeaf;
    /// If it is only one of the tensors that data chooses from, the storage of that choice.
    Storage *choice;
  };
  auto storageOf = [](Object *tensor) {
    while (tensor->storage->root->source)
      tensor = tensor->storage->root->source;
    return tensor->storage;
  };
  llvm::MapVector<const void *, SmallVector<Member, 1>> byMemory;
  auto add = [&](Member member) {
    heap.close(*member.tensor);
    Storage *storage = storageOf(member.tensor);
    rt::Object *real = storage->root->real;
    if (member.tensor->layout.size() > 0)
      byMemory[real ? static_cast<const void *>(heap.sharersOf(real).data()) : storage].push_back(
          member);
  };
  for (auto [number, tensor] : llvm::enumerate(tensors)) {
    add({tensor, number < leaves, nullptr});
    Storage *storage = storageOf(tensor);
    for (Object *alternative :
         tensors.size() > 1 ? Tensors::alternativesOf(*storage) : SmallVector<Object *>())
      add({alternative, number < leaves, storage});
  }

  std::vector<Cluster> clusters;
  for (ArrayRef<Member> members : llvm::make_second_range(byMemory)) {
    if (llvm::none_of(members, std::mem_fn(&Member::isLeaf)))
      continue;
    for (const Member &maybe : llvm::make_filter_range(members, std::mem_fn(&Member::choice))) {
      for (const Member &other : members) {
        if (other.choice == maybe.choice || (!maybe.isLeaf && !other.isLeaf))
          continue;
        if (overlaps(*maybe.tensor, *other.tensor).value_or(true)) {
          failUncertainSharing();
          return std::nullopt;
        }
      }
    }
    SmallVector<Object *> certain;
    for (const Member &member : members)
      if (!member.choice)
        certain.push_back(member.tensor);
    std::optional<std::vector<Cluster>> found =
        certain.size() > 1 ? clustersIn(certain) : std::vector<Cluster>();
    if (!found)
      return std::nullopt;
    llvm::append_range(clusters, *found);
  }
  return clusters;
}

/// For tensors of one memory.
std::optional<std::vector<Cluster>> Sharing::clustersIn(ArrayRef<Object *> tensors) {
  SmallVector<Abstract> starts;
  std::vector<rt::Region> regions;
  for (Object *tensor : tensors) {
    if (!starts.emplace_back(addressOf(*tensor)).isKnown() || !tensor->variants.empty()) {
      failUncertainSharing();
      return std::nullopt;
    }
    regions.push_back({starts.back().bits, tensor->type->dtype, tensor->layout});
  }
  auto apart = [&](size_t from, size_t to) {
    return scalars.compute(MapKind::Sub, {starts[to], starts[from]});
  };
  std::vector<std::vector<size_t>> groups = rt::groupByAddress(regions);
  std::vector<Cluster> clusters;
  // How far each group reaches below and above the start of its first tensor.
  SmallVector<std::pair<int64_t, int64_t>> reaches;
  for (const std::vector<size_t> &group : groups) {
    auto &[below, above] = reaches.emplace_back(0, 0);
    Cluster cluster;
    for (size_t i : group) {
      if (i != group[0])
        scalars.pin(apart(group[0], i), "");
      below = std::max(below, regions[group[0]].start - regions[i].low());
      above = std::max(above, regions[i].high() - regions[group[0]].start);
      cluster.tensors.push_back(tensors[i]);
      cluster.regions.push_back(regions[i]);
    }
    if (group.size() > 1)
      clusters.push_back(std::move(cluster));
  }
  // Groups may lie anywhere, as long as they stay apart; more than two must also keep their order.
  for (size_t next = 1; next < groups.size(); ++next) {
    auto liesAfter = [&](size_t first, size_t second) {
      return scalars.compute(MapKind::Le,
                             {Abstract::constant(reaches[first].second + reaches[second].first),
                              apart(groups[first][0], groups[second][0])});
    };
    if (groups.size() > 2) {
      scalars.pin(liesAfter(next - 1, next), "");
    } else {
      size_t first = groups[0][0] > groups[1][0];
      Abstract inOrder = liesAfter(first, 1 - first);
      scalars.pin(scalars.compute(MapKind::Or, {inOrder, liesAfter(1 - first, first)}, DType::Bool),
                  "");
    }
  }
  return clusters;
}

std::optional<bool> Sharing::overlaps(Object &left, Object &right) {
  if (left.layout.size() == 0 || right.layout.size() == 0)
    return false;
  std::optional<std::vector<Cluster>> near = clustersIn({&left, &right});
  if (!near)
    return std::nullopt;
  return !near->empty() && rt::overlap(near->front().regions[0], near->front().regions[1]);
}

Object *Sharing::stridedView(Object &flat, int64_t origin, const rt::Region &region) {
  const rt::Layout &layout = region.layout;
  int64_t offset = (region.start - origin) / rt::byteSize(region.type);
  Shape shape(layout.shape().begin(), layout.shape().end());
  auto moves = [&](int64_t axis) { return shape[axis] > 1 && layout.steps[axis] != 0; };
  Shape axes(llvm::make_filter_range(memoryOrder(layout), moves));

  // Each axis is split off the front of the last one, by a slice and a reshape.
  Object *view = &flat;
  int64_t within = offset;
  int64_t span = layout.span().second;
  for (int64_t axis : axes) {
    int64_t step = layout.steps[axis];
    Shape split(view->shape());
    int64_t start = std::min(within, split.back() - shape[axis] * step);
    within -= start;
    span -= (shape[axis] - 1) * step;
    if (step < 0 || start < 0 || within + span > step || split.size() == rt::maxRank) {
      view = nullptr;
      break;
    }
    split.back() = shape[axis];
    split.push_back(step);
    view = memory.newView(
        *memory.window(*view, view->layout.rank - 1, Abstract::constant(start), shape[axis] * step),
        split);
  }
  if (view) {
    view = memory.window(*view, view->layout.rank - 1, Abstract::constant(within), 1);
    view = memory.newView(*view, view->shape().drop_back());
    Shape order = llvm::to_vector<6>(llvm::seq<int64_t>(std::ssize(axes)));
    std::ranges::sort(order, {}, [&](int64_t position) { return axes[position]; });
    Shape permuted(llvm::map_range(order, [&](int64_t position) { return shape[axes[position]]; }));
    view = memory.newView(*view, permuted, ViewStep::of("tensor.permute", order));
    Shape narrow(llvm::map_range(llvm::seq(layout.rank),
                                 [&](int64_t axis) { return moves(axis) ? shape[axis] : 1; }));
    view = memory.newView(*view, narrow);
    return narrow == shape
               ? view
               : memory.newView(*view, shape, ViewStep::of("tensor.broadcastTo", shape));
  }

  // Strides that no view of Oblea's own has, such as negative ones.
  Value positions = dag.broadcast(dag.index(offset), shape);
  for (int64_t axis : axes)
    positions =
        dag.map(MapKind::Add, {positions, dag.map(MapKind::Mul, {dag.coordinate(shape, axis),
                                                                 dag.index(layout.steps[axis])})});
  view = memory.newView(flat, flat.shape());
  view->step = {.kind = ViewStep::Gather, .positions = dag.reshape(positions, {layout.size()})};
  view->layout = layout;
  view->offset = Abstract::constant(offset);
  view->readOnly = rt::mayOverlapItself(layout);
  return view;
}

Value Sharing::overlaid(const rt::Region &underRegion, Value under, const rt::Region &overRegion,
                        Value over) {
  int64_t low = std::min(underRegion.low(), overRegion.low());
  int64_t length =
      (std::max(underRegion.high(), overRegion.high()) - low) / rt::byteSize(overRegion.type);
  Object &flat = *heap.newTensor(dag.zeros({length}, ir::elementOf(over))).object;
  Object &from = *stridedView(flat, low, overRegion);
  Object &to = *stridedView(flat, low, underRegion);
  auto carry = [&](Value elements) {
    Value blank = dag.zeros({length}, ir::elementOf(elements));
    return overlays.settle(memory.viewOf(to, memory.withWritten(from, blank, elements)));
  };
  if (rt::contains(overRegion, underRegion))
    return carry(over);
  return dag.select(carry(dag.broadcast(dag.truth(true), ir::shapeOf(over))), carry(over), under);
}

Abstract Sharing::addressOf(Object &tensor) {
  Abstract position = tensor.offset;
  Object *root = tensor.storage->root;
  for (; root->source; root = root->source->storage->root)
    position = scalars.compute(MapKind::Add, {position, root->source->offset});
  int64_t size = rt::byteSize(tensor.type->dtype);
  auto *real = static_cast<rt::Tensor *>(root->real);
  if (real)
    position = scalars.compute(MapKind::Add,
                               {scalars.fetch({rt::Opcode::Position, DType::Int64, root->number},
                                              std::bit_cast<int64_t>(real->data) / size),
                                position});
  return scalars.compute(MapKind::Add,
                         {scalars.compute(MapKind::Mul, {position, Abstract::constant(size)}),
                          Abstract::constant(real ? real->misalignment() : 0)});
}

} // namespace oblea::specializer
