#include "frontend/uir/Ordering.h"

namespace oblea::uir {
namespace {

struct Version {
  std::vector<const Node *> loads;
  const Node *store = nullptr;
  bool hasAfter = false;
};

using Versions = DenseMap<const Node *, Version>;

bool collectVersions(const Program &program, Versions &versions) {
  const Text &text = program.text;
  for (const Node &node : program.graph.nodes()) {
    if (node.op == Op::Load) {
      versions[node.version].loads.push_back(&node);
    } else if (node.op == Op::After) {
      versions[node.operands[0]].hasAfter = true;
    } else if (node.op == Op::Store) {
      if (const Node *first = std::exchange(versions[node.version].store, &node))
        return text.fail(rt::ErrorCode::Type, node.origin,
                         "a version receives at most one store, and this one has that on line " +
                             Twine(text.siteOf(first->origin).line));
    }
  }
  for (const Node &node : program.graph.nodes())
    if (node.op == Op::Store && !versions[node.version].hasAfter)
      return text.fail(rt::ErrorCode::Type, node.origin,
                       "this store needs an 'after' that names it and the version that it writes");
  return true;
}

/// A node of the search, with what must come before it and has not been looked at yet.
struct Visit {
  const Node *node;
  Operands operands;
  Operands loads;
};

/// Operands alone form no cycle, so some store on it is waiting for a load.
bool failCycle(const Text &text, ArrayRef<Visit> cycle) {
  for (auto [position, visit] : llvm::enumerate(cycle)) {
    const Node *next = cycle[(position + 1) % cycle.size()].node;
    if (!llvm::is_contained(visit.node->operands, next))
      return text.fail(rt::ErrorCode::Type, next->origin,
                       "the order is cyclic: this load must come before the store on line " +
                           Twine(text.siteOf(visit.node->origin).line) +
                           ", and also has to wait for it");
  }
  llvm_unreachable("a node is younger than its operands");
}

} // namespace

bool orderMemory(Program &program) {
  Versions versions;
  if (!collectVersions(program, versions))
    return false;
  enum State : uint8_t { New, Open, Done };
  std::vector<State> states(program.graph.nodes().size(), New);
  std::vector<Visit> stack;
  auto enter = [&](const Node *node) {
    if (states[node->id] != New)
      return;
    states[node->id] = Open;
    stack.push_back(
        {node, node->operands,
         node->op == Op::Store ? Operands(versions.at(node->version).loads) : Operands()});
  };
  for (const Node &root : program.graph.nodes()) {
    for (enter(&root); !stack.empty();) {
      Visit &visit = stack.back();
      Operands &waiting = visit.operands.empty() ? visit.loads : visit.operands;
      if (waiting.empty()) {
        states[visit.node->id] = Done;
        program.order.push_back(visit.node);
        stack.pop_back();
        continue;
      }
      const Node *next = waiting.consume_front();
      if (states[next->id] == Open)
        return failCycle(program.text, ArrayRef(stack).drop_until(
                                           [&](const Visit &open) { return open.node == next; }));
      enter(next);
    }
  }
  return true;
}

} // namespace oblea::uir
