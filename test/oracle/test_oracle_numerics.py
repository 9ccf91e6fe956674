"""The promises about sums, NaN, empty tensors, and gradients at awkward points."""

import numpy as np
import pytest

from oracle import references
from oracle.elements import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FLOATS
from oracle.operands import scalar, seeded, tensor
from oracle.program import Want

INF, NAN = np.inf, np.nan
full_floats = pytest.mark.parametrize("element", [FLOAT32, FLOAT64], ids=lambda each: each.name)
PROMISED_ULPS = 1e-5 / FLOAT32.epsilon


def test_long_sums_of_ones_are_exact(program):
    n = 2**25
    program.add(
        # An eager `ones` is stored, so that the sums cannot be folded.
        "var t = Tensor.ones<float32>([n]); show(t.sum()); show(t.mean()); show(t.dot(t)); "
        "show(t.sumAxis(0)); show(t.cumsum(0).get1(n - 1)); show(t.matmul(t)); "
        "show(t.expandDims(1).broadcastTo([n, 2]).sumAxis(0));",
        *(Want(FLOAT32, value, "scalar") for value in (n, 1, n)),
        Want(FLOAT32, n),
        Want(FLOAT32, n, "scalar"),
        Want(FLOAT32, n),
        Want(FLOAT32, [n, n]),
        n=n,
    )
    program.check()


def test_sums_are_blocked_along_every_axis(program):
    # Adding 0.1 to a running float32 sum is off by 1e-5 after a few thousand terms.
    n, tenth = 1_000_003, FLOAT32.round(0.1)
    for shape, axis in [((n,), 0), ((n, 3), 0), ((3, n), 1), ((2, n, 2), 1), ((n // 8, 40), 0)]:
        kept = np.delete(shape, axis)
        program.add(
            "var t = Tensor.full(shape, 0.1f); show(t.sum()); show(t.transpose().sum()); "
            "show(t.sumAxis(axis)); show(t.meanAxis(axis)); "
            "show(t.transpose().sumAxis(-1 - axis).transpose());",
            *[Want(FLOAT32, tenth * np.prod(shape), "scalar", PROMISED_ULPS)] * 2,
            *(
                Want(FLOAT32, np.full(kept, tenth * count), ulps=PROMISED_ULPS)
                for count in (shape[axis], 1, shape[axis])
            ),
            shape=shape,
            axis=axis,
        )
    a = seeded(FLOAT32, (n,), 1)
    program.expect("a.sum()", Want(FLOAT32, a.value.sum(), "scalar", 1, abs(a.value).sum()), a=a)
    program.check()


def test_gradients_are_summed_as_carefully(program):
    n, tenth = 1_000_003, FLOAT32.round(0.1)
    for body in ["x", f"x.take(Tensor.zeros<int64>([{n}]))"]:
        program.expect(
            f"Grad((Tensor<float32> x, Tensor<float32> w) -> Tensor.sum({body} * w))"
            f"(Tensor.ones([1]), Tensor.full([{n}], 0.1f)).grads",
            Want(FLOAT32, [n * tenth], ulps=PROMISED_ULPS),
        )
    program.check()


@pytest.mark.parametrize("element", [FLOAT16, BFLOAT16], ids=lambda each: each.name)
def test_half_types_accumulate_in_float32(program, element):
    n = 2**15
    program.add(
        f"var t = Tensor.ones<{element.name}>([{n}]); show(t.sum()); show(t.dot(t)); "
        "show((t * 100).mean()); show(t.sumAxis(0)); show(t.matmul(t)); "
        f"show(t.cumsum(0).index(0, -1)); "
        f"show(Grad(({element.name} x) -> Tensor.sum(t * x))(1).grads);",
        *(Want(element, value, "scalar") for value in (n, n, 100)),
        *[Want(element, n)] * 3,
        Want(element, n, "scalar"),
    )
    program.check()


@full_floats
def test_variance_does_not_cancel(program, rng, element):
    offset = 2.0 ** (element.digits - 6)
    outlier = np.concatenate([[1000.0], rng.normal(size=8192)])
    for values in [
        offset + rng.normal(size=8193),
        offset + np.arange(3),
        outlier,
        np.full(33, 0.1),
    ]:
        a = tensor(element, values)
        # The difference is exact, and leaves the reference nothing to cancel.
        variance = references.variance(a.value.astype(np.longdouble) - a.value[-1])
        program.add(
            "show(a.variance()); show(a.std()); show(Tensor.stack([a, a], 1).varianceAxis(0)); "
            "show(Tensor.stack([a, a], 0).varianceAxis(1));",
            Want(element, variance, "scalar", PROMISED_ULPS),
            Want(element, np.sqrt(variance), "scalar", PROMISED_ULPS),
            *[Want(element, [variance] * 2, ulps=PROMISED_ULPS)] * 2,
            a=a,
        )
    program.check()


@pytest.mark.parametrize("element", FLOATS, ids=lambda each: each.name)
def test_std_and_norm_keep_their_range(program, element):
    sizes = [element.smallest * 64, element.smallest_normal, element.largest / 8]
    sizes += [np.sqrt(element.smallest), np.sqrt(element.largest) * 2]
    rows = [np.array([3.0, -4.0, 1.0, 2.0]) * size for size in sizes]
    rows += [np.array(signs) * element.largest for signs in ([1, 1], [1, -1], [1, 1, -1, 0.5])]
    for row in rows:
        a = tensor(element, row)
        exact = a.value.astype(np.longdouble)
        std, norm = np.sqrt(references.variance(exact)), references.norm(exact)
        wants = [Want(element, value, "scalar", 4) for value in (std, norm)]
        program.add("show(a.std()); show(a.norm());", *wants, a=a)
    for row in rows[1 : len(sizes)]:
        a = tensor(element, row)
        exact = a.value.astype(np.longdouble)
        slopes = {
            "norm": exact / references.norm(exact),
            "std": (exact - exact.mean()) / np.sqrt(references.variance(exact)) / exact.size,
        }
        for name, slope in slopes.items():
            call = f"Grad((Tensor<{element.name}> t) -> t.{name}())(a).grads"
            program.expect(call, Want(element, slope, ulps=8), a=a)
    program.check()


@pytest.mark.parametrize("element", FLOATS, ids=lambda each: each.name)
def test_the_softmax_family_does_not_overflow(program, element):
    big = element.largest
    a = tensor(element, [[big, big], [-big, -big], [big, 0], [1000, 999], [-1000, -INF]])
    for name, reference in [
        ("softmax", references.softmax),
        ("logSoftmax", references.log_softmax),
        ("logSumExp", references.log_sum_exp),
    ]:
        program.expect(f"a.{name}(1)", Want(element, reference(a.value, 1), ulps=4), a=a)
    call = f"Grad((Tensor<{element.name}> t) -> t.logSumExp(1).sum())(a).grads"
    program.expect(call, Want(element, references.softmax(a.value, 1), ulps=4), a=a)
    program.check()


def test_nan_propagates_from_every_position(program):
    # Row i has its NaN at position i.
    for element, n in [(FLOAT32, 67), (FLOAT64, 35), (FLOAT16, 35)]:
        a = tensor(element, np.where(np.eye(n), NAN, np.arange(n) % 5))
        for name in ("min", "max"):
            program.add(
                f"show(a.{name}Axis(0)); show(a.{name}Axis(1)); var r = a.index(0, 0).zerosLike(); "
                f"for (int64 i = 0; i < r.size(); i++) r.set1(i, a.index(0, i).{name}()); show(r);",
                *[Want(element, np.full(n, NAN))] * 3,
                a=a,
            )
    for position in [0, 8191, 8192, 150_000, 300_006]:
        program.add(
            "var t = Tensor.ones([300007]); t.set1(i, Math.NAN); show(t.min()); show(t.max());",
            *[Want(FLOAT32, NAN, "scalar")] * 2,
            i=position,
        )
    program.check()


@pytest.mark.parametrize(
    "call",
    ["min()", "max()", "argmin()", "argmax()"]
    + ["minAxis(1)", "maxAxis(-1)", "argminAxis(1)", "argmaxAxis(1, true)"],
)
def test_extremes_of_nothing_are_errors(run_source, call):
    process = run_source(f"var t = Tensor.zeros<float32>([3, 0]);\nvar r = t.{call};\n")
    assert process.returncode == 1
    assert process.stderr.startswith("main.oblea:2:")
    assert "CAJETA_ERROR_SHAPE" in process.stderr


# A body in the tensor x, a point, the gradient of the body's sum there, and where given, the
# gradient of the sum of that gradient.
ZERO_STAYS_ZERO = [
    ("Tensor.where(x > 0, x.sqrt(), 0)", [-1, 0, 4], [0, 0, 0.25], [0, 0, -1 / 32]),
    ("Tensor.where(x > 0, x * x.log(), 0)", [-1, 0, 1], [0, 0, 1], [0, 0, 1]),
    ("Tensor.where(x.ne(0), 1 / x, 0)", [0, 2], [0, -0.25], [0, 0.25]),
    ("Tensor.where(x > 0, x.pow(1.5), x)", [-1, 0, 4], [1, 1, 3], [0, 0, 0.375]),
    ("Tensor.where(x < 1, x.exp(), x)", [0, 1000, INF], [1, 1, 1], [1, 0, 0]),
    ("Tensor.where(x.isNan(), 0, x * x)", [NAN, 3], [0, 6], [0, 2]),
    ("Tensor.where(x > -1, x.log1p(), 0)", [-2, -1, 1], [0, 0, 0.5], [0, 0, -0.25]),
    ("Tensor.where(x > 0, x.rsqrt(), 0)", [-1, 0, 1], [0, 0, -0.5], [0, 0, 0.75]),
    ("x.sqrt() * 0", [0, 1], [0, 0], [0, 0]),
    ("x.sqrt() * Tensor.of([(E) 0, 1])", [0, 1], [0, 0.5], [0, -0.25]),
    ("x.log().slice(0, 1, 2)", [0, 2, -1], [0, 0.5, 0], [0, -0.25, 0]),
    ("x.log().slice(0, 2, -9, -2)", [1, 0, 2, -1], [1, 0, 0.5, 0], [-1, 0, -0.25, 0]),
    ("x.tan().index(0, 0) * 0", [1, NAN, INF, -INF], [0] * 4, [0] * 4),
    ("x.sqrt().take(Tensor.of([1]))", [0, 1, NAN], [0, 0.5, 0], [0, -0.25, 0]),
    ("x.log().maxAxis(0)", [0, 2], [0, 0.5], [0, -0.25]),
    ("x.log().relu()", [0, 2], [0, 0.5], [0, -0.25]),
    ("x.sqrt().clip(1, 3)", [0, 4, INF], [0, 0.25, 0], [0, -1 / 32, 0]),
    ("x.reshape([2, 2]).prodAxis(1).index(0, 0)", [2, 3, INF, NAN], [3, 2, 0, 0], [1, 1, 0, 0]),
    ("x.reshape([2, 2]).varianceAxis(1).index(0, 0)", [1, 3, INF, 0], [-1, 1, 0, 0], [0] * 4),
    ("x.reshape([2, 2]).logSumExp(1).index(0, 0)", [1, 1, -INF, -INF], [0.5, 0.5, 0, 0], [0] * 4),
    ("x.reshape([2, 2]).softmax().index(0, 0)", [1, 1, -INF, -INF], [0] * 4, [0] * 4),
    ("x.logSoftmax().index(0, 0)", [0, 0, -INF], [0.5, -0.5, 0], [0, 0, 0]),
    ("Tensor.full([], x.get1(0) > 0 ? Math.sqrt(x.get1(0)) : 0)", [-1], [0], [0]),
    ("x.detach() * x", [3, 0], [3, 0], [0, 0]),
    ("x.sqrt().detach() + x.log().floor()", [0, 4], [0, 0], [0, 0]),
    *(
        (f"x.{name}().index(0, 0) * 0", [1, NAN, INF, -INF], [0] * 4, [0] * 4)
        for name in ["sin", "cos", "tanh", "erf", "expm1", "abs", "sigmoid", "softplus", "gelu"]
    ),
]

# The gradient that reaches an inner operation is zero, and still varies.
CURVATURE_AT_ZERO = [
    ("x * x", [0], [0], [2]),
    ("x.sin() * x.sin()", [0], [0], [2]),
    ("x.cos()", [0], [0], [-1]),
    ("x.tan() * x", [0], [0], [2]),
    ("x.expm1().pow(2)", [0], [0], [2]),
    ("x.log() * x.log()", [1], [0], [2]),
    ("(x * x).exp()", [0], [0], [2]),
    ("x / (1 + x) * x", [0], [0], [2]),
    ("x.tanh() * x", [0], [0], [2]),
    ("(x - x.mean()).pow(2) * x.cumsum(0)", [1, 1], [0, 0], [0, 0]),
    ("x.softplus()", [0, -1000, 1000, -INF, INF], [0.5, 0, 1, 0, 1], [0.25, 0, 0, 0, 0]),
    ("x.sigmoid()", [0, -1000, 1000, -INF, INF], [0.25, 0, 0, 0, 0], [0] * 5),
    ("x.silu()", [0, -1000, 1000, -INF, INF], [0.5, 0, 1, 0, 1], [0.5, 0, 0, 0, 0]),
    ("x.gelu()", [0, -1e30, 1e30, -INF, INF], [0.5, 0, 1, 0, 1], [(2 / np.pi) ** 0.5, 0, 0, 0, 0]),
    ("x.tanh()", [0, -1000, INF], [1, 0, 0], [0, 0, 0]),
    ("x.erf()", [1e30, -INF], [0, 0], [0, 0]),
]

TIES_AND_ZEROS = [
    ("Tensor.full([], x.max())", [2, 1, 2, 2, 2], [0.25, 0, 0.25, 0.25, 0.25], [0] * 5),
    ("Tensor.full([], x.min())", [0.0, 1, -0.0], [0.5, 0, 0.5], [0] * 3),
    ("Tensor.full([], x.max())", [INF, 1, INF], [0.5, 0, 0.5], [0] * 3),
    ("x.reshape([2, 2]).maxAxis(1)", [1, 1, 1, 2], [0.5, 0.5, 0, 1], [0] * 4),
    ("x.reshape([2, 2]).minAxis(0)", [1, 1, 1, 2], [0.5, 1, 0.5, 0], [0] * 4),
    ("x.maximum(1)", [0, 1, 2], [0, 0.5, 1], [0] * 3),
    ("Tensor.minimum(1, x)", [0, 1, 2], [1, 0.5, 0], [0] * 3),
    ("x.maximum(x)", [1, INF], [1, 1], [0, 0]),
    ("x.minimum(x * x)", [1], [1.5], [1]),
    ("Tensor.full([], Math.max(x.get1(0), x.get1(1)))", [1, 1], [0.5, 0.5], [0, 0]),
    ("x.relu()", [-1, -0.0, 0, 1], [0, 0, 0, 1], [0] * 4),
    ("x.abs()", [-1, -0.0, 0, 1], [-1, 0, 0, 1], [0] * 4),
    ("Tensor.full([], Math.abs(x.get1(0)))", [0], [0], [0]),
    ("Tensor.full([], x.norm())", [0, 0, 0], [0, 0, 0], [0, 0, 0]),
    ("Tensor.full([], x.std())", [0.1] * 7, [0] * 7, [0] * 7),
    ("Tensor.full([], x.std())", [5], [0], [0]),
    ("Tensor.full([], x.prod())", [2, 0, 3], [0, 6, 0], [3, 5, 2]),
    ("Tensor.full([], x.prod())", [0, 5, 0], [0, 0, 0], [5, 0, 5]),
    ("Tensor.full([], x.prod())", [0, 0, 0, 4, 1], [0] * 5, [0] * 5),
    ("x.reshape([2, 2]).prodAxis(0)", [0, 0, 3, 0], [3, 0, 0, 0], [1] * 4),
    ("x.pow(0)", [0, 2], [0, 0], [0, 0]),
    ("x.pow(1)", [0, -2], [1, 1], [0, 0]),
    ("x.pow(2)", [0, -2], [0, -4], [2, 2]),
    ("x.pow(3)", [0, -2], [0, 12], [0, -12]),
    ("x.pow(0.5)", [0, 1], [INF, 0.5], [-INF, -0.25]),
    ("Tensor.pow(0, x)", [0.5, 2], [0, 0], [0, 0]),
    ("x.index(0, 0).pow(x.index(0, 1))", [0, 2], [0, 0], [2, 0]),
    ("x.index(0, 0).pow(x.index(0, 1))", [2, 0], [0, np.log(2)], [0.5, 0.5 + np.log(2) ** 2]),
]


@full_floats
@pytest.mark.parametrize(
    "table",
    [ZERO_STAYS_ZERO, CURVATURE_AT_ZERO, TIES_AND_ZEROS],
    ids=["zero_stays_zero", "curvature_at_zero", "ties_and_zeros"],
)
def test_gradient_at_an_awkward_point(program, table, element):
    parameter = f"(Tensor<{element.name}> x)"
    for body, point, *derivatives in table:
        first = f"Grad({parameter} -> Tensor.sum({body.replace('(E)', f'({element.name})')}))"
        program.add(
            f"var first = {first}; show(first(at).grads); "
            f"show(Grad({parameter} -> first(x).grads.sum())(at).grads);",
            *(Want(element, values, ulps=4, signed_zeros=False) for values in derivatives),
            at=tensor(element, point),
        )
    program.check()


@full_floats
def test_smooth_functions_keep_their_slopes_in_the_tails(program, element):
    x = tensor(element, [-40, -20, -9, -5, 5, 9, 20, 40])
    exact = x.value.astype(np.longdouble)
    bell = references.sigmoid(exact) * references.sigmoid(-exact)
    # Slopes that come from the output are good to an ulp of that output; the others, of their own.
    for name, slope, scale in [
        ("softplus", references.sigmoid(exact), 0),
        ("sigmoid", bell, references.sigmoid(exact)),
        ("tanh", 1 / np.cosh(exact) ** 2, 1),
        ("expm1", np.exp(exact), 0),
    ]:
        call = f"Grad((Tensor<{element.name}> t) -> t.{name}().sum())(x).grads"
        program.expect(call, Want(element, slope, ulps=4, scale=scale), x=x)
    program.check()


@full_floats
def test_a_quotient_has_finite_slopes_near_the_ends_of_the_range(program, element):
    name = element.name
    for size in (element.smallest_normal * 4, element.largest / 8):
        a, b = scalar(element, size * 2), scalar(element, size)
        program.add(
            f"var r = GradAll(({name} x, {name} y) -> x / y)(a, b); for (var g : r.grads) show(g);",
            *(Want(element, slope / b.value, "scalar", 4) for slope in (1, -2)),
            a=a,
            b=b,
        )
    program.check()
