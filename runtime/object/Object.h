// Reference-counted heap objects. Generated code knows the layouts declared here.
#pragma once

#include "runtime/object/DType.h"

#include <atomic>
#include <bit>
#include <functional>
#include <list>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace oblea::rt {

struct TypeInfo;

struct Field {
  std::string name;
  const TypeInfo *type = nullptr;
  bool frozen = false;
};

/// Describes a type. The compiler creates these and keeps them alive as long as any object.
struct TypeInfo {
  /// A function value is an instance whose fields are its captures.
  enum Kind : uint8_t { Void, Scalar, String, Array, Tensor, Instance, Function };

  Kind kind = Void;
  /// Of a scalar, or of a tensor's elements.
  DType dtype = DType::Bool;
  /// Whether an object of exactly this type can be part of a cycle, and whether one that a field or
  /// an item of this type holds can. They may become true, but only while no code runs.
  bool isCyclic = false;
  bool mayBeCyclic = false;
  /// Of an array.
  const TypeInfo *item = nullptr;
  /// Of a function value's class: the function type that it has.
  const TypeInfo *signature = nullptr;
  std::string name;
  std::vector<Field> fields;
  /// The symbols of the classes, interfaces and function types that an instance belongs to, its own
  /// first.
  std::vector<std::string> supertypes;
  /// Compiled methods by selector; `resolve` supplies those that are missing, or fails with null.
  /// Threads read the newest table without a lock, so those that it has outgrown are kept.
  mutable std::vector<void *> *methods = nullptr;
  mutable std::list<std::vector<void *>> methodTables;
  std::function<void *(int64_t selector)> resolve;
  /// The compiler's own handle for the type.
  const void *origin = nullptr;
  /// The embedder's handle for the program that made the type. Null if all programs share it.
  void *owner = nullptr;

  bool isReference() const { return kind > Scalar; }
  /// A tuple is an instance whose fields are named by their positions.
  bool isTuple() const { return !fields.empty() && fields.front().name == "0"; }
  /// Bytes that a value of this type takes in an array.
  int64_t storedSize() const { return isReference() ? 8 : byteSize(dtype); }
};

const TypeInfo &scalarType(DType type);
const TypeInfo &tensorType(DType type);
const TypeInfo &stringType();

struct Object {
  std::atomic<int64_t> references;
  const TypeInfo *type;
};

/// An array, or a string of UTF-8 bytes. The items follow the header.
struct Array : Object {
  int64_t count;

  char *data() { return reinterpret_cast<char *>(this + 1); }
  const char *data() const { return reinterpret_cast<const char *>(this + 1); }
  template <typename T> std::span<T> items() {
    return {reinterpret_cast<T *>(data()), static_cast<size_t>(count)};
  }
  std::string_view text() const { return {data(), static_cast<size_t>(count)}; }
  /// A borrowed item of an array.
  Slot at(int64_t index) const;
  /// Fills an item that is still zero, taking over the caller's reference.
  void initialize(int64_t index, Slot value);
};

/// An instance of a class. One slot per field follows the header.
struct Instance : Object {
  Slot *fields() { return reinterpret_cast<Slot *>(this + 1); }
};

template <typename T = Object> T *asObject(Slot slot) { return std::bit_cast<T *>(slot); }
inline Slot asSlot(const Object *object) { return std::bit_cast<Slot>(object); }

/// Calls `visit` for each object in a field or an item whose declared type `isWanted`.
template <typename Filter, typename Visit>
void forEachChild(Object *object, Filter isWanted, Visit visit) {
  const TypeInfo &type = *object->type;
  if (type.kind == TypeInfo::Array && isWanted(*type.item))
    for (Object *item : static_cast<Array *>(object)->items<Object *>())
      if (item)
        visit(item);
  for (size_t i = 0; i < type.fields.size(); ++i)
    if (isWanted(*type.fields[i].type))
      if (Object *child = asObject(static_cast<Instance *>(object)->fields()[i]))
        visit(child);
}

template <typename Visit> void forEachChild(Object *object, Visit visit) {
  forEachChild(object, [](const TypeInfo &type) { return type.isReference(); }, visit);
}

/// These return one reference to a zeroed object, or fail with null.
Object *newObject(const TypeInfo &type, int64_t bytes);
Instance *newInstance(const TypeInfo &type);
Array *newArray(const TypeInfo &type, int64_t count);
Array *newString(std::string_view text);

/// Takes a constant of the program out of the counters. Its owner frees it with `freeConstant`.
void makeConstant(Object *object);
bool isConstant(const Object &object);
void freeConstant(Object *object);

/// Frees an object that has no holder left, and whatever only it held.
void destroy(Object *object);

/// Returns once no other thread is searching for cycles.
[[gnu::cold]] void awaitCollection();

/// A count is negative while the object is being searched; CycleSearch.h says why that is a wait.
inline void retain(Object *object) {
  if (object && object->references.fetch_add(1, std::memory_order_relaxed) < 0)
    awaitCollection();
}

/// For an object that cannot be of a cyclic type.
inline void retainAcyclic(Object *object) {
  if (object)
    object->references.fetch_add(1, std::memory_order_relaxed);
}

inline void release(Object *object) {
  if (object && object->references.fetch_sub(1, std::memory_order_acq_rel) == 1)
    destroy(object);
}

/// Owns one reference.
template <typename T> class Ref {
public:
  Ref() = default;
  explicit Ref(T *owned) : object(owned) {}
  Ref(Ref &&other) noexcept : object(other.take()) {}
  Ref &operator=(Ref &&other) noexcept {
    std::swap(object, other.object);
    return *this;
  }
  ~Ref() { release(object); }

  T *get() const { return object; }
  T *operator->() const { return object; }
  T &operator*() const { return *object; }
  explicit operator bool() const { return object != nullptr; }
  T *take() { return std::exchange(object, nullptr); }

private:
  T *object = nullptr;
};

/// The static fields of one class, created and initialized at their first use.
struct Statics {
  Instance *instance = nullptr;
  const TypeInfo *type = nullptr;
  /// Runs the fields' initializers, which already see `instance`.
  std::function<bool()> initialize;
  /// `instance`, once the initializers have finished and other threads may use it.
  std::atomic<Instance *> ready = nullptr;

  /// Borrowed; fails with null. Waits for another thread that is running the initializers.
  Instance *get();
  /// Takes a reference to fields that a plan has initialized, unless another thread came first.
  void offer(Instance *initialized);
};

} // namespace oblea::rt
