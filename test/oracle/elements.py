"""The element types. NumPy holds every float as float64 and every integer as int64."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Boolean:
    name = "boolean"
    holder = np.bool_

    def round(self, values):
        return np.asarray(values) != 0

    def sample(self, rng, shape):
        return np.asarray(rng.random(shape) < 0.5)

    def specials(self):
        return np.array([False, True])


@dataclass(frozen=True)
class Integer:
    name: str
    holder = np.int64

    @property
    def limits(self):
        return np.iinfo(self.name)

    def round(self, values):
        """Wraps integers. Floats truncate and saturate, with NaN giving 0."""
        values = np.asarray(values)
        if values.dtype.kind != "f":
            return values.astype(self.name).astype(np.int64)
        low, high = self.limits.min, self.limits.max
        whole = [0 if x != x else int(min(max(x, low), high)) for x in values.ravel().tolist()]
        return np.array(whole, np.int64).reshape(values.shape)

    def sample(self, rng, shape):
        return self.round(rng.integers(-100, 100, shape))

    def specials(self):
        low, high = self.limits.min, self.limits.max
        # The last is rounded the wrong way by a cast to float32 that goes through float64.
        awkward = 2**60 + 2**36 + 1
        return self.round([0, 1, 2, 7, -1, -2, -7, low, low + 1, high - 1, high, awkward])


@dataclass(frozen=True)
class Float:
    name: str
    digits: int
    top_exponent: int
    holder = np.float64

    @property
    def epsilon(self):
        return 2.0 ** (1 - self.digits)

    @property
    def largest(self):
        return (2 - self.epsilon) * 2.0**self.top_exponent

    @property
    def smallest_normal(self):
        return 2.0 ** (1 - self.top_exponent)

    @property
    def smallest(self):
        return self.smallest_normal * self.epsilon

    @property
    def working(self):
        """The type that an operation computes in before it rounds its result."""
        return FLOAT32 if self.digits < FLOAT32.digits else self

    def round(self, values):
        # longdouble holds any int64, so this rounds once.
        values = np.asarray(values).astype(np.longdouble)
        shift = np.maximum(np.frexp(values)[1], 2 - self.top_exponent) - self.digits
        near = np.ldexp(np.rint(np.ldexp(values, -shift)), shift)
        return np.where(abs(near) > self.largest, np.copysign(np.inf, near), near).astype(float)

    def sample(self, rng, shape):
        return self.round(rng.uniform(-3, 3, shape))

    def specials(self):
        sizes = [0, self.smallest, self.smallest_normal, 1e-4, 0.5, 1, 1.5, 2, 2.5, 3, 20, 100, 800]
        sizes += [self.largest, np.inf]
        return self.round([np.nan, *sizes, *(-float(size) for size in sizes)])


BOOLEAN = Boolean()
UINT8, INT32, INT64 = Integer("uint8"), Integer("int32"), Integer("int64")
INT8, INT16 = Integer("int8"), Integer("int16")
FLOAT16, BFLOAT16 = Float("float16", 11, 15), Float("bfloat16", 8, 127)
FLOAT32, FLOAT64 = Float("float32", 24, 127), Float("float64", 53, 1023)

# The first of each group gets the longest list of shapes.
FLOATS = (FLOAT32, FLOAT64, FLOAT16, BFLOAT16)
INTEGERS = (INT32, INT64, UINT8, INT8, INT16)
NUMBERS = FLOATS + INTEGERS
DISCRETE = (BOOLEAN, *INTEGERS)
ELEMENTS = (*NUMBERS, BOOLEAN)
BY_NAME = {element.name: element for element in ELEMENTS}
