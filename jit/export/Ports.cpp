#include "jit/export/Ports.h"

namespace oblea {
namespace {

using rt::Node;
using rt::TypeInfo;
using rt::exported::Port;

class Results {
public:
  Results(const rt::Plan &plan, std::span<rt::Object *const> objects)
      : plan(plan), objects(objects) {}

  Ports ports;

  bool add(int32_t number, Port port) {
    const Node &node = plan.nodes[number];
    port.type = node.type;
    if (node.kind == Node::Choice)
      return add(node.children[1], std::move(port));
    if (node.kind == Node::Corner)
      return refuse(port, "its shape depends on data or on a number that is passed");
    if (node.type->kind == TypeInfo::Scalar || (port.isTensor() && node.kind != Node::Constant)) {
      const rt::Layout &layout = node.kind == Node::Argument
                                     ? static_cast<rt::Tensor *>(objects[node.index])->layout
                                     : node.layout;
      port.shape.assign(layout.shape().begin(), layout.shape().end());
      ports.push_back(std::move(port));
      return true;
    }
    // A gradient by an object has that object's strings and functions too, which are no news.
    bool holdsNoNumbers =
        node.kind == Node::Constant || node.type->kind == TypeInfo::String || node.type->signature;
    if (holdsNoNumbers && !port.path.empty())
      return true;
    bool hasParts = node.kind == Node::Instance ||
                    (node.kind == Node::Array && std::cmp_equal(node.children.size(), node.index));
    if (holdsNoNumbers || !hasParts)
      return refuse(port, "it is " +
                              (node.kind == Node::Constant ? "null" : "a " + node.type->name) +
                              "; give scalars and tensors, or new tuples and objects of those");
    return open.insert(number).second ? addParts(number, port) : refuse(port, "it contains itself");
  }

private:
  bool addParts(int32_t number, const Port &whole) {
    const Node &node = plan.nodes[number];
    for (size_t i = 0; i < node.children.size(); ++i) {
      Port part = whole;
      part.name += "." + (node.kind == Node::Array ? std::to_string(i) : node.type->fields[i].name);
      part.path.push_back(static_cast<int64_t>(i));
      if (!add(node.children[i], std::move(part)))
        return false;
    }
    open.erase(number);
    return true;
  }

  static bool refuse(const Port &port, const std::string &why) {
    return rt::fail(rt::ErrorCode::Type, "'" + port.name + "' cannot be exported: " + why);
  }

  const rt::Plan &plan;
  std::span<rt::Object *const> objects;
  /// The nodes whose parts are being added.
  std::set<int32_t> open;
};

bool writes(const rt::Plan &plan, int64_t object) {
  return std::ranges::any_of(plan.steps, [&](const rt::Step &step) {
    return std::ranges::any_of(
        std::span(step.buffers).subspan(step.inputCount), [&](int32_t output) {
          const rt::Buffer &buffer = plan.buffers[output];
          return buffer.kind == rt::Buffer::Argument && buffer.where == object;
        });
  });
}

bool reaches(const rt::Plan &plan, int32_t start, int64_t object) {
  std::vector<int32_t> work = {start};
  std::set<int32_t> seen;
  while (!work.empty()) {
    int32_t number = work.back();
    work.pop_back();
    const Node &node = plan.nodes[number];
    if (node.kind == Node::Argument && node.index == object)
      return true;
    if (node.kind != Node::Batch && seen.insert(number).second)
      work.insert(work.end(), node.children.begin(), node.children.end());
  }
  return false;
}

} // namespace

std::optional<Ports> resultsOf(const rt::Plan &plan, std::span<rt::Object *const> objects) {
  Results results(plan, objects);
  if (plan.result >= 0 && !results.add(plan.result, {Port::Result, "result"}))
    return std::nullopt;
  return std::move(results.ports);
}

bool noteUses(const rt::Plan &plan, rt::exported::Image &image) {
  for (Port &port : image.ports) {
    if (!port.isTensor())
      continue;
    int64_t object = image.arguments[port.path[0]];
    if (std::ranges::any_of(
            plan.writes, [&](const rt::Write &write) { return reaches(plan, write.node, object); }))
      return rt::fail(rt::ErrorCode::Type, "this function keeps '" + port.name +
                                               "', which the caller may free; keep a copy() of it");
    port.use = writes(plan, object) ? Port::Written : port.use;
  }
  return true;
}

} // namespace oblea
