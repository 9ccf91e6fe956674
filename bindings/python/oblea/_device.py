"""Tensors that stay on the GPU."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from oblea import _core

DLPACK_CPU, DLPACK_CUDA = 1, 2


def bfloat16() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError:
        raise ImportError("NumPy has bfloat16 only with ml_dtypes: pip install ml_dtypes") from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


class DeviceArray:
    """A result of a call on CUDA arrays.

    Oblea's functions take it as it is, and so does the `from_dlpack` of PyTorch, JAX and CuPy.
    `np.asarray` copies it to the CPU.
    """

    __module__ = "oblea"
    __slots__ = ("_handle",)

    def __init__(self, handle: _core.Handle) -> None:
        self._handle = handle

    @property
    def shape(self) -> tuple[int, ...]:
        return _core.describe_tensor(self._handle)[0]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        element = self._handle.type_name().removeprefix("Tensor<").removesuffix(">")
        return bfloat16() if element == "bfloat16" else np.dtype(element.replace("boolean", "bool"))

    def __repr__(self) -> str:
        return f"<{self._handle.type_name()} of shape {self.shape} on the GPU>"

    def __reduce__(self) -> Any:
        raise TypeError("a DeviceArray cannot be pickled or copied; use np.asarray(it)")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray reaches the CPU only as a copy")
        return np.asarray(_core.copy_to_host(self._handle), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, 0

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Its kernels have finished, so no stream has anything to wait for."""
        if dl_device is not None and tuple(dl_device) != (DLPACK_CUDA, 0):
            if tuple(dl_device) != (DLPACK_CPU, 0) or copy is False:
                raise BufferError(f"a DeviceArray cannot be shared with the device {dl_device}")
            return np.asarray(self).__dlpack__(max_version=max_version)
        is_versioned = max_version is not None and max_version[0] >= 1
        _, strides, is_read_only, device = _core.describe_tensor(self._handle)
        # PyTorch ends the process on a negative stride.
        obstacle = (
            "is reversed"
            if min(strides, default=0) < 0
            else "is read-only"
            if is_read_only and not is_versioned
            else "shares its memory with a NumPy array"
            if device == DLPACK_CPU
            else None
        )
        if obstacle and copy is False:
            raise BufferError(f"this DeviceArray {obstacle}, so only a copy can be exported")
        return _core.export_on_device(self._handle, is_versioned, bool(copy or obstacle))
