// The commands on `.uir` files, which have the format's exit statuses and messages.
#pragma once

#include "jit/engine/Engine.h"
#include "tools/oblea/CommandLine.h"

namespace oblea::driver {

int runUir(Engine &engine, const Invocation &invocation);

/// With `--json`, leaves the error in the engine instead of printing it.
int checkUir(Engine &engine, const std::string &path, const Invocation &invocation);

} // namespace oblea::driver
