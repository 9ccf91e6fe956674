// Keeps a long tape small. Past a budget, a loop's rounds are taken in segments. Of each segment
// only the carried values at its start are kept, and its records are made again when they are
// popped. Segments grow with their number, so memory grows as the square root of the rounds.
#include "runtime/plan/Loops.h"

#include <algorithm>
#include <numeric>

namespace oblea::rt {
namespace {

struct Budget {
  /// A tape that is no longer than this is kept whole.
  int64_t kept;
  int64_t shortestSegment;
  /// A segment is as long as the checkpoints so far, divided by this.
  int64_t thinning;
};

constexpr Budget usualBudget{192 << 20, 32 << 20, 1};
/// For rounds that are quicker to run again than their records are to get from memory. These
/// segments stay in the cache.
constexpr Budget cheapBudget{16 << 20, 8 << 20, 4};

/// `held` is the size of all that the loop is given, which checkpoints copy.
Budget budgetFor(int64_t recorded, int64_t work, int64_t held) {
  bool fitsCache = RecordLayout::isApart(recorded) && 2 * recorded <= cheapBudget.shortestSegment;
  return fitsCache && std::max(work, held) <= 6 * recorded ? cheapBudget : usualBudget;
}

} // namespace

/// What the segments of one run of a loop share.
struct Loops::Recording {
  /// It has copies of the inputs that are not carried, and room for the others.
  Running running;
  std::vector<Machine::Memory> copies;
  /// The records of the segment that was restored last, and the tape that ends with them.
  TapeMemory memory;
  const Segment *restored = nullptr;
  char *tape = nullptr;
};

struct Loops::Segment {
  Recording *recording;
  /// The carried values, one after the other.
  char *start;
  int64_t rounds;
};

int64_t Loops::runFor(Running &running, int64_t bytes) {
  int64_t before = memory->used();
  int64_t rounds = 0;
  while (running.again && memory->used() - before < bytes) {
    int64_t used = memory->used() - before;
    int64_t fitting = rounds == 0 ? 1 : (bytes - used) / std::max<int64_t>(used / rounds, 1);
    // Later rounds may record more than the first did.
    int64_t more = runRounds(running, std::clamp<int64_t>(fitting, 1, 8 * rounds + 1));
    if (more < 0)
      return more;
    rounds += more;
  }
  return rounds;
}

bool Loops::runAndRecord(Running &running) {
  std::optional<RoundCost> cost = costOfRound(running);
  Budget budget = cost ? budgetFor(cost->recorded, cost->work,
                                   std::reduce(running.bytes.begin(), running.bytes.end()))
                       : usualBudget;
  if (runFor(running, budget.kept) < 0)
    return false;
  if (!running.again)
    return true;

  std::shared_ptr<Recording> recording(
      new Recording{{running.loop, running.plan, running.carried, {}, running.bytes}});
  memory->keep(recording);
  for (size_t i = 0; i < running.bytes.size(); ++i) {
    char *copy = recording->copies.emplace_back(machine.allocate(running.bytes[i])).get();
    if (!copy ||
        (i >= running.carried && !machine.copy(copy, running.addresses[i], running.bytes[i])))
      return false;
  }
  std::span<const int64_t> sizes(running.bytes.data(), running.carried);
  int64_t carriedBytes = std::reduce(sizes.begin(), sizes.end());
  running.skipsRecords = cost.has_value();
  for (int64_t number = 1; running.again; ++number) {
    char *place = memory->allocate(roundUp(int64_t{sizeof(Segment)} + carriedBytes, 8), 8);
    if (!place)
      return false;
    auto *segment = new (place) Segment{recording.get(), place + sizeof(Segment), 0};
    char *next = segment->start;
    for (size_t i = 0; i < running.carried; ++i)
      if (!machine.toHost(std::exchange(next, next + sizes[i]), running.addresses[i], sizes[i]))
        return false;
    TapeMemory::Mark mark = memory->mark();
    int64_t length = std::max(budget.shortestSegment, number * carriedBytes / budget.thinning);
    segment->rounds =
        cost ? runRounds(running, divideUp(length, cost->recorded)) : runFor(running, length);
    if (segment->rounds < 0)
      return false;
    if (!running.again && !running.skipsRecords)
      break;
    memory->reset(mark);
    char *dropped = place + droppedTape;
    if (!machine.fromHost(running.addresses[running.loop.tape], reinterpret_cast<char *>(&dropped),
                          8))
      return false;
  }
  return true;
}

char *Loops::restore(char *tape) {
  const auto *segment = reinterpret_cast<const Segment *>(tape - droppedTape);
  Recording &recording = *segment->recording;
  if (recording.restored == segment)
    return recording.tape;
  Running running = recording.running;
  const char *next = segment->start;
  for (size_t i = 0; i < running.bytes.size(); ++i) {
    char *place = running.addresses.emplace_back(recording.copies[i].get());
    if (i < running.carried &&
        !machine.fromHost(place, std::exchange(next, next + running.bytes[i]), running.bytes[i]))
      return nullptr;
  }
  recording.restored = nullptr;
  recording.memory.reset({});
  TapeMemory *outer = std::exchange(memory, &recording.memory);
  ++depth;
  bool succeeded = runRounds(running, segment->rounds) >= 0 &&
                   machine.toHost(reinterpret_cast<char *>(&recording.tape),
                                  running.addresses[running.loop.tape], 8);
  --depth;
  memory = outer;
  recording.restored = succeeded ? segment : nullptr;
  return succeeded ? recording.tape : nullptr;
}

} // namespace oblea::rt
