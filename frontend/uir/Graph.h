// The graph of a `.uir` program, in the format's own primitives. Nothing is simplified here: which
// statements are one node, and in what order a gradient's parts arrive, are part of the format.
#pragma once

#include "frontend/uir/Text.h"
#include "llvm/Support/Allocator.h"

#include <deque>

namespace oblea::uir {

enum class Op : uint8_t {
  Const,
  Add,
  Mul,
  Max,
  Less,
  Equal,
  Xor,
  Shl,
  Div,
  Mod,
  Recip,
  /// Rounds down, with no gradient. It is a part of the format's `floor`.
  RoundDown,
  Where,
  Cast,
  Bitcast,
  Exp2,
  Log2,
  Sqrt,
  Sin,
  Detach,
  Stage,
  Reshape,
  Permute,
  Expand,
  Pad,
  Shrink,
  Stack,
  Index,
  ReduceAdd,
  ReduceMul,
  ReduceMax,
  Load,
  // Memory: the first version of a `buffer` or an `alloc`, a later one, and a `shrink` of either.
  Array,
  After,
  View,
  // Effects.
  Store,
  Assert,
};

/// Both ends belong to it.
struct Interval {
  int64_t low = INT32_MIN;
  int64_t high = INT32_MAX;
};

struct Node;
using Operands = ArrayRef<const Node *>;

struct Node {
  Op op;
  /// An effect has the type and the shape of its operands.
  rt::DType type;
  ArrayRef<int64_t> shape;
  Operands operands;
  /// A constant's bits, an order, pads, or the number of an array.
  ArrayRef<int64_t> numbers;
  /// Its place in the graph, which is after those of its operands.
  uint32_t id = 0;
  /// The op of the statement that first made it.
  Token origin;
  /// See `boundsOf`.
  Interval bounds;
  /// For memory, a load or a store: the version of the whole array.
  const Node *version = nullptr;

  bool isValue() const { return op < Op::Array; }
  bool isMemory() const { return op >= Op::Array && op <= Op::View; }
  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return ir::sizeOf(shape); }
};

/// Sizes in bytes, and the sum of a million of them, must fit an `int64_t`.
constexpr int64_t mostElements = int64_t{1} << 40;
constexpr size_t mostNodes = 4'000'000;

/// Callers check types and shapes beforehand. Equal nodes are one node.
class Graph {
public:
  /// Given to the nodes made from now on.
  Token origin;

  const std::deque<Node> &nodes() const { return all; }

  const Node *add(Op op, rt::DType type, ArrayRef<int64_t> shape, Operands operands,
                  ArrayRef<int64_t> numbers = {});
  const Node *constant(Literal literal) {
    return add(Op::Const, literal.type, {}, {}, literal.bits);
  }
  const Node *integer(int64_t value) { return constant({rt::DType::Int32, value}); }
  /// A constant with the type and the shape of `model`.
  const Node *like(const Node *model, double value);
  /// An elementwise op other than a cast.
  const Node *map(Op op, Operands operands);
  const Node *scale(const Node *x, double factor) { return map(Op::Mul, {x, like(x, factor)}); }

  const Node *reshape(const Node *x, ArrayRef<int64_t> shape);
  const Node *permute(const Node *x, ArrayRef<int64_t> order);
  const Node *expand(const Node *x, ArrayRef<int64_t> shape);
  const Node *pad(const Node *x, ArrayRef<int64_t> pads);
  const Node *reduce(Op op, const Node *x, int64_t count);

private:
  struct SameNode : llvm::DenseMapInfo<const Node *> {
    static unsigned getHashValue(const Node *node);
    static bool isEqual(const Node *left, const Node *right);
  };

  llvm::BumpPtrAllocator lists;
  std::deque<Node> all;
  DenseSet<const Node *, SameNode> distinct;
};

/// The shape that `pad` gives.
Shape paddedShape(ArrayRef<int64_t> shape, ArrayRef<int64_t> pads);

/// As the format writes them: `f32`, `[2 3]`, and `f32 [2 3]` or `i32 memory [4]`.
StringRef spell(rt::DType type);
std::string spell(ArrayRef<int64_t> shape);
std::string spell(const Node &node);

} // namespace oblea::uir
