#include "runtime/object/Object.h"

#include "runtime/object/Cycles.h"
#include "runtime/object/Positions.h"
#include "runtime/system/Counters.h"
#include "runtime/system/Error.h"
#include "runtime/system/FreeMemory.h"
#include "runtime/system/Interrupts.h"
#include "runtime/system/Locks.h"
#include "runtime/tensor/Tensor.h"

#include <array>
#include <cstdlib>
#include <cstring>

namespace oblea::rt {
namespace {

constexpr int64_t constantReferences = int64_t{1} << 60;

std::array<TypeInfo, std::size(allDTypes)> typesPerElement(TypeInfo::Kind kind) {
  std::array<TypeInfo, std::size(allDTypes)> types;
  for (size_t i = 0; i < types.size(); ++i) {
    types[i].kind = kind;
    types[i].dtype = static_cast<DType>(i);
    std::string element(nameOf(types[i].dtype));
    types[i].name = kind == TypeInfo::Tensor ? "Tensor<" + element + ">" : element;
  }
  return types;
}

void *allocateZeroed(int64_t bytes) {
  return fitsInMemory(bytes) ? std::calloc(bytes, 1) : nullptr;
}

Array *newSequence(const TypeInfo &type, int64_t count, int64_t itemSize) {
  int64_t bytes = 0;
  if (__builtin_mul_overflow(count, itemSize, &bytes) ||
      __builtin_add_overflow(bytes, sizeof(Array), &bytes)) {
    fail(ErrorCode::OutOfMemory, "cannot allocate " + std::to_string(count) + " array elements");
    return nullptr;
  }
  auto *array = static_cast<Array *>(newObject(type, bytes));
  if (array)
    array->count = count;
  return array;
}

} // namespace

// These are never destroyed: an embedder may release objects while the process exits.
const TypeInfo &scalarType(DType type) {
  [[clang::no_destroy]] static const auto types = typesPerElement(TypeInfo::Scalar);
  return types[static_cast<int>(type)];
}

const TypeInfo &tensorType(DType type) {
  [[clang::no_destroy]] static const auto types = typesPerElement(TypeInfo::Tensor);
  return types[static_cast<int>(type)];
}

const TypeInfo &stringType() {
  [[clang::no_destroy]] static const TypeInfo type{.kind = TypeInfo::String, .name = "String"};
  return type;
}

Slot Array::at(int64_t index) const {
  const TypeInfo &item = *type->item;
  return loadScalar(item.isReference() ? DType::Int64 : item.dtype,
                    data() + index * item.storedSize());
}

void Array::initialize(int64_t index, Slot value) {
  const TypeInfo &item = *type->item;
  storeScalar(item.isReference() ? DType::Int64 : item.dtype, data() + index * item.storedSize(),
              value);
}

Object *newObject(const TypeInfo &type, int64_t bytes) {
  // glibc's calloc bypasses its per-thread cache, which matters for small objects.
  bool small = bytes <= 1024;
  if (!small)
    collectCyclesIfDue();
  auto *object = static_cast<Object *>(small ? std::malloc(bytes) : allocateZeroed(bytes));
  if (!object) {
    collectCycles();
    freeIdleBlocks();
    object = static_cast<Object *>(allocateZeroed(bytes));
  }
  if (!object) {
    failToAllocate(bytes);
    return nullptr;
  }
  if (small)
    std::memset(static_cast<void *>(object + 1), 0, bytes - sizeof(Object));
  object->references.store(1, std::memory_order_relaxed);
  object->type = &type;
  counters.allocatedBytes.add(bytes);
  counters.liveObjects.add();
  return object;
}

Instance *newInstance(const TypeInfo &type) {
  auto bytes = static_cast<int64_t>(sizeof(Instance) + type.fields.size() * sizeof(Slot));
  return static_cast<Instance *>(newObject(type, bytes));
}

Array *newArray(const TypeInfo &type, int64_t count) {
  if (count < 0) {
    fail(ErrorCode::Index, "an array cannot have " + std::to_string(count) + " elements");
    return nullptr;
  }
  return newSequence(type, count, type.item->storedSize());
}

Array *newString(std::string_view text) {
  Array *string = newSequence(stringType(), bytesWithIndex(std::ssize(text)), 1);
  if (string)
    string->count = static_cast<int64_t>(text.copy(string->data(), text.size()));
  return string;
}

void makeConstant(Object *object) {
  object->references = constantReferences;
  counters.liveObjects.add(-1);
  bool isString = object->type->kind == TypeInfo::String;
  counters.allocatedBytes.add(isString ? -bytesWithIndex(static_cast<Array *>(object)->count) -
                                             static_cast<int64_t>(sizeof(Array))
                                       : -static_cast<int64_t>(sizeof(Instance)));
}

bool isConstant(const Object &object) { return object.references > constantReferences / 2; }

void freeConstant(Object *object) { std::free(object); }

void destroy(Object *object) {
  // A work list, because a linked list may be far longer than the stack is deep.
  std::vector<Object *> dead;
  while (true) {
    if (object->type->kind == TypeInfo::Tensor) {
      releaseStorage(static_cast<Tensor *>(object)->storage);
    } else {
      if (object->type->isCyclic) [[unlikely]]
        unwatch(*object);
      forEachChild(object, [&](Object *child) {
        if (child->references.fetch_sub(1, std::memory_order_acq_rel) == 1)
          dead.push_back(child);
      });
    }
    std::free(object);
    counters.liveObjects.add(-1);
    if (dead.empty())
      return;
    object = dead.back();
    dead.pop_back();
  }
}

Instance *Statics::get() {
  if (Instance *finished = ready)
    return finished;
  std::unique_lock lock = lockUnlessInterrupted(staticsMutex());
  if (!lock)
    return nullptr;
  if (instance)
    return instance;
  instance = newInstance(*type);
  if (instance)
    counters.liveObjects.add(-1);
  if (instance && !initialize()) {
    counters.liveObjects.add();
    release(std::exchange(instance, nullptr));
  }
  return ready = instance;
}

void Statics::offer(Instance *initialized) {
  std::scoped_lock lock(staticsMutex());
  if (instance)
    return;
  retain(initialized);
  counters.liveObjects.add(-1);
  ready = instance = initialized;
}

} // namespace oblea::rt
