// Shapes, strides and views. Eager code and the specializer both derive views here, so a view
// shares storage in a transformed function exactly when it does outside one.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace oblea::rt {

constexpr int maxRank = 8;

using Dims = std::span<const int64_t>;

/// Where a tensor's elements lie, counted in elements from its first one.
struct Layout {
  int64_t rank = 0;
  std::array<int64_t, maxRank> extents{};
  std::array<int64_t, maxRank> steps{};

  /// `shape` must have passed `checkShape`.
  static Layout rowMajor(Dims shape);

  Dims shape() const { return {extents.data(), static_cast<size_t>(rank)}; }
  Dims strides() const { return {steps.data(), static_cast<size_t>(rank)}; }
  int64_t size() const;
  bool isRowMajor() const;
  /// The offset of the element at a row-major position.
  int64_t offsetOf(int64_t position) const;
  /// The lowest offset, and one past the highest.
  std::pair<int64_t, int64_t> span() const;
  void append(int64_t extent, int64_t step);
};

/// As in messages: `[2, 3]`.
std::string toString(Dims shape);

/// The functions below fail through `rt::fail`.
bool checkShape(Dims shape);
/// Resolves a negative axis.
std::optional<int64_t> resolveAxis(int64_t axis, Dims shape);
bool failIndex(int64_t index, int64_t axis, Dims shape);
bool failIndexCount(int64_t count, Dims shape);

enum class ViewKind : uint8_t {
  Reshape,
  Transpose,
  Permute,
  SwapAxes,
  Squeeze,
  ExpandDims,
  BroadcastTo
};

/// A view that keeps the first element in place.
struct View {
  Layout layout;
  /// For the permuting views, the source axis of each result axis.
  std::array<int64_t, maxRank> order{};
  /// Strides cannot express this reshape: `layout` describes a row-major copy.
  bool needsCopy = false;
};

std::optional<View> deriveView(ViewKind kind, const Layout &source, Dims arguments);

} // namespace oblea::rt
