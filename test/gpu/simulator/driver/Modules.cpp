#include "test/gpu/simulator/driver/Driver.h"

#include <cstdio>

namespace oblea::sim {
namespace {

/// The members of CUjit_option that are simulated. Each log's size follows its buffer.
enum JitOption : int { InfoLog = 3, InfoLogBytes, ErrorLog, ErrorLogBytes };

struct JitOptions {
  unsigned count = 0;
  const int *names = nullptr;
  void **values = nullptr;

  void **find(int name) const {
    for (unsigned i = 0; i < count; ++i)
      if (names[i] == name)
        return &values[i];
    return nullptr;
  }

  void writeLog(JitOption log, const std::string &text) const {
    void **buffer = find(log), **size = find(log + 1);
    if (!buffer || !*buffer || !size || !*size)
      return;
    size_t room = static_cast<unsigned>(reinterpret_cast<uintptr_t>(*size));
    std::snprintf(static_cast<char *>(*buffer), room, "%s", text.c_str());
    *size = reinterpret_cast<void *>(std::min(room - 1, text.size()));
  }
};

Result load(const char *symbol, Handle *handle, const char *text, JitOptions options) {
  return call(symbol, [&](Context &context) {
    require(handle && text && (!options.count || (options.names && options.values)),
            "a pointer is null");
    for (unsigned i = 0; i < options.count; ++i)
      require(options.names[i] >= InfoLog && options.names[i] <= ErrorLogBytes,
              "only the options for logs are simulated");
    options.writeLog(InfoLog, "");
    Module module;
    try {
      parseModule(text, driver().settings, context.memory, module);
    } catch (const Failure &failure) {
      for (uint64_t address : module.variables)
        context.memory.free(address);
      options.writeLog(ErrorLog, failure.message);
      throw;
    }
    options.writeLog(ErrorLog, "");
    LoadedModule loaded{std::move(module.variables)};
    for (Kernel &kernel : module.kernels) {
      auto shared = std::make_shared<const Kernel>(std::move(kernel));
      loaded.functions[shared->name] = context.functions.add(shared);
    }
    *handle = context.modules.add(std::move(loaded));
  });
}

} // namespace

DRIVER_FUNCTION cuModuleLoadData(Handle *module, const char *text) {
  return load(__func__, module, text, {});
}

DRIVER_FUNCTION cuModuleLoadDataEx(Handle *module, const char *text, unsigned count,
                                   const int *options, void **values) {
  return load(__func__, module, text, {count, options, values});
}

DRIVER_FUNCTION cuModuleUnload(Handle module) {
  return call(__func__, [&](Context &context) {
    const LoadedModule &loaded = context.modules[module];
    context.finishAll();
    for (uint64_t address : loaded.variables)
      context.memory.free(address);
    for (const auto &[name, function] : loaded.functions)
      context.functions.remove(function);
    context.modules.remove(module);
  });
}

DRIVER_FUNCTION cuModuleGetFunction(Handle *function, Handle module, const char *name) {
  return call(__func__, [&](Context &context) {
    const auto &functions = context.modules[module].functions;
    auto found = functions.find(&place(name));
    require(found != functions.end(), "the module has no such kernel", Result::NotFound);
    place(function) = found->second;
  });
}

DRIVER_FUNCTION cuFuncSetAttribute(Handle function, int attribute, int value) {
  return call(__func__, [&](Context &context) {
    constexpr int mostDynamicShared = 8;
    const Kernel &kernel = *context.functions[function];
    require(attribute == mostDynamicShared, "only the limit of shared memory is simulated");
    uint32_t most = driver().settings.capability >= 80 ? mostSharedBytesPerBlock : 64 << 10;
    require(value >= 0 && value + kernel.shared.bytes <= most,
            "the device has not that much shared memory");
    kernel.mostDynamicShared = value;
  });
}

} // namespace oblea::sim
