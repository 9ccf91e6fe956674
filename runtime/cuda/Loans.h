// Memory that an embedder can see is only lent to the device, for the length of a call. Between
// calls the embedder may read or change it unnoticed, and several storages may cover it.
//
// A mirror on loan never claims pages for the device. It notes which views were written, and only
// their elements go back, since the bytes between them may be another thread's. A mirror with such
// writes is the only one that has a valid copy of its bytes.
#pragma once

#include "runtime/tensor/Tensor.h"

namespace oblea::rt::cuda {

// These two need the device to be entered.

/// Brings the tensor up to date on the device, whether or not that is a loan. Fails with null.
Mirror *sendToDevice(const Tensor &tensor);
/// After `sendToDevice`, and after the launches that write to these tensors.
bool noteWrites(std::span<const Tensor *const> tensors);

/// Before the host touches these bytes, brings back what the device has written to loans of them.
bool recall(std::span<const char> bytes, Access access);

/// Ends all loans: the host's memory is up to date, and the only valid copy. It may release
/// storages.
bool endLoans();

/// How often writes could not be brought back. They may have been any thread's.
int64_t failedReturns();

} // namespace oblea::rt::cuda
