// The subcommands. Each returns the process's exit status.
#pragma once

#include "jit/engine/Engine.h"
#include "jit/explain/Report.h"
#include "tools/oblea/CommandLine.h"

namespace oblea::driver {

int runCommand(const Invocation &invocation);
int checkCommand(const Invocation &invocation);
int explainCommand(const Invocation &invocation);
int fmtCommand(const Invocation &invocation);
int lspCommand(const Invocation &invocation);
int exportCommand(const Invocation &invocation);
int replCommand(const Invocation &invocation);
int cacheCommand(const Invocation &invocation);

/// Opens the GPU, if that is the target. Prints the error if it fails.
bool openTarget(const Invocation &invocation);

/// What `run` does, in an engine that the caller keeps.
int runProgram(Engine &engine, const Invocation &invocation);

/// Takes the engine's reports, and quotes the source in them.
PlanReports takeReports(Engine &engine);

} // namespace oblea::driver
