"""Many small items have code of their own. A few at a time, they must give the same bits."""

import platform

import pytest

PRELUDE = """
// Mostly ordinary numbers, with some zeros and infinities.
static Tensor<E> numbers(int64[] shape, int64 seed) {
    var x = Tensor.arange(Tensor.zeros(shape).size()).reshape(shape) * 7919 + seed;
    var plain = Tensor.where((x % 23).eq(0), 0.0, 3 * x.cast<float64>().sin());
    return Tensor.where((x % 1009).eq(0), 1 / 0.0, plain).cast<E>();
}
static <T> boolean same(Tensor<T> left, Tensor<T> right) {
    var (x, y) = (left.cast<float64>(), right.cast<float64>());
    return (x.eq(y) & (1 / x).eq(1 / y) | x.isNan() & y.isNan()).all();
}
static <T> boolean agrees((Tensor<E>, Tensor<E>) -> Tensor<T> f, Tensor<E> a, Tensor<E> b) {
    var whole = f(a, b);
    boolean all = true;
    for (int64 next = 0; next < a.shapeAt(0); next += 29) {
        int64 i = Math.min(next, a.shapeAt(0) - 29);
        all = all && same(whole[i:i + 29], f(a[i:i + 29], b[i:i + 29]));
    }
    return all;
}
"""
# `a` is a stack of matrices, and `b` one of their rows.
EXPRESSIONS = [
    "(a * b[:, null, :]).sum(axis: -1)",
    "a.swapAxes(1, 2) + a[:, 0, :, null]",
    "a[:, ::-1, 1:] * b[:, null, :1] + Tensor.arange(a.shapeAt(1))[:, null].cast<E>()",
    "a[::-1][::-1, null, :, :] - a[:, :2, null, :]",
    "a.pad([0, 0, 1, 2, 0, 0]) * b[:, :1].pad([0, 0, 1, 0]).sum(axis: 1)[:, null, null]",
    "b.pad([1, 0, 0, 0])[1:] + b.pad([0, 0, 1, 0])[:, :-1]",
    "a.roll(1, 1) - a.roll(-1, 2)",
    "a.takeAlongAxis(a.argmax(axis: 1, keepdims: true), 1)",
    "numbers([16, 3], 1).take(b.argmax(axis: 1), 0)",
    "a.sum(axis: 1)",
    "a.mean(axis: 1) + (a - b[:, null, :]).max(axis: 1)",
    "a.softmax(-1).prod(axis: 1)",
    "(a > 0).any(axis: 1)",
    "a.swapAxes(1, 2) @ a",
    "a @ a.swapAxes(1, 2) * 2 + b[:, :1, null]",
    "b @ numbers([b.shapeAt(1), 3], 5)",
    "Grad((Tensor<E> x) -> (x.swapAxes(1, 2) @ a).relu().sum())(a).grads",
]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")


@pytest.mark.parametrize(
    ("element", "shape", "flags"),
    [
        ("float32", [7001, 3, 3], ()),
        ("float64", [2051, 2, 4], ()),
        ("float32", [1031, 8, 8], ()),
        ("bfloat16", [1031, 5, 2], ()),
        ("float32", [1031, 6, 16], ()),
        pytest.param("float64", [2051, 3, 5], ("--cpu=haswell",), marks=on_x86),
        pytest.param("float32", [2051, 4, 3], ("--cpu=x86-64",), marks=on_x86),
    ],
)
def test_items_agree(run_source, element, shape, flags):
    lines = [f"var a = numbers({shape}, 1);", f"var b = numbers({shape[::2]}, 2);"]
    for expression in EXPRESSIONS:
        function = f"Jit((Tensor<E> a, Tensor<E> b) -> {expression})"
        lines.append(f"System.stdout.println(agrees({function}, a, b));")
    # Each column of this one lies in order.
    function = "Jit((Tensor<E> a, Tensor<E> b) -> b - b.max(axis: 1, keepdims: true))"
    lines.append(f"assert agrees({function}, a, b.transpose().copy().transpose());")
    # A total has the order of the logical shape, whether or not the axes merge.
    lines.append("var finite = a.clip(-3, 3).copy();")
    for axes in ("", "axis: [0, 1]"):
        function = f"Jit((Tensor<E> x) -> (x * x[:, :1]).sum({axes}))"
        lines.append(f"System.stdout.println({function}(finite));")
        lines.append(f"System.stdout.println((finite * finite[:, :1]).sum({axes}));")
    source = (PRELUDE + "\n".join(lines)).replace("<E>", f"<{element}>")
    done = run_source(source, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    *verdicts, total, plain_total, columns, plain_columns = done.stdout.splitlines()
    assert dict(zip(EXPRESSIONS, verdicts, strict=True)) == dict.fromkeys(EXPRESSIONS, "true")
    assert (total, columns) == (plain_total, plain_columns)
