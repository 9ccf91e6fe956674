// The subcommands. Each returns the process's exit status.
#pragma once

#include "tools/oblea/CommandLine.h"

namespace oblea::driver {

int runCommand(const Invocation &invocation);
int checkCommand(const Invocation &invocation);
int replCommand(const Invocation &invocation);

} // namespace oblea::driver
