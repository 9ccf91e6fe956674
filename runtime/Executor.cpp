// Replays a plan on the CPU. Everything that the call needs is allocated before the first step, so
// a call that fails has changed none of its arguments.
#include "runtime/Counters.h"
#include "runtime/Format.h"
#include "runtime/SmallBuffer.h"
#include "runtime/Steps.h"
#include "runtime/Tensor.h"
#include "runtime/ThreadPool.h"

#include <chrono>

namespace oblea::rt {
namespace {

char *elementsOf(Object *object) {
  return object->type->kind == TypeInfo::Tensor ? static_cast<Tensor *>(object)->data
                                                : static_cast<Array *>(object)->data();
}

class Replay {
public:
  Replay(const Plan &plan, Object *const *objects, Slot *slots)
      : plan(plan), objects(objects), slots(slots), addresses(plan.buffers.size()) {}
  Replay(const Replay &) = delete;
  Replay &operator=(const Replay &) = delete;

  ~Replay() {
    for (size_t i = 0; i < values.size(); ++i)
      if (plan.nodes[i].type->isReference())
        release(asObject(values[i]));
  }

  bool run(Slot *result) {
    int threads = threadCount();
    int64_t scratch = 0;
    for (const Step &step : plan.steps)
      std::visit(
          [&](const auto &work) {
            if constexpr (requires { scratchBytes(work, threads); })
              scratch = std::max(scratch, scratchBytes(work, threads));
          },
          step.work);
    alignas(blockAlignment) std::array<char, 4096> small;
    int64_t bytes = plan.arenaBytes + scratch;
    ScopedBlock large(bytes > std::ssize(small) ? bytes : 0);
    if (large.failed() || !allocateNodes())
      return false;
    char *arena = large.data() ? large.data() : small.data();
    locateBuffers(arena);
    if (!runSteps(arena + plan.arenaBytes, threads))
      return false;
    fillNodes();
    for (const Write &write : plan.writes)
      store(objects[write.object], write.indexNode < 0 ? write.index : values[write.indexNode],
            share(write.node));
    if (plan.result >= 0)
      *result = share(plan.result);
    return true;
  }

private:
  Object *allocate(const Node &node) {
    switch (node.kind) {
    case Node::Argument:
      retain(objects[node.index]);
      return objects[node.index];
    case Node::Text:
      return newString(node.text);
    case Node::Tensor:
      return newTensor(node.type->dtype, node.layout);
    case Node::View:
      return newView(*asObject<Tensor>(values[node.children[0]]), node.layout, slots[node.index],
                     node.readOnly);
    case Node::Instance:
      return newInstance(*node.type);
    default:
      break;
    }
    Ref<Array> array(newArray(*node.type, node.index));
    for (int64_t i = 0; array && node.kind == Node::Batch && i < node.index; ++i) {
      Instance *item = newInstance(*node.type->item);
      if (!item)
        return nullptr;
      array->initialize(i, asSlot(item));
    }
    return array.take();
  }

  bool allocateNodes() {
    for (const Node &node : plan.nodes) {
      if (node.kind <= Node::Element || node.kind == Node::Choice) {
        values.push(node.kind == Node::Operand ? slots[node.index] : node.index);
        continue;
      }
      Object *object = allocate(node);
      if (!object)
        return false;
      values.push(asSlot(object));
    }
    return true;
  }

  void locateBuffers(char *arena) {
    for (size_t i = 0; i < plan.buffers.size(); ++i) {
      const Buffer &buffer = plan.buffers[i];
      switch (buffer.kind) {
      case Buffer::Argument:
        addresses[i] = elementsOf(objects[buffer.where]);
        break;
      case Buffer::Operand:
        addresses[i] = reinterpret_cast<char *>(slots + buffer.where);
        break;
      case Buffer::Constant:
        addresses[i] = const_cast<char *>(plan.constants.data()) + buffer.where;
        break;
      case Buffer::Arena:
        addresses[i] = arena + buffer.where;
        break;
      case Buffer::Result:
        addresses[i] = elementsOf(asObject(values[buffer.where]));
        break;
      }
    }
  }

  bool runSteps(char *scratch, int threads) {
    using Clock = std::chrono::steady_clock;
    bool timed = !plan.stepTimes.empty();
    int64_t launches = 0;
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < plan.steps.size(); ++i) {
      const Step &step = plan.steps[i];
      SmallBuffer<char *, 16> operands;
      for (int32_t buffer : step.buffers)
        operands.push(addresses[buffer]);
      StepContext context{operands.data(), scratch, threads};
      auto start = timed ? Clock::now() : Clock::time_point();
      succeeded = (i > plan.firstCommit || checkInterrupt()) &&
                  std::visit([&](const auto &work) { return perform(work, context); }, step.work);
      if (timed)
        plan.stepTimes[i] =
            std::min(plan.stepTimes[i], std::chrono::nanoseconds(Clock::now() - start).count());
      launches += succeeded && step.isLaunch;
    }
    if (timed)
      ++plan.timedReplays;
    counters.kernelLaunches.add(launches);
    return succeeded;
  }

  template <typename Work> static bool perform(const Work &work, const StepContext &context) {
    rt::run(work, context);
    return true;
  }

  static bool perform(const CopyStep &copy, const StepContext &context) {
    copyElements(copy.type, context.buffers[1], copy.target, context.buffers[0],
                 Layout::rowMajor(copy.target.shape()));
    return true;
  }

  static bool perform(const CheckStep &check, const StepContext &context) {
    if (!*context.buffers[0])
      return true;
    std::string message = check.pieces[0];
    for (size_t i = 0; i < check.types.size(); ++i) {
      appendValue(message, scalarType(check.types[i]),
                  loadScalar(check.types[i], context.buffers[i + 1]), check.formats[i]);
      message += check.pieces[i + 1];
    }
    fail(check.code, message);
    for (const Site &site : check.trace)
      addFrame(site);
    return false;
  }

  /// A further reference to a node's value.
  Slot share(int32_t node) {
    if (plan.nodes[node].type->isReference())
      retain(asObject(values[node]));
    return values[node];
  }

  static void store(Object *object, int64_t index, Slot value) {
    const TypeInfo &type = *object->type;
    if (type.kind == TypeInfo::Array) {
      auto *array = static_cast<Array *>(object);
      Slot previous = array->at(index);
      array->initialize(index, value);
      if (type.item->isReference())
        release(asObject(previous));
      return;
    }
    Slot previous = std::exchange(static_cast<Instance *>(object)->fields()[index], value);
    if (type.fields[index].type->isReference())
      release(asObject(previous));
  }

  void fillBatch(const Node &node, Array &array) {
    for (size_t field = 0; field < node.children.size(); ++field) {
      DType type = node.type->item->fields[field].type->dtype;
      const char *column = addresses[node.children[field]];
      for (Instance *item : array.items<Instance *>())
        item->fields()[field] = loadScalar(type, std::exchange(column, column + byteSize(type)));
    }
  }

  void fillNodes() {
    for (size_t i = 0; i < plan.nodes.size(); ++i) {
      const Node &node = plan.nodes[i];
      if (node.kind == Node::Element) {
        values[i] = loadScalar(node.type->dtype, addresses[node.index]);
      } else if (node.kind == Node::Choice) {
        values[i] = share(node.children[values[node.children[0]] ? 1 : 2]);
      } else if (node.kind == Node::View && node.children.size() > 1) {
        auto *view = asObject<Tensor>(values[i]);
        view->data = view->address(values[node.children[1]]);
      }
    }
    for (size_t i = 0; i < plan.nodes.size(); ++i) {
      const Node &node = plan.nodes[i];
      if (node.kind == Node::Batch)
        fillBatch(node, *asObject<Array>(values[i]));
      else if (node.kind == Node::Array || node.kind == Node::Instance)
        for (int64_t child = 0; child < std::ssize(node.children); ++child)
          store(asObject(values[i]), child, share(node.children[child]));
    }
  }

  const Plan &plan;
  Object *const *objects;
  Slot *slots;
  SmallBuffer<char *, 32> addresses;
  SmallBuffer<Slot, 16> values;
};

} // namespace

bool execute(const Plan &plan, Object *const *objects, Slot *slots, Slot *result) {
  return Replay(plan, objects, slots).run(result);
}

} // namespace oblea::rt
