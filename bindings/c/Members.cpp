// What a module makes only when it is asked: constructors, instance methods and generic functions.
#include "bindings/c/Api.h"
#include "frontend/Diagnostics.h"
#include "jit/engine/HostCompiler.h"
#include "runtime/system/Locks.h"

using namespace oblea;
using namespace oblea::api;

namespace {

using Exports = std::vector<Frontend::Export>;

/// Under the compiler's lock. Gives what went wrong.
Diagnostics addFunctions(oblea_module &module, const std::string &request, Exports made) {
  Engine &engine = *module.engine;
  if (!engine.finishChecking()) {
    engine.frontend().forgetAdded();
    sortErrors(engine.errors());
    return std::exchange(engine.errors(), {});
  }
  module.takesTurns = mayReplaceStaticObjects(engine.frontend().symbols());
  if (!made.empty() && !made.front().symbol)
    return {made.front().refusal};
  std::deque<oblea_function> &functions = module.requests[request];
  for (Frontend::Export &declared : made)
    prepare(functions.emplace_back(&module, std::move(declared)));
  return {};
}

oblea_status findOrAdd(oblea_module *module, const std::string &key,
                       llvm::function_ref<Exports(Frontend &)> make, size_t index,
                       const oblea_function **function, oblea_error **error) {
  Diagnostics problems;
  bool ran = rt::withCompiler([&] {
    if (!module->requests.contains(key))
      problems = addFunctions(*module, key, make(module->engine->frontend()));
    if (problems.empty() && index < module->requests[key].size())
      *function = &module->requests[key][index];
    return true;
  });
  if (!ran)
    return reportPending(OBLEA_RUN_ERROR, nullptr, error);
  if (problems.empty())
    return OBLEA_OK;
  return report(problems.front().site.line ? OBLEA_COMPILE_ERROR : OBLEA_ARGUMENT_ERROR, problems,
                module, error);
}

oblea_status request(oblea_module *module, const oblea_type *owner, const char *name,
                     const char *arguments, size_t index, const oblea_function **function,
                     oblea_error **error) {
  if (oblea_status status = checked(error, [&] {
        if (function)
          *function = nullptr;
        return require(module, "module") && require(name, "name") &&
               require(function, "function") &&
               (!owner || (classOf(owner) && oblea_type_module(owner) == module) ||
                rt::fail(rt::ErrorCode::Type, "the owner is no class of this module"));
      }))
    return status;
  std::string key = (owner ? unwrap(owner)->supertypes.front() + "." : "") + name +
                    (arguments ? "(" + std::string(arguments) : "");
  auto make = [&](Frontend &frontend) {
    mlir::StringAttr symbol = owner ? classOf(owner).getSymNameAttr() : nullptr;
    return arguments ? Exports{frontend.instantiate(symbol, name, arguments)}
                     : frontend.overloads(symbol, name);
  };
  return findOrAdd(module, key, make, index, function, error);
}

/// Runs `ask` on a class's module and symbol, under the compiler's lock.
template <typename Answer, typename Ask> Answer askAbout(const oblea_type *type, Ask ask) {
  Answer answer{};
  if (ir::ClassOp of = classOf(type))
    rt::withCompiler([&] {
      answer = ask(*oblea_type_module(type), of);
      return true;
    });
  return answer;
}

} // namespace

const char *oblea_module_class_name(const oblea_module *module, size_t index) {
  return module && index < module->classNames.size() ? module->classNames[index].c_str() : nullptr;
}

oblea_status oblea_module_member(oblea_module *module, const oblea_type *owner, const char *name,
                                 size_t index, const oblea_function **function,
                                 oblea_error **error) {
  return request(module, owner, name, nullptr, index, function, error);
}

oblea_status oblea_module_instantiate(oblea_module *module, const oblea_type *owner,
                                      const char *name, const char *arguments,
                                      const oblea_function **function, oblea_error **error) {
  return request(module, owner, name, arguments ? arguments : "", 0, function, error);
}

oblea_status oblea_module_define(oblea_module *module, const char *source,
                                 const oblea_function **function, oblea_error **error) {
  if (oblea_status status = checked(error, [&] {
        if (function)
          *function = nullptr;
        return require(module, "module") && require(source, "source") &&
               require(function, "function");
      }))
    return status;
  // No name starts with a blank.
  return findOrAdd(
      module, " " + std::string(source),
      [&](Frontend &frontend) { return Exports{frontend.define(source)}; }, 0, function, error);
}

const oblea_type *oblea_module_type(oblea_module *module, const char *key) {
  const rt::TypeInfo *found = nullptr;
  if (module && key)
    rt::withCompiler([&] {
      HostCompiler &host = module->engine->host();
      if (auto of = host.symbols().lookup<ir::ClassOp>(key))
        found = &host.typeOf(of);
      return true;
    });
  return wrap(found);
}

uint32_t oblea_type_flags(const oblea_type *type) {
  if (!classOf(type))
    return 0;
  const std::vector<rt::Field> &fields = unwrap(type)->fields;
  auto isLibraryPair = [&](std::string_view second) {
    return fields.size() == 2 && fields[1].name == second &&
           ir::isInLibrary(classOf(type).getLoc());
  };
  return (unwrap(type)->isTuple() ? OBLEA_TYPE_TUPLE : 0) |
         (isLibraryPair("grads") ? OBLEA_TYPE_GRAD_RESULT : 0) |
         (isLibraryPair("im") ? OBLEA_TYPE_COMPLEX : 0);
}

oblea_module *oblea_type_module(const oblea_type *type) {
  return type ? static_cast<oblea_module *>(unwrap(type)->owner) : nullptr;
}

uint32_t oblea_type_field_flags(const oblea_type *type, size_t index) {
  return askAbout<uint32_t>(type, [&](oblea_module &module, ir::ClassOp of) {
    unsigned flags = module.engine->frontend().modifiersOfField(of.getSymNameAttr(), index);
    return (flags & ast::Private ? OBLEA_FIELD_PRIVATE : 0) |
           (flags & ast::Final ? OBLEA_FIELD_FINAL : 0);
  });
}

const char *oblea_type_method_name(const oblea_type *type, size_t index) {
  return askAbout<const char *>(type, [&](oblea_module &module, ir::ClassOp of) {
    auto [names, isNew] = module.methodNames.try_emplace(unwrap(type));
    if (isNew)
      names->second = module.engine->frontend().methodNames(of.getSymNameAttr());
    return index < names->second.size() ? names->second[index].c_str() : nullptr;
  });
}

const char *oblea_type_key(const oblea_type *type) {
  return askAbout<const char *>(type, [&](oblea_module &module, ir::ClassOp of) {
    // The numbers that tell equal names apart depend on the order of the requests.
    bool isLater = !module.lastLoaded || module.lastLoaded->isBeforeInBlock(of);
    bool isNumbered = of.getClosure() || of.getSymName().contains('#');
    return isLater && isNumbered ? nullptr : unwrap(type)->supertypes.front().c_str();
  });
}
