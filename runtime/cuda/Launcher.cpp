#include "runtime/cuda/Launcher.h"

#include "runtime/cuda/Memory.h"
#include "runtime/cuda/Queue.h"
#include "runtime/system/Error.h"

#include <bit>
#include <utility>

namespace oblea::rt::cuda {
namespace {

bool load(const Module &module) {
  std::array<char, 4096> log{};
  std::array options = {JitOption::ErrorLog, JitOption::ErrorLogBytes};
  std::array<void *, 2> values = {log.data(), std::bit_cast<void *>(log.size() - 1)};
  ModuleHandle handle = nullptr;
  if (!callWithMemory(driver.moduleLoad, &handle, module.ptx.c_str(), options.size(),
                      options.data(), values.data())) {
    std::string_view text = log.data();
    if (!text.empty())
      pendingError().message.append("\n").append(text.substr(0, text.find_last_not_of('\n') + 1));
    return false;
  }
  module.loaded = std::shared_ptr<void>(handle, [](ModuleHandle unused) {
    Lock lock(deviceMutex());
    queue().retire([unused] { return driver.moduleUnload(unused); });
  });
  return true;
}

} // namespace

bool findFunction(const Module &module, const std::string &entry, FunctionHandle &function) {
  return (module.loaded || load(module)) &&
         callWithMemory(driver.moduleGetFunction, &function,
                        static_cast<ModuleHandle>(module.loaded.get()), entry.c_str());
}

bool launch(const KernelNode &node, StreamHandle stream) {
  return callWithMemory(driver.launchKernel, node.function, node.gridX, 1, 1, node.blockX, 1, 1,
                        node.sharedBytes, stream, node.parameters, nullptr);
}

Launcher::Launcher(const Program &program) : program(program), kernels(program.launches.size()) {
  for (uint32_t number = 0; const Launch &launch : program.launches) {
    for (const Argument &argument : launch.arguments) {
      if (argument.kind != Argument::Immediate)
        variables.push_back({argument, static_cast<uint32_t>(values.size()), number});
      values.push_back(argument.value);
    }
    tails.resize(std::max<size_t>(tails.size(), launch.stream + 1), -1);
    tails[launch.stream] = static_cast<int32_t>(number++);
  }
  for (uint64_t &value : values)
    pointers.push_back(&value);

  auto giveEvent = [&](int32_t launch) {
    if (launch >= 0 && !kernels[launch].event)
      kernels[launch].event = eventCount++;
  };
  void **arguments = pointers.data();
  for (Kernel *kernel = kernels.data(); const Launch &launch : program.launches) {
    kernel++->parameters = {.gridX = launch.blocks,
                            .blockX = launch.threads,
                            .sharedBytes = launch.sharedBytes,
                            .parameters = arguments};
    arguments += launch.arguments.size();
    for (int32_t other : launch.events)
      giveEvent(other);
  }
  for (size_t stream = 1; stream < tails.size(); ++stream)
    giveEvent(tails[stream]);
}

Launcher::~Launcher() { retireGraph(); }

void Launcher::retireGraph() {
  Lock lock(deviceMutex());
  if (ExecutableHandle unused = std::exchange(executable, nullptr))
    queue().retire([unused] { return driver.graphExecutableDestroy(unused); });
  if (GraphHandle unused = std::exchange(graph, nullptr))
    queue().retire([unused] { return driver.graphDestroy(unused); });
}

bool Launcher::load() {
  // What forgotten plans have left goes when new ones come.
  if (queue().hasRetired() && !queue().drain())
    return false;
  constexpr uint32_t sharedBytesUnasked = 48 << 10;
  for (Kernel *kernel = kernels.data(); const Launch &launch : program.launches) {
    FunctionHandle &function = kernel++->parameters.function;
    if (!findFunction(*launch.module, launch.entry, function))
      return false;
    if (launch.sharedBytes > sharedBytesUnasked &&
        !driver.functionSetAttribute(function, FunctionAttribute::MostDynamicSharedBytes,
                                     static_cast<int>(launch.sharedBytes)))
      return false;
  }
  return true;
}

void Launcher::bind(const Address *buffers, const Slot *slots, Address arena) {
  for (const auto &[source, position, kernel] : variables) {
    uint64_t value = source.kind == Argument::Address   ? buffers[source.value] + source.offset
                     : source.kind == Argument::Operand ? slots[source.value]
                                                        : arena + source.value;
    if (std::exchange(values[position], value) != value)
      kernels[kernel].changed = true;
  }
}

bool Launcher::submit() {
  return queue().usesGraphs && kernels.size() > 1 ? submitGraph() : submitOnStreams();
}

bool Launcher::instantiate() {
  // A failed attempt may have left half a graph.
  retireGraph();
  GraphHandle fresh = nullptr;
  if (!driver.graphCreate(&fresh, 0))
    return false;
  graph = fresh;
  std::vector<NodeHandle> after;
  for (size_t i = 0; i < kernels.size(); ++i) {
    after.clear();
    for (int32_t other : program.launches[i].after)
      after.push_back(kernels[other].node);
    if (!callWithMemory(driver.graphAddKernelNode, &kernels[i].node, graph,
                        after.empty() ? nullptr : after.data(), after.size(),
                        &kernels[i].parameters))
      return false;
    kernels[i].changed = false;
  }
  ExecutableHandle instance = nullptr;
  if (!callWithMemory(driver.graphInstantiate, &instance, graph, 0))
    return false;
  executable = instance;
  return true;
}

bool Launcher::submitGraph() {
  if (!executable && !instantiate())
    return false;
  // An update does not affect the launches that are in flight.
  for (Kernel &kernel : kernels) {
    if (kernel.changed &&
        !driver.graphUpdateKernelNode(executable, kernel.node, &kernel.parameters))
      return false;
    kernel.changed = false;
  }
  return callWithMemory(driver.graphLaunch, executable, queue().stream());
}

bool Launcher::submitOnStreams() {
  Queue &order = queue();
  Events &events = order.orderingEvents;
  // Event 0 holds the other streams back until the main one has done all earlier calls.
  if (tails.size() > 1 && !(order.reserveStreams(tails.size()) && events.reserve(eventCount) &&
                            driver.eventRecord(events[0], order.stream())))
    return false;
  for (size_t stream = 1; stream < tails.size(); ++stream)
    if (tails[stream] >= 0 && !driver.streamWaitEvent(order.stream(stream), events[0], 0))
      return false;
  for (size_t i = 0; i < kernels.size(); ++i) {
    StreamHandle stream = order.stream(program.launches[i].stream);
    for (int32_t other : program.launches[i].events)
      if (!driver.streamWaitEvent(stream, events[kernels[other].event], 0))
        return false;
    if (!launch(kernels[i].parameters, stream) ||
        (kernels[i].event && !driver.eventRecord(events[kernels[i].event], stream)))
      return false;
  }
  for (size_t stream = 1; stream < tails.size(); ++stream)
    if (tails[stream] >= 0 &&
        !driver.streamWaitEvent(order.stream(), events[kernels[tails[stream]].event], 0))
      return false;
  return true;
}

bool Launcher::submitTimed(size_t steps) {
  Events &events = queue().timingEvents;
  if (!events.reserve(steps + 1))
    return false;
  for (size_t step = 0, next = 0; step <= steps; ++step) {
    if (!driver.eventRecord(events[step], queue().stream()))
      return false;
    for (; next < kernels.size() && std::cmp_equal(program.launches[next].step, step); ++next)
      if (!launch(kernels[next].parameters, queue().stream()))
        return false;
  }
  return true;
}

} // namespace oblea::rt::cuda
