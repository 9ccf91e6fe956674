"""Random subscripts against NumPy: read and written, eagerly, under `Jit`, and by gradients."""

import os
from dataclasses import dataclass, field

import numpy as np
import pytest

from oracle.elements import BOOLEAN, FLOAT64, INT32, INT64
from oracle.operands import LAYOUTS, scalar, tensor
from oracle.program import Want
from oracle.shapes import pick

BATCHES = 2 * int(os.environ.get("OBLEA_ORACLE_BATCHES", "3"))
SUBSCRIPTS_IN_A_BATCH = 10
T = "Tensor<float64>"


@dataclass
class Subscript:
    """A random subscript of a tensor of `shape`, as Oblea's text and as NumPy's key."""

    rng: np.random.Generator
    shape: tuple
    texts: list = field(default_factory=list)
    key: list = field(default_factory=list)
    operands: dict = field(default_factory=dict)
    parameters: list = field(default_factory=list)

    def __post_init__(self):
        rank = len(self.shape)
        self.kind = pick(self.rng, ["element", "view", "view", "tensors", "tensors", "mask"])
        self.common = pick(self.rng, [(3,), (2, 3), (5,), (0,)])
        if self.kind == "element":
            for extent in self.shape:
                self.add_integer(extent)
            return
        if self.kind == "mask":
            self.add_mask(rank)
            return
        named = int(self.rng.integers(1, rank + 1))
        dots = int(self.rng.integers(named + 1)) if self.rng.random() < 0.4 else None
        special = self.rng.integers(named)
        for place in range(named + 1):
            if place == dots:
                self.add("...", Ellipsis)
            if self.rng.random() < 0.15:
                self.add("null", None)
            if place < named:
                after_dots = dots is not None and place >= dots
                self.add_item(self.shape[place + after_dots * (rank - named)], place == special)

    def add(self, text, key):
        self.texts.append(text)
        self.key.append(key)

    def operand(self, kind, value):
        name = f"i{len(self.operands)}"
        self.operands[name] = value
        self.parameters.append(f"{kind} {name}")
        return name

    def number(self, value):
        """A literal, or an argument."""
        return (
            str(value) if self.rng.random() < 0.6 else self.operand("int64", scalar(INT64, value))
        )

    def add_item(self, extent, is_special):
        if self.kind == "tensors" and (is_special or self.rng.random() < 0.4):
            self.add_tensor(extent)
        elif is_special or self.rng.random() < 0.6:
            self.add_slice(extent)
        else:
            self.add_integer(extent)

    def add_integer(self, extent):
        at = int(self.rng.integers(-extent, extent))
        self.add(self.number(at), at)

    def add_slice(self, extent):
        ends = [
            None if self.rng.random() < 0.5 else int(self.rng.integers(-extent - 2, extent + 3))
            for _ in range(2)
        ]
        step = pick(self.rng, [None, None, None, 1, 2, 3, -1, -1, -2])
        parts = ["" if each is None else self.number(each) for each in ends]
        self.add(":".join(parts + [str(step)] * (step is not None)), slice(*ends, step))

    def add_tensor(self, extent):
        shape = pick(self.rng, [self.common, self.common, self.common[-1:], (1,), ()])
        at, element = self.rng.integers(-extent, extent, shape), pick(self.rng, [INT32, INT64])
        self.add(self.operand(f"Tensor<{element.name}>", tensor(element, at)), at)

    def add_mask(self, rank):
        chosen = self.rng.random(self.shape[: self.rng.integers(1, rank + 1)]) < 0.5
        self.add(self.operand("Tensor<boolean>", tensor(BOOLEAN, chosen)), chosen)

    def __str__(self):
        return f"[{', '.join(self.texts)}]"


def whole_numbers(rng, shape):
    """All that is done with them is exact."""
    return rng.integers(-9, 10, shape).astype(float)


def want(values, form="tensor"):
    return Want(FLOAT64, np.array(values), form, signed_zeros=False)


def written(x, key, operator, y):
    x = x.copy()
    if operator == "=":
        x[key] = y
    elif operator == "*=":
        x[key] *= y
    else:
        np.add.at(x, key, y if operator == "+=" else -y)
    return x


def slopes(function, x):
    """Of a function that is linear in each element."""
    units = np.eye(x.size).reshape(x.size, *x.shape)
    return np.array([function(x + unit) - function(x) for unit in units]).reshape(x.shape)


def expect_read(program, rng, number, x, subscript):
    key, is_element = tuple(subscript.key), subscript.kind == "element"
    part = x[key]
    parameters = ", ".join([f"{T} x", *subscript.parameters])
    arguments = ", ".join(["x", *subscript.operands])
    read = f"Tensor.full([], x{subscript})" if is_element else f"x{subscript}"
    program.declare(f"{T} read{number}({parameters}) {{ return {read}; }}")
    w = whole_numbers(rng, part.shape)
    loss = f"({parameters}, {T} w) -> (read{number}({arguments}) * w).sum()"
    program.add(
        f"show(read{number}({arguments})); show(Jit(read{number})({arguments}));"
        f"show(Grad({loss})({arguments}, w).grads);",
        want(part),
        want(part),
        want(slopes(lambda a: np.sum(a[key] * w), x)),
        x=tensor(FLOAT64, x, pick(rng, LAYOUTS[:4])),
        w=tensor(FLOAT64, w),
        **subscript.operands,
    )


def expect_write(program, rng, number, x, subscript):
    key, shape = tuple(subscript.key), x[tuple(subscript.key)].shape
    operator = pick(rng, ["=", "=", "+=", "-=", "*="])
    is_scalar = subscript.kind == "element" or rng.random() < 0.25
    y = whole_numbers(rng, () if is_scalar else shape[rng.integers(len(shape) + 1) :])
    w = whole_numbers(rng, x.shape)
    rest = "".join(f", {each}" for each in subscript.parameters)
    given = "".join(f", {each}" for each in subscript.operands)
    value = "y.sum()" if is_scalar else "y"
    program.declare(f"""
void write{number}({T} x, {T} y{rest}) {{ x{subscript} {operator} {value}; }}
float64 loss{number}({T} x, {T} y, {T} w{rest}) {{
    var z = x.copy();
    write{number}(z, y{given});
    return (z * w).sum();
}}""")
    after = written(x, key, operator, y)
    program.add(
        f"for (var g : GradAll<2>(loss{number})(x, y, w{given}).grads) show(g);"
        f"write{number}(x, y{given}); show(x); Jit(write{number})(twin, y{given}); show(twin);",
        want(slopes(lambda a: np.sum(written(a, key, operator, y) * w), x)),
        want(slopes(lambda b: np.sum(written(x, key, operator, b) * w), y)),
        want(after),
        want(after),
        x=tensor(FLOAT64, x, pick(rng, LAYOUTS[:4])),
        twin=tensor(FLOAT64, x, pick(rng, LAYOUTS[:4])),
        y=tensor(FLOAT64, y),
        w=tensor(FLOAT64, w),
        **subscript.operands,
    )


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_subscripts(program, rng, batch):
    for number in range(SUBSCRIPTS_IN_A_BATCH):
        shape = tuple(rng.integers(1, 6, rng.integers(1, 5)).tolist())
        x, subscript = whole_numbers(rng, shape), Subscript(rng, shape)
        expect_read(program, rng, number, x, subscript)
        expect_write(program, rng, number, x, subscript)
    program.check()
