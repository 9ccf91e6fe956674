// A matrix as aligned rows, for the REPL.
#pragma once

#include "runtime/tensor/Tensor.h"

namespace oblea::rt {

/// Of the standard output, or else what `COLUMNS` says, or else 80.
int64_t terminalWidth();

/// For a tensor with elements and two axes or more. Middle columns are left out until the rows fit
/// `width`, and so are the middle rows of many. Fails only if a GPU does.
bool appendGrid(std::string &out, const Tensor &tensor, std::string_view suffix, int64_t width);

} // namespace oblea::rt
