// The base of `oblea.Function`. It is a type of its own making, and not nanobind's, so that a call
// goes straight from the interpreter to `call`.
#include "bindings/python/Bridge.h"

#include <algorithm>

namespace oblea::python {
namespace {

struct Callable {
  PyObject header;
  /// Keeps `function` valid.
  PyObject *program;
  const oblea_function *function;
  size_t parameterCount;
};

/// `arguments` is a tuple.
void convertAll(Callable &self, PyObject *arguments, size_t count, Converter &converter,
                Values &values) {
  try {
    for (size_t i = 0; i < count; ++i)
      values.add(converter.convert(PyTuple_GetItem(arguments, Py_ssize_t(i)),
                                   oblea_function_parameter_type(self.function, i)));
  } catch (nb::python_error &error) {
    nb::handle(&self.header).attr("_locate")(error.value(), values.size());
    throw;
  }
}

nb::object invoke(Callable &self, PyObject *arguments, size_t count) {
  Converter converter;
  Values values(count);
  convertAll(self, arguments, count, converter, values);
  if (converter.onDevice && !nb::inst_ptr<Program>(self.program)->onDevice)
    throw nb::type_error("an array is not on the CPU; move it there first, as with .cpu(), or "
                         "compile with target='cuda'");
  // Giving up the GIL costs more than a quick call, and getting it back can take milliseconds.
  oblea_value result{};
  oblea_error *error = nullptr;
  oblea_status status =
      oblea_call(self.function, values.data(), count, OBLEA_CALL_ONLY_IF_QUICK, &result, &error);
  try {
    if (status == OBLEA_NOT_QUICK) {
      checkLong([&](oblea_error **failure) {
        return oblea_call(self.function, values.data(), count, 0, &result, failure);
      });
    } else if (status != OBLEA_OK) {
      throwError(status, error);
    }
  } catch (nb::python_error &) {
    if (result.tag == OBLEA_VALUE_OBJECT)
      oblea_release(result.as.object);
    throw;
  }
  return toPython(result, converter.onDevice);
}

/// For the interpreter, which knows no C++ exceptions.
template <typename Work> PyObject *guarded(Work work) {
  try {
    return work().release().ptr();
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
  return nullptr;
}

PyObject *call(PyObject *object, PyObject *arguments, PyObject *keywords) {
  return guarded([&] {
    auto &self = *reinterpret_cast<Callable *>(object);
    if (!keywords && size_t(PyTuple_Size(arguments)) == self.parameterCount)
      return invoke(self, arguments, self.parameterCount);
    nb::object bind = nb::handle(object).attr("_bind");
    nb::object bound = nb::steal(PyObject_Call(bind.ptr(), arguments, keywords));
    if (!bound.is_valid())
      throw nb::python_error();
    return invoke(self, bound.ptr(), nb::len(bound));
  });
}

PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *) {
  return guarded([&] {
    PyObject *program = nullptr;
    PyObject *found = nullptr;
    if (!PyArg_ParseTuple(arguments, "O!O!", nb::type<Program>().ptr(), &program,
                          nb::type<Found>().ptr(), &found))
      throw nb::python_error();
    const oblea_function *function = nb::cast<Found &>(nb::handle(found)).function;
    auto *self = reinterpret_cast<Callable *>(PyType_GenericAlloc(type, 0));
    if (!self)
      throw nb::python_error();
    self->program = Py_NewRef(program);
    self->function = function;
    self->parameterCount = oblea_function_parameter_count(function);
    return nb::steal(&self->header);
  });
}

PyObject *describe(PyObject *object, PyObject *) {
  return guarded([&] {
    auto &self = *reinterpret_cast<Callable *>(object);
    nb::list parameters;
    for (size_t i = 0; i < self.parameterCount; ++i)
      parameters.append(
          nb::make_tuple(oblea_function_parameter_name(self.function, i),
                         oblea_type_name(oblea_function_parameter_type(self.function, i))));
    return nb::make_tuple(oblea_function_name(self.function), parameters,
                          oblea_function_required_count(self.function),
                          oblea_type_name(oblea_function_result_type(self.function)),
                          oblea_function_doc(self.function));
  });
}

template <typename Use> PyObject *withValues(PyObject *object, PyObject *arguments, Use use) {
  return guarded([&] {
    auto &self = *reinterpret_cast<Callable *>(object);
    size_t count = std::min(nb::len(arguments), self.parameterCount);
    Converter converter;
    Values values(count);
    convertAll(self, arguments, count, converter, values);
    return use(self, values, count);
  });
}

/// Raises what a call with these arguments would raise before it runs anything.
PyObject *checkArguments(PyObject *object, PyObject *arguments) {
  return withValues(object, arguments, [](Callable &self, Values &values, size_t count) {
    check(oblea_call, self.function, values.data(), count, OBLEA_CALL_ONLY_CHECK, nullptr);
    return nb::none();
  });
}

PyObject *explain(PyObject *object, PyObject *arguments) {
  return withValues(object, arguments, [](Callable &self, Values &values, size_t count) {
    oblea_object *strings[3] = {};
    checkLong([&](oblea_error **error) {
      return oblea_explain(self.function, values.data(), count, strings, error);
    });
    Owned owners[] = {Owned(strings[0]), Owned(strings[1]), Owned(strings[2])};
    nb::list texts;
    for (Owned &text : owners)
      texts.append(toPython(oblea_object_value(text.release())));
    return nb::tuple(texts);
  });
}

void destroy(PyObject *object) {
  PyTypeObject *type = Py_TYPE(object);
  Py_DECREF(reinterpret_cast<Callable *>(object)->program);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF(type);
}

} // namespace

nb::object makeCallableType() {
  static PyMethodDef methods[] = {{"_describe", describe, METH_NOARGS, nullptr},
                                  {"_check", checkArguments, METH_VARARGS, nullptr},
                                  {"_explain", explain, METH_VARARGS, nullptr},
                                  {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void *>(create)},
                         {Py_tp_dealloc, reinterpret_cast<void *>(destroy)},
                         {Py_tp_call, reinterpret_cast<void *>(call)},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{"oblea._core.Callable", sizeof(Callable), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE, slots};
  PyObject *type = PyType_FromSpec(&spec);
  if (!type)
    throw nb::python_error();
  return nb::steal(type);
}

} // namespace oblea::python
