"""A program's arguments. Both sides compute their elements from a seed, and from the round: the
second one replays the same plans on other scalars and offsets, and on special values."""

import math
from dataclasses import dataclass

import numpy as np
from oracle.elements import BOOLEAN, INT64

from differential.balls import Ball, is_float, rounded
from differential.memory import Tensor

SPECIALS = [math.nan, math.inf, -math.inf, 0.0, -0.0, 0.0, 1.0, -1.0, 0.5, 100.0, -100.0, 65504.0]
SPECIALS += [6e-8, 1e-40, -1e-310, 3e38, -1.7e308, 1e19]
STYLES = SMOOTH, TIED, POSITIVE, NEAR_ONE = range(4)

SOURCE = f"""\
static <E extends Element> E[] numbers(int64 count, int64 seed, int64 style, int64 round,
                                       float64 scale) {{
    float64[] specials = [{", ".join(map(repr, SPECIALS))}];
    E[] data = heap E[count];
    for (int64 i = 0; i < count; i++) {{
        int64 bits = (i + seed + 7919 * round) * 6364136223846793005L;
        bits = ((bits ^ (bits >> 29)) * 1442695040888963407L >> 32) & 0xFFFFFF;
        float64 x = (float64) bits / 4194304 - 2;
        if (style == {TIED}) x = (float64) ((bits >> 21) - 3) / 2;
        if (style == {POSITIVE}) x = x / 2 + 1.25;
        if (style == {NEAR_ONE}) x = x / 16 + 1;
        if (round == 1 && bits % (seed % 2 == 0 ? 5 : 61) == 0)
            x = specials[(bits >> 8) % {len(SPECIALS)}];
        data[i] = scale == 0 ? (E) (x > 0.5 ? 1 : 0) : (E) (x * scale);
    }}
    return data;
}}
""".replace("nan", "Math.NAN").replace("inf", "Math.INFINITY")


def scale(element):
    return 0 if element is BOOLEAN else 1 if is_float(element) else 20


@dataclass
class Numbers:
    """Storage of rank 1, which arguments are views of."""

    name: str
    element: object
    count: int
    seed: int
    style: int

    @property
    def array(self):
        given = f"{self.count}, {self.seed}, {self.style}, round, {scale(self.element)}"
        return f"numbers<{self.element.name}>({given})"

    def make(self, round_):
        bits = (np.arange(self.count) + self.seed + 7919 * round_) * 6364136223846793005
        bits = ((bits ^ (bits >> 29)) * 1442695040888963407 >> 32) & 0xFFFFFF
        x = bits / 4194304 - 2
        x = [x, ((bits >> 21) - 3) / 2, x / 2 + 1.25, x / 16 + 1][self.style]
        if round_ == 1:
            special = bits % (61 if self.seed % 2 else 5) == 0
            x = np.where(special, np.take(SPECIALS, (bits >> 8) % len(SPECIALS)), x)
        x = x > 0.5 if self.element is BOOLEAN else x * scale(self.element)
        return Tensor.of(Ball(self.element, rounded(self.element, x)))


@dataclass
class Argument:
    """`make` takes the tensors of the storage by name, and the round."""

    expression: str
    make: object


def scalar(numbers):
    def make(stored, round_):
        return numbers.make(round_).view(lambda at: at.reshape(()))

    return Argument(f"{numbers.array}[0]", make)


def offset(first, limit):
    def make(stored, round_):
        return Tensor.of(Ball(INT64, (first + round_) % limit))

    return Argument(f"({first} + round) % {limit}", make)


def layout(name, shape, rng):
    """The shape to store, and the call and the NumPy function that make a view of `shape` of it."""
    if name == "strided":
        return (*shape, 2), ".index(-1, 1)", lambda at: at[..., 1]
    if name == "dense" or not shape:
        return shape, "", lambda at: at
    if name == "swapped" and len(shape) > 2:
        stored = (*shape[:-2], shape[-1], shape[-2])
        return stored, ".swapAxes(-1, -2)", lambda at: at.swapaxes(-1, -2)
    if name in ("transposed", "swapped"):
        return shape[::-1], ".transpose()", np.transpose
    if name == "sliced":
        return (*shape[:-1], shape[-1] + 3), ".slice(-1, 1, -2)", lambda at: at[..., 1:-2]
    axis = rng.randrange(len(shape))
    stored = (*shape[:axis], 1, *shape[axis + 1 :])
    return stored, f".broadcastTo({list(shape)})", lambda at: np.broadcast_to(at, shape)


def window(numbers, starts, stored, call, function):
    """Each round has its own start, so a replay meets other overlaps and alignments."""
    size = math.prod(stored)

    def make(tensors, round_):
        part = slice(starts[round_], starts[round_] + size)
        return tensors[numbers.name].view(lambda at: function(at[part].reshape(stored)))

    start = f"{starts[0]} + round * {starts[1] - starts[0]}"
    part = "" if size == numbers.count else f".slice(0, {start}, {start} + {size})"
    return Argument(f"{numbers.name}{part}.reshape({list(stored)}){call}", make)
