// Linux grants memory that it cannot back, and kills the process when that is touched. So large
// requests are first held against what is free.
#pragma once

#include <cstdint>
#include <string>

namespace oblea::rt {

/// What the machine, and each control group that the process is in, can still give. `root` stands
/// in for `/` in tests.
int64_t freeMemory(const std::string &root = "");

/// Always true of small requests, which are not worth the look.
bool fitsInMemory(int64_t bytes);

/// Sets a little memory aside, so that running out of it can still be reported.
void keepMemoryForErrors();
/// Fails with `OutOfMemory`, after giving that memory up.
bool failToAllocate(int64_t bytes);

} // namespace oblea::rt
