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
/// For nested arrays of which two, along one axis, differ in length.
bool failRagged(int64_t axis, int64_t one, int64_t other);

struct View {
  Layout layout;
  /// From the first element of the source to that of the view.
  int64_t offset = 0;
  /// For the permuting views, the source axis of each result axis.
  std::array<int64_t, maxRank> order{};
  /// Strides cannot express this reshape: `layout` describes a row-major copy.
  bool needsCopy = false;
  bool readOnly = false;
};

/// One extent may be -1, and follows from the others.
std::optional<View> reshape(const Layout &source, Dims shape);
std::optional<View> permute(const Layout &source, Dims order);
std::optional<View> broadcast(const Layout &source, Dims shape);
std::nullopt_t failShape(std::string message);

} // namespace oblea::rt
