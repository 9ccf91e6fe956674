#pragma once

#include "passes/Environment.h"

namespace oblea {

/// For passes that run on text, as in `oblea-opt`.
Environment environmentForText();

} // namespace oblea
