// Tensors and NumPy arrays over the same memory. NumPy's own API is used because the buffer
// protocol and DLPack each cost more than a small kernel does.
#include "bindings/python/Bridge.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <algorithm>
#include <bit>
#include <cstring>
#include <numpy/arrayobject.h>

namespace oblea::python {
namespace {

constexpr const char *ownerName = "oblea.tensor";

bool operator==(oblea_dtype a, oblea_dtype b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

/// NPY_NOTYPE for bfloat16, which NumPy does not have by itself.
int typeNumberOf(oblea_dtype dtype) {
  switch (dtype.code) {
  case OBLEA_BOOL:
    return NPY_BOOL;
  case OBLEA_UINT:
    return NPY_UINT8;
  case OBLEA_INT:
    return dtype.bits == 32 ? NPY_INT32 : NPY_INT64;
  case OBLEA_FLOAT:
    return dtype.bits == 32 ? NPY_FLOAT32 : dtype.bits == 64 ? NPY_FLOAT64 : NPY_FLOAT16;
  default:
    return NPY_NOTYPE;
  }
}

bool holds(PyArrayObject *array, oblea_dtype dtype) {
  if (!PyArray_ISNOTSWAPPED(array))
    return false;
  if (dtype.code == OBLEA_BFLOAT)
    return std::strcmp(PyArray_DESCR(array)->typeobj->tp_name, "ml_dtypes.bfloat16") == 0;
  int given = PyArray_TYPE(array);
  return (given == NPY_LONGLONG ? NPY_INT64 : given) == typeNumberOf(dtype);
}

/// The tensor that `toArray` made this array from, unless the array has been changed since. Passing
/// that on keeps its identity, by which an optimizer knows its parameters.
Owned originalOf(PyArrayObject *array, const oblea_tensor &view, uint32_t flags) {
  PyObject *base = PyArray_BASE(array);
  if (!base || !PyCapsule_IsValid(base, ownerName))
    return nullptr;
  auto *tensor = static_cast<oblea_object *>(PyCapsule_GetPointer(base, ownerName));
  oblea_tensor own;
  uint32_t ownFlags = 0;
  check(oblea_tensor_view, tensor, &own, &ownFlags);
  if (ownFlags != flags || own.dtype != view.dtype || own.ndim != view.ndim ||
      static_cast<char *>(own.data) + own.byte_offset != view.data ||
      !std::equal(own.shape, own.shape + own.ndim, view.shape) ||
      !std::equal(own.strides, own.strides + own.ndim, view.strides))
    return nullptr;
  oblea_retain(tensor);
  return Owned(tensor);
}

Owned fromArray(PyArrayObject *array, oblea_dtype dtype) {
  if (!holds(array, dtype))
    return nullptr;
  int rank = PyArray_NDIM(array);
  int shift = std::countr_zero(unsigned(dtype.bits / 8));
  int64_t strides[NPY_MAXDIMS];
  for (int axis = 0; axis < rank; ++axis) {
    int64_t bytes = PyArray_STRIDE(array, axis);
    strides[axis] = bytes >> shift;
    if (strides[axis] << shift != bytes && PyArray_DIM(array, axis) > 1)
      return nullptr;
  }
  oblea_tensor view{PyArray_DATA(array), OBLEA_DEVICE_CPU, 0, rank, dtype,
                    PyArray_DIMS(array), strides,          0};
  uint32_t flags = PyArray_ISWRITEABLE(array) ? 0 : OBLEA_TENSOR_READ_ONLY;
  if (Owned original = originalOf(array, view, flags))
    return original;
  oblea_object *tensor = nullptr;
  Py_INCREF(array);
  check(oblea_tensor_wrap, &view, flags, releasePythonObject, array, &tensor);
  return Owned(tensor);
}

/// DLPack's DLManagedTensor and DLManagedTensorVersioned. Their deleters may need the GIL, so the
/// capsule is kept instead, unconsumed: it calls the deleter when it goes.
struct Legacy {
  oblea_tensor view;
};
struct Versioned {
  uint32_t major, minor;
  void *context;
  void (*deleter)(Versioned *);
  uint64_t flags;
  oblea_tensor view;
};

/// `value` is a capsule, and whether its array is immutable, which the legacy form cannot say.
Owned fromCapsule(nb::handle value, oblea_dtype dtype) {
  PyObject *capsule = PyTuple_GET_ITEM(value.ptr(), 0);
  bool readOnly = PyTuple_GET_ITEM(value.ptr(), 1) == Py_True;
  const oblea_tensor *view = nullptr;
  if (PyCapsule_IsValid(capsule, "dltensor")) {
    view = &static_cast<Legacy *>(PyCapsule_GetPointer(capsule, "dltensor"))->view;
  } else if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    auto *managed = static_cast<Versioned *>(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
    if (managed->major != 1)
      throw nb::type_error("its DLPack version is newer than 1");
    // A write to a copy would be lost.
    constexpr uint64_t isReadOnly = 1, isCopied = 2;
    readOnly |= (managed->flags & (isReadOnly | isCopied)) != 0;
    view = &managed->view;
  } else {
    throw nb::type_error("its __dlpack__ gave no DLPack capsule");
  }
  if (view->dtype != dtype)
    helper("refuse_dlpack")(view->dtype.code, view->dtype.bits, dtype.code, dtype.bits);
  oblea_object *tensor = nullptr;
  check(oblea_tensor_wrap, view, readOnly ? OBLEA_TENSOR_READ_ONLY : 0, releasePythonObject,
        Py_NewRef(capsule), &tensor);
  return Owned(tensor);
}

/// What keeps the tensor's memory alive. Memory from Python goes back to its first owner, or else a
/// loop that passes views in and out would build an endless chain.
PyObject *ownerOf(Owned tensor) {
  if (void *context = oblea_tensor_context(tensor.get(), releasePythonObject))
    return Py_NewRef(static_cast<PyObject *>(context));
  return PyCapsule_New(tensor.release(), ownerName, [](PyObject *capsule) {
    oblea_release(static_cast<oblea_object *>(PyCapsule_GetPointer(capsule, ownerName)));
  });
}

} // namespace

void importNumPy() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
}

Owned toTensor(nb::handle value, oblea_dtype dtype) {
  if (PyArray_CheckExact(value.ptr()))
    return fromArray(reinterpret_cast<PyArrayObject *>(value.ptr()), dtype);
  if (value.type().is(helper("Exported")))
    return fromCapsule(value, dtype);
  return nullptr;
}

nb::object toArray(Owned tensor) {
  oblea_tensor view;
  uint32_t flags = 0;
  check(oblea_tensor_view, tensor.get(), &view, &flags);
  npy_intp strides[NPY_MAXDIMS];
  for (int axis = 0; axis < view.ndim; ++axis)
    strides[axis] = view.strides[axis] * (view.dtype.bits / 8);
  int number = typeNumberOf(view.dtype);
  auto *type = number == NPY_NOTYPE
                   ? reinterpret_cast<PyArray_Descr *>(helper("bfloat16")().release().ptr())
                   : PyArray_DescrFromType(number);
  // Given no address, NumPy would allocate, and read the flags as an order.
  alignas(8) static char nothing;
  char *data = view.data ? static_cast<char *>(view.data) + view.byte_offset : &nothing;
  nb::object array = nb::steal(
      PyArray_NewFromDescr(&PyArray_Type, type, view.ndim, view.shape, strides, data,
                           flags & OBLEA_TENSOR_READ_ONLY ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
  if (!array.is_valid() || PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.ptr()),
                                                 ownerOf(std::move(tensor))) < 0)
    throw nb::python_error();
  return array;
}

} // namespace oblea::python
