// Device memory that another library can see too: its own, or ours that we have handed out. Between
// calls it may queue any work on that memory, on any stream. So a call starts by waiting for the
// whole device, and no page is trusted on the host from one call to the next.
#pragma once

#include "runtime/cuda/Driver.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt::cuda {

/// Whether `settleExchanged` has anything to do.
inline constinit std::atomic<bool> hasExchanged = false;

/// The stream that all our work starts from. Fails unless the device is open.
bool findStream(StreamHandle &stream);

/// If a known storage of this type has all these bytes, gives a reference to it, and the place of
/// the first in its block. Else null.
Storage *findExchanged(Address start, int64_t bytes, DType type, char *&place);
/// The storage is `isBorrowedOnDevice`, and its contents are at `start`.
void borrow(Storage &storage, Address start, DType type);

/// Brings all of the storage to the device, and gives the tensor's address there.
bool handOut(const Tensor &tensor, Address &address);
/// Once for each `handOut` that succeeded.
void takeBack(Storage &storage);
void forgetExchanged(Mirror &mirror);

/// Fails if the call has also used another storage that covers some of the same bytes, and writes
/// to either. Plans and the host's copies would take the two for separate.
bool noteUse(const Mirror &mirror, Access access);

/// Before a call: waits for the other libraries. After one: gives them what the host has written.
bool settleExchanged(bool isBeforeCall);

} // namespace oblea::rt::cuda
