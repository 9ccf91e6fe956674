"""A write by a few indices costs what it touches, whatever the tensor's layout and type."""

import numpy as np
import oblea
import pytest

LAYOUTS = {
    "plain": lambda x: x[:40, :50, :60].copy(),
    "transposed": lambda x: x[:60, :50, :40].copy().T,
    "sliced": lambda x: x[41:1:-1, :50, 1::2],
}
SUBSCRIPTS = ["i, 1:3", "i, 7", "i, :, j", "2, ::-2, i", "5:, i, j"]


def compiled(subscript, operator):
    return oblea.compile(f"""
        static <E extends Number> void plain(Tensor<E> t, Tensor<int64> i, Tensor<int64> j,
                Tensor<E> x) {{
            t[{subscript}] {operator} x;
        }}
        @Jit static <E extends Number> void fused(Tensor<E> t, Tensor<int64> i, Tensor<int64> j,
                Tensor<E> x) {{
            plain(t, i, j, x);
        }}
        static <E extends Number> int64 bytes(Tensor<E> t, Tensor<int64> i, Tensor<int64> j,
                Tensor<E> x) {{
            int64 start = Cajeta.allocatedBytes();
            plain(t, i, j, x);
            fused(t, i, j, x);
            return Cajeta.allocatedBytes() - start;
        }}""")


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
@pytest.mark.parametrize("operator", ["=", "+="])
@pytest.mark.parametrize("subscript", SUBSCRIPTS)
def test_values_and_memory(subscript, operator, dtype):
    module = compiled(subscript, operator)
    random = np.random.default_rng(0)
    i, j = np.array([3, -1, 3]), np.array([9, 0, 9])
    places = eval(f"np.s_[{subscript}]", {"np": np, "i": i, "j": j})
    for layout in LAYOUTS.values():
        wanted = layout(random.integers(0, 100, (60, 50, 120)).astype(dtype))
        x = random.integers(0, 100, wanted[places].shape).astype(dtype)
        t = layout(np.zeros((60, 50, 120), dtype))
        t[...] = wanted
        for write in (module.plain, module.fused):
            write(t, i, j, x)
            if operator == "=":
                wanted[places] = x
            else:
                np.add.at(wanted, places, x)
            np.testing.assert_array_equal(t, wanted)
        assert module.bytes(t, i, j, x) < t.nbytes / 4


def test_the_values_and_the_indices_may_lie_in_the_tensor():
    t = (np.arange(300 * 300).reshape(300, 300) % 290).T
    wanted = t.copy()
    wanted[t[0, :3].copy(), 1:3] = t[10, :2].copy()
    compiled("i, 1:3", "=").fused(t, t[0, :3], t[0, :3], t[10, :2])
    np.testing.assert_array_equal(t, wanted)


def test_an_index_outside_changes_nothing():
    t, i = np.zeros((300, 300), np.float32).T, np.array([1, 300])
    with pytest.raises(oblea.RunError, match="index 300 is outside"):
        compiled("i", "=").plain(t, i, i, np.ones(300, np.float32))
    assert not t.any()
