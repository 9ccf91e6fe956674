"""Programs with nested loops, exits on data and writes to elements.

Each runs a function plainly, rolled and unrolled, and all must give the same bits. Its derivatives
are compared with central differences of the plain call.
"""

import copy
import json
import random
from dataclasses import dataclass

import numpy as np

from differential.campaign import Family
from differential.loops.statements import ROLLED, UNROLLED, Scope, Writer
from differential.runner import LOCATED_ERROR, Failure, Runner

STEP = 1e-6
TOLERANCE = 1e-5
HEAD = """\
class Model {
    Tensor<float64> x; Tensor<float64> m; float64[] items; float64 p; float64 gain;
}
class Point {
    float64 at; Tensor<float64> row;
    Point(float64 at, Tensor<float64> row) { this.at = at; this.row = row; }
}
static Tensor<float64> wave(int64[] shape, float64 pace) {
    int64 size = 1;
    for (int64 extent : shape) size *= extent;
    return ((Tensor.arange<float64>(size) + 1) * pace).sin().reshape(shape);
}
// The model at distance t along a fixed direction.
static Model make(float64 t) {
    var q = heap Model();
    q.x = wave([COLUMNS], 1.3) + t * wave([COLUMNS], 0.7);
    q.m = wave([7, COLUMNS], 2.1) + t * wave([7, COLUMNS], 0.9);
    q.items = [0.3 + t, -0.6, 0.9 - t, 0.2, -0.1, 0.7, 0.5 + t];
    q.p = 0.8 + t;
    q.gain = -0.4 - t;
    return q;
}
static float64 along(Model g) {
    return g.x.dot(wave([COLUMNS], 0.7)) + g.m.vdot(wave([7, COLUMNS], 0.9)) + g.items[0]
        - g.items[2] + g.items[6] + g.p - g.gain;
}
static float64 settle(float64 y, int64 rounds) {
    for (int64 i = 0; i < rounds; i++) {
        if (Math.abs(y) < 0.3) return y;
        y = 0.8 * Math.sin(y);
    }
    return y;
}
@Recompute static float64 again(Model q, int64 n) { return f(q, n); }
static void show(String name, float64 value) {
    System.stdout.println("{} {:.17g}", name, value);
}
static void show(String name, float64 value, Model q) {
    float64 effects = q.x.dot(wave([COLUMNS], 0.3)) + q.m.vdot(wave([7, COLUMNS], 0.4));
    for (int64 i = 0; i < 7; i++) effects += q.items[i] * (float64) (i + 1);
    System.stdout.println("{} {:.17g} {:.17g} {:.17g} {:.17g}", name, value, effects, q.p, q.gain);
}
"""
FUNCTION = """\
static float64 NAME(Model q, int64 n) {
    float64 a = q.p * 0.7, b = 0.4, c = q.gain, total = 0;
    int64 k = n;
    var u = q.x * 0.5;
    var v = SECOND;
    var w = q.m.cos();
    float64[] items = [a, b, c, 0.1, 0.2, q.p, 0];
    Point here = heap Point(a, q.x.sin()), there = here;
BODY
    u.set1(1, u.get1(1) * 0.5);
    here.at *= 0.5;
    total += here.at * there.at + there.row.mean() + (here == there ? 0.1 : 0);
    return total + a + b * c + u.mean() + (v * v).mean() + w.sin().mean() + items[1] + items[5]
        + q.p * q.gain + q.x.mean() + (float64) k * 0.01;
}
"""
# `N` is the count. The last two of the central differences tell whether the first can be trusted.
PLAIN = f"""\
{{ var q = make(0); show("plain", f(q, N), q); }}
for (int32 i : [1, -1, 2, -2]) show("near", f(make((float64) i * {STEP}), N));
"""
WAYS = {
    "jit": '{ var q = make(0); show("jit", Jit(f)(q, N), q); }',
    "unrolled": '{ var q = make(0); show("unrolled", Jit(twin)(q, N), q); }',
    "grad": '{ var q = make(0); var r = Grad(f)(q, N); show("grad", r.value, q);\n'
    '  show("slope", along(r.grads)); }',
    "inside": 'show("slope", Grad((float64 t) -> f(make(t), N))(0).grads);',
    "second": "{ var g = Grad((float64 t) -> f(make(t), N));\n"
    '  show("curvature", Grad(g)(0).grads);\n'
    f'  for (int32 i : [1, -1, 2, -2]) show("slopes", g((float64) i * {STEP}).grads); }}',
    "forward": 'show("slope", Jvp((float64 t) -> f(make(t), N))(0, 1).grads);',
    "forward second": "{ var g = Grad((float64 t) -> f(make(t), N));\n"
    '  show("curvature", Jvp(g)(0, 1).grads.grads);\n'
    f'  for (int32 i : [1, -1, 2, -2]) show("slopes", g((float64) i * {STEP}).grads); }}',
    "columns": 'show("slope", Jacobian((Tensor<float64> t) -> f(make(t[0] - t[1]), N) * t.exp())'
    "(Tensor.zeros<float64>([2])).grads[1, 0]);",
    "recomputed": "{ var g = Grad((float64 t) -> again(make(t), N));\n"
    '  show("slope", g(0).grads); }',
    "items": "{ var g = (float64 t) -> f(make(t), N);\n"
    "  float64[] at = [0, 0.4, -0.7];\n"
    '  for (float64 y : Vmap(g)(at)) show("items", y);\n'
    '  for (float64 t : at) show("each", g(t)); }',
    "slopes of items": "{ var g = Grad((float64 t) -> f(make(t), N));\n"
    '  show("slope", Vmap(g)([0.4, 0, -0.7])[1].grads); }',
    "slope of items": "{ var g = (float64 t) -> f(make(t), N);\n"
    '  show("slope", Grad((float64 t) -> Vmap(g)([0.4, t, -0.7])[1])(0).grads); }',
}


class LoopProgram:
    def __init__(self, seed, most_lines=None):
        rng = random.Random(f"loops {seed}")
        self.seed = seed
        self.draw(rng)
        while most_lines and not (self.lines() <= most_lines and "depth 2" in self.kinds):
            self.draw(rng)

    def lines(self):
        return sum(map(len, self.statements))

    def draw(self, rng):
        # A row of the longer ones is a small part of its matrix.
        self.columns = rng.choice([9, 9, 9, 9, 4200])
        self.second = rng.choice(["q.x.cos()", "q.x.cos()", "q.x", "u"])
        writer = Writer(rng, self.columns)
        self.statements = [writer.loop(Scope())]
        self.statements += [writer.statement(Scope()) for _ in range(rng.choice([0, 1, 1, 2]))]
        if writer.scalar_share < 1 and rng.random() < 0.3:
            self.statements.append(writer.stack())
        rng.shuffle(self.statements)
        self.kinds = writer.kinds
        self.ways = ["jit", "grad", rng.choice(list(WAYS)[3:] + ["unrolled"] * 3)]
        self.count = rng.choice([5, 6, 7])

    def function(self, name, own, other):
        lines = [line for statement in self.statements for line in statement]
        body = [f"    {line.removeprefix(own)}" for line in lines if not line.startswith(other)]
        text = FUNCTION.replace("NAME", name).replace("SECOND", self.second)
        return text.replace("BODY", "\n".join(body))

    def source(self, plain=True):
        twin = self.function("twin", UNROLLED, ROLLED) * ("unrolled" in self.ways)
        calls = PLAIN * plain + "\n".join(WAYS[way] for way in self.ways)
        text = HEAD + self.function("f", ROLLED, UNROLLED) + twin
        return text.replace("COLUMNS", str(self.columns)) + calls.replace(
            ", N)", f", {self.count})"
        )


def difference(values):
    """From the values at 1, -1, 2 and -2 steps. None near a branch's boundary."""
    near, far = (values[0] - values[1]) / (2 * STEP), (values[2] - values[3]) / (4 * STEP)
    return near if abs(near - far) <= TOLERANCE / 4 * (1 + abs(near)) else None


@dataclass
class LoopRunner(Runner):
    settings: tuple = (("--threads=1",), ("--threads=2", "--fusion=off"))

    def check(self, programs):
        found = {each.seed: self.judge(each) for each in programs}
        return {seed: failure for seed, failure in found.items() if failure}

    def judge(self, program):
        outputs = []
        # Every fourth program also runs with the other settings.
        for setting in self.settings[: 1 if program.seed % 4 else None]:
            flags = (*self.flags, *setting)
            process = self.run_source(program.source(), flags)
            outputs.append(process.stdout)
            if process.stdout != outputs[0]:
                return Failure("bits", flags, f"it prints\n{process.stdout}and not\n{outputs[0]}")
            if process.returncode:
                return self.judge_error(program, process, flags)
        wrong = self.find_wrong(outputs[0])
        return wrong and Failure("oracle", (*self.flags, *self.settings[0]), wrong)

    def judge_error(self, program, process, flags):
        error = LOCATED_ERROR.search(process.stderr)
        if error and "its rounds must be alike" in error[2] and program.kinds & {"alias", "swap"}:
            self.counts["refused"] += 1
            return None
        if error and error[1] in ("INDEX", "ASSERT") and not process.stdout:
            planned = LOCATED_ERROR.search(self.run_source(program.source(False), flags).stderr)
            if planned and planned[0] == error[0]:
                self.counts["failed alike"] += 1
                return None
            return Failure("fault", flags, f"{error[0]}, but planned: {planned and planned[0]}")
        # The other items may fail where the first does not.
        if error and error[1] in ("INDEX", "ASSERT") and "items" in program.ways[-1]:
            return None
        return Failure("error", flags, f"exit code {process.returncode}: {process.stderr[:1000]}")

    def find_wrong(self, output):
        shown = {}
        for line in output.splitlines():
            name, *values = line.split()
            shown.setdefault(name, []).append(values)
        for way in ("jit", "unrolled", "grad"):
            if shown.get(way, shown["plain"]) != shown["plain"]:
                return f"{way} gives {shown[way]}, and the plain call {shown['plain']}"
        # Under `Vmap`, a sum over several axes takes them in another order.
        items, each = (np.array(shown.get(name, []), float) for name in ("items", "each"))
        if not np.allclose(items, each, rtol=1e-11, atol=1e-11):
            return f"Vmap gives {shown['items']}, and the plain calls {shown['each']}"
        for name, neighbours in (("slope", "near"), ("curvature", "slopes")):
            if name not in shown:
                continue
            wanted = difference([json.loads(value) for (value,) in shown[neighbours]])
            self.counts["derivatives"] += 1
            self.counts["judged"] += wanted is not None
            for (got,) in shown[name] if wanted is not None else []:
                if not abs(float(got) - wanted) <= TOLERANCE * (1 + abs(wanted)):
                    return f"the {name} is {got}, and central differences give {wanted}"
        return None


def smaller(program):
    """Copies without a way to run, a statement, or a line of one that is no part of its frame."""
    for part in ("ways", "statements"):
        items = getattr(program, part)
        for number in range(len(items) * (len(items) > 1)):
            trial = copy.copy(program)
            setattr(trial, part, items[:number] + items[number + 1 :])
            yield trial
    for number, lines in enumerate(program.statements):
        for position, line in enumerate(lines):
            if line.startswith(" ") and line.endswith(";") and "{" not in line and "}" not in line:
                trial = copy.copy(program)
                trial.statements = list(program.statements)
                trial.statements[number] = lines[:position] + lines[position + 1 :]
                yield trial


def shrink(runner, program, failure):
    while True:
        for trial in smaller(program):
            found = runner.judge(trial)
            if found and found.kind == failure.kind and "exit code 2" not in found.message:
                program, failure = trial, found
                break
        else:
            return program, failure


def standalone(program, failure):
    about = [f"oblea run {' '.join(failure.flags)}", *failure.message.splitlines()]
    return "".join(f"// {line}\n" for line in about) + program.source() + "\n"


def judged(counts):
    return (
        f"{counts['judged']} of {counts['derivatives']} derivatives judged, "
        f"{counts['failed alike']} failed as the plain call does, {counts['refused']} refused"
    )


def loop_programs(most_lines=None):
    """The few longest programs take most of the time, which `most_lines` saves."""
    # Shorter nests are too rare to wait for.
    most_lines = most_lines and max(most_lines, 10)
    return Family(lambda seed: LoopProgram(seed, most_lines), shrink, standalone, judged, batch=20)
