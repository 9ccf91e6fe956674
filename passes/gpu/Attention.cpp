// The routines `attend` and `attendBack`, which never store a score.
//
// A block owns some rows of one side, and the other side's rows pass through shared memory a tile
// at a time. Eight threads share each row. They compute its scores against the tile, exchange the
// weights through shared memory, and add the weighted rows of the tile to their columns of the
// result. Going forwards, the sums are rescaled whenever a larger score turns up. Going backwards,
// one launch owns the queries and one the keys, so nothing is added from two blocks.
#include "passes/gpu/Routines.h"

namespace oblea::gpu {
namespace {

using ir::MapKind;

enum class Role : uint8_t { Forward, ByQueries, ByKeys };

constexpr int64_t threads = 128;
constexpr int64_t threadsPerRow = 8;
constexpr int64_t tileRows = 32;
/// The floats of one access. A shared row is one longer, so that rows start in different banks.
constexpr int64_t quad = 4;

/// What a kernel's code depends on.
struct Form {
  Role role;
  int64_t width;
  bool isCausal;

  int64_t rowsPerThread() const { return width <= 64 ? 4 : 2; }
  int64_t ownRows() const { return threads / threadsPerRow * rowsPerThread(); }
  int64_t ownTiles() const { return role == Role::Forward ? 1 : 2; }
  int64_t results() const { return role == Role::ByKeys ? 2 : 1; }
  int64_t sharedFloats() const {
    return (ownTiles() * ownRows() + 2 * tileRows) * (width + quad) +
           results() * ownRows() * (tileRows + quad);
  }
};

/// Rows of floats, in either kind of memory.
struct Rows {
  Value start;
  int64_t pitch = 0;
};

/// `attend`: the routine's buffers, and the numbers of items, queries and keys.
class Attention {
public:
  Attention(Form form, Type element, Operation *module)
      : form(form), real(element), code(module, "attend", threads) {}

  void emit() {
    Values buffers;
    while (buffers.size() < (form.role == Role::Forward ? 5 : 7))
      buffers.push_back(code.nextPointer());
    Value items = code.nextInteger();
    queries = code.nextInteger();
    keys = code.nextInteger();
    std::tie(firstRow, lane) = code.divide(code.thread(), code.integer(threadsPerRow));
    firstRow = code.mul(firstRow, code.integer(form.rowsPerThread()));
    divideSharedMemory();
    Value parts = code.divideUp(ownLength(), code.integer(form.ownRows()));
    code.forEachBlock(code.mul(items, parts), [&](Value block) {
      auto [item, part] = code.divide(block, parts);
      ownBegin = code.mul(part, code.integer(form.ownRows()));
      emitBlock(buffers, item);
    });
  }

private:
  bool ownsKeys() const { return form.role == Role::ByKeys; }
  Value ownLength() const { return ownsKeys() ? keys : queries; }
  Value otherLength() const { return ownsKeys() ? queries : keys; }
  int64_t sumsPerRow() const { return form.width / threadsPerRow; }

  Value number(double value) { return code.number(ir::numberAttr(real, value)); }
  Value apply(MapKind kind, mlir::ValueRange inputs) {
    return code.apply(kind, real, real, inputs);
  }
  Value equals(Value left, Value right) {
    return code.apply(MapKind::Eq, real, code.builder.getI1Type(), {left, right});
  }
  /// A gradient or a weight of zero gives zero, whatever it meets.
  Value scale(Value chained, Value other) {
    return code.select(equals(chained, number(0)), chained, apply(MapKind::Mul, {chained, other}));
  }
  Value plus(Value index, int64_t more) { return code.add(index, code.integer(more)); }
  Value at(const Rows &rows, Value row, Value column) {
    return code.address(rows.start, real,
                        code.add(code.mul(row, code.integer(rows.pitch)), column));
  }
  Values quadAt(const Rows &rows, Value row, Value column) {
    return code.loadLanes(at(rows, row, column), real, quad);
  }
  /// Where this thread's sums from `first` on belong in a row.
  Value columnOf(int64_t first) {
    return plus(code.mul(lane, code.integer(quad)), first * threadsPerRow);
  }
  Value acrossRow(MapKind kind, Value value) {
    for (int64_t distance = threadsPerRow / 2; distance > 0; distance /= 2)
      value = apply(kind, {value, code.exchange(value, distance)});
    return value;
  }

  void divideSharedMemory() {
    Value next = code.sharedMemory("tiles", 0);
    auto take = [&](int64_t rows, int64_t columns) {
      Rows taken{next, columns + quad};
      next = code.address(next, real, code.integer(rows * taken.pitch));
      return taken;
    };
    for (int64_t i = 0; i < form.ownTiles(); ++i)
      own.push_back(take(form.ownRows(), form.width));
    other = {take(tileRows, form.width), take(tileRows, form.width)};
    for (int64_t i = 0; i < form.results(); ++i)
      weights.push_back(take(form.ownRows(), tileRows));
  }

  /// Rows past the end repeat the last one, and get no weight.
  void fetch(const Rows &tile, int64_t count, const Rows &source, Value begin, Value length) {
    SmallVector<std::pair<Value, Value>> places;
    for (int64_t first = 0; first < count * form.width; first += threads * quad)
      places.push_back(code.divide(plus(code.mul(code.thread(), code.integer(quad)), first),
                                   code.integer(form.width)));
    auto read = [&](bool isAligned) {
      Values values;
      for (auto [row, column] : places) {
        Value from = at(source, code.min(code.add(begin, row), plus(length, -1)), column);
        if (isAligned)
          values.append(code.loadLanes(from, real, quad));
        for (int64_t i = 0; !isAligned && i < quad; ++i)
          values.push_back(code.load(code.address(from, real, code.integer(i)), real));
      }
      return values;
    };
    Values values = code.choose(
        code.isAlignedFor(source.start, real, quad), [&] { return read(true); },
        [&] { return read(false); });
    for (auto [i, place] : llvm::enumerate(places))
      code.storeLanes(at(tile, place.first, place.second), real,
                      ArrayRef(values).slice(i * quad, quad));
  }

  using MultiplyAdd = llvm::function_ref<Value(Value, Value, Value)>;
  /// A loop of multiply-adds, in which the zeros of a chained factor add nothing. That takes a test
  /// for each only if the item has an infinity or a NaN, and else has the same bits.
  Values addProducts(int64_t depth, ArrayRef<Value> sums, std::array<bool, 2> isChained,
                     llvm::function_ref<Values(Value, Values, MultiplyAdd)> step) {
    auto loop = [&](MultiplyAdd multiplyAdd) {
      return code.loop(
          code.integer(0), code.integer(depth), quad, sums,
          [&](Value from, Values now) { return step(from, std::move(now), multiplyAdd); });
    };
    auto plainly = [&] {
      return loop([&](Value a, Value b, Value sum) { return code.multiplyAdd(a, b, sum); });
    };
    auto carefully = [&] {
      std::array ignored = {number(isChained[0] ? 0 : NAN), number(isChained[1] ? 0 : NAN)};
      return loop([&](Value a, Value b, Value sum) {
        return code.chainedMultiplyAdd(real, {a, b}, ignored, sum);
      });
    };
    return isChained[0] || isChained[1] ? code.choose(isFinite, plainly, carefully) : plainly();
  }

  /// Of each of this thread's rows with `quad` rows of the tile.
  Values dotProducts(size_t pair, std::array<bool, 2> isChained) {
    auto step = [&](Value column, Values sums, MultiplyAdd multiplyAdd) {
      std::array<Values, quad> theirs;
      for (int64_t j = 0; j < quad; ++j)
        theirs[j] = quadAt(other[pair], plus(lane, j * threadsPerRow), column);
      for (int64_t row = 0; row < form.rowsPerThread(); ++row) {
        Values mine = quadAt(own[pair], plus(firstRow, row), column);
        for (int64_t j = 0; j < quad; ++j)
          for (auto [a, b] : llvm::zip(mine, theirs[j]))
            sums[row * quad + j] = multiplyAdd(a, b, sums[row * quad + j]);
      }
      return sums;
    };
    return addProducts(form.width, Values(form.rowsPerThread() * quad, number(0)), isChained, step);
  }

  Values addWeighted(ArrayRef<Value> before, const Rows &factors, const Rows &tile,
                     bool isTileChained) {
    auto step = [&](Value from, Values sums, MultiplyAdd multiplyAdd) {
      SmallVector<Values> byRow;
      for (int64_t row = 0; row < form.rowsPerThread(); ++row)
        byRow.push_back(quadAt(factors, plus(firstRow, row), from));
      for (int64_t j = 0; j < quad; ++j) {
        Values line;
        while (std::ssize(line) < sumsPerRow())
          line.append(quadAt(tile, plus(from, j), columnOf(std::ssize(line))));
        for (auto [i, sum] : llvm::enumerate(sums))
          sum = multiplyAdd(byRow[i / line.size()][j], line[i % line.size()], sum);
      }
      return sums;
    };
    return addProducts(tileRows, before, {true, isTileChained}, step);
  }

  /// One of this thread's scores.
  struct Pair {
    Value row;
    Value column;
    Value query;
    Value isSeen;
  };

  Pair pairOf(size_t score, Value tileBegin) {
    Value row = plus(firstRow, static_cast<int64_t>(score) / quad);
    Value column = plus(lane, static_cast<int64_t>(score) % quad * threadsPerRow);
    Value query = code.add(ownBegin, row);
    Value key = code.add(tileBegin, column);
    Value isSeen = code.less(key, otherLength());
    if (ownsKeys())
      std::swap(query, key);
    if (form.isCausal)
      isSeen = code.both(isSeen, code.negate(code.less(query, key)));
    return {row, column, code.min(query, plus(queries, -1)), isSeen};
  }

  Value shiftFor(Value top) { return code.select(equals(top, number(-INFINITY)), number(0), top); }

  /// The state is the sums, and then each row's largest score and this thread's part of its total.
  Values forwardTile(Value begin, Values state) {
    Values scores = dotProducts(0, {false, false});
    size_t count = form.rowsPerThread() * sumsPerRow();
    for (int64_t row = 0; row < form.rowsPerThread(); ++row) {
      Value &top = state[count + 2 * row];
      Value &total = state[count + 2 * row + 1];
      Value earlierTop = top;
      for (int64_t i = row * quad; i < (row + 1) * quad; ++i) {
        scores[i] = code.select(pairOf(i, begin).isSeen, scores[i], number(-INFINITY));
        top = apply(MapKind::Max, {top, scores[i]});
      }
      top = acrossRow(MapKind::Max, top);
      auto weightOf = [&](Value score) {
        return apply(MapKind::Exp, apply(MapKind::Sub, {score, shiftFor(top)}));
      };
      Value kept = weightOf(earlierTop);
      total = scale(kept, total);
      for (int64_t i = row * sumsPerRow(); i < (row + 1) * sumsPerRow(); ++i)
        state[i] = scale(kept, state[i]);
      for (int64_t i = row * quad; i < (row + 1) * quad; ++i) {
        Pair pair = pairOf(i, begin);
        Value weight = weightOf(scores[i]);
        total = apply(MapKind::Add, {total, weight});
        code.store(at(weights[0], pair.row, pair.column), real, weight);
      }
    }
    code.barrier();
    llvm::copy(addWeighted(ArrayRef(state).take_front(count), weights[0], other[1], false),
               state.begin());
    return state;
  }

  /// The state is the sums of each result.
  Values backwardTile(Value begin, ArrayRef<Value> sums, const Rows &statistics) {
    Values scores = dotProducts(0, {false, false});
    Values byWeights = dotProducts(1, {!ownsKeys(), ownsKeys()});
    for (auto [i, score] : llvm::enumerate(scores)) {
      Pair pair = pairOf(i, begin);
      Values known = quadAt(statistics, pair.query, code.integer(0));
      Value weight = apply(MapKind::Exp, apply(MapKind::Sub, {score, known[0]}));
      weight = code.select(pair.isSeen, apply(MapKind::Mul, {weight, known[1]}), number(0));
      Value byScore = scale(apply(MapKind::Sub, {byWeights[i], known[2]}), weight);
      code.store(at(weights[0], pair.row, pair.column), real,
                 code.select(equals(weight, number(0)), weight, byScore));
      if (ownsKeys())
        code.store(at(weights[1], pair.row, pair.column), real, weight);
    }
    code.barrier();
    size_t count = sums.size() / form.results();
    Values next = addWeighted(sums.take_front(count), weights[0], other[0], false);
    if (ownsKeys())
      next.append(addWeighted(sums.drop_front(count), weights[1], other[1], true));
    return next;
  }

  void ifRowExists(int64_t row, llvm::function_ref<void(Value)> store) {
    Value position = plus(code.add(ownBegin, firstRow), row);
    code.branch(code.less(position, ownLength()), [&] { store(position); });
  }

  void storeSums(const Rows &result, ArrayRef<Value> sums) {
    for (int64_t row = 0; row < form.rowsPerThread(); ++row)
      ifRowExists(row, [&](Value position) {
        for (int64_t i = 0; i < sumsPerRow(); i += quad)
          code.storeLanes(at(result, position, columnOf(i)), real,
                          sums.slice(row * sumsPerRow() + i, quad));
      });
  }

  void finishForward(const Rows &result, Values state) {
    size_t count = form.rowsPerThread() * sumsPerRow();
    for (int64_t row = 0; row < form.rowsPerThread(); ++row) {
      Value total = acrossRow(MapKind::Add, state[count + 2 * row + 1]);
      if (form.isCausal)
        total = code.select(equals(total, number(0)), number(1), total);
      Value share = apply(MapKind::Div, {number(1), total});
      for (int64_t i = row * sumsPerRow(); i < (row + 1) * sumsPerRow(); ++i)
        state[i] = apply(MapKind::Mul, {state[i], share});
      Values statistics = {shiftFor(state[count + 2 * row]), share, number(0), number(0)};
      code.branch(code.equal(lane, code.integer(0)), [&] {
        ifRowExists(row, [&](Value position) {
          code.storeLanes(at(result, position, code.integer(form.width)), real, statistics);
        });
      });
    }
    storeSums(result, state);
  }

  void emitBlock(ArrayRef<Value> buffers, Value item) {
    auto matrix = [&](size_t buffer, Value length, int64_t pitch) {
      return Rows{at({buffers[buffer], pitch}, code.mul(item, length), code.integer(0)), pitch};
    };
    isFinite = equals(code.load(code.address(buffers[3], real, item), real), number(0));
    SmallVector<Rows, 2> mine = {matrix(0, queries, form.width)};
    SmallVector<Rows, 2> theirs = {matrix(1, keys, form.width), matrix(2, keys, form.width)};
    if (form.role != Role::Forward)
      mine.push_back(matrix(4, queries, form.width));
    if (ownsKeys())
      std::swap(mine, theirs);
    for (auto [tile, source] : llvm::zip_equal(own, mine))
      fetch(tile, form.ownRows(), source, ownBegin, ownLength());

    Values state(form.results() * form.rowsPerThread() * sumsPerRow(), number(0));
    for (int64_t row = 0; form.role == Role::Forward && row < form.rowsPerThread(); ++row)
      state.append({number(-INFINITY), number(0)});
    Value first = form.isCausal && ownsKeys() ? ownBegin : code.integer(0);
    Value end = form.isCausal && !ownsKeys() ? code.min(keys, plus(ownBegin, form.ownRows()))
                                             : otherLength();
    state = code.loop(first, end, tileRows, state, [&](Value begin, const Values &now) {
      code.barrier();
      for (auto [tile, source] : llvm::zip_equal(other, theirs))
        fetch(tile, tileRows, source, begin, otherLength());
      code.barrier();
      return form.role == Role::Forward ? forwardTile(begin, now)
                                        : backwardTile(begin, now, matrix(5, queries, quad));
    });
    if (form.role == Role::Forward)
      return finishForward(matrix(4, queries, form.width + quad), state);

    Rows result = matrix(6, code.add(queries, code.add(keys, keys)), form.width);
    size_t count = state.size() / form.results();
    for (int64_t i = 0; i < form.results(); ++i) {
      if (ownsKeys())
        result.start = at(result, i == 0 ? queries : keys, code.integer(0));
      storeSums(result, ArrayRef(state).slice(i * count, count));
    }
  }

  Form form;
  Type real;
  ThreadBuilder code;
  Value queries;
  Value keys;
  /// This thread's first row among the block's, and its number among the threads of those rows.
  Value firstRow;
  Value lane;
  /// In shared memory. A side is the queries and their gradient, or the keys and the values.
  SmallVector<Rows, 2> own;
  SmallVector<Rows, 2> other;
  SmallVector<Rows, 2> weights;
  /// Of the current block.
  Value ownBegin;
  Value isFinite;
};

} // namespace

void addAttention(LaunchList &list, const rt::RoutineStep &step) {
  StringRef name = step.kind->name;
  int64_t queries = step.extents[0];
  int64_t keys = step.extents[2];
  Arguments arguments;
  for (size_t position = 0; position < list.bufferCount(); ++position)
    arguments.push_back(list.addressOf(position));
  append(arguments, {step.outer, queries, keys});
  auto launch = [&](Role role, int64_t length) {
    Form form{role, step.extents[1], name.ends_with("Causal")};
    Module module = list.compile(
        name + " " + Twine(static_cast<int>(role)) + " " + Twine(form.width), step.type,
        [&](Type element, Operation *into) { Attention(form, element, into).emit(); });
    list.launch(module, "attend", step.outer * rt::divideUp(length, form.ownRows()), threads,
                arguments)
        .sharedBytes = form.sharedFloats() * rt::byteSize(step.type);
  };
  bool isBack = name.starts_with("attendBack");
  launch(isBack ? Role::ByQueries : Role::Forward, queries);
  if (isBack)
    launch(Role::ByKeys, keys);
}

} // namespace oblea::gpu
