"""Elementwise operations and `Math`, against NumPy."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest

from oracle import references
from oracle.elements import (
    BOOLEAN,
    DISCRETE,
    ELEMENTS,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT32,
    INTEGERS,
    NUMBERS,
    UINT8,
)
from oracle.operands import LAYOUTS, scalar, tensor
from oracle.program import Want, in_groups
from oracle.shapes import pick, shapes_and_layouts


@dataclass(frozen=True)
class Map:
    reference: object
    elements: tuple
    arity: int = 1
    operator: str = ""
    # A number, or a function of the operands.
    ulps: object = 0
    gives: object = None
    signed_zeros: bool = True
    # Moves the last operand of an integer type into the operation's domain.
    legal: object = None
    last_is_scalar: bool = False

    def want(self, element, operands, form="tensor"):
        values = [each.value for each in operands]
        ulps = self.ulps(*values) if callable(self.ulps) else self.ulps
        result = self.reference(*values)
        return Want(self.gives or element, result, form, ulps, signed_zeros=self.signed_zeros)

    def in_domain(self, element, arrays):
        if self.legal and element in INTEGERS:
            return [*arrays[:-1], self.legal(arrays[-1])]
        return arrays


def nonzero(divisor):
    return np.where(divisor == 0, 3, divisor)


def wide(function):
    """Keeps the reference's own rounding out of a float64 comparison."""
    return lambda x: function(np.asarray(x, np.longdouble))


def whole(function):
    return lambda x: function(x) if x.dtype.kind == "f" else x


def comparison(reference, operator=""):
    return Map(reference, ELEMENTS, 2, operator, gives=BOOLEAN)


def gated_ulps(gate):
    """Below 0 the result is about x exp(gate), which magnifies the gate's rounding errors."""
    return lambda x: 4 + 2 * np.clip(-gate(x), 0, 1000)


MAPS = {
    "add": Map(np.add, NUMBERS, 2, "a + b"),
    "sub": Map(np.subtract, NUMBERS, 2, "a - b"),
    "mul": Map(np.multiply, NUMBERS, 2, "a * b"),
    "div": Map(references.divide, NUMBERS, 2, "a / b", legal=nonzero),
    "rem": Map(np.fmod, NUMBERS, 2, "a % b", legal=nonzero),
    "addScalar": Map(np.add, NUMBERS, 2, last_is_scalar=True),
    "subScalar": Map(np.subtract, NUMBERS, 2, last_is_scalar=True),
    "mulScalar": Map(np.multiply, NUMBERS, 2, last_is_scalar=True),
    "divScalar": Map(references.divide, NUMBERS, 2, legal=nonzero, last_is_scalar=True),
    "neg": Map(np.negative, NUMBERS, 1, "-a"),
    "negate": Map(np.negative, NUMBERS),
    "abs": Map(np.abs, NUMBERS),
    "floor": Map(whole(np.floor), NUMBERS),
    "ceil": Map(whole(np.ceil), NUMBERS),
    "round": Map(whole(np.rint), NUMBERS),
    "exp": Map(wide(np.exp), FLOATS, ulps=2),
    "log": Map(wide(np.log), FLOATS, ulps=2),
    "log1p": Map(wide(np.log1p), FLOATS, ulps=4),
    "expm1": Map(wide(np.expm1), FLOATS, ulps=4),
    "sqrt": Map(np.sqrt, FLOATS),
    "rsqrt": Map(wide(lambda x: 1 / np.sqrt(x)), FLOATS, ulps=4),
    "sin": Map(wide(np.sin), FLOATS, ulps=4),
    "cos": Map(wide(np.cos), FLOATS, ulps=4),
    "tan": Map(wide(np.tan), FLOATS, ulps=4),
    "tanh": Map(wide(np.tanh), FLOATS, ulps=4),
    "erf": Map(references.erf, FLOATS, ulps=4),
    "pow": Map(references.power, NUMBERS, 2, ulps=4, legal=lambda n: np.where(n < 0, ~n, n)),
    # Which of two zeros is the larger depends on the processor in NumPy.
    "maximum": Map(np.maximum, ELEMENTS, 2, signed_zeros=False),
    "minimum": Map(np.minimum, ELEMENTS, 2, signed_zeros=False),
    "clip": Map(np.clip, NUMBERS, 3, signed_zeros=False),
    "relu": Map(lambda x: np.where(x <= 0, 0, x), NUMBERS),
    "sigmoid": Map(references.sigmoid, FLOATS, ulps=4),
    "softplus": Map(wide(references.softplus), FLOATS, ulps=4),
    # Where the sigmoid is subnormal, x multiplies its rounding error.
    "silu": Map(
        references.silu, FLOATS, ulps=lambda x: np.where(x < -87, 800, 4), signed_zeros=False
    ),
    "gelu": Map(
        wide(references.gelu), FLOATS, ulps=gated_ulps(references.gelu_gate), signed_zeros=False
    ),
    "detach": Map(lambda x: x, ELEMENTS),
    "copy": Map(lambda x: x, ELEMENTS),
    "eq": comparison(np.equal),
    "ne": comparison(np.not_equal),
    "lt": comparison(np.less, "a < b"),
    "le": comparison(np.less_equal, "a <= b"),
    "gt": comparison(np.greater, "a > b"),
    "ge": comparison(np.greater_equal, "a >= b"),
    "isNan": Map(np.isnan, ELEMENTS, gives=BOOLEAN),
    "isFinite": Map(np.isfinite, ELEMENTS, gives=BOOLEAN),
    "and": Map(np.bitwise_and, DISCRETE, 2, "a & b"),
    "or": Map(np.bitwise_or, DISCRETE, 2, "a | b"),
    "xor": Map(np.bitwise_xor, DISCRETE, 2, "a ^ b"),
    "not": Map(np.logical_not, (BOOLEAN,), 1, "!a"),
}

FUNCTIONS = ["exp", "log", "log1p", "expm1", "sqrt", "sin", "cos", "tan", "tanh", "erf", "pow"]
# Each function of `Math`, with its tensor counterpart and its types.
MATH = {
    **{name: (name, FLOATS) for name in FUNCTIONS},
    **{name: (name, FLOATS) for name in ["floor", "ceil", "round", "isNan", "isFinite"]},
    "abs": ("abs", NUMBERS),
    "min": ("minimum", NUMBERS),
    "max": ("maximum", NUMBERS),
}

BROADCASTS = [
    ((5, 1), (7,)),
    ((33,), (4, 33)),
    ((), (2, 9)),
    ((2, 1, 4, 1), (3, 1, 5)),
    ((257, 3), (257, 1)),
    ((1,), (0,)),
    ((3, 1), (2, 1, 0)),
]


def every_combination(element, arity):
    specials = element.specials()[:: 3 if arity > 2 else 1]
    return [grid.ravel() for grid in np.meshgrid(*[specials] * arity)]


def expect_map(program, rng, name):
    op = MAPS[name]
    names = "abc"[: op.arity]
    call = f"Tensor.{name}({', '.join(names)})"

    def expect(element, arrays, layout="dense", scalar_at=None, expression=call):
        if op.last_is_scalar:
            scalar_at = 1
        operands = [
            scalar(element, values) if at == scalar_at else tensor(element, values, layout)
            for at, values in enumerate(op.in_domain(element, arrays))
        ]
        program.expect(
            expression, op.want(element, operands), **dict(zip(names, operands, strict=True))
        )

    def samples(element, shapes):
        return [element.sample(rng, shape) for shape in shapes]

    for element in op.elements:
        thorough = element is op.elements[0]
        if op.last_is_scalar:
            for special in element.specials():
                expect(element, [element.specials(), special])
        else:
            arrays = every_combination(element, op.arity)
            expect(element, arrays, expression=op.operator or f"a.{name}({', '.join(names[1:])})")
        for shape, layout in shapes_and_layouts(rng, thorough):
            shapes = [shape, ()] if op.last_is_scalar else [shape] * op.arity
            expect(element, samples(element, shapes), layout)
        if thorough and op.arity > 1 and not op.last_is_scalar:
            left, right = pick(rng, BROADCASTS[:5])
            expect(element, samples(element, [left, right, left][: op.arity]))
            for at in range(op.arity):
                shapes = [() if at == each else (37,) for each in range(op.arity)]
                expect(element, samples(element, shapes), scalar_at=at)


@in_groups(MAPS, 8)
def test_map(program, rng, names):
    for name in names:
        expect_map(program, rng, name)
    program.check()


def expect_math(program, rng, name):
    counterpart, elements = MATH[name]
    op = MAPS[counterpart]
    names = "ab"[: op.arity]
    arguments = ", ".join(f"{each}.get1(i)" for each in names)
    for element in elements:
        operands = [
            tensor(element, np.concatenate([specials, element.sample(rng, 64)]))
            for specials in every_combination(element, op.arity)
        ]
        program.add(
            f"var r = Tensor.zeros<{(op.gives or element).name}>(a.shape()); "
            f"for (int64 i = 0; i < a.size(); i++) r.set1(i, Math.{name}({arguments})); "
            f"var t = Tensor.{counterpart}({', '.join(names)}); "
            "show(r); show(r.eq(t) | r.isNan() & t.isNan());",
            op.want(element, operands),
            Want(BOOLEAN, np.full(operands[0].value.shape, True)),
            **dict(zip(names, operands, strict=True)),
        )


@in_groups(MATH, 9)
def test_math(program, rng, names):
    for name in names:
        expect_math(program, rng, name)
    program.check()


@pytest.mark.parametrize("source", ELEMENTS, ids=lambda element: element.name)
def test_cast(program, rng, source):
    # Just past a tie of each half type, so that rounding through float32 would go the other way.
    ties = source.round([1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-8 + 2.0**-40, 255.9, 2.0**31, 2.0**63])
    values = np.concatenate([source.specials(), ties, source.sample(rng, 40)])
    for target in ELEMENTS:
        a = tensor(source, values, pick(rng, LAYOUTS[:4]))
        program.expect(f"a.cast<{target.name}>()", Want(target, a.value), a=a)
        empty = tensor(source, np.zeros((2, 0)))
        program.expect(f"a.cast<{target.name}>()", Want(target, empty.value), a=empty)
    program.check()


def test_where(program, rng):
    def expect(element, *operands):
        want = Want(element, np.where(*(each.value for each in operands)))
        program.expect("Tensor.where(c, a, b)", want, **dict(zip("cab", operands, strict=True)))

    def sample(element, shape, layout="dense"):
        return tensor(element, element.sample(rng, shape), layout)

    for element in ELEMENTS:
        a, b = (tensor(element, values) for values in every_combination(element, 2))
        expect(element, sample(BOOLEAN, a.value.shape), a, b)
        expect(element, sample(BOOLEAN, (3, 11)), scalar(element, 1), scalar(element, 0))
        expect(element, scalar(BOOLEAN, False), a, b)
        for shape, layout in shapes_and_layouts(rng, element is FLOAT32):
            expect(element, *(sample(each, shape, layout) for each in (BOOLEAN, element, element)))
    for left, right in BROADCASTS:
        expect(FLOAT32, sample(BOOLEAN, left), sample(FLOAT32, right), sample(FLOAT32, left))
    program.check()


def test_operands_convert_to_a_written_result_type(program, rng):
    a, b = tensor(INT32, INT32.specials()), tensor(UINT8, UINT8.specials())
    c = tensor(BOOLEAN, BOOLEAN.sample(rng, a.value.shape))
    quotient = Want(FLOAT64, a.value / b.value)
    program.expect("Tensor.div<int32, uint8, float64>(a, b)", quotient, a=a, b=b)
    chosen = Want(FLOAT32, np.where(c.value, a.value, b.value))
    program.expect("Tensor.where<int32, uint8, float32>(c, a, b)", chosen, a=a, b=b, c=c)
    program.check()


def test_any_two_layouts_broadcast_together(program, rng):
    def expect(element, shapes, layouts):
        a, b = (
            tensor(element, element.sample(rng, shape), layout)
            for shape, layout in zip(shapes, layouts, strict=True)
        )
        program.expect("a - b", Want(element, a.value - b.value), a=a, b=b)

    for layouts in itertools.product(LAYOUTS, repeat=2):
        expect(pick(rng, NUMBERS), [(3, 9, 35)] * 2, layouts)
    for shapes, layout in itertools.product(BROADCASTS, LAYOUTS[:4]):
        expect(pick(rng, NUMBERS), shapes, [layout] * 2)
    program.check()


# The tensor operations that have a test of their own above.
COVERED = {*MAPS, "cast", "where"}


@pytest.mark.parametrize("call", FUNCTIONS)
def test_a_scalar_function_can_be_all_that_a_script_does(run_source, call):
    """A short script loads no more of the compiler than its own functions need."""
    given = [0.5, 1.5][: 1 + (call == "pow")]
    operands = ", ".join(f'float64.parse("{x}")' for x in given)
    process = run_source(f'System.stdout.println("{{:.17g}}", Math.{call}({operands}));')
    assert process.returncode == 0, process.stderr
    assert float(process.stdout) == pytest.approx(getattr(math, call)(*given), 1e-15)
