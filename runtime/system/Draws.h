#pragma once

namespace oblea::rt {

/// Whether the layers that this thread makes leave their weights blank. Any error clears it, so
/// that a failed load cannot leave later layers without their random start.
bool &skipsDraws();

} // namespace oblea::rt
