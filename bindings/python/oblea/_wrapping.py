"""Turns the call of a wrapped function into an operation, its constants and its tensors."""

import functools
import numbers
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from oblea._functions import Function, Overloads
from oblea._objects import Object
from oblea._operations import Bound, Operation, is_float, numbered, stand_in, together
from oblea._values import ELEMENTS

PAIR_OR_TUPLE = re.compile(r"GradResult<(.*)>|\((.*)\)")


@dataclass(frozen=True)
class Library:
    """What differs between PyTorch and JAX."""

    is_array: Callable[[Any], bool]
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

    def add_array(self, array: Any) -> str:
        self.arrays.append(array)
        return f"x{len(self.arrays) - 1}"

    def add(self, value: Any, kind: str) -> str:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if is_number and kind in ELEMENTS and is_float(kind):
            # As a constant, each new value would be a new operation.
            value = self.library.from_number(float(value), kind)
        if self.library.is_array(value):
            if (
                kind in ELEMENTS
                and not value.ndim
                and is_float(element_of(value)) <= is_float(kind)
            ):
                return f"({kind}) {self.add_array(value)}.flatGet(0)"
            if kind == f"Tensor<{element_of(value)}>":
                return self.add_array(value)
            raise TypeError(f"expected {kind}, got an array of {element_of(value)}")
        if isinstance(value, list | tuple | range) and kind.endswith("[]"):
            items = ", ".join(self.add(item, kind[:-2]) for item in value)
            return f"heap {kind} {{{items}}}"
        if isinstance(value, tuple) and len(kinds := parts_of(kind)) == len(value) > 1:
            return together(list(map(self.add, value, kinds)))
        if not isinstance(value, numbers.Integral | str | Object | None):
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
    function: Function, arguments: str, inputs: tuple[str, ...], constants: tuple[str, ...]
) -> Operation:
    parts = parts_of(function._result)
    if any(element_in(part) not in ELEMENTS for part in parts):
        raise TypeError(
            f"{function._declaration} cannot be wrapped: it must give a tensor, a scalar, "
            "or a tuple of those"
        )
    made = numbered("r", len(parts))
    body = f"var {together(made)} = {function.__qualname__}({arguments});"
    for number, part in enumerate(parts):
        as_tensor = f"Tensor.full<{part}>(heap int64[0], r{number})"
        body += f" var y{number} = {as_tensor if part in ELEMENTS else made[number]};"
    return Operation(function._loaded, inputs, tuple(map(element_in, parts)), constants, body)


def wrap(function: Function | Overloads, library: Library) -> Callable[..., Any]:
    if not isinstance(function, Function | Overloads):
        raise TypeError(f"expected a static function of an Oblea module, got {function!r}")

    def described(value: Any) -> Any:
        """Enough of it to choose an overload."""
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(described, value))
        return stand_in(element_of(value), ()) if library.is_array(value) else value

    def wrapped(*args: Any, **kwargs: Any) -> Any:
        chosen = function
        if isinstance(chosen, Overloads):
            named = {name: described(value) for name, value in kwargs.items()}
            chosen = chosen._choose(described(args), named)
        call, passed = Call(library), []
        for index, value in enumerate(chosen._bind(*args, **kwargs)):
            try:
                passed.append(call.add(value, chosen._parameters[index][1]))
            except TypeError as error:
                chosen._locate(error, index)
                raise
        kinds, values = zip(*call.constants, strict=True) if call.constants else ((), ())
        inputs = tuple(map(element_of, call.arrays))
        operation = operation_for(chosen, ", ".join(passed), inputs, kinds)
        results = library.apply(Bound(operation, values), *call.arrays)
        return results[0] if len(results) == 1 else tuple(results)

    return functools.update_wrapper(wrapped, function, ("__name__", "__doc__"), ())
