"""Products with large factors of a half type, and with one matrix that a stack shares."""

import ml_dtypes
import numpy as np
import oblea
import pytest

from library.cases import case, check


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
