"""The library's operations as nodes. Numbers have their lanes on one more axis, the last."""

import numpy as np

from differential.objects.heap import Unfit, stopped
from differential.objects.kinds import BOOLEAN, FLOAT, INTEGER, MASK, TensorOf, is_tensor
from differential.objects.syntax import Apply, Literal, View

# How far a run stays from every kink and from the boundary of every branch.
MARGIN = 0.02


def off_zero(numbers):
    if not (abs(numbers[..., 0]) >= MARGIN).all():
        raise Unfit("too near a kink")
    return numbers


def flat(numbers):
    return numbers.reshape(-1, numbers.shape[-1])


def with_one_largest(numbers):
    off_zero(np.diff(np.sort(flat(numbers), 0)[-2:], axis=0))
    return flat(numbers)


# Scalars have these too, in `Math`.
SMOOTH = {"sin": np.sin, "cos": np.cos, "tanh": np.tanh}
UNARY = SMOOTH | {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "copy": lambda x: x,
    "relu": lambda x: np.maximum(off_zero(x), 0),
    "abs": lambda x: abs(off_zero(x)),
    "detach": lambda x: stopped(x, 0),
}
PARTIAL = {"log": np.log, "sqrt": np.sqrt, "rsqrt": lambda x: 1 / np.sqrt(x)}
BINARY = {"+": np.add, "-": np.subtract, "*": np.multiply}
TOTALS = {
    "sum": lambda x: flat(x).sum(0),
    "mean": lambda x: flat(x).mean(0),
    "max": lambda x: with_one_largest(x).max(0),
}


def number(value):
    return Literal(value, FLOAT)


def shape_of(expression):
    return expression.kind.shape if is_tensor(expression.kind) else ()


def unary(name, x):
    template = f"{{}}.{name}()" if is_tensor(x.kind) else f"Math.{name}({{}})"
    return Apply(template, (UNARY | PARTIAL)[name], (x,), x.kind)


def binary(sign, a, b):
    kind = a.kind
    if is_tensor(a.kind) or is_tensor(b.kind):
        kind = TensorOf(np.broadcast_shapes(shape_of(a), shape_of(b)))
    return Apply(f"({{}} {sign} {{}})", BINARY[sign], (a, b), kind)


def floor_at_zero(x):
    """Exact zeros, for a logarithm or a reciprocal root to make infinite."""
    return Apply("{}.relu()", lambda a: np.maximum(a, 0), (x,), x.kind)


def total(name, x):
    return Apply(f"{{}}.{name}()", TOTALS[name], (x,), FLOAT)


def least(x):
    """Only for conditions, where a tie does no harm."""
    return Apply("{}.min()", lambda a: flat(a).min(0), (x,), FLOAT)


def least_along(x, axis):
    kind = TensorOf(tuple(1 if i == axis else n for i, n in enumerate(x.kind.shape)))
    return Apply(f"{{}}.minAxis({axis}, true)", lambda a: a.min(axis, keepdims=True), (x,), kind)


def argmax(x):
    return Apply("{}.argmax()", lambda a: with_one_largest(a).argmax(0), (x,), INTEGER)


def element(x, position):
    return Apply(f"{{}}.flatGet({position})", lambda a: flat(a)[position], (x,), FLOAT)


def to_float(n):
    return Apply("((float64) {})", lambda a: a, (n,), FLOAT)


def greater(a, b):
    kind = MASK if is_tensor(a.kind) else BOOLEAN
    return Apply("({} > {})", lambda x, y: off_zero(x - y) > 0, (a, b), kind)


def where(mask, a, b):
    return Apply("Tensor.where({}, {}, {})", np.where, (mask, a, b), a.kind)


def full(shape, x):
    def fill(a):
        return np.broadcast_to(a, (*shape, len(a)))

    return Apply(f"Tensor.full({list(shape)}, {{}})", fill, (x,), TensorOf(shape))


def matmul(a, b):
    def product(x, y):
        if y.ndim == 2:
            return np.einsum("...kl,kl->...l", x, y)
        if x.ndim == 2:
            return np.einsum("kl,kjl->jl", x, y)
        return np.einsum("...ikl,...kjl->...ijl", x, y)

    kind = TensorOf(np.matmul(np.zeros(a.kind.shape), np.zeros(b.kind.shape)).shape)
    return Apply("{}.matmul({})", product, (a, b), kind, "a masked product is not finite")


def view(base, template, function):
    return View(base, template, function, TensorOf(function(np.zeros(base.kind.shape)).shape))


def transpose(x):
    return view(x, "transpose()", np.transpose)


def swap_axes(x, a, b):
    return view(x, f"swapAxes({a}, {b})", lambda t: t.swapaxes(a, b))


def reshape(x, shape):
    return view(x, f"reshape({list(shape)})", lambda t: t.reshape(shape))


def broadcast(x, shape):
    return view(x, f"broadcastTo({list(shape)})", lambda t: np.broadcast_to(t, shape))


def along(t, axis, part):
    """The ellipsis keeps a result of rank 0 a view."""
    return t[(*[slice(None)] * axis, part, ...)]


def sliced(x, axis, start, stop):
    template = f"slice({axis}, {start}, {stop})"
    return view(x, template, lambda t: along(t, axis, slice(start, stop)))


def strided(x, axis, start, step):
    """From `start` to the end that the step leads to."""
    stop = (x.kind.shape[axis] + 1) * (1 if step > 0 else -1)
    template = f"slice({axis}, {start}, {stop}, {step})"
    return view(x, template, lambda t: along(t, axis, slice(start, stop, step)))


def index(x, axis, i):
    return view(x, f"index({axis}, {i})", lambda t: along(t, axis, i))


def index_by_data(x, axis, position):
    kind = index(x, axis, 0).kind
    return View(x, f"index({axis}, {{}})", lambda t, i: along(t, axis, int(i)), kind, (position,))
