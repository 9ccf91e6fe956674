// Tables of numbers in CSV, as people save them; docs/csv.md has the rules. These are functions of
// their arguments alone, take linear time, and fail through `rt::fail`.
#pragma once

#include "runtime/Tensor.h"

#include <optional>

namespace oblea::rt::data {

using Names = std::vector<std::string>;

/// A tensor of shape [rows, columns]: the named columns in that order, or else all of them.
Ref<Tensor> parseCsv(std::string_view bytes, DType type, const std::optional<Names> &columns);

/// Empty if the table has no header.
std::optional<Names> parseCsvHeader(std::string_view bytes);

/// Hands `write` the text of a tensor of rank 1 or 2, in pieces, after checking that it will read
/// back the same. An empty `header` means none.
bool formatCsv(const Tensor &table, const Names &header,
               const std::function<bool(std::string_view)> &write);

} // namespace oblea::rt::data
