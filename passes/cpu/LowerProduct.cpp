// The register tile of a matrix product: a few rows by a few vectors, held in registers while the
// inner dimension goes by.
#include "passes/cpu/LoopBuilder.h"
#include "passes/cpu/LowerKernel.h"
#include "runtime/Plan.h"

namespace oblea {

using rt::ProductTile;

static int64_t lanesFor(Type element, const CpuTarget &target) {
  return element.isF32() ? target.lanes : target.lanes / 2;
}

int64_t productWidth(Type element, int64_t columns, const CpuTarget &target) {
  // Each vector of the width takes a register per row, and one for B.
  int64_t lanes = lanesFor(element, target);
  int64_t most = (target.vectorRegisters - 1) / (ProductTile::height + 1);
  return lanes * std::min(most, rt::divideUp(columns, lanes));
}

void lowerProductTile(Type element, int64_t width, mlir::ModuleOp module, StringRef name,
                      const CpuTarget &target) {
  LoopBuilder code(module, name + ".tile", target);
  int64_t lanes = lanesFor(element, target);
  int64_t vectors = width / lanes;
  Value depth = code.tileInteger(offsetof(ProductTile, depth));
  Value aStride = code.tileInteger(offsetof(ProductTile, aStride));
  Value bStride = code.tileInteger(offsetof(ProductTile, bStride));
  Value cStride = code.tileInteger(offsetof(ProductTile, cStride));
  Value c = code.tilePointer(offsetof(ProductTile, c));
  Values rowOffsets;
  Values places;
  for (int64_t row = 0; row < ProductTile::height; ++row) {
    rowOffsets.push_back(
        code.tileInteger(offsetof(ProductTile, aRowOffsets) + row * sizeof(int64_t)));
    Value start = code.byteAddress(c, code.mul(code.integer(row), cStride));
    for (int64_t vector = 0; vector < vectors; ++vector)
      places.push_back(code.address(start, element, code.integer(vector * lanes)));
    code.prefetch(start);
  }

  // The state is the sums, then the positions in A and in B.
  Values state(places.size(), code.number(ir::numberAttr(element, 0), lanes));
  state.append(
      {code.tilePointer(offsetof(ProductTile, a)), code.tilePointer(offsetof(ProductTile, b))});
  auto advance = [&](Values now) {
    Value &a = now[places.size()];
    Value &b = now.back();
    Values right;
    for (int64_t vector = 0; vector < vectors; ++vector)
      right.push_back(
          code.load(code.address(b, element, code.integer(vector * lanes)), element, lanes));
    for (auto [row, offset] : llvm::enumerate(rowOffsets)) {
      Value left = code.splat(code.load(code.byteAddress(a, offset), element), lanes);
      for (int64_t vector = 0; vector < vectors; ++vector)
        now[row * vectors + vector] =
            code.multiplyAdd(left, right[vector], now[row * vectors + vector]);
    }
    a = code.byteAddress(a, aStride);
    b = code.byteAddress(b, bStride);
    return now;
  };
  state = code.loop(code.integer(0), depth, 1, state,
                    [&](Value, Values now) { return advance(std::move(now)); });

  auto write = [&](bool accumulate) {
    for (auto [place, sum] : llvm::zip(places, state))
      code.store(place, element,
                 accumulate ? code.apply(ir::MapKind::Add, element, element,
                                         {code.load(place, element, lanes), sum})
                            : sum);
  };
  code.branch(
      code.equal(code.tileInteger(offsetof(ProductTile, accumulate)), code.integer(0)),
      [&] { write(false); }, [&] { write(true); });
}

} // namespace oblea
