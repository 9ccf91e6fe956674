"""Another library's CUDA arrays, on the stand-in for the driver. Its copies run on a stream of its
own, and only when something waits for them."""

import ctypes as c

import numpy as np

driver = c.CDLL("libcuda.so.1")
python = c.pythonapi
python.PyCapsule_New.restype = c.py_object
python.PyCapsule_New.argtypes = [c.c_void_p, c.c_char_p, c.c_void_p]
python.PyCapsule_GetPointer.restype = c.c_void_p
python.PyCapsule_GetPointer.argtypes = python.PyCapsule_SetName.argtypes = [c.py_object, c.c_char_p]
USED = b"used_dltensor"


def call(name, *arguments):
    words = [c.c_uint64(each) if isinstance(each, int) else each for each in arguments]
    assert getattr(driver, name)(*words) == 0, name


def made(name, *arguments):
    handle = c.c_uint64()
    call(name, c.byref(handle), *arguments)
    return handle.value


call("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))
STREAM = made("cuStreamCreate", 1)


class Managed(c.Structure):
    _fields_ = (
        ("data", c.c_uint64),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("offset", c.c_uint64),
        ("context", c.c_void_p),
        ("deleter", c.CFUNCTYPE(None, c.c_void_p)),
    )


class Array:
    """A vector of float32."""

    def __init__(self, address, count, stride=1, device=0):
        self.address, self.count, self.stride, self.device = address, count, stride, device
        self.streams = []
        self.kept = []

    @classmethod
    def of(cls, values):
        array = cls(made("cuMemAlloc_v2", 4 * len(values)), len(values))
        array.fill(values)
        return array

    @classmethod
    def from_dlpack(cls, other):
        assert other.__dlpack_device__() == (2, 0)
        capsule = other.__dlpack__(stream=STREAM)
        managed = Managed.from_address(python.PyCapsule_GetPointer(capsule, b"dltensor"))
        python.PyCapsule_SetName(capsule, USED)
        assert (list(managed.device), managed.ndim) == ([2, 0], 1)
        array = cls(managed.data + managed.offset, managed.shape[0], managed.strides[0])
        array.release = lambda: managed.deleter(c.addressof(managed))
        return array

    def part(self, first, count, stride=1):
        return Array(self.address + 4 * first, count, stride)

    def fill(self, values):
        data = np.array(values, np.float32).tobytes()
        pinned = made("cuMemAllocHost_v2", len(data))
        c.memmove(pinned, data, len(data))
        call("cuMemcpyHtoDAsync_v2", self.address, pinned, len(data), STREAM)

    def read_later(self):
        size = 4 * (self.count * self.stride - self.stride + 1)
        pinned = made("cuMemAllocHost_v2", size)
        call("cuMemcpyDtoHAsync_v2", pinned, self.address, size, STREAM)

        def values():
            call("cuStreamSynchronize", STREAM)
            return np.frombuffer(c.string_at(pinned, size), np.float32)[:: self.stride].tolist()

        return values

    def read(self):
        return self.read_later()()

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, *, stream=None):
        self.streams.append(stream)
        sizes = [c.pointer(c.c_int64(each)) for each in (self.count, self.stride)]
        self.kept.append(Managed(self.address, (2, self.device), 1, (2, 32, 1, 0), *sizes))
        return python.PyCapsule_New(c.addressof(self.kept[-1]), b"dltensor", None)
