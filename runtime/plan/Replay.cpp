#include "runtime/plan/Replay.h"

#include "runtime/object/Cycles.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt {
namespace {

char *elementsOf(Object *object) {
  return object->type->kind == TypeInfo::Tensor ? static_cast<Tensor *>(object)->data
                                                : static_cast<Array *>(object)->data();
}

} // namespace

/// Returns the reference that was there, if any.
Object *Replay::store(Object *object, int64_t index, Slot value) {
  const TypeInfo &type = *object->type;
  mayHaveClosedCycle = mayHaveClosedCycle || type.isCyclic;
  bool isArray = type.kind == TypeInfo::Array;
  if ((isArray ? type.item : type.fields[index].type)->isReference())
    return exchangeReference(*object, referenceAt(*object, index), asObject(value));
  if (isArray)
    static_cast<Array *>(object)->initialize(index, value);
  else
    static_cast<Instance *>(object)->fields()[index] = value;
  return nullptr;
}

Replay::~Replay() {
  for (size_t i = 0; i < values.size(); ++i)
    if (plan.nodes[i].type->isReference())
      release(asObject(values[i]));
}

Layout Replay::cornerOf(const Node &node, bool hasRun) {
  Layout corner = node.layout;
  for (int64_t axis = 0; axis < corner.rank; ++axis)
    if (int32_t length = node.children[axis]; hasRun || plan.nodes[length].kind != Node::Element)
      corner.extents[axis] = values[length];
  return corner;
}

Object *Replay::allocate(const Node &node) {
  switch (node.kind) {
  case Node::Argument:
    retain(objects[node.index]);
    return objects[node.index];
  case Node::Text:
    return newString(node.text);
  case Node::Tensor:
    return newTensor(node.type->dtype, node.layout, plan.device ? Need::Reserved : Need::Memory);
  case Node::Corner:
    return newTensor(node.type->dtype, Layout::rowMajor(cornerOf(node, false).shape()));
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

bool Replay::allocateNodes() {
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

void Replay::locateBuffers(char *arena) {
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const Buffer &buffer = plan.buffers[i];
    switch (buffer.kind) {
    case Buffer::Argument:
    case Buffer::Result:
      addresses[i] = elementsOf(objectOf(buffer));
      break;
    case Buffer::Operand:
      addresses[i] = reinterpret_cast<char *>(slots + buffer.where);
      break;
    case Buffer::Constant:
      addresses[i] = const_cast<char *>(plan.constants.data()) + buffer.where;
      break;
    case Buffer::Arena:
      addresses[i] = arena ? arena + buffer.where : nullptr;
      break;
    }
  }
}

/// A further reference to a node's value.
Slot Replay::share(int32_t node) {
  if (plan.nodes[node].type->isReference())
    retain(asObject(values[node]));
  return values[node];
}

void Replay::fillBatch(const Node &node, Array &array) {
  for (size_t field = 0; field < node.children.size(); ++field) {
    DType type = node.type->item->fields[field].type->dtype;
    const char *column = addresses[node.children[field]];
    for (Instance *item : array.items<Instance *>())
      item->fields()[field] = loadScalar(type, std::exchange(column, column + byteSize(type)));
  }
}

void Replay::fillNodes() {
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    const Node &node = plan.nodes[i];
    if (node.kind == Node::Element) {
      values[i] = loadScalar(node.type->dtype, addresses[node.index]);
    } else if (node.kind == Node::Choice) {
      values[i] = share(node.children[values[node.children[0]] ? 1 : 2]);
    } else if (node.kind == Node::View && node.children.size() > 1) {
      auto *view = asObject<Tensor>(values[i]);
      view->data = view->address(values[node.children[1]]);
    } else if (node.kind == Node::Corner) {
      auto *tensor = asObject<Tensor>(values[i]);
      Layout corner = cornerOf(node, true);
      tensor->layout = Layout::rowMajor(corner.shape());
      copyElements(tensor->dtype(), tensor->data, tensor->layout, addresses[node.index], corner);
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

void Replay::finish(Slot *result) {
  fillNodes();
  // What one write displaces may be all that holds the target of a later one.
  for (size_t i = 0; const Write &write : plan.writes)
    displaced[i++] =
        store(objects[write.object], write.indexNode < 0 ? write.index : values[write.indexNode],
              share(write.node));
  for (Object *object : displaced.view())
    release(object);
  for (const Initialization &first : plan.initializations)
    if (values[first.condition])
      first.statics->offer(asObject<Instance>(values[first.node]));
  if (plan.result >= 0)
    *result = std::exchange(values[plan.result], 0);
  if (mayHaveClosedCycle)
    collectCyclesIfDue();
}

bool failCheck(const CheckStep &check, char *const *buffers) {
  std::string message = check.pieces[0];
  for (size_t i = 0; i < check.types.size(); ++i) {
    appendValue(message, scalarType(check.types[i]), loadScalar(check.types[i], buffers[i + 1]),
                check.formats[i]);
    message += check.pieces[i + 1];
  }
  fail(check.code, message);
  for (const Site &site : check.trace)
    addFrame(site);
  return false;
}

} // namespace oblea::rt
