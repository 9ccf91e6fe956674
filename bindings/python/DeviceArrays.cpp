// Tensors that Python holds on the GPU, and their DLPack capsules.
#include "bindings/python/Bridge.h"

namespace oblea::python {
namespace {

/// A consumer renames the capsule, and then calls the deleter itself.
template <typename Managed> nb::object capsuleOf(Managed *managed) {
  auto destroy = [](PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, Managed::name)) {
      auto *unused = static_cast<Managed *>(PyCapsule_GetPointer(capsule, Managed::name));
      unused->deleter(unused);
    }
  };
  PyObject *capsule = PyCapsule_New(managed, Managed::name, destroy);
  if (capsule)
    return nb::steal(capsule);
  managed->deleter(managed);
  throw nb::python_error();
}

nb::object exportOnDevice(const Handle &tensor, bool isVersioned, bool copies) {
  Owned copy = copies ? copyOf(tensor.object.get(), OBLEA_DEVICE_CUDA) : nullptr;
  oblea_object *exported = copies ? copy.get() : tensor.object.get();
  if (!isVersioned) {
    DLManagedTensor *legacy = nullptr;
    check(oblea_tensor_to_legacy_cuda_dlpack, exported, &legacy);
    return capsuleOf(reinterpret_cast<Legacy *>(legacy));
  }
  DLManagedTensorVersioned *managed = nullptr;
  check(oblea_tensor_to_cuda_dlpack, exported, &managed);
  auto *versioned = reinterpret_cast<Versioned *>(managed);
  versioned->flags |= copies ? Versioned::isCopied : 0;
  return capsuleOf(versioned);
}

/// The shape, the strides, whether it is read-only, and `deviceOf`.
nb::tuple describe(const Handle &tensor) {
  oblea_tensor view;
  uint32_t flags = 0;
  check(oblea_tensor_describe, tensor.object.get(), &view, &flags);
  nb::list shape;
  nb::list strides;
  for (int axis = 0; axis < view.ndim; ++axis) {
    shape.append(view.shape[axis]);
    strides.append(view.strides[axis]);
  }
  return nb::make_tuple(nb::tuple(shape), nb::tuple(strides), (flags & OBLEA_TENSOR_READ_ONLY) != 0,
                        view.device_type);
}

} // namespace

int32_t deviceOf(const oblea_object *tensor) {
  oblea_tensor view;
  check(oblea_tensor_describe, tensor, &view, nullptr);
  return view.device_type;
}

Owned copyOf(const oblea_object *tensor, int32_t device) {
  oblea_object *copy = nullptr;
  check(oblea_tensor_copy, tensor, device, &copy);
  return Owned(copy);
}

void addDeviceFunctions(nb::module_ &module) {
  module.def("export_on_device", exportOnDevice);
  module.def("describe_tensor", describe);
  module.def("copy_to_host", [](const Handle &tensor) {
    return toArray(copyOf(tensor.object.get(), OBLEA_DEVICE_CPU));
  });
  module.def("cuda_stream", [] {
    void *stream = nullptr;
    return oblea_cuda_stream(&stream, nullptr) == OBLEA_OK ? uintptr_t(stream) : 0;
  });
}

} // namespace oblea::python
