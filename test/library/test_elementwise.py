"""The elementwise functions beyond those of test/oracle, on ordinary and on special values."""

import numpy as np
import oblea
import pytest
from scipy import special

from library.cases import case, check, each_of

ANY, UNIT, POSITIVE = (-3, 3), (-0.7, 0.7), (1.5, 12)
# The reference, and where the function is smooth. `Math` has each of these too.
UNARY = {
    **{name: (getattr(np, name), ANY) for name in ["atan", "sinh", "cosh", "asinh", "square"]},
    **{name: (getattr(np, name), ANY) for name in ["trunc", "sign", "signbit"]},
    **{name: (getattr(np, name), UNIT) for name in ["asin", "acos", "atanh"]},
    **{name: (getattr(np, name), POSITIVE) for name in ["log2", "log10", "acosh", "reciprocal"]},
    "isInf": (np.isinf, ANY),
    "erfc": (special.erfc, ANY),
    "erfinv": (lambda x: np.copysign(special.erfinv(x), x), UNIT),
    "lgamma": (lambda x: np.where(np.isinf(x), np.inf, special.gammaln(x)), (-4, 12)),
    "digamma": (special.digamma, (-4, 12)),
}
BINARY = {
    **{
        name: getattr(np, name) for name in ["atan2", "hypot", "copysign", "remainder", "logaddexp"]
    },
    "floorDivide": np.floor_divide,
}
SPECIAL = np.array([0.0, -0.0, 1, -1, 0.1, -2.5, 7, 1e-300, -1e300, np.inf, -np.inf, np.nan])
WHOLE = np.array([0, 1, -1, 7, -7, 100, -128, 127], np.int8)
COUNTS = np.array([[0], [1], [7], [8], [100], [-1]], np.int8)
DIVISORS = np.array([[1], [3], [-3], [127], [-128]], np.int8)


def within(low, high):
    return lambda rng: rng.uniform(low, high, 19)


CASES = [
    *(
        case(f"a.{name}()", reference, within(*domain), twice=name not in ("signbit", "isInf"))
        for name, (reference, domain) in UNARY.items()
    ),
    *(case(f"a.{name}(b)", f, (3, 1), (5,), twice=True) for name, f in BINARY.items()),
    *(case(f"Math.{name}(a[0], a[1])", lambda a, f=f: f(*a), (2,)) for name, f in BINARY.items()),
    case(
        "Math.sign(a[0]) + Math.trunc(a[0]) + Math.square(a[0]) + "
        "Math.reciprocal(a[0]) + Math.lgamma(a[0])",
        lambda a: np.sign(a[0]) + np.trunc(a[0]) + a[0] ** 2 + 1 / a[0] + special.gammaln(a[0]),
        (1,),
    ),
    case("a.gelu(exact: true)", lambda a: a * special.ndtr(a), (19,), twice=True),
    case(
        "a.gelu(true)", lambda a: np.array([0, 0, 40, np.inf]), np.array([-np.inf, -50, 40, np.inf])
    ),
    case("a.nextafter(b)", np.nextafter, (3, 1), (5,), tolerance=0),
    *(
        case("a.nextafter(b)", np.nextafter, x[:, None], x, tolerance=0)
        for x in (SPECIAL, SPECIAL.clip(-6e4, 6e4).astype(np.float16))
    ),
    case("a.remainder(b)", np.remainder, WHOLE, DIVISORS),
    case("a.floorDivide(b)", np.floor_divide, WHOLE, DIVISORS),
    case("[a.sign(), a.trunc(), a.square()]", lambda a: [np.sign(a), a, np.square(a)], WHOLE),
    case("a.sign()", np.sign, WHOLE.view(np.uint8)),
    *(case("a.bitwiseInvert()", np.invert, x) for x in (WHOLE, WHOLE.view(np.uint8))),
    case("a.bitwiseLeftShift(b)", np.left_shift, WHOLE, COUNTS),
    case("a.bitwiseRightShift(b)", np.right_shift, WHOLE, COUNTS),
    case("a.bitwiseRightShift(b)", np.right_shift, WHOLE.view(np.uint8), COUNTS.view(np.uint8)),
    case(
        "Math.floorDivide(a[4], b[1, 0]) * 10 + Math.remainder(a[4], b[1, 0]) + Math.sign(a[4])",
        lambda *_: -29,
        WHOLE.astype(np.int64),
        DIVISORS.astype(np.int64),
    ),
]
MATH = {*UNARY, *BINARY}


@each_of(CASES)
def test_case(case):
    check(case)


@pytest.mark.parametrize("name", sorted(MATH))
def test_special_values_in_tensors_and_scalars(name):
    reference, arity = (UNARY[name][0], 1) if name in UNARY else (BINARY[name], 2)
    a, b = (x.ravel().copy() for x in np.broadcast_arrays(SPECIAL[:, None], SPECIAL))
    scalar = f"Math.{name}({', '.join(['a[i]', 'b[i]'][:arity])})"
    module = oblea.compile(f"""
        static Tensor<float64> whole(Tensor<float64> a, Tensor<float64> b) {{
            return Tensor.{name}({", ".join("ab"[:arity])}).cast<float64>();
        }}
        static Tensor<float64> each(Tensor<float64> a, Tensor<float64> b) {{
            var y = a.zerosLike();
            for (int64 i = 0; i < a.size(); i++)
                y[i] = {scalar}{" ? 1 : 0" * (name in ("signbit", "isInf"))};
            return y;
        }}""")
    with np.errstate(all="ignore"):
        wanted = reference(*(a, b)[:arity]).astype(np.float64)
    found = module.whole(a, b)
    np.testing.assert_allclose(found, wanted, rtol=1e-14)
    np.testing.assert_array_equal(module.each(a, b), found)
    for result in (found, module.each(a, b)):
        assert (np.signbit(result) == np.signbit(wanted))[wanted == 0].all()
