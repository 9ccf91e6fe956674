#pragma once

#include "runtime/exported/Image.h"

namespace oblea {

using Ports = std::vector<rt::exported::Port>;

/// One for each scalar and tensor in the plan's result. `objects` are the signature's. These two
/// fail through `rt::fail`.
std::optional<Ports> resultsOf(const rt::Plan &plan, std::span<rt::Object *const> objects);
/// Marks those of the image's tensors that the plan writes, unless it would keep one.
bool noteUses(const rt::Plan &plan, rt::exported::Image &image);

} // namespace oblea
