#pragma once

namespace oblea {

/// Makes the passes of `Passes.td` available by name.
void registerPasses();

} // namespace oblea
