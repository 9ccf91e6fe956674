#include "runtime/numeric/SmallSystems.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace oblea::rt::numeric {
namespace {

template <int N> using Line = std::array<double, N>;

template <int N> void lu(Matrices matrices) {
  // Each row ends in its number.
  std::array<Line<N + 1>, N> a;
  matrices[0].withElements([&](auto elements) {
    for (int row = 0; row < N; ++row)
      for (int column = 0; column <= N; ++column)
        a[row][column] = column < N ? elements.get(row * N + column) : row;
  });
  double sign = 1;
#pragma clang loop unroll(full)
  for (int step = 0; step < N; ++step) {
    int best = step;
    for (int row = step + 1; row < N; ++row)
      best = std::abs(a[row][step]) > std::abs(a[best][step]) ? row : best;
    std::swap(a[step], a[best]);
    sign = best == step ? sign : -sign;
    for (int row = step + 1; row < N; ++row) {
      double factor = a[row][step] /= a[step][step] == 0 ? 1 : a[step][step];
      for (int column = step + 1; column < N; ++column)
        a[row][column] -= factor * a[step][column];
    }
  }
  matrices[1].withElements([&](auto elements) {
    for (int row = 0; row < N; ++row)
      for (int column = 0; column < N + 2; ++column)
        elements.set(row * (N + 2) + column, column <= N ? a[row][column] : sign);
  });
}

/// A column of zeros stays one whatever the factors hold, because it may be a gradient that is
/// masked.
template <int N, bool IsTransposed> void solve(Matrices matrices) {
  std::array<Line<N>, N> a;
  std::array<int, N> order;
  matrices[0].withElements([&](auto elements) {
    for (int row = 0; row < N; ++row) {
      for (int column = 0; column < N; ++column)
        (IsTransposed ? a[column][row] : a[row][column]) = elements.get(row * (N + 2) + column);
      // The plan may run on what a failed check has left.
      double place = elements.get(row * (N + 2) + N);
      order[row] = place >= 0 && place < N ? static_cast<int>(place) : row;
    }
  });
  const Matrix &sides = matrices[1];
  for (int64_t side = 0; side < sides.columns; ++side) {
    Line<N> x;
    sides.withElements([&](auto elements) {
      for (int row = 0; row < N; ++row)
        x[row] = elements.get((IsTransposed ? row : order[row]) * sides.pitch + side);
    });
    bool isZero = std::ranges::count(x, 0.0) == N;
    for (int row = 0; row < N; ++row) {
      for (int column = 0; column < row; ++column)
        x[row] -= a[row][column] * x[column];
      x[row] /= IsTransposed ? a[row][row] : 1;
    }
    for (int row = N - 1; row >= 0; --row) {
      for (int column = row + 1; column < N; ++column)
        x[row] -= a[row][column] * x[column];
      x[row] /= IsTransposed ? 1 : a[row][row];
    }
    matrices[2].withElements([&](auto elements) {
      for (int row = 0; row < N; ++row)
        elements.set((IsTransposed ? order[row] : row) * sides.pitch + side, isZero ? 0 : x[row]);
    });
  }
}

template <int... N> constexpr auto tabulate(std::integer_sequence<int, N...>) {
  return std::array{Factorizations{
      .lu = lu<N + 1>, .luSolve = solve<N + 1, false>, .luSolveTransposed = solve<N + 1, true>}...};
}

constexpr auto byOrder = tabulate(std::make_integer_sequence<int, 8>());

} // namespace

const Factorizations *smallFactorizations(int64_t order) {
  return order >= 1 && order <= std::ssize(byOrder) ? &byOrder[order - 1] : nullptr;
}

} // namespace oblea::rt::numeric
