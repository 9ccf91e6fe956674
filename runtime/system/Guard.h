// Guard pages, for tests: sanitizers cannot see into generated code. With OBLEA_GUARD=end or start,
// that side of each block touches a page that faults, and memory that is fresh or freed reads as
// NaN. A block that ends at such a page is aligned only as its size is.
#pragma once

#include "runtime/system/BufferPool.h"

#include <optional>
#include <string_view>

namespace oblea::rt {

enum class GuardMode : uint8_t { Off, End, Start };

std::optional<GuardMode> parseGuardMode(std::string_view text);

/// From the environment.
extern GuardMode guardMode;

/// Marks a guarded block, whose `base` is its record.
constexpr int64_t guardedCapacity = -1;
/// Each takes three of the process's 65,530 mappings, and a page at least. More go unguarded.
constexpr int64_t mostGuardedBlocks = 2048;

/// Gives a null `data`, and no error, if the block must go unguarded.
Block acquireGuarded(int64_t bytes);
/// Aborts if something was written just outside the side that has no guard page.
void releaseGuarded(Block block);

/// From the pool, whose blocks of this size and up start at a page. Gives a null `data` on failure.
Block acquirePages(int64_t bytes, Need need = Need::Memory);
constexpr int64_t smallestPooled = 64 << 10;

} // namespace oblea::rt
