// A warp runs until all its lanes wait or have exited. Lanes that diverge form paths, which merge
// whenever they come to the same step. As on a GPU since Volta, results do not depend on that:
// shuffles and barriers wait for their lanes.
#include "test/gpu/simulator/device/Block.h"

#include "test/gpu/simulator/ptx/Floats.h"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <numeric>

namespace oblea::sim {
namespace {

constexpr LaneMask allLanes = ~LaneMask{0};

uint32_t roundUp(uint32_t bytes) { return (bytes + 15) / 16 * 16; }

uint64_t coordinate(uint64_t index, Dimensions sizes, unsigned axis) {
  for (unsigned lower = 0; lower < axis; ++lower)
    index /= sizes[lower];
  return index % sizes[axis];
}

LaneMask lanesWhereTrue(const Lanes &predicate) {
  using Values = uint64_t __attribute__((ext_vector_type(warpSize)));
  using Flags = bool __attribute__((ext_vector_type(warpSize)));
  Values values;
  __builtin_memcpy(&values, &predicate, sizeof values);
  return std::bit_cast<LaneMask>(__builtin_convertvector(values & 1, Flags));
}

/// The lane that a shuffle reads, if it is in range.
std::optional<unsigned> shuffleSource(Shuffle mode, int lane, uint64_t distance, uint64_t limits) {
  int amount = static_cast<int>(distance & 31), segment = static_cast<int>(limits >> 8 & 31);
  int bound = (lane & segment) | (static_cast<int>(limits & 31) & ~segment);
  int source = mode == Shuffle::Up          ? lane - amount
               : mode == Shuffle::Down      ? lane + amount
               : mode == Shuffle::Butterfly ? lane ^ amount
                                            : (lane & segment) | (amount & ~segment);
  if (mode == Shuffle::Up ? source >= bound : source <= bound)
    return source;
  return std::nullopt;
}

/// Kernels must not see the rounding mode or the flushing of subnormals that the host has chosen.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment &) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved;
};

} // namespace

Block::Block(const Launch &launch, Memory &memory, Random &random, uint64_t stepLimit)
    : launch(launch), kernel(*launch.kernel), memory(memory), random(random), stepLimit(stepLimit),
      threads(volume(launch.block)), warps((threads + warpSize - 1) / warpSize),
      sharedVariables(kernel.shared.extents),
      shared(roundUp(kernel.shared.bytes) + launch.dynamicSharedBytes),
      granuleShift(std::countr_zero(kernel.sharedGranule)),
      localStride(roundUp(kernel.local.bytes)), local(localStride * threads) {
  sharedVariables[0] = {roundUp(kernel.shared.bytes), launch.dynamicSharedBytes};
  histories.resize((shared.size() >> granuleShift) + 1);
  uint32_t firstThread = 0;
  for (Warp &warp : warps) {
    warp.firstThread = firstThread;
    firstThread += warpSize;
    warp.registers = std::make_unique_for_overwrite<Lanes[]>(kernel.registers);
    // A register that is read before it is written is a NaN, and no address.
    for (Register index = 0; index < kernel.registers; ++index)
      warp.registers[index].fill(0xfffd'dead'fffd'7fad);
    for (auto [index, value] : kernel.literals)
      warp.registers[index].fill(value);
    std::iota(warp.registers[LaneId].begin(), warp.registers[LaneId].end(), 0);
    for (unsigned axis = 0; axis < 3; ++axis) {
      warp.registers[BlockSize + axis].fill(launch.block[axis]);
      warp.registers[GridSize + axis].fill(launch.grid[axis]);
      for (unsigned lane = 0; lane < warpSize; ++lane)
        warp.registers[ThreadId + axis][lane] =
            coordinate(warp.firstThread + lane, launch.block, axis);
    }
  }
}

void Block::run(uint64_t blockIndex) {
  blockStarted = ++now;
  stepsOfWarps = 0;
  local.forgetWrites();
  for (Warp &warp : warps) {
    for (unsigned axis = 0; axis < 3; ++axis)
      warp.registers[BlockId + axis].fill(coordinate(blockIndex, launch.grid, axis));
    warp.copies.clear();
    warp.paths = {{0, static_cast<LaneMask>(lowBits(threads - warp.firstThread))}};
  }
  do {
    barrierPassed = ++now;
    for (size_t count = warps.size(); count > 1; --count)
      std::swap(warps[count - 1], warps[random.below(count)]);
    for (Warp &warp : warps)
      runWarp(warp);
  } while (releaseBarrier());
}

void Block::runWarp(Warp &warp) {
  auto order = [&](const Path &path) {
    return std::pair(path.isWaiting, kernel.steps[path.step].rank);
  };
  while (!warp.paths.empty()) {
    auto next = std::min_element(warp.paths.begin(), warp.paths.end(),
                                 [&](const Path &a, const Path &b) { return order(a) < order(b); });
    if (next->isWaiting)
      return;
    Path path = *next;
    warp.paths.erase(next);
    runPath(warp, path);
  }
}

/// Goes up to and including the next step that can split or suspend the path.
void Block::runPath(Warp &warp, Path path) {
  const Step *first = &kernel.steps[path.step], *step = first;
  LaneMask lanes;
  for (;; ++step) {
    lanes = path.lanes;
    if (step->guard != Sink)
      lanes &= lanesWhereTrue(warp.registers[step->guard]) ^ (step->isGuardNegated ? allLanes : 0);
    if (step->kind >= Step::Branch)
      break;
    if (step->kind <= Step::RoundedComputation)
      compute(warp, *step, lanes);
    else if (step->kind == Step::LoadParameter)
      loadParameter(warp, *step, lanes);
    else if (step->kind > Step::LoadParameter)
      copyAsynchronously(warp, *step, lanes);
    else
      access(warp, *step, lanes);
  }

  uint32_t count = step - first + 1, index = path.step + count - 1;
  stepsOfThreads += uint64_t{count} * std::popcount(path.lanes);
  stepsOfWarps += count;
  if (stepsOfWarps > stepLimit)
    trap(Result::LaunchTimeout, warp, *step, std::countr_zero(path.lanes),
         "the block has not finished within OBLEA_SIM_STEPS");
  if (lanes != path.lanes)
    join(warp, {index + 1, path.lanes & ~lanes});
  if (!lanes)
    return;
  switch (step->kind) {
  case Step::Branch:
    if (step->detail.mode && lanes != path.lanes)
      trap(Result::IllegalInstruction, warp, *step, std::countr_zero(lanes), "bra.uni diverges");
    join(warp, {step->target, lanes});
    break;
  case Step::Exit:
    break;
  case Step::Trap:
    trap(Result::LaunchFailed, warp, *step, std::countr_zero(lanes), "the kernel trapped");
  case Step::Barrier:
    join(warp, {index, lanes, true});
    break;
  default:
    meet(warp, index, lanes);
  }
}

void Block::compute(Warp &warp, const Step &step, LaneMask lanes) {
  static constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  Lanes *registers = warp.registers.get();
  Lanes &result = registers[step.outputs[0]];
  if (step.kind == Step::RoundedComputation)
    std::fesetround(modes[static_cast<int>(step.detail.rounding)]);
  Lanes partial;
  step.compute(lanes == allLanes ? result : partial, registers[step.inputs[0]],
               registers[step.inputs[1]], registers[step.inputs[2]], step.detail);
  if (step.kind == Step::RoundedComputation)
    std::fesetround(FE_TONEAREST);
  if (lanes != allLanes)
    forEachLane(lanes, [&](unsigned lane) { result[lane] = partial[lane]; });
}

Block::Path &Block::join(Warp &warp, Path path) {
  for (Path &other : warp.paths) {
    if (other.step == path.step && other.isWaiting == path.isWaiting) {
      other.lanes |= path.lanes;
      return other;
    }
  }
  return warp.paths.emplace_back(path);
}

/// Lets each group of lanes go on whose members have now all arrived.
void Block::meet(Warp &warp, uint32_t stepIndex, LaneMask lanes) {
  const Step &step = kernel.steps[stepIndex];
  const Lanes &masks = warp.registers[step.inputs[3]];
  auto membersOf = [&](unsigned lane) { return static_cast<LaneMask>(masks[lane]); };
  Path &waiting = join(warp, {stepIndex, lanes, true});
  LaneMask ready = 0;
  while (lanes) {
    unsigned lane = std::countr_zero(lanes);
    LaneMask members = membersOf(lane);
    if (!(members >> lane & 1))
      trap(Result::IllegalInstruction, warp, step, lane, "the lane is not in its own mask");
    forEachLane(members & waiting.lanes, [&](unsigned member) {
      if (membersOf(member) != members)
        trap(Result::IllegalInstruction, warp, step, member, "the lanes disagree on their mask");
    });
    if (!(members & ~waiting.lanes))
      ready |= members;
    lanes &= ~members;
  }
  if (!ready)
    return;
  waiting.lanes &= ~ready;
  std::erase_if(warp.paths, [](const Path &path) { return !path.lanes; });
  exchange(warp, step, ready);
  join(warp, {stepIndex + 1, ready});
}

void Block::multiply(Warp &warp, const FragmentProduct &product) {
  constexpr size_t side = 16, perLane = side * side / warpSize;
  Lanes *registers = warp.registers.get();
  std::array<std::array<std::array<double, side>, side>, 2> factors;
  for (size_t factor : {0, 1}) {
    for (size_t at = 0; at < side * side; ++at) {
      uint64_t pair = registers[product.factors[factor][at % perLane / 2]][at / perLane];
      double value = widen(pair >> (at % 2 * 16) & 0xffff, product.half);
      (product.isByColumns[factor] ? factors[factor][at % side][at / side]
                                   : factors[factor][at / side][at % side]) = value;
    }
  }
  std::array<double, side * side> sums;
  for (size_t at = 0; at < side * side; ++at)
    sums[at] = asFloat(registers[product.c[at % perLane]][at / perLane]);
  for (size_t row = 0; row < side; ++row)
    for (size_t depth = 0; depth < side; ++depth)
      for (size_t column = 0; column < side; ++column)
        sums[row * side + column] += factors[0][row][depth] * factors[1][depth][column];
  for (size_t at = 0; at < side * side; ++at)
    registers[product.d[at % perLane]][at / perLane] = toBits(static_cast<float>(sums[at]));
}

void Block::exchange(Warp &warp, const Step &step, LaneMask lanes) {
  if (step.kind == Step::WarpProduct) {
    multiply(warp, kernel.products[step.target]);
    return;
  }
  if (step.kind == Step::WarpBarrier) {
    warp.synchronized = ++now;
    return;
  }
  Lanes *registers = warp.registers.get();
  Lanes values = registers[step.inputs[0]];
  LaneMask votes = step.kind == Step::WarpBallot ? lanesWhereTrue(values) : 0;
  forEachLane(lanes, [&](unsigned lane) {
    auto members = static_cast<LaneMask>(registers[step.inputs[3]][lane]);
    if (step.kind == Step::WarpBallot) {
      registers[step.outputs[0]][lane] = votes & members;
      return;
    }
    std::optional<unsigned> source =
        shuffleSource(static_cast<Shuffle>(step.detail.mode), static_cast<int>(lane),
                      registers[step.inputs[1]][lane], registers[step.inputs[2]][lane]);
    if (source && !(members >> *source & 1))
      trap(Result::IllegalInstruction, warp, step, lane,
           "the shuffle reads lane " + std::to_string(*source) + ", which is not in the mask");
    registers[step.outputs[0]][lane] = values[source.value_or(lane)];
    registers[step.outputs[1]][lane] = source.has_value();
  });
}

/// Called when nothing can run. Returns false if that is because all threads have exited.
bool Block::releaseBarrier() {
  const Step *barrier = nullptr;
  for (Warp &warp : warps) {
    for (Path &path : warp.paths) {
      const Step &step = kernel.steps[path.step];
      unsigned lane = std::countr_zero(path.lanes);
      if (step.kind != Step::Barrier) {
        auto absent = static_cast<LaneMask>(warp.registers[step.inputs[3]][lane]) & ~path.lanes;
        trap(Result::IllegalInstruction, warp, step, lane,
             "lane " + std::to_string(std::countr_zero(absent)) +
                 " is in the mask but never arrives");
      }
      if (barrier && barrier != &step)
        trap(Result::IllegalInstruction, warp, step, lane,
             "other threads wait at another barrier, on line " + std::to_string(barrier->line));
      barrier = &step;
      path = {path.step + 1, path.lanes};
    }
  }
  return barrier != nullptr;
}

void Block::trap(Result result, const Warp &warp, const Step &step, unsigned lane,
                 const std::string &reason) const {
  auto triple = [&](Register first) {
    auto at = [&](Register index) { return std::to_string(warp.registers[index][lane]); };
    return "(" + at(first) + "," + at(first + 1) + "," + at(first + 2) + ")";
  };
  throw Failure{result, "kernel " + kernel.name + ", PTX line " + std::to_string(step.line) +
                            ", block " + triple(BlockId) + ", thread " + triple(ThreadId) + ": " +
                            reason};
}

/// Such a kernel writes only a corner of its results, and later ones may compute on the rest.
static void allowPartialResults(const Launch &launch, Memory &memory) {
  for (size_t at = 0; at + sizeof(uint64_t) <= launch.parameters.size(); at += sizeof(uint64_t)) {
    uint64_t address = 0;
    std::memcpy(&address, launch.parameters.data() + at, sizeof(address));
    if (Allocation *allocation = memory.lookUp(address, 0))
      allocation->storage.poisonUnwritten();
  }
}

uint64_t execute(const Launch &launch, Memory &memory, Random &random, uint64_t stepsPerBlock) {
  if (launch.kernel->name.ends_with("_within"))
    allowPartialResults(launch, memory);
  DefaultFloatEnvironment environment;
  Block block(launch, memory, random, stepsPerBlock);
  // A stride without a common factor visits every block, and needs no list of them.
  uint64_t count = volume(launch.grid), index = random.below(count), stride = random.below(count);
  while (std::gcd(stride, count) != 1)
    ++stride;
  for (uint64_t done = 0; done < count; ++done, index = (index + stride) % count)
    block.run(index);
  return block.threadSteps();
}

} // namespace oblea::sim
