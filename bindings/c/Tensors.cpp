// Tensors in the caller's memory, and ours in the caller's hands.
#include "bindings/c/Tensors.h"

#include "runtime/cuda/Device.h"
#include "runtime/cuda/Exchange.h"
#include "runtime/cuda/Gather.h"
#include "runtime/cuda/Mirror.h"
#include "runtime/object/Cycles.h"
#include "runtime/system/Counters.h"
#include "runtime/system/FloatMode.h"
#include "runtime/system/Guard.h"
#include "runtime/tensor/Packing.h"
#include "runtime/tensor/Region.h"
#include "runtime/tensor/Tensor.h"

using namespace oblea;
using namespace oblea::api;
using rt::ErrorCode;

namespace {

struct Borrowed : rt::Storage {
  void (*release)(void *context) = nullptr;
  void *context = nullptr;
  std::shared_ptr<const rt::Packing> keptPacking;
  Borrowed *nextDeferred = nullptr;
};

constinit thread_local struct {
  bool isOn = false;
  Borrowed *first = nullptr;
} deferral;

void giveBack(rt::Storage *storage) {
  auto *borrowed = static_cast<Borrowed *>(storage);
  if (deferral.isOn) {
    borrowed->nextDeferred = std::exchange(deferral.first, borrowed);
    return;
  }
  if (borrowed->isBorrowedOnDevice)
    rt::releaseBlock(borrowed->block);
  else if (borrowed->bytes >= rt::smallestPooled)
    rt::counters.largeBytesInUse.add(-borrowed->bytes);
  if (borrowed->release) {
    rt::EmbeddersFloatMode theirs;
    borrowed->release(borrowed->context);
  }
  delete borrowed;
}

bool readLayout(const oblea_tensor &view, rt::Layout &layout) {
  if (view.ndim < 0)
    return rt::fail(ErrorCode::Shape,
                    "a tensor cannot have " + std::to_string(view.ndim) + " axes");
  rt::Dims shape(view.shape, view.ndim);
  if ((view.ndim > 0 && !require(view.shape, "shape")) || !rt::checkShape(shape))
    return false;
  layout = rt::Layout::rowMajor(shape);
  if (!view.strides || layout.size() == 0)
    return true;
  // Beyond any address space, and low enough that offsets in bytes cannot overflow.
  constexpr int64_t farthest = int64_t{1} << 55;
  for (int64_t axis = 0; axis < layout.rank; ++axis) {
    // Producers leave anything in the stride of an axis that is never stepped along.
    if (shape[axis] == 1)
      continue;
    int64_t reach = 0;
    if (__builtin_mul_overflow(view.strides[axis], shape[axis] - 1, &reach) || reach > farthest ||
        reach < -farthest)
      return rt::fail(ErrorCode::Shape,
                      "strides " + rt::toString({view.strides, shape.size()}) + " are too large");
    layout.steps[axis] = view.strides[axis];
  }
  return true;
}

bool isHostMemory(int32_t deviceType) {
  constexpr int32_t pinnedByCuda = 3;
  constexpr int32_t pinnedByRocm = 11;
  return deviceType == OBLEA_DEVICE_CPU || deviceType == pinnedByCuda || deviceType == pinnedByRocm;
}

/// Makes strides in bytes count elements: those of the memory itself, or else of the packing that
/// it returns.
std::shared_ptr<const rt::Packing> countInElements(rt::Tensor &tensor) {
  int64_t itemSize = rt::byteSize(tensor.dtype());
  rt::Layout &layout = tensor.layout;
  std::shared_ptr<const rt::Packing> packing = rt::Packing::of(tensor.data, layout, itemSize);
  for (int64_t axis = 0; axis < layout.rank; ++axis)
    if (layout.extents[axis] > 1)
      layout.steps[axis] /= packing ? packing->unit() : itemSize;
  if (packing)
    tensor.data = packing->slotOf(tensor.data);
  return packing;
}

bool isDeviceMemory(int32_t deviceType) {
  constexpr int32_t managedByCuda = 13;
  return deviceType == OBLEA_DEVICE_CUDA || deviceType == managedByCuda;
}

bool isSeenOnDevice(const rt::Storage &storage) {
  return storage.mirror && storage.mirror->isExchanged;
}

/// The tensor's `data` is an address of the device so far. It gets host addresses, which stand for
/// those, and memory there only where the host touches it.
bool borrowOnDevice(rt::Tensor &tensor, const oblea_tensor &view, void (*release)(void *),
                    void *context) {
  rt::cuda::StreamHandle stream = nullptr;
  if (!rt::cuda::findStream(stream))
    return false;
  if (view.device_id != 0)
    return rt::fail(ErrorCode::Device,
                    "this tensor is on GPU " + std::to_string(view.device_id) +
                        ", and Oblea uses GPU 0; CUDA_VISIBLE_DEVICES chooses which that is");
  if (tensor.misalignment() != 0)
    return rt::fail(ErrorCode::Device, "this CUDA array is not aligned to its elements");
  std::span<const char> bytes = tensor.bytes();
  auto start = std::bit_cast<rt::cuda::Address>(bytes.data());
  char *place = nullptr;
  tensor.storage = bytes.empty()
                       ? nullptr
                       : rt::cuda::findExchanged(start, std::ssize(bytes), tensor.dtype(), place);
  if (tensor.storage) {
    // That storage keeps the memory alive.
    if (release)
      release(context);
  } else {
    rt::Block block = rt::acquireBlock(std::ssize(bytes), rt::Need::Reserved);
    if (!block.data)
      return false;
    place = block.data;
    tensor.storage =
        new Borrowed{{1, block, std::ssize(bytes), nullptr, giveBack}, release, context};
    tensor.storage->isBorrowedOnDevice = true;
    rt::cuda::borrow(*tensor.storage, bytes.empty() ? 0 : start, tensor.dtype());
  }
  tensor.data = place + (tensor.data - bytes.data());
  return true;
}

/// Fails with null, and has then not taken the memory over.
rt::Tensor *borrow(const oblea_tensor &view, uint32_t flags, void (*release)(void *),
                   void *context) {
  auto refuse = [](ErrorCode code, const Twine &message) {
    rt::fail(code, message.str());
    return nullptr;
  };
  if (!isHostMemory(view.device_type) &&
      (!isDeviceMemory(view.device_type) || (flags & OBLEA_TENSOR_BYTE_STRIDES)))
    return refuse(ErrorCode::Device, "this tensor is on a device of DLPack type " +
                                         Twine(view.device_type) + "; copy it to the CPU");
  std::optional<rt::DType> type = fromDlpack(view.dtype);
  if (!type)
    return refuse(
        ErrorCode::Type,
        "Oblea has no element type of DLPack code " + Twine(int{view.dtype.code}) + ", bits " +
            Twine(int{view.dtype.bits}) + " and lanes " + Twine(int{view.dtype.lanes}) +
            "; convert to boolean, uint8, int8, int16, int32, int64, float16, bfloat16, float32 or "
            "float64");
  rt::Ref<rt::Tensor> tensor(
      static_cast<rt::Tensor *>(rt::newObject(rt::tensorType(*type), sizeof(rt::Tensor))));
  if (!tensor || !readLayout(view, tensor->layout))
    return nullptr;
  // An empty tensor may come without memory, but kernels and consumers like an address.
  alignas(rt::blockAlignment) static constinit char nowhere[rt::blockAlignment] = {};
  bool isEmpty = tensor->layout.size() == 0;
  if (!isEmpty && !require(view.data, "data"))
    return nullptr;
  tensor->data = isEmpty ? nowhere : static_cast<char *>(view.data) + view.byte_offset;
  bool inBytes = (flags & OBLEA_TENSOR_BYTE_STRIDES) && view.strides && !isEmpty;
  tensor->readOnly =
      (flags & OBLEA_TENSOR_READ_ONLY) ||
      (!isEmpty && rt::mayOverlapItself(tensor->layout, inBytes ? rt::byteSize(*type) : 1));
  if (isDeviceMemory(view.device_type))
    return borrowOnDevice(*tensor, view, release, context) ? tensor.take() : nullptr;
  std::shared_ptr<const rt::Packing> packing = inBytes ? countInElements(*tensor) : nullptr;
  std::span<const char> bytes = tensor->bytes();
  tensor->storage = new Borrowed{
      {1, {const_cast<char *>(bytes.data())}, std::ssize(bytes), nullptr, giveBack, packing.get()},
      release,
      context,
      std::move(packing)};
  if (tensor->storage->bytes >= rt::smallestPooled)
    rt::counters.largeBytesInUse.add(tensor->storage->bytes);
  return tensor.take();
}

/// Not inlined, or each view would pay for finding the thread's mode.
[[gnu::noinline]] bool takeFromDevice(const rt::Tensor &tensor) {
  rt::OwnFloatMode mode;
  if (isSeenOnDevice(*tensor.storage))
    return rt::fail(ErrorCode::Device,
                    "this tensor's memory is in use on the GPU; use oblea_tensor_copy");
  // Even for a read-only view: the caller may have another of the same memory.
  return rt::cuda::settleExchanged(true) && tensor.onHost(rt::Access::Write);
}

/// The storage must already count as shared, so that no call takes it back to the GPU for good.
bool describe(const rt::Tensor &tensor, oblea_tensor &view) {
  const rt::Packing *packing = tensor.storage->packing;
  view = layoutOf(tensor);
  view.data = packing ? packing->homeOf(tensor.data) : tensor.data;
  view.device_type = OBLEA_DEVICE_CPU;
  return packing || !tensor.storage->mayBeOnDevice() || takeFromDevice(tensor);
}

} // namespace

bool api::isTensor(const oblea_object *object) {
  return object && unwrap(object)->type->kind == rt::TypeInfo::Tensor;
}

rt::Tensor *api::asTensor(const oblea_object *object) {
  if (!require(object, "tensor"))
    return nullptr;
  if (isTensor(object))
    return static_cast<rt::Tensor *>(unwrap(object));
  rt::fail(ErrorCode::Type, "this is a " + unwrap(object)->type->name + ", not a tensor");
  return nullptr;
}

bool api::checkWholeStrides(const rt::Tensor &tensor) {
  return !tensor.storage->packing ||
         rt::fail(ErrorCode::Type, "this tensor's strides are no whole elements; use "
                                   "oblea_tensor_map, or return a copy() of it");
}

oblea_tensor api::layoutOf(const rt::Tensor &tensor) {
  return {.ndim = static_cast<int32_t>(tensor.layout.rank),
          .dtype = toDlpack(tensor.dtype()),
          .shape = tensor.layout.extents.data(),
          .strides = tensor.layout.steps.data()};
}

bool api::map(const rt::Tensor &tensor, oblea_tensor &view) {
  ++tensor.storage->mappings;
  if (describe(tensor, view))
    return true;
  --tensor.storage->mappings;
  return false;
}

DeferredReleases::DeferredReleases() : outermost(!std::exchange(deferral.isOn, true)) {}

DeferredReleases::~DeferredReleases() {
  if (!outermost)
    return;
  deferral.isOn = false;
  for (Borrowed *next = std::exchange(deferral.first, nullptr); next;)
    giveBack(std::exchange(next, next->nextDeferred));
  rt::releaseCollectedBorrowings();
}

oblea_status oblea_tensor_wrap(const oblea_tensor *view, uint32_t flags,
                               void (*release)(void *context), void *context, oblea_object **tensor,
                               oblea_error **error) {
  oblea_status status = checked(error, [&] {
    if (tensor)
      *tensor = nullptr;
    if (!require(tensor, "tensor") || !require(view, "view"))
      return false;
    if (flags & ~(OBLEA_TENSOR_READ_ONLY | OBLEA_TENSOR_BYTE_STRIDES))
      return rt::fail(ErrorCode::Type, "a flag is set that needs a later release of Oblea");
    *tensor = wrap(borrow(*view, flags, release, context));
    return *tensor != nullptr;
  });
  if (status != OBLEA_OK && release)
    release(context);
  return status;
}

oblea_status oblea_tensor_view(const oblea_object *tensor, oblea_tensor *view, uint32_t *flags,
                               oblea_error **error) {
  return checked(error, [&] {
    rt::Tensor *own = asTensor(tensor);
    if (own && flags)
      *flags = own->readOnly ? OBLEA_TENSOR_READ_ONLY : 0;
    if (!own || !require(view, "view") || !checkWholeStrides(*own))
      return false;
    if (!isSeenOnDevice(*own->storage))
      own->storage->isViewed = true;
    return describe(*own, *view);
  });
}

oblea_status oblea_tensor_map(const oblea_object *tensor, oblea_tensor *view, uint32_t *flags,
                              int64_t *strideBytes, oblea_error **error) {
  return checked(error, [&] {
    rt::Tensor *own = asTensor(tensor);
    if (!own || !require(view, "view") || !require(strideBytes, "stride_bytes"))
      return false;
    if (flags)
      *flags = own->readOnly ? OBLEA_TENSOR_READ_ONLY : 0;
    const rt::Packing *packing = own->storage->packing;
    *strideBytes = packing ? packing->unit() : rt::byteSize(own->dtype());
    return map(*own, *view);
  });
}

void oblea_tensor_unmap(const oblea_object *tensor) {
  if (isTensor(tensor))
    --static_cast<rt::Tensor *>(unwrap(tensor))->storage->mappings;
}

const void *oblea_tensor_block(const oblea_object *tensor, size_t *bytes) {
  rt::Storage *storage =
      isTensor(tensor) ? static_cast<rt::Tensor *>(unwrap(tensor))->storage : nullptr;
  bool isOwn = storage && !storage->giveBack;
  if (bytes)
    *bytes = isOwn ? storage->bytes : 0;
  return isOwn ? storage->block.data : nullptr;
}

void *oblea_tensor_context(const oblea_object *tensor, void (*release)(void *context)) {
  if (!isTensor(tensor))
    return nullptr;
  rt::Storage *storage = static_cast<rt::Tensor *>(unwrap(tensor))->storage;
  auto *borrowed = storage->giveBack && !storage->isBorrowedOnDevice
                       ? static_cast<Borrowed *>(storage)
                       : nullptr;
  return borrowed && borrowed->release == release ? borrowed->context : nullptr;
}

oblea_status oblea_tensor_describe(const oblea_object *tensor, oblea_tensor *view, uint32_t *flags,
                                   oblea_error **error) {
  return checked(error, [&] {
    rt::Tensor *own = asTensor(tensor);
    if (!own || !require(view, "view"))
      return false;
    if (flags)
      *flags = own->readOnly ? OBLEA_TENSOR_READ_ONLY : 0;
    *view = layoutOf(*own);
    view->device_type = isSeenOnDevice(*own->storage) ? OBLEA_DEVICE_CUDA
                        : own->storage->isShared()    ? OBLEA_DEVICE_CPU
                                                      : 0;
    return true;
  });
}

oblea_status oblea_tensor_copy(const oblea_object *tensor, int32_t deviceType, oblea_object **copy,
                               oblea_error **error) {
  return checked(error, [&] {
    if (copy)
      *copy = nullptr;
    rt::Tensor *own = asTensor(tensor);
    rt::cuda::StreamHandle stream = nullptr;
    bool toDevice = deviceType == OBLEA_DEVICE_CUDA;
    if (!own || !require(copy, "copy") || (toDevice && !rt::cuda::findStream(stream)) ||
        !rt::cuda::settleExchanged(true))
      return false;
    if (!toDevice && deviceType != OBLEA_DEVICE_CPU)
      return rt::fail(ErrorCode::Device,
                      "Oblea has no device of DLPack type " + std::to_string(deviceType));
    bool gathers = toDevice && !own->storage->isShared();
    rt::Ref<rt::Tensor> made(rt::newTensor(own->dtype(), rt::Layout::rowMajor(own->layout.shape()),
                                           gathers ? rt::Need::Reserved : rt::Need::Memory));
    if (!made || !(gathers ? rt::cuda::gather(*made, *own) && rt::cuda::synchronize()
                           : own->onHost(rt::Access::Read)))
      return false;
    if (!gathers)
      rt::copyElements(own->dtype(), made->data, made->layout, own->data, own->layout);
    *copy = wrap(made.take());
    return true;
  });
}
