"""Long loops under `Grad`, which unroll to either side of the limits.

Each must give the gradient that central differences give, or stop with a located `LIMIT` error.
"""

import json
import math
import random
import re
from dataclasses import dataclass

import numpy as np

from differential.campaign import Family
from differential.runner import LOCATED_ERROR, Failure, Runner

# The range of a loop's operations, before `Grad` adds to them. The limits are 1,000,000 and then
# 1,500,000. With its derivative, an operation becomes two to twenty.
FEWEST, MOST = 60_000, 1_300_000
# Here the loop itself fits, and mostly its derivative does not.
BETWEEN_LIMITS = 700_000, 950_000
STEP = 1e-4
TOLERANCE = 1e-6
# Slopes for `y`, from the parameters `a` and `b`: the source, its operations, and its value.
SLOPES = [
    ("Math.sin(y * a)", 2, lambda y, a, b: np.sin(y * a)),
    ("Math.tanh(b - y)", 2, lambda y, a, b: np.tanh(b - y)),
    ("a * b", 0, lambda y, a, b: a * b),
    ("-y * b", 2, lambda y, a, b: -y * b),
    ("a / (1 + y * y)", 3, lambda y, a, b: a / (1 + y * y)),
    ("Math.pow(1 + y * y, -b)", 3, lambda y, a, b: (1 + y * y) ** -b),
    ("Math.exp(-y * y) * b", 4, lambda y, a, b: np.exp(-y * y) * b),
    ("(y > -100 ? Math.cos(y) : Math.sqrt(-y))", 5, lambda y, a, b: np.cos(y)),
]


@dataclass(frozen=True)
class Holder:
    """How `y`, `a` and `b` are passed. `gradients` is an array of all or the first of theirs."""

    parameters: str
    arguments: str
    inside: tuple
    gradients: str = "g"
    transform: str = "Grad"
    declarations: str = ""


SCALARS = ("float64 p, float64 q, float64 r", "Y, A, B", ("p", "q", "r"))
HOLDERS = [
    Holder(*SCALARS, gradients="[g]"),
    Holder(*SCALARS, transform="GradAll"),
    Holder("float64[] p", "[Y, A, B]", ("p[0]", "p[1]", "p[2]")),
    Holder("Tensor<float64> p", "Tensor.of([Y, A, B])", ("p.get1(0)", "p.get1(1)", "p.get1(2)")),
    Holder(
        "Fit p",
        "heap Fit()",
        ("p.y", "p.a", "p.b.sum()"),
        gradients="[g.y, g.a, g.b.sum()]",
        declarations="class Fit {\n"
        "    float64 y = Y; float64 a = A; Tensor<float64> b = Tensor.of([B]);\n}\n",
    ),
]
SOURCE = """\
{holder.declarations}static float64 f({holder.parameters}) {{
    float64 y = {0}, a = {1}, b = {2}, dt = 1.0 / {count};
    for (int32 i = 0; i < {count}; i++) {{
        // An array's length has to be known, so this loop unrolls.
        int32[] pin = heap int32[i < 0 ? 1 : 0];
        {body}
    }}
    return y;
}}
var r = {transform}({holder.arguments});
var g = r.grads;
System.stdout.println("[{{:.17g}}, {{:.17g}}]", r.value, {holder.gradients});
"""


class LongLoop:
    """Integrates a random equation over one unit of time, so the result stays moderate."""

    def __init__(self, seed, size=None):
        rng = random.Random(f"limits {seed}")
        self.seed = seed
        self.start = [rng.randint(30, 120) / 100 for _ in range(3)]
        self.slopes = rng.sample(SLOPES, rng.randint(1, 3))
        self.has_power = rng.random() < 0.4
        body = [f"y += dt * ({text});" for text, _, _ in self.slopes]
        body += ["y = Math.pow(y + 3, 1 + dt * a / 8) - 3;"] * self.has_power
        each = sum(2 + operations for _, operations, _ in self.slopes) + 3 * self.has_power
        drawn = math.exp(rng.uniform(math.log(FEWEST), math.log(MOST)))
        if rng.random() < 0.4:
            drawn = rng.randint(*BETWEEN_LIMITS)
        self.count = int((size or drawn) / each)
        self.holder = holder = rng.choice([HOLDERS[0], *HOLDERS])
        source = SOURCE.format(
            *holder.inside,
            holder=holder,
            count=self.count,
            body="\n        ".join(body),
            transform=rng.choice(["{}(f)", "Jit({}(f))"]).format(holder.transform),
        )
        self.source = re.sub(r"\b[YAB]\b", lambda m: str(self.start["YAB".index(m[0])]), source)

    def expected(self):
        """The value, and then its derivatives."""
        moves = STEP * np.hstack([np.zeros((3, 1)), np.eye(3), -np.eye(3)])
        y, a, b = np.array(self.start)[:, None] + moves
        dt = 1 / self.count
        power = 1 + dt * a / 8
        for _ in range(self.count):
            for _, _, slope in self.slopes:
                y = y + dt * slope(y, a, b)
            if self.has_power:
                y = (y + 3) ** power - 3
        derivatives = (y[1:4] - y[4:]) / (2 * STEP)
        return np.array([y[0], *derivatives[: 1 if self.holder.gradients == "[g]" else 3]])


@dataclass
class LimitRunner(Runner):
    settings: tuple = (("--threads=1",),)

    def check(self, programs):
        found = {each.seed: self.judge(each, (*self.flags, *self.settings[0])) for each in programs}
        return {seed: failure for seed, failure in found.items() if failure}

    def judge(self, program, flags):
        process = self.run_source(program.source, flags)
        if process.returncode:
            error = LOCATED_ERROR.search(process.stderr)
            if process.returncode == 1 and error and error[1] == "LIMIT":
                self.counts["refused"] += 1
                return None
            return Failure(
                "error", flags, f"exit code {process.returncode}: {process.stderr[:1000]}"
            )
        value, gradient = json.loads(
            process.stdout.replace("nan", "NaN").replace("inf", "Infinity")
        )
        got, expected = np.array([value, *gradient]), program.expected()
        if not np.allclose(got, expected, rtol=TOLERANCE, atol=TOLERANCE):
            return Failure("oracle", flags, f"value and gradient {got}, but NumPy has {expected}")
        self.counts["right"] += 1
        return None


def standalone(program, failure):
    about = [f"oblea run {' '.join(failure.flags)}", *failure.message.splitlines()]
    return "".join(f"// {line}\n" for line in about) + program.source


def judged(counts):
    return f"{counts['right']} gave the gradient, {counts['refused']} a LIMIT error"


# A shorter loop would no longer be near the limits, so nothing is shrunk.
LONG_LOOPS = Family(LongLoop, lambda _, *found: found, standalone, judged, batch=1)
