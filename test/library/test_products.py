"""Products with half types, with a matrix that a stack shares, with few columns and on windows."""

import ml_dtypes
import numpy as np
import oblea
import pytest

from library.cases import case, check
from library.test_networks import conv


@pytest.mark.parametrize(
    ("name", "dtype"), [("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16)]
)
def test_halves_are_read_in_any_layout_without_a_copy(name, dtype):
    module = oblea.compile(f"""
        static (Tensor<{name}>, int64) direct(Tensor<{name}> a, Tensor<{name}> b) {{
            int64 before = Cajeta.allocatedBytes();
            var product = a @ b;
            return (product, Cajeta.allocatedBytes() - before);
        }}
        static Tensor<{name}> copied(Tensor<{name}> a, Tensor<{name}> b) {{
            return (a.cast<float32>() @ b.cast<float32>()).cast<{name}>();
        }}""")
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(1202, 1202)).astype(dtype)
    odd = weights[:1001, :1001].copy()
    for w in (weights, weights.T, weights[1:, 1:].T, odd.T, weights[::-1, ::2]):
        x = rng.normal(size=(3, len(w))).astype(dtype)
        for pair in ((x, w), (w.T, x.T)):
            product, allocated = module.direct(*pair)
            np.testing.assert_array_equal(product, module.copied(*pair))
            assert allocated < 2 * w.size


def test_a_matrix_times_a_stack_of_thin_ones():
    check(case("a @ b", np.matmul, (9, 8), (2, 3, 8, 2)))
    module = oblea.compile("""
        static int64 bytes(Tensor<float32> w, Tensor<float32> x) {
            int64 before = Cajeta.allocatedBytes();
            Grad((Tensor<float32> v) -> (v @ x).sum())(w);
            return Cajeta.allocatedBytes() - before;
        }""")
    w, x = np.ones((200, 200), np.float32), np.ones((500, 200, 3), np.float32)
    assert module.bytes(w, x) < len(x) * w.nbytes / 10


def whole_numbers(rng, shape, dtype):
    """Their sums are exact in any order."""
    return rng.integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize(("name", "dtype"), [("float32", np.float32), ("float64", np.float64)])
def test_a_few_last_columns_have_the_bits_that_they_have_among_many(name, dtype):
    multiply = oblea.compile(f"""
        @Jit static Tensor<{name}> multiply(Tensor<{name}> a, Tensor<{name}> b) {{
            return a @ b + 1;
        }}""").multiply
    rng = np.random.default_rng(0)
    for m, k, n in [(1031, 65, 3), (77, 1025, 2), (130, 770, 49), (2060, 400, 196), (65, 1100, 20)]:
        a, b = rng.normal(size=(m, k)).astype(dtype), rng.normal(size=(k, 256)).astype(dtype)
        wanted = multiply(a, b)[:, :n]
        np.testing.assert_array_equal(multiply(a, b[:, :n]), wanted)
        np.testing.assert_array_equal(multiply(a, np.asfortranarray(b[:, :n])), wanted)


def test_a_gradients_zeros_stay_zero_in_the_last_columns():
    gradient = oblea.compile("""
        static Tensor<float32> gradient(Tensor<float32> x, Tensor<float32> w) {
            return Grad((Tensor<float32> v) -> (v @ w)[:, 1:].sum())(x).grads;
        }""").gradient
    w = np.ones((300, 3), np.float32).T
    w[:, 0] = np.inf
    np.testing.assert_array_equal(gradient(np.ones((300, 3), np.float32), w), 299)


@pytest.mark.parametrize(("name", "dtype"), [("float32", np.float32), ("float64", np.float64)])
def test_windows_are_read_where_they_lie(name, dtype):
    module = oblea.compile(f"""
        static Tensor<{name}> convolve(Tensor<{name}> x, Tensor<{name}> w, int64 stride, int64 pad,
                                       int64 dilation) {{
            return x.conv2d(w, stride: stride, padding: pad, dilation: dilation);
        }}""")
    rng = np.random.default_rng(0)
    for shape, outputs, size, stride, pad, dilation in [
        ((2, 50, 13, 11), 19, 3, 1, 1, 1),
        ((1, 64, 7, 7), 130, 3, 1, 1, 1),
        ((1, 3, 40, 37), 1, 5, 1, 4, 2),
        ((2, 3, 30, 38), 5, 7, 2, 3, 1),
        ((1, 48, 14, 14), 160, 3, 2, 1, 1),
        ((1, 4, 29, 31), 9, 3, 2, 1, 1),
        ((1, 4, 27, 33), 9, 5, 3, 1, 1),
        ((1, 2, 2, 2), 3, 7, 1, 3, 1),
    ]:
        x = whole_numbers(rng, shape, dtype)
        # Each would show in the wrong places if padding were multiplied away and not masked.
        x[0, 0, 0, -1] = x[-1, -1, -1, 0] = np.nan
        w = whole_numbers(rng, (outputs, shape[1], size, size), dtype)
        wanted = conv(x, w, stride=[stride] * 2, padding=[pad] * 2, dilation=[dilation] * 2)
        np.testing.assert_array_equal(module.convolve(x, w, stride, pad, dilation), wanted)


@pytest.mark.parametrize("columns", [17, 25, 70, 129, 300])
def test_a_thread_may_get_fewer_columns_of_a_thin_product_than_a_tile_has(columns):
    multiply = oblea.compile("""
        static Tensor<float64> multiply(Tensor<float64> a, Tensor<float64> b) { return a @ b; }
    """).multiply
    rng = np.random.default_rng(0)
    a, b = (whole_numbers(rng, shape, np.float64) for shape in [(1, 1000), (1000, columns)])
    np.testing.assert_array_equal(multiply(a, b), a @ b)
    np.testing.assert_array_equal(multiply(a, np.asfortranarray(b)), a @ b)
