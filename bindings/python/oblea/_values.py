"""The slow side of converting arguments, which the extension calls for what it does not know."""

import numbers
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn, TypeGuard

import numpy as np
from numpy.typing import NDArray

from oblea import _core
from oblea._device import DeviceArray as DeviceArray
from oblea._device import bfloat16 as bfloat16
from oblea._objects import GradResult as GradResult
from oblea._objects import Items as Items
from oblea._objects import Object, Record

# The values of oblea_kind.
SCALAR, STRING, ARRAY, TENSOR, INSTANCE = range(1, 6)
ELEMENTS = {"boolean", "uint8", "int8", "int16", "int32", "int64"}
ELEMENTS |= {"float16", "bfloat16", "float32", "float64"}
DLPACK_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
DLPACK_BOOL = 6
# Memory of the CPU, and that which CUDA has pinned.
DLPACK_HOST_DEVICES = (1, 3)
# Memory of a GPU, and that which CUDA manages.
DLPACK_CUDA_DEVICES = (2, 13)


class Exported(NamedTuple):
    capsule: object
    immutable: bool


class Fields(tuple[Any, ...]):
    """The values of a new instance, in the order of its class."""


def locate(error: BaseException, place: str) -> None:
    if type(error) in (TypeError, ValueError, OverflowError, BufferError):
        error.args = (f"{place}: {error}",)


def refuse(value: object, wanted: str, advice: str = "") -> NoReturn:
    given = type(value).__name__
    if isinstance(value, Record):
        given = f"a record of {value._type_name}"
    elif isinstance(value, Object | DeviceArray):
        given = value._handle.type_name()
    raise TypeError(f"expected {wanted}, got {given}{advice and '; '}{advice}")


def numpy_name(element: str) -> str:
    return {"boolean": "bool", "bfloat16": "ml_dtypes.bfloat16"}.get(element, f"np.{element}")


def refuse_dtype(array: NDArray[Any], wanted: str, element: str) -> NoReturn:
    advice = f"convert it with .astype({numpy_name(element)})"
    raise TypeError(f"expected {wanted}, got an array of {array.dtype}; {advice}")


def refuse_dlpack(code: int, bits: int, wanted_code: int, wanted_bits: int) -> NoReturn:
    given, wanted = (
        "bool" if family == DLPACK_BOOL else f"{DLPACK_FAMILIES.get(family, 'a type of ')}{width}"
        for family, width in [(code, bits), (wanted_code, wanted_bits)]
    )
    raise TypeError(
        f"expected elements of {wanted}, got {given}; "
        f"convert it first, as with .to(torch.{wanted}) or .astype('{wanted}')"
    )


def device_of(value: Any) -> tuple[int, int]:
    kind, number = getattr(value, "__dlpack_device__", lambda: (1, 0))()
    return kind, number


def check_export(value: Any, stream: int = 0) -> None:
    if not stream and device_of(value)[0] not in DLPACK_HOST_DEVICES:
        raise TypeError("the array is not on the CPU; move it there first, as with .cpu()")
    if stream and device_of(value)[1] != 0:
        raise TypeError(
            f"the array is on GPU {device_of(value)[1]}, and Oblea uses GPU 0; "
            "CUDA_VISIBLE_DEVICES chooses which that is"
        )
    # PyTorch exports a lazily negated view as if it were not negated.
    if getattr(value, "is_neg", bool)():
        raise TypeError("the tensor is lazily negated; pass its .resolve_neg()")


def export(value: Any) -> Exported:
    stream = _core.cuda_stream() if device_of(value)[0] in DLPACK_CUDA_DEVICES else 0
    check_export(value, stream)
    ordering = {"stream": stream} if stream else {}
    try:
        capsule = value.__dlpack__(max_version=(1, 0), **ordering)
    except TypeError:
        capsule = value.__dlpack__(**ordering)
    return Exported(capsule, immutable=not is_mutable(value))


def is_mutable(value: object) -> bool:
    """JAX exports its arrays without a read-only flag, and has a `__setitem__` that only raises."""
    jax = sys.modules.get("jax")
    return not (jax and isinstance(value, jax.Array))


def is_exactly(value: object, kind: str) -> bool:
    """Of the types that `value` fits, whether `kind` is its own."""
    if isinstance(value, np.generic):
        return kind == value.dtype.name.replace("bool", "boolean")
    if isinstance(value, Object | DeviceArray):
        return kind == value._handle.type_name()
    if isinstance(value, int):
        return kind in ("int32", "int64")
    if isinstance(value, float):
        return kind == "float64"
    return hasattr(value, "__dlpack__") and kind.startswith("Tensor<") and kind.endswith(">")


def type_of(value: Any, is_inner: bool = False) -> str:
    """For oblea_module_instantiate. What has no type of its own counts as null."""
    if isinstance(value, Object | Items | DeviceArray):
        return value._handle.type_name()
    if is_complex(value):
        return f"Complex<{value.real.dtype.name}>"
    if isinstance(value, np.generic) or hasattr(value, "__dlpack__"):
        element = str(value.dtype).removeprefix("torch.").replace("bool", "boolean")
        if element not in ELEMENTS:
            raise TypeError(f"Oblea has no elements of {element}; convert the array first")
        return element if isinstance(value, np.generic) else f"Tensor<{element}>"
    if isinstance(value, bool | str):
        return "boolean" if isinstance(value, bool) else "String"
    if isinstance(value, int):
        return "int64" if is_inner or abs(value) >= 2**31 else "int"
    if isinstance(value, float):
        return "float64" if is_inner else "float"
    if isinstance(value, tuple | list | range):
        items = [type_of(item, is_inner=True) for item in value]
        if items and "void" not in items:
            if isinstance(value, tuple) and len(items) > 1:
                return f"({', '.join(items)})"
            return f"{'float64' if 'float64' in items else items[0]}[]"
    return "void"


def adapt_tensor(value: Any, wanted: str) -> object:
    element = wanted.removeprefix("Tensor<").removesuffix(">")
    dtype = numpy_name(element)
    if isinstance(value, DeviceArray):
        return value._handle if value._handle.type_name() == wanted else refuse(value, wanted)
    if not isinstance(value, np.ndarray | np.generic):
        if hasattr(value, "__dlpack__"):
            return export(value)
        refuse(value, wanted, f"make an array of it with np.asarray(value, {dtype})")
    if isinstance(value, np.ma.MaskedArray):
        refuse(value, wanted, "its mask would be lost, so pass its .filled(...) or .compressed()")
    array = np.asarray(value)
    if array.dtype.name != element.replace("boolean", "bool"):
        refuse_dtype(array, wanted, element)
    if not array.dtype.isnative:
        raise TypeError(f"the array's bytes are swapped; convert it with .astype({dtype})")
    if isinstance(value, np.generic):
        # The array is a copy, so a write to it would be lost.
        array.flags.writeable = False
    return array


def adapt_scalar(value: Any, wanted: str) -> object:
    plain = value
    if getattr(value, "ndim", None) == 0 and not np.ma.is_masked(value):
        plain = (np.asarray(value) if isinstance(value, DeviceArray) else value).item()
    if isinstance(plain, bool) == (wanted == "boolean"):
        if isinstance(plain, bool):
            return plain
        if isinstance(plain, int):
            return int(plain)
        if isinstance(plain, numbers.Real):
            if "float" in wanted:
                return float(plain)
            refuse(value, wanted, "round it with int(value)")
    refuse(value, wanted)


def adapt_array(value: Any, wanted: str) -> object:
    if isinstance(value, range):
        return tuple(value)
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        check_export(value)
        foreign, value = value, np.from_dlpack(value)
        if not is_mutable(foreign):
            value.flags.writeable = False
    if not isinstance(value, np.ndarray) or not value.ndim:
        refuse(value, wanted, "pass a list")
    element = wanted.partition("[")[0]
    if element in ELEMENTS and value.dtype.name != element.replace("boolean", "bool"):
        refuse_dtype(value, wanted, element)
    return tuple(value)


def join_complex(re: NDArray[Any], im: NDArray[Any]) -> NDArray[Any]:
    joined = np.empty(re.shape, np.complex128 if re.dtype == np.float64 else np.complex64)
    joined.real, joined.imag = re, im
    return joined


def is_complex(value: object) -> TypeGuard[NDArray[Any]]:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "c"


def adapt_instance(value: object, wanted: str, fields: list[str]) -> object:
    if is_complex(value) and wanted.startswith("Complex<") and fields == ["re", "im"]:
        if wanted != type_of(value):
            refuse_dtype(value, wanted, "complex128" if "64" in wanted else "complex64")
        return Fields((value.real, value.imag))
    if isinstance(value, Record):
        if value._type_name != wanted:
            refuse(value, wanted, "a record fits only a parameter or field of its own class")
        value = vars(value)
    if not isinstance(value, Mapping):
        refuse(value, wanted, "pass one that a function returned, or a dict of its fields")
    if set(value) != set(fields):
        raise TypeError(f"{wanted} has the fields {fields}, not {list(value)}")
    return Fields(value[name] for name in fields)


def adapt(value: Any, kind: int, wanted: str, fields: list[str]) -> object:
    """Gives an equivalent of `value` that the extension knows, or raises."""
    if kind == TENSOR:
        return adapt_tensor(value, wanted)
    if kind == SCALAR:
        return adapt_scalar(value, wanted)
    if kind == ARRAY:
        return adapt_array(value, wanted)
    if kind != STRING and isinstance(value, Object):
        return value._handle
    if kind == INSTANCE:
        return adapt_instance(value, wanted, fields)
    refuse(value, wanted)
