"""Gradients and Hessian-vector products, against central differences of NumPy in float64."""

import functools
import re
from dataclasses import dataclass

import numpy as np

from oracle import references
from oracle.elements import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from oracle.operands import LAYOUTS, scalar, tensor
from oracle.program import Want, in_groups
from oracle.shapes import pick
from oracle.test_oracle_elementwise import MAPS, MATH
from oracle.test_oracle_reductions import ALONG_AN_AXIS, PRODUCTS, TOTALS
from oracle.test_oracle_structure import VIEWS

# The open interval in which a function is smooth, if that is not all numbers.
EVERYWHERE = (-np.inf, np.inf)
DOMAINS = dict.fromkeys(["log", "log1p", "sqrt", "rsqrt", "pow"], (0.25, np.inf))
DOMAINS["tan"] = (-1.3, 1.3)
STEP = 2.0**-12


@dataclass(frozen=True)
class Function:
    """An expression in the tensors a, b and c, of element type E, that gives a tensor."""

    expression: str
    reference: object
    shapes: tuple
    domain: tuple = EVERYWHERE
    # The types beside float64 that take another path through the library.
    narrower: tuple = ()


def of(expression, reference, *shapes, **options):
    return Function(expression, reference, shapes, **options)


def of_scalar(expression, reference, *shapes, **options):
    return of(f"Tensor.full([], {expression})", reference, *shapes, **options)


def narrower(name):
    if name in ("sigmoid", "gelu", "softmax", "sum", "mul", "std", "max"):
        return (FLOAT32, FLOAT16, BFLOAT16)
    return (FLOAT32,) if name in ("variance", "varianceAxis", "norm", "pow", "tanh") else ()


def of_map(name, op):
    shapes = [(2, 1, 3), (4, 1), (3,)] if op.arity > 1 else [(19,)]
    arguments = ", ".join("abc"[: op.arity])
    if op.last_is_scalar:
        shapes, arguments = [(9,), ()], "a, b.flatGet(0)"
    options = {"domain": DOMAINS.get(name, EVERYWHERE), "narrower": narrower(name)}
    return [of(f"Tensor.{name}({arguments})", op.reference, *shapes[: op.arity], **options)]


def of_total(name, op):
    return [
        of_scalar(f"a.{name}()", op.reference, (3, 5), narrower=narrower(name)),
        of_scalar(f"a.{name}()", op.reference, (1,) if name != "std" else (2,)),
    ]


def along(name, op):
    def function(shape, axis, keepdims, **options):
        named = {"axis": axis} | ({"keepdims": keepdims} if op.has_keepdims else {})
        arguments = ", ".join(str(value).lower() for value in named.values())
        return of(f"a.{name}({arguments})", lambda x: op.reference(x, **named), shape, **options)

    return [function((2, 9), -1, True, narrower=narrower(name)), function((2, 5, 3), 1, False)]


def of_view(name, reference, argument_lists):
    return [
        of(
            f"a.{name}({', '.join(map(str, arguments))})",
            lambda x, arguments=arguments: reference(x, *arguments),
            (2, 1, 3, 4),
        )
        for arguments in argument_lists[:2]
    ]


def taking(indices, axis, shape):
    at = np.array(indices)
    expression = f"a.take(Tensor.of({at.ravel().tolist()}, {list(at.shape)}), {axis})"
    return of(expression, lambda x: np.take(x, at, axis), shape, narrower=(FLOAT16,))


def assigned(a, b):
    result = a * a
    result[1:] = result[:-1] * b
    return result


def has_gradient(op):
    return FLOAT64 in op.elements and op.gives is None


def reduces_to_floats(op):
    return op.gives(FLOAT64) is FLOAT64


FUNCTIONS = {
    **{name: of_map(name, op) for name, op in MAPS.items() if has_gradient(op)},
    **{name: of_total(name, op) for name, op in TOTALS.items() if reduces_to_floats(op)},
    **{name: along(name, op) for name, op in ALONG_AN_AXIS.items() if reduces_to_floats(op)},
    **{name: of_view(name, *view) for name, view in VIEWS.items()},
    "where": [
        of("Tensor.where(a > 0, b, c)", lambda a, b, c: np.where(a > 0, b, c), (3, 4), (4,), ())
    ],
    "cast": [of("a.cast<float64>().exp().cast<E>()", np.exp, (9,), narrower=(FLOAT32, BFLOAT16))],
    "dot": [of_scalar("a.dot(b)", np.dot, (5,), (5,))],
    "vdot": [of_scalar("a.vdot(b)", np.vdot, (2, 3), (2, 3))],
    "sumTo": [of("a.sumTo(b)", lambda a, b: references.sum_to(a, b.shape), (2, 3, 4), (3, 1))],
    "matmul": [of("a.matmul(b)", np.matmul, *PRODUCTS[3], narrower=(FLOAT32, FLOAT16))]
    + [of("a.matmul(b)", np.matmul, *shapes) for shapes in PRODUCTS[:3] + PRODUCTS[4:13]],
    "concat": [
        of("Tensor.concat([a, b, a], 1)", lambda a, b: np.hstack([a, b, a]), (2, 3), (2, 1)),
        of("Tensor.concat([a, b, c], 0)", lambda *xs: np.concatenate(xs), (2,), (0,), (9,)),
    ],
    "stack": [of("Tensor.stack([a, b], -1)", lambda *xs: np.stack(xs, -1), (2, 3), (2, 3))],
    "pad": [of("a.pad([1, 0, 2, 3])", lambda a: np.pad(a, [(1, 0), (2, 3)]), (2, 3))],
    "take": [taking([2, 0, 2, -1], 0, (4, 3)), taking([[1, 1], [0, 1]], 1, (2, 3, 2))],
    "assign": [of("assigned(a, b)", assigned, (4, 3), (3,))],
    "get1": [of_scalar("a.get1(2) * a.get1(0)", lambda a: a[2] * a[0], (5,))],
    "get2": [of_scalar("a.get2(1, 2) * a.get2(1, 2)", lambda a: a[1, 2] ** 2, (2, 3))],
    "getAt": [of_scalar("a.getAt([1, 0, 1])", lambda a: a[1, 0, 1], (2, 3, 2))],
    "flatGet": [of_scalar("a.transpose().flatGet(3)", lambda a: a.T.flat[3], (2, 3))],
    "of": [
        of(
            "Tensor.of([a.get1(1), 2, a.sum(), a.get1(1)], [2, 2])",
            lambda a: np.array([[a[1], 2], [a.sum(), a[1]]]),
            (3,),
        )
    ],
    "full": [of("Tensor.full([2, 3], a.sum())", lambda a: np.full((2, 3), a.sum()), (3,))],
    "fullLike": [of("a.fullLike(b.sum())", lambda a, b: np.full_like(a, b), (2, 3), ())],
    "zerosLike": [of("a.zerosLike()", np.zeros_like, (3,))],
    "onesLike": [of("a.onesLike()", np.ones_like, (3,))],
    "linspace": [
        of("Tensor.linspace(a.get1(0), a.get1(1), 5)", lambda a: np.linspace(*a, 5), (2,))
    ],
}
FUNCTIONS["pow"] += [of("a.pow(3)", lambda a: a**3, (9,)), of("a.pow(-2)", lambda a: a**-2.0, (9,))]
FUNCTIONS["variance"] += [of_scalar("a.variance(ddof: 1)", lambda a: a.var(ddof=1), (9,))]
FUNCTIONS["std"] += [of_scalar("a.std(ddof: 2)", lambda a: a.std(ddof=2), (9,))]
for _name in ("sum", "mean", "prod", "min", "max", "std"):
    _reference = functools.partial(getattr(np, _name), axis=(2, 0))
    FUNCTIONS[_name] += [of(f"a.{_name}(axis: [2, 0])", _reference, (2, 3, 2))]
FUNCTIONS["cumsum"] += [of("a.cumsum(0)", lambda a: a.cumsum(0), (3, 0))]
# Differences cannot see a gradient that is stopped, so Numerics' tests have `detach`.
del FUNCTIONS["detach"]
# `Grad` rejects the remainder of floats.
del FUNCTIONS["rem"]

# The loss is not linear in y, so that the second derivative runs through every backward rule.
LOSS = """
static Tensor<E> function_ID(Tensor<E>[] xs) { NAMES return EXPRESSION; }

static E loss_ID(Tensor<E>[] xs, Tensor<E> w) {
    var y = function_ID(xs);
    return Tensor.sum(w * y * (y + 1));
}

static E along_ID(Tensor<E>[] xs, Tensor<E> w, Tensor<E>[] vs) {
    var gradients = Grad(loss_ID)(xs, w).grads;
    E total = 0;
    for (int64 i = 0; i < vs.count(); i++) total += gradients[i].vdot(vs[i]);
    return total;
}
"""

ASSIGNED = """
static <E> Tensor<E> assigned(Tensor<E> a, Tensor<E> b) {
    var result = a * a;
    result.slice(0, 1, 4).assign(result.slice(0, 0, 3) * b);
    return result;
}
"""


def smooth_points(rng, count, domain):
    """Distinct values, apart from each other and from the multiples of 1/2, where kinks lie."""
    grid = (np.arange(-32, 32) + 0.5) / 16 if count <= 64 else (np.arange(-256, 256) + 0.5) / 128
    return rng.choice(grid[(domain[0] < grid) & (grid < domain[1])], count, replace=False)


def split(flat, shapes):
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    return [part.reshape(s) for part, s in zip(np.split(flat, ends), shapes, strict=False)]


def difference(function, direction):
    """The central difference of fourth order."""

    def derivative(x):
        near, far = (
            function(x + k * direction) - function(x - k * direction) for k in (STEP, 2 * STEP)
        )
        return (8 * near - far) / (12 * STEP)

    return derivative


def gradient(function, x):
    return np.array([difference(function, unit)(x) for unit in np.eye(x.size)], float)


def close_to(element, values, scale, form="tensor"):
    """Within the differences' own error for float64, and a few roundings for the other types."""
    tolerance = 2e-7 if element is FLOAT64 else 16 * element.epsilon
    ulps = tolerance / element.working.epsilon
    return Want(element, values, form, ulps, max(scale, 1), signed_zeros=False)


def expect_derivatives(program, rng, function, element):
    shapes, names = function.shapes, "abc"[: len(function.shapes)]
    x = smooth_points(rng, sum(np.prod(shape, dtype=int) for shape in shapes), function.domain)
    v = element.round(rng.uniform(-1, 1, x.size))
    w = element.round(rng.uniform(-1, 1, np.shape(function.reference(*split(x, shapes)))))

    def loss(point):
        y = function.reference(*split(point, shapes))
        return np.sum(w * y * (y + 1))

    identifier = "_" + re.sub(r"\W+", "_", function.expression) + str(len(program.cases))
    text = LOSS.replace("EXPRESSION", function.expression).replace("_ID", identifier)
    text = text.replace("NAMES", " ".join(f"var {n} = xs[{i}];" for i, n in enumerate(names)))
    program.declare(re.sub(r"\bE\b", element.name, text))
    operands = {"w": tensor(element, w)}
    for name, point, direction in zip(names, split(x, shapes), split(v, shapes), strict=True):
        operands[name] = tensor(element, point, pick(rng, LAYOUTS[:4]))
        operands[f"d{name}"] = tensor(element, direction)
    xs, vs = f"[{', '.join(names)}]", f"[{', '.join('d' + name for name in names)}]"
    calls = [f"Grad(loss{identifier})({xs}, w)", f"Grad(along{identifier})({xs}, w, {vs})"]
    # The half types' second derivatives drown in rounding.
    orders = 2 if element.working is element else 1
    for call, scalar_function in zip(calls[:orders], [loss, difference(loss, v)], strict=False):
        slopes = gradient(scalar_function, x)
        scale = abs(slopes).max(initial=0)
        program.add(
            f"var r = {call}; show(r.value); for (var g : r.grads) show(g);",
            close_to(element, scalar_function(x), scale, "scalar"),
            *(close_to(element, part, scale) for part in split(slopes, shapes)),
            **operands,
        )


@in_groups(FUNCTIONS, 12)
def test_tensor_derivative(program, rng, names):
    program.declare(ASSIGNED)
    for function in [function for name in names for function in FUNCTIONS[name]]:
        for element in (FLOAT64, *function.narrower):
            expect_derivatives(program, rng, function, element)
    program.check()


MATH_FUNCTIONS = {name: MAPS[like] for name, (like, _) in MATH.items() if has_gradient(MAPS[like])}


def expect_scalar_derivatives(program, rng, name):
    op = MATH_FUNCTIONS[name]
    # Each operand moves at its own rate, so that mixing up two partial derivatives shows.
    arguments = "x" if op.arity == 1 else "x, 3 - x * x / 2"

    def reference(x):
        return op.reference(*[x, 3 - x * x / 2][: op.arity]) * x

    program.declare(f"static float64 {name}(float64 x) {{ return Math.{name}({arguments}) * x; }}")
    first = difference(reference, 1)
    for x in smooth_points(rng, 12, DOMAINS.get(name, EVERYWHERE)):
        slope, curvature = first(x), difference(first, 1)(x)
        program.add(
            f"var r = Grad({name})(x); show(r.value); show(r.grads); "
            f"var s = Grad(Grad({name}))(x); show(s.value); show(s.grads);",
            *(close_to(FLOAT64, y, 1, "scalar") for y in (reference(x), slope, slope, curvature)),
            x=scalar(FLOAT64, x),
        )


@in_groups(MATH_FUNCTIONS, 8)
def test_scalar_derivative(program, rng, names):
    for name in names:
        expect_scalar_derivatives(program, rng, name)
    program.check()


def test_indices_carry_no_gradient(program, rng):
    a = tensor(FLOAT64, smooth_points(rng, 9, EVERYWHERE))
    whole = "t.cast<int64>().cast<float64>()"
    body = f"(Tensor<float64> t) -> t.argsort().cast<float64>().dot({whole} + t)"
    program.expect(f"Grad({body})(a).grads", Want(FLOAT64, a.value.argsort()), a=a)
    program.check()
