"""Moves with a body: branches, loops and transforms of lambdas, which nest and capture."""

from contextlib import contextmanager

import numpy as np
from oracle.elements import FLOAT32, FLOATS

from differential import elementwise
from differential import mathematics as m
from differential.balls import gradient, is_float, moved, variable
from differential.builder import READ_ONLY, Scope
from differential.memory import Tensor
from differential.recipes import FUSIBLE


@contextmanager
def nested(b, grad=False):
    outer = b.scope
    depth = outer.depth + 1
    b.scopes.append(Scope(depth, depth if grad else outer.grad_depth))
    yield b.scope
    b.scopes.pop()


def stand_in(b, x, owner):
    """A variable of the body, which starts as `x`."""
    name = b.name("p")
    b.state[name] = b.state[x.name]
    x.used = True
    return b.declare(name, x.scalar, owner)


def newest(b):
    """The last value of the body that nothing has read since it was computed or written."""
    return ([each for each in b.scope.values if not each.used] or b.scope.values)[-1]


def indented(lines):
    return ["    " + line for line in lines]


def lambda_lines(before, parameters, body, result, after):
    head = ", ".join(f"{each.type} {each}" for each in parameters)
    return [f"{before}({head}) -> {{", *indented([*body.lines, f"return {result};"]), "}" + after]


def repeated(b, head, times, operands):
    """`times` gives how often the body runs. Each time, it replaces a variable by one like it."""
    x = b.tensor()
    with nested(b) as body:
        p = stand_in(b, x, READ_ONLY if head.startswith("for") else x.owner)
        b.follow(b.step.body)
        y = newest(b)
        if (y.type, y.shape) != (x.type, x.shape):
            y = elementwise.merge(b, p, y)
    name = b.name("v")

    def action(state):
        state[name] = state[x.name]
        for _ in range(times(state, body, p, x)):
            state[p.name] = state[name]
            body.run(state)
            state[name] = state[y.name]

    inside = indented([f"var {p} = {name};", *body.lines, f"{name} = {y};"])
    b.do([f"var {name} = {x};", head + " {", *inside, "}"], action, operands)
    b.declare(name, False, min(p.owner, y.owner, b.scope.depth))


def loop(b):
    count, i = b.position(4), b.name("i")
    head = f"for (int64 {i} = 0; {i} < {count}; {i}++)"
    repeated(b, head, lambda state, *_: int(state[count.name].read().value), [count])


def branch(b):
    condition, b.branches = elementwise.condition(b), True

    def times(state, body, p, x):
        taken = state[condition.name].read()
        state.decided &= not taken.unknown
        if not taken.value:
            # Both arms are followed, and the products in this one get a zero gradient.
            before = [(each.storage, each.storage.content) for each in state.values()]
            state[p.name] = state[x.name]
            body.run(state)
            for storage, content in before:
                storage.content = content
        return int(taken.value)

    repeated(b, f"if ({condition})", times, [condition])


def transformed(b, before, after, decided=True):
    """A transform that changes no meaning, or none that the oracle follows."""
    x = b.tensor()
    with nested(b) as body:
        p = stand_in(b, x, x.owner)
        b.follow(b.step.body)
        y = newest(b)
    name = b.name("v")

    def action(state):
        state[p.name] = state[x.name]
        body.run(state)
        state[name] = state[y.name]
        state.decided &= decided

    b.do(lambda_lines(f"var {name} = {before}(", [p], body, y, f"{after})({x});"), action, [])
    b.declare(name, y.scalar, min(y.owner, b.scope.depth))


def jit(b):
    transformed(b, "Jit", "")


def fuse(b):
    transformed(b, "Fuse", "")


def autocast(b):
    policy = f', MixedPrecision.of("{b.rng.choice(["float16", "bfloat16"])}")'
    transformed(b, "Autocast", policy, decided=False)


def as_loss(b, y):
    if not is_float(y.element):
        y = elementwise.cast(b, y, FLOAT32)
    if y.scalar:
        return y
    # Weights tell the elements of the gradient apart.
    if b.chance(0.8):
        y = b.let("{} * {}", m.mul, y, b.twin(y))
    return elementwise.total(b, y)


def vmap(b):
    over_scalars = b.chance(0.7)
    x = elementwise.some_scalar(b, FLOATS) if over_scalars else b.tensor()
    other = b.scalar(x.element, x) if over_scalars else b.twin(x)
    items = [x, *b.rng.choices([x, other], k=b.rng.choice([1, 2, 8] if over_scalars else [0, 1]))]
    with nested(b) as body:
        p = stand_in(b, x, min(x.owner, other.owner))
        b.follow(b.step.body)
        y = as_loss(b, newest(b)) if over_scalars and b.chance(0.8) else newest(b)
    name = b.name("v")

    def action(state):
        results = []
        for item in items:
            state[p.name] = state[item.name]
            body.run(state)
            results.append(state[y.name])
        state[name] = Tensor.of(moved(lambda *at: np.stack(at), *(each.read() for each in results)))

    before = f"var {name} = Tensor.{'of' if y.scalar else 'stack'}(Vmap("
    b.do(lambda_lines(before, [p], body, y, f")([{', '.join(map(str, items))}]));"), action, items)
    b.declare(name, False, b.scope.depth)


def grad(b):
    by_scalar = b.chance(0.15)
    x = elementwise.some_scalar(b, FLOATS) if by_scalar else b.tensor(elements=FLOATS)
    twice, given = by_scalar and b.chance(0.6), [x]
    # A body may write to its parameter, if nothing else can see that.
    private = not by_scalar and b.chance(0.2)
    if not by_scalar and b.chance(0.3):
        given.insert(0, b.twin(x, x.shape[b.rng.randint(0, 1) :]))
    wrapper = b.rng.choices(["", "Jit", "Fuse"], [8, 1, 1])[0]
    if wrapper == "Fuse" and not all(
        step.move in FUSIBLE and not step.body for step in b.step.body
    ):
        wrapper = ""
    with nested(b, grad=True) as body:
        parameters = [stand_in(b, each, body.depth if private else READ_ONLY) for each in given]
        b.follow(b.step.body)
        y = newest(b)
        if not parameters[0].used and y is not parameters[0]:
            y = elementwise.merge(b, y, parameters[0])
        loss = as_loss(b, y)
    twice = twice and loss.element is x.element
    result, value, names = b.name("g"), b.name("v"), [b.name("v") for _ in given]

    def action(state):
        first_product = len(m.products)
        variables = [variable(state[each.name].read()) for each in given]
        state.update((p.name, Tensor.of(v)) for p, v in zip(parameters, variables, strict=True))
        body.run(state)
        outcome = state[loss.name].read()
        if twice:
            outcome = gradient(outcome, variables[0], m.products[first_product:])
        state[value], products = Tensor.of(outcome), m.products[first_product:]
        for name, by in zip(names, variables, strict=True):
            state[name] = Tensor.of(gradient(outcome, by, products))

    transforms = ["GradAll" if len(given) > 1 else "Grad"] * (1 + twice) + [wrapper] * bool(wrapper)
    call = ", ".join(f"{each}.copy()" if private else each.name for each in given)
    before = f"var {result} = " + "".join(each + "(" for each in transforms)
    lines = lambda_lines(before, parameters, body, loss, f"{')' * len(transforms)}({call});")
    lines.append(f"var {value} = {result}.value;")
    for i, name in enumerate(names):
        lines.append(f"var {name} = {result}.grads{f'[{i}]' if len(given) > 1 else ''};")
    b.do(lines, action, [])
    b.declare(value, True, READ_ONLY)
    for name in names:
        b.declare(name, by_scalar, b.scope.depth)
