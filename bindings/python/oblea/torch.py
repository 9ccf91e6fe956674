"""Oblea functions inside PyTorch."""

import uuid
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from oblea import _wrapping
from oblea._functions import Function, Overloads
from oblea._operations import Bound, Mask, output_shapes

BY_KEY = weakref.WeakValueDictionary[str, Bound]()


class Keys:
    """A graph holds only plain values, so it names an operation by a key.

    Each wrapped function has one of these, which keeps its operations alive.
    """

    def __init__(self) -> None:
        self.known: dict[Bound, str] = {}

    def of(self, bound: Bound) -> str:
        # A key is random because PyTorch keeps compiled graphs on disk.
        if bound not in self.known:
            key = uuid.uuid4().hex
            BY_KEY[key] = bound
            self.known.setdefault(bound, key)
        return self.known[bound]


def allocate(bound: Bound, inputs: Sequence[Any]) -> list[Any]:
    shapes = output_shapes(bound, tuple(tuple(map(int, each.shape)) for each in inputs))
    device = next((each.device for each in inputs if each.device.type != "cpu"), "cpu")
    return [
        torch.empty(shape, dtype=getattr(torch, element.replace("boolean", "bool")), device=device)
        for shape, element in zip(shapes, bound.operation.outputs, strict=True)
    ]


def run(bound: Bound, inputs: Sequence[Any]) -> list[Any]:
    outputs = allocate(bound, inputs)
    bound.run(outputs, [each.detach().resolve_neg() for each in inputs])
    return outputs


LIBRARY = torch.library.Library("oblea", "DEF")
LIBRARY.define("call(str key, Tensor[] inputs) -> Tensor[]")
LIBRARY.impl("call", lambda key, inputs: run(BY_KEY[key], inputs), "CompositeExplicitAutograd")
torch.library.register_fake("oblea::call", lambda key, inputs: allocate(BY_KEY[key], inputs))


def spread(values: Iterable[Any], mask: Mask) -> tuple[Any, ...]:
    rest = iter(values)
    return tuple(next(rest) if is_wanted else None for is_wanted in mask)


class Differentiable(torch.autograd.Function):  # type: ignore[misc,unused-ignore]
    @staticmethod
    def forward(keys: Keys, bound: Bound, *inputs: Any) -> tuple[Any, ...]:
        return tuple(torch.ops.oblea.call(keys.of(bound), list(inputs)))

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        ctx.keys, ctx.bound, *inputs = arguments
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        mask = tuple(ctx.needs_input_grad[2:])
        floats = ctx.bound.operation.float_outputs
        given = [each for each, is_float in zip(gradients, floats, strict=True) if is_float]
        results = Differentiable.apply(ctx.keys, ctx.bound.vjp(mask), *ctx.saved_tensors, *given)
        return None, None, *spread(results, mask)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> tuple[Any, ...]:
        mask = tuple(each is not None and each.is_floating_point() for each in tangents[2:])
        given = [each for each, is_given in zip(tangents[2:], mask, strict=True) if is_given]
        results = Differentiable.apply(ctx.keys, ctx.bound.jvp(mask), *ctx.saved_tensors, *given)
        return spread(results, ctx.bound.operation.float_outputs)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], keys: Keys, bound: Bound, *inputs: Any) -> Any:
        results = Differentiable.apply(keys, bound.batched(axes[2:]), *inputs)
        return results, (0,) * len(results)


def as_tensor(number: Any) -> Any:
    return torch.scalar_tensor(number, dtype=torch.float64, device="cpu")


def normalize(value: Any) -> Any:
    """`torch.compile` passes a symbol for a number that has changed between calls."""
    if isinstance(value, torch.SymFloat):
        return as_tensor(value)
    if isinstance(value, torch.SymInt | torch.SymBool):
        return int(value) if isinstance(value, torch.SymInt) else bool(value)
    return list(value) if isinstance(value, torch.nn.ParameterList) else value


def wrap(function: Function | Overloads) -> Callable[..., Any]:
    """`function` on PyTorch's tensors, with derivatives, also under `torch.compile`."""
    keys = Keys()
    library = _wrapping.Library(
        normalize=normalize,
        is_array=lambda value: isinstance(value, torch.Tensor),
        is_weak=lambda _: False,
        from_number=lambda value, _: as_tensor(value),
        apply=lambda *arguments: Differentiable.apply(keys, *arguments),
    )
    wrapped = _wrapping.wrap(function, library)
    torch.compiler.allow_in_graph(wrapped)
    return wrapped
