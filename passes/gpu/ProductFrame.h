// What the kernels of a matrix product share: their parameters, their tiles and the epilogue.
#pragma once

#include "passes/gpu/KernelBody.h"
#include "passes/gpu/ProductMapping.h"

namespace oblea::gpu {

class ProductFrame {
public:
  /// The left operand, or the right one transposed: `lines` along the inner dimension.
  struct Operand {
    Value pointer;
    Values batchStrides;
    Value lineStride;
    Value depthStride;
    Value lines;
    /// The matrix of the stack that is being worked on.
    Value matrix;
    /// Its jumps and pads are part of the code, which then divides only by constants.
    rt::MatrixOperand fixed;
  };

  /// A line of a matrix at depth 0: its address, and its part of each pad's coordinate.
  struct Line {
    Value address;
    Values coordinates;
  };

  /// Where a block is: the first line of each operand, and its part of the inner dimension.
  struct Place {
    std::array<Value, 2> first;
    Value from;
    Value end;
  };

  /// A few neighbouring elements of a slab, which one thread fetches.
  struct Piece {
    /// Within the slab.
    Value line;
    Value depth;
    /// Lines past the edge repeat the last ones.
    Line source;
  };

  /// Takes the parameters that `Lower.h` lists.
  ProductFrame(ThreadBuilder &code, ir::KernelOp kernel, const Variant &variant);

  void forEachTile(const ProductTile &tile, llvm::function_ref<void(const Place &)> visit);
  /// The pieces are numbered along the direction of the fetch.
  Piece pieceOf(const ProductTile &tile, const Place &place, size_t operand, Value number,
                int64_t width);
  /// For an operand that `isStrided`.
  Value addressOf(size_t operand, Value source, Value depth);
  Value load(size_t operand, const Line &line, Value depth);
  /// Whether the matrices of the current tile allow the tile's wide fetches. Null if it has none.
  Value isAligned(const ProductTile &tile);

  /// Hands on `count` rows of the tile's sums, which all threads can see in shared memory. `rowOf`
  /// gives each one's row in the tile.
  void finishRows(const ProductTile &tile, const Place &place, Value sums, int64_t pitch,
                  int64_t count, llvm::function_ref<Value(Value)> rowOf);
  /// Adds the parts' sums in order, and runs the epilogue.
  void finishParts();

  KernelStages stages;
  KernelBody body;
  /// The types of the sums and of the operands.
  Type element;
  Type factor;
  Value m;
  Value n;
  Value k;
  Value blockDepth;
  std::array<Operand, 2> operands;

private:
  /// Puts the lengths of this call in the place of the extents.
  void shorten(ArrayRef<int64_t> limits);
  void aim(Value number);
  Line lineOf(size_t operand, Value number);
  /// Of a row or a column with this number, as a value of that type.
  Value jumped(Type type, Value number, int64_t stride, ArrayRef<rt::Jump> jumps);
  Value partAt(Value number, Value row, Value column);
  Value chainedSum(Value row, Value column);
  Values repaired(const Values &sums, Value row, Value firstColumn);
  void emitEpilogue(const Values &sums, Value row, Value column);

  ThreadBuilder &code;
  Value partDepth;
  Value parts;
  Value partials;
  Values batch;
  /// The current ones.
  Value matrix;
  Value part;
};

} // namespace oblea::gpu
