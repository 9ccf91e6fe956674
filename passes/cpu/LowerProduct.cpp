// The register tile of a matrix product: a few rows by a few vectors, held in registers while the
// inner dimension goes by.
#include "passes/cpu/LowerKernel.h"
#include "passes/cpu/TileBuilder.h"
#include "runtime/plan/Plan.h"

namespace oblea {

using rt::ProductTile;

int64_t lanesFor(Type element, const CpuTarget &target) {
  return element.isF32() ? target.lanes : target.lanes / 2;
}

/// A narrow tile has few multiply-adds to spread the loop's own instructions over, so its loop is
/// unrolled, where the stride of a is a constant.
static bool isNarrow(rt::TileShape shape, int64_t lanes) {
  return shape.height * shape.width / lanes <= 12;
}

int64_t rowsAheadOf(Type element, rt::TileShape shape, const CpuTarget &target) {
  // Filters come from memory at an even pace. Otherwise each round of the loop fetches one line.
  if (shape.direct)
    return 2;
  return shape.height < ProductTile::tallest          ? 0
         : isNarrow(shape, lanesFor(element, target)) ? 4
                                                      : 8;
}

rt::TileShape chooseProductTile(Type element, int64_t rows, int64_t columns,
                                const CpuTarget &target) {
  int64_t height = rows == 1 ? 1 : rows <= 3 ? 3 : ProductTile::tallest;
  // Each vector of the width takes a register per row and, unless it is used only once, one for B.
  int64_t most =
      height == 1 ? 8 : std::min<int64_t>((target.vectorRegisters - 1) / (height + 1), 4);
  int64_t lanes = lanesFor(element, target);
  int64_t vectors = static_cast<int64_t>(llvm::PowerOf2Ceil(rt::divideUp(columns, lanes)));
  return {height, lanes * std::min(most, vectors)};
}

rt::TileShape chooseWindowTile(Type element, int64_t rows, int64_t columns,
                               const CpuTarget &target) {
  int64_t height = rows > ProductTile::tallest
                       ? ProductTile::tallestOnWindows
                       : chooseProductTile(element, rows, columns, target).height;
  int64_t lanes = lanesFor(element, target);
  int64_t most = height > ProductTile::tallest ? 3 : 4;
  return {.height = height,
          .width = lanes * std::min(most, rt::divideUp(columns, lanes)),
          .onWindows = true};
}

/// The vectors of row `p` of b, for a tile `onWindows`.
static Values loadWindows(TileBuilder &code, Value p, Type element, int64_t vectors, int64_t lanes,
                          std::array<Value, 3> tile) {
  auto [b, rows, shown] = tile;
  auto field = [&](size_t offset) {
    Value at = code.add(code.mul(p, code.integer(sizeof(rt::WindowRow))),
                        code.integer(static_cast<int64_t>(offset)));
    return code.load(code.byteAddress(rows, at), code.builder.getI64Type());
  };
  Value row = code.byteAddress(b, field(offsetof(rt::WindowRow, offset)));
  Value bits = code.byteAddress(shown, field(offsetof(rt::WindowRow, bits)));
  Values right;
  for (int64_t first = 0; first < vectors * lanes; first += lanes)
    right.push_back(
        code.load(code.address(row, element, code.integer(first)), element, lanes,
                  code.loadMask(code.byteAddress(bits, code.integer(first / 8)), lanes)));
  return right;
}

/// For a `direct` tile: the bytes from the start of a to its column `p`.
static Value tapAt(TileBuilder &code, Value taps, Value p) {
  Type offset = code.builder.getI64Type();
  return code.load(code.address(taps, offset, p), offset);
}

/// For each vector of the tile's width, the lanes that b has. Null if it has all.
static Values edgeMasks(TileBuilder &code, rt::TileShape shape, int64_t lanes) {
  Values masks(shape.width / lanes);
  for (int64_t vector = 0; shape.masksEdge() && vector < std::ssize(masks); ++vector) {
    Value rest =
        code.sub(code.tileInteger(offsetof(ProductTile, columns)), code.integer(vector * lanes));
    masks[vector] = code.both(code.mask(code.max(rest, code.integer(1)), lanes),
                              code.splat(code.less(code.integer(0), rest), lanes));
  }
  return masks;
}

/// The tile once more, slowly and a row at a time, with the zeros of a gradient kept. Sums that
/// were no NaN come out with the same bits.
static void emitChainedTile(TileBuilder &code, Type element, rt::TileShape shape, int64_t lanes) {
  Value zero = code.number(ir::numberAttr(element, 0));
  auto ignoredIn = [&](size_t flag) {
    return code.splat(code.select(code.equal(code.tileInteger(flag), code.integer(0)),
                                  code.number(ir::numberAttr(element, NAN)), zero),
                      lanes);
  };
  std::array ignored = {ignoredIn(offsetof(ProductTile, aIsChained)),
                        ignoredIn(offsetof(ProductTile, bIsChained))};
  auto scaled = [&](Value count, size_t stride) {
    return code.mul(count, code.tileInteger(stride));
  };
  auto hasMode = [&](ProductTile::Mode mode) {
    return code.equal(code.tileInteger(offsetof(ProductTile, mode)), code.integer(mode));
  };
  Type offset = code.builder.getI64Type();
  Values masks = edgeMasks(code, shape, lanes);
  Value rowOffsets = code.tileAddress(offsetof(ProductTile, aRowOffsets));
  code.repeat(code.integer(0), code.integer(shape.height), code.integer(1), [&](Value row) {
    Value a = code.byteAddress(code.tilePointer(offsetof(ProductTile, a)),
                               code.load(code.address(rowOffsets, offset, row), offset));
    Value c = code.byteAddress(code.tilePointer(offsetof(ProductTile, c)),
                               scaled(row, offsetof(ProductTile, cStride)));
    auto vectorAt = [&](Value start, int64_t vector) {
      return code.address(start, element, code.integer(vector * lanes));
    };
    Values sums;
    for (int64_t vector = 0; vector < shape.width / lanes; ++vector)
      sums.push_back(code.select(hasMode(ProductTile::Resume),
                                 code.load(vectorAt(c, vector), element, lanes),
                                 code.splat(zero, lanes)));
    auto step = [&](Value p, Values now) {
      Value column = shape.direct ? tapAt(code, code.tilePointer(offsetof(ProductTile, taps)), p)
                                  : scaled(p, offsetof(ProductTile, aStride));
      Value left = code.load(code.byteAddress(a, column), element);
      Value b = code.byteAddress(code.tilePointer(offsetof(ProductTile, b)),
                                 scaled(p, offsetof(ProductTile, bStride)));
      for (int64_t vector = 0; vector < std::ssize(now); ++vector)
        now[vector] =
            code.chainedMultiplyAdd(element,
                                    {code.splat(left, lanes),
                                     code.load(vectorAt(b, vector), element, lanes, masks[vector])},
                                    ignored, now[vector]);
      return now;
    };
    sums =
        code.loop(code.integer(0), code.tileInteger(offsetof(ProductTile, depth)), 1, sums, step);
    for (int64_t vector = 0; vector < std::ssize(sums); ++vector) {
      Value place = vectorAt(c, vector);
      Value total = code.apply(ir::MapKind::Add, element, element,
                               {code.load(place, element, lanes), sums[vector]});
      code.store(place, element,
                 code.select(hasMode(ProductTile::Accumulate), total, sums[vector]));
    }
  });
}

void lowerProductTile(Type element, rt::TileShape shape, mlir::ModuleOp module, StringRef name,
                      const CpuTarget &target) {
  TileBuilder code(module, name + ".tile", target);
  int64_t lanes = lanesFor(element, target);
  int64_t vectors = shape.width / lanes;
  Value depth = code.tileInteger(offsetof(ProductTile, depth));
  Value aStride = code.tileInteger(offsetof(ProductTile, aStride));
  Value item = code.integer(rt::byteSize(ir::toDType(element)));
  Value bStride = shape.direct ? code.mul(item, code.integer(shape.width))
                               : code.tileInteger(offsetof(ProductTile, bStride));
  Value cStride = code.tileInteger(offsetof(ProductTile, cStride));
  Value c = code.tilePointer(offsetof(ProductTile, c));
  Values rowOffsets;
  Values places;
  for (int64_t row = 0; row < shape.height; ++row) {
    rowOffsets.push_back(
        code.tileInteger(offsetof(ProductTile, aRowOffsets) + row * sizeof(int64_t)));
    Value start = code.byteAddress(c, code.mul(code.integer(row), cStride));
    for (int64_t vector = 0; vector < vectors; ++vector)
      places.push_back(code.address(start, element, code.integer(vector * lanes)));
    code.prefetch(start);
  }

  // The state is the sums, then the positions in A and in B.
  Values state(places.size(),
               code.number(ir::numberAttr(element, shape.sequential ? -0.0 : 0.0), lanes));
  Value mode = code.tileInteger(offsetof(ProductTile, mode));
  // Runs once or not at all.
  state = code.loop(code.integer(0), code.both(mode, code.integer(ProductTile::Resume)), 1, state,
                    [&](Value, const Values &) {
                      return Values(llvm::map_range(
                          places, [&](Value place) { return code.load(place, element, lanes); }));
                    });
  state.append(
      {code.tilePointer(offsetof(ProductTile, a)), code.tilePointer(offsetof(ProductTile, b))});
  auto multiplyAdd = [&](Value left, Value right, Value sum) {
    if (!shape.sequential)
      return code.multiplyAdd(left, right, sum);
    return code.apply(ir::MapKind::Add, element, element,
                      {sum, code.apply(ir::MapKind::Mul, element, element, {left, right})});
  };
  std::array<Value, 3> windows = {code.tilePointer(offsetof(ProductTile, windows)),
                                  code.tilePointer(offsetof(ProductTile, rows)),
                                  code.tilePointer(offsetof(ProductTile, shown))};
  bool packs = false;
  Value ahead = code.tilePointer(offsetof(ProductTile, ahead));
  Value aheadStride = code.tileInteger(offsetof(ProductTile, aheadStride));
  Value taps = code.tilePointer(offsetof(ProductTile, taps));
  int64_t unrolled = isNarrow(shape, lanes) || shape.direct ? 4 : 1;
  // Multiplies `steps` columns of A from `p` on, each `stride` bytes from the last.
  auto advance = [&](Value p, Values now, int64_t steps, Value stride, ArrayRef<Value> masks = {}) {
    Value &a = now[places.size()];
    Value &b = now.back();
    if (shape.rowsAhead != 0 && steps == unrolled) {
      Value row = code.both(code.shiftRight(p, code.integer(llvm::Log2_64(steps))),
                            code.integer(shape.rowsAhead - 1));
      code.prefetch(
          code.byteAddress(ahead, code.add(code.mul(p, item), code.mul(row, aheadStride))), 2);
    }
    for (int64_t step = 0; step < steps; ++step) {
      Values right;
      if (packs)
        right = loadWindows(code, p, element, vectors, lanes, windows);
      for (auto [vector, loaded] : llvm::enumerate(right))
        code.store(code.address(b, element, code.integer(static_cast<int64_t>(vector) * lanes)),
                   element, loaded);
      for (int64_t vector = std::ssize(right); vector < vectors; ++vector)
        right.push_back(code.load(code.address(b, element, code.integer(vector * lanes)), element,
                                  lanes, masks.empty() ? Value() : masks[vector]));
      Value tap = shape.direct ? tapAt(code, taps, code.add(p, code.integer(step))) : Value();
      for (auto [row, offset] : llvm::enumerate(rowOffsets)) {
        Value place = code.byteAddress(a, offset);
        Value left =
            code.splat(code.load(tap ? code.byteAddress(place, tap) : place, element), lanes);
        for (int64_t vector = 0; vector < vectors; ++vector)
          now[row * vectors + vector] =
              multiplyAdd(left, right[vector], now[row * vectors + vector]);
      }
      a = shape.direct ? a : code.byteAddress(a, stride);
      b = code.byteAddress(b, bStride);
    }
    return now;
  };
  Value done = code.integer(0);
  if (shape.masksEdge()) {
    Value isEdge =
        code.less(code.tileInteger(offsetof(ProductTile, columns)), code.integer(shape.width));
    auto multiplyEdge = [&] {
      Values masks = edgeMasks(code, shape, lanes);
      return code.loop(done, depth, 1, state, [&](Value p, Values now) {
        return advance(p, std::move(now), 1, aStride, masks);
      });
    };
    state = code.choose(isEdge, multiplyEdge, [&] { return state; });
    depth = code.select(isEdge, done, depth);
  }
  if (shape.onWindows) {
    Value isPacked = code.equal(code.tileInteger(offsetof(ProductTile, windows)), done);
    packs = true;
    state = code.loop(done, code.select(isPacked, done, depth), 1, state,
                      [&](Value p, Values now) { return advance(p, std::move(now), 1, aStride); });
    packs = false;
    depth = code.select(isPacked, depth, done);
  }
  if (unrolled > 1) {
    Value whole = code.both(depth, code.integer(-unrolled));
    done = shape.direct ? whole : code.select(code.equal(aStride, item), whole, done);
    state = code.loop(code.integer(0), done, unrolled, state, [&](Value p, Values now) {
      return advance(p, std::move(now), unrolled, item);
    });
  }
  state = code.loop(done, depth, 1, state,
                    [&](Value p, Values now) { return advance(p, std::move(now), 1, aStride); });

  auto write = [&](bool accumulate) {
    for (auto [place, sum] : llvm::zip(places, state))
      code.store(place, element,
                 accumulate ? code.apply(ir::MapKind::Add, element, element,
                                         {code.load(place, element, lanes), sum})
                            : sum);
  };
  auto writeSums = [&] {
    code.branch(
        code.equal(mode, code.integer(ProductTile::Accumulate)), [&] { write(true); },
        [&] { write(false); });
  };
  if (shape.sequential)
    return writeSums();
  // A zero that met an infinity or a NaN has left a NaN, so only then is there anything to repair.
  Value chained = code.add(code.tileInteger(offsetof(ProductTile, aIsChained)),
                           code.tileInteger(offsetof(ProductTile, bIsChained)));
  Value needsRepair = code.choose(
      code.less(code.integer(0), chained),
      [&] { return Values{code.anyNan(ArrayRef(state).take_front(places.size()))}; },
      [&] { return Values{code.number(code.builder.getBoolAttr(false))}; })[0];
  code.branch(needsRepair, [&] { emitChainedTile(code, element, shape, lanes); }, writeSums);
}

} // namespace oblea
