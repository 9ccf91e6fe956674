// A plan's steps as kernel launches. Like the plan, this is plain data.
#pragma once

#include "runtime/plan/Prologue.h"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace oblea::rt::cuda {

/// Kernels that plans share.
struct Module {
  std::string ptx;
  /// The executor's, from the first launch on.
  mutable std::shared_ptr<void> loaded;
};

/// Every parameter of every kernel has 64 bits.
struct Argument {
  enum Kind : uint8_t {
    /// `value` itself.
    Immediate,
    /// The device address of buffer `value` of the plan, plus `offset` bytes. Never an operand.
    Address,
    /// Slot `value` of the prologue.
    Operand,
    /// The address of byte `value` of the arena.
    Arena,
  };
  Kind kind = Immediate;
  int64_t value = 0;
  int64_t offset = 0;
};

struct Launch {
  std::shared_ptr<const Module> module;
  std::string entry;
  /// Grids and blocks have one dimension.
  uint32_t blocks = 1;
  uint32_t threads = 1;
  /// Dynamic shared memory. All launches of one entry that need more than 48 KiB need the same.
  uint32_t sharedBytes = 0;
  std::vector<Argument> arguments;
  /// The step of the plan that it is part of.
  int32_t step = 0;
  /// The earlier launches that it depends on: its edges in a graph.
  std::vector<int32_t> after;
  /// Without a graph: its stream, and the launches on other streams whose events it waits for.
  int32_t stream = 0;
  std::vector<int32_t> events;
};

/// Nothing waits for a check. Its launch sets a byte of the arena to whether it or an earlier one
/// has failed, and later launches do nothing if so. The values that its message shows stay intact.
struct Check {
  int32_t step = 0;
  int64_t flag = 0;
};

/// How the host can work out some scalar results of a step, without waiting for it.
struct Formulas {
  /// An `Argument` is the scalar in the step's buffer at that position. A float64 goes by its bits.
  std::vector<Instruction> code;
  /// The position of each such result, and its slot.
  std::vector<std::pair<int32_t, int32_t>> results;
};

struct Program {
  std::vector<Launch> launches;
  std::vector<Check> checks;
  /// A plan with loops, or with a routine that stays on the CPU, has no launches of its own. The
  /// host drives it, and each step that runs on the GPU has a program here. They share one arena.
  std::vector<std::shared_ptr<const Program>> steps;
  /// Of the program of such a step.
  Formulas formulas;
  /// The plan's arena, followed by flags and scratch memory. Its start is aligned to 256 bytes.
  int64_t arenaBytes = 0;
  /// The executor's: the arena, the constants and the graph.
  mutable std::shared_ptr<void> instance;
};

} // namespace oblea::rt::cuda
