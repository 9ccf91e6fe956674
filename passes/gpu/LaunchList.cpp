#include "passes/gpu/LaunchList.h"

#include "passes/gpu/Lower.h"
#include "passes/gpu/ThreadBuilder.h"
#include "passes/gpu/ToNvvm.h"

namespace oblea::gpu {

using namespace ir;
using rt::divideUp;

LaunchList::LaunchList(const rt::Plan &plan, Features features, ModuleSource modules, bool isAlone)
    : features(features), plan(plan), modules(modules),
      flags(rt::roundUp(plan.arenaBytes, rt::blockAlignment)) {
  if (isAlone)
    alone.emplace();
}

void LaunchList::beginStep(const rt::Step &next) {
  step = &next;
  firstLaunch = program->launches.size();
  scratchUsed = 0;
}

void LaunchList::fail(rt::ErrorCode code, const Twine &message) {
  failed = !rt::fail(code, message.str());
}

Module LaunchList::compile(std::string key, llvm::function_ref<void(Operation *)> lower) {
  auto write = [&](mlir::ModuleOp parent) { lower(createModule(parent, "kernels")); };
  Module module = failed ? nullptr : modules({std::move(key), write});
  failed = !module;
  return module;
}

Module LaunchList::compile(const Twine &name, rt::DType type,
                           llvm::function_ref<void(Type, Operation *)> lower) {
  return compile((name + " " + rt::nameOf(type)).str(),
                 [&](Operation *module) { lower(fromDType(module->getContext(), type), module); });
}

Launch &LaunchList::launch(Module module, StringRef entry, int64_t blocks, int64_t threads,
                           Arguments arguments) {
  arguments.insert(arguments.begin(), guard);
  return program->launches.emplace_back(
      Launch{.module = std::move(module),
             .entry = entry.str(),
             .blocks = static_cast<uint32_t>(std::min(blocks, mostBlocks)),
             .threads = static_cast<uint32_t>(threads),
             .arguments = std::move(arguments),
             .step = number(),
             .stream = timing().stream});
}

void LaunchList::launchThreads(Module module, StringRef entry, int64_t count, Arguments arguments) {
  launch(std::move(module), entry, divideUp(count, threadsPerBlock),
         std::min(threadsPerBlock, rt::roundUp(count, threadsPerWarp)), std::move(arguments));
}

// Until `finish`, the offset of 1 marks the address as one within the stream's part of the arena.
Argument LaunchList::scratch(int64_t bytes) {
  int64_t start = std::exchange(scratchUsed, rt::roundUp(scratchUsed + bytes, rt::blockAlignment));
  return bytes ? Argument{Argument::Arena, start, 1} : Argument();
}

Argument LaunchList::addressOf(size_t position, int64_t offset) {
  if (bufferAt(position).kind != rt::Buffer::Operand)
    return {Argument::Address, step->buffers[position], offset};
  Argument place = scratch(sizeof(rt::Slot));
  launch(compile("bookkeeping", lowerBookkeeping), "put", 1, 1,
         {{Argument::Operand, bufferAt(position).where}, place});
  return place;
}

Argument LaunchList::tabulate(ArrayRef<Argument> words) {
  constexpr int64_t wordsPerLaunch = 256;
  // `table`: where to put them, and the words.
  Module module = compile("table", [](Operation *into) {
    ThreadBuilder code(into, "table");
    Value table = code.nextPointer();
    Type word = code.builder.getI64Type();
    for (int64_t i = 0; i < wordsPerLaunch; ++i)
      code.store(code.address(table, word, code.integer(i)), word, code.nextInteger());
  });
  SmallVector<Argument> parts;
  // Each part follows the one before, since its size is a multiple of the alignment.
  for (; !words.empty(); words = words.drop_front(words.take_front(wordsPerLaunch).size())) {
    Arguments arguments = {parts.emplace_back(scratch(wordsPerLaunch * sizeof(rt::Slot)))};
    llvm::append_range(arguments, words.take_front(wordsPerLaunch));
    arguments.resize(1 + wordsPerLaunch);
    launch(module, "table", 1, 1, std::move(arguments));
  }
  return parts.front();
}

void LaunchList::addCopy(rt::DType type, Argument source, Argument target,
                         ArrayRef<int64_t> extents, ArrayRef<int64_t> strides) {
  int64_t rank = std::ssize(extents);
  Arguments arguments = {source, target};
  for (auto [extent, stride] : llvm::zip(extents, strides))
    append(arguments, {extent, stride});
  launchThreads(compile("copy " + Twine(rank), type,
                        [&](Type element, Operation *module) { lowerCopy(element, rank, module); }),
                "copy", divideUp(sizeOf(extents), copiesPerThread), arguments);
}

void LaunchList::addCheck() {
  Argument condition = addressOf(0);
  Argument flag{Argument::Arena, flags + std::ssize(program->checks)};
  Argument earlier = std::exchange(guard, {});
  launch(compile("bookkeeping", lowerBookkeeping), "check", 1, 1, {earlier, condition, flag});
  program->checks.push_back({number(), flag.value});
  guard = flag;
}

// The step's launches follow each other, and the first follows what the step does.
bool LaunchList::endStep() {
  if (failed)
    return false;
  size_t first = firstLaunch;
  std::vector<Launch> &launches = program->launches;
  const rt::Timing &timing = this->timing();
  for (int32_t other : timing.after)
    launches[first].after.push_back(lastLaunches[other]);
  for (int32_t other : timing.events)
    launches[first].events.push_back(lastLaunches[other]);
  for (size_t later = first + 1; later < launches.size(); ++later)
    launches[later].after.push_back(static_cast<int32_t>(later - 1));
  lastLaunches.push_back(static_cast<int32_t>(launches.size() - 1));

  // The steps of one stream share their scratch memory.
  Stream &stream = streams[timing.stream];
  if (scratchUsed == 0)
    return true;
  if (stream.lastUser >= 0 && !llvm::is_contained(launches[first].after, stream.lastUser))
    launches[first].after.push_back(stream.lastUser);
  stream = {std::max(stream.scratchBytes, scratchUsed), lastLaunches.back()};
  return true;
}

std::shared_ptr<const rt::cuda::Program> LaunchList::finish() {
  int64_t end = rt::roundUp(flags + std::ssize(program->checks), rt::blockAlignment);
  std::array<int64_t, mostStreams> starts{};
  for (auto [start, stream] : llvm::zip(starts, streams))
    start = std::exchange(end, end + stream.scratchBytes);
  program->arenaBytes = end;
  for (Launch &launch : program->launches)
    for (Argument &argument : launch.arguments)
      if (argument.kind == Argument::Arena && std::exchange(argument.offset, 0))
        argument.value += starts[launch.stream];
  return program;
}

} // namespace oblea::gpu
