#include "runtime/builtins/Abi.h"

#include "runtime/builtins/Builtins.h"
#include "runtime/object/Cycles.h"
#include "runtime/plan/Callable.h"
#include "runtime/system/Interrupts.h"
#include "runtime/system/Locks.h"
#include "runtime/system/Stack.h"

namespace oblea::rt {
namespace {

void releaseAll(Object **held, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    release(std::exchange(held[i], nullptr));
}

/// Releases what a function still holds as it leaves with an error, and records where it was.
void unwind(Object **held, int64_t count, const Site *sites, int64_t site) {
  releaseAll(held, count);
  if (site >= 0)
    addFrame(sites[site]);
}

[[gnu::noinline]] void *resolveMethod(const TypeInfo &type, int64_t selector) {
  void *method = nullptr;
  withCompiler([&] {
    method = type.resolve(selector);
    if (!type.methods || selector >= std::ssize(*type.methods)) {
      std::vector<void *> &larger = type.methodTables.emplace_back(2 * selector + 2);
      if (type.methods)
        std::ranges::copy(*type.methods, larger.begin());
      std::atomic_ref(type.methods).store(&larger);
    }
    std::atomic_ref((*type.methods)[selector]).store(method);
    return method != nullptr;
  });
  return method;
}

void *findMethod(Object *receiver, int64_t selector) {
  const TypeInfo &type = *receiver->type;
  if (std::vector<void *> *methods = std::atomic_ref(type.methods).load(std::memory_order_acquire);
      methods && selector < std::ssize(*methods))
    if (void *method = std::atomic_ref((*methods)[selector]).load(std::memory_order_acquire))
      return method;
  return resolveMethod(type, selector);
}

void replace(Object **place, Object *owned) { release(std::exchange(*place, owned)); }
bool invoke(Slot *result, const Slot *arguments, Callable *callee) {
  return catchingExceptions([&] { return callee->call(result, arguments); });
}
bool guardBuiltin(Slot *result, const Slot *arguments, const CallTypes &types, Builtin builtin) {
  return catchingExceptions([&] { return builtin(result, arguments, types); });
}
Instance *getStatics(Statics *statics) { return statics->get(); }
bool canCatch() {
  return pendingError().code != ErrorCode::Interrupted && pendingError().code != ErrorCode::Exit;
}
bool nullHolder() {
  return fail(ErrorCode::Null, "the object that should hold this field is null");
}
bool nullReceiver() { return fail(ErrorCode::Null, "this is a call on null"); }
bool nullArray() { return failNull("array"); }
bool divisionByZero() { return fail(ErrorCode::Arithmetic, "integer division by zero"); }

template <typename Function> const void *address(Function *function) {
  return reinterpret_cast<const void *>(function);
}

} // namespace

std::span<const AbiSymbol> abiSymbols() {
  static const AbiSymbol symbols[] = {
      {"rt.retain", address(retainAcyclic)},
      {"rt.retainCyclic", address(retain)},
      {"rt.releaseAll", address(releaseAll)},
      {"rt.replace", address(replace)},
      {"rt.replaceCyclic", address(replaceReference)},
      {"rt.unwind", address(unwind)},
      {"rt.newInstance", address(newInstance)},
      {"rt.newArray", address(newArray)},
      {"rt.findMethod", address(findMethod)},
      {"rt.invoke", address(invoke)},
      {"rt.guardBuiltin", address(guardBuiltin)},
      {"rt.statics", address(getStatics)},
      {"rt.failStack", address(failStackOverflow)},
      {"rt.isInterrupted", address(isInterrupted)},
      {"rt.failInterrupt", address(failInterrupted)},
      {"rt.failNullHolder", address(nullHolder)},
      {"rt.failNullReceiver", address(nullReceiver)},
      {"rt.failNullArray", address(nullArray)},
      {"rt.canCatch", address(canCatch)},
      {"rt.failIndex", address(failArrayIndex)},
      {"rt.failDivision", address(divisionByZero)},
  };
  return symbols;
}

} // namespace oblea::rt
