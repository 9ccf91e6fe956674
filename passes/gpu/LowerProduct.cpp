// A matrix product with its epilogue. A block takes a square of the result, and passes slabs of
// both operands through shared memory; each thread sums a few quads of rows by quads of columns in
// registers. The sums are those of the CPU: chains of multiply-adds over blocks, added in order.
#include "passes/gpu/KernelBody.h"
#include "passes/gpu/Lower.h"

namespace oblea::gpu {
namespace {

using namespace ir;

constexpr int64_t quad = 4;
constexpr int64_t threadsPerSide = 16;
/// A thread's quads lie this far apart, so that a warp reads shared memory without conflicts.
constexpr int64_t quadDistance = quad * threadsPerSide;
constexpr int64_t fetchesPerThread = 4;

/// The left operand, or the right one transposed: `extent` lines of the inner dimension.
struct Operand {
  Value pointer;
  Values batchStrides;
  Value lineStride;
  Value depthStride;
  Value extent;
  Value slab;
  /// The matrix of the stack that the block works on.
  Value matrix;
  /// What lies past the inner dimension. The product of the two, -0, changes no sum.
  double padding = 0;

  /// For each element that this thread fetches: its line, its depth and its place in the slab.
  Values lines = {};
  Values depths = {};
  Values places = {};
};

class Product {
public:
  Product(KernelOp kernel, const KernelStages &stages, const Variant &variant, Operation *module)
      : code(module, "product"), body(code, kernel, stages, variant), stages(stages),
        element(stages.product.getType()), side(variant.side), size(productTileSize(side)),
        slabDepth(fetchesPerThread * threadsPerBlock / size), slabPitch(size + quad),
        m(code.nextInteger()), n(code.nextInteger()), k(code.nextInteger()),
        blockDepth(code.nextInteger()) {
    for (size_t axis = 0; axis + 3 < stages.product.getShape().size(); ++axis)
      batch.push_back(code.nextInteger());
    for (auto [number, operand] : llvm::enumerate(operands)) {
      bool left = number == 0;
      operand.pointer = code.address(body.buffers[number], element, code.nextInteger());
      for (size_t axis = 0; axis < batch.size(); ++axis)
        operand.batchStrides.push_back(code.nextInteger());
      (left ? operand.lineStride : operand.depthStride) = code.nextInteger();
      (left ? operand.depthStride : operand.lineStride) = code.nextInteger();
      operand.extent = left ? m : n;
      operand.padding = left ? -0.0 : 0.0;
      operand.slab = code.sharedMemory(left ? "left" : "right",
                                       slabDepth * slabPitch * rt::byteSize(toDType(element)));
    }
  }

  void emit() {
    std::tie(down, across) = code.divide(code.thread(), code.integer(threadsPerSide));
    Values counts = {code.product(batch), code.divideUp(m, code.integer(size)),
                     code.divideUp(n, code.integer(size))};
    code.forEachBlock(code.product(counts), [&](Value tile) {
      Values at = code.unravel(tile, counts);
      Value row = code.mul(at[1], code.integer(size));
      Value column = code.mul(at[2], code.integer(size));
      aim(operands[0], at[0], row);
      aim(operands[1], at[0], column);
      Values sums =
          code.loop(code.integer(0), k, blockDepth, filled(-0.0), [&](Value from, Values sofar) {
            for (auto [sum, chain] :
                 llvm::zip(sofar, multiply(from, code.min(code.add(from, blockDepth), k))))
              sum = apply(MapKind::Add, sum, chain);
            return sofar;
          });
      emitEpilogue(sums, at[0], row, column);
    });
  }

private:
  Value apply(MapKind kind, Value a, Value b) { return code.apply(kind, element, element, {a, b}); }
  Values filled(double value) {
    return Values(side * side, code.number(numberAttr(element, value)));
  }

  /// Neighbouring threads fetch along whichever axis is contiguous.
  void aim(Operand &operand, Value matrix, Value firstLine) {
    Value start = operand.pointer;
    for (auto [position, stride] : llvm::zip(code.unravel(matrix, batch), operand.batchStrides))
      start = code.address(start, element, code.mul(position, stride));
    operand.matrix = start;
    Value alongDepth = code.equal(operand.depthStride, code.integer(1));
    for (int64_t i = 0; i < fetchesPerThread; ++i) {
      Value number = code.add(code.thread(), code.integer(i * threadsPerBlock));
      auto [slowLine, fastDepth] = code.divide(number, code.integer(slabDepth));
      auto [slowDepth, fastLine] = code.divide(number, code.integer(size));
      Value line = code.select(alongDepth, slowLine, fastLine);
      Value depth = code.select(alongDepth, fastDepth, slowDepth);
      // Lines past the edge repeat the last one, and their sums are never stored.
      Value source = code.min(code.add(firstLine, line), code.sub(operand.extent, code.integer(1)));
      operand.lines.push_back(code.address(start, element, code.mul(source, operand.lineStride)));
      operand.depths.push_back(depth);
      operand.places.push_back(code.address(
          operand.slab, element, code.add(code.mul(depth, code.integer(slabPitch)), line)));
    }
  }

  Values fetch(Value from, Value end) {
    Values values;
    for (Operand &operand : operands) {
      for (auto [line, offset] : llvm::zip(operand.lines, operand.depths)) {
        Value depth = code.add(from, offset);
        Value safe = code.min(depth, code.sub(end, code.integer(1)));
        Value value =
            code.load(code.address(line, element, code.mul(safe, operand.depthStride)), element);
        values.push_back(code.select(code.less(depth, end), value,
                                     code.number(numberAttr(element, operand.padding))));
      }
    }
    return values;
  }

  Values readSlab(const Operand &operand, Value depth, Value position) {
    Value start =
        code.add(code.mul(depth, code.integer(slabPitch)), code.mul(position, code.integer(quad)));
    Values values;
    for (int64_t piece = 0; piece < side / quad; ++piece)
      values.append(code.loadLanes(
          code.address(operand.slab, element, code.add(start, code.integer(piece * quadDistance))),
          element, quad));
    return values;
  }

  /// The chains over [from, end). The next slab is on its way while this one is multiplied.
  Values multiply(Value from, Value end) {
    bool sequential = isSequential(stages.product);
    size_t count = side * side;
    Values state = filled(sequential ? -0.0 : 0.0);
    state.append(fetch(from, end));
    state = code.loop(from, end, slabDepth, state, [&](Value depth, Values now) {
      code.barrier();
      for (auto [place, value] :
           llvm::zip(llvm::concat<Value>(operands[0].places, operands[1].places),
                     ArrayRef(now).drop_front(count)))
        code.store(place, element, value);
      code.barrier();
      Values next = fetch(code.add(depth, code.integer(slabDepth)), end);
      now.truncate(count);
      now = code.loop(code.integer(0), code.integer(slabDepth), 1, now, [&](Value p, Values sums) {
        Values left = readSlab(operands[0], p, down);
        Values right = readSlab(operands[1], p, across);
        for (auto [i, sum] : llvm::enumerate(sums)) {
          Value a = left[i / side];
          Value b = right[i % side];
          sum = sequential ? apply(MapKind::Add, sum, apply(MapKind::Mul, a, b))
                           : code.multiplyAdd(a, b, sum);
        }
        return sums;
      });
      now.append(next);
      return now;
    });
    state.truncate(count);
    return state;
  }

  /// One element once more, straight from memory, with the zeros of a gradient kept.
  Value chainedSum(Value row, Value column) {
    auto number = [&](double value) { return code.number(numberAttr(element, value)); };
    Chained sides = stages.product.getChained();
    std::array ignored = {number(chainsLeft(sides) ? 0 : NAN),
                          number(chainsRight(sides) ? 0 : NAN)};
    auto read = [&](const Operand &operand, Value line, Value depth) {
      Value last = code.sub(operand.extent, code.integer(1));
      Value position = code.add(code.mul(code.min(line, last), operand.lineStride),
                                code.mul(depth, operand.depthStride));
      return code.load(code.address(operand.matrix, element, position), element);
    };
    auto addProduct = [&](Value p, Values chain) {
      return Values{code.chainedMultiplyAdd(
          element, {read(operands[0], row, p), read(operands[1], column, p)}, ignored, chain[0])};
    };
    auto addBlock = [&](Value from, Values sum) {
      Value end = code.min(code.add(from, blockDepth), k);
      return Values{apply(MapKind::Add, sum[0], code.loop(from, end, 1, number(0), addProduct)[0])};
    };
    return code.loop(code.integer(0), k, blockDepth, number(-0.0), addBlock)[0];
  }

  /// A zero that met an infinity or a NaN has left a NaN, so only then is there anything to repair.
  Values repaired(Values sums, Value row, Value firstColumn) {
    if (stages.product.getChained() == Chained::None)
      return sums;
    auto again = [&] {
      return code.loop(code.integer(0), code.integer(quad), 1, sums, [&](Value i, Values now) {
        now.erase(now.begin());
        now.push_back(chainedSum(row, code.add(firstColumn, i)));
        return now;
      });
    };
    return code.choose(code.anyNan(sums), again, [&] { return sums; });
  }

  /// One quad of columns at a time. The sums rotate through the registers, so that the epilogue's
  /// code exists once.
  void emitEpilogue(const Values &sums, Value matrix, Value firstRow, Value firstColumn) {
    body.emitScalars(stages.invariant);
    auto offsetOf = [&](Value piece, Value position) {
      return code.add(code.mul(piece, code.integer(quadDistance)),
                      code.mul(position, code.integer(quad)));
    };
    code.loop(code.integer(0), code.integer(side * side / quad), 1, sums,
              [&](Value number, Values now) {
                auto [line, columnPiece] = code.divide(number, code.integer(side / quad));
                auto [rowPiece, within] = code.divide(line, code.integer(quad));
                Value row = code.add(firstRow, code.add(offsetOf(rowPiece, down), within));
                Value column = code.add(firstColumn, offsetOf(columnPiece, across));
                Strip strip{column, n};
                code.branch(code.both(code.less(row, m), body.isInside(strip, 0)), [&] {
                  body.enter(code.add(code.mul(matrix, m), row), 0, body.rank - 1);
                  body.emitScalars(stages.perRow.front());
                  strip.values[stages.product] =
                      repaired(Values(ArrayRef(now).take_front(quad)), row, column);
                  body.emitStrip(stages.passes.front(), strip);
                });
                std::rotate(now.begin(), now.begin() + quad, now.end());
                return now;
              });
  }

  ThreadBuilder code;
  KernelBody body;
  const KernelStages &stages;
  Type element;
  int64_t side;
  int64_t size;
  int64_t slabDepth;
  int64_t slabPitch;
  Value m;
  Value n;
  Value k;
  Value blockDepth;
  Values batch;
  std::array<Operand, 2> operands;
  /// The thread's place in the square.
  Value down;
  Value across;
};

} // namespace

void lowerProduct(KernelOp kernel, const Variant &variant, Operation *module) {
  KernelStages stages = stagesOf(kernel);
  Product(kernel, stages, variant, module).emit();
}

} // namespace oblea::gpu
