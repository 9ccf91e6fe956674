// Tensors as DLPack's managed ones, on the CPU and on a GPU.
#include "bindings/c/Tensors.h"
#include "runtime/cuda/Exchange.h"

using namespace oblea;
using namespace oblea::api;
using rt::ErrorCode;

// NOLINTBEGIN(readability-identifier-naming): DLPack names these, and fixes their layout.
struct DLManagedTensor {
  oblea_tensor dl_tensor;
  void *manager_ctx;
  void (*deleter)(DLManagedTensor *self);
};

struct DLManagedTensorVersioned {
  uint32_t major;
  uint32_t minor;
  void *manager_ctx;
  void (*deleter)(DLManagedTensorVersioned *self);
  uint64_t flags;
  oblea_tensor dl_tensor;
};
// NOLINTEND(readability-identifier-naming)

namespace {

constexpr uint64_t dlpackReadOnly = 1;

bool mapOnDevice(const rt::Tensor &tensor, oblea_tensor &view) {
  rt::cuda::StreamHandle stream = nullptr;
  rt::cuda::Address address = 0;
  if (!rt::cuda::findStream(stream) || !rt::cuda::handOut(tensor, address))
    return false;
  view = layoutOf(tensor);
  view.data = std::bit_cast<void *>(address);
  view.device_type = OBLEA_DEVICE_CUDA;
  return true;
}

template <typename Managed> void deleteManaged(void *context) {
  if (auto *managed = static_cast<Managed *>(context); managed && managed->deleter)
    managed->deleter(managed);
}

template <typename Managed>
oblea_status toManaged(oblea_object *object, bool onDevice, Managed **result, oblea_error **error) {
  return checked(error, [&] {
    if (result)
      *result = nullptr;
    rt::Tensor *tensor = asTensor(object);
    auto managed = std::make_unique<Managed>();
    if (!tensor || !require(result, "managed") || !checkWholeStrides(*tensor))
      return false;
    if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
      managed->major = 1;
      managed->flags = tensor->readOnly ? dlpackReadOnly : 0;
    } else if (tensor->readOnly) {
      return rt::fail(ErrorCode::Type, "DLPack before 1.0 cannot say that a tensor is read-only");
    }
    if (!(onDevice ? mapOnDevice : map)(*tensor, managed->dl_tensor))
      return false;
    rt::retain(tensor);
    managed->manager_ctx = object;
    managed->deleter = [](Managed *self) {
      auto *own = static_cast<oblea_object *>(self->manager_ctx);
      if (self->dl_tensor.device_type == OBLEA_DEVICE_CUDA)
        rt::cuda::takeBack(*asTensor(own)->storage);
      else
        oblea_tensor_unmap(own);
      oblea_release(own);
      delete self;
    };
    *result = managed.release();
    return true;
  });
}

} // namespace

oblea_status oblea_tensor_from_dlpack(DLManagedTensorVersioned *managed, oblea_object **tensor,
                                      oblea_error **error) {
  auto *release = deleteManaged<DLManagedTensorVersioned>;
  if (managed && managed->major == 1)
    return oblea_tensor_wrap(&managed->dl_tensor,
                             managed->flags & dlpackReadOnly ? OBLEA_TENSOR_READ_ONLY : 0, release,
                             managed, tensor, error);
  oblea_status status = checked(error, [&] {
    if (tensor)
      *tensor = nullptr;
    return require(managed, "managed") &&
           rt::fail(ErrorCode::Type, "this tensor is of DLPack " + std::to_string(managed->major) +
                                         ", and Oblea knows only 1");
  });
  release(managed);
  return status;
}

oblea_status oblea_tensor_from_legacy_dlpack(DLManagedTensor *managed, oblea_object **tensor,
                                             oblea_error **error) {
  return oblea_tensor_wrap(managed ? &managed->dl_tensor : nullptr, 0,
                           deleteManaged<DLManagedTensor>, managed, tensor, error);
}

oblea_status oblea_tensor_to_dlpack(oblea_object *tensor, DLManagedTensorVersioned **managed,
                                    oblea_error **error) {
  return toManaged(tensor, false, managed, error);
}

oblea_status oblea_tensor_to_legacy_dlpack(oblea_object *tensor, DLManagedTensor **managed,
                                           oblea_error **error) {
  return toManaged(tensor, false, managed, error);
}

oblea_status oblea_tensor_to_cuda_dlpack(oblea_object *tensor, DLManagedTensorVersioned **managed,
                                         oblea_error **error) {
  return toManaged(tensor, true, managed, error);
}

oblea_status oblea_tensor_to_legacy_cuda_dlpack(oblea_object *tensor, DLManagedTensor **managed,
                                                oblea_error **error) {
  return toManaged(tensor, true, managed, error);
}

oblea_status oblea_cuda_stream(void **stream, oblea_error **error) {
  return checked(error, [&] {
    rt::cuda::StreamHandle own = nullptr;
    if (!require(stream, "stream") || !rt::cuda::findStream(own))
      return false;
    *stream = own;
    return true;
  });
}
