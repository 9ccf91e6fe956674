"""An Oblea function as an operation of another library: tensors in, and tensors out.

Its derivatives and its batched form are operations too, each written as Oblea source that calls
the one that it comes from. So they nest to any order.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oblea._functions import Function
from oblea._plans import Explanation
from oblea._values import Exported, bfloat16, export

Shape = tuple[int, ...]
# For each input, whether it takes part.
Mask = tuple[bool, ...]


def is_float(element: str) -> bool:
    return "float" in element


def stand_in(element: str, shape: Sequence[int]) -> Any:
    """An array whose memory is never touched."""
    dtype = bfloat16() if element == "bfloat16" else element.replace("boolean", "bool")
    array = np.empty(shape, dtype)
    array.flags.writeable = False
    return array


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(count)]


def chosen(items: Sequence[str], mask: Sequence[bool]) -> list[str]:
    return list(itertools.compress(items, mask))


def together(items: Sequence[str]) -> str:
    """A tuple, of values or of types. There is none of one item."""
    return items[0] if len(items) == 1 else f"({', '.join(items)})"


def tensors(elements: Sequence[str]) -> list[str]:
    return [f"Tensor<{element}>" for element in elements]


def copies(names: Sequence[str]) -> list[str]:
    """They cost nothing, and keep two arguments apart that are the same array."""
    return [f"{name}.copy()" for name in names]


@dataclass(frozen=True)
class Operation:
    loaded: Any
    # The element types.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    # The types of the further arguments, which are no tensors.
    constants: tuple[str, ...]
    # Statements that take `x0`, `x1`, ... and `c0`, `c1`, ..., and declare `y0`, `y1`, ...
    body: str
    # The operation that they call.
    inner: "Operation | None" = None
    # If it gives tangents: of which operation, and which inputs of that have one.
    tangent_of: "tuple[Operation, Mask] | None" = None

    @property
    def name(self) -> str:
        return f"{self.inner.name}$" if self.inner else "$call"

    @property
    def float_outputs(self) -> Mask:
        return tuple(map(is_float, self.outputs))

    def parameters(self) -> list[str]:
        types = [*tensors(self.inputs), *self.constants]
        names = numbered("x", len(self.inputs)) + numbered("c", len(self.constants))
        return [f"{kind} {name}" for kind, name in zip(types, names, strict=True)]

    def source(self, heading: str = "") -> str:
        heading = heading or f"static {together(tensors(self.outputs))} {self.name}"
        results = together(copies(numbered("y", len(self.outputs))))
        own = f"{heading}({', '.join(self.parameters())}) {{ {self.body} return {results}; }}"
        return f"{self.inner.source()}\n{own}" if self.inner else own

    def call(self, arguments: Sequence[str]) -> str:
        return f"{self.name}({', '.join([*arguments, *numbered('c', len(self.constants))])})"

    def derivative(self, transform: str, mask: Mask, given: int, results: int) -> str:
        """Applies Vjp or Jvp to the masked inputs and the float outputs, with further inputs."""
        inputs = numbered("x", len(self.inputs))
        varied = chosen(numbered("v", len(mask)), mask)
        arguments = [f"v{i}" if is_varied else inputs[i] for i, is_varied in enumerate(mask)]
        made = numbered("r", len(self.outputs))
        function = (
            f"({together(chosen(tensors(self.inputs), mask))} v) -> {{ var {together(varied)} = v; "
            f"var {together(made)} = {self.call(arguments)}; "
            f"return {together(chosen(made, self.float_outputs))}; }}"
        )
        at = together(copies(chosen(inputs, mask)))
        along = together(copies(numbered("x", len(inputs) + given)[len(inputs) :]))
        outputs = together(numbered("y", results))
        return f"var {outputs} = {transform}({function})({at}, {along}).grads;"

    def vjp(self, mask: Mask) -> "Operation":
        """Also takes each float output's gradient, and gives those of the masked inputs."""
        given, results = chosen(self.outputs, self.float_outputs), chosen(self.inputs, mask)
        body = self.derivative("Vjp", mask, len(given), len(results))
        return Operation(
            self.loaded, (*self.inputs, *given), tuple(results), self.constants, body, self
        )

    def jvp(self, mask: Mask) -> "Operation":
        """Also takes the masked inputs' tangents, and gives those of the float outputs."""
        given, results = chosen(self.inputs, mask), chosen(self.outputs, self.float_outputs)
        body = self.derivative("Jvp", mask, len(given), len(results))
        inputs = (*self.inputs, *given)
        return Operation(
            self.loaded, inputs, tuple(results), self.constants, body, self, (self, mask)
        )

    def batched(self, axes: Sequence[int | None]) -> "Operation":
        """Maps over these axes of the inputs. The outputs have the batch first."""
        items = numbered("v", len(self.inputs))
        typed = map(" ".join, zip(tensors(self.inputs), items, strict=True))
        written = ", ".join("null" if axis is None else str(axis) for axis in axes)
        body = (
            f"var {together(numbered('y', len(self.outputs)))} = Vmap(({', '.join(typed)}) -> "
            f"{self.call(items)}, {written})({', '.join(numbered('x', len(self.inputs)))});"
        )
        return replace(self, body=body, inner=self, tangent_of=None)

    def compile(self, source: str) -> Function:
        return Function(self.loaded, self.loaded.program.define(source))


@functools.lru_cache(maxsize=1024)
def compiled_for_shapes(operation: Operation) -> Function:
    return operation.compile(
        operation.source(f"@Jit static {together(tensors(operation.outputs))} $plan")
    )


@functools.lru_cache(maxsize=1024)
def compiled_to_run(operation: Operation) -> Function:
    """It takes the arrays to fill first, so that the other library owns every result."""
    targets, made = (numbered(prefix, len(operation.outputs)) for prefix in "or")
    parameters = map(" ".join, zip(tensors(operation.outputs), targets, strict=True))
    stores = [
        f'assert {target}.shape().equals({value}.shape()) : "a result has changed its shape"; '
        f"{target}.assign({value});"
        for target, value in zip(targets, made, strict=True)
    ]
    call = operation.call(numbered("x", len(operation.inputs)))
    return operation.compile(
        f"{operation.source()}\n"
        f"@Jit static void $run({', '.join([*parameters, *operation.parameters()])}) {{ "
        f"var {together(made)} = {call}; {' '.join(stores)} }}"
    )


@dataclass(frozen=True)
class Bound:
    """An operation with the values of its constants."""

    operation: Operation
    values: tuple[Any, ...]

    def vjp(self, mask: Mask) -> "Bound":
        return Bound(self.operation.vjp(mask), self.values)

    def jvp(self, mask: Mask) -> "Bound":
        return Bound(self.operation.jvp(mask), self.values)

    def batched(self, axes: Sequence[int | None]) -> "Bound":
        return Bound(self.operation.batched(axes), self.values)

    def run(self, outputs: Sequence[Any], inputs: Sequence[Any]) -> None:
        """The other library takes its operations for pure, so the inputs are read-only."""
        read_only = [Exported(export(each).capsule, immutable=True) for each in inputs]
        compiled_to_run(self.operation)(*outputs, *read_only, *self.values)


def check_pure(explanation: Explanation) -> None:
    """The other library may run an operation later, again or never, and so does its gradient."""
    plan = explanation.report["plan"]
    written = (each for step in plan["steps"] for each in step["buffers"][step["inputCount"] :])
    if plan["writes"] or any(plan["buffers"][each]["kind"] == "argument" for each in written):
        raise TypeError("a wrapped function cannot change a static field or what that holds")
    if explanation._variable:
        raise TypeError(
            f"a wrapped function cannot depend on the class of {explanation._variable}, which may "
            "change before the gradient is computed; pass an argument, or give that class only "
            "final scalars and strings"
        )


@functools.lru_cache(maxsize=4096)
def output_shapes(bound: Bound, shapes: tuple[Shape, ...]) -> list[Shape]:
    """From a plan, without running anything."""
    if bound.operation.tangent_of:
        # A gradient is made from it, so it may never have to be compiled.
        primal, mask = bound.operation.tangent_of
        found = output_shapes(Bound(primal, bound.values), shapes[: len(mask)])
        return list(itertools.compress(found, primal.float_outputs))
    arrays = map(stand_in, bound.operation.inputs, shapes)
    explanation = compiled_for_shapes(bound.operation).explain(*arrays, *bound.values)
    check_pure(explanation)
    plan = explanation.report["plan"]
    result = plan["nodes"][plan["result"]]
    nodes = (
        [plan["nodes"][i] for i in result["children"]] if result["kind"] == "instance" else [result]
    )
    if any(node["kind"] not in ("tensor", "view") for node in nodes):
        raise TypeError("the shapes of a wrapped function's results cannot depend on data")
    return [tuple(node["layout"]["extents"][: node["layout"]["rank"]]) for node in nodes]
