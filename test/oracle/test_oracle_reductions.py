"""Reductions, scans, sorts and products, against NumPy."""

from dataclasses import dataclass

import numpy as np
import pytest

from oracle import references
from oracle.elements import (
    BOOLEAN,
    ELEMENTS,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT32,
    INT64,
    NUMBERS,
    UINT8,
)
from oracle.operands import LAYOUTS, tensor
from oracle.program import Want, in_groups
from oracle.shapes import ODD, pick, shapes_and_layouts

SUM_ULPS = 8


def same(element):
    return element


def summed(element):
    return element if element in FLOATS else INT64


def real(element):
    return element if element in FLOATS else FLOAT64


def averaged(element):
    return FLOAT32 if element is BOOLEAN else real(element)


@dataclass(frozen=True)
class Reduction:
    """`reference` takes the values, and then whichever of axis and keepdims the operation takes."""

    reference: object
    gives: object = same
    elements: tuple = ELEMENTS
    ulps: int = 0
    # The size that errors are measured against, with the arguments of `reference`.
    scale: object = None
    needs_elements: bool = False
    multiplies: bool = False
    has_keepdims: bool = True

    def want(self, element, values, form, **options):
        values = values.astype(np.longdouble) if element in FLOATS else values
        count = values.shape[options["axis"]] if "axis" in options else values.size
        ulps = count if self.multiplies else self.ulps
        scale = self.scale(values.astype(np.longdouble), **options) if self.scale else 0
        result = self.reference(values, **options)
        return Want(self.gives(element), result, form, ulps, scale, signed_zeros=False)

    def sample(self, rng, element, shape):
        values = element.sample(rng, shape)
        if self.multiplies and element in FLOATS:
            return np.copysign(np.exp(values / 100), values)
        return values | 1 if self.multiplies and element is not BOOLEAN else values


def summing(reference, gives, **options):
    def of_magnitudes(values, **along):
        return reference(abs(values), **along)

    return Reduction(reference, gives, ulps=SUM_ULPS, scale=of_magnitudes, **options)


def position(reference):
    return Reduction(reference, lambda _: INT64, needs_elements=True)


def stable(function):
    return lambda x, axis: function(x, axis, stable=True)


SUM = summing(np.sum, summed)
MEAN = summing(references.mean, averaged)
PROD = Reduction(np.prod, summed, multiplies=True)
MIN = Reduction(np.min, needs_elements=True)
MAX = Reduction(np.max, needs_elements=True)
VARIANCE = Reduction(references.variance, real, ulps=SUM_ULPS)

TOTALS = {
    "sum": SUM,
    "mean": MEAN,
    "prod": PROD,
    "min": MIN,
    "max": MAX,
    "any": Reduction(np.any, lambda _: BOOLEAN),
    "all": Reduction(np.all, lambda _: BOOLEAN),
    "argmin": position(np.argmin),
    "argmax": position(np.argmax),
    "norm": Reduction(references.norm, real, ulps=SUM_ULPS),
    "variance": VARIANCE,
    "std": Reduction(lambda x: np.sqrt(references.variance(x)), real, ulps=SUM_ULPS),
}

ALONG_AN_AXIS = {
    "sumAxis": SUM,
    "meanAxis": MEAN,
    "prodAxis": PROD,
    "minAxis": MIN,
    "maxAxis": MAX,
    "argminAxis": position(np.argmin),
    "argmaxAxis": position(np.argmax),
    "varianceAxis": VARIANCE,
    "logSumExp": Reduction(references.log_sum_exp, same, FLOATS, SUM_ULPS, lambda x, **_: 1),
    "softmax": Reduction(references.softmax, same, FLOATS, SUM_ULPS, has_keepdims=False),
    "logSoftmax": Reduction(
        references.log_softmax, same, FLOATS, SUM_ULPS, lambda x, axis: 1, has_keepdims=False
    ),
    "cumsum": summing(np.cumsum, summed, has_keepdims=False),
    "sort": Reduction(stable(np.sort), has_keepdims=False),
    "argsort": Reduction(stable(np.argsort), lambda _: INT64, has_keepdims=False),
}


def special_rows(element, rng):
    """Rows of 37, so that a special value may fall in a whole vector or in the tail."""
    if element is BOOLEAN:
        return np.array([[False] * 37, [True] * 37, np.arange(37) == 36, np.arange(37) != 20])
    if element in FLOATS:
        tiny, inf, nan = element.smallest, np.inf, np.nan
        planted = [[nan], [nan, nan, inf], [inf], [-inf], [inf, -inf], [inf, inf], [0.0, -0.0]]
        constants = [0.0, -0.0, 1.5, 3 * tiny, inf, -inf, nan]
    else:
        low, high = element.limits.min, element.limits.max
        planted = [[low], [high], [low, low, high, high]]
        constants = [0, low, high] if element is not INT64 else [0, 2**52]
    rows = element.sample(rng, (len(planted), 37))
    for row, values in zip(rows, planted, strict=True):
        row[rng.choice(37, len(values), replace=False)] = values
    return np.concatenate([rows, np.repeat(np.array(constants)[:, None], 37, 1)])


def expect_total(program, rng, name):
    op = TOTALS[name]
    for element in op.elements:
        operands = [tensor(element, row) for row in special_rows(element, rng)]
        for shape, layout in shapes_and_layouts(rng, element is FLOAT32):
            if 0 not in shape or not op.needs_elements:
                operands.append(tensor(element, op.sample(rng, element, shape), layout))
        for a in operands:
            program.expect(f"a.{name}()", op.want(element, a.value, "scalar"), a=a)


@in_groups(TOTALS, 6)
def test_total(program, rng, names):
    for name in names:
        expect_total(program, rng, name)
    program.check()


# Short and long rows, few and many columns, and axes in the middle.
AXES = [((33, 3), 1), ((9, 257), -1), ((2, 8193), 1), ((257, 3), 0), ((9, 33), -2)]
AXES += [((8193, 2), 0), ((3, 31, 8), 1), ((2, 3, 4, 5), 2), ((4, 1, 3), 1), ((3, 0), 0)]


def expect_along_an_axis(program, rng, name):
    op = ALONG_AN_AXIS[name]

    def expect(element, values, axis, layout="dense"):
        if op.needs_elements and values.shape[axis] == 0:
            return
        a = tensor(element, values, layout)
        options = {"axis": axis} | ({"keepdims": bool(rng.integers(2))} if op.has_keepdims else {})
        want = op.want(element, a.value, "tensor", **options)
        program.expect(f"a.{name}({', '.join(options)})", want, a=a, **options)

    for element in op.elements:
        expect(element, special_rows(element, rng), -1)
        expect(element, special_rows(element, rng).T, 0)
        for shape, layout in shapes_and_layouts(rng, element is FLOAT32):
            if shape and (element is FLOAT32 or shape != (257,)):
                axis = int(rng.integers(-len(shape), len(shape)))
                expect(element, op.sample(rng, element, shape), axis, layout)
    for shape, axis in AXES:
        expect(FLOAT32, op.sample(rng, FLOAT32, shape), axis)


@in_groups(ALONG_AN_AXIS, 7)
def test_along_an_axis(program, rng, names):
    for name in names:
        expect_along_an_axis(program, rng, name)
    program.check()


def test_default_axes_and_keepdims(program, rng):
    a = tensor(FLOAT32, FLOAT32.sample(rng, (3, 5)))
    for name, op in ALONG_AN_AXIS.items():
        axis = "-1" if op.has_keepdims or name == "cumsum" else ""
        program.expect(f"a.{name}({axis})", op.want(FLOAT32, a.value, "tensor", axis=-1), a=a)
    program.check()


def over_axes(reference, values, axes, keepdims):
    """`reference` takes all the elements of each part, in row-major order."""
    axes = sorted(each % values.ndim for each in axes)
    moved = np.moveaxis(values, axes, range(-len(axes), 0))
    rest = moved.shape[: values.ndim - len(axes)]
    result = np.reshape([reference(moved[at]) for at in np.ndindex(rest)], rest)
    return np.expand_dims(result, axes) if keepdims else result


@in_groups(TOTALS, 6)
def test_over_some_axes(program, rng, names):
    for name in names:
        op = TOTALS[name]
        for element in (FLOAT32, INT32, BOOLEAN):
            for axes in ([1], [-1, 0], [1, 2], [], [2, 0, 1]):
                a = tensor(element, op.sample(rng, element, (3, 2, 5)), pick(rng, LAYOUTS))
                keep = bool(rng.integers(2))
                values = over_axes(op.reference, a.value, axes, keep)
                scale = abs(a.value.astype(float)).sum() if op.scale else 0
                ulps = 30 * (op.multiplies or op.ulps > 0)
                want = Want(op.gives(element), values, "tensor", ulps, scale, signed_zeros=False)
                axis = axes[0] if len(axes) == 1 else axes
                program.expect(f"a.{name}(axis: {axis}, keepdims: keep)", want, a=a, keep=keep)
    program.check()


def test_degrees_of_freedom(program, rng):
    for element in (FLOAT32, FLOAT64, INT32):
        for size, ddof in [(33, 1), (33, 5), (2, 1), (1, 1), (2, 2), (2, 3)]:
            a = tensor(element, element.sample(rng, size))
            variance = references.variance(a.value, ddof=ddof)
            for name, value in [("variance", variance), ("std", np.sqrt(variance))]:
                want = Want(real(element), value, "scalar", SUM_ULPS)
                program.expect(f"a.{name}(ddof: ddof)", want, a=a, ddof=ddof)
    program.check()


def test_written_result_types(program, rng):
    for element, result in [(UINT8, FLOAT32), (FLOAT16, FLOAT64), (BOOLEAN, FLOAT64)]:
        types = f"<{element.name}, {result.name}>"
        a = tensor(element, element.sample(rng, (3, 4)))
        converted = result.round(a.value)
        for name in ["sum", "mean", "prod", "norm", "variance", "std"]:
            want = TOTALS[name].want(result, converted, "scalar")
            program.expect(f"Tensor.{name}{types}(a)", want, a=a)
        for name in ["sumAxis", "meanAxis"]:
            want = ALONG_AN_AXIS[name].want(result, converted, "tensor", axis=0)
            program.expect(f"Tensor.{name}{types}(a, 0)", want, a=a)
    a = tensor(UINT8, UINT8.sample(rng, (3, 6)) | 1)
    for name, reference in [("sum", np.sum), ("prod", np.prod)]:
        want = Want(INT32, reference(a.value), "scalar")
        program.expect(f"Tensor.{name}<uint8, int32>(a)", want, a=a)
    for name, reference in [("sumAxis", np.sum), ("prodAxis", np.prod), ("cumsum", np.cumsum)]:
        program.expect(
            f"Tensor.{name}<uint8, int32>(a, 1)", Want(INT32, reference(a.value, 1)), a=a
        )
    program.check()


def summed_want(element, reference, operands, form="tensor"):
    holder = np.longdouble if element in FLOATS else np.int64
    values = [each.value.astype(holder) for each in operands]
    scale = reference(*map(abs, values))
    return Want(element, reference(*values), form, SUM_ULPS, scale, signed_zeros=False)


def test_dot(program, rng):
    for element in NUMBERS:
        pairs = [(row, element.sample(rng, 37), "dense") for row in special_rows(element, rng)]
        for shape, layout in shapes_and_layouts(rng, element is FLOAT32):
            pairs.append((element.sample(rng, shape), element.sample(rng, shape), layout))
        for left, right, layout in pairs:
            a, b = tensor(element, left, layout), tensor(element, right)
            want = summed_want(element, lambda x, y: np.sum(x * y), [a, b], "scalar")
            program.expect("a.dot(b)" if left.ndim == 1 else "a.vdot(b)", want, a=a, b=b)
    program.check()


SUMS_TO = [((4, 9), (9,)), ((4, 9), (4, 1)), ((4, 9), ()), ((4, 9), (4, 9)), ((0, 3), (3,))]
SUMS_TO += [((2, 3, 4, 5), (3, 1, 5)), ((3, 33, 2), (1, 33, 1)), ((2, 0), (2, 1)), ((2, 0), (0,))]


def test_sum_to(program, rng):
    for element in NUMBERS:
        for shape, like in SUMS_TO if element is FLOAT32 else [pick(rng, SUMS_TO), SUMS_TO[5]]:
            a = tensor(element, element.sample(rng, shape), pick(rng, LAYOUTS))
            want = summed_want(element, lambda x, like=like: references.sum_to(x, like), [a])
            program.expect("a.sumTo(like)", want, a=a, like=tensor(BOOLEAN, np.zeros(like)))
    program.check()


PRODUCTS = [
    ((9,), (9,)),
    ((33,), (33, 7)),
    ((7, 33), (33,)),
    ((5, 7), (7, 9)),
    ((2, 3, 4), (4, 5)),
    ((3, 4), (2, 4, 5)),
    ((2, 1, 3, 4), (3, 4, 2)),
    ((4,), (2, 3, 4, 5)),
    ((2, 3, 4), (4,)),
    ((1, 1), (1, 1)),
    ((9, 1), (1, 17)),
    ((3, 0), (0, 4)),
    ((0, 3), (3, 4)),
    ((0,), (0,)),
    ((0, 2, 3), (3, 2)),
]
# Around the register tiles and the cache blocks.
LARGE_PRODUCTS = [((m, k), (k, n)) for m, k, n in [(6, 8, 16), (13, 31, 33), (33, 257, 31)]]
LARGE_PRODUCTS += [((m, k), (k, n)) for m, k, n in [(257, 9, 65), (2, 8193, 3), (7, 32, 257)]]
LARGE_PRODUCTS += [((8193,), (8193,)), ((257,), (257, 33)), ((33, 257), (257,))]


@pytest.mark.parametrize("element", NUMBERS, ids=lambda element: element.name)
def test_matmul(program, rng, element):
    def expect(left, right, layouts=("dense", "dense")):
        a, b = tensor(element, left, layouts[0]), tensor(element, right, layouts[1])
        program.expect("a.matmul(b)", summed_want(element, np.matmul, [a, b]), a=a, b=b)

    tiled = element in (FLOAT32, FLOAT64)
    for shapes in PRODUCTS + (LARGE_PRODUCTS if tiled else LARGE_PRODUCTS[1:2]):
        arrays = [element.sample(rng, shape) for shape in shapes]
        expect(*arrays, ("dense", "dense") if tiled else [pick(rng, LAYOUTS) for _ in shapes])
        if tiled:
            expect(*arrays, [pick(rng, LAYOUTS[1:]) for _ in shapes])
    rows = special_rows(element, rng)
    with_zeros = element.sample(rng, (37, 5)) * [1, 0, 1, 1, 1]
    expect(rows, with_zeros)
    expect(with_zeros.T, rows.T)
    program.check()


def test_sorting_is_stable(program, rng):
    for shape in [(8193,), *ODD]:
        a = tensor(FLOAT32, rng.choice([-1.0, -0.0, 0.0, 2.0, np.inf, np.nan], shape))
        program.expect("a.argsort(0)", Want(INT64, np.argsort(a.value, 0, stable=True)), a=a)
        program.expect("a.sort(0)", Want(FLOAT32, np.sort(a.value, 0, stable=True)), a=a)
    program.check()


COVERED = {*TOTALS, *ALONG_AN_AXIS, "dot", "vdot", "sumTo", "matmul"}
