// The register tile of a thin product, which widens b as it reads it. Where the inner dimension of
// b is the contiguous one, a cache line of each column is transposed into a small buffer first.
#include "passes/cpu/LowerKernel.h"
#include "passes/cpu/TileBuilder.h"

namespace oblea {
namespace {

using ir::MapKind;
using rt::ProductTile;
using rt::ThinTile;
using rt::TileShape;

class ThinLowering {
public:
  ThinLowering(const rt::MatmulStep &step, ir::ProductOp product, TileBuilder &code)
      : step(step), code(code), element(product.getType()),
        stored(step.b.type == step.type ? element
                                        : ir::elementOf(product->getParentOp()->getOperand(1))),
        lanes(lanesFor(element, code.target)), vectors(step.shape.width / lanes) {}

  void emit() {
    for (int64_t row = 0; row < step.shape.height; ++row)
      rowsOfA.push_back(code.byteAddress(
          code.tilePointer(offsetof(ProductTile, a)),
          code.tileInteger(offsetof(ProductTile, aRowOffsets) + row * sizeof(int64_t))));
    Value c = code.tilePointer(offsetof(ProductTile, c));
    Value first = code.tilePointer(offsetof(ProductTile, b));
    Value ahead = code.tilePointer(offsetof(ProductTile, ahead));
    if (step.shape.thin == TileShape::AlongColumns) {
      Values fetching =
          emitColumns(first, c, {ahead, code.tileInteger(offsetof(ThinTile, stepsLeft))});
      for (auto [value, field] : llvm::zip(
               fetching, std::array{offsetof(ProductTile, ahead), offsetof(ThinTile, stepsLeft)}))
        mlir::LLVM::StoreOp::create(code.builder, code.location, value, code.tileAddress(field));
      return;
    }
    Value columns = code.tileInteger(offsetof(ProductTile, columns));
    Value perColumn = code.tileInteger(offsetof(ThinTile, aheadPerColumn));
    Value last = code.sub(columns, code.integer(step.shape.width));
    code.repeat(code.integer(0), columns, code.integer(step.shape.width), [&](Value j) {
      emitColumns(code.address(first, stored, code.min(j, last)), code.address(c, element, j),
                  {code.byteAddress(ahead, code.mul(j, perColumn))});
    });
  }

private:
  /// As many as the tile is wide. It takes and gives where prefetching stands.
  Values emitColumns(Value firstOfB, Value c, const Values &fetching) {
    b = firstOfB;
    Value zero = code.number(ir::numberAttr(element, 0), lanes);
    Values places;
    for (int64_t row = 0; row < step.shape.height; ++row) {
      Value start = code.byteAddress(c, code.mul(code.integer(row), cStride));
      for (int64_t vector = 0; vector < vectors; ++vector)
        places.push_back(code.address(start, element, code.integer(vector * lanes)));
    }
    auto held = [&] {
      return Values(
          llvm::map_range(places, [&](Value place) { return code.load(place, element, lanes); }));
    };
    auto hasMode = [&](ProductTile::Mode wanted) { return code.equal(mode, code.integer(wanted)); };
    auto multiply = [&] {
      Values sums = code.choose(hasMode(ProductTile::Resume), held,
                                [&] { return Values(places.size(), zero); });
      sums.append(fetching);
      return step.shape.thin == TileShape::AlongRows ? readRows(sums) : readColumns(sums);
    };
    Values sums = multiply();
    Values fetched(ArrayRef(sums).take_back(fetching.size()));
    sums.pop_back_n(fetching.size());
    if (step.a.isChained || step.b.isChained) {
      // A zero that met an infinity or a NaN has left a NaN, so only then is there anything to
      // repair.
      repairs = true;
      sums = code.choose(
          code.anyNan(sums), [&] { return Values(llvm::drop_end(multiply(), fetching.size())); },
          [&] { return sums; });
    }
    auto accumulate = [&] {
      Values totals = held();
      for (auto [total, sum] : llvm::zip(totals, sums))
        total = code.apply(MapKind::Add, element, element, {total, sum});
      return totals;
    };
    for (auto [place, sum] : llvm::zip(places, code.choose(hasMode(ProductTile::Accumulate),
                                                           accumulate, [&] { return sums; })))
      code.store(place, element, sum);
    return fetched;
  }

  Value lineOfB(Value number) { return code.byteAddress(b, code.mul(number, bStride)); }
  int64_t rowBytes() const { return step.shape.width * rt::byteSize(step.b.type); }
  /// As much as one row of the tile reads.
  void prefetch(Value ahead, int level) {
    auto fetch = [&](bool isNonTemporal) {
      for (int64_t byte = 0; byte < rowBytes(); byte += 64) {
        Value line = code.byteAddress(ahead, code.integer(byte));
        isNonTemporal ? code.prefetchNonTemporal(line) : code.prefetch(line, level);
      }
      return Values();
    };
    if (repairs)
      return;
    // Any other tile would lose more lines before their use than it would save for other steps.
    if (code.target.prefetchesPastL3 && step.shape.thin == TileShape::AlongRows &&
        step.shape.height == 1 && stored != element)
      code.choose(
          code.equal(passesThrough, code.integer(0)), [&] { return fetch(false); },
          [&] { return fetch(true); });
    else
      fetch(false);
  }
  /// It takes and gives where prefetching stands.
  Values prefetchInOrder(Values &state) {
    Value left = code.sub(state.pop_back_val(), code.integer(1));
    Value ahead = state.pop_back_val();
    prefetch(ahead, 1);
    Value ends = code.equal(left, code.integer(0));
    return {code.byteAddress(ahead, code.add(code.integer(rowBytes()),
                                             code.select(ends, skip, code.integer(0)))),
            code.select(ends, steps, left)};
  }

  /// Adds column `p` of A times a row of B.
  Values advance(Values sums, Value p, ArrayRef<Value> right) {
    auto ignoredIn = [&](const rt::MatrixOperand &factor) {
      return code.number(ir::numberAttr(element, factor.isChained ? 0 : NAN), lanes);
    };
    Value offset = code.mul(p, aStride);
    Value *sum = sums.data();
    for (Value row : rowsOfA) {
      Value left = code.splat(code.load(code.byteAddress(row, offset), element), lanes);
      for (Value part : right) {
        *sum = repairs ? code.chainedMultiplyAdd(element, {left, part},
                                                 {ignoredIn(step.a), ignoredIn(step.b)}, *sum)
                       : code.multiplyAdd(left, part, *sum);
        ++sum;
      }
    }
    return sums;
  }

  bool sparesConverter() const {
    return code.target.hasSlowConversion && step.b.type == rt::DType::Int8 && element.isF32() &&
           step.shape.height == 1;
  }
  /// The same value as a conversion gives, from other units: 2^23 + 128 + b is a float whose last
  /// byte is b with its sign flipped. It takes one instruction more, so it pays for a part of them.
  Value widenBySubtracting(Value bytes) {
    Type word = code.builder.getI32Type();
    Value bias = code.number(ir::numberAttr(element, 0x1p23 + 128), lanes);
    Value bits = code.apply(MapKind::Xor, word, word,
                            {code.convert(bytes, code.builder.getIntegerType(8, false), word),
                             code.apply(MapKind::Bitcast, element, word, bias)});
    return code.apply(MapKind::Sub, element, element,
                      {code.apply(MapKind::Bitcast, word, element, bits), bias});
  }

  Values readRows(const Values &state) {
    return code.loop(code.integer(0), depth, 1, state, [&](Value p, Values now) {
      Value ahead = now.pop_back_val();
      prefetch(ahead, 2);
      Values right;
      for (int64_t vector = 0; vector < vectors; ++vector) {
        Value place = code.address(lineOfB(p), stored, code.integer(vector * lanes));
        Value narrow = code.load(place, stored, lanes);
        right.push_back(vector % 4 == 3 && sparesConverter()
                            ? widenBySubtracting(narrow)
                            : code.convert(narrow, stored, element));
      }
      now = advance(std::move(now), p, right);
      now.push_back(code.byteAddress(ahead, aheadStride));
      return now;
    });
  }

  void transpose(Values &square) {
    for (int64_t size = lanes / 2; size > 0; size /= 2) {
      Shape low, high;
      for (int64_t lane = 0; lane < lanes; ++lane) {
        low.push_back(lane & size ? lanes + lane - size : lane);
        high.push_back(lane & size ? lanes + lane : lane + size);
      }
      for (int64_t row = 0; row < lanes; ++row)
        if (!(row & size))
          std::tie(square[row], square[row + size]) =
              std::pair(code.shuffle(square[row], square[row + size], low),
                        code.shuffle(square[row], square[row + size], high));
    }
  }

  /// Of each word, the narrow element whose lowest bit is at `shift`.
  Value partOf(Value words, Value shift) {
    Type word = code.builder.getI32Type();
    auto number = [&](int32_t value) {
      return code.number(code.builder.getI32IntegerAttr(value), lanes);
    };
    auto apply = [&](MapKind kind, Value left, Value right) {
      return code.apply(kind, word, word, {left, right});
    };
    shift = code.splat(code.convert(shift, code.builder.getI64Type(), word), lanes);
    auto raised = [&](int32_t bits) {
      return apply(MapKind::Shl, words, apply(MapKind::Sub, number(32 - bits), shift));
    };
    switch (step.b.type) {
    case rt::DType::BFloat16:
      return code.apply(MapKind::Bitcast, word, element,
                        apply(MapKind::And, raised(16), number(-0x10000)));
    case rt::DType::Int8:
      return code.convert(apply(MapKind::Shr, raised(8), number(24)), word, element);
    case rt::DType::UInt8:
      return code.convert(apply(MapKind::And, apply(MapKind::Shr, words, shift), number(0xff)),
                          word, element);
    default:
      Type half = code.builder.getI16Type();
      Value bits = code.convert(apply(MapKind::Shr, words, shift), word, half);
      return code.convert(code.apply(MapKind::Bitcast, half, stored, bits), stored, element);
    }
  }

  Values readColumns(const Values &state) {
    int64_t bytes = rt::byteSize(step.b.type);
    int64_t perWord = rt::byteSize(step.type) / bytes;
    int64_t chunk = lanes * perWord;
    Type word = perWord == 1 ? element : code.builder.getI32Type();
    Value buffer = code.stackBuffer(word, lanes * step.shape.width);
    auto slot = [&](Value row, Value vector) {
      return code.address(
          buffer, word,
          code.mul(code.add(code.mul(row, code.integer(vectors)), vector), code.integer(lanes)));
    };
    return code.loop(code.integer(0), depth, chunk, state, [&](Value next, const Values &before) {
      // The last chunk moves back until it ends where the block does.
      Value first = code.min(next, code.sub(depth, code.integer(chunk)));
      code.repeat(code.integer(0), code.integer(vectors), code.integer(1), [&](Value vector) {
        Value place = code.address(lineOfB(code.mul(vector, code.integer(lanes))), stored, first);
        Values square;
        for (int64_t lane = 0; lane < lanes; ++lane) {
          square.push_back(code.load(place, word, lanes));
          place = code.byteAddress(place, bStride);
        }
        transpose(square);
        for (auto [row, words] : llvm::enumerate(square))
          code.store(slot(code.integer(static_cast<int64_t>(row)), vector), word, words);
      });
      auto addRow = [&](Value row, Value part, Values now) {
        Values fetching = prefetchInOrder(now);
        Values right;
        for (int64_t vector = 0; vector < vectors; ++vector) {
          Value words = code.load(slot(row, code.integer(vector)), word, lanes);
          right.push_back(perWord == 1 ? words
                                       : partOf(words, code.mul(part, code.integer(8 * bytes))));
        }
        Value at = code.add(code.mul(row, code.integer(perWord)), part);
        now = advance(std::move(now), code.add(first, at), right);
        now.append(fetching);
        return now;
      };
      // It may start within a word. The parts of whole words are cheaper, with constant shifts.
      auto [row, part] = code.divide(code.sub(next, first), code.integer(perWord));
      Values sums = before;
      if (perWord > 1) {
        Value rest = code.select(code.equal(part, code.integer(0)), part, code.integer(perWord));
        sums = code.loop(part, rest, 1, sums,
                         [&](Value at, Values now) { return addRow(row, at, std::move(now)); });
        row = code.add(row, code.min(part, code.integer(1)));
      }
      return code.loop(row, code.integer(lanes), 1, sums, [&](Value whole, Values now) {
        for (int64_t at = 0; at < perWord; ++at)
          now = addRow(whole, code.integer(at), std::move(now));
        return now;
      });
    });
  }

  const rt::MatmulStep &step;
  TileBuilder &code;
  Type element;
  Type stored;
  int64_t lanes;
  int64_t vectors;
  // Fetched up front, since LLVM cannot know that the stores leave them alone.
  Value depth = code.tileInteger(offsetof(ProductTile, depth));
  Value mode = code.tileInteger(offsetof(ProductTile, mode));
  Value aStride = code.tileInteger(offsetof(ProductTile, aStride));
  Value bStride = code.tileInteger(offsetof(ProductTile, bStride));
  Value cStride = code.tileInteger(offsetof(ProductTile, cStride));
  Value aheadStride = code.tileInteger(offsetof(ProductTile, aheadStride));
  Value steps = code.tileInteger(offsetof(ThinTile, steps));
  Value skip = code.tileInteger(offsetof(ThinTile, skip));
  Value passesThrough = code.tileInteger(offsetof(ThinTile, passesThrough));
  Values rowsOfA;
  /// The first element of the columns at hand.
  Value b;
  bool repairs = false;
};

} // namespace

std::optional<TileShape> chooseThinTile(const rt::MatmulStep &step, ir::ProductOp product,
                                        const CpuTarget &target) {
  constexpr int64_t smallestFactor = 1 << 14;
  const rt::MatrixOperand &b = step.b;
  if (step.m > 2 * ProductTile::tallest || step.n * step.k < smallestFactor || !b.isStrided() ||
      !step.limits.empty() || ir::isSequential(product))
    return std::nullopt;
  TileShape shape = chooseProductTile(product.getType(), step.m, step.n, target);
  int64_t lanes = lanesFor(product.getType(), target);
  if (b.columnStride == 1) {
    shape.thin = TileShape::AlongRows;
  } else if (b.rowStride == 1 && step.k >= 64) {
    shape.thin = TileShape::AlongColumns;
    // Few columns at a time suit memory best, but narrow ones need several chains to keep up with
    // it.
    shape.width = std::min(shape.width, lanes * rt::byteSize(step.type) / rt::byteSize(b.type));
  }
  while (shape.width > step.n && shape.width > lanes)
    shape.width = std::max(shape.width / lanes / 2, int64_t{1}) * lanes;
  return shape.thin != TileShape::No && shape.width <= step.n ? std::optional(shape) : std::nullopt;
}

std::optional<TileShape> chooseLastTile(const rt::MatmulStep &step, ir::ProductOp product,
                                        const CpuTarget &target) {
  // A further tile takes a while to compile, so it has to save a part of a large product.
  constexpr int64_t smallestFactor = 1 << 16;
  int64_t lanes = lanesFor(product.getType(), target);
  int64_t count = step.n % lanes;
  if (count == 0 || count > std::min<int64_t>(4, lanes / 2) || step.n > 32 * lanes ||
      step.m < 4 * lanes || step.m <= 2 * ProductTile::tallest || step.k < 64 ||
      ir::sizeOf(step.batch) * step.m < smallestFactor / step.k || step.a.type != step.type ||
      !step.a.isStrided() || step.a.columnStride != 1 || !step.limits.empty() ||
      ir::isSequential(product))
    return std::nullopt;
  // Rows that come from memory would evict each other if there were more than one vector's.
  return TileShape{.height = count,
                   .width = step.n == count ? lanes : 2 * lanes,
                   .thin = TileShape::AlongColumns};
}

void lowerThinTile(const rt::MatmulStep &step, ir::ProductOp product, mlir::ModuleOp module,
                   StringRef name, const CpuTarget &target) {
  TileBuilder code(module, name + ".tile", target);
  ThinLowering(step, product, code).emit();
}

} // namespace oblea
