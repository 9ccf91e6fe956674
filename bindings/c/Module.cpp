// Compiling a program, and finding its functions.
#include "bindings/c/Api.h"
#include "frontend/Diagnostics.h"
#include "jit/engine/HostCompiler.h"
#include "runtime/cuda/Device.h"
#include "runtime/system/Locks.h"
#include "llvm/Support/Path.h"

#include <cstring>

using namespace oblea;
using namespace oblea::api;
using rt::ErrorCode;

namespace {

/// The caller may have been built against an earlier release, or a later one.
bool readOptions(const oblea_options *given, oblea_options &options) {
  constexpr size_t firstSize = offsetof(oblea_options, print_context) + sizeof(void *);
  constexpr size_t largestSize = 4096;
  if (!given)
    return true;
  if (given->size < firstSize || given->size > largestSize)
    return rt::fail(ErrorCode::Type, "the options' size is wrong; start from OBLEA_OPTIONS_INIT");
  StringRef bytes(reinterpret_cast<const char *>(given), given->size);
  if (bytes.find_first_not_of('\0', sizeof(options)) != StringRef::npos)
    return rt::fail(ErrorCode::Type, "an option is set that needs a later release of Oblea");
  std::memcpy(&options, given, std::min(given->size, sizeof(options)));
  if (options.target != OBLEA_TARGET_CPU && options.target != OBLEA_TARGET_CUDA)
    return rt::fail(ErrorCode::Type, "there is no target " + std::to_string(options.target));
  for (size_t i = 0; i < options.import_folder_count; ++i)
    if (!options.import_folders || !options.import_folders[i])
      return failNullArgument("import_folders");
  for (size_t i = 0; i < 2 * options.earlier_text_count; ++i)
    if (!options.earlier_texts || !options.earlier_texts[i])
      return failNullArgument("earlier_texts");
  return true;
}

EngineOptions engineOptions(const oblea_options &options) {
  return {.dumps = nullptr,
          .fusion = options.no_fusion ? FusionOptions::off() : FusionOptions(),
          .verify = environmentAsksToVerify(),
          .tuning = tuningFromEnvironment(),
          .target = options.target == OBLEA_TARGET_CUDA ? Target::Cuda : Target::Cpu,
          .searchFolders = {options.import_folders,
                            options.import_folders + options.import_folder_count}};
}

void addFunction(oblea_module &module, Frontend::Export declared) {
  oblea_function &function = module.functions.emplace_back(&module, std::move(declared));
  if (function.declared.isListed)
    module.listedNames.push_back(function.declared.name.c_str());
  if (function.declared.symbol)
    prepare(function);
}

void findAbstractClasses(oblea_module &module, mlir::ModuleOp program) {
  llvm::StringMap<DenseSet<mlir::StringAttr>> called;
  program.walk([&](ir::DispatchOp call) {
    StringRef selector = call.getSelector();
    // Any object may be asked for its text. One that can answer has the selector as a supertype.
    if (auto receiver = dyn_cast<ir::ObjectType>(call->getOperand(0).getType()))
      called[selector == "toString()" ? selector : receiver.getSymbol().strref()].insert(
          call.getSelectorAttr());
  });
  for (ir::ClassOp of : program.getOps<ir::ClassOp>())
    for (StringRef supertype : of.getSupertypes().getAsValueRange<mlir::StringAttr>())
      for (mlir::StringAttr selector : called[supertype])
        if (!of.getMethods().contains(selector))
          module.abstractClasses.insert(of.getOperation());
}

/// Leaves compile errors in the engine.
void load(oblea_module &module, std::optional<std::string> text) {
  Engine &engine = *module.engine;
  engine.host().types().owner = &module;
  engine.frontend().loadProgram(module.name, std::move(text));
  std::vector<Frontend::Export> exports;
  if (engine.errors().empty())
    exports = engine.frontend().exports();
  if (!engine.finishChecking())
    return sortErrors(engine.errors());
  mlir::StringAttr main = engine.frontend().mainEntry();
  module.main = engine.finishChecking() ? main : nullptr;
  module.mainErrors = std::exchange(engine.errors(), {});
  module.takesTurns = mayReplaceStaticObjects(engine.frontend().symbols());
  findAbstractClasses(module, engine.frontend().module());
  module.classNames = engine.frontend().classNames();
  mlir::Block &ops = *engine.frontend().module().getBody();
  module.lastLoaded = ops.empty() ? nullptr : &ops.back();
  engine.isShared = true;
  module.imports = engine.frontend().imports();
  for (Frontend::Export &declared : exports)
    addFunction(module, std::move(declared));
}

oblea_status compile(const char *path, std::optional<StringRef> text, const oblea_options *given,
                     oblea_module **result, oblea_error **error) {
  oblea_options options = OBLEA_OPTIONS_INIT;
  if (oblea_status status = checked(error, [&] {
        if (result)
          *result = nullptr;
        return require(result, "module") && readOptions(given, options) &&
               (text ? text->empty() || require(text->begin(), "source") : require(path, "path"));
      }))
    return status;

  std::unique_ptr<oblea_module, decltype(&releaseModule)> module(nullptr, releaseModule);
  bool ran = rt::withCompiler([&] {
    module.reset(new oblea_module);
    module->name = !text ? path : options.name && *options.name ? options.name : "<source>";
    module->folder =
        options.data_folder ? options.data_folder : llvm::sys::path::parent_path(module->name);
    module->printer = {options.print, options.print_context};
    module->onDevice = options.target == OBLEA_TARGET_CUDA;
    module->engine = std::make_unique<Engine>(engineOptions(options));
    if (module->onDevice && !rt::cuda::openDevice({module->engine->options().gpuArchitecture}))
      return false;
    for (size_t i = 0; i < options.earlier_text_count; ++i)
      module->engine->frontend().addEarlierText(options.earlier_texts[2 * i],
                                                options.earlier_texts[2 * i + 1]);
    load(*module, text ? std::optional(text->take_front(largestSource + 1).str()) : std::nullopt);
    return true;
  });
  if (!ran)
    return reportPending(OBLEA_RUN_ERROR, nullptr, error);
  if (!module->engine->errors().empty())
    return report(OBLEA_COMPILE_ERROR, module->engine->errors(), module.get(), error);
  *result = module.release();
  return OBLEA_OK;
}

/// Fails through `rt::fail`, with null.
const oblea_function *find(const oblea_module &module, StringRef name) {
  auto withoutSpaces = [](StringRef text) {
    return llvm::make_filter_range(text, [](char c) { return c != ' '; });
  };
  SmallVector<const oblea_function *> methods;
  for (const oblea_function &function : module.functions) {
    StringRef full = function.declared.name;
    if (llvm::equal(withoutSpaces(full), withoutSpaces(name)))
      return &function;
    if (function.declared.isListed && full.rsplit('.').second == name && !name.empty())
      methods.push_back(&function);
  }
  if (methods.size() == 1)
    return methods[0];
  std::string quoted = "'" + name.str() + "'";
  rt::fail(ErrorCode::Name, methods.empty()
                                ? module.name + " declares no function " + quoted
                                : quoted + " could be '" + methods[0]->declared.name + "' or '" +
                                      methods[1]->declared.name + "'; name the class too");
  return nullptr;
}

} // namespace

void api::prepare(oblea_function &function) {
  static const auto *const nothing = new rt::TypeInfo{.name = "void"};
  HostCompiler &host = function.module->engine->host();
  mlir::FunctionType type = function.declared.type;
  for (Type input : type.getInputs())
    function.parameters.push_back(&host.typeOf(input));
  function.result = type.getNumResults() ? &host.typeOf(type.getResult(0)) : nothing;
  function.code = std::vector<std::atomic<void *>>(function.declared.entries.size());
  if (auto transform =
          dyn_cast<ir::TransformOp>(host::resolveCallee(host.symbols(), function.declared.symbol)))
    function.plans = &host.callableOf(transform);
}

void api::releaseModule(oblea_module *module) {
  if (module->references.fetch_sub(1, std::memory_order_acq_rel) != 1)
    return;
  DeferredReleases deferred;
  rt::withCompiler([module] {
    delete module;
    return true;
  });
}

oblea_status oblea_compile(const char *source, size_t length, const oblea_options *options,
                           oblea_module **module, oblea_error **error) {
  return compile(nullptr, StringRef(source, length), options, module, error);
}

oblea_status oblea_compile_file(const char *path, const oblea_options *options,
                                oblea_module **module, oblea_error **error) {
  return compile(path, std::nullopt, options, module, error);
}

void oblea_module_free(oblea_module *module) {
  if (!module)
    return;
  DeferredReleases deferred;
  // Objects that are left need only their types.
  rt::withCompiler([module] {
    module->engine->host().types().releaseStatics();
    module->engine->forgetCode();
    return true;
  });
  releaseModule(module);
}

int32_t oblea_module_can_run(const oblea_module *module) { return module && module->main; }

size_t oblea_module_function_count(const oblea_module *module) {
  return module ? module->listedNames.size() : 0;
}

const char *oblea_module_function_name(const oblea_module *module, size_t index) {
  return index < oblea_module_function_count(module) ? module->listedNames[index] : nullptr;
}

oblea_status oblea_module_find(oblea_module *module, const char *name,
                               const oblea_function **function, oblea_error **error) {
  const oblea_function *found = nullptr;
  oblea_status status = checked(error, [&] {
    if (function)
      *function = nullptr;
    if (require(module, "module") && require(name, "name") && require(function, "function"))
      found = find(*module, name);
    return found != nullptr;
  });
  if (!found)
    return status;
  if (!found->declared.symbol)
    return report(OBLEA_ARGUMENT_ERROR, {found->declared.refusal}, module, error);
  *function = found;
  return OBLEA_OK;
}

const oblea_function *oblea_module_overload(const oblea_module *module, const char *name,
                                            size_t index) {
  if (!module || !name)
    return nullptr;
  for (const oblea_function &function : module->functions)
    if (StringRef rest = function.declared.name; function.declared.symbol &&
                                                 rest.consume_front(name) &&
                                                 rest.starts_with('(') && index-- == 0)
      return &function;
  return nullptr;
}

size_t oblea_module_import_count(const oblea_module *module) {
  return module ? module->imports.size() : 0;
}

const char *oblea_module_import_path(const oblea_module *module, size_t index) {
  return index < oblea_module_import_count(module) ? module->imports[index].first.c_str() : nullptr;
}

const char *oblea_module_import_text(const oblea_module *module, size_t index, size_t *length) {
  std::string_view text;
  if (index < oblea_module_import_count(module))
    text = module->imports[index].second;
  if (length)
    *length = text.size();
  return text.data();
}

const char *oblea_function_doc(const oblea_function *function) {
  return function ? function->declared.doc.c_str() : nullptr;
}

size_t oblea_function_required_count(const oblea_function *function) {
  return function ? function->parameters.size() + 1 - function->code.size() : 0;
}

const char *oblea_function_name(const oblea_function *function) {
  return function ? function->declared.name.c_str() : nullptr;
}

size_t oblea_function_parameter_count(const oblea_function *function) {
  return function ? function->parameters.size() : 0;
}

const char *oblea_function_parameter_name(const oblea_function *function, size_t index) {
  return index < oblea_function_parameter_count(function)
             ? function->declared.parameters[index].c_str()
             : nullptr;
}

const oblea_type *oblea_function_parameter_type(const oblea_function *function, size_t index) {
  return index < oblea_function_parameter_count(function) ? wrap(function->parameters[index])
                                                          : nullptr;
}

const oblea_type *oblea_function_result_type(const oblea_function *function) {
  return function ? wrap(function->result) : nullptr;
}
