// Runs the steps that need the host: loops, and the pushes and pops of their tapes. The host drives
// them in the same way on a CPU and on a GPU. The host's memory holds the records of tapes. On a
// GPU, an entry there is only the address of its contents, which stay on the device.
#pragma once

#include "runtime/plan/BoundStep.h"
#include "runtime/plan/Nest.h"
#include "runtime/plan/Plan.h"
#include "runtime/plan/Tape.h"

#include <cstring>
#include <unordered_map>

namespace oblea::rt {

/// Where the other steps run. An address is one of its memory. What can fail gives false or null.
class Machine {
public:
  using Memory = std::shared_ptr<char>;

  explicit Machine(bool isHost) : isHost(isHost) {}
  virtual ~Machine() = default;

  /// `addresses` are those of the plan's buffers.
  virtual bool launch(const Plan &plan, size_t step, char *const *addresses, char *arena) = 0;
  /// A quicker way to launch each step of a body, if there is one.
  virtual std::vector<BoundStep> bind(const Plan &) { return {}; }
  virtual int64_t arenaBytesOf(const Plan &plan) const = 0;
  virtual Memory allocate(int64_t bytes) = 0;
  virtual bool copy(char *target, const char *source, int64_t bytes) = 0;
  virtual bool toHost(char *host, const char *source, int64_t bytes) = 0;
  virtual bool fromHost(char *target, const char *host, int64_t bytes) = 0;

  /// These two spare the host a call.
  template <typename T> bool read(T &value, const char *source) {
    return isHost ? std::memcpy(static_cast<void *>(&value), source, sizeof(T)) != nullptr
                  : toHost(reinterpret_cast<char *>(&value), source, sizeof(T));
  }
  template <typename T> bool write(char *target, const T &value) {
    return isHost ? std::memcpy(target, static_cast<const void *>(&value), sizeof(T)) != nullptr
                  : fromHost(target, reinterpret_cast<const char *>(&value), sizeof(T));
  }

  const bool isHost;
};

/// For one call.
class Loops {
public:
  explicit Loops(Machine &machine) : machine(machine) {}

  /// Runs any step. A pop may change an address, to point into its record.
  bool run(const Plan &plan, size_t step, char **addresses, char *arena);

  int64_t launches = 0;

private:
  /// A loop that is under way.
  struct Running {
    const LoopStep &loop;
    /// The one that it is a step of.
    const Plan &plan;
    size_t carried;
    /// Of the carried values, and then of the other inputs.
    std::vector<char *> addresses;
    std::vector<int64_t> bytes;
    /// For each carried value that a round does not compute in place, where the next one goes.
    std::vector<char *> spares;
    bool again = true;
    /// Whether the values that can be handed to the tape lie in its memory.
    bool isOnTape = false;
    /// The rounds push nothing, and leave the tape undefined. That takes a `costOfRound`.
    bool skipsRecords = false;
  };
  /// In bytes.
  struct RoundCost {
    int64_t recorded = 0;
    int64_t work = 0;
  };
  struct Workspace;
  struct Recording;
  struct Segment;

  bool runLoop(const Plan &plan, const Step &step, char *const *addresses);
  bool moveResults(const Running &running, std::span<char *const> results);
  /// These give how many rounds they ran, or fail with a negative number.
  int64_t runRounds(Running &running, int64_t most);
  int64_t runNative(Running &running, int64_t most);

  // Rounds.cpp

  int64_t runBody(Running &running, int64_t most);
  Workspace *workspaceOf(Running &running);
  void findEarlyPush(const Running &running, Workspace &space);
  /// If every round records the same, and could as well leave that out.
  std::optional<RoundCost> costOfRound(Running &running);
  /// For a round's early push. Fails with null.
  char *openRecord(Running &running, Workspace &space);
  /// Has the rounds compute nothing into the tape's records any more.
  void leaveTape(Running &running, Workspace &space);
  /// One round. Without a record, it leaves out the early push.
  bool runSteps(const Plan &body, Workspace &space, char *record);

  // Checkpoints.cpp

  bool runAndRecord(Running &running);
  /// Runs rounds until the tapes have grown by about so many bytes.
  int64_t runFor(Running &running, int64_t bytes);
  /// A tape with its last records in memory. Fails with null.
  char *restore(char *tape);

  bool fillEntry(char *entry, const char *source, int64_t bytes);
  bool push(const Step &step, char *const *addresses);
  bool pop(const Plan &plan, const Step &step, char **addresses, char *arena);
  const RecordLayout &layoutOf(const TapeStep &step);

  Machine &machine;
  TapeMemory own;
  TapeMemory *memory = &own;
  static constexpr int64_t largeArena = 4 << 20;
  /// These last while the outermost loop runs, but one with a large arena only while its own does.
  std::unordered_map<const LoopStep *, std::shared_ptr<Workspace>> workspaces;
  std::unordered_map<const TapeStep *, RecordLayout> layouts;
  std::pair<const TapeStep *, const RecordLayout *> lastLayout;
  std::vector<char *> handles;
  std::vector<char> blank;
  std::array<Slot, Nest::largestRecord / sizeof(Slot)> waste;
  int64_t depth = 0;
};

} // namespace oblea::rt
