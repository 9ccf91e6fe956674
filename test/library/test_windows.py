"""A product by windows has the bits of the same product by a stored copy of them."""

import json
import platform

import pytest

PRELUDE = """
static Tensor<E> numbers(int64[] shape) { return Random.normal<E>(shape, shape[0] + 7 * shape[1]); }
// [pictures, the elements of a window, windows]
static Tensor<E> unfolded(Tensor<E> padded, int64 high, int64 wide, int64 stride, int64 dilation) {
    var all = padded.windows(2, high, stride, dilation).windows(3, wide, stride, dilation);
    return all.permute([0, 1, 4, 5, 2, 3])
        .reshape([all.shapeAt(0), all.shapeAt(1) * high * wide, -1]);
}
@Jit static Tensor<E> times(Tensor<E> a, Tensor<E> b) { return a @ b; }
static void show(Tensor<E> found, Tensor<E> wanted) {
    System.stdout.println(found.flatten().eq(wanted.flatten()).all());
}
@Jit static Tensor<E> filtered(Tensor<E> x, Tensor<E> w, int64 stride, int64 pad, int64 dilation) {
    return x.conv2d(w, null, [stride], [pad], [dilation], x.shapeAt(1) / w.shapeAt(1)) + 1;
}
static void compare(Tensor<E> x, Tensor<E> w, int64 stride, int64 pad, int64 dilation) {
    int64 groups = x.shapeAt(1) / w.shapeAt(1);
    var padded = x.pad([0, 0, 0, 0, pad, pad, pad, pad]);
    var all = unfolded(padded, w.shapeAt(2), w.shapeAt(3), stride, dilation);
    var stored = all.reshape([x.shapeAt(0), groups, -1, all.shapeAt(2)]).copy();
    var rows = w.reshape([groups, w.shapeAt(0) / groups, -1]).copy();
    show(filtered(x, w, stride, pad, dilation), times(rows, stored) + 1);
}
"""
# The pictures, the filters, and then the stride, the padding and the dilation.
CONVOLUTIONS = [
    # Several bands down, several blocks of the inner dimension, and a last panel that is not full.
    "numbers([2, 45, 31, 37]), numbers([19, 45, 3, 3]), 1, 1, 1",
    # Several bands across as well, and a long line.
    "numbers([1, 2, 21, 601]), numbers([3, 2, 5, 3]), 2, 2, 1",
    "numbers([1, 3, 1, 1301]), numbers([9, 3, 1, 5]), 1, 2, 3",
    # A band has several pictures, of one matrix or of a stack.
    "numbers([13, 40, 7, 7]), numbers([127, 40, 3, 3]), 1, 1, 1",
    "numbers([23, 40, 5, 5]), numbers([127, 40, 3, 3]), 1, 1, 1",
    "numbers([7, 3, 13, 13]), numbers([15, 3, 4, 2]), 1, 1, 2",
    # Some strips are shorter.
    "numbers([1, 130, 7, 7]), numbers([200, 130, 3, 3]), 1, 1, 1",
    # Groups, whose small pictures cannot share a band.
    "numbers([3, 12, 6, 5]), numbers([18, 4, 3, 3]), 1, 1, 1",
    # Windows that see only padding, and a single window.
    "numbers([1, 4, 3, 300]), numbers([8, 4, 3, 3]), 1, 150, 1",
    "numbers([1, 64, 1, 1]), numbers([32, 64, 3, 3]), 1, 1, 1",
    # Other layouts.
    "numbers([2, 12, 11, 5]).permute([0, 3, 1, 2]), numbers([3, 3, 5, 8]).transpose(), 1, 1, 1",
    "numbers([2, 5, 24, 23])[:, ::-1, ::-2, ::-1], numbers([8, 5, 3, 3]).flip([2, 3]), 1, 2, 1",
]
# Each is a padded picture.
VIEWS = [
    "x.pad([0, 0, 0, 0, 2, 0, 0, 3])",
    "x.pad([0, 0, 0, 0, 3, 1, 1, 4]).flip([2, 3])",
    "x.pad([0, 0, 0, 0, 3, 4, 5, 2])[:, :, ::2, ::-3]",
    "x.pad([0, 0, 0, 0, 0, 0, 1, 2]).swapAxes(2, 3)",
    "x.pad([0, 0, 1, 0, 0, 0, 1, 1])[:, :4]",
]


def older(name):
    """A processor with AVX-512 has another way to read windows."""
    return [f"--cpu={name}"] if platform.machine() == "x86_64" else []


@pytest.mark.parametrize(
    ("element", "flags"),
    [
        ("float32", ["--threads=2"]),
        ("float32", ["--threads=1", *older("haswell")]),
        ("float64", ["--threads=3", *older("haswell")]),
        ("float32", ["--threads=7", *older("x86-64")]),
    ],
)
def test_bits(run_source, element, flags):
    lines = [f"compare({each});" for each in CONVOLUTIONS]
    lines.append("var (picture, filters) = (numbers([2, 4, 19, 26]), numbers([10, 36]));")
    for view in VIEWS:
        lines.append(f"""{{
            var seen = (Tensor<E> x) -> unfolded({view}, 3, 3, 1, 1);
            var whole = Jit((Tensor<E> w, Tensor<E> x) -> w @ seen(x));
            show(whole(filters, picture), times(filters, seen(picture).copy()));
        }}""")
    result = run_source((PRELUDE + "\n".join(lines)).replace("<E>", f"<{element}>"), *flags)
    assert result.stdout.split() == ["true"] * len(CONVOLUTIONS + VIEWS), result.stderr


@pytest.mark.parametrize("flags", [[], older("haswell")])
def test_a_masked_infinity_reaches_no_gradient(run_source, flags):
    result = run_source(
        """
        var w = Tensor.ones([8, 16, 3, 3]);
        w[5, :, :, :] = 1 / 0.0f;
        var open = Tensor.arange(8).ne(5)[:, null, null];
        var f = (Tensor<float32> x) -> Tensor.where(open, x.conv2d(w, padding: 1), 0).sum();
        var by = Grad(f)(Tensor.ones([1, 16, 20, 20])).grads;
        System.stdout.println(by[0, 15, :2, :2].flatten());""",
        *flags,
    )
    assert result.stdout == "[28, 42, 42, 63]\n", result.stderr


@pytest.mark.parametrize(
    ("filters", "stride", "padding", "is_direct"),
    [
        (16, 1, 1, True),
        (16, 2, 1, True),
        # The windows do not overlap.
        (16, 3, 1, False),
        # The filters fill little of a vector, and the windows are quick to pack.
        (3, 1, 0, False),
    ],
)
def test_which_are_read_directly(oblea, tmp_path, filters, stride, padding, is_direct):
    source = tmp_path / "main.oblea"
    arguments = f"Tensor.ones([1, 8, 32, 32]), Tensor.ones([{filters}, 8, 3, 3])"
    call = f"filtered({arguments}, {stride}, {padding}, 1);"
    source.write_text(PRELUDE.replace("<E>", "<float32>") + call)
    report = json.loads(oblea("explain", "--json", *older("haswell"), source).stdout)
    (step,) = report["plans"][0]["plan"]["steps"]
    assert step["work"]["matmul"]["shape"]["direct"] == is_direct
