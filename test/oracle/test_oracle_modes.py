"""Forward mode against reverse mode, and `Vmap` against a loop: each operation, and random ones."""

import itertools
import os
import re

import numpy as np
import pytest

from oracle.elements import FLOAT64
from oracle.operands import LAYOUTS, tensor
from oracle.program import in_groups
from oracle.shapes import pick
from oracle.test_oracle_derivatives import (
    ASSIGNED,
    FUNCTIONS,
    difference,
    smooth_points,
    split,
)
from oracle.trials import TOLERANCES, Trial

ITEMS = 3
BATCHES = int(os.environ.get("OBLEA_ORACLE_BATCHES", "3"))


def typed(names, element):
    return ", ".join(f"Tensor<{element.name}> {name}" for name in names)


def add_modes(program, rng, name, operands, element, result_shape):
    """Shows J v and then each part of J' u. Gives u and v."""
    names = list(operands)
    v = [element.round(rng.uniform(-1, 1, each.value.shape)) for each in operands.values()]
    u = element.round(rng.uniform(-1, 1, result_shape))
    items = ", ".join(f"xs[{i}]" for i in range(len(names)))
    xs, vs = f"[{', '.join(names)}]", f"[{', '.join(f'd{each}' for each in names)}]"
    program.add(
        f"var f = (Tensor<{element.name}>[] xs) -> {name}({items}); show(Jvp(f)({xs}, {vs}).grads);"
        f"for (var g : Vjp(f)({xs}, u).grads) show(g);",
        u=tensor(element, u),
        **operands,
        **{f"d{each}": tensor(element, part) for each, part in zip(names, v, strict=True)},
    )
    return u, v


def add_batch(program, name, operands, element, axes):
    """Shows the function mapped along `axes`, and then item by item. Items differ by a factor."""
    made, items = [], []
    for each, axis in zip(operands, axes, strict=True):
        scaled = ", ".join(f"{each} * {1 + item / 1024}" for item in range(ITEMS))
        made.append(each if axis is None else f"Tensor.stack([{scaled}], {axis})")
        items.append(each if axis is None else f"{each} * (1 + ({element.name}) i / 1024)")
    listed = ", ".join("null" if axis is None else str(axis) for axis in axes)
    program.add(
        f"show(Vmap({name}, {listed})({', '.join(made)}));"
        f"for (int64 i = 0; i < {ITEMS}; i++) show({name}({', '.join(items)}));",
        **operands,
    )


def some_axes(rng, count):
    """At least one parameter is mapped, along its first or its last axis."""
    return pick(rng, [each for each in itertools.product([0, -1, None], repeat=count)][:-1])


def assert_adjoint(u, v, shown, tolerance, about):
    forward, *reverse = shown
    assert forward.shape == u.shape, about
    assert [each.shape for each in reverse] == [each.shape for each in v], about
    left = (u * forward).ravel()
    right = np.concatenate([(a * b).ravel() for a, b in zip(reverse, v, strict=True)])
    scale = 1 + abs(left).sum() + abs(right).sum()
    assert abs(left.sum() - right.sum()) <= tolerance * scale, about


def assert_batch(shown, tolerance, about):
    mapped, *items = shown
    scale = max(abs(mapped).max(initial=0), 1)
    np.testing.assert_allclose(mapped, items, 0, tolerance * scale, err_msg=about, strict=True)


@in_groups(FUNCTIONS, 12)
def test_each_operation(program, rng, names):
    program.declare(ASSIGNED)
    asked = []
    for number, function in enumerate(each for name in names for each in FUNCTIONS[name]):
        shapes = function.shapes
        x = smooth_points(rng, sum(np.prod(shape, dtype=int) for shape in shapes), function.domain)
        operands = {
            name: tensor(FLOAT64, part, pick(rng, LAYOUTS[:4]))
            for name, part in zip("abc", split(x, shapes), strict=False)
        }
        body = re.sub(r"\bE\b", "float64", function.expression)
        program.declare(
            f"Tensor<float64> f{number}({typed(operands, FLOAT64)}) {{ return {body}; }}"
        )
        result_shape = np.shape(function.reference(*split(x, shapes)))
        asked.append(
            (function, x, *add_modes(program, rng, f"f{number}", operands, FLOAT64, result_shape))
        )
        add_batch(program, f"f{number}", operands, FLOAT64, some_axes(rng, len(shapes)))
    shown = program.values()
    for (function, x, u, v), modes, batch in zip(asked, shown[::2], shown[1::2], strict=True):
        about = f"{function.expression} of {function.shapes}"
        assert_adjoint(u, v, modes, 1e-13, about)
        assert_batch(batch, 1e-13, about)

        def reference(point, function=function):
            return function.reference(*split(point, function.shapes))

        slope = difference(reference, np.concatenate([each.ravel() for each in v]))(x)
        np.testing.assert_allclose(modes[0], slope, 2e-7, 2e-7, err_msg=about)


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_functions(program, rng, batch):
    # The first of a batch is large, and the last has a half type.
    trials = [Trial(1000 + batch, number) for number in range(1, 5)]
    asked = []
    for trial in trials:
        program.declare(trial.source)
        name, shape = f"f{trial.n}", trial.function.evaluate(trial.inputs).shape
        asked.append(add_modes(program, rng, name, trial.operands, trial.element, shape))
        add_batch(program, name, trial.operands, trial.element, some_axes(rng, len(trial.inputs)))
    shown = program.values()
    for trial, (u, v), modes, mapped in zip(trials, asked, shown[::2], shown[1::2], strict=True):
        assert_adjoint(u, v, modes, TOLERANCES[trial.element], str(trial))
        assert_batch(mapped, TOLERANCES[trial.element], str(trial))
