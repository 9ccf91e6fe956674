"""The library's functions and their derivatives, from their textbook definitions, on balls."""

import math

import numpy as np
from oracle import references
from oracle.elements import BOOLEAN, FLOAT64, INT64

from differential.balls import (
    UNKNOWN,
    Ball,
    added,
    blurred,
    broadcast,
    detached,
    is_float,
    loosely,
    mapped,
    moved,
    reshaped,
    rounded,
    selected,
    sum_to,
    total,
    truth,
)

# The matrix products since the list was last cleared. See `gradient`.
products = []


def near_zero(x):
    return abs(x.value) <= x.error * 1.01


def chain(g, partial):
    """A zero gradient stays zero."""
    product = mul(g, partial)
    zero = (g.value == 0) & (g.error == 0)
    value, error = np.where(zero, 0, product.value), np.where(zero, 0, product.error)
    return Ball(g.element, value, error, product.pulls)


def add(a, b):
    return mapped(np.add, [a, b], 0.5, [lambda g, y: g] * 2)


def sub(a, b):
    return mapped(np.subtract, [a, b], 0.5, [lambda g, y: g, lambda g, y: neg(g)])


def mul(a, b):
    return mapped(np.multiply, [a, b], 0.5, [lambda g, y: chain(g, b), lambda g, y: chain(g, a)])


def div(a, b):
    pulls = [lambda g, y: chain(g, inverse(b)), lambda g, y: chain(g, neg(mul(y, inverse(b))))]
    # The sign of a zero is not tracked.
    return mapped(references.divide, [a, b], 0.5, pulls, blind=near_zero(b))


def inverse(x):
    return div(x.like(1), x)


def rem(a, b):
    return mapped(np.fmod, [detached(a), detached(b)], blind=(a.error > 0) | (b.error > 0))


def neg(x):
    return mapped(np.negative, [x], 0, [lambda g, y: neg(g)])


def absolute(x):
    def sign():
        return mapped(np.sign, [x], blind=np.isnan(x.value))

    value = abs(x.value) if is_float(x.element) else rounded(x.element, abs(x.value))
    return Ball(x.element, value, x.error, [(x, lambda g, y: chain(g, sign()))])


def steps(function):
    return lambda x: mapped(function, [x]) if is_float(x.element) else detached(x)


def smooth(function, slope, ulps=4):
    return lambda x: mapped(function, [x], ulps, [lambda g, y: chain(g, slope(x, y))])


def wave(function, slope):
    def apply(x):
        y = mapped(function, [Ball(x.element, x.value)], 4)
        # No slope exceeds 1.
        pulls = [(x, lambda g, y: chain(g, slope(x)))]
        return Ball(x.element, y.value, y.error + x.error, pulls)

    return apply


exp = smooth(np.exp, lambda x, y: y, 2)
expm1 = smooth(np.expm1, lambda x, y: exp(x))
log = smooth(np.log, lambda x, y: inverse(x), 2)
log1p = smooth(np.log1p, lambda x, y: inverse(add(x, x.like(1))))
sqrt = smooth(np.sqrt, lambda x, y: div(y.like(0.5), y), 0.5)
tanh = smooth(np.tanh, lambda x, y: sub(y.like(1), mul(y, y)))
erf = smooth(references.erf, lambda x, y: mul(x.like(2 / math.sqrt(math.pi)), exp(neg(mul(x, x)))))
sin = wave(np.sin, lambda x: cos(x))
cos = wave(np.cos, lambda x: neg(sin(x)))
logistic = smooth(lambda x: np.exp(-np.logaddexp(0, -x)), lambda x, y: mul(y, sub(y.like(1), y)), 8)


def tan(x):
    pulls = [lambda g, y: chain(g, add(y.like(1), mul(y, y)))]
    near_pole = abs(np.cos(x.value)) <= 2 * x.error
    return mapped(np.tan, [x], 4, pulls, blind=near_pole)


def power(a, b):
    if not is_float(a.element):
        return mapped(np.power, [a, b])
    pulls = [
        lambda g, y: chain(g, mul(b, power(a, sub(b, b.like(1))))),
        lambda g, y: chain(g, mul(y, log(a))),
    ]
    blind = near_zero(a) & ((a.error > 0) | (b.value <= b.error))
    blind = blind | ((a.value < 0) & (b.error > 0))
    return mapped(lambda x, p: references.power(x, p).astype(float), [a, b], 4, pulls, blind=blind)


def compare(function):
    def apply(a, b):
        # Equality is not monotone.
        overlap = False
        if is_float(a.element):
            reach = a.error + b.error
            overlap = (reach > 0) & (abs(a.value - b.value) <= 1.5 * reach)
        return mapped(function, [a, b], element=BOOLEAN, blind=overlap)

    return apply


less, equal = compare(np.less), compare(np.equal)


def extreme(function, loses):
    def share(x, other):
        def pull(g, y):
            tied = selected(equal(x, other), mul(g, g.like(0.5)), g)
            return blurred(selected(loses(x, other), g.like(0), tied), np.isnan(y.value))

        return pull

    return lambda a, b: mapped(function, [a, b], 0, [share(a, b), share(b, a)])


maximum, minimum = extreme(np.maximum, less), extreme(np.minimum, lambda a, b: less(b, a))


def relu(x):
    y = maximum(x, x.like(0))

    def pull(g, y):
        return chain(g, blurred(cast(less(x.like(0), x), x.element), np.isnan(x.value)))

    return Ball(x.element, y.value, y.error, [(x, pull)])


def cast(x, element):
    if element is x.element:
        return x
    if element is BOOLEAN:
        return compare(np.not_equal)(x, x.like(0))
    if not is_float(x.element):
        return Ball(element, element.round(x.value.astype(np.int64)), x.error)
    if not is_float(element):
        return mapped(element.round, [x], element=element)
    holds = element.digits >= x.element.digits and element.top_exponent >= x.element.top_exponent
    pulls = [lambda g, y: cast(g, x.element)]
    return mapped(np.positive, [x], 0 if holds else 0.5, pulls, element)


def composite(function):
    """A library function of several primitives, which works in float32 or wider."""

    def apply(x, *rest):
        if not is_float(x.element):
            return function(x, *rest)
        wide = cast(x, x.element.working)
        rest = [cast(each, wide.element) if isinstance(each, Ball) else each for each in rest]
        with loosely():
            return cast(function(wide, *rest), x.element)

    return apply


def _sigmoid(x):
    # The reference's own exponent errs by an ulp, which `exp` magnifies.
    spread = np.where(np.isfinite(x.value), abs(x.value), 0) * FLOAT64.epsilon
    return logistic(Ball(x.element, x.value, x.error + spread, [(x, lambda g, y: g)]))


def _gelu(x):
    gate = mul(x.like(2 * math.sqrt(2 / math.pi)), add(x, mul(x.like(0.044715), mul(x, mul(x, x)))))
    return mul(x, _sigmoid(gate))


sigmoid, gelu = composite(_sigmoid), composite(_gelu)
silu = composite(lambda x: mul(x, _sigmoid(x)))
softplus = composite(smooth(references.softplus, lambda x, y: _sigmoid(x), 8))
rsqrt = composite(lambda x: inverse(sqrt(x)))

# A reduction takes a list of axes, and keeps them.


def count(x, axes):
    return math.prod(x.shape[axis] for axis in axes)


def kept(x, axes):
    return tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))


def lines(x, axes):
    """As [outer, reduced, inner]."""
    first = axes[0] if axes else 0
    outer, inner = math.prod(x.shape[:first]), math.prod(x.shape[first + len(axes) :])
    return reshaped(x, (outer, count(x, axes), inner))


def summed(x, axes):
    if not is_float(x.element):
        return total(x, axes)
    return cast(total(cast(x, x.element.working), axes), x.element)


def _mean(x, axes):
    return div(total(x, axes), x.like(count(x, axes)))


def _variance(x, axes, ddof=0):
    deviations = sub(x, _mean(x, axes))
    freedom = max(count(x, axes) - ddof, 0)
    return div(total(mul(deviations, deviations), axes), x.like(freedom))


def _product(x, axes):
    rest = lines(x, axes)
    wild = False
    if is_float(x.element):
        # Some order of the factors might leave the type's range on the way.
        scales = np.log2(np.where(rest.value == 0, 1, abs(rest.value)) + rest.error)
        reach = np.maximum(np.maximum(scales, 0).sum(1), np.maximum(-scales, 0).sum(1))
        wild = ~(reach[:, None] < x.element.top_exponent - 2)
    while rest.shape[1] != 1:
        ones = broadcast(x.like(1), (rest.shape[0], 2 - rest.shape[1] % 2, rest.shape[2]))
        if rest.shape[1] % 2 or rest.shape[1] == 0:
            rest = moved(lambda a, b: np.concatenate([a, b], 1), rest, ones)
        rest = mul(moved(lambda a: a[:, ::2], rest), moved(lambda a: a[:, 1::2], rest))
    return reshaped(blurred(rest, wild), kept(x, axes))


def _contenders(x, axes, function):
    """The extreme, its error, which elements equal it, and where rounding could change that."""

    def best(values):
        return function(values, tuple(axes), keepdims=True)

    def anywhere(flags):
        return flags.any(tuple(axes), keepdims=True)

    value, ends = best(x.value), x.ends()
    hits, error, unsure = (x.value == value) | (x.value != x.value), 0, anywhere(x.unknown)
    if len(ends) > 1:
        error = np.maximum(abs(best(ends[0]) - value), abs(best(ends[1]) - value))
        error = np.where(np.isfinite(value), error, 0)
        may = ends[1] >= best(ends[0]) if function is np.max else ends[0] <= best(ends[1])
        several = may.sum(tuple(axes), keepdims=True) > 1
        unsure = unsure | (several & anywhere(may & (x.error > 0)))
    return value, np.where(anywhere(x.unknown), UNKNOWN, error), hits, unsure


def peak(function):
    def apply(x, axes):
        value, error, hits, unsure = _contenders(x, axes, function)

        def pull(g, y):
            ties = total(cast(truth(hits), x.element), axes)
            shares = selected(truth(hits), div(g, ties), g.like(0))
            return blurred(shares, unsure & ((g.value != 0) | (g.error > 0)))

        return Ball(x.element, value, error, [(x, pull)])

    return apply


def place(function):
    def apply(x, axes):
        _, _, hits, unsure = _contenders(x, axes, function)
        first = lines(truth(hits), axes).value.argmax(1).reshape(kept(x, axes))
        return Ball(INT64, first, np.where(unsure, UNKNOWN, 0))

    return apply


def _shifted(x, axes):
    top = detached(peak(np.max)(x, axes)) if count(x, axes) else x.like(0)
    return sub(x, top), top


def _log_sum_exp(x, axes):
    shifted, top = _shifted(x, axes)
    return add(log(total(exp(shifted), axes)), top)


def _softmax(x, axes):
    weights = exp(_shifted(x, axes)[0])
    return mul(weights, inverse(total(weights, axes)))


def _log_softmax(x, axes):
    shifted, _ = _shifted(x, axes)
    return sub(shifted, log(total(exp(shifted), axes)))


mean, variance, product = composite(_mean), composite(_variance), composite(_product)
std = composite(lambda x, axes, ddof=0: sqrt(_variance(x, axes, ddof)))
norm = composite(lambda x, axes: sqrt(total(mul(x, x), axes)))
dot = composite(lambda a, b: reshaped(total(mul(a, b), range(len(a.shape))), ()))
log_sum_exp, softmax = composite(_log_sum_exp), composite(_softmax)
log_softmax = composite(_log_softmax)


def _running(x, axis, step=1):
    def run(values):
        flip = (slice(None),) * axis + (slice(None, None, step),)
        return values[flip].cumsum(axis)[flip]

    relative = x.shape[axis] * x.element.epsilon if is_float(x.element) else 0
    return added(x, run, relative, [(x, lambda g, y: _running(g, axis, -step))])


cumsum = composite(_running)


def argsort(x, axis):
    order = np.argsort(x.value, axis, kind="stable")
    unsure = x.unknown.any(axis, keepdims=True)
    if is_float(x.element):
        value, error = (np.take_along_axis(each, order, axis) for each in (x.value, x.error))
        reach = 3 * error.max(axis, keepdims=True, initial=0)
        close = (np.diff(value, axis=axis) <= reach) & (reach > 0)
        unsure = unsure | close.any(axis, keepdims=True)
    return Ball(INT64, order, np.where(unsure, UNKNOWN, 0))


def sort(x, axis):
    order = argsort(x, axis)
    x = blurred(x, order.unknown)
    return moved(lambda a: np.take_along_axis(a, order.value, axis), x)


def take(x, indices, axis):
    return moved(lambda a: a.take(indices.value, axis), blurred(x, indices.unknown.any()))


def _matrices(a, b):
    if not is_float(a.element):
        unknown = a.unknown.any(-1)[..., None] | b.unknown.any(-2)[..., None, :]
        return Ball(a.element, rounded(a.element, a.value @ b.value), np.where(unknown, UNKNOWN, 0))
    inner, element = a.shape[-1], a.element
    size = (abs(a.value) + a.error) @ (abs(b.value) + b.error)
    error = a.error @ (abs(b.value) + b.error) + abs(a.value) @ b.error
    error += (inner + 1) * (element.epsilon * size + element.smallest)

    def swap(x):
        return moved(lambda at: at.swapaxes(-1, -2), x)

    def fit(g, x):
        return sum_to(g, x.shape, g.shape)

    pulls = [
        (a, lambda g, y: fit(_matrices(g, swap(b)), a)),
        (b, lambda g, y: fit(_matrices(swap(a), g), b)),
    ]
    error = np.where(size < element.largest / 2, error, UNKNOWN)
    products.append(Ball(element, a.value @ b.value, error, pulls))
    return products[-1]


@composite
def matmul(a, b):
    left = a if len(a.shape) > 1 else reshaped(a, (1, *a.shape))
    right = b if len(b.shape) > 1 else reshaped(b, (*b.shape, 1))
    y = _matrices(left, right)
    return reshaped(y, y.shape[:-2] + a.shape[-2:-1] + b.shape[1:][-1:])
