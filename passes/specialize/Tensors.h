// Tensors as views of storages. A read replays a tensor's views on its storage's current contents.
// Views share a storage exactly where they would in the plain call, and a tensor that a branch on
// data chose is one of two others, with that one's memory and layout.
#pragma once

#include "passes/specialize/Budget.h"
#include "passes/specialize/Heap.h"
#include "passes/specialize/Overlays.h"
#include "passes/specialize/Paths.h"
#include "passes/specialize/Scalars.h"
#include "passes/specialize/Stepped.h"

namespace oblea::specializer {

/// Two vectors: what a scatter writes, in order, and to which row-major positions.
struct Written {
  Value elements;
  Value positions;
};

class Tensors {
public:
  Tensors(DagBuilder &dag, const Mode &mode, Budget &budget, Scalars &scalars, Paths &paths,
          Heap &heap, Overlays &overlays)
      : dag(dag), mode(mode), budget(budget), scalars(scalars), paths(paths), heap(heap),
        overlays(overlays) {}

  /// The elements of a tensor, or a scalar's node.
  Value read(const Abstract &operand);
  Value read(Object &tensor);
  /// The elements of the storage's root, with all the gradients that flow through them.
  Value contentsOf(Storage &storage);
  /// What the tensor shows if the root of its storage holds `whole`.
  Value viewOf(Object &tensor, Value whole);
  /// `whole` with `part` in place of what the tensor shows of it.
  Value withWritten(Object &tensor, Value whole, Value part);
  /// All that has changed, if these are the new contents of an argument that is not row-major, and
  /// follow from its first by one small scatter.
  std::optional<Written> fewWrittenTo(Object &argument, Value contents);
  /// Whether a `scatter` into the tensor costs what it touches, where a `scatter_into` would not.
  bool prefersReplacing(const Object &tensor, const Object &source) const;
  /// If strides cannot express a reshape, this is a copy, as in the plain call.
  Object *newView(Object &parent, ArrayRef<int64_t> shape, ViewStep step = {});
  /// What `view` would be if the root of its storage were `root`.
  Object *sameViewOf(Object &view, Object &root);
  Object *window(Object &tensor, int64_t axis, const Abstract &start, int64_t length);
  /// The same for a window that may run off the end of the axis.
  Object *windowAtMost(Object &tensor, int64_t axis, const Abstract &start, int64_t length);
  Abstract chooseTensor(Value condition, Object &yes, Object &no);
  /// The tensors that a storage may turn out to lie in, through any number of branches.
  static SmallVector<Object *> alternativesOf(Storage &storage);

private:
  Value replayViews(Object &tensor, Value whole);
  bool goesByPositions(const Object &tensor) const;
  /// Whether so many elements of the tensor are better written by their positions.
  bool isFew(int64_t written, const Object &tensor) const;
  /// The same as `withWritten`, if `part` follows from what a view shows by one small scatter.
  /// Otherwise null.
  Value withScattered(Object &tensor, Value whole, Value part);
  Stepped stepped(Object &tensor);
  /// Turns a window of a view into one of its parent, if that can be done.
  bool moveToParent(Object &view, Window &window);
  /// Brings a storage that a branch chose up to date with those that it chose between.
  void refresh(Storage &storage);

  DagBuilder &dag;
  const Mode &mode;
  Budget &budget;
  Scalars &scalars;
  Paths &paths;
  Heap &heap;
  Overlays &overlays;
};

} // namespace oblea::specializer
