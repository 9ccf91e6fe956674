"""Creating, inspecting, viewing and moving tensors, against NumPy."""

import numpy as np
import pytest

from oracle.elements import ELEMENTS, FLOAT32, FLOATS, INT32, INT64, INTEGERS, NUMBERS
from oracle.operands import LAYOUTS, scalar, tensor
from oracle.program import Want, in_groups
from oracle.shapes import EMPTY, LENGTHS, ODD, pick

each_element = pytest.mark.parametrize("element", ELEMENTS, ids=lambda element: element.name)
SHAPES = [(), (1,), (33,), *EMPTY, *ODD]


def sample(rng, element, shape, layout="dense"):
    """Moving a value must not change it, so a third of these are special ones."""
    special = rng.choice(element.specials(), shape)
    values = np.where(rng.random(shape) < 1 / 3, special, element.sample(rng, shape))
    return tensor(element, values, layout)


def sliced(x, axis, start, stop, step=1):
    return np.moveaxis(np.moveaxis(x, axis, 0)[start:stop:step], 0, axis)


def fill(element, shape, value):
    return Want(element, np.full(shape, value))


# The argument lists suit the shape [2, 1, 3, 4].
WINDOWS = [(3, 1, 3), (-2, -2, 99), (0, -99, 1), (2, 2, 1), (3, 4, 4), (3, 0, -1)]
STEPS = [
    (3, 0, 4, 2),
    (-1, 1, 99, 2),
    (2, -1, -99, -1),
    (3, 99, 0, -2),
    (3, 1, 3, -1),
    (2, 1, 3, 7),
]
VIEWS = {
    "reshape": (np.reshape, [([24],), ([4, -1],), ([2, 3, 2, 1, 2],), ([2, 12],), ([6, 4],)]),
    "transpose": (np.transpose, [()]),
    "permute": (np.transpose, [([2, 0, 3, 1],), ([0, 1, -1, -2],)]),
    "swapAxes": (np.swapaxes, [(0, 2), (-1, 0), (1, 1)]),
    "slice": (sliced, WINDOWS + STEPS),
    "index": (lambda x, axis, i: np.take(x, i, axis), [(0, 1), (-1, -1), (1, 0), (2, -3)]),
    "squeeze": (np.squeeze, [()]),
    "expandDims": (np.expand_dims, [(0,), (2,), (4,), (-1,), (-5,)]),
    "broadcastTo": (np.broadcast_to, [([2, 5, 3, 4],), ([3, 2, 2, 3, 4],), ([2, 0, 3, 4],)]),
    "flatten": (np.ravel, [()]),
}
# Where a shape has no elements, or no axes.
EDGE_VIEWS = [
    ("reshape", (), ([1, 1],)),
    ("reshape", (1, 1), ([],)),
    ("reshape", (3, 0), ([0, 5],)),
    ("reshape", (3, 0), ([-1],)),
    ("transpose", (), ()),
    ("transpose", (0, 2, 3), ()),
    ("slice", (3, 0), (0, 1, 3)),
    ("slice", (3, 0), (1, -1, 1)),
    ("slice", (3, 0), (0, 2, -9, -2)),
    ("slice", (3, 0), (1, 0, 5, 2)),
    ("index", (5,), (0, 3)),
    ("index", (3, 0), (0, 2)),
    ("squeeze", (1, 1), ()),
    ("squeeze", (1, 0), ()),
    ("expandDims", (), (0,)),
    ("broadcastTo", (), ([3, 9],)),
    ("broadcastTo", (1,), ([0],)),
    ("flatten", (), ()),
    ("flatten", (3, 0), ()),
]


def expect_view(program, rng, name):
    """Eager code makes a view in the runtime, while `Jit` folds it into a kernel's indices."""
    reference, argument_lists = VIEWS[name]
    cases = [((2, 1, 3, 4), arguments) for arguments in argument_lists]
    cases += [(shape, arguments) for view, shape, arguments in EDGE_VIEWS if view == name]
    for number, (shape, arguments) in enumerate(cases):
        call = f"t.{name}({', '.join(map(str, arguments))})"
        for element in ELEMENTS if number == 0 else [FLOAT32]:
            jit = f"Jit((Tensor<{element.name}> t) -> {call}.copy())(t)"
            for layout in LAYOUTS if element is FLOAT32 else [pick(rng, LAYOUTS)]:
                t = sample(rng, element, shape, layout)
                want = Want(element, reference(t.value, *arguments))
                program.add(f"show({call}); show({jit});", want, want, t=t)


@in_groups(VIEWS, 5)
def test_view(program, rng, names):
    for name in names:
        expect_view(program, rng, name)
    program.check()


def test_every_slice_with_a_step(run_source):
    """The bounds are arguments, so each is guarded or clamped as the plain call clamps it."""
    ends, steps = (
        [-(2**63), -6, -5, -2, -1, 0, 1, 4, 5, 2**63 - 1],
        [-(2**63), -3, -1, 1, 2, 2**63 - 1],
    )
    process = run_source(f"""
        var t = Tensor.arange(5);
        var plain = (int64 a, int64 b, int64 c) -> t.slice(0, a, b, c) * 1;
        int64[] ends = {ends};
        int64[] steps = {steps};
        for (int64 a : ends) for (int64 b : ends) for (int64 c : steps)
            System.stdout.println("{{}} {{}}", plain(a, b, c), Jit(plain)(a, b, c));""")
    assert process.returncode == 0, process.stderr
    wanted = [list(range(5))[a:b:c] for a in ends for b in ends for c in steps]
    assert process.stdout.splitlines() == [f"{each} {each}" for each in wanted]


def test_one_plan_serves_every_start_of_a_slice_with_a_step(run_source):
    process = run_source("""
        var f = Jit((Tensor<int64> t, int64 at) -> t.slice(0, at, 100, 10).sum());
        for (int64 at = 0; at < 10; at++) System.stdout.println(f(Tensor.arange(100), at));
        System.stdout.println(Runtime.planCount());""")
    assert process.stdout.split() == [*map(str, range(450, 550, 10)), "1"], process.stderr


@pytest.mark.parametrize("call", ["f", "Jit(f)", "Fuse(f)"])
def test_a_step_cannot_be_zero(run_source, call):
    process = run_source(f"var f = (int64 n) -> Tensor.arange(5).slice(0, 0, 5, n);\n{call}(0);")
    assert ":1:22: error[CAJETA_ERROR_SHAPE]: a slice cannot have a step of 0" in process.stderr


def test_views_share_storage(program, rng):
    writable = [name for name in VIEWS if name not in ("broadcastTo", "flatten")]
    for name, arguments in [(view, each) for view in writable for each in VIEWS[view][1]]:
        reference = VIEWS[name][0]
        t = sample(rng, FLOAT32, (2, 1, 3, 4))
        positions = reference(np.arange(24).reshape(t.value.shape), *arguments)
        source = sample(rng, FLOAT32, positions.shape)
        after = t.value.copy()
        after.flat[positions] = source.value
        body = f"t.{name}({', '.join(map(str, arguments))}).assign(source); show(t);"
        program.add(body, Want(FLOAT32, after), t=t, source=source)
    program.check()


@each_element
def test_create(program, rng, element):
    name = element.name
    for shape in [*SHAPES, (pick(rng, LENGTHS[-3:]),)]:
        v = scalar(element, pick(rng, element.specials()))
        wants = [fill(element, shape, value) for value in (0, 1, v.value)]
        body = f"show(Tensor.zeros<{name}>(s)); show(Tensor.ones<{name}>(s));"
        program.add(body + " show(Tensor.full(s, v));", *wants, s=shape, v=v)
        t = sample(rng, element, shape, pick(rng, LAYOUTS))
        body = "show(t.zerosLike()); show(t.onesLike()); show(t.fullLike(v));"
        program.add(body, *wants, t=t, v=v)
        body = (
            f"var data = heap {name}[t.size()]; "
            "for (int64 i = 0; i < t.size(); i++) data[i] = t.flatGet(i); "
            "show(Tensor.of(data)); show(Tensor.of(data, t.shape()));"
        )
        program.add(body, Want(element, t.value.ravel()), Want(element, t.value), t=t)
    for n in [0, 1, 2, 9, 33]:
        program.expect(f"Tensor.eye<{name}>(n)", Want(element, np.eye(n)), n=n)
    for n in [-1, 0, *LENGTHS] if element in NUMBERS else []:
        program.expect(f"Tensor.arange<{name}>(n)", Want(element, np.arange(n)), n=n)
    for n in [0, 1, 2, 9, 257] if element in FLOATS else []:
        for ends in [(0.1, 0.7), (5, -3), (2, 2), (-element.largest / 2, element.largest / 2)]:
            a, b = (scalar(element, end) for end in ends)
            inner = (np.arange(n) % max(n - 1, 1) != 0) * 2
            points = np.linspace(a.value, b.value, n)
            want = Want(element, points, ulps=inner, scale=max(map(abs, ends)))
            program.expect("Tensor.linspace(a, b, n)", want, a=a, b=b, n=n)
    program.check()


def test_inspect_and_set(program, rng):
    for element in ELEMENTS:
        for shape in SHAPES:
            for layout in LAYOUTS:
                t = sample(rng, element, shape, layout)
                program.add(
                    "show(t.ndim()); show(t.size()); show(t.shape());",
                    Want(INT32, len(shape), "scalar"),
                    Want(INT64, t.value.size, "scalar"),
                    Want(INT64, np.array(shape, int), "array"),
                    t=t,
                )
                for axis in range(-len(shape), len(shape)):
                    program.expect("t.shapeAt(k)", Want(INT64, shape[axis], "scalar"), t=t, k=axis)
                if 0 not in shape:
                    expect_element_access(program, rng, element, t, "broadcast" not in layout)
    program.check()


def expect_element_access(program, rng, element, t, writable):
    shape = t.value.shape
    at = tuple(int(rng.integers(n)) for n in shape)
    given = {"t": t, "at": at, "flat": int(np.arange(t.value.size).reshape(shape)[at])}
    accessors = [("getAt", "setAt", "at"), ("flatGet", "flatSet", "flat")]
    by_rank = {1: [("get1", "set1", "at[0]")], 2: [("get2", "set2", "at[0], at[1]")]}
    for getter, setter, where in accessors + by_rank.get(len(shape), []):
        program.expect(f"t.{getter}({where})", Want(element, t.value[at], "scalar"), **given)
        if writable:
            v = scalar(element, pick(rng, element.specials()))
            after = np.array(t.value)
            after[at] = v.value
            program.add(f"t.{setter}({where}, v); show(t);", Want(element, after), v=v, **given)


def some(rng, element, cases):
    """Every case for float32, and two for each other type."""
    return cases if element is FLOAT32 else [cases[0], pick(rng, cases[1:])]


@each_element
def test_concat_and_stack(program, rng, element):
    def expect(name, reference, shapes, axis):
        pieces = {
            piece: sample(rng, element, shape, pick(rng, LAYOUTS))
            for piece, shape in zip("abc", shapes, strict=False)
        }
        want = Want(element, reference([piece.value for piece in pieces.values()], axis))
        program.expect(f"Tensor.{name}([{', '.join(pieces)}], axis)", want, axis=axis, **pieces)

    joins = [([(3, 2), (3, 0), (3, 33)], 1), ([(7,), (257,)], 0), ([(2, 3)], -1), ([(0,), (0,)], 0)]
    joins += [([(2, 1, 5), (2, 4, 5)], -2), ([(0, 2), (0, 3)], 1), ([(0, 9), (2, 9)], 0)]
    for shapes, axis in some(rng, element, joins):
        expect("concat", np.concatenate, shapes, axis)
    stacks = [((3, 9), 1), ((), 0), ((33,), -1), ((2, 3, 4), 0), ((3, 0), 2)]
    for shape, axis in some(rng, element, stacks):
        expect("stack", np.stack, [shape] * 3, axis)
    program.check()


def test_pad(program, rng):
    for element in ELEMENTS:
        cases = [((3, 9), (1, 2, 0, 3)), ((33,), (7, 9)), ((), ()), ((0,), (2, 1)), ((5,), (0, 0))]
        cases += [
            ((2, 3, 4), (0, 0, 1, 0, 33, 0)),
            ((3, 0), (1, 1, 0, 0)),
            ((1, 257), (0, 1, 1, 1)),
        ]
        for shape, widths in some(rng, element, cases):
            for layout in ("dense", pick(rng, LAYOUTS[1:])):
                t = sample(rng, element, shape, layout)
                padded = np.pad(t.value, np.reshape(widths, (-1, 2))) if shape else t.value
                program.expect("t.pad(widths)", Want(element, padded), t=t, widths=widths)
    program.check()


def test_take_and_one_hot(program, rng):
    for element in ELEMENTS:
        cases = [((5, 9), (4,), 0), ((257,), (33,), 0), ((3, 7), (2, 5), -1), ((2, 3, 4), (), 1)]
        cases += [
            ((4, 3), (0,), 0),
            ((0, 3), (2,), 1),
            ((0, 3), (0,), 0),
            ((2, 5, 3, 2), (3, 3), 1),
        ]
        for shape, index_shape, axis in some(rng, element, cases):
            index = pick(rng, INTEGERS)
            extent = min(shape[axis], index.limits.max)
            positions = rng.integers(max(-extent, index.limits.min), max(extent, 1), index_shape)
            t = sample(rng, element, shape, pick(rng, LAYOUTS))
            at = tensor(index, positions, pick(rng, LAYOUTS))
            want = Want(element, np.take(t.value, at.value, axis))
            program.expect("t.take(at, axis)", want, t=t, at=at, axis=axis)
        for shape, classes in some(rng, element, [((9,), 10), ((), 3), ((2, 3), 33), ((0,), 4)]):
            at = tensor(pick(rng, INTEGERS), rng.integers(classes, size=shape), pick(rng, LAYOUTS))
            want = Want(element, np.eye(classes)[at.value])
            program.expect(f"Tensor.oneHot<{element.name}>(at, n)", want, at=at, n=classes)
    program.check()


OVERLAPS = [
    ("t.slice(1, 1, 37)", "t.slice(1, 0, 36)", np.s_[:, 1:], lambda t: t[:, :-1]),
    ("t.slice(1, 0, 36)", "t.slice(1, 1, 37)", np.s_[:, :-1], lambda t: t[:, 1:]),
    ("t.slice(0, 1, 37)", "t.slice(0, 0, 36)", np.s_[1:], lambda t: t[:-1]),
    ("t", "t.slice(1, -1, -99, -1)", np.s_[:], lambda t: t[:, ::-1]),
    ("t.slice(0, 1, 37, 2)", "t.slice(0, 0, 18)", np.s_[1::2], lambda t: t[:18]),
    ("t", "t.transpose()", np.s_[:], lambda t: t.T),
    ("t", "t.index(1, 3)", np.s_[:], lambda t: t[:, 3]),
    ("t.index(1, 5)", "t.index(0, 2)", np.s_[:, 5], lambda t: t[2]),
    ("t", "t", np.s_[:], lambda t: t),
]


def test_assign(program, rng):
    for element in ELEMENTS:
        cases = [((3, 33), (3, 33)), ((2, 3, 9), (3, 1)), ((257,), ()), ((), ()), ((3, 0), (1,))]
        for shape, source_shape in some(rng, element, cases):
            for layout in some(rng, element, LAYOUTS[:4]):
                t = sample(rng, element, shape, layout)
                source = sample(rng, element, source_shape, pick(rng, LAYOUTS))
                want = fill(element, shape, source.value)
                program.add("t.assign(source); show(t);", want, t=t, source=source)
        v = scalar(element, 1)
        t = sample(rng, element, (5, 7), "sliced")
        program.add("t.assign(v); show(t);", fill(element, (5, 7), v.value), t=t, v=v)
        for target, source, where, reference in some(rng, element, OVERLAPS):
            t = sample(rng, element, (37, 37))
            after = t.value.copy()
            after[where] = reference(t.value)
            statement = f"{target}.assign({source});"
            jit = f"Jit((Tensor<{element.name}> t) -> {{ {statement} }})"
            program.add(f"{statement} show(t);", Want(element, after), t=t)
            program.add(f"var f = {jit}; f(u); show(u);", Want(element, after), u=t)
    program.check()


COVERED = {
    *VIEWS,
    *["of", "zeros", "ones", "full", "zerosLike", "onesLike", "fullLike"],
    *["eye", "arange", "linspace", "ndim", "size", "shape", "shapeAt"],
    *["get1", "get2", "getAt", "flatGet", "set1", "set2", "setAt", "flatSet"],
    *["concat", "stack", "pad", "take", "oneHot", "assign"],
}
