#include "passes/gpu/ProductMapping.h"

namespace oblea::gpu {
namespace {

using namespace ir;
using rt::divideUp;

/// Tiles are chosen for a GPU of this size. That of the real one must not change any bits.
constexpr int64_t multiprocessors = 132;
constexpr int64_t mostPartBytes = 64 << 20;

struct Candidate {
  ProductTile tile;
  /// An estimate, not measured, of its multiply-adds a cycle on an H100's multiprocessor.
  double speed;
};

constexpr Candidate ordinary[] = {
    {{128, 128, 8, 16, 16, 2, 2}, 96}, {{128, 64, 16, 16, 16, 2, 2}, 80},
    {{64, 64, 16, 16, 16}, 64},        {{32, 32, 32, 16, 16}, 32},
    {{16, 128, 32, 8, 32}, 40},        {{128, 16, 32, 32, 8}, 40},
};

constexpr Candidate onTensorCores[] = {
    {{128, 256, 32, 2, 4, 3, 1, true}, 1000},
    {{128, 128, 32, 2, 2, 4, 2, true}, 900},
    {{128, 64, 64, 4, 2, 3, 2, true}, 600},
    {{64, 64, 64, 2, 2, 4, 2, true}, 400},
};

Fetch fetchOf(const rt::MatrixOperand &operand, bool isLeft, int64_t lines, int64_t k,
              int64_t widest) {
  int64_t lineStride = isLeft ? operand.rowStride : operand.columnStride;
  int64_t depthStride = isLeft ? operand.columnStride : operand.rowStride;
  if (!operand.isStrided()) {
    auto runOf = [](int64_t stride, ArrayRef<rt::Jump> jumps) {
      return std::abs(stride) > 2 ? 0 : jumps.empty() ? INT64_MAX : jumps.front().every;
    };
    return {isLeft == (runOf(operand.columnStride, operand.columnJumps) >
                       runOf(operand.rowStride, operand.rowJumps))};
  }
  bool isAlongDepth = depthStride == 1;
  auto divides = [&](int64_t number) { return number % widest == 0; };
  bool isWide = (isAlongDepth ? divides(lineStride) && divides(k)
                              : lineStride == 1 && divides(depthStride) && divides(lines)) &&
                divides(operand.offset) && llvm::all_of(operand.batchStrides, divides);
  return {isAlongDepth, isWide ? widest : 1};
}

class Mapper {
public:
  Mapper(const rt::MatmulStep &step, ProductOp product, Features features)
      : step(step), sums(product.getType()), isFold(isSequential(product)),
        usesTensorCores(step.a.type != step.type && features.isModern()),
        mostSharedBytes(features.isModern() ? 99 << 10 : 48 << 10),
        results(sizeOf(step.batch) * step.m * step.n),
        isLarge(static_cast<double>(results) * static_cast<double>(step.k) >= 1 << 22) {}

  ProductMapping map() {
    ProductMapping best;
    double least = INFINITY;
    for (const Candidate &candidate :
         usesTensorCores ? ArrayRef(onTensorCores) : ArrayRef(ordinary)) {
      // A small product takes about as long as its launch, so all of them share one code.
      if (!isLarge && candidate.tile.rows + candidate.tile.columns != (usesTensorCores ? 128 : 64))
        continue;
      for (int64_t partDepth : partDepths()) {
        ProductMapping mapping = mappingOf(candidate.tile, partDepth);
        double cycles = estimate(mapping, candidate.speed);
        if (cycles < least && mapping.tile.sharedBytes(sums) <= mostSharedBytes)
          std::tie(best, least) = std::pair(mapping, cycles);
      }
    }
    best.share.lanes = isLarge && step.n % best.share.width == 0 && !limitsLines(1)
                           ? Lanes::Wide
                           : Lanes::Adjacent;
    return best;
  }

private:
  /// Whether the product stops at some number of rows, or of columns.
  bool limitsLines(size_t operand) const {
    return !step.limits.empty() && step.limits[step.batch.size() + operand] >= 0;
  }

  int64_t blockDepth() const {
    return isFold || usesTensorCores ? step.k : rt::productBlockDepth(step.k);
  }

  /// Ordinary sums keep their order only if each part is one of their blocks.
  SmallVector<int64_t> partDepths() const {
    SmallVector<int64_t> depths = {step.k, blockDepth()};
    for (int64_t parts = 2; usesTensorCores && step.k / parts >= 256; parts *= 2)
      depths.push_back(rt::roundUp(divideUp(step.k, parts), 64));
    llvm::erase_if(depths, [&](int64_t depth) {
      return depth < step.k && results > mostPartBytes / byteSize(sums) / divideUp(step.k, depth);
    });
    return depths;
  }

  ProductMapping mappingOf(ProductTile tile, int64_t partDepth) const {
    for (size_t operand : {0, 1}) {
      int64_t perThread = tile.linesOf(operand) * tile.depth / tile.threads();
      int64_t widest = std::min(
          {widestAccess / rt::byteSize(step.a.type), perThread, int64_t{usesTensorCores ? 8 : 4}});
      tile.fetches[operand] =
          fetchOf(operand == 0 ? step.a : step.b, operand == 0, operand == 0 ? step.m : step.n,
                  step.k, isLarge || usesTensorCores ? widest : 1);
      if (limitsLines(operand) && !tile.fetches[operand].isAlongDepth)
        tile.fetches[operand].width = 1;
    }
    // Narrow fetches need more addresses, and so more registers.
    if (!usesTensorCores && llvm::is_contained({tile.fetches[0].width, tile.fetches[1].width}, 1))
      tile.blocksAtOnce = 1;
    int64_t parts = divideUp(step.k, partDepth);
    return {.tile = tile,
            .blockDepth = blockDepth(),
            .partDepth = partDepth,
            .parts = parts,
            .blocks = parts * sizeOf(step.batch) * divideUp(step.m, tile.rows) *
                      divideUp(step.n, tile.columns)};
  }

  /// In cycles. It depends on the shape alone, since on tensor cores the parts decide the bits.
  double estimate(const ProductMapping &mapping, double speed) const {
    const ProductTile &tile = mapping.tile;
    auto area = static_cast<double>(tile.rows * tile.columns);
    auto rounds = static_cast<double>(divideUp(mapping.blocks, multiprocessors));
    auto slabs = static_cast<double>(divideUp(mapping.partDepth, tile.depth));
    double multiplying = rounds * (slabs * static_cast<double>(tile.depth) / speed + 0.125) * area;
    // A block waits for each slab that is not yet on its way.
    double waiting = slabs * 600 / static_cast<double>(tile.stages - 1);
    double joining =
        3000 + static_cast<double>(mapping.parts) * (80 + static_cast<double>(results) / 256);
    return std::max(multiplying, waiting) + (mapping.parts > 1 ? joining : 0);
  }

  const rt::MatmulStep &step;
  Type sums;
  bool isFold;
  bool usesTensorCores;
  int64_t mostSharedBytes;
  int64_t results;
  bool isLarge;
};

} // namespace

int64_t ProductTile::slabPitch(size_t operand) const {
  if (!usesTensorCores)
    return linesOf(operand) + 4;
  return (fetches[operand].isAlongDepth ? depth : linesOf(operand)) + 8;
}

int64_t ProductTile::slabSize(size_t operand) const {
  // Room for either layout, so that the choice of a tile does not depend on it.
  return usesTensorCores ? linesOf(operand) * (depth + 8) : depth * slabPitch(operand);
}

int64_t ProductTile::sharedBytes(Type sums) const {
  int64_t slabs = stages * (slabSize(0) + slabSize(1));
  // Tensor cores pass their sums through the memory of the slabs.
  return usesTensorCores ? slabs * 2 : (slabs + rows * columns) * byteSize(sums);
}

std::string ProductTile::key() const {
  return rt::toString(std::array<int64_t, 12>{
      rows, columns, depth, down, across, stages, blocksAtOnce, usesTensorCores,
      fetches[0].isAlongDepth, fetches[0].width, fetches[1].isAlongDepth, fetches[1].width});
}

ProductMapping mapProduct(const rt::MatmulStep &step, ProductOp product, Features features) {
  return Mapper(step, product, features).map();
}

} // namespace oblea::gpu
