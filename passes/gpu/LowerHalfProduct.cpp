// A product of float16 or bfloat16 matrices on tensor cores, with sums in float32.
//
// Slabs are copied to shared memory asynchronously, several ahead, in the operand's own layout.
// Each warp multiplies fragments of them. Where an element lies in a fragment is the GPU's secret,
// so the sums reach the epilogue through shared memory.
#include "passes/gpu/Lower.h"
#include "passes/gpu/ProductFrame.h"

namespace oblea::gpu {
namespace {

using namespace ir;

constexpr int64_t sumsPerFragment = fragmentSide * fragmentSide / threadsPerWarp;

class HalfProduct {
public:
  HalfProduct(KernelOp kernel, const Variant &variant, const ProductTile &tile, Operation *module)
      : code(module, entryName(kernel, "halves"), tile.threads(), tile.blocksAtOnce),
        frame(code, kernel, variant), tile(tile), half(frame.factor),
        counts{tile.rows / tile.down / fragmentSide, tile.columns / tile.across / fragmentSide},
        registers(half.isF16() ? 8 : 4), shared(code.sharedMemory("tile", 0)) {
    Value warp = code.divide(code.thread(), code.integer(threadsPerWarp)).first;
    std::tie(warps[0], warps[1]) = code.divide(warp, code.integer(tile.across));
  }

  void emit() {
    frame.forEachTile(tile, [&](const ProductFrame::Place &place) {
      code.repeat(code.integer(0), code.integer(tile.stages - 1), code.integer(1),
                  [&](Value stage) {
                    request(place, code.add(place.from, times(stage, tile.depth)), stage);
                  });
      await(tile.stages - 2);
      Values sums = multiply(place);
      await(0);
      finish(place, sums);
    });
  }

private:
  Value times(Value value, int64_t factor) { return code.mul(value, code.integer(factor)); }
  Value word(int64_t value) {
    return code.number(code.builder.getI32IntegerAttr(static_cast<int32_t>(value)));
  }

  Value placeOf(size_t operand, Value stage, Value line, Value depth) {
    bool isAlongDepth = tile.fetches[operand].isAlongDepth;
    Value within = code.add(times(isAlongDepth ? line : depth, tile.slabPitch(operand)),
                            isAlongDepth ? depth : line);
    Value start = code.add(times(stage, tile.slabSize(0) + tile.slabSize(1)),
                           code.integer(operand == 0 ? 0 : tile.slabSize(0)));
    return code.address(code.address(shared, half, within), half, start);
  }

  /// Starts to fill a stage with the slabs from this depth on. Past the end they hold zeros.
  void request(const ProductFrame::Place &place, Value from, Value stage) {
    auto copy = [&](bool isAligned) {
      for (size_t operand : {0, 1})
        (isAligned && tile.fetches[operand].width > 1 ? copyPieces(place, operand, from, stage)
                                                      : copyElements(place, operand, from, stage));
    };
    code.branch(frame.isAligned(tile), [&] { copy(true); }, [&] { copy(false); });
    code.call("llvm.nvvm.cp.async.commit.group", {});
  }

  void copyPieces(const ProductFrame::Place &place, size_t operand, Value from, Value stage) {
    auto [isAlongDepth, width] = tile.fetches[operand];
    for (int64_t first = 0; first < tile.linesOf(operand) * tile.depth / width;
         first += tile.threads()) {
      ProductFrame::Piece piece =
          frame.pieceOf(tile, place, operand, code.add(code.thread(), code.integer(first)), width);
      // The part that changes from slab to slab is the same for all pieces.
      auto deeper = [&](Value source, Value depth) {
        return isAlongDepth ? code.address(source, half, depth)
                            : frame.addressOf(operand, source, depth);
      };
      Value isInside = code.less(piece.depth, code.sub(place.end, from));
      code.call("llvm.nvvm.cp.async.cg.shared.global.16.s",
                {placeOf(operand, stage, piece.line, piece.depth),
                 deeper(deeper(piece.source.address, piece.depth), from),
                 code.select(isInside, word(widestAccess), word(0))});
    }
  }

  /// For any layout.
  void copyElements(const ProductFrame::Place &place, size_t operand, Value from, Value stage) {
    constexpr int64_t loadsInFlight = 8;
    auto copy = [&](Value first) {
      SmallVector<std::pair<Value, Value>> loaded;
      for (int64_t i = 0; i < loadsInFlight; ++i) {
        ProductFrame::Piece piece = frame.pieceOf(
            tile, place, operand, code.add(first, code.integer(i * tile.threads())), 1);
        Value depth = code.add(from, piece.depth);
        Value safe = code.min(depth, code.sub(place.end, code.integer(1)));
        loaded.emplace_back(placeOf(operand, stage, piece.line, piece.depth),
                            code.select(code.less(depth, place.end),
                                        frame.load(operand, piece.source, safe),
                                        code.number(numberAttr(half, 0))));
      }
      for (auto [target, value] : loaded)
        code.store(target, half, value);
    };
    code.repeat(code.thread(), code.integer(tile.linesOf(operand) * tile.depth),
                code.integer(loadsInFlight * tile.threads()), copy);
  }

  /// Until all threads' requests have arrived, but for the latest few.
  void await(int64_t pending) {
    code.call("llvm.nvvm.cp.async.wait.group", word(pending));
    code.barrier();
  }

  StringRef layoutOf(size_t operand) const {
    return tile.fetches[operand].isAlongDepth == (operand == 0) ? "row" : "col";
  }

  /// The warp's fragments of the left operand, and then of the right.
  Values readFragments(Value stage, int64_t depth) {
    Type pair = half.isF16() ? Type(mlir::VectorType::get({2}, half)) : code.builder.getI32Type();
    Values fragments;
    for (size_t operand : {0, 1}) {
      for (int64_t i = 0; i < counts[operand]; ++i) {
        Value line =
            times(code.add(times(warps[operand], counts[operand]), code.integer(i)), fragmentSide);
        fragments.append(code.call(
            Twine("llvm.nvvm.wmma.m16n16k16.load.") + (operand == 0 ? "a." : "b.") +
                layoutOf(operand) + (half.isF16() ? ".stride.f16" : ".stride.bf16"),
            {placeOf(operand, stage, line, code.integer(depth)), word(tile.slabPitch(operand))},
            pair, registers));
      }
    }
    return fragments;
  }

  void addProducts(llvm::MutableArrayRef<Value> sums, ArrayRef<Value> fragments) {
    for (int64_t number = 0; number < counts[0] * counts[1]; ++number) {
      llvm::MutableArrayRef<Value> own = sums.slice(number * sumsPerFragment, sumsPerFragment);
      Values arguments(fragments.slice(number / counts[1] * registers, registers));
      llvm::append_range(arguments,
                         fragments.slice((counts[0] + number % counts[1]) * registers, registers));
      llvm::append_range(arguments, own);
      llvm::copy(code.call("llvm.nvvm.wmma.m16n16k16.mma." + layoutOf(0) + "." + layoutOf(1) +
                               (half.isF16() ? ".f32.f32" : ".bf16"),
                           arguments, frame.element, sumsPerFragment),
                 own.begin());
    }
  }

  /// The next fragments are read while these are multiplied, even if they are of the next slab.
  Values multiply(const ProductFrame::Place &place) {
    size_t count = counts[0] * counts[1] * sumsPerFragment;
    Values state(count, code.number(numberAttr(frame.element, 0)));
    state.append(readFragments(code.integer(0), 0));
    state.append({code.integer(0), code.integer(tile.stages - 1)});
    state = code.loop(place.from, place.end, tile.depth, state, [&](Value from, Values sums) {
      Value free = sums.pop_back_val();
      Value stage = sums.pop_back_val();
      Value after = code.add(stage, code.integer(1));
      after = code.select(code.equal(after, code.integer(tile.stages)), code.integer(0), after);
      Values fragments(ArrayRef(sums).drop_front(count));
      sums.truncate(count);
      request(place, code.add(from, code.integer((tile.stages - 1) * tile.depth)), free);
      for (int64_t depth = fragmentSide; depth <= tile.depth; depth += fragmentSide) {
        if (depth == tile.depth)
          await(tile.stages - 2);
        Values next = readFragments(depth == tile.depth ? after : stage, depth % tile.depth);
        addProducts(sums, std::exchange(fragments, next));
      }
      sums.append(fragments);
      sums.append({after, stage});
      return sums;
    });
    state.truncate(count);
    return state;
  }

  /// One row of each warp's fragments at a time.
  void finish(const ProductFrame::Place &place, Values sums) {
    int64_t pitch = tile.columns + 8;
    auto finishRow = [&](Value number, llvm::MutableArrayRef<Values> row, const Values &) {
      for (int64_t i = 0; i < counts[1]; ++i) {
        Value corner =
            code.add(code.add(times(warps[0], pitch), times(warps[1], counts[1])), code.integer(i));
        Values arguments = {code.address(shared, frame.element, times(corner, fragmentSide))};
        llvm::append_range(arguments, ArrayRef(row[0]).slice(i * sumsPerFragment, sumsPerFragment));
        arguments.push_back(word(pitch));
        code.call("llvm.nvvm.wmma.m16n16k16.store.d.row.stride.f32", arguments);
      }
      code.barrier();
      frame.finishRows(tile, place, shared, pitch, tile.down * fragmentSide, [&](Value line) {
        auto [warp, within] = code.divide(line, code.integer(fragmentSide));
        return code.add(times(code.add(times(warp, counts[0]), number), fragmentSide), within);
      });
      code.barrier();
      return Values();
    };
    code.forEachPart(counts[0], true, sums, {}, finishRow);
  }

  ThreadBuilder code;
  ProductFrame frame;
  const ProductTile &tile;
  Type half;
  /// By operand: a warp's fragments, and its place among the warps.
  std::array<int64_t, 2> counts;
  std::array<Value, 2> warps;
  /// Of a fragment of an operand.
  int64_t registers;
  Value shared;
};

} // namespace

void lowerHalfProduct(KernelOp kernel, const Variant &variant, const ProductTile &tile,
                      Operation *module) {
  HalfProduct(kernel, variant, tile, module).emit();
}

} // namespace oblea::gpu
