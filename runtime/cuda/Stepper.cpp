#include "runtime/cuda/Stepper.h"

#include "runtime/cuda/KnownScalars.h"
#include "runtime/cuda/Launcher.h"
#include "runtime/cuda/Memory.h"
#include "runtime/cuda/Queue.h"
#include "runtime/plan/Replay.h"
#include "runtime/plan/Steps.h"
#include "runtime/system/Counters.h"
#include "runtime/system/ThreadPool.h"

#include <bit>
#include <deque>

namespace oblea::rt::cuda {
namespace {

std::optional<Slot> scalarAt(const char *host, int64_t bytes) {
  Slot value = 0;
  if (bytes == 0 || bytes > int64_t{sizeof(value)})
    return std::nullopt;
  std::memcpy(&value, host, bytes);
  return value;
}

class Gpu final : public Machine {
public:
  Gpu(const Plan &plan, std::span<const Address> addresses, const Slot *slots)
      : Machine(false), slots(slots) {
    for (const Address *address = addresses.data(); const Buffer &buffer : plan.buffers) {
      if (buffer.kind == Buffer::Operand)
        known.note(*address, sizeof(Slot), slots[buffer.where]);
      else if (buffer.kind == Buffer::Constant)
        known.note(*address, buffer.bytes,
                   scalarAt(plan.constants.data() + buffer.where, buffer.bytes));
      ++address;
    }
  }

  bool launch(const Plan &plan, size_t number, char *const *addresses, char *arena) override {
    const Step &step = plan.steps[number];
    if (const auto *check = std::get_if<CheckStep>(&step.work))
      return passes(*check, plan, step, addresses);
    if (step.staysOnCpu())
      return runOnCpu(plan, step, addresses);
    const Program &program = *plan.device->steps[number];
    if (!program.instance)
      if (auto fresh = std::make_shared<Launcher>(program); fresh->load())
        program.instance = std::move(fresh);
    auto *launcher = static_cast<Launcher *>(program.instance.get());
    if (!launcher || !queue().admit(estimateLaunch(step.bytes, step.flops)))
      return false;
    places.resize(plan.buffers.size());
    ranges.clear();
    for (int32_t buffer : step.buffers)
      ranges.emplace_back(places[buffer] = std::bit_cast<Address>(addresses[buffer]),
                          plan.buffers[buffer].bytes);
    std::optional<Slot> copied = std::holds_alternative<CopyStep>(step.work)
                                     ? known.find(ranges[0].first, ranges[0].second)
                                     : std::nullopt;
    known.follow(program.formulas, ranges, step.inputCount);
    if (copied && ranges[0].second == byteSize(std::get<CopyStep>(step.work).type))
      known.note(ranges[1].first, ranges[0].second, copied);
    launcher->bind(places.data(), slots, std::bit_cast<Address>(arena));
    return launcher->submit();
  }

  int64_t arenaBytesOf(const Plan &plan) const override { return plan.device->arenaBytes; }

  Memory allocate(int64_t bytes) override {
    auto block = std::make_shared<DeviceBlock>();
    return block->allocate(std::max<int64_t>(bytes, 1))
               ? Memory(block, std::bit_cast<char *>(block->address()))
               : nullptr;
  }

  bool copy(char *target, const char *source, int64_t bytes) override {
    auto [to, from] = std::array{std::bit_cast<Address>(target), std::bit_cast<Address>(source)};
    known.note(to, bytes, known.find(from, bytes));
    return bytes == 0 || (queue().admit(estimateLaunch(2 * bytes, 0)) &&
                          driver.copyOnDevice(to, from, bytes, queue().stream()));
  }

  bool toHost(char *host, const char *source, int64_t bytes) override {
    Transfer transfer{host, std::bit_cast<Address>(source), bytes};
    if (std::optional<Slot> value = known.find(transfer.device, bytes)) {
      std::memcpy(host, &*value, bytes);
      return true;
    }
    if (!queue().download({&transfer, 1}))
      return false;
    if (std::optional<Slot> value = scalarAt(host, bytes))
      known.note(transfer.device, bytes, value);
    return true;
  }

  bool fromHost(char *target, const char *host, int64_t bytes) override {
    known.note(std::bit_cast<Address>(target), bytes, scalarAt(host, bytes));
    return queue().upload({const_cast<char *>(host), std::bit_cast<Address>(target), bytes});
  }

private:
  bool runOnCpu(const Plan &plan, const Step &step, char *const *addresses) {
    const auto &routine = std::get<RoutineStep>(step.work);
    int threads = threadCount();
    std::deque<ScopedBlock> blocks;
    std::vector<char *> copies;
    for (int32_t buffer : step.buffers) {
      int64_t bytes = plan.buffers[buffer].bytes;
      bool isInput = std::cmp_less(copies.size(), step.inputCount);
      copies.push_back(blocks.emplace_back(bytes).data());
      if (blocks.back().failed() || (isInput && !toHost(copies.back(), addresses[buffer], bytes)))
        return false;
    }
    ScopedBlock scratch(scratchBytes(routine, threads));
    if (scratch.failed())
      return false;
    run(routine, {copies.data(), scratch.data(), threads});
    int32_t result = step.buffers.back();
    return fromHost(addresses[result], copies.back(), plan.buffers[result].bytes);
  }

  bool passes(const CheckStep &check, const Plan &plan, const Step &step, char *const *addresses) {
    std::vector<Slot> values(step.buffers.size());
    std::vector<char *> shown;
    for (int32_t buffer : step.buffers) {
      char *value = shown.emplace_back(reinterpret_cast<char *>(&values[shown.size()]));
      if (!toHost(value, addresses[buffer], std::min<int64_t>(plan.buffers[buffer].bytes, 8)))
        return false;
      if (!*shown.front())
        return true;
    }
    return failCheck(check, shown.data());
  }

  const Slot *slots;
  KnownScalars known;
  std::vector<Address> places;
  std::vector<std::pair<Address, int64_t>> ranges;
};

} // namespace

bool runStepByStep(const Plan &plan, std::span<const Address> addresses, const Slot *slots,
                   Address arena) {
  std::vector<char *> places;
  for (Address address : addresses)
    places.push_back(std::bit_cast<char *>(address));
  Gpu gpu(plan, addresses, slots);
  Loops loops(gpu);
  bool succeeded = true;
  for (size_t step = 0; succeeded && step < plan.steps.size(); ++step)
    succeeded = loops.run(plan, step, places.data(), std::bit_cast<char *>(arena));
  counters.kernelLaunches.add(loops.launches);
  return succeeded;
}

} // namespace oblea::rt::cuda
