// A matrix product without tensor cores. A block passes slabs of both operands through shared
// memory, and each thread sums a few runs of rows by runs of columns in its registers. The sums are
// those of the CPU: chains of multiply-adds over blocks, which are added in order in shared memory.
#include "passes/gpu/Lower.h"
#include "passes/gpu/ProductFrame.h"

namespace oblea::gpu {
namespace {

using namespace ir;

class Product {
public:
  Product(KernelOp kernel, const Variant &variant, const ProductTile &tile, Operation *module)
      : code(module, entryName(kernel, "product"), tile.threads(), tile.blocksAtOnce),
        frame(code, kernel, variant), tile(tile), element(frame.element),
        threads{tile.down, tile.across}, counts{tile.rows / tile.down, tile.columns / tile.across},
        sums(code.sharedMemory("tile", 0)) {
    // Pairs of threads share their columns and alternate in their rows, which halves the time that
    // a warp takes to read shared memory.
    auto [pair, odd] = code.divide(code.thread(), code.integer(2));
    auto [slow, fast] = code.divide(pair, code.integer(tile.across));
    positions = {code.add(code.add(slow, slow), odd), fast};
  }

  void emit() {
    frame.forEachTile(tile, [&](const ProductFrame::Place &place) {
      aim(place);
      stash(fetch(place.from, place.end), place.from);
      code.barrier();
      // An inner length of 0 still has a block, whose chains are zeros.
      Value limit = atLeast(place.end, 1);
      code.loop(place.from, limit, frame.blockDepth, {}, [&](Value from, const Values &) {
        Value end = code.min(code.add(from, frame.blockDepth), place.end);
        keep(multiply(from, end, place.end), code.equal(from, place.from));
        return Values();
      });
      code.barrier();
      frame.finishRows(tile, place, sums, tile.columns, tile.rows, [](Value row) { return row; });
    });
  }

private:
  Value offset(Value pointer, Value index) { return code.address(pointer, element, index); }
  Value times(Value value, int64_t factor) { return code.mul(value, code.integer(factor)); }

  /// The slabs that start at this depth and at the next take turns.
  Value slabAt(size_t operand, Value depth) {
    Value stage = code.both(code.divide(depth, code.integer(tile.depth)).first, code.integer(1));
    int64_t start = tile.rows * tile.columns + (operand == 0 ? 0 : tile.slabSize(0));
    return offset(sums,
                  code.add(code.integer(start), times(stage, tile.slabSize(0) + tile.slabSize(1))));
  }

  void aim(const ProductFrame::Place &place) {
    for (size_t operand : {0, 1}) {
      int64_t width = tile.fetches[operand].width;
      for (int64_t first = 0; first < tile.linesOf(operand) * tile.depth / width;
           first += tile.threads())
        pieces.emplace_back(operand,
                            frame.pieceOf(tile, place, operand,
                                          code.add(code.thread(), code.integer(first)), width));
    }
    isAligned = frame.isAligned(tile);
  }

  /// The thread's pieces of the slabs that start at `from`.
  Values fetch(Value from, Value end) {
    auto whole = [&] {
      Values values;
      for (auto &[operand, piece] : pieces) {
        auto [isAlongDepth, width] = tile.fetches[operand];
        Value depth = code.add(from, piece.depth);
        if (!frame.operands[operand].fixed.isStrided()) {
          values.push_back(frame.load(operand, piece.source, depth));
          continue;
        }
        Value source = isAlongDepth ? code.address(piece.source.address, frame.factor, depth)
                                    : frame.addressOf(operand, piece.source.address, depth);
        values.append(width > 1 ? code.loadLanes(source, frame.factor, width)
                                : Values{code.load(source, frame.factor)});
      }
      return values;
    };
    Value isWhole = code.less(code.add(from, code.integer(tile.depth - 1)), end);
    return code.choose(code.both(isWhole, isAligned), whole,
                       [&] { return fetchWithCare(from, end); });
  }

  /// For an inner length of 0. Only a product with lengths can have that, and others have no
  /// registers to spare.
  Value atLeast(Value position, int64_t least) {
    return frame.stages.product.getLimits() ? code.max(position, code.integer(least)) : position;
  }

  /// Past the inner dimension lie -0 on the left and 0 on the right. Their product changes no sum.
  Values fetchWithCare(Value from, Value end) {
    Value last = atLeast(code.sub(end, code.integer(1)), 0);
    Values values;
    for (auto &[operand, piece] : pieces) {
      auto [isAlongDepth, width] = tile.fetches[operand];
      Value padding = code.number(numberAttr(frame.factor, operand == 0 ? -0.0 : 0.0));
      for (int64_t lane = 0; lane < width; ++lane) {
        Value depth = code.add(from, code.add(piece.depth, code.integer(isAlongDepth ? lane : 0)));
        ProductFrame::Line line = piece.source;
        line.address =
            code.address(line.address, frame.factor, code.integer(isAlongDepth ? 0 : lane));
        Value safe = code.min(depth, last);
        values.push_back(
            code.select(code.less(depth, end), frame.load(operand, line, safe), padding));
      }
    }
    return values;
  }

  /// In a slab, the lines of each depth are consecutive.
  void stash(ArrayRef<Value> values, Value from) {
    for (auto &[operand, piece] : pieces) {
      auto [isAlongDepth, width] = tile.fetches[operand];
      int64_t pitch = tile.slabPitch(operand);
      Value place = offset(slabAt(operand, from), code.add(times(piece.depth, pitch), piece.line));
      Values own = llvm::map_to_vector(values.take_front(width), [&](Value value) {
        return code.convert(value, frame.factor, element);
      });
      values = values.drop_front(width);
      if (!isAlongDepth && width > 1)
        code.storeLanes(place, element, own);
      else
        for (int64_t lane = 0; lane < width; ++lane)
          code.store(offset(place, code.integer(lane * pitch)), element, own[lane]);
    }
  }

  /// A thread's lines come in runs, between which lie those of the other threads.
  int64_t runOf(size_t operand) const { return std::min<int64_t>(counts[operand], 4); }
  Value lineOf(size_t operand, int64_t number) {
    int64_t run = runOf(operand);
    return code.add(times(positions[operand], run),
                    code.integer(number / run * run * threads[operand] + number % run));
  }

  Values readLines(size_t operand, Value start) {
    Values values;
    for (int64_t first = 0; first < counts[operand]; first += runOf(operand))
      values.append(code.loadLanes(offset(start, lineOf(operand, first)), element, runOf(operand)));
    return values;
  }

  /// The chains over [from, end). The next slab is on its way while this one is multiplied.
  Values multiply(Value from, Value end, Value last) {
    bool isFold = isSequential(frame.stages.product);
    auto apply = [&](MapKind kind, Value a, Value b) {
      return code.apply(kind, element, element, {a, b});
    };
    Values zeros(counts[0] * counts[1], code.number(numberAttr(element, isFold ? -0.0 : 0.0)));
    return code.loop(from, end, tile.depth, zeros, [&](Value depth, Values chains) {
      Value next = code.add(depth, code.integer(tile.depth));
      // After the last slab any will do, and the first is the likeliest to be whole.
      Values fetched = fetch(code.select(code.less(next, last), next, from), last);
      std::array slabs = {slabAt(0, depth), slabAt(1, depth)};
      for (int64_t p = 0; p < tile.depth; ++p) {
        Values left = readLines(0, offset(slabs[0], code.integer(p * tile.slabPitch(0))));
        Values right = readLines(1, offset(slabs[1], code.integer(p * tile.slabPitch(1))));
        for (auto [i, chain] : llvm::enumerate(chains)) {
          Value a = left[i / right.size()];
          Value b = right[i % right.size()];
          chain = isFold ? apply(MapKind::Add, chain, apply(MapKind::Mul, a, b))
                         : code.multiplyAdd(a, b, chain);
        }
      }
      stash(fetched, next);
      code.barrier();
      return chains;
    });
  }

  /// Adds a block's chains to the tile's sums.
  void keep(ArrayRef<Value> chains, Value isFirst) {
    int64_t run = runOf(1);
    auto write = [&](bool adds) {
      for (int64_t first = 0; first < std::ssize(chains); first += run) {
        Value place = offset(sums, code.add(times(lineOf(0, first / counts[1]), tile.columns),
                                            lineOf(1, first % counts[1])));
        Values own(chains.slice(first, run));
        for (auto [chain, sum] :
             llvm::zip(own, adds ? code.loadLanes(place, element, run) : Values()))
          chain = code.apply(MapKind::Add, element, element, {sum, chain});
        code.storeLanes(place, element, own);
      }
    };
    code.branch(isFirst, [&] { write(false); }, [&] { write(true); });
  }

  ThreadBuilder code;
  ProductFrame frame;
  const ProductTile &tile;
  Type element;
  /// By operand: the threads that share out its lines, the lines of each, and this thread's place.
  std::array<int64_t, 2> threads;
  std::array<int64_t, 2> counts;
  std::array<Value, 2> positions;
  /// In shared memory, before the slabs.
  Value sums;
  /// What this thread fetches for the current tile, and of which operand.
  SmallVector<std::pair<size_t, ProductFrame::Piece>> pieces;
  Value isAligned;
};

} // namespace

void lowerProduct(KernelOp kernel, const Variant &variant, const ProductTile &tile,
                  Operation *module) {
  Product(kernel, variant, tile, module).emit();
}

} // namespace oblea::gpu
