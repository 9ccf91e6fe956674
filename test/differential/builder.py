"""Builds a program from a recipe. Each statement has its text and its meaning, and is evaluated
at once, so that later steps know the types, shapes and signs of what they can use."""

import itertools
import math
import random
from dataclasses import dataclass, field

import numpy as np
from oracle.elements import BOOLEAN, ELEMENTS, FLOATS, INT64

from differential import arguments, mathematics
from differential.balls import Ball, is_float, rounded
from differential.memory import Tensor

READ_ONLY = -1
# In the order of ELEMENTS.
ELEMENT_WEIGHTS = [60, 12, 4, 4, 6, 5, 4, 2, 2, 3]
LITERALS = [0, 1, 1, 2, 2, 3, -1, 0.5, 0.5, -0.75, 1.5, 0.25, -0.0]
RARE_LITERALS = {"Math.INFINITY": math.inf, "-Math.INFINITY": -math.inf, "Math.NAN": math.nan}


@dataclass
class Value:
    """A variable. Statements in a `Grad` nested deeper than `owner` must not write to it."""

    name: str
    element: object
    shape: tuple
    scalar: bool
    owner: int = READ_ONLY
    used: bool = False

    def __str__(self):
        return self.name

    @property
    def type(self):
        return self.element.name if self.scalar else f"Tensor<{self.element.name}>"

    @property
    def size(self):
        return math.prod(self.shape)

    @property
    def rank(self):
        return len(self.shape)


@dataclass
class Scope:
    depth: int = 0
    grad_depth: int = 0
    values: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    actions: list = field(default_factory=list)

    def run(self, state):
        for action in self.actions:
            action(state)


class State(dict):
    """Tensors by name. `decided` turns false where the oracle cannot follow the program."""

    decided = True


class Builder:
    def __init__(self, recipe, moves):
        self.recipe, self.moves = recipe, moves
        self.scopes = [Scope()]
        self.state, self.constants = State(), {}
        self.storage, self.parameters, self.arguments = [], [], []
        self.assigns = self.branches = False
        self.most_elements = max(3 * math.prod(n or 1 for n in recipe.extents[:3]), 600)
        self.step = None

    @property
    def scope(self):
        return self.scopes[-1]

    def follow(self, steps):
        for step in steps:
            outer = dict(vars(self))
            self.step, self.rng = step, random.Random(step.seed)
            self.suffixes, self.turns = itertools.count(), itertools.count()
            self.older_parameters = len(self.parameters)
            self.moves[step.move](self)
            for name in ["step", "rng", "suffixes", "turns", "older_parameters"]:
                setattr(self, name, outer.get(name))

    def chance(self, probability):
        return self.rng.random() < probability

    def name(self, letter):
        suffix = next(self.suffixes)
        return f"{letter}{self.step.label}" + (f"_{suffix}" if suffix else "")

    def fits(self, *shapes):
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            return False
        return shape in shapes or math.prod(shape) <= self.most_elements

    def find(self, accepts, fresh=0.0):
        """A visible value, mostly the newest unused one, or None with probability `fresh`."""
        rng, turn, picks = random.Random(self.rng.random()), next(self.turns), self.step.picks
        found = [each for scope in self.scopes for each in scope.values if accepts(each)]
        found = [each for each in self.parameters if accepts(each)] + found
        if turn < len(picks) and (picks[turn] is None or picks[turn] in map(str, found)):
            chosen = next((each for each in found if each.name == picks[turn]), None)
        elif not found or rng.random() < fresh:
            chosen = None
        else:
            unused = [each for each in found if not each.used]
            chosen = unused[-1] if unused and rng.random() < 0.95 else rng.choice(found)
        if turn == len(picks):
            picks.append(chosen and chosen.name)
        return chosen

    def tensor(self, accepts=lambda value: True, elements=ELEMENTS, least_rank=0):
        """The operand that a step starts from."""
        rng, drawn = random.Random(self.rng.random()), self.element(elements)
        found = self.find(
            lambda v: v.element in elements and (v.scalar or v.rank >= least_rank) and accepts(v)
        )
        rows, columns, batch, _ = self.recipe.extents
        shapes = [(rows, columns), (rows * columns,), (batch, rows, columns)]
        shapes += [(rows, batch, columns), (batch, rows, 1, columns), (1,) * least_rank]
        weights = [30, 8, 4, 2, 1, 0.5]
        if self.recipe.tall:
            shapes[0], weights = (batch * rows, columns), [20, 0, 16, 3, 1, 0]
        shape = rng.choices(shapes, weights)[0]
        if found and found.scalar:
            # A scalar goes on by scaling a tensor.
            other = self.find(lambda v: v.rank and v.element is found.element)
            other = other if other and accepts(other) else self.argument(found.element, shape)
            if found.element is BOOLEAN:
                return self.let("{} ^ {}", mathematics.compare(np.not_equal), other, found)
            return self.let("{} * {}", mathematics.mul, other, found)
        if found:
            return found
        return self.argument(fixed if (fixed := self.recipe.element) in elements else drawn, shape)

    def element(self, among=ELEMENTS):
        return self.rng.choices(among, [ELEMENT_WEIGHTS[ELEMENTS.index(e)] for e in among])[0]

    def another(self, x, accepts):
        """Seldom `x` itself, since `x - x` and `x < x` leave nothing to check."""
        itself = self.chance(0.12)
        return self.find(lambda v: accepts(v) and (itself or v is not x), 0.3)

    def partner(self, x, element=None, scalars=0.25):
        """Something that broadcasts against `x`."""
        element = element or x.element
        if self.chance(scalars):
            return self.scalar(element)
        found = self.another(x, lambda v: v.element is element and self.fits(v.shape, x.shape))
        shapes = [
            x.shape,
            x.shape[1:],
            (*x.shape[:-1], 1),
            [self.rng.choice([1, n]) for n in x.shape],
        ]
        shape = tuple(self.rng.choices(shapes, [5, 2, 2, 1])[0])
        return found or self.argument(element, shape)

    def twin(self, x, shape=None):
        """A tensor of exactly this shape and type."""
        shape = x.shape if shape is None else shape
        found = self.another(
            x, lambda v: (v.element, v.shape, v.scalar) == (x.element, shape, False)
        )
        return found or self.argument(x.element, shape)

    def scalar(self, element, beside=None):
        if found := self.another(beside, lambda v: v.scalar and v.element is element):
            return found
        if self.chance(0.6):
            rare = is_float(element) and self.chance(0.04)
            return self.literal(element, self.rng.choice(list(RARE_LITERALS) if rare else LITERALS))
        numbers = arguments.Numbers("", element, 1, self.rng.randrange(10**6), arguments.SMOOTH)
        return self.parameter(arguments.scalar(numbers), True)

    def literal(self, element, number):
        value = rounded(element, RARE_LITERALS.get(number, number))
        name = f"({element.name}) {number if element in FLOATS else int(value)}"
        name = {BOOLEAN: str(bool(value)).lower(), INT64: f"{value}L"}.get(element, name)
        self.state[name] = self.constants[name] = Tensor.of(Ball(element, value))
        return Value(name, element, (), True)

    def position(self, limit):
        """An int64 below the limit: a literal, or an argument that differs between the rounds."""
        first = self.rng.randrange(limit)
        if self.chance(0.6):
            return self.literal(INT64, first)
        value = self.parameter(arguments.offset(first, limit), True)
        value.used = True
        return value

    def argument(self, element, shape):
        # Drawing from the step's own generator would make its other choices depend on this one.
        rng = random.Random(self.step.seed + len(self.parameters) - self.older_parameters + 1)
        kinds = ["dense", "transposed", "sliced", "strided", "broadcast", "swapped"]
        weights = [7, 1, 2, 1, 1, 8] if self.recipe.tall else [16, 2, 2, 1, 1, 0]
        kind = rng.choices(kinds, weights)[0]
        kind = kind if self.recipe.layouts else "dense"
        stored, call, function = arguments.layout(kind, shape, random.Random(rng.random()))
        size = math.prod(stored)
        style = rng.choices(arguments.STYLES, [6, 2, 2, 1])[0]
        slack, seed, shared = rng.choice([0, 0, 1, 5]), rng.randrange(10**6), rng.random() < 0.3
        roomy = [each for each in self.storage if each.element is element and each.count >= size]
        if shared and roomy and self.recipe.aliases:
            numbers = rng.choice(roomy)
        else:
            count = size + slack * self.recipe.layouts
            numbers = arguments.Numbers(f"s{len(self.storage)}", element, count, seed, style)
            self.storage.append(numbers)
            self.state[numbers.name] = numbers.make(0)
        starts = rng.choices([0, numbers.count - size, rng.randint(0, numbers.count - size)], k=2)
        value = self.parameter(arguments.window(numbers, starts, stored, call, function), False)
        value.owner = READ_ONLY if kind == "broadcast" else 0
        return value

    def parameter(self, argument, scalar):
        name = self.name("x")
        self.state[name] = argument.make(self.state, 0)
        self.parameters.append(self.describe(name, scalar, READ_ONLY))
        self.arguments.append(argument)
        return self.parameters[-1]

    def describe(self, name, scalar, owner):
        tensor = self.state[name]
        return Value(name, tensor.storage.content.element, tensor.shape, scalar, owner)

    def declare(self, name, scalar, owner):
        self.scope.values.append(self.describe(name, scalar, READ_ONLY if scalar else owner))
        return self.scope.values[-1]

    def do(self, lines, action, operands):
        for each in operands:
            each.used = True
        self.scope.lines += lines
        self.scope.actions.append(action)
        action(self.state)

    def bind(self, template, make, *operands, scalar=False, owner=READ_ONLY):
        """Defines a variable. `make` maps the operands' tensors to its tensor."""
        name = self.name("v")

        def action(state):
            state[name] = make(*(state[each.name] for each in operands))

        self.do([f"var {name} = {template.format(*operands)};"], action, operands)
        return self.declare(name, scalar, owner)

    def let(self, template, compute, *operands, scalar=False):
        """Defines a new tensor or a scalar. `compute` maps the operands' balls to its ball."""

        def make(*tensors):
            return Tensor.of(compute(*(each.read() for each in tensors)))

        return self.bind(template, make, *operands, scalar=scalar, owner=self.scope.depth)

    def values_of(self, x):
        return self.state[x.name].read().value
