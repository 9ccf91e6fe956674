"""A product has the same bits however its factors are stored, and whatever path reads them."""

import ml_dtypes
import numpy as np
import oblea
import pytest

from library.test_networks import conv, windows

TYPES = {
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
    "int8": np.int8,
    "uint8": np.uint8,
    "float32": np.float32,
    "float64": np.float64,
}
# With edges in each direction, and with one, two and many blocks of the inner dimension.
SIZES = [(1, 67, 1031), (1, 768, 130), (2, 401, 199), (5, 3100, 33), (12, 130, 515), (31, 390, 171)]
PRODUCTS = oblea.compile("""
    @Jit static <E, W> Tensor<E> times(Tensor<E> x, Tensor<W> w) { return x @ w.cast<E>() + 1; }
    @Jit static <E, W> Tensor<E> before(Tensor<W> w, Tensor<E> x) { return w.cast<E>() @ x + 1; }
    static <W> int64 bytes(Tensor<float32> x, Tensor<W> w) {
        times(x, w);
        int64 start = Cajeta.allocatedBytes();
        times(x, w);
        return Cajeta.allocatedBytes() - start;
    }
    static <W> Tensor<float32> masked(Tensor<float32> x, Tensor<W> w, Tensor<boolean> open) {
        var f = (Tensor<float32> t) -> Tensor.where(open, t @ w.cast<float32>(), 0).sum();
        return Grad(f)(x).grads;
    }""")


def weights(rng, shape, kind):
    return rng.uniform(0 if kind == "uint8" else -129, 128, shape).astype(TYPES[kind])


@pytest.mark.parametrize("kind", TYPES)
def test_stored_types_and_layouts(kind, threads):
    rng = np.random.default_rng(0)
    wide = np.float64 if kind == "float64" else np.float32
    for m, k, n in SIZES:
        x, w = rng.normal(size=(m + 20, k)).astype(wide), weights(rng, (k, n), kind)
        plain = PRODUCTS.times(x, w.astype(wide))[:m]
        np.testing.assert_allclose(plain, x[:m] @ w.astype(np.float64) + 1, atol=k * 1e-4)
        for stored in (w, np.asfortranarray(w), np.repeat(w, 3, 1)[:, ::3]):
            np.testing.assert_array_equal(PRODUCTS.times(x[:m], stored), plain)
            if m > 1:
                np.testing.assert_array_equal(PRODUCTS.before(stored.T, x[:m].T), plain.T)


@pytest.mark.parametrize("kind", ["bfloat16", "float16", "int8"])
@pytest.mark.parametrize("order", "CF")
def test_narrow_weights_are_not_copied(kind, order):
    w = np.ones((2048, 2048), TYPES[kind], order)
    for rows in (1, 20):
        assert PRODUCTS.bytes(np.ones((rows, 2048), np.float32), w) < w.size


@pytest.mark.parametrize("kind", ["bfloat16", "float32"])
@pytest.mark.parametrize("order", "CF")
def test_a_masked_infinity_reaches_no_gradient(kind, order):
    w = np.ones((300, 800), TYPES[kind], order)
    w[:, 700] = np.inf
    gradient = PRODUCTS.masked(np.ones((1, 300), np.float32), w, np.arange(800) != 700)
    np.testing.assert_array_equal(gradient, 799)


CONVOLUTIONS = oblea.compile("""
    static <E extends Float> Tensor<E>[]
    all(Tensor<E>[] x, Tensor<E> g, int64[] stride, int64[] pad, int64[] dilation, int64 groups) {
        var f = (Tensor<E>[] t) -> t[0].conv2d(t[1], null, stride, pad, dilation, groups);
        var r = Vjp(f)(x, g);
        return [r.value, r.grads[0], r.grads[1]];
    }
    static int64 bytes() {
        var (x, w) = (Tensor.ones([8, 16, 64, 64]), Tensor.ones([16, 16, 5, 5]));
        int64 start = Cajeta.allocatedBytes();
        Grad((Tensor<float32>[] t) -> t[0].conv2d(t[1], padding: 2).square().sum())([x, w]);
        return Cajeta.allocatedBytes() - start;
    }""")


@pytest.mark.parametrize("seed", range(24))
def test_convolutions_of_random_shapes(seed):
    """Small integers make every sum exact."""
    rng = np.random.default_rng(seed)

    def pair(low, high):
        return rng.integers(low, high + 1, 2).tolist()

    size, groups = pair(1, 5), int(rng.integers(1, 3))
    sliding = {"stride": pair(1, 3), "padding": pair(0, 3), "dilation": pair(1, 2)}
    kind = [np.float32, np.float64][seed % 2]
    inputs, outputs = pair(2, 24)
    x = rng.integers(-3, 4, (rng.integers(1, 4), inputs * groups, *pair(9, 40))).astype(kind)
    w = rng.integers(-3, 4, (outputs * groups, inputs, *size)).astype(kind)
    y = conv(x, w, groups, **sliding)
    g = rng.integers(-3, 4, y.shape).astype(kind)
    by_w, by_x = [], np.zeros(x.size + 1)
    places = np.arange(1, x.size + 1).reshape(x.shape)
    for part, at, filters, pull in zip(
        *(np.split(windows(each, size, **sliding), groups, 1) for each in (x, places)),
        np.split(w, groups),
        np.split(g, groups, 1),
        strict=True,
    ):
        by_w.append(np.einsum("nchwij,nohw->ocij", part, pull, optimize=True))
        spread = np.einsum("ocij,nohw->nchwij", filters, pull, optimize=True)
        by_x += np.bincount(at.ravel(), spread.ravel(), len(by_x))
    given = np.asfortranarray(x) if seed % 3 == 0 else x
    found = CONVOLUTIONS.all([given, w], g, *sliding.values(), groups)
    for mine, true in zip(found, [y, by_x[1:].reshape(x.shape), np.concatenate(by_w)], strict=True):
        np.testing.assert_array_equal(mine, true)


def test_a_convolution_stores_no_windows():
    assert CONVOLUTIONS.bytes() < 6 * (8 * 16 * 64 * 64 * 4)
