// How a matrix product is cut into tiles, and its inner dimension into parts.
#pragma once

#include "passes/gpu/Launches.h"
#include "passes/gpu/Mapping.h"

namespace oblea::gpu {

/// How one operand passes through shared memory. Its *lines* are the left one's rows, or the right
/// one's columns.
struct Fetch {
  /// Neighbouring threads fetch along the inner dimension; else across the lines.
  bool isAlongDepth = false;
  /// The elements of one access, if the buffer is aligned.
  int64_t width = 1;
};

/// What a block takes at a time. A product's code depends on this.
struct ProductTile {
  int64_t rows = 0;
  int64_t columns = 0;
  /// Of a slab, the piece of each operand that is in shared memory.
  int64_t depth = 0;
  /// The threads, or on tensor cores the warps, form a grid of this height and width.
  int64_t down = 0;
  int64_t across = 0;
  /// The slabs of each operand that shared memory holds.
  int64_t stages = 2;
  int64_t blocksAtOnce = 1;
  bool usesTensorCores = false;
  std::array<Fetch, 2> fetches = {};

  int64_t threads() const { return down * across * (usesTensorCores ? threadsPerWarp : 1); }
  int64_t linesOf(size_t operand) const { return operand == 0 ? rows : columns; }
  /// In elements. The rows of a slab are padded, which spreads them over the banks.
  int64_t slabPitch(size_t operand) const;
  int64_t slabSize(size_t operand) const;
  int64_t sharedBytes(Type sums) const;
  std::string key() const;
};

/// The side of a tensor core's matrices.
constexpr int64_t fragmentSide = 16;

struct ProductMapping {
  ProductTile tile;
  /// For the epilogue.
  Share share;
  /// A part is the whole inner dimension, or a piece of it that has blocks of its own.
  int64_t blockDepth = 0;
  int64_t partDepth = 0;
  int64_t parts = 1;
  int64_t blocks = 1;
};

ProductMapping mapProduct(const rt::MatmulStep &step, ir::ProductOp product, Features features);

} // namespace oblea::gpu
