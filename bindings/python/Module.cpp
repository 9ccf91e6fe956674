// The extension `oblea._core`. oblea/_core.pyi declares what it holds.
#include "bindings/python/Bridge.h"

#include <vector>

namespace oblea::python {
namespace {

std::vector<const char *> textsOf(const nb::list &items) {
  std::vector<const char *> texts;
  for (nb::handle item : items)
    texts.push_back(nb::cast<nb::bytes>(item).c_str());
  return texts;
}

/// Names are bytes, as the file system has them.
Program compile(const nb::bytes &source, const nb::bytes &name, const nb::bytes &dataFolder,
                const nb::list &folders, const nb::list &earlier, bool fusion, bool cuda) {
  std::vector<const char *> paths = textsOf(folders);
  std::vector<const char *> earlierTexts = textsOf(earlier);
  oblea_options options = OBLEA_OPTIONS_INIT;
  options.name = name.c_str();
  options.data_folder = dataFolder.c_str();
  options.import_folders = paths.data();
  options.import_folder_count = paths.size();
  options.earlier_texts = earlierTexts.data();
  options.earlier_text_count = earlierTexts.size() / 2;
  options.no_fusion = !fusion;
  options.target = cuda ? OBLEA_TARGET_CUDA : OBLEA_TARGET_CPU;
  options.print = print;
  const char *text = source.c_str();
  size_t length = source.size();
  oblea_module *module = nullptr;
  checkLong(
      [&](oblea_error **error) { return oblea_compile(text, length, &options, &module, error); });
  Program program;
  program.module.reset(module);
  program.onDevice = cuda;
  return program;
}

/// Lists what `at` gives for 0, 1 and so on, until that is null.
template <typename At> nb::list listOf(At at) {
  nb::list all;
  while (auto next = at(all.size()))
    all.append(next);
  return all;
}

nb::list functionNames(const Program &program) {
  return listOf([&](size_t i) { return oblea_module_function_name(program.module.get(), i); });
}

nb::list classNames(const Program &program) {
  return listOf([&](size_t i) { return oblea_module_class_name(program.module.get(), i); });
}

nb::list overloadNames(const Program &program, const char *name) {
  return listOf([&](size_t i) {
    return oblea_function_name(oblea_module_overload(program.module.get(), name, i));
  });
}

Found find(const Program &program, const char *name) {
  Found found{};
  checkLong([&](oblea_error **error) {
    return oblea_module_find(program.module.get(), name, &found.function, error);
  });
  return found;
}

/// Whatever waits for the compiler does so without the GIL, which a thread that prints may need.
template <typename Ask> auto ask(Ask question) {
  nb::gil_scoped_release released;
  return question();
}

/// Null for an empty key.
const oblea_type *typeFor(const Program &program, const char *key) {
  const oblea_type *type =
      *key ? ask([&] { return oblea_module_type(program.module.get(), key); }) : nullptr;
  if (*key && !type)
    throw nb::key_error(key);
  return type;
}

nb::list members(const Program &program, const char *owner, const char *name) {
  const oblea_type *type = typeFor(program, owner);
  for (nb::list all;;) {
    Found found{};
    checkLong([&, index = all.size()](oblea_error **error) {
      return oblea_module_member(program.module.get(), type, name, index, &found.function, error);
    });
    if (!found.function)
      return all;
    all.append(found);
  }
}

Found instantiate(const Program &program, const char *owner, const char *name,
                  const char *arguments) {
  const oblea_type *type = typeFor(program, owner);
  Found found{};
  checkLong([&](oblea_error **error) {
    return oblea_module_instantiate(program.module.get(), type, name, arguments, &found.function,
                                    error);
  });
  return found;
}

Found defineFunction(const Program &program, const char *source) {
  Found found{};
  checkLong([&](oblea_error **error) {
    return oblea_module_define(program.module.get(), source, &found.function, error);
  });
  return found;
}

/// `steps` lead from the class through the types of parts, to that of an array.
Handle blank(const Program &program, const char *key, const nb::tuple &steps, size_t count) {
  const oblea_type *type = typeFor(program, key);
  for (nb::handle step : steps)
    type = oblea_type_part(type, nb::cast<size_t>(step));
  oblea_object *object = nullptr;
  check(oblea_object_blank, type, count, &object);
  return {Owned(object)};
}

nb::list imports(const Program &program) {
  nb::list files;
  for (size_t i = 0; i < oblea_module_import_count(program.module.get()); ++i) {
    size_t length = 0;
    const char *text = oblea_module_import_text(program.module.get(), i, &length);
    files.append(nb::make_tuple(nb::bytes(oblea_module_import_path(program.module.get(), i)),
                                nb::bytes(text, length)));
  }
  return files;
}

void run(const Program &program) {
  checkLong([&](oblea_error **error) { return oblea_module_run(program.module.get(), error); });
}

const oblea_type *typeOf(const Handle &handle) { return oblea_object_type(handle.object.get()); }

nb::list fieldNames(const Handle &handle) {
  nb::list names;
  for (size_t i = 0; i < oblea_type_field_count(typeOf(handle)); ++i)
    names.append(oblea_type_field_name(typeOf(handle), i));
  return names;
}

nb::object getField(const Handle &handle, size_t index) {
  oblea_value value;
  check(oblea_object_get, handle.object.get(), index, &value);
  if (value.tag == OBLEA_VALUE_OBJECT &&
      oblea_type_kind(oblea_object_type(value.as.object)) == OBLEA_KIND_ARRAY)
    return helper("Items")(Handle{Owned(value.as.object), handle.onDevice});
  return toPython(value, handle.onDevice);
}

/// Objects stay handles, apart from strings.
nb::object getPart(const Handle &handle, size_t index) {
  oblea_value value;
  check(oblea_object_get, handle.object.get(), index, &value);
  bool isObject = value.tag == OBLEA_VALUE_OBJECT &&
                  oblea_type_kind(oblea_object_type(value.as.object)) != OBLEA_KIND_STRING;
  return isObject ? nb::cast(Handle{Owned(value.as.object)}) : toPython(value);
}

size_t countParts(const Handle &handle) {
  size_t count = oblea_object_count(handle.object.get());
  while (!oblea_type_item(typeOf(handle)) && oblea_type_part(typeOf(handle), count))
    ++count;
  return count;
}

/// Of a tensor: its array, and the address and size of the block that it lies in, or zeros.
nb::tuple describeTensor(const Handle &handle) {
  if (deviceOf(handle.object.get()) == OBLEA_DEVICE_CUDA)
    return nb::make_tuple(toArray(copyOf(handle.object.get(), OBLEA_DEVICE_CPU)), 0, 0);
  oblea_retain(handle.object.get());
  nb::object array = toArray(Owned(handle.object.get()));
  size_t bytes = 0;
  const void *block = oblea_tensor_block(handle.object.get(), &bytes);
  return nb::make_tuple(array, uintptr_t(block), bytes);
}

nb::list fieldFlags(const Handle &handle) {
  nb::list flags;
  for (size_t i = 0; i < oblea_type_field_count(typeOf(handle)); ++i)
    flags.append(ask([&] { return oblea_type_field_flags(typeOf(handle), i); }));
  return flags;
}

nb::list methodNames(const Handle &handle) {
  return listOf(
      [&](size_t i) { return ask([&] { return oblea_type_method_name(typeOf(handle), i); }); });
}

nb::object typeKey(const Handle &handle) {
  const char *key = ask([&] { return oblea_type_key(typeOf(handle)); });
  return key ? nb::cast(key) : nb::none();
}

void setField(const Handle &handle, size_t index, nb::handle value) {
  const oblea_type *type = oblea_type_part(typeOf(handle), index);
  if (!type)
    throw nb::index_error();
  Values values(1);
  values.add(Converter().convert(value, type));
  check(oblea_object_set, handle.object.get(), index, *values.data());
}

nb::dict counters() {
  nb::dict values;
  for (size_t i = 0; const char *name = oblea_counter_name(i); ++i)
    values[name] = oblea_counter(name);
  return values;
}

void define(nb::module_ &module) {
  // Results and modules may rightly be alive when the interpreter ends.
  nb::set_leak_warnings(false);
  importNumPy();
  watchMainThread();
  watchForks();
  module.attr("Callable") = makeCallableType();
  nb::class_<Found> found(module, "Found");
  nb::class_<Program>(module, "Program")
      .def("address", [](const Program &self) { return uintptr_t(self.module.get()); })
      .def("find", find)
      .def("members", members)
      .def("instantiate", instantiate)
      .def("define", defineFunction)
      .def("can_run",
           [](const Program &self) { return oblea_module_can_run(self.module.get()) != 0; })
      .def("blank", blank)
      .def("class_names", classNames)
      .def("function_names", functionNames)
      .def("overload_names", overloadNames)
      .def("imports", imports)
      .def("run", run);
  nb::class_<Handle>(module, "Handle")
      .def("address", [](const Handle &self) { return uintptr_t(self.object.get()); })
      .def("type_name", [](const Handle &self) { return oblea_type_name(typeOf(self)); })
      .def("type_address", [](const Handle &self) { return uintptr_t(typeOf(self)); })
      .def("program_address",
           [](const Handle &self) { return uintptr_t(oblea_type_module(typeOf(self))); })
      .def("kind", [](const Handle &self) { return int(oblea_type_kind(typeOf(self))); })
      .def("type_key", typeKey)
      .def("field_flags", fieldFlags)
      .def("method_names", methodNames)
      .def("count_parts", countParts)
      .def("part", getPart)
      .def("tensor", describeTensor)
      .def("count", [](const Handle &self) { return oblea_object_count(self.object.get()); })
      .def("field_names", fieldNames)
      .def("get", getField)
      .def("set", setField, nb::arg(), nb::arg().none());
  module.def("compile", compile);
  addDeviceFunctions(module);
  module.def("counters", counters);
  module.def("set_threads", oblea_set_threads);
  module.def("threads", oblea_threads);
  module.def("version", oblea_version);
}

} // namespace
} // namespace oblea::python

NB_MODULE(_core, module) { oblea::python::define(module); }
