"""Arranging, sorting, searching, statistics and contractions."""

import numpy as np
import oblea
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from library.cases import case, check, check_refused, each_of

CUBE, EMPTY = (2, 3, 4), np.zeros((0, 3))
TIES = np.array([[2, np.nan, -0.0, 2, 0, -np.inf, np.nan], [1, 1, 1, 5, 0, 5, 1]])
IDS = np.array([3, 0, 3, 1, 3], np.int32)


def descending(a, axis=-1):
    return np.argsort(np.where(np.isnan(a), -np.inf, -a.clip(-9, 9)), axis, stable=True)


def segment_sum(a, ids, count):
    sums = np.zeros((count, *a.shape[1:]))
    np.add.at(sums, ids, a)
    return sums


def ascending(rng):
    return np.sort(rng.normal(size=6))


ARRANGING = [
    case("Tensor.arange(7, -3, -3)", lambda: np.arange(7, -3, -3)),
    case("Tensor.arange(0.5, 2, 0.4)", lambda: np.arange(0.5, 2, 0.4)),
    case(
        "Tensor.arange(a[0], a[0] + 700.5).sum()",
        lambda a: np.arange(a[0], a[0] + 700.5).sum(),
        (1,),
    ),
    case("Tensor.arange(3, 1)", lambda: np.arange(3, 1)),
    case("Tensor.eye(2, 4, k: 1)", lambda: np.eye(2, 4, 1)),
    case(
        "[a.flip(), a.flip(1), a.flip([0, -1])]",
        lambda a: [np.flip(a, x) for x in (None, 1, (0, -1))],
        CUBE,
    ),
    case("a.flip()", np.flip, EMPTY),
    case("a.moveaxis([0, 1], [-1, 0])", lambda a: np.moveaxis(a, [0, 1], [-1, 0]), CUBE),
    case("a.matrixTranspose()", np.matrix_transpose, CUBE),
    case("a.squeeze([0, -1])", lambda a: a.squeeze((0, -1)), (1, 1, 3, 1)),
    case("a.unstack(1)", lambda a: np.unstack(a, axis=1), CUBE),
    case("a.split(2, axis: -1)", lambda a: np.split(a, 2, -1), CUBE),
    case("a.split([1, 1, 9], 1)", lambda a: np.split(a, [1, 1, 9], 1), CUBE),
    case("Tensor.broadcastShapes([3, 1], [2, 1, 0])", lambda: np.array([2, 3, 0])),
    case("Tensor.broadcastArrays([a, b])", np.broadcast_arrays, (3, 1), (2,)),
    case("Tensor.meshgrid([a, b, c])", np.meshgrid, (2,), (3,), (4,)),
    case(
        'Tensor.meshgrid([a, b], "ij")', lambda a, b: np.meshgrid(a, b, indexing="ij"), (2,), (3,)
    ),
    case("a.roll(5)", lambda a: np.roll(a, 5), CUBE),
    case("a.roll([-7, 1], [2, 1])", lambda a: np.roll(a, [-7, 1], [2, 1]), CUBE),
    case("a.roll(1, 0)", lambda a: a, EMPTY),
    case(
        "[a.roll(1, 1) * a.roll([1, -2], [0, 1]), a.roll(100, 1).roll(40, 1), a.roll(70, 1)]",
        lambda a: [
            np.roll(a, 1, 1) * np.roll(a, [1, -2], [0, 1]),
            np.roll(a, 140, 1),
            np.roll(a, 70, 1),
        ],
        (2, 131),
        twice=True,
    ),
    case(
        "[a.tile(2), a.tile([2, 0]), a.tile([2, 3, 1])]",
        lambda a: [np.tile(a, x) for x in (2, [2, 0], [2, 3, 1])],
        (2, 3),
    ),
    case("[a.repeat(2), a.repeat(3, 0)]", lambda a: [a.repeat(2), a.repeat(3, 0)], (2, 3)),
    case("a.repeat(b, 1)", lambda a, b: a.repeat(b, 1), (2, 5), IDS, smooth=False),
    case(
        "[a.tril(), a.tril(-1), a.triu(1)]",
        lambda a: [np.tril(a), np.tril(a, -1), np.triu(a, 1)],
        CUBE,
    ),
    case("[a.diag(), a.diag(-2), a.diag(1)]", lambda a: [np.diag(a, k) for k in (0, -2, 1)], (3,)),
    case(
        "[a.diag(1), a.diag(-2), a.diag(9)]", lambda a: [np.diag(a, k) for k in (1, -2, 9)], (3, 4)
    ),
    case(
        "a.windows(0, 3, stride: 2, dilation: 2)",
        lambda a: sliding_window_view(a, 5, 0)[::2, :, ::2],
        (10, 2),
    ),
    case(
        "a.pad([1, 0, 2, 1], 7.5)",
        lambda a: np.pad(a, [(1, 0), (2, 1)], constant_values=7.5),
        (2, 3),
    ),
    *(
        case(
            f'a.pad([2, 1, 7, 4], "{mode}")',
            lambda a, mode=mode: np.pad(a, [(2, 1), (7, 4)], mode),
            (1, 3),
        )
        for mode in ["edge", "reflect", "symmetric", "wrap"]
    ),
    case(
        "a.takeAlongAxis(b, 1)",
        lambda a, b: np.take_along_axis(a, b, 1),
        CUBE,
        np.array([[[-1], [0]]]),
    ),
    case("a.segmentSum(b, 6)", lambda a, b: segment_sum(a, b, 6), (5, 2, 3), IDS),
    case("a.segmentSum(b, 2)", lambda *_: np.zeros((2, 3)), EMPTY, IDS[:0]),
    case("a.cumulativeProd(1)", lambda a: a.cumprod(1), (2, 40, 3), twice=True),
    case("a.cumulativeProd(0)", np.cumprod, lambda _: np.array([2.0, 0, 3, 4])),
    case("a.cumulativeProd(0)", np.cumprod, IDS),
    case(
        "[a.diff(), a.diff(2, 1), a.diff(5, 0)]",
        lambda a: [np.diff(a), np.diff(a, 2, 1), np.diff(a, 5, 0)],
        CUBE,
    ),
]
ORDER = [
    case("a.argsort(descending: true)", descending, TIES),
    case("a.sort(0, descending: true)", lambda a: -np.sort(-a, 0), CUBE),
    case(
        "a.topK(3)",
        lambda a: (np.take_along_axis(a, descending(a), -1)[:, :3], descending(a)[:, :3]),
        TIES,
    ),
    case("a.topK(2, axis: 1)", lambda a: (-np.sort(-a, 1)[:, :2], descending(a, 1)[:, :2]), CUBE),
    *(
        case(
            f'a.searchsorted(b, "{side}")', lambda a, b, side=side: a.searchsorted(b, side), x, TIES
        )
        for side in ["left", "right"]
        for x in (np.sort(TIES[0]), np.sort(TIES.ravel())[:8], np.zeros(0))
    ),
    case(
        "[a.isin(b), a.isin(b[:0], invert: true)]",
        lambda a, b: [np.isin(a, b), np.ones(a.shape)],
        TIES,
        TIES[0],
    ),
    case("a.countNonzero()", np.count_nonzero, TIES),
    case(
        "a.countNonzero(0, keepdims: true)", lambda a: np.count_nonzero(a, 0, keepdims=True), TIES
    ),
    *(case("a.nonzero()", np.nonzero, x) for x in (TIES, EMPTY)),
    *(case("a.uniqueValues()", lambda a: np.sort(np.unique_values(a)), x) for x in (TIES, EMPTY)),
    case("a.uniqueValues().sum()", np.sum, (7,)),
    case("a.uniqueCounts()", np.unique_counts, IDS),
    case("a.uniqueInverse()", np.unique_inverse, TIES[1:]),
    case(
        "[w.cast<int64>(), x, y, z]", np.unique_all, IDS, before="var (w, x, y, z) = a.uniqueAll();"
    ),
]
STATISTICS = [
    case("a.median()", np.median, CUBE),
    case("a.median()", np.median, IDS),
    case("a.median([0, 2], keepdims: true)", lambda a: np.median(a, (0, 2), keepdims=True), CUBE),
    case("a.median(1)", lambda a: np.median(a, 1), TIES),
    case(
        "a.median(0)",
        lambda _: [np.array([np.inf, 1, np.inf])],
        np.array([[np.inf, 1, 0], [np.inf, 1, np.inf]]),
    ),
    case("a.quantile(0.3)", lambda a: np.quantile(a, 0.3), CUBE),
    case(
        "[a.quantile(0, 1), a.quantile(1, 1), a.quantile(0.9, 1)]",
        lambda a: list(np.quantile(a, [0, 1, 0.9], 1)),
        CUBE,
    ),
    case("a.histogram(7)", lambda a: np.histogram(a, 7), (300,)),
    case(
        "a.histogram(10, 0, 1)",
        lambda a: np.histogram(a, 10, (0, 1)),
        np.append(np.arange(-2, 13) / 10, np.nan),
    ),
    case("a.histogram()", np.histogram, np.full(3, 4)),
    case(
        "[a.bincount(), a.bincount(9), a[:0].bincount()]",
        lambda a: [np.bincount(a), np.bincount(a, minlength=9), a[:0]],
        IDS,
        plans=False,
    ),
    case(
        "[a.cov(), a.cov(false, 0), a[0, :].cov()]",
        lambda a: [np.cov(a), np.cov(a.T, ddof=0), np.cov(a[0])],
        (3, 7),
    ),
    case("(2 * a).interp(b, c)", lambda a, b, c: np.interp(2 * a, b, c), (4, 5), ascending, (6,)),
    case("a.interp(b, c)", np.interp, TIES, np.array([0.0, 1, 1, 4]), np.array([1.0, 2, 5, 3])),
]


def einsum(pattern, *shapes):
    return case(
        f'Tensor.einsum("{pattern}", {", ".join("abcd"[: len(shapes)])})',
        lambda *x: np.einsum(pattern, *x),
        *shapes,
    )


CONTRACTIONS = [
    einsum("bij, bjk -> bki", CUBE, (2, 4, 5)),
    einsum("ji", (2, 3)),
    einsum("iji->j", (3, 2, 3)),
    einsum("iij->ji", (3, 3, 2)),
    einsum("i,j", (2,), (3,)),
    einsum(",ij->", (), (2, 3)),
    einsum("...ij,...jA", (2, 1, 3, 4), (5, 4, 2)),
    einsum("ij,ij->i", (3, 1), (1, 4)),
    einsum("ij,kl,jk,l->i", (2, 3), (4, 5), (3, 4), (5,)),
    einsum("i,i,i->", (3,), (3,), (3,)),
    einsum("ij,jk", EMPTY.T, EMPTY),
    einsum("i,i", IDS, IDS),
    case("a.tensordot(b)", np.tensordot, CUBE, (3, 4, 5)),
    case("a.tensordot(b, 0)", np.multiply.outer, (2,), (3,)),
    case(
        "a.tensordot(b, [-1, 0], [0, 2])",
        lambda a, b: np.tensordot(a, b, ([-1, 0], [0, 2])),
        CUBE,
        (4, 5, 2),
    ),
    case("a.vecdot(b, -2)", lambda a, b: np.vecdot(a, b, axis=-2), CUBE, (3, 1)),
]
CASES = [*ARRANGING, *ORDER, *STATISTICS, *CONTRACTIONS]


@each_of(CASES)
def test_case(case):
    check(case)


@pytest.mark.parametrize("size", [83, 333, 1001, 100_003])
def test_the_few_largest_of_many(size):
    module = oblea.compile("""
        static (Tensor<float64>, Tensor<int64>) f(Tensor<float64> t) { return t.topK(5, axis: 0); }
    """)
    x = np.random.default_rng(1).uniform(-8, 8, (size, 4))
    x[:, 0] = x[:, 0].round()
    x[-2:, 1] = 8.5
    x[[70, size * 9 // 10, -1], 2] = np.nan
    np.testing.assert_array_equal(module.f(x)[1], descending(x, 0)[:5])


@pytest.mark.parametrize("size", [1, 5, 16385, 1_100_003])
def test_long_runs(size):
    module = oblea.compile("""
        static Tensor<int64> where(Tensor<boolean> mask) { return mask.nonzero()[0]; }
        static Tensor<int64> each(Tensor<int32> n) { return Tensor.arange(n.size()).repeat(n); }
    """)
    rng = np.random.default_rng(size)
    for mean in (0, 0.001, 1, 5):
        counts = rng.poisson(mean, size).astype(np.int32)
        np.testing.assert_array_equal(module.where(counts > 0), counts.nonzero()[0])
        np.testing.assert_array_equal(module.each(counts), np.arange(size).repeat(counts))


def test_runs_of_lengths_that_data_decides():
    module = oblea.compile("""
        @Jit static Tensor<int64> f(Tensor<int64> x) {
            var some = x[x > 0];
            var few = some[some < 4];
            return few.repeat(few);
        }
    """)
    for x in np.random.default_rng(1).integers(-3, 6, (3, 2000)):
        few = x[(x > 0) & (x < 4)]
        np.testing.assert_array_equal(module.f(x), few.repeat(few))


@pytest.mark.parametrize("name", ["float32", "float64", "int32", "int64"])
def test_long_sorts(name):
    rng = np.random.default_rng(1)
    module = oblea.compile(f"static Tensor<int64> f(Tensor<{name}> t) {{ return t.argsort(); }}")
    any_bits = np.frombuffer(rng.bytes(8 * 40000), name)
    clustered = np.append(rng.integers(-3, 3, 900) * 10**6 + rng.integers(0, 50, 900), -(2**31))
    for x in (any_bits, any_bits.reshape(-1, 100), clustered.astype(name), np.ones(99, name)):
        np.testing.assert_array_equal(module.f(x), x.argsort(stable=True))


@pytest.mark.parametrize(
    ("statement", "code", "words"),
    [
        ("m.flip(2)", "SHAPE", "no axis 2 at rank 2"),
        ("m.moveaxis([0, 0], [0, 1])", "SHAPE", "named twice"),
        ("m.squeeze(0)", "SHAPE", "not of extent 1"),
        ("m.split(2, 1)", "SHAPE", "no 2 equal parts"),
        ("v.repeat(Tensor.of([1, -1, 1]))", "SHAPE", "negative"),
        ("v.repeat(Tensor.full([3], 6148914691236517206L))", "SHAPE", "too large"),
        ("v.windows(0, 4)", "SHAPE", "no windows of size 4"),
        ('v.pad([1, 1], "mirror")', "SHAPE", "not 'mirror'"),
        ("Tensor.arange(0, 3, 0)", "SHAPE", "step"),
        ("m.takeAlongAxis(Tensor.of([[3]]), 1)", "INDEX", "index 3 is outside"),
        ("v.segmentSum(Tensor.of([0, -1, 1]), 2)", "INDEX", "index -1 is outside the 2 segments"),
        ("v.topK(4)", "SHAPE", "no 4 largest"),
        ("v.quantile(1.5)", "ARITHMETIC", "between 0 and 1"),
        ("v.interp(v, v)", "ARITHMETIC", "do not ascend"),
        ("(v / 0).histogram()", "ARITHMETIC", "cannot go from inf"),
        ('Tensor.einsum("ij,jk", m, m)', "SHAPE", "gives 'j' the extents 3 and 2"),
        ('Tensor.einsum("ij,j", m)', "SHAPE", "2 terms for 1"),
        ('Tensor.einsum("i", m)', "SHAPE", "has 'i' for shape [2, 3]"),
        ('Tensor.einsum("i-", m)', "SHAPE", "stray '-'"),
        ('Tensor.einsum("ij->k", m)', "SHAPE", "'k' in its result alone"),
        ('Tensor.einsum("ij->ii", m)', "SHAPE", "'i' twice"),
        ('Tensor.einsum("...j->j", m)', "SHAPE", "needs '...'"),
        ("m.tensordot(m, 1)", "SHAPE", "do not match"),
    ],
)
def test_refused(statement, code, words):
    check_refused(statement, code, words)


def test_log_sum_exp_of_a_whole_tensor(run_source):
    done = run_source("System.stdout.println(Tensor.full([2, 4], 1000.0).logSumExp() - 1000);")
    assert float(done.stdout) == pytest.approx(np.log(8), abs=1e-5)
