// The table of builtins, and those that deal with the process: output, time and counters.
#include "runtime/builtins/Builtins.h"

#include "runtime/cuda/Device.h"
#include "runtime/data/DataBuiltins.h"
#include "runtime/system/Background.h"
#include "runtime/system/Counters.h"
#include "runtime/system/Embedding.h"
#include "runtime/system/FloatMode.h"
#include "runtime/tensor/Format.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <unistd.h>

namespace oblea::rt {
namespace {

bool failOutput() {
  std::string reason = std::strerror(errno);
  std::clearerr(stdout);
  return fail(ErrorCode::Data, "cannot write the output: " + reason);
}

template <bool ToErrors, bool EndLine>
bool print(Slot *, const Slot *arguments, const CallTypes &types) {
  std::string text;
  if (!types.arguments.empty() && !appendValue(text, *types.arguments[0], arguments[0]))
    return false;
  if (EndLine)
    text += '\n';
  if (Printer printer = threadPrinter; printer.print) {
    EmbeddersFloatMode theirs;
    printer.print(printer.context, ToErrors ? 2 : 1, text.data(), text.size());
    return true;
  }
  // Keeps the two streams in order when they share a file.
  if (ToErrors && !flushOutput())
    return false;
  return std::fwrite(text.data(), 1, text.size(), ToErrors ? stderr : stdout) == text.size() ||
         failOutput();
}

template <Counter Counters::*Which>
bool readCounter(Slot *result, const Slot *, const CallTypes &) {
  return giveScalar(result, (counters.*Which).get());
}

bool nanoTime(Slot *result, const Slot *, const CallTypes &) {
  auto now = std::chrono::steady_clock::now().time_since_epoch();
  return giveScalar(result, std::chrono::duration_cast<std::chrono::nanoseconds>(now).count());
}

bool requestExit(Slot *, const Slot *arguments, const CallTypes &) {
  fail(ErrorCode::Exit, "the program called System.exit");
  pendingError().exitStatus = static_cast<int>(arguments[0]);
  return false;
}

bool raise(Slot *, const Slot *arguments, const CallTypes &types) {
  std::string message;
  if (!appendValue(message, *types.arguments[1], arguments[1]))
    return false;
  auto code = parseErrorCode(asObject<Array>(arguments[0])->text());
  return fail(code.value_or(ErrorCode::Internal), message);
}

bool isInstance(Slot *result, const Slot *arguments, const CallTypes &) {
  Object *object = asObject(arguments[0]);
  return giveScalar(result, object && std::ranges::count(object->type->supertypes,
                                                         asObject<Array>(arguments[1])->text()));
}

BuiltinTable makeTable() {
  BuiltinTable table = {
      {"stdout.print", print<false, false>},
      {"stdout.println", print<false, true>},
      {"stdout.flush", [](Slot *, const Slot *, const CallTypes &) { return flushOutput(); }},
      {"stderr.print", print<true, false>},
      {"stderr.println", print<true, true>},
      {"stderr.isTerminal",
       [](Slot *result, const Slot *, const CallTypes &) {
         return giveScalar(result, !threadPrinter.print && isatty(STDERR_FILENO));
       }},
      {"system.nanoTime", nanoTime},
      {"system.exit", requestExit},
      {"system.args",
       [](Slot *result, const Slot *, const CallTypes &types) {
         return giveStrings(result, *types.result, programArguments());
       }},
      {"fail", raise},
      {"error.code",
       [](Slot *result, const Slot *, const CallTypes &) {
         return giveObject(result,
                           newString("CAJETA_ERROR_" + std::string(nameOf(pendingError().code))));
       }},
      {"error.message",
       [](Slot *result, const Slot *, const CallTypes &) {
         return giveObject(result, newString(pendingError().message));
       }},
      {"object.is", isInstance},
      {"count.tensorAllocations", readCounter<&Counters::tensorAllocations>},
      {"count.kernelLaunches", readCounter<&Counters::kernelLaunches>},
      {"count.plans", readCounter<&Counters::plans>},
      {"count.kernelCompiles", readCounter<&Counters::kernelCompiles>},
      {"count.allocatedBytes", readCounter<&Counters::allocatedBytes>},
      {"count.liveObjects", readCounter<&Counters::liveObjects>},
      {"count.transferredBytes", readCounter<&Counters::transferredBytes>},
      {"device.synchronize",
       [](Slot *, const Slot *, const CallTypes &) { return cuda::synchronize(); }},
      {"code.finishTuning",
       [](Slot *, const Slot *, const CallTypes &) {
         finishBackground();
         return true;
       }},
      {"device.name",
       [](Slot *result, const Slot *, const CallTypes &) {
         return giveObject(result, newString(cuda::deviceName()));
       }},
  };
  addStringBuiltins(table);
  addTensorBuiltins(table);
  addTreeBuiltins(table);
  addViewBuiltins(table);
  data::addDataBuiltins(table);
  return table;
}

} // namespace

Builtin findBuiltin(std::string_view name) {
  [[clang::no_destroy]] static const BuiltinTable table = makeTable();
  auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

std::vector<std::string> &programArguments() {
  static std::vector<std::string> arguments;
  return arguments;
}

bool flushOutput() { return std::fflush(stdout) == 0 || failOutput(); }

bool failNull(std::string_view what) {
  return fail(ErrorCode::Null, "this " + std::string(what) + " is null");
}

bool failArrayIndex(int64_t index, int64_t count) {
  return fail(ErrorCode::Index, "index " + std::to_string(index) + " is outside an array of " +
                                    std::to_string(count) + " elements");
}

bool giveStrings(Slot *result, const TypeInfo &type, const std::vector<std::string> &strings) {
  Ref<Array> array(newArray(type, std::ssize(strings)));
  for (int64_t i = 0; array && i < array->count; ++i) {
    Array *string = newString(strings[i]);
    if (!string)
      return false;
    array->initialize(i, asSlot(string));
  }
  return giveObject(result, array.take());
}

} // namespace oblea::rt
