"""Float64 values with running error bounds, and reverse-mode derivatives of any order.

Each element of a `Ball` has a value and an error. A correct implementation gives a number within
that error. An error of 0 demands that very number, and an infinite one says that nothing is known,
as after a comparison that rounding could turn.
"""

import itertools
from contextlib import contextmanager

import numpy as np
from oracle.elements import BFLOAT16, BOOLEAN, FLOAT64, Float

UNKNOWN = np.inf
_clock = itertools.count()
_loose = [False]


@contextmanager
def loosely():
    """For formulas that Oblea may arrange differently: only zeros stay exact."""
    _loose.append(True)
    try:
        yield
    finally:
        _loose.pop()


def is_float(element):
    return isinstance(element, Float)


def rounded(element, values):
    if is_float(element) and element is not BFLOAT16:
        return np.asarray(values).astype(element.name).astype(float)
    return element.round(values)


class Ball:
    """`pulls` pairs each operand with a function from this ball's gradient to the operand's."""

    __slots__ = ("element", "error", "pulls", "time", "value")

    def __init__(self, element, value, error=0.0, pulls=()):
        value, error = np.asarray(value, element.holder), np.asarray(error, float)
        if error.shape != value.shape:
            error = np.full(value.shape, error)
        if not (known := error < UNKNOWN).all():
            value = np.where(known, value, value.dtype.type(0))
            error = np.where(known, error, UNKNOWN)
        self.element, self.value, self.error = element, value, error
        self.pulls = [each for each in pulls if is_float(element) and is_float(each[0].element)]
        self.time = next(_clock)

    @property
    def shape(self):
        return self.value.shape

    @property
    def unknown(self):
        return self.error == UNKNOWN

    def like(self, number):
        value = rounded(self.element, number)
        return Ball(self.element, value, abs(value - number) if is_float(self.element) else 0)

    def ends(self):
        """The least and the greatest possible values, or the only one."""
        if not is_float(self.element) or not self.error.any():
            return [self.value]
        reach = np.where(self.error > 0, self.error + abs(self.value) * FLOAT64.epsilon, 0)
        return [self.value - reach, self.value + reach]


def distance(a, b):
    same = (a == b) | ((a != a) & (b != b))
    return np.where(same, 0, abs(a - b) if a.dtype.kind == "f" else UNKNOWN)


def mapped(function, operands, ulps=0, pulls=(), element=None, blind=None):
    """Applies a function that is monotone in each operand, wherever `blind` is false.

    Its extremes then lie at the corners of the operands' bounds. `ulps` is 0 if it never rounds,
    and 0.5 if it rounds correctly.
    """
    element = element or operands[0].element
    value = np.asarray(function(*(each.value for each in operands)))
    error = np.zeros(value.shape)
    ends = [each.ends() for each in operands]
    if any(len(each) > 1 for each in ends):
        for corner in itertools.product(*ends):
            error = np.maximum(error, distance(np.asarray(function(*corner)), value))
    if not is_float(element):
        value = rounded(element, value)
    elif ulps:
        value, error = _round(element, value, error, ulps, operands)
    for each in operands:
        error = np.where(each.unknown, UNKNOWN, error)
    if blind is not None:
        error = np.where(blind, UNKNOWN, error)
    pairs = [(x, _narrowing(pull, x)) for x, pull in zip(operands, pulls, strict=False) if pull]
    return Ball(element, value, error, pairs)


def _narrowing(pull, operand):
    return lambda g, y: sum_to(pull(g, y), operand.shape, y.shape)


def _round(element, value, error, ulps, operands):
    # A half type rounds once more, after float32. NumPy's float64 errs as much as Oblea's does.
    relative = ulps * element.working.epsilon * (2 if element is FLOAT64 else 1)
    relative += element.epsilon * (1.5 if _loose[-1] else 0.5)
    size = abs(value) + error
    bound = error + relative * size + (ulps + 1) * element.smallest
    bound = np.where(size * (1 + relative) < element.largest, bound, UNKNOWN)
    if ulps == 0.5 and not _loose[-1]:
        exact = error == 0
        for each in operands:
            exact = exact & ((each.error == 0) | ~np.isfinite(value))
        # An overflow of float64 itself proves nothing about an inexact operand.
        return np.where(exact, rounded(element, value), value), np.where(exact, 0, bound)
    given_zero = False
    for each in operands:
        given_zero = given_zero | (each.value == 0)
    exact = (value == 0) & given_zero
    if not _loose[-1]:
        exact = exact | np.isnan(value)
    return value, np.where(exact & (error == 0), 0, bound)


def blurred(x, where):
    """Gives up on these elements, and on their gradients."""
    pulls = [(x, lambda g, y: blurred(g, where))]
    return Ball(x.element, x.value, np.where(where, UNKNOWN, x.error), pulls)


def detached(x):
    return Ball(x.element, x.value, x.error)


def gathered(sources, at):
    """The elements at these positions of the sources, laid end to end."""
    starts = [0, *itertools.accumulate(each.value.size for each in sources)]
    value = np.concatenate([each.value.ravel() for each in sources])
    error = np.concatenate([each.error.ravel() for each in sources])
    pulls = [
        (x, lambda g, y, x=x, start=start: scattered(g, at - start, x.shape))
        for x, start in zip(sources, starts, strict=False)
    ]
    return Ball(sources[0].element, value[at], error[at], pulls)


def positions(shape, start=0):
    return np.arange(start, start + np.prod(shape, dtype=int)).reshape(shape)


def moved(function, *sources):
    """Applies a NumPy function that only moves elements."""
    starts = [0, *itertools.accumulate(each.value.size for each in sources)]
    numbered = (positions(x.shape, start) for x, start in zip(sources, starts, strict=False))
    return gathered(sources, np.asarray(function(*numbered)))


def scattered(x, at, shape):
    """Adds each element to its position, and drops those outside the shape."""
    size = np.prod(shape, dtype=int)
    at = np.where((at >= 0) & (at < size), at, size)

    def add(values):
        return np.bincount(at.ravel(), values.ravel(), size + 1)[:size].reshape(shape)

    others = np.maximum(add(np.ones(x.shape)) - 1, 0)
    pulls = [(x, lambda g, y: gathered([g, g.like(0)], at))]
    return added(x, add, others * x.element.epsilon, pulls)


def added(x, add, relative, pulls):
    """`add` sums groups of elements. It errs by `relative` of the sum of their magnitudes."""
    if not is_float(x.element):
        return Ball(x.element, rounded(x.element, add(x.value)), add(x.error))
    value = add(x.value)
    size = add(np.where(np.isfinite(x.value), abs(x.value), 0) + x.error)
    special = UNKNOWN if _loose[-1] else 0
    error = np.where(np.isfinite(value), add(x.error) + relative * size, special)
    error = np.where(size * (1 + relative) < x.element.largest, error, UNKNOWN)
    return Ball(x.element, value, error, pulls)


def total(x, axes):
    """Keeps the axes. Below float64, no more than 32 terms are added in the narrow type."""
    count = np.prod([x.shape[axis] for axis in axes])
    relative = 0
    if is_float(x.element):
        terms = count if x.element is FLOAT64 else min(count / 2, 16)
        relative = terms * x.element.working.epsilon + len(axes) * x.element.epsilon
    pulls = [(x, lambda g, y: broadcast(g, x.shape))]
    return added(x, lambda values: values.sum(tuple(axes), keepdims=True), relative, pulls)


def broadcast(x, shape):
    if x.shape == shape:
        return x
    value, error = np.broadcast_to(x.value, shape), np.broadcast_to(x.error, shape)
    return Ball(x.element, value, error, [(x, lambda g, y: sum_to(g, x.shape, shape))])


def reshaped(x, shape):
    pulls = [(x, lambda g, y: reshaped(g, x.shape))]
    return Ball(x.element, x.value.reshape(shape), x.error.reshape(shape), pulls)


def sum_to(x, shape, whole):
    x = broadcast(x, whole)
    if shape == whole:
        return x
    padded = (1,) * (len(whole) - len(shape)) + shape
    return reshaped(total(x, [axis for axis, n in enumerate(padded) if n != whole[axis]]), shape)


def selected(condition, yes, no):
    chosen = condition.value
    error = np.where(condition.unknown, UNKNOWN, np.where(chosen, yes.error, no.error))
    pulls = [
        (yes, _narrowing(lambda g, y: selected(condition, g, g.like(0)), yes)),
        (no, _narrowing(lambda g, y: selected(condition, g.like(0), g), no)),
    ]
    return Ball(yes.element, np.where(chosen, yes.value, no.value), error, pulls)


def truth(values):
    return Ball(BOOLEAN, values)


def variable(x):
    """The same values, as something to differentiate by."""
    return Ball(x.element, x.value, x.error, [(x, lambda g, y: g)])


def gradient(loss, by, unused=()):
    """The loss may not reach the `unused` products, but their zero gradients can meet a NaN."""
    found, waiting = {}, [loss, *unused]
    while waiting:
        ball = waiting.pop()
        if ball.time >= by.time and ball.time not in found:
            found[ball.time] = ball
            waiting += [operand for operand, _ in ball.pulls]
    varying = {by.time}
    for time in sorted(found):
        if any(operand.time in varying for operand, _ in found[time].pulls):
            varying.add(time)
    parts = {each.time: [broadcast(each.like(0), each.shape)] for each in [by, *unused]}
    parts[loss.time] = [loss.like(1)] if loss.time in varying else []
    with loosely():
        for time in sorted(varying, reverse=True):
            if time not in parts:
                continue
            g = _accumulated(parts.pop(time))
            if time == by.time:
                return g
            for operand, pull in found[time].pulls:
                if operand.time in varying:
                    parts.setdefault(operand.time, []).append(pull(g, found[time]))
    raise AssertionError("the variable comes last")


def _accumulated(parts):
    if len(parts) == 1:
        return parts[0]
    element = parts[0].element
    stack = Ball(element, [each.value for each in parts], [each.error for each in parts])
    pulls = [(each, lambda g, y: g) for each in parts]
    return added(stack, lambda values: values.sum(0), len(parts) * element.epsilon, pulls)
