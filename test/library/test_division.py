"""Integer division, remainders and floored quotients are exact, though they go through floats."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import oblea
import pytest

DIVIDE = oblea.compile("""
    static <E extends Number> (Tensor<E>, Tensor<E>) both(Tensor<E> a, Tensor<E> b) {
        return (a / b, a % b);
    }
    static <E extends Float> (Tensor<E>, Tensor<E>) floors(Tensor<E> a, Tensor<E> b) {
        var singly = a.copy();
        for (int64 i = 0; i < a.size(); i++) singly[i] = Math.floorDivide(a[i], b[i]);
        return (a.floorDivide(b), singly);
    }""")


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.int32])
def test_integers(dtype):
    limits = np.iinfo(dtype)
    near = [np.arange(-128, 128) + edge for edge in (0, limits.max // 3, limits.max)]
    values = np.concatenate(near).astype(dtype)
    a, b = (each.ravel() for each in np.meshgrid(values, values[values != 0]))
    rest = np.fmod(a.astype(np.int64), b)
    quotient, remainder = DIVIDE.both(a, b)
    np.testing.assert_array_equal(remainder, rest)
    np.testing.assert_array_equal(quotient, ((a - rest) // b).astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_next_to_a_multiple(dtype):
    random = np.random.default_rng(0)
    limits, count = np.finfo(dtype), 50_000
    exponents = random.integers(limits.minexp - limits.nmant, limits.maxexp - 70, count)
    b = np.ldexp(random.uniform(1, 2, count) * random.choice([-1, 1], count), exponents)
    b = b.astype(dtype)
    multiples = (b * np.floor(2 ** np.sort(random.uniform(-1, 60, count)))).astype(dtype)
    b[::997] = np.inf
    for a in (multiples, np.nextafter(multiples, 0), -np.nextafter(multiples, np.inf)):
        assert DIVIDE.both(a, b)[1].tobytes() == np.fmod(a, b).tobytes()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_floored_quotients_up_to_the_last_exact_integer(dtype):
    random = np.random.default_rng(0)
    bits, count = ml_dtypes.finfo(dtype).nmant + 1, 4000
    b = (random.uniform(1, 2, count) * random.choice([-1, 1], count)).astype(dtype)
    a = (b.astype(np.float64) * 2 ** random.uniform(bits - 4, bits - 0.1, count)).astype(dtype)
    a[::2] = -a[::2]
    wanted = [Fraction(float(x)) // Fraction(float(y)) for x, y in zip(a, b, strict=True)]
    for found in DIVIDE.floors(a, b):
        assert found.astype(np.float64).tolist() == wanted
