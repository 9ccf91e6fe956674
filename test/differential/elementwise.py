"""Moves that add an elementwise or scalar operation to a program, or create a tensor."""

import math

import numpy as np
from oracle.elements import (
    BOOLEAN,
    DISCRETE,
    ELEMENTS,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT64,
    INTEGERS,
    NUMBERS,
)
from oracle.test_oracle_random import draw, fraction

from differential import mathematics as m
from differential.balls import Ball, broadcast, detached, is_float, loosely, mapped, selected, truth


def bitwise(function):
    return lambda a, b: mapped(function, [a, b])


def test(function):
    return lambda x: mapped(function, [x], element=BOOLEAN)


unequal, at_most = m.compare(np.not_equal), m.compare(np.less_equal)
ON_FLOATS = {
    "exp": m.exp,
    "expm1": m.expm1,
    "sin": m.sin,
    "cos": m.cos,
    "tan": m.tan,
    "tanh": m.tanh,
    "erf": m.erf,
}
ON_POSITIVES = {"log": m.log, "log1p": m.log1p, "sqrt": m.sqrt}
ON_NUMBERS = {"abs": m.absolute, "floor": m.steps(np.floor), "ceil": m.steps(np.ceil)}
ON_NUMBERS["round"] = m.steps(np.rint)
ACTIVATIONS = {"sigmoid": m.sigmoid, "softplus": m.softplus, "silu": m.silu, "gelu": m.gelu}
ARITHMETIC = {"+": m.add, "-": m.sub, "*": m.mul, "/": m.div, "%": m.rem}
LOGIC = {"&": bitwise(np.bitwise_and), "|": bitwise(np.bitwise_or), "^": bitwise(np.bitwise_xor)}
ORDERS = {"<": m.less, "<=": at_most, ">": lambda a, b: m.less(b, a)}
ORDERS[">="] = lambda a, b: at_most(b, a)
NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "rem", "&": "and", "|": "or"}
NAMES |= {"^": "xor", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def choose(b, table):
    return b.rng.choice(list(table.items()))


def operator(b, symbol, compute, left, right):
    template = f"Tensor.{NAMES[symbol]}({{}}, {{}})" if b.chance(0.3) else f"{{}} {symbol} {{}}"
    if right.scalar and symbol in "+-*/" and b.chance(0.5):
        template = f"{{}}.{NAMES[symbol]}Scalar({{}})"
    return b.let(template, compute, left, right)


def mostly_positive(b, x):
    """A NaN would spread through the sums, and hide what else is wrong."""
    if not b.chance(0.9) or not (b.values_of(x) < 0).any():
        return x
    return b.let("Math.abs({})" if x.scalar else "{}.abs()", m.absolute, x, scalar=x.scalar)


def unary(b):
    x = b.tensor()
    table = {"copy": lambda x: x}
    if x.element is BOOLEAN:
        b.let(b.rng.choice(["!{}", "{}.not()"]), lambda x: mapped(np.logical_not, [x]), x)
        return
    if b.chance(0.08):
        b.let(b.rng.choice(["-{}", "{}.neg()", "{}.negate()"]), m.neg, x)
        return
    table |= ON_NUMBERS | {"relu": m.relu, "detach": detached}
    if is_float(x.element):
        table |= ON_FLOATS | ON_POSITIVES | ACTIVATIONS | {"rsqrt": m.rsqrt}
    name, compute = choose(b, table)
    if b.scope.grad_depth and name in ["floor", "ceil", "round", "detach"]:
        # These end a gradient, so they get a second draw.
        name, compute = choose(b, table)
    b.let(
        f"{{}}.{name}()", compute, mostly_positive(b, x) if name in [*ON_POSITIVES, "rsqrt"] else x
    )


def merge(b, x, y):
    """Something of the type and shape of `x` that also depends on `y`."""
    y = y if y.element is x.element else cast(b, y, x.element)
    if (
        not b.fits(x.shape, y.shape)
        or np.broadcast_shapes(x.shape, y.shape) != x.shape
        or (x.scalar and not y.scalar)
    ):
        y = b.let("{}.any()", _any, y, scalar=True) if y.element is BOOLEAN else total(b, y)
    call, compute = ("{} ^ {}", LOGIC["^"]) if x.element is BOOLEAN else ("{} + {}", m.add)
    return b.let(f"({x.type}) ({call})" if x.scalar else call, compute, x, y, scalar=x.scalar)


def _any(x):
    return m.reshaped(m.peak(np.max)(x, range(len(x.shape))), ()) if x.value.size else truth(False)


def total(b, x):
    call = (
        "{}.sum()"
        if is_float(x.element)
        else f"Tensor.sum<{x.element.name}, {x.element.name}>({{}})"
    )
    return b.let(call, lambda a: m.reshaped(m.summed(a, range(x.rank)), ()), x, scalar=True)


def divisor(b, x):
    if is_float(x.element):
        return x
    return b.let(f"({x.type}) ({{}} | 1)" if x.scalar else "{} | 1", _odd, x, scalar=x.scalar)


def _odd(x):
    return LOGIC["|"](x, x.like(1))


def power(b, x):
    exponent = b.partner(x, scalars=0.6)
    if is_float(x.element):
        whole = (b.values_of(exponent) % 1 == 0).all()
        return b.let("{}.pow({})", m.power, x if whole else mostly_positive(b, x), exponent)
    low = f"({x.element.name}) ({{}} & 7)" if exponent.scalar else "({} & 7)"
    return b.let(f"{{}}.pow({low})", lambda a, p: m.power(a, LOGIC["&"](p, p.like(7))), x, exponent)


def binary(b, x=None, other=None):
    x = x or b.tensor()
    kinds = {"extreme": 2}
    if x.element in DISCRETE:
        kinds |= {"logic": 3}
    if x.element in NUMBERS:
        kinds |= {"+": 4, "-": 3, "*": 5, "/": 2, "clip": 0.5, "mixed": 0.3}
        # Integer powers take LLVM ten times as long as the others.
        kinds["pow"] = 1.2 if is_float(x.element) else 0.15
        kinds["%"] = 0 if b.scope.grad_depth else 0.5
    kind = b.rng.choices(list(kinds), kinds.values())[0]
    if kind == "pow":
        return power(b, x)
    if kind == "mixed":
        other, result = b.partner(x, b.element()), b.element(FLOATS)
        call = f"Tensor.div<{x.element.name}, {other.element.name}, {result.name}>({{}}, {{}})"
        return b.let(call, lambda p, q: m.div(m.cast(p, result), m.cast(q, result)), x, other)
    left, right = b.rng.sample([x, other or b.partner(x)], 2)
    if kind == "clip":
        high = b.scalar(x.element, left)
        call = "Tensor.clip({}, {}, {})"
        return b.let(call, lambda t, p, q: m.minimum(m.maximum(t, p), q), left, right, high)
    if kind == "extreme":
        name, compute = choose(b, {"maximum": m.maximum, "minimum": m.minimum})
        return b.let(f"Tensor.{name}({{}}, {{}})", compute, left, right)
    if kind == "logic":
        return operator(b, *choose(b, LOGIC), left, right)
    return operator(b, kind, ARITHMETIC[kind], left, divisor(b, right) if kind in "/%" else right)


def compare(b, x=None):
    x = x or b.tensor()
    if is_float(x.element) and b.chance(0.1):
        name, function = choose(b, {"isNan": np.isnan, "isFinite": np.isfinite})
        return b.let(f"{{}}.{name}()", test(function), x)
    other = b.partner(x, scalars=0.5)
    if x.element is BOOLEAN or b.chance(0.25):
        name, compute = choose(b, {"eq": m.equal, "ne": unequal})
        return b.let(f"{{}}.{name}({{}})", compute, x, other)
    return operator(b, *choose(b, ORDERS), x, other)


def select(b):
    x = b.tensor()
    condition = x if x.element is BOOLEAN else compare(b, x)
    if x.element is BOOLEAN:
        x = b.partner(condition, b.element())
    if b.chance(0.1):
        other, result = b.partner(condition, b.element()), b.element()
        types = f"{x.element.name}, {other.element.name}, {result.name}"

        def converted(c, p, q):
            return selected(c, m.cast(p, result), m.cast(q, result))

        return b.let(f"Tensor.where<{types}>({{}}, {{}}, {{}})", converted, condition, x, other)
    sides = b.rng.sample([x, b.partner(condition, x.element)], 2)
    return b.let("Tensor.where({}, {}, {})", selected, condition, *sides)


def cast(b, x=None, element=None):
    x = x or b.tensor()
    among = FLOATS if b.chance(0.9) and b.scope.grad_depth else ELEMENTS
    element = element or b.rng.choice([*among, FLOAT32])
    call = f"({element.name}) {{}}" if x.scalar else f"{{}}.cast<{element.name}>()"
    if x.scalar and x.element is BOOLEAN:
        call = f"({element.name}) ({{}} ? 1 : 0)"
    return b.let(call, lambda a: m.cast(a, element), x, scalar=x.scalar)


def some_scalar(b, elements=NUMBERS):
    if found := b.find(lambda v: v.scalar and v.element in elements, 0.1):
        return found
    x = b.tensor(lambda v: not v.scalar, elements)
    if x.size and b.chance(0.5):
        return element(b, x)
    return total(b, x)


def condition(b):
    x = some_scalar(b)
    if is_float(x.element) and b.chance(0.2):
        name, function = choose(b, {"isNan": np.isnan, "isFinite": np.isfinite})
        return b.let(f"Math.{name}({{}})", test(function), x, scalar=True)
    symbol, compute = choose(b, ORDERS | {"==": m.equal, "!=": unequal})
    return b.let(f"{{}} {symbol} {{}}", compute, x, b.scalar(x.element, x), scalar=True)


def scalar(b, x=None):
    x = x or some_scalar(b)
    if b.chance(0.15):
        return cast(b, x, b.element(NUMBERS))
    if is_float(x.element) and b.chance(0.5):
        name, compute = choose(b, ON_FLOATS | ON_POSITIVES | ON_NUMBERS)
        x = mostly_positive(b, x) if name in ON_POSITIVES else x
        return b.let(f"Math.{name}({{}})", compute, x, scalar=True)
    table = {f"({x.type}) ({{}} {symbol} {{}})": ARITHMETIC[symbol] for symbol in "+-*"}
    table |= {"Math.max({}, {})": m.maximum, "Math.min({}, {})": m.minimum}
    if is_float(x.element):
        table |= {"{} / {}": m.div, "Math.pow({}, {})": m.power}
    return b.let(*choose(b, table), x, b.scalar(x.element, x), scalar=True)


def element(b, x=None):
    x = x or b.tensor(lambda v: not v.scalar)
    if not x.size:
        return None
    if x.rank and b.chance(0.5):
        at = [b.position(n) for n in x.shape]
        holes = ", ".join(["{}"] * x.rank)
        call = f"get{x.rank}({holes})" if x.rank < 3 and b.chance(0.7) else f"getAt([{holes}])"

        def read(a, *at):
            return m.moved(lambda all_: all_[tuple(each.value for each in at)], a)

        return b.let("{}." + call, read, x, *at, scalar=True)
    at = b.position(x.size)
    if b.chance(0.25):
        at = b.let("{}.argmax()", _argmax, x, scalar=True)
    return b.let("{}.flatGet({})", lambda a, i: m.take(m.reshaped(a, -1), i, 0), x, at, scalar=True)


def _argmax(x):
    return m.reshaped(m.place(np.max)(x, range(len(x.shape))), ())


def linspace(start, stop, n):
    with loosely():
        low, high = m.cast(start, FLOAT64), m.cast(stop, FLOAT64)
        step = m.div(m.sub(high, low), low.like(n - 1)) if n > 1 else low.like(0)
        points = m.cast(m.add(m.mul(Ball(FLOAT64, np.arange(n)), step), low), start.element)
    return selected(truth((np.arange(n) == n - 1) & (n > 1)), stop, points)


def normal(element, shape, seed):
    bits = draw(shape, seed, 1)
    radial, turn = FLOAT32.round(1 - fraction(bits, 31)), fraction(bits >> 32, 24)
    if element is FLOAT64:
        radial, turn = 1 - fraction(bits, 53), fraction(draw(shape, seed, 2), 53)
    radial, turn = Ball(element.working, radial), Ball(element.working, turn)
    with loosely():
        radius = m.sqrt(m.mul(radial.like(-2), m.log(radial)))
        return m.cast(m.mul(radius, m.cos(m.mul(turn.like(2 * math.pi), turn))), element)


def create(b):
    """Makes a tensor from nothing, and mostly combines it with another."""
    x = b.tensor()
    e, shape, n = x.element, x.shape, x.shape[-1] if x.shape else 1
    s, seed, typed = b.scalar(e), b.position(1000), f"<{e.name}>"

    def filled(number):
        return lambda *_: m.cast(Ball(INT64, np.full(shape, number)), e)

    table = [
        (f"full({list(shape)}, {{}})", lambda v: broadcast(v, shape), s),
        ("fullLike({}, {})", lambda _, v: broadcast(v, shape), x, s),
        (f"zeros{typed}({list(shape)})", filled(0)),
        (f"ones{typed}({list(shape)})", filled(1)),
        ("zerosLike({})", filled(0), x),
        ("onesLike({})", filled(1), x),
    ]
    if n < 300 and b.fits((n, n), shape):
        table += [(f"eye{typed}({n})", lambda: m.cast(truth(np.eye(n)), e))] * 3
    if e in NUMBERS:
        table += [(f"arange{typed}({n})", lambda: m.cast(Ball(INT64, np.arange(n)), e))] * 2
    if e in FLOATS:
        table += [(f"linspace({{}}, {{}}, {n})", lambda p, q: linspace(p, q, n), s, b.scalar(e, s))]
    if 0 < n < 10 or n == 16:
        items = [s, b.scalar(e, s)]
        holes = ", ".join(f"{{{b.rng.randrange(2)}}}" for _ in range(n))
        order = [int(hole[1]) for hole in holes.split(", ")]
        gather = lambda *v: m.moved(lambda *at: np.array(at)[order], *v)  # noqa: E731
        table += [(f"of{typed}([{holes}])", gather, *items)] * 2
    table = [("Tensor." + call, *rest) for call, *rest in table]
    if e in FLOATS:
        call = f"{typed}({list(shape)}, {{}})"

        def uniform(at):
            return Ball(e, fraction(draw(shape, int(at.value), 0), e.digits))

        table += [("Random.uniform" + call, uniform, seed)] * 2
        table += [("Random.normal" + call, lambda at: normal(e, shape, int(at.value)), seed)]
    made = b.let(*b.rng.choice(table))
    if b.chance(0.85):
        binary(b, x, made)


def indices(b, limit, shape, negative):
    """Integers in [0, limit), or in (-limit, limit)."""
    found = b.find(lambda v: v.element in INTEGERS and not v.scalar and v.size <= math.prod(shape))
    found = found or b.argument(b.element(INTEGERS), shape)
    limit = min(limit, 127 if found.element.name == "int8" else 255)
    if negative:
        return b.let(f"{{}} % {limit}", lambda a: m.rem(a, a.like(limit)), found)
    return b.let(f"({{}} % {limit}).abs()", lambda a: m.absolute(m.rem(a, a.like(limit))), found)
