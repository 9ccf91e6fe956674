"""Seeded random tensor functions, each as Oblea source and as NumPy.

The NumPy side accepts complex inputs and compares only their real parts. So the imaginary part of
f(x + i h v) / h is the derivative along v, with no difference to cancel.
"""

from dataclasses import dataclass

import numpy as np

from oracle import references
from oracle.shapes import pick

EXTENTS = [1, 2, 3, 7, 8, 9, 17, 31, 32, 33]


def larger(a, b):
    return np.where(a.real > b.real, a, np.where(a.real < b.real, b, (a + b) / 2))


def largest(x, axis=None, keepdims=False):
    ties = x.real == x.real.max(axis, keepdims=True)
    return (x * ties).sum(axis, keepdims=keepdims) / ties.sum(axis, keepdims=keepdims)


def variance(x, axis=None, keepdims=False):
    return ((x - x.mean(axis, keepdims=True)) ** 2).mean(axis, keepdims=keepdims)


def log_sum_exp(x, axis, keepdims):
    return np.log(np.exp(x).sum(axis, keepdims=keepdims))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


# Each is defined everywhere.
UNARY = {
    "-{0}": np.negative,
    "{0} * 0.75 + 0.25": lambda x: x * 0.75 + 0.25,
    "{0}.sin()": np.sin,
    "{0}.tanh()": np.tanh,
    "{0}.sigmoid()": sigmoid,
    "{0}.softplus()": lambda x: np.log(1 + np.exp(x)),
    "{0}.gelu()": lambda x: x * sigmoid(references.gelu_gate(x)),
    "({0} - 0.125).relu()": lambda x: np.where(x.real > 0.125, x - 0.125, 0),
    "({0} - 0.125).abs()": lambda x: np.where(x.real > 0.125, x - 0.125, 0.125 - x),
    "({0} / 4).exp()": lambda x: np.exp(x / 4),
    "({0} * {0} + 1).log()": lambda x: np.log(x * x + 1),
    "({0} * {0} + 1).rsqrt()": lambda x: 1 / np.sqrt(x * x + 1),
    "{0}.cast<float64>().cast<ELEMENT>().copy()": np.copy,
}
BINARY = {
    "{0} + {1}": np.add,
    "{0} - {1} / 3": lambda a, b: a - b / 3,
    "{0} * {1}": np.multiply,
    "{0} * {1} + {0}": lambda a, b: a * b + a,
    "{0} / ({1} * {1} + 1)": lambda a, b: a / (b * b + 1),
    "{0}.maximum({1})": larger,
    "Tensor.where({0} > 0.375, {1}, {0} * 2)": lambda a, b: np.where(a.real > 0.375, b, a * 2),
}
TOTALS = {
    "{0}.mean()": np.mean,
    "{0}.sum() / (ELEMENT) {0}.size()": np.mean,
    "{0}.max()": largest,
    "{0}.variance()": variance,
    "{0}.flatGet({0}.size() / 2)": lambda x: x.flat[x.size // 2],
}
ALONG_AN_AXIS = {
    "sumAxis": lambda x, axis, keepdims: x.sum(axis, keepdims=keepdims),
    "meanAxis": lambda x, axis, keepdims: x.mean(axis, keepdims=keepdims),
    "maxAxis": largest,
    "varianceAxis": variance,
    "logSumExp": log_sum_exp,
}


@dataclass(frozen=True)
class Step:
    """`statement` defines `name`. `compute` takes the values of `operands` and gives its own."""

    name: str
    statement: str
    compute: object
    operands: tuple


def broadcastable(left, right):
    return all(
        1 in pair or pair[0] == pair[1] for pair in zip(left[::-1], right[::-1], strict=False)
    )


class RandomFunction:
    """Maps the tensors x0, x1, ... to one tensor. Only a `fusible` one is legal under `Fuse`."""

    def __init__(self, rng, inputs, fusible, length):
        self.rng = rng
        self.inputs = [f"x{number}" for number in range(len(inputs))]
        self.values = dict(zip(self.inputs, inputs, strict=True))
        self.most_elements = 2 * max(each.size for each in inputs)
        self.steps = []
        self.unused = self.inputs[:1]
        moves = [self.unary] * 2 + [self.binary] * 3 + [self.view] * 2 + [self.reduce] * 3
        moves += [self.total] + ([] if fusible else [self.matmul] * 3 + [self.assign, self.move])
        while len(self.steps) < length:
            # Mostly a chain, with some steps that reuse an older value.
            pick(rng, moves)(self.choose(self.unused if rng.random() < 0.7 else self.names))
        while len(self.unused) > 1:
            self.join(*self.unused[-2:])
        self.result = self.unused[0]

    @property
    def names(self):
        return list(self.values)

    def body(self, element):
        text = "".join(f"    {step.statement}\n" for step in self.steps)
        return f"{text}    return {self.result};\n".replace("ELEMENT", element.name)

    def evaluate(self, inputs):
        values = dict(zip(self.inputs, inputs, strict=True))
        for step in self.steps:
            values[step.name] = np.asarray(step.compute(*(values[n] for n in step.operands)))
        return values[self.result]

    def add(self, expression, compute, *operands, then=""):
        name = f"v{len(self.steps)}"
        statement = f"var {name} = {expression};{then}".format(*operands, result=name)
        self.steps.append(Step(name, statement, compute, operands))
        self.values[name] = value = np.asarray(compute(*(self.values[n] for n in operands)))
        self.unused = [each for each in self.unused if each not in operands] + [name]
        # Large values would saturate what follows, and magnify rounding errors.
        if abs(value).max() > 8:
            by = 2.0 ** -np.ceil(np.log2(abs(value).max() / 2))
            return self.add(f"{{0}} * {by}", lambda x: x * by, name)
        return name

    def fits(self, left, right):
        if not broadcastable(left, right):
            return False
        return left == right or np.prod(np.broadcast_shapes(left, right)) <= self.most_elements

    def choose(self, names):
        """Favours large values, or else reductions would soon leave nothing to fuse."""
        sizes = np.array([self.values[name].size for name in names])
        return names[self.rng.choice(len(names), p=sizes / sizes.sum())]

    def partner(self, accepts):
        found = [name for name, value in self.values.items() if accepts(value.shape)]
        return pick(self.rng, found) if found else None

    def axis(self, x):
        rank = self.values[x].ndim
        return rank - 1 if self.rng.random() < 0.5 else int(self.rng.integers(rank))

    def join(self, a, b):
        if self.fits(self.values[a].shape, self.values[b].shape):
            self.add("{0} + {1}", np.add, a, b)
        else:
            self.add("{0} + {1}.mean()", lambda x, y: x + y.mean(), a, b)

    def unary(self, x):
        self.add(*pick(self.rng, list(UNARY.items())), x)

    def binary(self, x, other=None):
        other = other or self.partner(lambda shape: self.fits(shape, self.values[x].shape))
        self.add(*pick(self.rng, list(BINARY.items())), *self.rng.permutation([x, other]).tolist())

    def total(self, x):
        expression, compute = pick(self.rng, list(TOTALS.items()))
        other = self.choose(self.names)
        self.add(f"{{1}} * ({expression} + 0.5)", lambda a, b: b * (compute(a) + 0.5), x, other)

    def reduce(self, x):
        if self.values[x].ndim == 0:
            return
        axis = self.axis(x)
        if self.rng.random() < 0.2:
            self.add(f"{{0}}.softmax({axis})", lambda a: np.exp(a - log_sum_exp(a, axis, True)), x)
            return
        name, compute = pick(self.rng, list(ALONG_AN_AXIS.items()))
        keep = self.rng.random() < 0.7
        call = f"{{0}}.{name}({axis}, {str(keep).lower()})"
        reduced = self.add(call, lambda a: compute(a, axis, keep), x)
        if self.fits(self.values[reduced].shape, self.values[x].shape) and self.rng.random() < 0.7:
            self.binary(x, reduced)

    def view(self, x):
        shape = self.values[x].shape
        if not shape:
            self.add("{0}.broadcastTo([3])", lambda a: np.broadcast_to(a, [3]), x)
            return
        axis = self.axis(x)
        start = int(self.rng.integers(shape[axis] // 2 + 1))
        stop = int(self.rng.integers(max(start + 1, shape[axis] // 2), shape[axis] + 1))
        order = self.rng.permutation(len(shape)).tolist()
        shuffled = [shape[each] for each in order]
        views = {
            "transpose()": np.transpose,
            f"permute({order})": lambda a: a.transpose(order),
            f"reshape({shuffled})": lambda a: a.reshape(shuffled),
            f"reshape([-1, {shape[axis]}])": lambda a: a.reshape(-1, shape[axis]),
            f"slice({axis}, {start}, {stop})": lambda a: a.take(range(start, stop), axis),
            f"slice({axis}, {start}, {stop}, 2)": lambda a: a.take(range(start, stop, 2), axis),
            f"slice({axis}, {start}, -(1 << 30), -3)": lambda a: a.take(range(start, -1, -3), axis),
            f"index({axis}, {start})": lambda a: a.take(start, axis),
        }
        if len(shape) < 4 and self.fits((2, *shape), ()):
            views[f"broadcastTo({[2, *shape]})"] = lambda a: np.broadcast_to(a, [2, *shape])
            views[f"expandDims({axis})"] = lambda a: np.expand_dims(a, axis)
        call, compute = pick(self.rng, list(views.items()))
        self.add(f"{{0}}.{call}", compute, x)

    def matmul(self, x):
        left = self.values[x].shape

        def accepts(right):
            if not left or not right or left[-1] != right[max(len(right) - 2, 0)]:
                return False
            return self.fits((*left[:-1], 1), (*right[:-2], 1, right[-1] if right[1:] else 1))

        if other := self.partner(accepts):
            self.add("{0}.matmul({1})", np.matmul, x, other)
        elif other := self.partner(lambda shape: accepts(shape[::-1])):
            self.add("{0}.matmul({1}.transpose())", lambda a, b: a @ b.T, x, other)

    def assign(self, x):
        """Shifts a copy along an axis in place, and reads it through a view made before that."""
        shape = self.values[x].shape
        if not shape or shape[axis := self.axis(x)] < 2:
            return
        n = shape[axis]

        def compute(a):
            moved = np.concatenate([a.take([0], axis), a.take(range(n - 1), axis) * 0.5], axis)
            return moved.T

        self.add(
            "{0}.copy()",
            compute,
            x,
            then=" {{ var before = {result}.transpose(); "
            f"{{result}}.slice({axis}, 1, {n}).assign({{result}}.slice({axis}, 0, -1) * 0.5); "
            "{result} = before; }}",
        )

    def move(self, x):
        shape = self.values[x].shape
        if not shape or not self.fits((2, *shape), ()):
            return
        axis = self.axis(x)
        at = self.rng.integers(shape[axis], size=min(shape[axis], 9)).tolist()
        widths = [(1, 2) if each == axis else (0, 0) for each in range(len(shape))]
        moves = {
            f"{{0}}.cumsum({axis})": lambda a: a.cumsum(axis),
            f"{{0}}.take(Tensor.of({at}), {axis})": lambda a: a.take(at, axis),
            f"{{0}}.pad({np.ravel(widths).tolist()})": lambda a: np.pad(a, widths),
            f"Tensor.concat([{{0}}, -{{0}}], {axis})": lambda a: np.concatenate([a, -a], axis),
        }
        self.add(*pick(self.rng, list(moves.items())), x)


def input_shapes(rng, large):
    """A matrix or a batch of them, and operands that broadcast against it or multiply it."""
    rows, columns, width = (pick(rng, EXTENTS) for _ in range(3))
    if large:
        rows, columns = pick(rng, [(257, 255), (7, 8193), (8193, 7), (2047, 33)])
        width = min(width, rows)
    batch = (pick(rng, [2, 3]),) if not large and rng.random() < 0.4 else ()
    return [(*batch, rows, columns), (columns,), (rows, 1), (columns, width)]
