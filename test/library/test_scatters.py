"""A scatter adds in the order of its source and in float64, however its threads share the work."""

import numpy as np
import oblea
import pytest

SOURCE = """
    static <E extends Number> Tensor<E> segments(Tensor<E> x, Tensor<int64> ids, int64 count) {
        return x.segmentSum(ids, count);
    }
    @Jit static <E extends Number> void add(Tensor<E> t, Tensor<int64> ids, Tensor<E> x) {
        t[:, ids] += x;
    }
    @Jit static <E> void put(Tensor<E> t, Tensor<int64> ids, Tensor<E> x) { t[:, ids] = x; }
    @Jit static Tensor<float32> guarded(Tensor<float32> x, Tensor<int64> ids) {
        return ids.min() >= 0 && ids.max() < 5 ? x.segmentSum(ids, 5) : Tensor.ones<float32>([5]);
    }
    static Tensor<float32> slope(Tensor<float32> t, Tensor<int64> ids, Tensor<float32> x) {
        return Grad((Tensor<float32> u) -> (u.takeAlongAxis(ids, 1) * x).sum())(t).grads;
    }"""

# Slabs, rows, places and the length of a row.
SHAPES = [
    (1, 13, 5, 1),
    (1, 70_001, 9, 1),
    (1, 40_000, 800_001, 1),
    (1, 110_000, 800_001, 1),
    (700, 50, 11, 1),
    (1, 300, 7, 2),
    (2, 9_000, 700, 3),
    (1, 5, 700, 4),
    (1, 5_000, 101, 11),
    (2, 600, 5_000, 35),
    (1, 900, 1, 50),
    (2, 3_000, 33_000, 33),
    (1, 700, 520, 2_051),
]


@pytest.fixture(scope="module")
def module():
    return oblea.compile(SOURCE)


def values(random, shape, dtype):
    """Their sums depend on their order, or wrap."""
    if np.issubdtype(dtype, np.integer):
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    return (random.choice([-1, 1], shape) * 2.0 ** random.choice([0, 60], shape)).astype(dtype)


def sums_in_order(shape, where, x):
    sums = np.zeros(shape, x.dtype if x.dtype.kind == "i" else np.float64)
    np.add.at(sums, where, x.astype(sums.dtype))
    return sums.astype(x.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize(("slabs", "rows", "places", "width"), SHAPES)
def test_sums(module, slabs, rows, places, width, dtype, threads):
    random = np.random.default_rng(0)
    base = values(random, (slabs, places, width), dtype)
    x = values(random, (slabs, rows, width), dtype)
    ids = random.integers(0, places, rows)
    ids[: rows // 2].sort()
    sums = sums_in_order(base.shape, (slice(None), ids), x)
    np.testing.assert_array_equal(module.segments(x[0], ids, places), sums[0])
    wanted = base + sums
    module.add(base, np.where(random.random(rows) < 0.1, ids - places, ids), x)
    np.testing.assert_array_equal(base, wanted)


@pytest.mark.parametrize("shape", [(1, 40, 3), (90, 200, 5), (300, 150, 1)])
@pytest.mark.parametrize("places", [7, 1900])
def test_an_index_for_each_element(module, shape, places, threads):
    random = np.random.default_rng(0)
    table = np.ones((shape[0], places, shape[2]), np.float32)
    x, ids = values(random, shape, np.float32), random.integers(-places, places, shape)
    slab, _, column = np.indices(shape)
    np.testing.assert_array_equal(
        module.slope(table, ids, x), sums_in_order(table.shape, (slab, ids, column), x)
    )


@pytest.mark.parametrize("rows", [2, 50])
@pytest.mark.parametrize("width", [1, 9])
def test_only_adding_a_positive_zero_changes_a_negative_one(module, rows, width):
    base = np.full((1, 3, width), -0.0, np.float32)
    x = np.zeros((1, rows, width), np.float32)
    x[:, ::2] = -0.0
    module.add(base, np.arange(rows) % 2, x)
    assert np.signbit(base).all(axis=(0, 2)).tolist() == [True, False, True]


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float64])
@pytest.mark.parametrize("width", [1, 2, 7])
def test_the_last_row_that_is_put_in_a_place_stays(module, width, dtype):
    random = np.random.default_rng(0)
    base, x = (random.integers(0, 100, (3, rows, width)).astype(dtype) for rows in (40, 60))
    ids = random.integers(-40, 40, 60)
    wanted = base.copy()
    for row, place in enumerate(ids):
        wanted[:, place] = x[:, row]
    module.put(base, ids, x)
    np.testing.assert_array_equal(base, wanted)


@pytest.mark.parametrize("stray", [-(2**63), -6, 5, 2**63 - 1])
def test_an_index_outside_is_an_error_that_changes_nothing(module, stray):
    base, ids = np.zeros((1, 5, 1), np.float32), np.array([0, 1, stray] * 7)
    for write in (module.add, module.put):
        with pytest.raises(oblea.RunError, match=f"index {stray} is outside"):
            write(base, ids, np.ones((1, 21, 1), np.float32))
    assert not base.any()
    # Both sides of so small a branch are computed.
    assert module.guarded(np.ones(21, np.float32), ids).tolist() == [1] * 5
