"""A case is an expression and its NumPy counterpart. `check` tries it in every way it can run."""

import re
import zlib
from dataclasses import dataclass

import numpy as np
import oblea
import pytest

# `parts` gives any result as a list of float64 tensors, so that one signature serves.
PRELUDE = """
static <E> Tensor<float64>[] parts(Tensor<E> t) { return [t.cast<float64>()]; }
static Tensor<float64>[] parts(float64 x) { return [Tensor.full([], x)]; }
static Tensor<float64>[] parts(boolean x) { return parts(x ? 1.0 : 0.0); }
static Tensor<float64>[] parts(int64[] x) { return parts(Tensor.of(x)); }
static <E extends Float> Tensor<float64>[] parts(Complex<E> z) { return parts([z.re, z.im]); }
static <E> Tensor<float64>[] parts(Tensor<E>[] all) {
    Tensor<float64>[] wide = heap Tensor<float64>[all.count()];
    for (int64 i = 0; i < all.count(); i++) wide[i] = all[i].cast<float64>();
    return wide;
}
static <A, B> Tensor<float64>[] parts((Tensor<A>, Tensor<B>) pair) {
    var (a, b) = pair;
    return [a.cast<float64>(), b.cast<float64>()];
}
static float64 weighted(Tensor<float64>[] all, Tensor<float64>[] weights) {
    float64 total = 0;
    for (int64 i = 0; i < all.count(); i++) total += (all[i] * weights[i]).sum();
    return total;
}
"""
STEP = 1e-6
NAMES = "abcd"


@dataclass(frozen=True)
class Case:
    """The inputs are a, b, c and d. A tuple is the shape of random floats, and a function makes
    floats from a generator. Those are differentiated. An array is taken as it is."""

    expression: str
    reference: object
    inputs: tuple
    # Statements before the expression.
    before: str = ""
    tolerance: float = 1e-11
    smooth: bool = True
    twice: bool = False
    plans: bool = True

    def __str__(self):
        return self.expression

    def varied(self):
        return [
            i for i, x in enumerate(self.inputs) if self.smooth and not isinstance(x, np.ndarray)
        ]

    def make_inputs(self):
        rng = np.random.default_rng(zlib.crc32(self.expression.encode()))
        return rng, [
            rng.normal(size=each)
            if isinstance(each, tuple)
            else each(rng)
            if callable(each)
            else each
            for each in self.inputs
        ]

    def wanted(self, *inputs):
        with np.errstate(all="ignore"):
            result = self.reference(*inputs)
        listed = result if isinstance(result, tuple | list) else [result]
        split = [(x.real, x.imag) if np.iscomplexobj(x) else (x,) for x in listed]
        return [np.asarray(part, np.float64) for each in split for part in each]


def case(expression, reference, *inputs, **options):
    return Case(expression, reference, inputs, **options)


def each_of(cases):
    return pytest.mark.parametrize("case", cases, ids=str)


def names_in(cases):
    return {
        name for each in cases for name in re.findall(r"\w+(?=[(<])", each.before + each.expression)
    }


def type_of(array):
    return f"Tensor<{'boolean' if array.dtype == bool else array.dtype.name}>"


def signature(inputs):
    return ", ".join(f"{type_of(x)} {name}" for x, name in zip(inputs, NAMES, strict=False))


def source(case, inputs, varied):
    declared, names = signature(inputs), ", ".join(NAMES[: len(inputs)])
    text = f"""{PRELUDE}
static Tensor<float64>[] f({declared}) {{ {case.before} return parts({case.expression}); }}
static Tensor<float64>[] planned({declared}) {{ return Jit(f)({names}); }}
"""
    if not varied:
        return text
    chosen = ", ".join(
        f"x[{varied.index(i)}]" if i in varied else NAMES[i] for i in range(len(inputs))
    )
    many = "Tensor<float64>[]"
    given = f"{many} x, {many} w, {many} v, {declared}"
    text += f"""
static float64 total({given}) {{ return weighted(f({chosen}), w); }}
static {many} gradient({given}) {{ return Grad(total)(x, w, v, {names}).grads; }}
static float64 tangent({given}) {{ return Jvp(total)(x, w, v, {names}, v).grads; }}
"""
    if case.twice:
        text += f"""
static {many} curvature({given}) {{ return Jvp(gradient)(x, w, v, {names}, v).grads; }}"""
    if 0 in varied:
        axes = ", ".join(["0", *["null"] * (len(inputs) - 1)])
        text += f"""
static Tensor<float64> first({declared}) {{ return f({names})[0]; }}
static Tensor<float64> batched({declared}) {{ return Vmap(first, {axes})({names}); }}"""
    return text


def assert_close(found, wanted, tolerance):
    assert [x.shape for x in found] == [x.shape for x in wanted]
    for mine, true in zip(found, wanted, strict=True):
        size = np.abs(true[np.isfinite(true)]).max(initial=0)
        np.testing.assert_allclose(mine, true, rtol=tolerance, atol=tolerance * min(size, 1e3))


def dot(first, second):
    return sum(np.sum(x * y) for x, y in zip(first, second, strict=True))


def check_derivatives(module, case, rng, inputs, varied):
    x = [inputs[i] for i in varied]
    w = [rng.normal(size=part.shape) for part in case.wanted(*inputs)]
    v = [rng.normal(size=each.shape) for each in x]

    def moved(by):
        return [np.asarray(each + by * along) for each, along in zip(x, v, strict=True)]

    def total(by):
        changed = dict(zip(varied, moved(by), strict=True))
        return dot(case.wanted(*(changed.get(i, each) for i, each in enumerate(inputs))), w)

    slope = pytest.approx((total(STEP) - total(-STEP)) / (2 * STEP), rel=1e-5, abs=1e-7)
    assert dot(module.gradient(x, w, v, *inputs), v) == slope
    assert module.tangent(x, w, v, *inputs) == slope
    if case.twice:
        ahead, behind = (module.gradient(moved(by), w, v, *inputs) for by in (STEP, -STEP))
        change = [(p - q) / (2 * STEP) for p, q in zip(ahead, behind, strict=True)]
        assert_close(module.curvature(x, w, v, *inputs), change, 1e-4)


def check(case):
    rng, inputs = case.make_inputs()
    varied = case.varied()
    module = oblea.compile(source(case, inputs, varied))
    eager = module.f(*inputs)
    assert_close(eager, case.wanted(*inputs), case.tolerance)
    if case.plans:
        for mine, other in zip(eager, module.planned(*inputs), strict=True):
            np.testing.assert_array_equal(mine, other)
    if varied:
        check_derivatives(module, case, rng, inputs, varied)
    if 0 in varied:
        other = np.asarray(inputs[0] * 0.75)
        both = module.batched(np.stack([inputs[0], other]), *inputs[1:])
        assert_close([both], [np.stack([eager[0], module.f(other, *inputs[1:])[0]])], 1e-12)


def check_refused(statement, code, words):
    """The statement stands on line 3, after a vector `v` and a 2 x 3 matrix `m`."""
    module = oblea.compile(
        "var v = Tensor.of([3.0, 1, 2]);\n"
        f"var m = Tensor.of([[1.0, 2, 3], [4, 5, 6]]);\n{statement};\n"
    )
    with pytest.raises(oblea.RunError) as raised:
        oblea.run(module)
    assert (raised.value.code, raised.value.line) == (f"CAJETA_ERROR_{code}", 3)
    assert words in str(raised.value)
