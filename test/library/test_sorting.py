"""`sort` gives the bits that taking the stable order would."""

import numpy as np
import oblea
import pytest

SORTS = oblea.compile("""
    static <E> Tensor<E> sorted(Tensor<E> t, int64 axis, boolean descending) {
        return t.sort(axis, descending);
    }
    static <E> Tensor<int64> order(Tensor<E> t, int64 axis) { return t.argsort(axis); }""")


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("shape", [(17,), (1000,), (70_001,), (40, 300), (300, 2), (9, 270)])
@pytest.mark.parametrize("spread", [0, 2, 10**9])
def test_bits(kind, shape, spread):
    rng = np.random.default_rng(0)
    x = rng.integers(-spread, spread + 1, shape).astype(kind)
    if x.dtype.kind == "f":
        odd = [-0.0, 0.0, np.nan, -np.nan, np.inf, -np.inf, np.finfo(kind).smallest_subnormal]
    else:
        odd = [np.iinfo(kind).min, np.iinfo(kind).max]
    x.flat[::5] = rng.choice(np.array(odd, kind), len(x.flat[::5]))
    for axis in range(x.ndim):
        up = np.take_along_axis(x, np.argsort(x, axis, kind="stable"), axis)
        assert SORTS.sorted(x, axis, False).tobytes() == up.tobytes()
        back = np.flip(x, axis)
        down = np.flip(np.take_along_axis(back, np.argsort(back, axis, kind="stable"), axis), axis)
        assert SORTS.sorted(x, axis, True).tobytes() == down.tobytes()


@pytest.mark.parametrize("last", [0, 1, 2, -1, 2**32])
@pytest.mark.parametrize("shape", [(1,), (9000,), (3, 4097)])
def test_the_order_of_zeros_and_ones(shape, last):
    x = np.random.default_rng(0).integers(0, 2, shape)
    x.flat[-1] = last
    for axis in range(x.ndim):
        np.testing.assert_array_equal(SORTS.order(x, axis), np.argsort(x, axis, kind="stable"))
