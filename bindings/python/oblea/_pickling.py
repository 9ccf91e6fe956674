"""Pickling an object with all that it reaches, private fields included.

Each object, array and tensor has one `Part` at a time, and each block of memory one `Block`. So
pickle's own memo keeps what is shared, between several objects too, and finds the cycles.
"""

import ctypes
import pickle
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oblea import _core

# The values of oblea_kind.
ARRAY, TENSOR, FUNCTION = 3, 4, 6
# The key of a class, and the parts that lead from it to an array.
Route = tuple[str, tuple[int, ...]]


class Block:
    def __init__(self, address: int, size: int, holder: object) -> None:
        self.address = address
        self.size = size
        self.holder = holder

    def __reduce__(self) -> tuple[Any, ...]:
        memory = (ctypes.c_ubyte * self.size).from_address(self.address)
        return own_memory, (np.array(memory, np.uint8),)


def own_memory(block: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Some transports hand out memory that is read-only or not aligned."""
    is_fit = block.flags.writeable and block.ctypes.data % 8 == 0
    return block if is_fit else block.copy()


BLOCKS: weakref.WeakValueDictionary[tuple[int, int], Block] = weakref.WeakValueDictionary()


def view_of(block: NDArray[np.uint8], writeable: bool, *layout: Any) -> NDArray[Any]:
    shape, dtype, offset, strides = layout
    view: NDArray[Any] = np.ndarray(shape, dtype, block, offset, strides)
    view.flags.writeable = writeable
    return view


class Part:
    def __init__(self, handle: _core.Handle, loaded: Any, route: Route) -> None:
        self.handle = handle
        self.loaded = loaded
        self.route = route

    def __reduce__(self) -> tuple[Any, ...]:
        if self.handle.kind() == TENSOR:
            return self.reduce_tensor()
        key, steps = self.route
        parts = []
        for index in range(self.handle.count_parts()):
            part = self.handle.part(index)
            if isinstance(part, _core.Handle):
                step = 0 if self.handle.kind() == ARRAY else index
                part = part_for(part, self.loaded, (key, (*steps, step)))
            parts.append(part)
        return blank_part, (self.loaded, self.route, len(parts)), parts

    def reduce_tensor(self) -> tuple[Any, ...]:
        array, address, size = self.handle.tensor()
        whole: Any = array
        while isinstance(whole.base, np.ndarray):
            whole = whole.base
        if not size and (whole.flags.c_contiguous or whole.flags.f_contiguous):
            address, size = whole.ctypes.data, whole.nbytes
        if not size or not array.size:
            return Tensor, (array,)
        block = BLOCKS.setdefault((address, size), Block(address, size, array))
        layout = array.shape, array.dtype, array.ctypes.data - address, array.strides
        return tensor_in, (block, array.flags.writeable, *layout)

    def __setstate__(self, parts: list[Any]) -> None:
        for index, part in enumerate(parts):
            self.handle.set(index, part.handle if isinstance(part, Part | Tensor) else part)
            # From now on it is this tensor, wherever else it is held.
            if isinstance(part, Tensor):
                part.handle = self.handle.part(index)


class Tensor:
    """An array that is on its way into an object."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.handle: Any = array


def tensor_in(*arguments: Any) -> Tensor:
    return Tensor(view_of(*arguments))


PARTS: weakref.WeakValueDictionary[int, Part] = weakref.WeakValueDictionary()


def part_for(handle: _core.Handle, loaded: Any, route: Route = ("", ())) -> Part:
    if handle.kind() not in (ARRAY, TENSOR):
        key = handle.type_key()
        if key is None:
            raise pickle.PicklingError(
                f"this {handle.type_name()} was made by a generic function that only Python calls; "
                "call that from a function of the program, and it can be pickled"
            )
        route = key, ()
    return PARTS.setdefault(handle.address(), Part(handle, loaded, route))


def blank_part(loaded: Any, route: Route, count: int) -> Part:
    return Part(loaded.program.blank(*route, count), loaded, route)
