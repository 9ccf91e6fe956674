// The values and objects that the specializer computes with.
#pragma once

#include "passes/rules/Rules.h"
#include "runtime/builtins/Builtins.h"
#include "runtime/tensor/Format.h"
#include "runtime/tensor/Region.h"
#include "llvm/ADT/MapVector.h"

#include <map>

namespace oblea::specializer {

using rt::DType;
using rt::ErrorCode;
using rt::TypeInfo;

struct Object;

struct Abstract {
  enum Kind : uint8_t {
    /// No value: `void`, or a result that has not been returned yet.
    Unset,
    /// An integer or a boolean that every call shares.
    Constant,
    /// One that the prologue computes into `slot`; `bits` is its value in this call.
    Operand,
    /// A float, or anything that comes from one or from a tensor: a DAG node of rank 0.
    Data,
    /// `object`, which may be null.
    Reference,
    /// References that a branch on data left different: the conflict with the number in `slot`.
    /// Only
    /// `Choices` can do anything with it.
    Conflict,
  };

  Kind kind = Unset;
  rt::DType type = rt::DType::Int64;
  int32_t slot = 0;
  rt::Slot bits = 0;
  Value node;
  Object *object = nullptr;

  static Abstract constant(rt::Slot bits, rt::DType type = rt::DType::Int64) {
    return {Constant, type, 0, bits};
  }
  static Abstract data(Value node) {
    return {.kind = Data, .type = ir::toDType(ir::elementOf(node)), .node = node};
  }
  static Abstract reference(Object *object) { return {.kind = Reference, .object = object}; }

  bool isKnown() const { return kind == Constant || kind == Operand; }
  bool operator==(const Abstract &) const = default;
};

/// Null after `rt::fail`.
using Result = std::optional<Abstract>;
using Arguments = ArrayRef<Abstract>;

/// A variable, a field, an item, or the contents of a storage.
struct Cell {
  Abstract value;
  /// On the clock that orders cells, forks and calls.
  uint64_t birth = 0;
  bool written = false;
  bool isStorage = false;
  bool isStamps = false;
};

/// A path through the code that waits while another one is followed.
struct Fork {
  /// When it is taken; null means always.
  Value condition;
  uint64_t birth = 0;
  /// What it saw in the cells that have changed since.
  llvm::MapVector<Cell *, Abstract> saved;
};

/// What the older cells held before a loop's round was tried.
struct Journal {
  uint64_t start = 0;
  llvm::MapVector<Cell *, Cell> before;
};

/// Tensors whose ranges of addresses touch, with where each lies.
struct Cluster {
  std::vector<Object *> tensors;
  std::vector<rt::Region> regions;
};

/// Tensors share a storage exactly if they would eagerly. Values may merge; storages never do.
struct Storage {
  /// A DAG node with the shape of `root`.
  Cell contents;
  Object *root = nullptr;
  /// If not empty, it has no contents of its own: it is the first of these tensors where
  /// `condition` holds and else the second, and `contents` is a cache as of `version`.
  SmallVector<Object *, 2> choices;
  Value condition;
  size_t version = 0;
  /// Its tensors that `Grad` is working on a copy of, each with the parameter that holds it.
  SmallVector<std::pair<Object *, const void *>, 0> copied;
  /// Of such a copy: the parameter that it is part of, and that parameter's copies of nearby
  /// memory.
  const void *parameter = nullptr;
  const Cluster *neighbours = nullptr;
  /// Once a tensor of it is `stopped`: for each element, the time of the last write since. Like
  /// `contents`, this is only a cache if there are `choices`.
  Cell stamps;
  /// A loop that stays a loop has kept a copy where the plain call has a view of this memory, or
  /// the reverse. A write would show the difference, so that loop must then unroll.
  Operation *sealedBy = nullptr;
  /// If not 0, the time of a loop's end. Two with the same are never one memory, although they may
  /// have been chosen from the same tensors.
  uint64_t apartSince = 0;
};

/// How a tensor derives from its parent.
struct ViewStep {
  /// A `Shift` is a slice that may run off its parent, and shows zeros there.
  enum Kind : uint8_t { Reshape, Derived, Slice, Shift, Gather };

  /// A call of a builtin that `findViewPrimitive` knows.
  static ViewStep of(StringRef builtin, ArrayRef<int64_t> arguments) {
    return {Derived, rt::findViewBuiltin(builtin), findViewPrimitive(builtin), Shape(arguments)};
  }

  Kind kind = Reshape;
  rt::DeriveView derive = nullptr;
  const ViewPrimitive *primitive = nullptr;
  Shape arguments;
  int64_t axis = 0;
  /// Where a slice starts.
  Abstract start;
  /// The positions that a gather takes from its parent, which has rank 1.
  Value positions;
};

/// One of the layouts that data chooses between.
struct Variant {
  rt::Layout layout;
  Value condition;
};

/// What a `@NoGrad` function hands out carries no gradient, apart from what is written to it later.
struct Stop {
  /// On the clock; 0 if there is no stop.
  uint64_t time = 0;
  /// It holds for the gradients that are nested at most this deep.
  unsigned depth = 0;
};

/// Text with scalars in it that are not known yet: piece, value, piece, ...
struct Text {
  std::vector<std::string> pieces = {""};
  std::vector<std::pair<Abstract, rt::FormatSpec>> values;
  /// A value in it is only described, so it will do for a message and for nothing else.
  bool abridged = false;

  Text operator+(const Text &rest) const {
    Text all = *this;
    all.pieces.back() += rest.pieces.front();
    llvm::append_range(all.pieces, llvm::drop_begin(rest.pieces));
    llvm::append_range(all.values, rest.values);
    return all;
  }
  size_t bytes() const {
    size_t total = values.capacity() * sizeof(values[0]);
    for (const std::string &piece : pieces)
      total += sizeof(std::string) + piece.capacity();
    return total;
  }
};

/// A write to an array of scalars at an index that differs from call to call. It holds on every
/// path: where it is not executed, `value` is what was there before.
struct Patch {
  Abstract index;
  Abstract value;
};

/// A node that is `base` with `part` in place of the elements from `position` on along `axis`.
struct Overlay {
  Value base;
  int64_t axis = 0;
  Value position;
  /// The position if it is a constant, and else negative.
  int64_t start = -1;
  Value part;
  /// The same elements as one concatenation, once a long chain of overlays has been read whole.
  Value settled;

  int64_t stop() const { return start + ir::shapeOf(part)[axis]; }
};

/// Tensors that a loop has stored in consecutive items of an array, as one node.
struct Stack {
  Value rows;
  int64_t first = 0;
  /// Set if the plain call may share their memory, for which they then only stand in.
  Operation *loop = nullptr;

  bool holds(int64_t index) const {
    return rows && index >= first && index < first + ir::shapeOf(rows)[0];
  }
};

struct Object {
  const rt::TypeInfo *type = nullptr;
  uint64_t birth = 0;
  /// For what the arguments reach: the object of this call, and its number in the signature.
  rt::Object *real = nullptr;
  int32_t number = -1;
  bool isReachedTwice = false;
  /// While `Grad` runs, a copy and what it was made from see each other's writes. The copy differs
  /// only in the gradients that flow through it.
  Object *source = nullptr;
  SmallVector<Object *, 0> copies;
  /// Once `Grad` is done with its copy of an object, the copy stands for the original.
  Object *original = nullptr;
  /// Counts the reads of an array's items, or of the storage whose root this is.
  size_t reads = 0;

  // Instances and arrays. A cell exists once it has been touched.
  int64_t count = 0;
  std::map<int64_t, Cell> cells;
  bool modified = false;
  /// What an array's untouched items hold: a table, or a DAG node of rank 1; for an array of
  /// objects, one such node per field.
  mlir::DenseElementsAttr table;
  SmallVector<Value, 1> columns;
  /// These apply, in order, to the items whose cells have not been written.
  std::vector<Patch> patches;
  /// Once a loop has written an array of scalars at changing indices: all its items, as one node.
  /// The members above then mean nothing.
  Cell items;
  Stack stack;

  // Tensors.
  Storage *storage = nullptr;
  Object *parent = nullptr;
  ViewStep step;
  rt::Layout layout;
  /// Empty unless data decides the layout; `layout` is then one of these.
  std::vector<Variant> variants;
  Stop stopped;
  /// From the first element of the storage's root.
  Abstract offset = Abstract::constant(0);
  bool readOnly = false;
  /// It has only the elements of what this loop would give, so it cannot be compared or handed out.
  Operation *standsInFor = nullptr;
  /// Set if the tensor is *open*: it is this much of each axis of its parent. See Lengths.h.
  SmallVector<Abstract, 0> lengths;
  Operation *openedAt = nullptr;
  /// The view's node, as of the storage's version `viewedFrom`.
  Value viewed;
  Value viewedFrom;

  Text text = {.pieces = {}};

  bool is(rt::TypeInfo::Kind kind) const { return type->kind == kind; }
  bool isOpen() const { return !lengths.empty(); }
  /// What has the elements of an open tensor, at the start of each axis.
  Object &whole() { return isOpen() ? *parent : *this; }
  bool isDense() const { return static_cast<bool>(items.value.node); }
  bool isFloatTensor() const { return storage && rt::isFloat(type->dtype); }
  bool isFloatArray() const {
    return is(rt::TypeInfo::Array) && !type->item->isReference() && rt::isFloat(type->item->dtype);
  }
  /// Whether its fields or items may be references.
  bool holdsObjects() const {
    return is(rt::TypeInfo::Array) ? type->item->isReference() : !type->fields.empty();
  }
  /// The object that the plain call would have in its place.
  Object &origin() {
    Object *object = this;
    while (object->source)
      object = object->source;
    return *object;
  }
  ArrayRef<int64_t> shape() const {
    return {layout.extents.data(), static_cast<size_t>(layout.rank)};
  }
  const rt::TypeInfo &typeAt(int64_t index) const {
    return is(rt::TypeInfo::Array) ? *type->item : *type->fields[index].type;
  }
};

/// For layouts of one shape. The stride of an axis of extent 1 means nothing.
inline bool haveSameStrides(const rt::Layout &left, const rt::Layout &right) {
  return llvm::all_of(llvm::seq(left.rank), [&](int64_t axis) {
    return left.extents[axis] <= 1 || left.steps[axis] == right.steps[axis];
  });
}

/// The axes of a layout in the order of their falling strides.
inline Shape memoryOrder(const rt::Layout &layout) {
  Shape order = llvm::to_vector<6>(llvm::seq(layout.rank));
  std::ranges::sort(order, {}, [&](int64_t axis) { return std::pair(-layout.steps[axis], axis); });
  return order;
}

/// What an entry of a `std::map` or a block from the heap costs beyond its contents.
constexpr size_t entryOverhead = 48;
constexpr size_t cellBytes = sizeof(Cell) + entryOverhead;

} // namespace oblea::specializer
