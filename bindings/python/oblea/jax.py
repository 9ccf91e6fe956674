"""Oblea functions inside JAX."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from oblea import _wrapping
from oblea._functions import Function, Overloads
from oblea._operations import Bound, Shape, output_shapes

CALL = Primitive("oblea_call")
CALL.multiple_results = True


def shapes_of(arrays: Sequence[Any]) -> tuple[Shape, ...]:
    return tuple(map(np.shape, arrays))


def describe(*inputs: Any, bound: Bound) -> list[Any]:
    shapes = output_shapes(bound, shapes_of(inputs))
    dtypes = [jnp.dtype(each.replace("boolean", "bool")) for each in bound.operation.outputs]
    return list(map(jax.core.ShapedArray, shapes, dtypes))


@functools.lru_cache(maxsize=1024)
def callback_for(bound: Bound, shapes: tuple[Shape, ...]) -> Any:
    """XLA hands it the arrays to fill."""
    stand_ins = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    results = [jax.ShapeDtypeStruct(r.shape, r.dtype) for r in describe(*stand_ins, bound=bound)]
    for result in results:
        if jax.dtypes.canonicalize_dtype(result.dtype) != result.dtype:
            raise TypeError(f"a result is {result.dtype}, which JAX has only with jax_enable_x64")
    return jax.jit(buffer_callback(lambda _, out, *inputs: bound.run(out, inputs), results))


def evaluate(*inputs: Any, bound: Bound) -> Any:
    return callback_for(bound, shapes_of(inputs))(*inputs)


def push_forward(primals: Sequence[Any], tangents: Sequence[Any], bound: Bound) -> tuple[Any, Any]:
    results = CALL.bind(*primals, bound=bound)
    floats = bound.operation.float_outputs
    mask = tuple(
        type(each) is not ad.Zero and jax.typeof(each).dtype != jax.dtypes.float0
        for each in tangents
    )
    given = [each for each, is_given in zip(tangents, mask, strict=True) if is_given]
    changes = given and any(floats)
    found = iter(CALL.bind(*primals, *given, bound=bound.jvp(mask)) if changes else ())
    return results, [
        next(found) if changes and is_float else ad.Zero(jax.typeof(result).to_tangent_aval())
        for result, is_float in zip(results, floats, strict=True)
    ]


def transpose(gradients: Sequence[Any], *inputs: Any, bound: Bound) -> list[Any]:
    """JAX asks for this to turn the tangents that `push_forward` has made into a gradient."""
    unknown = tuple(map(ad.is_undefined_primal, inputs))
    given = list(map(ad.instantiate_zeros, gradients))
    primal, mask = bound.operation.tangent_of or (None, ())
    if primal and not any(unknown[: len(mask)]):
        found = CALL.bind(*inputs[: len(mask)], *given, bound=Bound(primal.vjp(mask), bound.values))
        return [None] * len(mask) + [
            each if is_unknown else None
            for each, is_unknown in zip(found, unknown[len(mask) :], strict=True)
        ]
    # Anything else that is linear, such as a batch of tangents, has the same gradient everywhere.
    at = [
        jnp.zeros(each.aval.shape, each.aval.dtype) if is_unknown else each
        for each, is_unknown in zip(inputs, unknown, strict=True)
    ]
    rest = iter(CALL.bind(*at, *given, bound=bound.vjp(unknown)))
    return [next(rest) if is_unknown else None for is_unknown in unknown]


def batch(inputs: Sequence[Any], axes: Sequence[int | None], bound: Bound) -> tuple[Any, Any]:
    results = CALL.bind(*inputs, bound=bound.batched(axes))
    return results, [0] * len(results)


CALL.def_impl(evaluate)
CALL.def_abstract_eval(describe)
mlir.register_lowering(CALL, mlir.lower_fun(evaluate, multiple_results=True))
ad.primitive_jvps[CALL] = push_forward
ad.primitive_transposes[CALL] = transpose
batching.primitive_batchers[CALL] = batch


def wrap(function: Function | Overloads) -> Callable[..., Any]:
    """`function` on JAX's arrays, with derivatives and `vmap`, also under `jax.jit`."""
    library = _wrapping.Library(
        normalize=lambda value: jnp.asarray(value) if isinstance(value, np.ndarray) else value,
        is_array=lambda value: isinstance(value, jax.Array),
        is_weak=lambda array: jax.typeof(array).weak_type,
        from_number=lambda value, element: jnp.asarray(value, element),
        apply=lambda bound, *arrays: CALL.bind(*arrays, bound=bound),
    )
    return _wrapping.wrap(function, library)
