"""Moves that add a view, a reduction, a product, a write or a rearrangement to a program."""

import math

import numpy as np
from oracle.elements import BOOLEAN, FLOAT32, FLOAT64, FLOATS, INT64, NUMBERS
from oracle.test_oracle_random import draw

from differential import elementwise
from differential import mathematics as m
from differential.balls import Ball, is_float, moved, reshaped, sum_to, truth
from differential.builder import READ_ONLY


def some_axis(b, rank):
    """The axis, and how it is written."""
    axis = rank - 1 if b.chance(0.3) else b.rng.randrange(rank)
    return axis, axis - rank * b.chance(0.3)


def along(axis, key):
    return lambda at: at[(slice(None),) * axis + (key, ...)]


def sliced(b, x, axis, length):
    def make(tensor, at):
        start = int(at.read().value)
        return tensor.view(along(axis, slice(start, start + length)))

    start = b.position(x.shape[axis] - length + 1)
    return b.bind(f"{{0}}.slice({axis}, {{1}}, {{1}} + {length})", make, x, start, owner=x.owner)


def regrouped(b, shape):
    shuffled = b.rng.sample(shape, len(shape))
    cut = b.rng.randint(0, len(shape))
    merged = [math.prod(shape[:cut]), math.prod(shape[cut:])]
    factors = [n for n in (2, 3, 4, 8) if merged[1] % n == 0] or [1]
    split = [*shape[:cut], merged[1] // (factor := b.rng.choice(factors)), factor]
    return b.rng.choice(
        [shuffled, merged, split[-8:] if len(split) < 7 else merged, [math.prod(shape)]]
    )


def view(b, x=None):
    x = x or b.tensor()
    rank, shape = x.rank, x.shape
    new, order = regrouped(b, shape), b.rng.sample(range(rank), rank)
    written = [-1, *new[1:]] if x.size and new and b.chance(0.3) else new
    table = [("transpose()", np.transpose)] * 2 + [("squeeze()", np.squeeze)]
    table += [(f"reshape({written})", lambda at: at.reshape(new))] * 3
    if rank < 6:
        before = b.rng.randint(0, rank)
        table += [(f"expandDims({before})", lambda at: np.expand_dims(at, before))]
        wide = [b.rng.randint(1, 3)] * b.chance(0.7) + [n if n != 1 else 5 for n in shape]
        if math.prod(wide) <= b.most_elements:
            table += [(f"broadcastTo({wide})", lambda at: np.broadcast_to(at, wide))]
    if rank:
        (axis, name), (other, other_name) = some_axis(b, rank), some_axis(b, rank)
        n = shape[axis]
        if b.chance(0.15):
            return sliced(b, x, axis, b.rng.randint(n // 2, n))
        if n and b.chance(0.1):

            def make(tensor, at):
                return tensor.view(along(axis, int(at.read().value)))

            return b.bind(f"{{}}.index({name}, {{}})", make, x, b.position(n), owner=x.owner)
        start, stop = (
            b.rng.choice([0, 1, 1, n // 2, -2]),
            b.rng.choice([n, -1, -1, n + 5, n // 2 + 1]),
        )
        table += [(f"slice({name}, {start}, {stop})", along(axis, slice(start, stop)))] * 2
        step = b.rng.choice([2, 2, 3, -1, -1, -2])
        first, last = (start, stop) if step > 0 else (stop, b.rng.choice([start, -n - 1]))
        strided = along(axis, slice(first, last, step))
        table += [(f"slice({name}, {first}, {last}, {step})", strided)] * 2
        table += [(f"permute({order})", lambda at: at.transpose(order))]
        table += [(f"swapAxes({name}, {other_name})", lambda at: at.swapaxes(axis, other))]
    if b.chance(0.04):
        return b.let("{}.flatten()", lambda a: reshaped(a, -1), x)
    call, function = b.rng.choice(table)
    owner = READ_ONLY if call.startswith("broadcastTo") else x.owner
    return b.bind("{}." + call, lambda tensor: tensor.view(function), x, owner=owner)


def reductions(x, nonempty):
    """By name: the function, and the type that it works in unless one is written."""
    exact = x.element if is_float(x.element) else INT64
    real = x.element if is_float(x.element) else FLOAT64
    table = {"sum": (m.summed, exact), "prod": (m.product, exact), "variance": (m.variance, real)}
    table["mean"] = m.mean, FLOAT32 if x.element is BOOLEAN else real
    if nonempty:
        table |= {"max": (m.peak(np.max), x.element), "min": (m.peak(np.min), x.element)}
        table |= {"argmax": (m.place(np.max), x.element), "argmin": (m.place(np.min), x.element)}
    return table


def pick_reduction(b, table):
    # The derivative of a product is many kernels, and a position has none.
    rare = 0.15 if b.scope.grad_depth else 0.5
    weights = {"sum": 3, "mean": 1.5, "prod": rare, "argmax": rare, "argmin": rare}
    name = b.rng.choices(list(table), [weights.get(name, 1) for name in table])[0]
    return name, *table[name]


def reduce(b):
    x = b.tensor(least_rank=1)
    axis, written = some_axis(b, x.rank)
    if is_float(x.element) and b.chance(0.15):
        name, compute = elementwise.choose(b, {"softmax": m.softmax, "logSoftmax": m.log_softmax})
        return b.let(f"{{}}.{name}({written})", lambda a: compute(a, [axis]), x)
    if x.element in NUMBERS and b.chance(0.08):
        small = tuple(b.rng.choice([1, n]) for n in x.shape[b.rng.randint(0, 1) :])
        call = f"{{}}.sumTo(Tensor.zeros({list(small)}))"
        return b.let(call, m.composite(lambda a: sum_to(a, small, x.shape)), x)
    table = reductions(x, x.shape[axis])
    if is_float(x.element):
        table["logSumExp"] = m.log_sum_exp, x.element
    name, compute, element = pick_reduction(b, table)
    keep = b.chance(0.65)
    shape = x.shape[:axis] + (1,) * keep + x.shape[axis + 1 :]
    function = name if name == "logSumExp" else name + "Axis"
    if name in ("sum", "mean") and b.chance(0.1):
        element = b.element(FLOATS)
        function += f"<{x.element.name}, {element.name}>"
    call = f"Tensor.{function}({{}}, {written}, {str(keep).lower()})"
    y = b.let(call, lambda a: reshaped(compute(m.cast(a, element), [axis]), shape), x)
    if y.element is x.element and b.fits(x.shape, y.shape) and b.chance(0.4):
        elementwise.binary(b, x, y)
    return y


def total(b):
    x = b.tensor()
    if x.element in NUMBERS and b.chance(0.1):
        return b.let(
            "{}.dot({})" if len(x.shape) == 1 else "{}.vdot({})", m.dot, x, b.twin(x), scalar=True
        )
    table = reductions(x, x.size)
    table |= {"std": (m.std, table["variance"][1]), "norm": (m.norm, table["variance"][1])}
    if not b.scope.grad_depth:
        table["any"] = m.peak(np.max) if x.size else lambda a, axes: truth(False), BOOLEAN
        table["all"] = m.peak(np.min) if x.size else lambda a, axes: truth(True), BOOLEAN
    name, compute, element = pick_reduction(b, table)
    ddof = [1] * (name in ("variance", "std") and b.chance(0.3))
    types = ""
    if name in ("sum", "mean", "prod", "variance", "std", "norm") and b.chance(0.15):
        element = b.element(FLOATS)
        types = f"<{x.element.name}, {element.name}>"

    def whole(a):
        return reshaped(compute(m.cast(a, element), range(x.rank), *ddof), ())

    y = b.let(f"Tensor.{name}{types}({{}}{', 1' * len(ddof)})", whole, x, scalar=True)
    if name == "std":
        # Alone, it is not a body for `Fuse`.
        y = b.let("{0} + {0}", lambda a: m.add(a, a), y, scalar=True)
    return y


def matmul(b):
    x = b.tensor(elements=NUMBERS, least_rank=1)
    left = b.chance(0.7)
    inner = x.shape[-1] if left else x.shape[max(x.rank - 2, 0)]
    lines = math.prod(n or 1 for n in x.shape) // (inner or 1)
    width = min(b.recipe.extents[3], 4 * b.most_elements // max(lines, inner))
    shape = (inner, width) if left else (width, inner)
    shape = b.rng.choices([shape, (inner,), (*(x.shape[:-2] or (2,)), *shape)], [8, 1, 2])[0]
    if x.rank == 2 and b.chance(0.15) and b.fits((lines, 1), (1, lines)):
        other = b.bind("{}.transpose()", lambda tensor: tensor.view(np.transpose), x, owner=x.owner)
    else:
        other = b.twin(x, shape)
    return b.let("{}.matmul({})", m.matmul, *([x, other] if left else [other, x]))


def assign(b):
    def writable(value):
        return not value.scalar and value.owner >= b.scope.grad_depth

    source = b.tensor()
    target = b.find(lambda v: writable(v) and v.element is source.element, 0.1)
    if b.chance(0.5):
        alike = b.find(lambda v: writable(v) and v.type == source.type and v.shape == source.shape)
        target = alike or target
    whole = target = target or b.let("{}.copy()", lambda a: a, source)
    if target.rank and b.chance(0.5):
        axis, _ = some_axis(b, target.rank)
        length = max(target.shape[axis] - b.rng.choice([1, 1, 2, 8]), 0)
        same = source.shape == target.shape
        target = sliced(b, target, axis, length)
        source = sliced(b, source if same else whole, axis, length)
    if not b.fits(source.shape, target.shape) or (
        np.broadcast_shapes(source.shape, target.shape) != target.shape
    ):
        source = b.scalar(target.element) if b.chance(0.4) else b.twin(target)
    if source is target or b.chance(0.3):
        changed = elementwise.binary(b, target, source)
        source = changed if (changed.type, changed.shape) == (target.type, target.shape) else source

    def action(state):
        state[target.name].assign(state[source.name].read())

    b.do([f"{target}.assign({source});"], action, [target, source])
    b.assigns = True
    # What comes next reads the written tensor, or something that was computed before the write.
    whole.used = False


def join(b):
    x = b.tensor(lambda v: v.rank < 6, least_rank=1)
    axis, written = some_axis(b, x.rank)
    if b.chance(0.3):
        widths = [b.rng.choice([0, 0, 1, 2]) for _ in range(2 * x.rank)]
        pairs = np.reshape(widths, (-1, 2))

        def padded(a):
            return moved(lambda zero, at: np.pad(at, pairs), a.like(0), a)

        return b.let(f"{{}}.pad({widths})", padded, x)
    if b.chance(0.35):
        name, function, other = "stack", np.stack, b.twin(x)
    else:
        extent = b.rng.choice([x.shape[axis], 0, 1, 3])
        name, function = "concat", np.concatenate
        other = b.twin(x, (*x.shape[:axis], extent, *x.shape[axis + 1 :]))
    pieces = b.rng.choice([[x, other], [other, x], [x, other, x]])
    call = f"Tensor.{name}([{', '.join(['{}'] * len(pieces))}], {written})"
    return b.let(call, lambda *all_: moved(lambda *at: function(at, written), *all_), *pieces)


def order(b):
    x = b.tensor(lambda v: v.rank < 5, least_rank=1)
    axis, written = some_axis(b, x.rank)
    n = x.shape[axis]
    kind = b.rng.choices(["cumsum", "sort", "argsort", "take", "shuffle"], [3, 2, 1, 3, 0.5])[0]
    if kind == "cumsum" or not n:
        element = x.element if is_float(x.element) else INT64
        return b.let(f"{{}}.cumsum({written})", lambda a: m.cumsum(m.cast(a, element), axis), x)
    if kind in ("sort", "argsort"):
        return b.let(f"{{}}.{kind}({written})", lambda a: getattr(m, kind)(a, axis), x)
    if kind == "take":
        at = elementwise.indices(b, n, b.rng.choice([(n,), (3,), (2, 2), (0,), ()]), True)
    else:

        def shuffled(seed):
            bits = draw((n,), int(seed.value), 3).astype(np.int64)
            return Ball(INT64, np.argsort(bits, kind="stable"))

        at = b.let(f"Random.permutation({n}, {{}})", shuffled, b.position(1000))
    if x.rank + at.rank > 7:
        return at
    return b.let(f"{{}}.take({{}}, {written})", lambda a, i: m.take(a, i, axis), x, at)


def one_hot(b):
    x = b.tensor(least_rank=1)
    if classes := x.shape[-1]:
        at = elementwise.indices(b, classes, x.shape[:-1], False)

        def rows(i):
            hot = m.equal(reshaped(i, (*i.shape, 1)), Ball(INT64, np.arange(classes)))
            return m.cast(hot, x.element)

        hot = b.let(
            f"Tensor.oneHot<{x.element.name}, {at.element.name}>({{}}, {classes})", rows, at
        )
        if b.fits(hot.shape, x.shape):
            elementwise.binary(b, x, hot)
