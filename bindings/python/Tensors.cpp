// Tensors and NumPy arrays over the same memory. NumPy's own API is used because the buffer
// protocol and DLPack each cost more than a small kernel does.
#include "bindings/python/Bridge.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <algorithm>
#include <bit>
#include <numeric>
#include <numpy/arrayobject.h>

namespace oblea::python {
namespace {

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
    return dtype.bits == 8    ? NPY_INT8
           : dtype.bits == 16 ? NPY_INT16
           : dtype.bits == 32 ? NPY_INT32
                              : NPY_INT64;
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
    return PyArray_TYPE(array) >= NPY_USERDEF &&
           nb::handle(PyArray_DESCR(array)->typeobj).attr("__name__").equal(nb::str("bfloat16"));
  int given = PyArray_TYPE(array);
  return (given == NPY_LONGLONG ? NPY_INT64 : given) == typeNumberOf(dtype);
}

struct UnmapAndRelease {
  void operator()(oblea_object *tensor) const {
    oblea_tensor_unmap(tensor);
    oblea_release(tensor);
  }
};
using Mapped = std::unique_ptr<oblea_object, UnmapAndRelease>;

/// An array's base is a capsule that keeps its tensor mapped. It is known by this destructor, and
/// has no name, since each use would compare that.
void releaseOwner(PyObject *capsule) {
  UnmapAndRelease()(static_cast<oblea_object *>(PyCapsule_GetPointer(capsule, nullptr)));
}

/// The tensor that `toArray` made this array from, unless the array has been changed since. Passing
/// that on keeps its identity, by which an optimizer knows its parameters.
Owned originalOf(PyArrayObject *array, const oblea_tensor &view, uint32_t flags) {
  PyObject *base = PyArray_BASE(array);
  if (!base || !PyCapsule_CheckExact(base) || PyCapsule_GetDestructor(base) != releaseOwner)
    return nullptr;
  auto *tensor = static_cast<oblea_object *>(PyCapsule_GetPointer(base, nullptr));
  oblea_tensor own;
  uint32_t ownFlags = 0;
  int64_t strideBytes = 0;
  check(oblea_tensor_map, tensor, &own, &ownFlags, &strideBytes);
  bool isSame = ownFlags == flags && own.dtype == view.dtype && own.ndim == view.ndim &&
                static_cast<char *>(own.data) + own.byte_offset == view.data &&
                std::equal(own.shape, own.shape + own.ndim, view.shape) &&
                std::equal(own.strides, own.strides + own.ndim, view.strides);
  oblea_tensor_unmap(tensor);
  if (!isSame)
    return nullptr;
  oblea_retain(tensor);
  return Owned(tensor);
}

/// Null unless the array is part of an array of records that its elements do not divide.
PyArrayObject *packedRecordsOf(PyArrayObject *array) {
  PyArrayObject *records = nullptr;
  for (PyObject *base = PyArray_BASE(array); base && PyArray_Check(base);) {
    auto *outer = reinterpret_cast<PyArrayObject *>(base);
    if (PyArray_TYPE(outer) == NPY_VOID && PyArray_ITEMSIZE(outer) % PyArray_ITEMSIZE(array) != 0)
      records = outer;
    base = PyArray_BASE(outer);
  }
  return records;
}

Owned wrap(const oblea_tensor &view, uint32_t flags, PyArrayObject *owner) {
  oblea_object *tensor = nullptr;
  Py_INCREF(owner);
  check(oblea_tensor_wrap, &view, flags, releasePythonObject, owner, &tensor);
  return Owned(tensor);
}

/// A tensor of every place where another view of the same field could have an element. While it
/// lives, such views are known to overlap.
Owned spanField(PyArrayObject *array, oblea_dtype dtype) {
  PyArrayObject *whole = packedRecordsOf(array);
  int64_t stride = whole ? PyArray_ITEMSIZE(whole) : 0;
  if (PyObject *base = PyArray_BASE(array); !whole && base && PyArray_Check(base))
    whole = reinterpret_cast<PyArrayObject *>(base);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis)
    if (PyArray_DIM(array, axis) > 1)
      stride = std::gcd(stride, PyArray_STRIDE(array, axis));
  if (!whole || stride == 0 || PyArray_SIZE(array) == 0)
    return nullptr;

  char *start = PyArray_BYTES(whole);
  char *end = start + PyArray_ITEMSIZE(whole);
  for (int axis = 0; axis < PyArray_NDIM(whole); ++axis) {
    int64_t reach = (PyArray_DIM(whole, axis) - 1) * PyArray_STRIDE(whole, axis);
    (reach < 0 ? start : end) += reach;
  }
  char *first = start + (PyArray_BYTES(array) - start) % stride;
  int64_t count = std::max<int64_t>((end - first - PyArray_ITEMSIZE(array)) / stride + 1, 0);
  return wrap({first, OBLEA_DEVICE_CPU, 0, 1, dtype, &count, &stride, 0},
              OBLEA_TENSOR_BYTE_STRIDES | OBLEA_TENSOR_READ_ONLY, whole);
}

Owned fromArray(PyArrayObject *array, oblea_dtype dtype) {
  if (!holds(array, dtype))
    return nullptr;
  int rank = PyArray_NDIM(array);
  int shift = std::countr_zero(unsigned(dtype.bits / 8));
  int64_t strides[NPY_MAXDIMS];
  bool isPacked = packedRecordsOf(array);
  for (int axis = 0; axis < rank; ++axis) {
    int64_t bytes = PyArray_STRIDE(array, axis);
    strides[axis] = bytes >> shift;
    isPacked = isPacked || (strides[axis] << shift != bytes && PyArray_DIM(array, axis) > 1);
  }
  oblea_tensor view{PyArray_DATA(array), OBLEA_DEVICE_CPU, 0, rank, dtype,
                    PyArray_DIMS(array), strides,          0};
  uint32_t flags = PyArray_ISWRITEABLE(array) ? 0 : OBLEA_TENSOR_READ_ONLY;
  if (isPacked) {
    Owned field = spanField(array, dtype);
    view.strides = PyArray_STRIDES(array);
    return wrap(view, flags | OBLEA_TENSOR_BYTE_STRIDES, array);
  }
  if (Owned original = originalOf(array, view, flags))
    return original;
  return wrap(view, flags, array);
}

/// `value` is a capsule, and whether its array is immutable, which the legacy form cannot say.
/// A deleter may need the GIL, so the capsule is kept, unconsumed: it calls the deleter when it
/// goes.
Owned fromCapsule(nb::handle value, oblea_dtype dtype) {
  PyObject *capsule = PyTuple_GetItem(value.ptr(), 0);
  bool readOnly = PyTuple_GetItem(value.ptr(), 1) == Py_True;
  const oblea_tensor *view = nullptr;
  if (PyCapsule_IsValid(capsule, Legacy::name)) {
    view = &static_cast<Legacy *>(PyCapsule_GetPointer(capsule, Legacy::name))->view;
  } else if (PyCapsule_IsValid(capsule, Versioned::name)) {
    auto *managed = static_cast<Versioned *>(PyCapsule_GetPointer(capsule, Versioned::name));
    if (managed->major != 1)
      throw nb::type_error("its DLPack version is newer than 1");
    // A write to a copy would be lost.
    readOnly |= (managed->flags & (Versioned::isReadOnly | Versioned::isCopied)) != 0;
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
PyObject *ownerOf(Mapped tensor) {
  if (void *context = oblea_tensor_context(tensor.get(), releasePythonObject))
    return Py_NewRef(static_cast<PyObject *>(context));
  return PyCapsule_New(tensor.release(), nullptr, releaseOwner);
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
  int64_t strideBytes = 0;
  check(oblea_tensor_map, tensor.get(), &view, &flags, &strideBytes);
  Mapped mapped(tensor.release());
  npy_intp strides[NPY_MAXDIMS];
  for (int axis = 0; axis < view.ndim; ++axis)
    strides[axis] = view.strides[axis] * strideBytes;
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
                                                 ownerOf(std::move(mapped))) < 0)
    throw nb::python_error();
  return array;
}

} // namespace oblea::python
