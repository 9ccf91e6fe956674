"""Turns the call of a wrapped function into an operation, its constants and its tensors."""

import functools
import numbers
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oblea._functions import Function, Overloads
from oblea._objects import Object
from oblea._operations import Bound, Operation, is_float, numbered, stand_in, together
from oblea._values import ELEMENTS

PAIR_OR_TUPLE = re.compile(r"GradResult<(.*)>|\((.*)\)")


@dataclass(frozen=True)
class Library:
    """What differs between PyTorch and JAX."""

    # Gives an argument as one of the library's arrays, a plain value or a list, where it can.
    normalize: Callable[[Any], Any]
    is_array: Callable[[Any], bool]
    # Whether an array stands for a Python number, as one does that `jax.jit` has traced.
    is_weak: Callable[[Any], bool]
    # A number as an array of rank 0, given the element type that is wanted.
    from_number: Callable[[float, str], Any]
    # Runs an operation on arrays, and gives a sequence of them.
    apply: Callable[..., Any]


def element_of(array: Any) -> str:
    element = str(array.dtype).removeprefix("torch.").replace("bool", "boolean")
    if element not in ELEMENTS:
        raise TypeError(f"Oblea has no elements of {element}; convert the array first")
    return element


def element_in(kind: str) -> str:
    return kind.removeprefix("Tensor<").removesuffix(">")


class Call:
    """Sorts the arguments into tensors and constants, and writes how to pass each on."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.arrays: list[Any] = []
        self.constants: list[tuple[str, Any]] = []
        self.checks = ""

    def add_array(self, array: Any) -> str:
        self.arrays.append(array)
        return f"x{len(self.arrays) - 1}"

    def add_scalar(self, array: Any, kind: str) -> str:
        value = f"{self.add_array(array)}.flatGet(0)"
        if "int" in kind and "int" in element_of(array):
            message = f"an argument is out of range for {kind}"
            self.checks += f'assert ({kind}) {value} == {value} : "{message}"; '
        return f"({kind}) {value}"

    def add(self, value: Any, kind: str) -> str:
        value = self.library.normalize(value)
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if is_number and kind in ELEMENTS and is_float(kind):
            # As a constant, each new value would be a new operation.
            value = self.library.from_number(float(value), kind)
        if self.library.is_array(value):
            element = element_of(value)
            if kind in ELEMENTS and not value.ndim and is_float(element) <= is_float(kind):
                return self.add_scalar(value, kind)
            if kind == f"Tensor<{element}>":
                return self.add_array(value)
            # By default JAX has no other indices.
            if (element, kind) == ("int32", "Tensor<int64>"):
                return f"{self.add_array(value)}.cast<int64>()"
            raise TypeError(f"expected {kind}, got an array of {element}")
        if isinstance(value, list | tuple | range) and kind.endswith("[]"):
            items = ", ".join(self.add(item, kind[:-2]) for item in value)
            return f"heap {kind} {{{items}}}"
        if isinstance(value, tuple) and len(kinds := parts_of(kind)) == len(value) > 1:
            return together(list(map(self.add, value, kinds)))
        if isinstance(value, Object):
            raise TypeError("an object may change before the gradient is computed; pass its arrays")
        if not isinstance(value, numbers.Integral | np.bool_ | str | None):
            raise TypeError(f"expected {kind}, got {type(value).__name__}")
        self.constants.append((kind, value))
        return f"c{len(self.constants) - 1}"


def parts_of(kind: str) -> list[str]:
    """Those of a tuple or a `GradResult`, and else the type itself."""
    whole = PAIR_OR_TUPLE.fullmatch(kind)
    if not whole:
        return [kind]
    parts, depth = [""], 0
    for letter in whole[1] or whole[2]:
        depth += (letter in "(<") - (letter in ")>")
        if letter == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts]


@functools.lru_cache(maxsize=1024)
def operation_for(
    function: Function,
    checks: str,
    arguments: str,
    inputs: tuple[str, ...],
    constants: tuple[str, ...],
) -> Operation:
    parts = parts_of(function._result)
    if any(element_in(part) not in ELEMENTS for part in parts):
        raise TypeError(
            f"{function._declaration} cannot be wrapped: it must give a tensor, a scalar, "
            "or a tuple of those"
        )
    made = numbered("r", len(parts))
    body = f"{checks}var {together(made)} = {function.__qualname__}({arguments});"
    for number, part in enumerate(parts):
        as_tensor = f"Tensor.full<{part}>(heap int64[0], r{number})"
        body += f" var y{number} = {as_tensor if part in ELEMENTS else made[number]};"
    return Operation(function._loaded, inputs, tuple(map(element_in, parts)), constants, body)


def wrap(function: Function | Overloads, library: Library) -> Callable[..., Any]:
    if not isinstance(function, Function | Overloads):
        raise TypeError(f"expected a static function of an Oblea module, got {function!r}")

    def described(value: Any, has_scalars: bool) -> Any:
        """Enough of it to choose an overload."""
        value = library.normalize(value)
        if isinstance(value, list | tuple):
            items = [described(item, has_scalars) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if not library.is_array(value):
            return value
        one = np.ones_like(stand_in(element_of(value), ()))
        if not value.ndim and library.is_weak(value):
            return one.item()
        return one[()] if has_scalars and not value.ndim else one

    def choose(args: tuple[Any, ...], kwargs: dict[str, Any], has_scalars: bool) -> Function:
        named = {name: described(value, has_scalars) for name, value in kwargs.items()}
        return function._choose(described(args, has_scalars), named)

    def wrapped(*args: Any, **kwargs: Any) -> Any:
        try:
            chosen = function if isinstance(function, Function) else choose(args, kwargs, False)
        except TypeError:
            # An array of rank 0 may stand for a scalar.
            chosen = choose(args, kwargs, True)
        call, passed = Call(library), []
        for index, value in enumerate(chosen._bind(*args, **kwargs)):
            try:
                passed.append(call.add(value, chosen._parameters[index][1]))
            except TypeError as error:
                chosen._locate(error, index)
                raise
        kinds, values = zip(*call.constants, strict=True) if call.constants else ((), ())
        inputs = tuple(map(element_of, call.arrays))
        operation = operation_for(chosen, call.checks, ", ".join(passed), inputs, kinds)
        results = library.apply(Bound(operation, values), *call.arrays)
        return results[0] if len(results) == 1 else tuple(results)

    return functools.update_wrapper(wrapped, function, ("__name__", "__doc__"), ())
