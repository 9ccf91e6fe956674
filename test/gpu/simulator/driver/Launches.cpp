// Kernel launches, on streams and in graphs. Arguments are copied when they are given.
#include "test/gpu/simulator/driver/Driver.h"

#include <algorithm>
#include <cstring>

namespace oblea::sim {

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
  Handle function;
  Dimensions grid;
  Dimensions block;
  unsigned sharedBytes;
  void **parameters;
  void **extra;
  // These two count only without a function.
  Handle kernel;
  Handle context;
};

namespace {

/// `extra` lists keys and values, and gives all parameters in one buffer.
void copyFromExtra(void **extra, std::vector<char> &parameters) {
  enum : uintptr_t { End, Buffer, Size };
  const void *buffer = nullptr;
  const size_t *size = nullptr;
  for (; *extra; extra += 2) {
    auto key = reinterpret_cast<uintptr_t>(extra[0]);
    require(key == Buffer || key == Size, "unknown key in `extra`");
    if (key == Buffer)
      buffer = extra[1];
    else
      size = static_cast<const size_t *>(extra[1]);
  }
  require(buffer && size && *size == parameters.size(),
          "`extra` needs a buffer with the size of the kernel's parameters");
  std::copy_n(static_cast<const char *>(buffer), *size, parameters.begin());
}

Launch prepare(Context &context, const KernelNode &node) {
  Launch launch{context.functions[node.function], node.grid, node.block, node.sharedBytes};
  const Kernel &kernel = *launch.kernel;
  for (unsigned axis = 0; axis < 3; ++axis) {
    require(node.grid[axis] && node.grid[axis] <= largestGrid[axis], "the grid is out of range");
    require(node.block[axis] && node.block[axis] <= largestBlock[axis],
            "the block is out of range");
  }
  require(volume(node.block) <= kernel.maxThreads, "the block has too many threads");
  require(kernel.requiredBlock.value_or(node.block) == node.block,
          "the block differs from the kernel's .reqntid");
  require(node.sharedBytes <=
              kernel.mostDynamicShared.value_or(sharedBytesPerBlock - kernel.shared.bytes),
          "the block needs too much shared memory");

  require(!node.parameters || !node.extra, "parameters are given in both ways");
  launch.parameters.resize(kernel.parameters.bytes);
  if (node.extra) {
    copyFromExtra(node.extra, launch.parameters);
    return launch;
  }
  void **next = node.parameters;
  for (Extent parameter : kernel.parameters.extents) {
    require(next && *next, "a parameter is missing");
    std::memcpy(launch.parameters.data() + parameter.offset, *next++, parameter.size);
  }
  return launch;
}

size_t positionIn(const Graph &graph, Handle node) {
  // Handles only grow, so the nodes are sorted.
  auto found = std::ranges::lower_bound(graph.nodes, node, {}, &Node::handle);
  require(found != graph.nodes.end() && found->handle == node, "the node is not in this graph");
  return found - graph.nodes.begin();
}

} // namespace

DRIVER_FUNCTION cuLaunchKernel(Handle function, unsigned gridX, unsigned gridY, unsigned gridZ,
                               unsigned blockX, unsigned blockY, unsigned blockZ,
                               unsigned sharedBytes, Handle stream, void **parameters,
                               void **extra) {
  return call(__func__, [&](Context &context) {
    KernelNode node{
        function, {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, parameters, extra};
    context.enqueue(stream, context.kernelAction(prepare(context, node)));
    driver().amount = volume(node.grid);
  });
}

DRIVER_FUNCTION cuGraphCreate(Handle *graph, unsigned flags) {
  return call(__func__, [&](Context &context) {
    require(graph && flags == 0, "a null pointer or unknown flags");
    *graph = context.graphs.add({});
  });
}

DRIVER_FUNCTION cuGraphDestroy(Handle graph) {
  return call(__func__, [&](Context &context) { context.graphs.remove(graph); });
}

DRIVER_FUNCTION cuGraphAddKernelNode_v2(Handle *handle, Handle graph, const Handle *dependencies,
                                        size_t count, const KernelNode *given) {
  return call(__func__, [&](Context &context) {
    Graph &owner = context.graphs[graph];
    Node node{newHandle(), place(given).function, prepare(context, *given)};
    for (size_t i = 0; i < count; ++i) {
      size_t position = positionIn(owner, (&place(dependencies))[i]);
      require(!std::ranges::count(node.after, position), "a dependency is given twice");
      node.after.push_back(position);
    }
    place(handle) = node.handle;
    owner.nodes.push_back(std::move(node));
  });
}

DRIVER_FUNCTION cuGraphInstantiateWithFlags(Handle *executable, Handle graph,
                                            unsigned long long flags) {
  return call(__func__, [&](Context &context) {
    require(executable && flags == 0, "a null pointer, or flags that are not simulated");
    driver().amount = context.graphs[graph].nodes.size();
    *executable = context.executables.add({context.graphs[graph].nodes, graph});
  });
}

DRIVER_FUNCTION cuGraphExecKernelNodeSetParams_v2(Handle executable, Handle handle,
                                                  const KernelNode *given) {
  return call(__func__, [&](Context &context) {
    Graph &graph = context.executables[executable];
    // The handle belongs to the original graph, and dies with it.
    require(context.graphs.objects.contains(graph.original), "the node's graph has been destroyed");
    Node &node = graph.nodes[positionIn(graph, handle)];
    node.launch = prepare(context, place(given));
    node.function = given->function;
  });
}

DRIVER_FUNCTION cuGraphLaunch(Handle executable, Handle stream) {
  return call(__func__, [&](Context &context) {
    Graph &graph = context.executables[executable];
    for (const Node &node : graph.nodes)
      context.functions[node.function];
    driver().amount = graph.nodes.size();
    WorkPointer start = context.enqueue(stream, {}, {graph.lastLaunch});
    std::vector<WorkPointer> works;
    for (const Node &node : graph.nodes) {
      std::vector<WorkPointer> after{start};
      for (size_t position : node.after)
        after.push_back(works[position]);
      works.push_back(context.queue.submit(context.kernelAction(node.launch), std::move(after)));
    }
    graph.lastLaunch = context.enqueue(stream, {}, std::move(works));
  });
}

DRIVER_FUNCTION cuGraphExecDestroy(Handle executable) {
  return call(__func__, [&](Context &context) { context.executables.remove(executable); });
}

} // namespace oblea::sim
