// What lies behind the C API's handles, and what its functions share.
#pragma once

#include "bindings/c/Turns.h"
#include "bindings/c/oblea.h"
#include "jit/engine/Engine.h"
#include "runtime/plan/Callable.h"
#include "runtime/system/Embedding.h"
#include "runtime/system/Stack.h"
#include "llvm/ADT/DenseSet.h"

#include <deque>

// NOLINTBEGIN(readability-identifier-naming): the C header names these.
struct oblea_function {
  oblea_module *module;
  oblea::Frontend::Export declared;
  std::vector<const oblea::rt::TypeInfo *> parameters;
  const oblea::rt::TypeInfo *result = nullptr;
  /// Of a transformed function.
  oblea::rt::Callable *plans = nullptr;
  /// Of each of its entries, from the first call on.
  mutable std::vector<std::atomic<void *>> code;
};

/// Its types must outlive all objects of theirs, so the caller's references to those count too.
struct oblea_module {
  std::atomic<int64_t> references = 1;
  /// Only under `rt::withCompiler`, except for its sources.
  std::unique_ptr<oblea::Engine> engine;
  std::string name;
  std::string folder;
  oblea::rt::Printer printer;
  bool onDevice = false;
  std::atomic<bool> takesTurns = false;
  oblea::api::Turns turns;
  /// The `origin` of each class that has no body for a method which the program calls.
  llvm::DenseSet<const void *> abstractClasses;
  std::deque<oblea_function> functions;
  /// These three only under `rt::withCompiler`. A request has the functions that it has made.
  std::map<std::string, std::deque<oblea_function>> requests;
  std::map<const oblea::rt::TypeInfo *, std::vector<std::string>> methodNames;
  /// The last op that loading made.
  mlir::Operation *lastLoaded = nullptr;
  std::vector<std::string> classNames;
  std::vector<const char *> listedNames;
  std::vector<std::pair<std::string, std::string>> imports;
  /// Null if there is nothing to run, and then `mainErrors` says why.
  mlir::StringAttr main;
  oblea::Diagnostics mainErrors;
};
// NOLINTEND(readability-identifier-naming)

namespace oblea::api {

inline rt::Object *unwrap(const oblea_object *object) {
  return reinterpret_cast<rt::Object *>(const_cast<oblea_object *>(object));
}
inline oblea_object *wrap(rt::Object *object) { return reinterpret_cast<oblea_object *>(object); }
inline const rt::TypeInfo *unwrap(const oblea_type *type) {
  return reinterpret_cast<const rt::TypeInfo *>(type);
}
inline const oblea_type *wrap(const rt::TypeInfo *type) {
  return reinterpret_cast<const oblea_type *>(type);
}
/// Null unless the type is a class.
inline ir::ClassOp classOf(const oblea_type *type) {
  const void *origin = type ? unwrap(type)->origin : nullptr;
  return llvm::cast_or_null<ir::ClassOp>(static_cast<Operation *>(const_cast<void *>(origin)));
}

// Errors.cpp

/// These hand out an error, and return `status`. `module` has the text to quote, and may be null.
oblea_status report(oblea_status status, const Diagnostics &diagnostics, oblea_module *module,
                    oblea_error **error);
/// The thread's pending error. Lack of memory is nobody's argument, and so always a run error.
oblea_status reportPending(oblea_status status, oblea_module *module, oblea_error **error);
bool failNullArgument(const char *name);
/// Fails through `rt::fail` if `pointer` is null.
template <typename T> bool require(T *pointer, const char *name) {
  if (!pointer)
    failNullArgument(name);
  return pointer != nullptr;
}

/// The body of a function that fails, through `rt::fail`, only for what it was passed.
template <typename Work> oblea_status checked(oblea_error **error, const Work &work) {
  if (error)
    *error = nullptr;
  return rt::catchingExceptions(work) ? OBLEA_OK
                                      : reportPending(OBLEA_ARGUMENT_ERROR, nullptr, error);
}

// Module.cpp

void releaseModule(oblea_module *module);
/// Finds the types and the plans of a function that has just been declared.
void prepare(oblea_function &function);

// Values.cpp

oblea_dtype toDlpack(rt::DType type);
std::optional<rt::DType> fromDlpack(oblea_dtype type);
/// Borrows an object. On failure, the message goes on from a subject that the caller puts first.
bool toSlot(const oblea_value &value, const rt::TypeInfo &type, rt::Slot &slot);
/// Puts the subject before the message of `toSlot`. Returns false.
bool blame(const std::string &subject);
/// Takes over a reference.
bool toValue(rt::Slot slot, const rt::TypeInfo &type, oblea_value &value);
/// Turns a reference of ours into one of the caller's.
oblea_object *handOut(rt::Object *object);

// Tensors.cpp

/// While one lives, this thread puts off giving memory back to the caller, whose callbacks must not
/// run under our locks.
class DeferredReleases {
public:
  DeferredReleases();
  DeferredReleases(const DeferredReleases &) = delete;
  DeferredReleases &operator=(const DeferredReleases &) = delete;
  ~DeferredReleases();

private:
  bool outermost;
};

} // namespace oblea::api
