// What the parts of the extension share. It uses liboblea through its C API alone, and leaves what
// need not be fast to the Python files in oblea/.
#pragma once

#include "bindings/c/oblea.h"

#include <map>
#include <memory>
#include <nanobind/nanobind.h>

namespace oblea::python {

namespace nb = nanobind;

struct Release {
  void operator()(oblea_object *object) const { oblea_release(object); }
};
using Owned = std::unique_ptr<oblea_object, Release>;

/// An object of any kind, as Python holds it.
struct Handle {
  Owned object;
  /// It comes from a call on CUDA arrays, so its tensors are given as such.
  bool onDevice = false;
};

/// A function that has been found, and is valid as long as its program.
struct Found {
  const oblea_function *function;
};

struct Program {
  std::unique_ptr<oblea_module, decltype(&oblea_module_free)> module{nullptr, oblea_module_free};
  bool onDevice = false;
};

/// DLPack's DLManagedTensor and DLManagedTensorVersioned, with the names of their capsules.
struct Legacy {
  static constexpr const char *name = "dltensor";

  oblea_tensor view;
  void *context;
  void (*deleter)(Legacy *);
};
struct Versioned {
  static constexpr const char *name = "dltensor_versioned";
  static constexpr uint64_t isReadOnly = 1, isCopied = 2;

  uint32_t major, minor;
  void *context;
  void (*deleter)(Versioned *);
  uint64_t flags;
  oblea_tensor view;
};

// Interpreter.cpp

/// A name in `oblea._values`.
nb::object helper(const char *name);

/// Frees `error` and throws it as a Python exception.
[[noreturn]] void throwError(oblea_status status, oblea_error *error);

/// Calls a function of the C API whose last parameter is the error, and throws if it fails.
template <typename Function, typename... Arguments>
void check(Function function, Arguments... arguments) {
  oblea_error *error = nullptr;
  if (oblea_status status = function(arguments..., &error); status != OBLEA_OK)
    throwError(status, error);
}

/// Like `check`, for what may take long: without the GIL, and so that Ctrl-C ends it.
void checkLong(oblea_status (*call)(void *context, oblea_error **error), void *context);
template <typename Call> void checkLong(Call call) {
  checkLong([](void *self, oblea_error **error) { return (*static_cast<Call *>(self))(error); },
            &call);
}

/// Callbacks for the library, which may call them on any thread, with or without the GIL.
void print(void *context, int32_t stream, const char *text, size_t length);
void releasePythonObject(void *object);

void watchMainThread();
void watchForks();

// Tensors.cpp

void importNumPy();
/// Shares the memory of a plain NumPy array or a DLPack capsule. Null if `value` is neither, or has
/// another element type.
Owned toTensor(nb::handle value, oblea_dtype dtype);
/// Shares the tensor's memory.
nb::object toArray(Owned tensor);

// DeviceArrays.cpp

/// The device on which Python can see the tensor's memory, or 0.
int32_t deviceOf(const oblea_object *tensor);
Owned copyOf(const oblea_object *tensor, int32_t device);
/// What `oblea.DeviceArray` is made of.
void addDeviceFunctions(nb::module_ &module);

// Values.cpp

/// Takes the value's object over. `onDevice` is as in `Handle`.
nb::object toPython(oblea_value value, bool onDevice = false);

/// Converts the arguments of one call, and keeps what it makes alive.
class Converter {
public:
  /// The caller releases an object in the result.
  oblea_value convert(nb::handle value, const oblea_type *type);

  /// Whether any argument so far is a CUDA array, or comes from a call on such.
  bool onDevice = false;

private:
  bool convertPlain(nb::handle value, const oblea_type *type, oblea_value &result);
  oblea_value convertPart(nb::handle value, const oblea_type *type);
  Owned assemble(nb::handle parts, const oblea_type *type);

  struct Part {
    nb::object source;
    Owned object;
  };
  /// So that what is one object in Python stays one, wherever the same type is wanted.
  std::map<std::pair<PyObject *, const oblea_type *>, Part> parts;
};

/// Values that are released together.
class Values {
public:
  explicit Values(size_t capacity)
      : many(capacity > std::size(few) ? new oblea_value[capacity] : nullptr) {}
  ~Values() {
    for (size_t i = 0; i < count; ++i)
      if (data()[i].tag == OBLEA_VALUE_OBJECT)
        oblea_release(data()[i].as.object);
  }

  void add(oblea_value value) { data()[count++] = value; }
  oblea_value *data() { return many ? many.get() : few; }
  size_t size() const { return count; }

private:
  oblea_value few[8];
  std::unique_ptr<oblea_value[]> many;
  size_t count = 0;
};

// Callable.cpp

nb::object makeCallableType();

} // namespace oblea::python
