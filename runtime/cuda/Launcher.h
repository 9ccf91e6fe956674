// Submits a program's launches, as a graph or on streams.
#pragma once

#include "runtime/cuda/Driver.h"
#include "runtime/cuda/Program.h"
#include "runtime/object/DType.h"

namespace oblea::rt::cuda {

/// Loads the module if this is its first use.
bool findFunction(const Module &module, const std::string &entry, FunctionHandle &function);

/// Launches one kernel.
bool launch(const KernelNode &node, StreamHandle stream);

class Launcher {
public:
  explicit Launcher(const Program &program);
  Launcher(const Launcher &) = delete;
  Launcher &operator=(const Launcher &) = delete;
  ~Launcher();

  /// Finds the kernels. Nothing else may be called before it has succeeded.
  bool load();
  /// Sets the arguments of the next submission, given the addresses of the plan's buffers.
  void bind(const Address *buffers, const Slot *slots, Address arena);
  bool submit();
  /// Runs one launch after the other, and records timing event i before step i.
  bool submitTimed(size_t steps);

private:
  struct Kernel {
    KernelNode parameters;
    NodeHandle node = nullptr;
    /// The executable graph has other arguments.
    bool changed = false;
    /// The ordering event that follows it on streams; 0 if nothing waits for it.
    size_t event = 0;
  };
  /// An argument that can differ between calls.
  struct Variable {
    Argument source;
    uint32_t position;
    uint32_t kernel;
  };

  bool instantiate();
  void retireGraph();
  bool submitGraph();
  bool submitOnStreams();

  const Program &program;
  std::vector<Kernel> kernels;
  /// The arguments of all kernels, and pointers to them as the driver wants.
  std::vector<uint64_t> values;
  std::vector<void *> pointers;
  std::vector<Variable> variables;

  /// Updates name their node in `graph`, so it stays.
  GraphHandle graph = nullptr;
  ExecutableHandle executable = nullptr;

  /// By stream, its last launch, or -1.
  std::vector<int32_t> tails;
  size_t eventCount = 1;
};

} // namespace oblea::rt::cuda
