// Properties of the readers of data files.
#pragma once

#include "runtime/data/Elements.h"
#include "test/fuzz/Fuzz.h"

namespace oblea::fuzz {

/// Passes `succeeded` on. A failure must have left a `DATA` error that is safe to print.
bool explained(bool succeeded);

/// Of a row-major tensor.
std::string_view bytesOf(const rt::Tensor &tensor);

/// Converts the array to every type. Integer results must be exact, and survive a `.npy` file.
void checkArray(const rt::data::StoredArray &array);

/// Reads the input as `Data` would, through gzip if it starts like that.
void checkArrayFile(std::string_view input,
                    std::optional<rt::data::StoredArray> (*parse)(std::string_view));

} // namespace oblea::fuzz
