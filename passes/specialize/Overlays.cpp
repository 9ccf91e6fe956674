#include "passes/specialize/Overlays.h"

namespace oblea::specializer {

/// Up to this many selects are cheaper than a concatenation, because they fuse.
constexpr size_t longestOverlayChain = 8;

static int64_t constantOf(Value position) {
  mlir::TypedAttr fixed = splatOf(position);
  return fixed ? ir::toSlot(fixed) : -1;
}

Value Overlays::overlay(Value base, const Window &window) {
  Value node = window.writeInto(dag, base);
  auto update = node.getDefiningOp<ir::UpdateOp>();
  Shape axes = ir::partialAxes(ir::shapeOf(window.part), ir::shapeOf(base));
  if (update && update.getBase() == base && axes.size() == 1) {
    Value start = update.getStarts().front();
    overlays.try_emplace(node, Overlay{base, axes[0], start, constantOf(start), window.part});
  }
  return node;
}

Value Overlays::sliceThroughOverlays(Value source, int64_t axis, Value start, int64_t length) {
  int64_t first = constantOf(start);
  for (auto found = overlays.find(source); found != overlays.end(); found = overlays.find(source)) {
    const Overlay &top = found->second;
    if (top.axis == axis && top.position == start && ir::shapeOf(top.part)[axis] == length)
      return top.part;
    if (top.axis != axis || top.settled || top.start < 0 || first < 0)
      break;
    if (top.start <= first && first + length <= top.stop())
      return dag.slice(top.part, axis, dag.index(first - top.start), length);
    if (top.start < first + length && first < top.stop())
      break;
    source = top.base;
  }
  return dag.slice(settle(source), axis, start, length);
}

Value Overlays::settle(Value node) {
  SmallVector<Overlay *> chain;
  Value base = node;
  for (auto found = overlays.find(base); found != overlays.end(); found = overlays.find(base)) {
    Overlay &top = found->second;
    if (top.settled || top.start < 0 || (!chain.empty() && top.axis != chain[0]->axis)) {
      base = top.settled ? top.settled : base;
      break;
    }
    chain.push_back(&top);
    base = top.base;
  }
  if (chain.empty())
    return base;
  int64_t axis = chain[0]->axis;
  // On a settled base even a short chain is rebuilt, or its selects would keep the long one alive.
  if (chain.size() <= longestOverlayChain && base == chain.back()->base)
    return node;

  // From each position up to the next, the overlay that shows there; null for the base.
  std::map<int64_t, const Overlay *> shown = {{0, nullptr}, {ir::shapeOf(node)[axis], nullptr}};
  for (const Overlay *layer : llvm::reverse(chain)) {
    auto stop =
        shown.try_emplace(layer->stop(), std::prev(shown.upper_bound(layer->stop()))->second).first;
    shown.erase(shown.lower_bound(layer->start), stop);
    shown[layer->start] = layer;
  }
  SmallVector<Value> pieces;
  for (auto [entry, next] : llvm::zip(shown, llvm::drop_begin(shown))) {
    auto [first, layer] = entry;
    pieces.push_back(dag.slice(layer ? layer->part : base, axis,
                               dag.index(first - (layer ? layer->start : 0)), next.first - first));
  }
  return chain[0]->settled = dag.concat(pieces, axis);
}

} // namespace oblea::specializer
