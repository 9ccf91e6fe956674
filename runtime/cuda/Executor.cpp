// Everything that the call needs is allocated and uploaded before the first launch, and the
// launches after a failed check do nothing, so a call that fails has changed none of its arguments.
#include "runtime/cuda/Executor.h"

#include "runtime/cuda/Exchange.h"
#include "runtime/cuda/Launcher.h"
#include "runtime/cuda/Loans.h"
#include "runtime/cuda/Mirror.h"
#include "runtime/cuda/Queue.h"
#include "runtime/cuda/Stepper.h"
#include "runtime/system/Counters.h"

namespace oblea::rt::cuda {
namespace {

int64_t estimate(const Plan &plan) {
  int64_t total = 0;
  for (const Launch &launch : plan.device->launches)
    total += estimateLaunch(plan.steps[launch.step].bytes, plan.steps[launch.step].flops);
  return total;
}

int64_t launchesAmong(std::span<const Step> steps) {
  return std::ranges::count(steps, true, &Step::isLaunch);
}

bool isOnHost(const Buffer &buffer) {
  return buffer.kind == Buffer::Operand || buffer.kind == Buffer::Constant;
}

/// What a plan keeps from its first replay on. Its arena holds the program's, then the constants,
/// then the arrays that are copied in and out.
class Executor {
public:
  explicit Executor(Replay &first)
      : program(*first.plan.device), launcher(program), offsets(first.plan.buffers.size()),
        addresses(offsets.size()), duration(estimate(first.plan)),
        launches(launchesAmong(first.plan.steps)) {
    arenaBytes = program.arenaBytes;
    constants = reserve(std::ssize(first.plan.constants));
    operands = reserve(program.steps.empty() ? 0 : std::ssize(first.plan.prologue) * 8);
    placeBuffers(first);
    findReads(first.plan);
  }

  bool load() { return launcher.load(); }

  bool run(Replay &replay) {
    const Plan &plan = replay.plan;
    if (!prepareArena(plan) || !sendArguments(replay) || !queue().admit(duration))
      return false;
    if (!program.steps.empty())
      return runWithLoops(replay);
    launcher.bind(addresses.data(), replay.slots, arena.address());
    bool timed = !plan.stepTimes.empty();
    char failed = 0;
    if (!(timed ? launcher.submitTimed(plan.steps.size()) : launcher.submit()) ||
        !noteWrittenArguments(replay) || !receiveResults(replay, failed))
      return false;
    if (failed)
      return failFirstCheck(replay);
    counters.kernelLaunches.add(launches);
    return !timed || keepTimes(plan, plan.steps.size());
  }

  /// Of host memory, for the buffers that nodes read.
  int64_t readBytes() const { return hostBytes; }
  void locateReads(Replay &replay, char *memory) const {
    for (auto [buffer, offset] : reads)
      replay.addresses[buffer] = memory + offset;
  }

private:
  static Tensor &tensorOf(Replay &replay, int32_t buffer) {
    return *static_cast<Tensor *>(replay.objectOf(replay.plan.buffers[buffer]));
  }

  bool runWithLoops(Replay &replay) {
    char failed = 0;
    return queue().upload({reinterpret_cast<char *>(replay.slots), arena.address() + operands,
                           std::ssize(replay.plan.prologue) * 8}) &&
           runStepByStep(replay.plan, addresses, replay.slots, arena.address()) &&
           noteWrittenArguments(replay) && receiveResults(replay, failed);
  }

  int64_t reserve(int64_t bytes) {
    int64_t start = bytes ? roundUp(arenaBytes, blockAlignment) : arenaBytes;
    arenaBytes = start + bytes;
    return start;
  }

  void placeBuffers(Replay &replay) {
    const Plan &plan = replay.plan;
    std::vector<bool> used(plan.buffers.size());
    std::vector<bool> stored(plan.buffers.size());
    for (const Step &step : plan.steps) {
      for (int32_t position = 0; int32_t buffer : step.buffers) {
        used[buffer] = true;
        stored[buffer] = stored[buffer] || position >= step.inputCount;
        ++position;
      }
    }
    for (int32_t number = 0; number < std::ssize(plan.buffers); ++number) {
      const Buffer &buffer = plan.buffers[number];
      if (buffer.kind == Buffer::Operand) {
        offsets[number] = operands + buffer.where * 8;
      } else if (buffer.kind == Buffer::Arena || buffer.kind == Buffer::Constant) {
        offsets[number] = buffer.where + (buffer.kind == Buffer::Constant ? constants : 0);
      } else if (used[number] && replay.objectOf(buffer)->type->kind == TypeInfo::Tensor) {
        tensors.push_back(number);
        if (stored[number] && buffer.kind == Buffer::Argument)
          written.push_back(number);
      } else if (used[number] && buffer.bytes > 0) {
        offsets[number] = reserve(buffer.bytes);
        (stored[number] ? arraysOut : arraysIn).push_back(number);
      }
    }
  }

  void findReads(const Plan &plan) {
    std::vector<bool> seen(plan.buffers.size());
    auto add = [&](int64_t number) {
      const Buffer &buffer = plan.buffers[number];
      if (seen[number] || isOnHost(buffer) || buffer.bytes == 0)
        return;
      seen[number] = true;
      reads.emplace_back(number, hostBytes);
      hostBytes += roundUp(buffer.bytes, sizeof(Slot));
    };
    // These come back into their own memory.
    for (int32_t buffer : arraysOut)
      seen[buffer] = true;
    for (const Node &node : plan.nodes) {
      if (node.kind == Node::Element || node.kind == Node::Corner)
        add(node.index);
      else if (node.kind == Node::Batch)
        std::ranges::for_each(node.children, add);
    }
  }

  bool prepareArena(const Plan &plan) {
    arena.use();
    if (arena.address())
      return true;
    if (!arena.allocate(arenaBytes) ||
        !queue().upload({const_cast<char *>(plan.constants.data()), arena.address() + constants,
                         std::ssize(plan.constants)})) {
      arena.release();
      return false;
    }
    for (size_t i = 0; i < addresses.size(); ++i)
      addresses[i] = arena.address() + offsets[i];
    return true;
  }

  Transfer transferOf(Replay &replay, int32_t buffer) const {
    return {replay.addresses[buffer], addresses[buffer], replay.plan.buffers[buffer].bytes};
  }

  bool sendArguments(Replay &replay) {
    for (int32_t buffer : tensors) {
      Tensor &tensor = tensorOf(replay, buffer);
      bool isResult = replay.plan.buffers[buffer].kind == Buffer::Result;
      Mirror *mirror =
          isResult ? Mirror::of(*tensor.storage, Mirror::Device) : sendToDevice(tensor);
      if (!mirror)
        return false;
      addresses[buffer] = mirror->addressOf(tensor.data);
    }
    auto isWritable = [&](int32_t buffer) {
      return noteUse(*tensorOf(replay, buffer).storage->mirror, Access::Write);
    };
    return std::ranges::all_of(written, isWritable) &&
           std::ranges::all_of(arraysIn, [&](int32_t buffer) {
             return queue().upload(transferOf(replay, buffer));
           });
  }

  bool noteWrittenArguments(Replay &replay) {
    SmallBuffer<const Tensor *, 16> changed;
    for (int32_t buffer : written)
      changed.push(&tensorOf(replay, buffer));
    return noteWrites(changed.view());
  }

  /// One wait brings both the results and whether they count.
  bool receiveResults(Replay &replay, char &failed) {
    SmallBuffer<Transfer, 8> transfers;
    if (!program.checks.empty())
      transfers.push({&failed, arena.address() + program.checks.back().flag, 1});
    // An array of the arguments must not change unless the call succeeds.
    auto isArgument = [&](int32_t buffer) {
      return replay.plan.buffers[buffer].kind == Buffer::Argument;
    };
    if (transfers.size() != 0 && std::ranges::any_of(arraysOut, isArgument)) {
      if (!queue().download(transfers.view()))
        return false;
      if (failed)
        return true;
    }
    for (int32_t buffer : arraysOut)
      transfers.push(transferOf(replay, buffer));
    for (auto [buffer, offset] : reads)
      transfers.push(transferOf(replay, buffer));
    return queue().download(transfers.view());
  }

  bool failFirstCheck(Replay &replay) {
    const Plan &plan = replay.plan;
    std::vector<char> flags(program.checks.size());
    std::vector<Transfer> transfers;
    transfers.reserve(flags.size());
    for (char *flag = flags.data(); const Check &check : program.checks)
      transfers.push_back({flag++, arena.address() + check.flag, 1});
    if (!queue().download(transfers))
      return false;
    size_t first = std::find(flags.begin(), flags.end() - 1, 1) - flags.begin();
    int32_t number = program.checks[first].step;
    const Step &step = plan.steps[number];

    std::vector<Slot> values(step.buffers.size());
    std::vector<char *> shown;
    transfers.clear();
    for (Slot *value = values.data(); int32_t buffer : step.buffers) {
      Transfer transfer = transferOf(replay, buffer);
      if (!isOnHost(plan.buffers[buffer])) {
        transfer.host = reinterpret_cast<char *>(value++);
        transfer.bytes = std::min<int64_t>(transfer.bytes, sizeof(Slot));
        transfers.push_back(transfer);
      }
      shown.push_back(transfer.host);
    }
    counters.kernelLaunches.add(launchesAmong(std::span(plan.steps).first(number)));
    return queue().download(transfers) && (plan.stepTimes.empty() || keepTimes(plan, number + 1)) &&
           failCheck(std::get<CheckStep>(step.work), shown.data());
  }

  static bool keepTimes(const Plan &plan, size_t steps) {
    if (!queue().wait())
      return false;
    const Events &events = queue().timingEvents;
    for (size_t step = 0; step < steps; ++step) {
      float milliseconds = 0;
      if (!driver.eventElapsedTime(&milliseconds, events[step], events[step + 1]))
        return false;
      plan.stepTimes[step] =
          std::min(plan.stepTimes[step], static_cast<int64_t>(milliseconds * 1e6));
    }
    ++plan.timedReplays;
    return true;
  }

  const Program &program;
  Launcher launcher;
  Arena arena;
  int64_t arenaBytes = 0;
  int64_t constants = 0;
  /// Where a plan with loops keeps a copy of the prologue's slots.
  int64_t operands = 0;

  /// By buffer: where it lies in the arena, unless it is a tensor's, and where on the device.
  std::vector<int64_t> offsets;
  std::vector<Address> addresses;
  /// The buffers of tensors, and of the arguments among them that change.
  std::vector<int32_t> tensors;
  std::vector<int32_t> written;
  std::vector<int32_t> arraysIn;
  std::vector<int32_t> arraysOut;
  /// The buffers that nodes read, and where each goes in the call's host memory.
  std::vector<std::pair<int32_t, int64_t>> reads;
  int64_t hostBytes = 0;

  int64_t duration;
  int64_t launches;
};

/// Fails with null.
Executor *executorFor(Replay &replay) {
  std::shared_ptr<void> &instance = replay.plan.device->instance;
  if (!instance)
    if (auto fresh = std::make_shared<Executor>(replay); fresh->load())
      instance = std::move(fresh);
  return static_cast<Executor *>(instance.get());
}

} // namespace

bool execute(Replay &replay, Slot *result) {
  if (!checkInterrupt() || !replay.allocateNodes())
    return false;
  replay.locateBuffers(nullptr);
  std::optional<ScopedBlock> reads;
  auto run = [&] {
    Executor *executor = executorFor(replay);
    if (!executor || reads.emplace(executor->readBytes()).failed())
      return false;
    executor->locateReads(replay, reads->data());
    if (executor->run(replay))
      return true;
    if (pendingError().code == ErrorCode::Device)
      queue().abandon();
    return false;
  };
  if (!onDevice(run))
    return false;
  replay.finish(result);
  return true;
}

} // namespace oblea::rt::cuda
