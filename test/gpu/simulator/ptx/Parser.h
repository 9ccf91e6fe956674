#pragma once

#include "test/gpu/simulator/Settings.h"
#include "test/gpu/simulator/device/Memory.h"
#include "test/gpu/simulator/ptx/Kernel.h"

namespace oblea::sim {

struct Module {
  std::vector<Kernel> kernels;
  /// The addresses of its global and constant variables, which whoever loads it must free.
  std::vector<uint64_t> variables;
};

/// Throws a Failure for anything that it cannot execute exactly.
void parseModule(std::string_view text, const Settings &settings, Memory &memory, Module &module);

} // namespace oblea::sim
