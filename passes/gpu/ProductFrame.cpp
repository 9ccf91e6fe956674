#include "passes/gpu/ProductFrame.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "passes/gpu/Lower.h"
#include "passes/plan/PlanAttributes.h"

namespace oblea::gpu {

using namespace ir;

ProductFrame::ProductFrame(ThreadBuilder &code, KernelOp kernel, const Variant &variant)
    : stages(kernel), body(code, kernel, variant), element(stages.product.getType()),
      factor(elementOf(kernel.getOperand(0))), m(code.nextInteger()), n(code.nextInteger()),
      k(code.nextInteger()), blockDepth(code.nextInteger()), code(code),
      partDepth(code.nextInteger()), parts(code.nextInteger()), partials(code.nextPointer()) {
  for (size_t axis = 0; axis + 3 < stages.product.getShape().size(); ++axis)
    batch.push_back(code.nextInteger());
  if (std::optional<ArrayRef<int64_t>> limits = stages.product.getLimits())
    shorten(*limits);
  for (auto [number, operand] : llvm::enumerate(operands)) {
    bool left = number == 0;
    operand.pointer = code.address(body.buffers[number], factor, code.nextInteger());
    for (size_t axis = 0; axis < batch.size(); ++axis)
      operand.batchStrides.push_back(code.nextInteger());
    (left ? operand.lineStride : operand.depthStride) = code.nextInteger();
    (left ? operand.depthStride : operand.lineStride) = code.nextInteger();
    operand.lines = left ? m : n;
    operand.fixed = describeFactor(stages.product, number);
  }
}

void ProductFrame::shorten(ArrayRef<int64_t> limits) {
  for (Value &extent : batch)
    extent = body.lengthOf(limits.consume_front(), extent);
  for (Value *extent : {&m, &n, &k})
    *extent = body.lengthOf(limits.consume_front(), *extent);
  // As `rt::productBlockDepth`.
  Value depth = code.max(k, code.integer(1));
  Value blocks = code.divideUp(depth, code.integer(rt::productBlockLimit));
  Value unit = code.integer(rt::productBlockUnit);
  blockDepth = code.min(depth, code.mul(code.divideUp(code.divideUp(depth, blocks), unit), unit));
  partDepth = code.select(code.equal(parts, code.integer(1)), depth, blockDepth);
  parts = code.divideUp(depth, partDepth);
}

void ProductFrame::aim(Value number) {
  matrix = number;
  Values at = code.unravel(number, batch);
  for (Operand &operand : operands) {
    operand.matrix = operand.pointer;
    for (auto [position, stride] : llvm::zip(at, operand.batchStrides))
      operand.matrix = code.address(operand.matrix, factor, code.mul(position, stride));
  }
}

void ProductFrame::forEachTile(const ProductTile &tile,
                               llvm::function_ref<void(const Place &)> visit) {
  Value down = code.divideUp(m, code.integer(tile.rows));
  Value across = code.divideUp(n, code.integer(tile.columns));
  Values counts = {parts, code.product(batch), code.mul(down, across)};
  code.forEachBlock(code.product(counts), [&](Value number) {
    Values at = code.unravel(number, counts);
    part = at[0];
    aim(at[1]);
    // The tiles go down bands of a few rows, so that those at work share their operands in cache.
    Value tallest = code.integer(8);
    auto [band, within] = code.divide(at[2], code.mul(tallest, across));
    Value top = code.mul(band, tallest);
    auto [column, row] = code.divide(within, code.min(tallest, code.sub(down, top)));
    Value from = code.mul(part, partDepth);
    visit({{code.mul(code.add(top, row), code.integer(tile.rows)),
            code.mul(column, code.integer(tile.columns))},
           from,
           code.min(code.add(from, partDepth), k)});
  });
}

ProductFrame::Piece ProductFrame::pieceOf(const ProductTile &tile, const Place &place,
                                          size_t operand, Value number, int64_t width) {
  bool isAlongDepth = tile.fetches[operand].isAlongDepth;
  auto [slow, fast] = code.divide(code.mul(number, code.integer(width)),
                                  code.integer(isAlongDepth ? tile.depth : tile.linesOf(operand)));
  Value line = isAlongDepth ? slow : fast;
  const Operand &own = operands[operand];
  Value source = code.min(code.add(place.first[operand], line),
                          code.sub(own.lines, code.integer(isAlongDepth ? 1 : width)));
  return {line, isAlongDepth ? fast : slow, lineOf(operand, source)};
}

Value ProductFrame::jumped(Type type, Value number, int64_t stride, ArrayRef<rt::Jump> jumps) {
  Type narrow = code.builder.getI32Type();
  auto constant = [&](Type of, int64_t value) { return code.number(fromSlot(of, value)); };
  number = code.convert(number, number.getType(), narrow);
  Value sum = code.mul(code.convert(number, narrow, type), constant(type, stride));
  for (auto [every, by] : jumps) {
    Value count =
        mlir::arith::DivUIOp::create(code.builder, code.location, number, constant(narrow, every));
    sum = code.add(sum, code.mul(code.convert(count, narrow, type), constant(type, by)));
  }
  return sum;
}

ProductFrame::Line ProductFrame::lineOf(size_t operand, Value number) {
  const Operand &own = operands[operand];
  const rt::MatrixOperand &fixed = own.fixed;
  bool isRow = operand == 0;
  Value offset = fixed.isStrided() ? code.mul(number, own.lineStride)
                                   : jumped(number.getType(), number,
                                            isRow ? fixed.rowStride : fixed.columnStride,
                                            isRow ? fixed.rowJumps : fixed.columnJumps);
  Line line{code.address(own.matrix, factor, offset)};
  Type narrow = code.builder.getI32Type();
  for (const rt::MatrixPad &pad : fixed.pads)
    line.coordinates.push_back(
        code.add(code.number(fromSlot(narrow, pad.offset)),
                 jumped(narrow, number, isRow ? pad.rowStride : pad.columnStride,
                        isRow ? pad.rowJumps : pad.columnJumps)));
  return line;
}

Value ProductFrame::load(size_t operand, const Line &line, Value depth) {
  const rt::MatrixOperand &fixed = operands[operand].fixed;
  if (fixed.isStrided())
    return code.load(addressOf(operand, line.address, depth), factor);
  bool isRow = operand == 1;
  Type narrow = code.builder.getI32Type();
  Value isShown;
  for (auto [pad, ofLine] : llvm::zip(fixed.pads, line.coordinates)) {
    Value coordinate =
        code.add(ofLine, jumped(narrow, depth, isRow ? pad.rowStride : pad.columnStride,
                                isRow ? pad.rowJumps : pad.columnJumps));
    isShown = code.both(isShown, mlir::arith::CmpIOp::create(
                                     code.builder, code.location, mlir::arith::CmpIPredicate::ult,
                                     coordinate, code.number(fromSlot(narrow, pad.extent))));
  }
  Value offset = jumped(depth.getType(), depth, isRow ? fixed.rowStride : fixed.columnStride,
                        isRow ? fixed.rowJumps : fixed.columnJumps);
  return code.load(code.address(line.address, factor, offset), factor, 0, isShown);
}

Value ProductFrame::addressOf(size_t operand, Value source, Value depth) {
  return code.address(source, factor, code.mul(depth, operands[operand].depthStride));
}

Value ProductFrame::isAligned(const ProductTile &tile) {
  Value all;
  for (auto [operand, fetch] : llvm::zip(operands, tile.fetches))
    if (fetch.width > 1)
      all = code.both(all, code.isAlignedFor(operand.matrix, factor, fetch.width));
  return all;
}

/// The rows of a part are padded to whole strips.
Value ProductFrame::partAt(Value number, Value row, Value column) {
  Value width = code.integer(body.width);
  Value line = code.add(code.mul(code.add(code.mul(number, code.product(batch)), matrix), m), row);
  return code.address(partials, element,
                      code.add(code.product({line, code.divideUp(n, width), width}), column));
}

void ProductFrame::finishRows(const ProductTile &tile, const Place &place, Value sums,
                              int64_t pitch, int64_t count,
                              llvm::function_ref<Value(Value)> rowOf) {
  body.emitInvariants(stages.invariant);
  int64_t step = tile.threads() * body.width;
  auto finishStrip = [&](Value position) {
    auto [line, offset] = code.divide(position, code.integer(tile.columns));
    Value row = code.add(place.first[0], rowOf(line));
    Value column = code.add(place.first[1], offset);
    code.branch(code.both(code.less(row, m), code.less(column, n)), [&] {
      Values lanes = code.loadLanes(
          code.address(sums, element, code.add(code.mul(line, code.integer(pitch)), offset)),
          element, body.width);
      code.branch(
          code.equal(parts, code.integer(1)), [&] { emitEpilogue(lanes, row, column); },
          [&] { code.storeLanes(partAt(part, row, column), element, lanes); });
    });
  };
  code.repeat(code.mul(code.thread(), code.integer(body.width)), code.integer(count * tile.columns),
              code.integer(step), finishStrip);
}

void ProductFrame::finishParts() {
  constexpr int64_t loadsInFlight = 8;
  body.emitInvariants(stages.invariant);
  Values counts = {code.product(batch), m, code.divideUp(n, code.integer(body.width))};
  // A single part has had its epilogue.
  Value count =
      code.select(code.equal(parts, code.integer(1)), code.integer(0), code.product(counts));
  code.forEachThread(count, [&](Value number) {
    Values at = code.unravel(number, counts);
    aim(at[0]);
    Value column = code.mul(at[2], code.integer(body.width));
    auto addParts = [&](Value first, Values sums) {
      auto numberOf = [&](int64_t i) { return code.add(first, code.integer(i)); };
      SmallVector<Values> loaded;
      for (int64_t i = 0; i < loadsInFlight; ++i)
        loaded.push_back(code.loadLanes(
            partAt(code.min(numberOf(i), code.sub(parts, code.integer(1))), at[1], column), element,
            body.width));
      for (int64_t i = 0; i < loadsInFlight; ++i)
        for (auto [sum, value] : llvm::zip(sums, loaded[i]))
          sum = code.select(code.less(numberOf(i), parts),
                            code.apply(MapKind::Add, element, element, {sum, value}), sum);
      return sums;
    };
    Values zeros(body.width, code.number(numberAttr(element, -0.0)));
    emitEpilogue(code.loop(code.integer(0), parts, loadsInFlight, zeros, addParts), at[1], column);
  });
}

/// One element once more, straight from memory, with the zeros of a gradient kept.
Value ProductFrame::chainedSum(Value row, Value column) {
  auto number = [&](double value) { return code.number(numberAttr(element, value)); };
  Chained sides = stages.product.getChained();
  std::array ignored = {number(chainsLeft(sides) ? 0 : NAN), number(chainsRight(sides) ? 0 : NAN)};
  auto read = [&](size_t side, Value line, Value depth) {
    Value last = code.sub(operands[side].lines, code.integer(1));
    return code.convert(load(side, lineOf(side, code.min(line, last)), depth), factor, element);
  };
  auto addProduct = [&](Value p, Values chain) {
    return Values{
        code.chainedMultiplyAdd(element, {read(0, row, p), read(1, column, p)}, ignored, chain[0])};
  };
  auto addBlock = [&](Value from, Values sum) {
    Value end = code.min(code.add(from, blockDepth), k);
    Value chain = code.loop(from, end, 1, number(0), addProduct)[0];
    return Values{code.apply(MapKind::Add, element, element, {sum[0], chain})};
  };
  return code.loop(code.integer(0), k, blockDepth, number(-0.0), addBlock)[0];
}

/// A zero that met an infinity or a NaN has left a NaN, so only then is there anything to repair.
Values ProductFrame::repaired(const Values &sums, Value row, Value firstColumn) {
  if (stages.product.getChained() == Chained::None)
    return sums;
  auto again = [&] {
    Values lanes = sums;
    code.forEachPart(body.width, true, lanes, {},
                     [&](Value i, llvm::MutableArrayRef<Values> lane, const Values &) {
                       lane[0] = code.choose(
                           code.anyNan(lane[0]),
                           [&] { return Values{chainedSum(row, code.add(firstColumn, i))}; },
                           [&] { return lane[0]; });
                       return Values();
                     });
    return lanes;
  };
  return code.choose(code.anyNan(sums), again, [&] { return sums; });
}

void ProductFrame::emitEpilogue(const Values &sums, Value row, Value column) {
  Row own = body.rowAt({}, code.add(code.mul(matrix, m), row));
  body.emitScalars(own, stages.perRow.front(), code.number(code.builder.getBoolAttr(true)));
  Strip strip{&own, column, code.integer(1), n};
  strip.values[stages.product] = repaired(sums, row, column);
  body.emitStrip(stages.passes.front(), strip);
}

void lowerProductParts(KernelOp kernel, const Variant &variant, Operation *module) {
  ThreadBuilder code(module, entryName(kernel, "parts"));
  ProductFrame(code, kernel, variant).finishParts();
}

} // namespace oblea::gpu
