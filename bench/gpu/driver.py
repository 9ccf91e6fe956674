"""The little of the CUDA driver that the check calls itself."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from bench.timing import SHORTEST_GPU_BATCH, median_time


class DriverError(Exception):
    pass


class Driver:
    """Device 0, which is the one that Oblea uses."""

    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise DriverError(str(error)) from error
        self.device = c_int()
        name = ctypes.create_string_buffer(256)
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self.device), 0)
        self.call("cuDeviceGetName", name, len(name), self.device)
        self.name = name.value.decode(errors="replace")

    @property
    def is_simulated(self) -> bool:
        return "simulat" in self.name.lower()

    def call(self, function: str, *arguments: Any) -> None:
        if not hasattr(self.library, function):
            raise DriverError(f"the driver has no {function}")
        if result := getattr(self.library, function)(*arguments):
            name = c_char_p()
            self.library.cuGetErrorName(result, byref(name))
            raise DriverError(f"{function} gave {name.value.decode() if name.value else result}")

    def copy_bandwidth(self, size: int, seconds: float) -> float:
        """The bytes read and written per second by copies of `size` bytes within the device."""
        context, source, target = c_void_p(), c_uint64(), c_uint64()
        count, stream = c_size_t(size), c_void_p()
        self.call("cuDevicePrimaryCtxRetain", byref(context), self.device)
        self.call("cuCtxSetCurrent", context)
        for address in source, target:
            self.call("cuMemAlloc_v2", byref(address), count)

        def wait(results: object = None) -> None:
            self.call("cuCtxSynchronize")

        # Zeros can move faster than data does.
        sent = np.frombuffer(np.random.default_rng(1).bytes(size), np.uint8)
        self.call("cuMemcpyHtoDAsync_v2", source, c_void_p(sent.ctypes.data), count, stream)
        time = median_time(
            lambda: self.call("cuMemcpyDtoDAsync_v2", target, source, count, stream),
            seconds,
            wait,
            SHORTEST_GPU_BATCH,
        )
        received = np.empty_like(sent)
        self.call("cuMemcpyDtoHAsync_v2", c_void_p(received.ctypes.data), target, count, stream)
        wait()
        for address in source, target:
            self.call("cuMemFree_v2", address)
        if not np.array_equal(received, sent):
            raise DriverError("a copy within the device changed the data")
        return 2 * size / time
