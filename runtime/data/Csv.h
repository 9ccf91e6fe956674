// Tables of numbers in CSV, as people save them; docs/data.md has the rules. These are functions of
// their arguments alone, take linear time, and fail through `rt::fail`.
#pragma once

#include "runtime/tensor/Tensor.h"

#include <optional>

namespace oblea::rt::data {

using Names = std::vector<std::string>;

/// What the caller says about a file.
struct CsvRequest {
  /// The columns to read, in this order, if not all.
  std::optional<Names> columns;
  /// How many lines stand above the data. All others are then rows, as they stand.
  std::optional<int64_t> headerLines;
};

/// A tensor of shape [rows, columns].
Ref<Tensor> parseCsv(std::string_view bytes, DType type, const CsvRequest &request);

/// Empty if the table has no header.
std::optional<Names> parseCsvHeader(std::string_view bytes, const CsvRequest &request);

/// Hands `write` the text of a tensor of rank 1 or 2, in pieces, after checking that it will read
/// back the same. An empty `header` means none.
bool formatCsv(const Tensor &table, const Names &header,
               const std::function<bool(std::string_view)> &write);

} // namespace oblea::rt::data
