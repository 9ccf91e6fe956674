// The singular value decomposition, by Golub and Kahan's method.

/// `u * B * v^T`, where B has `d` on its diagonal and `e` above it.
class Bidiagonal {
public:
  /// `a` is no wider than it is tall. With a `columns` of 0 there are no vectors.
  Bidiagonal(Dense a, Index columns) : d(a.cols()), e(a.cols()) {
    Index m = a.rows(), n = a.cols();
    Vector left(n), right(n - 1), workspace(m);
    Dense rows = Dense::Zero(n - 1, n - 1);
    for (Index k = 0; k < n; ++k) {
      Index rest = n - k - 1;
      a.col(k).tail(m - k).makeHouseholderInPlace(left[k], d[k]);
      if (rest == 0)
        break;
      a.bottomRightCorner(m - k, rest)
          .applyHouseholderOnTheLeft(a.col(k).tail(m - k - 1), left[k], workspace.data());
      rows.col(k).tail(rest) = a.row(k).tail(rest).transpose();
      rows.col(k).tail(rest).makeHouseholderInPlace(right[k], e[k]);
      a.bottomRightCorner(m - k - 1, rest)
          .applyHouseholderOnTheRight(rows.col(k).tail(rest - 1), right[k], workspace.data());
    }
    e[n - 1] = 0;
    if (columns == 0)
      return;
    u = reflections(a, left, columns);
    v = Dense::Identity(n, n);
    if (n > 1)
      v.bottomRightCorner(n - 1, n - 1) = reflections(rows, right, n - 1);
  }

  /// Makes `e` vanish, and `d` positive and descending. False if that does not converge.
  bool diagonalize() {
    double negligible =
        std::numeric_limits<double>::epsilon() * (d.cwiseAbs() + e.cwiseAbs()).maxCoeff();
    for (Index last = d.size() - 1, sweeps = 60 * d.size(); last > 0;) {
      Index first = last;
      while (first > 0 && std::abs(e[first - 1]) > negligible)
        --first;
      Index zero = first;
      while (zero < last && std::abs(d[zero]) > negligible)
        ++zero;
      if (first == last)
        --last;
      else if (sweeps-- == 0)
        return false;
      else if (zero < last)
        clearRow(zero, last);
      else
        sweep(first, last);
    }
    sort();
    return true;
  }

  Vector d, e;
  Dense u, v;

private:
  /// Turns (y, z) into (length, 0).
  struct Turn {
    double length, c, s;

    Turn(double y, double z)
        : length(std::sqrt(y * y + z * z)), c(length > 0 ? y / length : 1),
          s(length > 0 ? z / length : 0) {}
    void apply(double &y, double &z) const {
      double turned = c * y + s * z;
      z = c * z - s * y;
      y = turned;
    }
    void apply(Dense &vectors, Index first, Index second) const {
      if (vectors.size())
        vectors.applyOnTheRight(first, second, Eigen::JacobiRotation<double>(c, -s));
    }
  };

  /// A zero on the diagonal lets the element beside it be chased off the end.
  void clearRow(Index row, Index last) {
    d[row] = 0;
    double stray = std::exchange(e[row], 0);
    for (Index k = row + 1; k <= last; ++k) {
      Turn turn(d[k], stray);
      d[k] = turn.length;
      stray = 0;
      turn.apply(e[k], stray);
      turn.apply(u, k, row);
    }
  }

  /// One QR step on B^T B, with Wilkinson's shift.
  void sweep(Index first, Index last) {
    double above = last - 1 > first ? e[last - 2] : 0;
    double corner = d[last] * d[last] + e[last - 1] * e[last - 1];
    double coupling = d[last - 1] * e[last - 1];
    double gap = (d[last - 1] * d[last - 1] + above * above - corner) / 2;
    double shift =
        corner - coupling * coupling / (gap + std::copysign(std::hypot(gap, coupling), gap));
    double y = d[first] * d[first] - shift, stray = d[first] * e[first];
    for (Index k = first; k < last; ++k) {
      Turn right(y, std::exchange(stray, 0));
      if (k > first)
        e[k - 1] = right.length;
      right.apply(d[k], e[k]);
      right.apply(stray, d[k + 1]);
      right.apply(v, k, k + 1);
      Turn left(d[k], std::exchange(stray, 0));
      d[k] = left.length;
      left.apply(e[k], d[k + 1]);
      left.apply(stray, e[k + 1]);
      left.apply(u, k, k + 1);
      y = e[k];
    }
  }

  void sort() {
    for (Index k = 0; k < d.size(); ++k) {
      Index largest = 0;
      d.tail(d.size() - k).cwiseAbs().maxCoeff(&largest);
      std::swap(d[k], d[k + largest]);
      if (u.size()) {
        u.col(k).swap(u.col(k + largest));
        v.col(k).swap(v.col(k + largest));
        v.col(k) *= d[k] < 0 ? -1 : 1;
      }
      d[k] = std::abs(d[k]);
    }
  }
};

void svd(Matrices matrices) {
  Dense a = load(matrices[0]);
  const Matrix &result = matrices[1];
  if (!a.allFinite())
    return storeNans(result);
  double scale = std::ldexp(1.0, normalize(a));
  bool isWide = a.rows() < a.cols();
  if (isWide)
    a.transposeInPlace();
  Bidiagonal form(std::move(a), result.rows > 1 ? result.columns : 0);
  if (!form.diagonalize())
    return storeNans(result);
  store(result, 0, form.d.transpose() * scale);
  store(result, 1, isWide ? form.v : form.u);
  store(result, 1 + matrices[0].rows, isWide ? form.u : form.v);
}
