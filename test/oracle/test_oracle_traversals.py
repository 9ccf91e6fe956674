"""Tensors that are large enough for a CPU's other ways through a kernel, and for several threads.

Which way it takes depends on the layout, and must not show in the bits. A gathered input always
goes row by row, as small tensors do. test/lit/graph/traversals.oblea checks the choice itself.
"""

import platform

import numpy as np
import pytest

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 processor")
on_both_widths = pytest.mark.parametrize(
    "flags", [(), pytest.param(("--cpu=x86-64",), marks=on_x86)], ids=["native", "sse"]
)

LAYOUTS = ["gathered", "dense", "transposed", "padded", "strided"]
PRELUDE = """\
import oblea.data.*;

static <E> Tensor<E> laidOut(Tensor<E> x, String layout) {
    if (layout == "transposed") return x.swapAxes(-1, -2).copy().swapAxes(-1, -2);
    if (layout == "padded") return Tensor.concat([x, x], -1).slice(-1, 0, x.shapeAt(-1));
    return layout == "strided" ? Tensor.stack([x, x], -1).index(-1, 1) : x.copy();
}

static <E> void save(String name, Tensor<E>[] results) {
    for (int64 i = 0; i < results.count(); i++) Data.saveNpy(name + "-" + i + ".npy", results[i]);
}
"""
IN_EVERY_LAYOUT = """
static Tensor<ELEMENT>[] NAME(Tensor<ELEMENT> x, Tensor<ELEMENT> row, Tensor<ELEMENT> column) {
    BODY
}
static Tensor<ELEMENT>[] NAMEGathered(Tensor<ELEMENT> x, Tensor<ELEMENT> row,
                                      Tensor<ELEMENT> column, Tensor<int64> all) {
    return NAME(x.take(all, -2), row, column);
}
for (int64 n = 0; n < COUNT; n++) {
    var x = Data.npy<float64>("x" + n + ".npy").cast<ELEMENT>();
    var row = x.index(-2, 0).expandDims(-2).copy();
    var column = x.slice(-1, 0, 1).copy();
    save("NAME" + n + "gathered", Jit(NAMEGathered)(x, row, column, Tensor.arange(x.shapeAt(-2))));
    for (String layout : ["dense", "transposed", "padded", "strided"])
        save("NAME" + n + layout, Jit(NAME)(laidOut(x, layout), row, column));
}
"""


@pytest.fixture
def run(run_source, tmp_path):
    """Runs a program on arrays, and gives a function that reads what it saved under a name."""

    def run_on(source, arrays, *flags):
        for n, x in enumerate(arrays):
            np.save(tmp_path / f"x{n}.npy", x)
        process = run_source(PRELUDE + source, "--threads=3", *flags)
        assert process.returncode == 0, process.stderr
        return lambda name: [np.load(path) for path in sorted(tmp_path.glob(f"{name}-*.npy"))]

    return run_on


def bits(x):
    return np.where(x == x, x, np.nan).astype(np.float64).view(np.int64)


def check_layouts(run, flags, element, arrays, functions, tolerance):
    """`functions` has pairs of a body and its NumPy counterpart, which gives a list."""
    source = "".join(
        IN_EVERY_LAYOUT.replace("BODY", body).replace("NAME", f"f{k}_")
        for k, (body, _) in enumerate(functions)
    )
    source = source.replace("ELEMENT", element).replace("COUNT", str(len(arrays)))
    saved = run(source, arrays, *flags)
    for k, (body, function) in enumerate(functions):
        for n, x in enumerate(arrays):
            first = saved(f"f{k}_{n}gathered")
            where = f"{body} on {element}{list(x.shape)}"
            for got, want in zip(first, function(x, x[..., :1, :], x[..., :1]), strict=True):
                np.testing.assert_allclose(got, want, tolerance, 10 * tolerance, err_msg=where)
            for layout in LAYOUTS[1:]:
                for got, want in zip(saved(f"f{k}_{n}{layout}"), first, strict=True):
                    np.testing.assert_array_equal(bits(got), bits(want), f"{where}, {layout}")


def near_one(rng, shape):
    """With either sign, so that long products stay finite and sums show their order."""
    x = rng.uniform(0.9, 1.1, shape) * rng.choice([-1, 1], shape)
    return x.astype(np.float32).astype(np.float64)


def with_specials(x):
    x[..., 1, :], x[..., 2, -1], x[..., 3, 0], x[..., -1, 1] = -0.0, np.nan, np.inf, -np.inf
    return x


ONLY_REDUCED = (
    "return [(x * row + column).sumAxis(-1), x.sumAxis(-1), x.maxAxis(-1), x.prodAxis(-1)];",
    lambda x, row, column: [(x * row + column).sum(-1), x.sum(-1), x.max(-1), x.prod(-1)],
)
DIAMOND = (
    """var at = Tensor.arange<ELEMENT>(x.size()).reshape(x.shape()) * 1e-5;
    var y = (x - x.minAxis(-1, true)) / (row + 3) + at;
    var mean = y.meanAxis(-1, true) * column;
    return [y - mean, mean];""",
    lambda x, row, column: [
        (y := (x - x.min(-1, keepdims=True)) / (row + 3) + 1e-5 * positions(x))
        - (mean := y.mean(-1, keepdims=True) * column),
        mean,
    ],
)
BY_BATCH = (
    "return [(x * column).sumAxis(-2), x.minAxis(-2), x.sumAxis(-1)];",
    lambda x, row, column: [(x * column).sum(-2), x.min(-2), x.sum(-1)],
)
EVERY_EXTENT = (
    """var y = x * x.meanAxis(-1, true) + row;
    return [y.reshape([-1, x.shapeAt(-1)]).meanAxis(0), Tensor.full([1], (y * x).sum())];""",
    lambda x, row, column: [
        (y := x * x.mean(-1, keepdims=True) + row).reshape(-1, x.shape[-1]).mean(0),
        [(y * x).sum()],
    ],
)
IN_PLACE = (
    "var sums = x.sumAxis(-2); x.assign(x * 2 + column); return [sums, x.copy()];",
    lambda x, row, column: [x.sum(-2), x * 2 + column],
)


def positions(x):
    return np.arange(x.size).reshape(x.shape)


@on_both_widths
def test_rows(run, rng, flags):
    shapes = [(2051, 3), (3, 701, 10), (2049, 16), (2050, 48), (2, 530, 21), (70, 1030)]
    arrays = [with_specials(near_one(rng, shape)) for shape in shapes]
    check_layouts(run, flags, "float32", arrays, [ONLY_REDUCED, DIAMOND], 2e-5)


@on_both_widths
def test_columns_and_totals(run, rng, flags):
    shapes = [(3, 2101, 5), (2055, 8), (2, 2061, 19), (40, 2100)]
    arrays = [near_one(rng, shape) for shape in shapes]
    check_layouts(run, flags, "float32", arrays, [BY_BATCH, EVERY_EXTENT, IN_PLACE], 2e-5)


@pytest.mark.parametrize("element", ["boolean", "uint8", "float16", "int64"])
def test_other_elements(run, rng, element):
    top = 2 if element == "boolean" else 200
    arrays = [rng.integers(top, size=shape).astype(float) for shape in [(2, 1029, 6), (67, 530)]]
    extremes = (
        "return [Tensor.minimum(x, row).maxAxis(-1), Tensor.maximum(x, column), x.minAxis(-2)];",
        lambda x, row, column: [np.minimum(x, row).max(-1), np.maximum(x, column), x.min(-2)],
    )
    check_layouts(run, (), element, arrays, [extremes], 0)


def test_a_tall_column_sum_keeps_its_precision(run):
    x = np.full((300000, 17), 0.1, np.float32)
    saved = run('save("sums", [Data.npy<float32>("x0.npy").sumAxis(0)]);', [x])
    np.testing.assert_allclose(saved("sums")[0], x.sum(0, np.float64), 5e-7)


def test_positions_of_extremes(run, rng):
    shapes = [(2051, 7), (9, 700)]
    arrays = [with_specials(rng.integers(-3, 4, shape).astype(float)) for shape in shapes]
    places = (
        "return [x.argmaxAxis(-1).cast<ELEMENT>(), x.argminAxis(0).cast<ELEMENT>()];",
        lambda x, row, column: [x.argmax(-1), x.argmin(0)],
    )
    check_layouts(run, (), "float32", arrays, [places], 0)


@pytest.mark.parametrize("element", ["float32", "float64"])
def test_small_powers_do_not_depend_on_their_neighbours(run, rng, element):
    bases = np.append(rng.uniform(-3, 3, 57), [0, -0.0, np.inf, -np.inf, np.nan, 1, 1e-20])
    powers = np.array([1, 2, 3, 0, 4, -1, 2.5, np.nan])
    x, y = (each.astype(element).ravel() for each in np.meshgrid(bases, powers))
    mixed = rng.permutation(x.size)
    source = f"""
    static Tensor<{element}> x(int64 n) {{ return Data.npy<{element}>("x" + n + ".npy"); }}
    save("alone", [x(0).pow(x(1))]);
    save("mixed", [x(2).pow(x(3))]);"""
    saved = run(source, [x, y, x[mixed], y[mixed]])
    (alone,) = saved("alone")
    np.testing.assert_array_equal(bits(saved("mixed")[0]), bits(alone[mixed]))
    wide = x.astype(np.float64)
    for power, product in enumerate([wide, wide * wide, wide * wide * wide], 1):
        np.testing.assert_array_equal(
            bits(alone[y == power]), bits(product.astype(element)[y == power])
        )
    np.testing.assert_allclose(alone, wide**y, 2 * np.finfo(element).eps, 1e-44)


def test_joins_and_running_sums_that_threads_share(run, rng):
    shapes = [(20011, 1), (9001, 2), (1, 150001), (3, 70001), (37, 301, 3)]
    arrays = [rng.integers(100, size=shape).astype(np.int32) for shape in shapes]
    source = f"""
    for (int64 n = 0; n < {len(arrays)}; n++) {{
        var x = Data.npy<int32>("x" + n + ".npy");
        var y = x + 100;
        for (int64 axis = 0; axis < 2; axis++)
            save("r" + n + axis, [
                Tensor.concat([x, x.slice(axis, 0, 0), y.slice(axis, 0, 1), y], axis),
                Tensor.stack([x, y], axis + 1),
                x.cumsum(axis).cast<int32>()]);
    }}"""
    saved = run(source, arrays)
    for n, x in enumerate(arrays):
        for axis in range(2):
            y = x + 100
            joined = np.concatenate([x, y.take([0], axis), y], axis)
            wanted = [joined, np.stack([x, y], axis + 1), x.cumsum(axis)]
            for got, want in zip(saved(f"r{n}{axis}"), wanted, strict=True):
                np.testing.assert_array_equal(got, want, f"{x.shape} along {axis}")


@on_both_widths
def test_products_of_any_layout(run, rng, flags):
    sizes = [(1, 401, 70), (5, 131, 203), (13, 70, 5), (101, 403, 21), (67, 7, 3)]
    arrays = [near_one(rng, shape) for m, k, n in sizes for shape in [(m, k), (k, n)]]
    layouts = str(LAYOUTS[1:]).replace("'", '"')
    source = "".join(
        f"""
        for (int64 n = 0; n < {len(arrays)}; n += 2) {{
            var a = Data.npy<{element}>("x" + n + ".npy");
            var b = Data.npy<{element}>("x" + (n + 1) + ".npy");
            for (String left : {layouts})
                for (String right : {layouts})
                    save("{element}_" + n + "-" + left + right,
                         [laidOut(a, left).matmul(laidOut(b, right))]);
        }}"""
        for element in ["float32", "float64"]
    )
    saved = run(source, arrays, *flags)
    for element, tolerance in [("float32", 1e-4), ("float64", 1e-12)]:
        for n in range(0, len(arrays), 2):
            first, *others = saved(f"{element}_{n}")
            np.testing.assert_allclose(first, arrays[n] @ arrays[n + 1], 0, tolerance)
            assert len(others) == 15
            for other in others:
                np.testing.assert_array_equal(bits(other), bits(first))
