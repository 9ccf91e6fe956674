// The numbers by which a kernel's domain is cut into tiles. They decide the order of sums.
//
// The planner works them out from the shape. A kernel that stops at some lengths works them out
// itself, by the same formulas, and so adds as it would on a tensor of those lengths.
#pragma once

#include "passes/gpu/Mapping.h"

namespace oblea::gpu {

/// The operations of `LoopBuilder` that the formulas use, on numbers that are known.
struct KnownNumbers {
  static int64_t integer(int64_t value) { return value; }
  static int64_t mul(int64_t left, int64_t right) { return left * right; }
  static int64_t min(int64_t left, int64_t right) { return std::min(left, right); }
  static int64_t max(int64_t left, int64_t right) { return std::max(left, right); }
  static bool less(int64_t left, int64_t right) { return left < right; }
  static int64_t select(bool condition, int64_t yes, int64_t no) { return condition ? yes : no; }
  static int64_t divideUp(int64_t left, int64_t right) { return rt::divideUp(left, right); }
  static std::pair<int64_t, int64_t> divide(int64_t left, int64_t right) {
    return {left / right, left % right};
  }
};

/// Of a row, in one thread.
constexpr int64_t mostColumns = 16;
constexpr int64_t longestWholeRow = 8192;
/// A longer row, unless it is whole strips, is reduced with `Lanes::Spread`.
constexpr int64_t longestAdjacentRow = 512;
/// Enough to fill the largest GPUs, and few enough to be quickly combined.
constexpr int64_t mostPartials = 1024;
constexpr int64_t fewestRowsPerTeam = 4;

template <typename Number> struct Domain {
  Number groups;
  Number rows;
  Number columns;
};

template <typename Number> struct Tiles {
  /// The threads of a team, and the teams that work in a block.
  Number team;
  Number teams;
  Number rowsPerTile;
  Number rowTiles;
  Number columnTiles;
  /// The blocks among which the tiles are shared out.
  Number blocks;
};

/// `Code` is `KnownNumbers` or a `LoopBuilder`.
template <typename Code, typename Number> class TileFormulas {
public:
  explicit TileFormulas(Code &code) : code(code) {}

  /// A team has at least four threads, which fill two sectors of memory with float32.
  Number teamFor(Number columns, int64_t width, int64_t perThread, int64_t most) {
    return code.max(powerOfTwoAbove(divideUp(columns, perThread), most),
                    powerOfTwoAbove(divideUp(columns, width), 4));
  }

  Number reducingTeam(Number columns, int64_t width) {
    return code.select(code.less(code.integer(longestWholeRow), columns),
                       code.integer(threadsPerBlock),
                       teamFor(columns, width, mostColumns, longestWholeRow / mostColumns));
  }

  /// Sums start in a tile, so they have one even without rows or columns.
  Tiles<Number> tilesOf(const Domain<Number> &domain, Number team, const Share &share,
                        const KernelStages &stages) {
    Number threads = code.max(team, code.integer(threadsPerBlock));
    Number teams = code.divide(threads, team).first;
    Number columnTiles =
        atLeastOne(code.divideUp(domain.columns, times(team, share.width * share.strips)));
    Number others = code.mul(domain.groups, columnTiles);
    Number rowsPerTile = times(teams, share.rows);
    Number rows = domain.rows;
    if (folds(stages)) {
      rowsPerTile = rows;
    } else if (combinesRows(stages)) {
      Number tiles = code.divide(code.integer(mostPartials * threadsPerBlock), threads).first;
      Number wanted = atLeastOne(code.divide(tiles, atLeastOne(others)).first);
      rows = atLeastOne(rows);
      rowsPerTile = code.mul(teams, code.max(code.divideUp(rows, code.mul(teams, wanted)),
                                             code.integer(fewestRowsPerTeam)));
    }
    Number rowTiles = code.divideUp(rows, rowsPerTile);
    Number blocks = code.mul(others, rowTiles);
    if (!stages.totals.empty())
      blocks = code.min(blocks, code.integer(2 * mostPartials));
    return {team, teams, rowsPerTile, rowTiles, columnTiles, blocks};
  }

  /// The threads that combine the parts of one result.
  Number sharersOf(Number parts, Number results) {
    return code.min(powerOfTwoAbove(divideUp(parts, 8), threadsPerBlock),
                    code.select(code.less(results, code.integer(2)), code.integer(threadsPerBlock),
                                code.integer(64)));
  }

private:
  Number times(Number value, int64_t factor) { return code.mul(value, code.integer(factor)); }
  Number divideUp(Number value, int64_t by) { return code.divideUp(value, code.integer(by)); }
  Number atLeastOne(Number value) { return code.max(value, code.integer(1)); }

  Number powerOfTwoAbove(Number count, int64_t most) {
    Number power = code.integer(1);
    for (int64_t lower = 1; lower < most; lower *= 2)
      power = code.select(code.less(code.integer(lower), count), code.integer(2 * lower), power);
    return power;
  }

  Code &code;
};

inline TileFormulas<const KnownNumbers, int64_t> knownFormulas() {
  static const KnownNumbers numbers;
  return TileFormulas<const KnownNumbers, int64_t>(numbers);
}

using ThreadFormulas = TileFormulas<LoopBuilder, Value>;

struct Mapping {
  Share share;
  Domain<int64_t> domain;
  Tiles<int64_t> tiles;
  /// For any lengths: enough blocks, and the most sums of columns that tiles hand on.
  int64_t blocks = 1;
  int64_t columnParts = 0;
};

Mapping mapKernel(ir::KernelOp kernel);

} // namespace oblea::gpu
