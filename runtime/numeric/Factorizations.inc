// The factorizations of Routines.h, by Eigen. Each copies its operands into Eigen's own aligned
// memory, because Eigen's order of summation depends on addresses.

namespace oblea::rt::numeric {
namespace {

using Dense = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using Eigen::Index;

constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

/// Visits in tiles, because one side is row-major and the other is not.
template <typename Visit> void forEachElement(Index rows, Index columns, Visit visit) {
  constexpr Index tile = 8;
  for (Index top = 0; top < rows; top += tile)
    for (Index column = 0; column < columns; ++column)
      for (Index row = top; row < std::min(rows, top + tile); ++row)
        visit(row, column);
}

Dense load(const Matrix &from, Index columns, Index spareRows = 0) {
  Dense loaded(from.rows + spareRows, columns);
  from.withElements([&](auto elements) {
    forEachElement(from.rows, columns, [&](Index row, Index column) {
      loaded(row, column) = elements.get(row * from.pitch + column);
    });
  });
  return loaded;
}

Dense load(const Matrix &from) { return load(from, from.columns); }

/// Of the first columns, which make a square.
Dense loadTransposed(const Matrix &from) {
  Dense loaded(from.rows, from.rows);
  from.withElements([&](auto elements) {
    for (Index row = 0; row < from.rows; ++row)
      for (Index column = 0; column < from.rows; ++column)
        loaded(column, row) = elements.get(row * from.pitch + column);
  });
  return loaded;
}

/// Fills `rows` rows from `top` on with `value(row, column)`.
template <typename Value> void fill(const Matrix &to, Index top, Index rows, Value value) {
  to.withElements([&](auto elements) {
    forEachElement(rows, to.columns, [&](Index row, Index column) {
      elements.set((top + row) * to.pitch + column, value(row, column));
    });
  });
}

/// Zeros fill the columns that `part` lacks.
void store(const Matrix &to, Index top, const Dense &part) {
  fill(to, top, part.rows(),
       [&](Index row, Index column) { return column < part.cols() ? part(row, column) : 0; });
}

void storeNans(const Matrix &to) {
  fill(to, 0, to.rows, [](Index, Index) { return notANumber; });
}

void cholesky(Matrices matrices) {
  Dense a = load(matrices[0]);
  bool exists = Eigen::LLT<Eigen::Ref<Dense>>(a).info() == Eigen::Success;
  fill(matrices[1], 0, a.rows(), [&](Index row, Index column) {
    return !exists ? -1 : row < column ? 0 : a(row, column);
  });
}

void lu(Matrices matrices) {
  // Swapping rows is slow where all columns start in the same few sets of the cache.
  Index n = matrices[0].rows;
  Dense padded = load(matrices[0], n, n % 32 == 0 ? 8 : 0);
  Eigen::Ref<Dense> a = padded.topRows(n);
  Eigen::PartialPivLU<Eigen::Ref<Dense>> factors(a);
  Eigen::PermutationMatrix<Eigen::Dynamic> order = factors.permutationP().inverse();
  auto sign = static_cast<double>(order.determinant());
  fill(matrices[1], 0, a.rows(), [&](Index row, Index column) {
    return column < a.cols() ? a(row, column) : column == a.cols() ? order.indices()[row] : sign;
  });
}

/// A column of zeros stays one whatever `a` holds, because it may be a gradient that is masked.
template <unsigned Mode> void substitute(Eigen::Ref<const Dense> a, Eigen::Ref<Dense> b) {
  auto isZero = [](auto column) { return (column.array() == 0).all(); };
  std::vector<Index> zeros;
  for (Index column = 0; column < b.cols(); ++column)
    if (isZero(b.col(column)))
      zeros.push_back(column);
  // Eigen's solver for matrices packs its operands, which a single column does not repay.
  if (b.cols() == 1)
    a.template triangularView<Mode>().solveInPlace(b.col(0));
  else
    a.template triangularView<Mode>().solveInPlace(b);
  for (Index column : zeros)
    b.col(column).setZero();
}

/// Leaves out the first rows of `b` while they are zero, as many of an identity's are. It stops at
/// a pivot that would turn a zero into a NaN.
template <unsigned Mode> void substituteForward(const Dense &a, Dense &b) {
  Index first = 0;
  while (first + 1 < b.rows() && b.cols() > 1 && std::isnormal(a(first, first)) &&
         (b.row(first).array() == 0).all())
    ++first;
  Index rest = b.rows() - first;
  substitute<Mode>(a.bottomRightCorner(rest, rest), b.bottomRows(rest));
}

template <bool IsTransposed> void luSolve(Matrices matrices) {
  const Matrix &packed = matrices[0];
  Dense factors = IsTransposed ? loadTransposed(packed) : load(packed, packed.rows);
  Dense b = load(matrices[1]);
  Dense x(b.rows(), b.cols());
  if (IsTransposed) {
    substituteForward<Eigen::Lower>(factors, b);
    substitute<Eigen::UnitUpper>(factors, b);
  }
  std::vector<Index> order(b.rows());
  packed.withElements([&](auto elements) {
    for (Index row = 0; row < b.rows(); ++row) {
      // The plan may run on what a failed check has left.
      double place = elements.get(row * packed.columns + packed.rows);
      order[row] =
          place >= 0 && place < static_cast<double>(b.rows()) ? static_cast<Index>(place) : row;
    }
  });
  for (Index column = 0; column < b.cols(); ++column)
    for (Index row = 0; row < b.rows(); ++row)
      x(IsTransposed ? order[row] : row, column) = b(IsTransposed ? row : order[row], column);
  if (!IsTransposed) {
    substituteForward<Eigen::UnitLower>(factors, x);
    substitute<Eigen::Upper>(factors, x);
  }
  store(matrices[2], 0, x);
}

/// In an order that does not depend on the addresses.
template <typename T> double dot(const Unaligned<T> *row, const double *x, Index count) {
  constexpr int lanes = 16;
  using Sums = Eigen::Array<double, lanes, 1>;
  Sums sums = Sums::Zero();
  Index column = 0;
  for (Eigen::Array<T, lanes, 1> part; column + lanes <= count; column += lanes) {
    std::memcpy(part.data(), row + column, sizeof(part));
    sums += part.template cast<double>() * Eigen::Map<const Sums>(x + column);
  }
  double total = sums.sum();
  for (; column < count; ++column)
    total += T{row[column]} * x[column];
  return total;
}

/// Reads `a` where it is, since for one column a copy would cost many times the arithmetic.
template <unsigned Mode, typename T> void substituteOne(const Matrix &a, Dense &b) {
  if ((b.array() == 0).all()) {
    b.setZero();
    return;
  }
  for (Index step = 0; step < a.rows; ++step) {
    Index row = Mode == Eigen::Lower ? step : a.rows - 1 - step;
    Index first = Mode == Eigen::Lower ? 0 : row + 1;
    const auto *own = reinterpret_cast<const Unaligned<T> *>(a.data) + row * a.pitch;
    b(row) = (b(row) - dot(own + first, b.data() + first, step)) / T{own[row]};
  }
}

template <unsigned Mode> void solveTriangular(Matrices matrices) {
  Dense b = load(matrices[1]);
  if (b.cols() != 1)
    substitute<Mode>(load(matrices[0]), b);
  else if (matrices[0].isSingle)
    substituteOne<Mode, float>(matrices[0], b);
  else
    substituteOne<Mode, double>(matrices[0], b);
  store(matrices[2], 0, b);
}

/// Scales by a power of two, so that squares stay in range. Gives the exponent that undoes it.
int normalize(Dense &a) {
  int exponent = 0;
  std::frexp(a.cwiseAbs().maxCoeff(), &exponent);
  exponent = std::clamp(exponent, -1022, 1022);
  a *= std::ldexp(1.0, -exponent);
  return exponent;
}

/// The first `columns` of the product of the reflections that `packed` holds below its diagonal.
Dense reflections(const Dense &packed, const Vector &factors, Index columns) {
  Dense product = Dense::Identity(packed.rows(), columns);
  product.applyOnTheLeft(Eigen::householderSequence(packed, factors));
  return product;
}

void qr(Matrices matrices) {
  Dense a = load(matrices[0]);
  const Matrix &result = matrices[1];
  if (!a.allFinite())
    return storeNans(result);
  double scale = std::ldexp(1.0, normalize(a));
  Vector factors = Eigen::HouseholderQR<Eigen::Ref<Dense>>(a).hCoeffs();
  store(result, 0, reflections(a, factors, result.columns));
  fill(result, a.rows(), a.cols(),
       [&](Index column, Index row) { return row > column ? 0 : a(row, column) * scale; });
}

void eigh(Matrices matrices) {
  Dense a = load(matrices[0]).triangularView<Eigen::Lower>();
  const Matrix &result = matrices[1];
  if (!a.allFinite())
    return storeNans(result);
  Eigen::SelfAdjointEigenSolver<Dense> solver(a, result.rows > 1 ? Eigen::ComputeEigenvectors
                                                                 : Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success)
    return storeNans(result);
  store(result, 0, solver.eigenvalues().transpose());
  if (result.rows > 1)
    store(result, 1, solver.eigenvectors());
}

/// Brings each row and its column to about one size, by a similarity with the powers of two that it
/// gives. Small eigenvalues of a badly scaled matrix would otherwise drown in the large ones'
/// errors.
Vector balance(Dense &a) {
  Vector factors = Vector::Ones(a.rows());
  for (bool changes = true; std::exchange(changes, false);)
    for (Index i = 0; i < a.rows(); ++i) {
      double own = std::exchange(a(i, i), 0);
      double column = a.col(i).lpNorm<1>(), row = a.row(i).lpNorm<1>();
      double factor =
          column > 0 && row > 0 ? std::ldexp(1.0, (std::ilogb(row) - std::ilogb(column)) / 2) : 1;
      if (column * factor + row / factor < 0.95 * (column + row)) {
        a.col(i) *= factor;
        a.row(i) /= factor;
        factors[i] *= factor;
        changes = true;
      }
      a(i, i) = own;
    }
  return factors;
}

void eig(Matrices matrices) {
  Dense a = load(matrices[0]);
  const Matrix &result = matrices[1];
  if (!a.allFinite())
    return storeNans(result);
  double scale = std::ldexp(1.0, normalize(a));
  Vector factors = balance(a);
  Index half = result.rows / 2;
  Eigen::EigenSolver<Dense> solver(a, half > 1);
  if (solver.info() != Eigen::Success)
    return storeNans(result);
  store(result, 0, solver.eigenvalues().real().transpose() * scale);
  store(result, half, solver.eigenvalues().imag().transpose() * scale);
  if (half == 1)
    return;
  Eigen::MatrixXcd vectors = factors.asDiagonal() * solver.eigenvectors();
  for (Index i = 0; i < vectors.cols(); ++i)
    vectors.col(i).stableNormalize();
  store(result, 1, vectors.real());
  store(result, half + 1, vectors.imag());
}

#include "runtime/numeric/SingularValues.inc"

constexpr Factorizations all = {cholesky,
                                lu,
                                luSolve<false>,
                                luSolve<true>,
                                solveTriangular<Eigen::Lower>,
                                solveTriangular<Eigen::Upper>,
                                qr,
                                eigh,
                                eig,
                                svd};

} // namespace
} // namespace oblea::rt::numeric
