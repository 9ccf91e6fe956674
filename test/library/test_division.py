"""Vectors divide through floats, with the exact results of integer division and of C's `fmod`."""

import numpy as np
import oblea
import pytest

DIVIDE = oblea.compile("""
    static <E extends Number> (Tensor<E>, Tensor<E>) both(Tensor<E> a, Tensor<E> b) {
        return (a / b, a % b);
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
