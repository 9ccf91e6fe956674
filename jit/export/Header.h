#pragma once

#include "runtime/exported/Image.h"

namespace oblea {

/// The C header of an exported function, whose names all start with `name`.
std::string headerFor(const rt::exported::Image &image, const std::string &name);

} // namespace oblea
