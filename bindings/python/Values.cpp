// Values between Python and Oblea. Plain ones are converted here; `oblea._values.adapt` makes any
// other plain, or says why it cannot.
#include "bindings/python/Bridge.h"

#include <cfenv>
#include <cmath>
#include <optional>

namespace oblea::python {
namespace {

/// The smallest magnitude that rounds to infinity.
double overflowOf(oblea_dtype dtype) {
  if (dtype.code == OBLEA_BFLOAT)
    return 0x1.ffp127;
  return dtype.bits == 16 ? 0x1.ffep15 : dtype.bits == 32 ? 0x1.ffffffp127 : INFINITY;
}

[[noreturn]] void throwOutOfRange(nb::handle value, const oblea_type *type) {
  PyErr_Format(PyExc_OverflowError, "%R is out of range for %s", value.ptr(),
               oblea_type_name(type));
  throw nb::python_error();
}

bool convertScalar(nb::handle value, const oblea_type *type, oblea_value &result) {
  oblea_dtype dtype = oblea_type_dtype(type);
  if (dtype.code == OBLEA_BOOL) {
    result = oblea_bool_value(value.ptr() == Py_True);
    return PyBool_Check(value.ptr());
  }
  bool isInteger = PyLong_CheckExact(value.ptr());
  if (dtype.code == OBLEA_FLOAT || dtype.code == OBLEA_BFLOAT) {
    if (!isInteger && !PyFloat_Check(value.ptr()))
      return false;
    double real = PyFloat_AsDouble(value.ptr());
    if (real == -1 && PyErr_Occurred())
      throw nb::python_error();
    if (std::isfinite(real) && std::abs(real) >= overflowOf(dtype))
      throwOutOfRange(value, type);
    result = oblea_real_value(real);
    return true;
  }
  if (!isInteger)
    return false;
  int overflow = 0;
  int64_t integer = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  int64_t beyond = integer >> (dtype.code == OBLEA_UINT ? dtype.bits : dtype.bits - 1);
  if (overflow || (beyond != 0 && (beyond != -1 || dtype.code == OBLEA_UINT)))
    throwOutOfRange(value, type);
  result = oblea_integer_value(integer);
  return true;
}

Owned toString(nb::handle value) {
  Py_ssize_t length = 0;
  const char *text = PyUnicode_AsUTF8AndSize(value.ptr(), &length);
  if (!text)
    throw nb::python_error();
  oblea_object *string = nullptr;
  check(oblea_string_new, text, size_t(length), &string);
  return Owned(string);
}

Owned share(oblea_object *object) {
  oblea_retain(object);
  return Owned(object);
}

/// Data can be nested without bound, or contain itself.
struct RecursionScope {
  RecursionScope() {
    if (Py_EnterRecursiveCall(" while converting a value"))
      throw nb::python_error();
  }
  ~RecursionScope() { Py_LeaveRecursiveCall(); }
};

/// Null unless `value` stands for an array of this type that lives in Oblea.
Owned arrayInField(nb::handle value, const oblea_type *type) {
  if (!PyList_Check(value.ptr()) || PyList_CheckExact(value.ptr()) ||
      !value.type().is(helper("Items")))
    return nullptr;
  nb::object handle = value.attr("_handle");
  oblea_object *array = nb::cast<Handle &>(handle).object.get();
  return oblea_object_type(array) == type ? share(array) : nullptr;
}

/// NumPy widens a float32 in the thread's mode, which may take a subnormal number for zero.
struct DefaultFloatMode {
  DefaultFloatMode() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved); }
  std::fenv_t saved;
};

nb::object adapt(nb::handle value, const oblea_type *type, const nb::list &fields) {
  std::optional<DefaultFloatMode> mode;
  if (oblea_type_kind(type) == OBLEA_KIND_SCALAR)
    mode.emplace();
  return helper("adapt")(value, int(oblea_type_kind(type)), oblea_type_name(type), fields);
}

nb::list partsOf(oblea_object *object, bool onDevice) {
  nb::list parts;
  for (size_t i = 0, count = oblea_object_count(object); i < count; ++i) {
    oblea_value part;
    check(oblea_object_get, object, i, &part);
    parts.append(toPython(part, onDevice));
  }
  return parts;
}

nb::object objectToPython(Owned object, bool onDevice) {
  switch (oblea_type_kind(oblea_object_type(object.get()))) {
  case OBLEA_KIND_TENSOR:
    if (int32_t device = deviceOf(object.get()); device ? device == OBLEA_DEVICE_CUDA : onDevice)
      return helper("DeviceArray")(Handle{std::move(object), true});
    return toArray(std::move(object));
  case OBLEA_KIND_STRING: {
    size_t length = 0;
    const char *text = oblea_string_text(object.get(), &length);
    PyObject *string = PyUnicode_DecodeUTF8(text, Py_ssize_t(length), "surrogateescape");
    if (!string)
      throw nb::python_error();
    return nb::steal(string);
  }
  case OBLEA_KIND_ARRAY:
    return partsOf(object.get(), onDevice);
  default:
    uint32_t flags = oblea_type_flags(oblea_object_type(object.get()));
    if (flags & OBLEA_TYPE_TUPLE)
      return nb::tuple(partsOf(object.get(), onDevice));
    if ((flags & OBLEA_TYPE_COMPLEX) && !onDevice)
      return helper("join_complex")(*partsOf(object.get(), onDevice));
    return helper(flags & OBLEA_TYPE_GRAD_RESULT ? "GradResult"
                                                 : "Object")(Handle{std::move(object), onDevice});
  }
}

} // namespace

nb::object toPython(oblea_value value, bool onDevice) {
  switch (value.tag) {
  case OBLEA_VALUE_BOOL:
    return nb::bool_(value.as.integer != 0);
  case OBLEA_VALUE_INTEGER:
    return nb::int_(value.as.integer);
  case OBLEA_VALUE_REAL:
    return nb::float_(value.as.real);
  case OBLEA_VALUE_OBJECT:
    return objectToPython(Owned(value.as.object), onDevice);
  default:
    return nb::none();
  }
}

oblea_value Converter::convertPart(nb::handle value, const oblea_type *type) {
  if (oblea_type_kind(type) == OBLEA_KIND_SCALAR)
    return convert(value, type);
  if (auto known = parts.find({value.ptr(), type}); known != parts.end())
    return oblea_object_value(share(known->second.object.get()).release());
  oblea_value result = convert(value, type);
  if (result.tag == OBLEA_VALUE_OBJECT)
    parts.emplace(std::pair(value.ptr(), type), Part{nb::borrow(value), share(result.as.object)});
  return result;
}

/// `items` is a tuple of an array's items, or of an instance's fields.
Owned Converter::assemble(nb::handle items, const oblea_type *type) {
  RecursionScope scope;
  const oblea_type *item = oblea_type_item(type);
  size_t count = nb::len(items);
  Values values(count);
  for (size_t i = 0; i < count; ++i) {
    try {
      values.add(convertPart(PyTuple_GetItem(items.ptr(), Py_ssize_t(i)),
                             item ? item : oblea_type_field_type(type, i)));
    } catch (nb::python_error &error) {
      helper("locate")(error.value(),
                       item || (oblea_type_flags(type) & OBLEA_TYPE_TUPLE)
                           ? nb::str("item {}").format(i)
                           : nb::str("field '{}'").format(oblea_type_field_name(type, i)));
      throw;
    }
  }
  oblea_object *object = nullptr;
  check(oblea_object_new, type, values.data(), count, &object);
  return Owned(object);
}

bool Converter::convertPlain(nb::handle value, const oblea_type *type, oblea_value &result) {
  oblea_kind kind = oblea_type_kind(type);
  if (kind == OBLEA_KIND_SCALAR)
    return convertScalar(value, type, result);
  if (value.is_none()) {
    result = {OBLEA_VALUE_NONE, {0}};
    return true;
  }
  Owned object;
  if (kind == OBLEA_KIND_TENSOR)
    object = toTensor(value, oblea_type_dtype(type));
  if (!object && nb::isinstance<Handle>(value)) {
    object = share(nb::inst_ptr<Handle>(value)->object.get());
    onDevice |= nb::inst_ptr<Handle>(value)->onDevice;
  } else if (kind == OBLEA_KIND_STRING) {
    if (PyUnicode_Check(value.ptr()))
      object = toString(value);
  } else if (kind == OBLEA_KIND_ARRAY) {
    object = arrayInField(value, type);
    if (!object && (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())))
      object = assemble(nb::tuple(value), type);
  } else if (oblea_type_flags(type) & OBLEA_TYPE_TUPLE) {
    if (!PyTuple_Check(value.ptr()) || nb::len(value) != oblea_type_field_count(type))
      helper("refuse")(value, oblea_type_name(type), "pass a tuple of that many items");
    object = assemble(value, type);
  } else if (kind == OBLEA_KIND_INSTANCE && value.type().is(helper("Fields"))) {
    object = assemble(value, type);
  }
  result = oblea_object_value(object.release());
  return result.as.object;
}

oblea_value Converter::convert(nb::handle value, const oblea_type *type) {
  oblea_value result;
  if (convertPlain(value, type, result))
    return result;
  nb::list fields;
  for (size_t i = 0; i < oblea_type_field_count(type); ++i)
    fields.append(oblea_type_field_name(type, i));
  nb::object plain = adapt(value, type, fields);
  if (!convertPlain(plain, type, result))
    nb::raise_type_error("expected %s", oblea_type_name(type));
  if (oblea_type_kind(type) == OBLEA_KIND_TENSOR)
    onDevice |= deviceOf(result.as.object) == OBLEA_DEVICE_CUDA;
  return result;
}

} // namespace oblea::python
