// The extension `oblea._core`. oblea/_core.pyi declares what it holds.
#include "bindings/python/Bridge.h"

#include <vector>

namespace oblea::python {
namespace {

/// Names are bytes, as the file system has them.
Program compile(const nb::bytes &source, const nb::bytes &name, const nb::bytes &dataFolder,
                const nb::list &folders, bool fusion, bool cuda) {
  std::vector<const char *> paths;
  for (nb::handle folder : folders)
    paths.push_back(nb::cast<nb::bytes>(folder).c_str());
  oblea_options options = OBLEA_OPTIONS_INIT;
  options.name = name.c_str();
  options.data_folder = dataFolder.c_str();
  options.import_folders = paths.data();
  options.import_folder_count = paths.size();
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
  return program;
}

nb::list functionNames(const Program &program) {
  nb::list names;
  for (size_t i = 0; i < oblea_module_function_count(program.module.get()); ++i)
    names.append(oblea_module_function_name(program.module.get(), i));
  return names;
}

nb::list overloadNames(const Program &program, const char *name) {
  nb::list names;
  while (const auto *function = oblea_module_overload(program.module.get(), name, names.size()))
    names.append(oblea_function_name(function));
  return names;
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
    return helper("Items")(Handle{Owned(value.as.object)});
  return toPython(value);
}

void setField(const Handle &handle, size_t index, nb::handle value) {
  const oblea_type *type = oblea_type_item(typeOf(handle));
  if (!type)
    type = oblea_type_field_type(typeOf(handle), index);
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
  nb::class_<Program>(module, "Program")
      .def("function_names", functionNames)
      .def("overload_names", overloadNames)
      .def("imports", imports)
      .def("run", run);
  nb::class_<Handle>(module, "Handle")
      .def("address", [](const Handle &self) { return uintptr_t(self.object.get()); })
      .def("type_name", [](const Handle &self) { return oblea_type_name(typeOf(self)); })
      .def("is_function",
           [](const Handle &self) { return oblea_type_kind(typeOf(self)) == OBLEA_KIND_FUNCTION; })
      .def("count", [](const Handle &self) { return oblea_object_count(self.object.get()); })
      .def("field_names", fieldNames)
      .def("get", getField)
      .def("set", setField, nb::arg(), nb::arg().none());
  module.def("compile", compile);
  module.def("counters", counters);
  module.def("set_threads", oblea_set_threads);
  module.def("threads", oblea_threads);
  module.def("version", oblea_version);
}

} // namespace
} // namespace oblea::python

NB_MODULE(_core, module) { oblea::python::define(module); }
