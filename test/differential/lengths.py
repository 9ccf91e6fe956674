"""Programs on slices whose lengths change from call to call.

One body runs with a plan for each shape, which gives the right bits, and then plainly, with the
lengths as operands, and with the lengths as data. Gradients are compared in the same way.
"""

import copy
import math
import random
import re
from dataclasses import dataclass

from differential.campaign import Family
from differential.runner import Failure, Runner

# Rows and columns: small ones, and some past a block of a product, many rows, and a tile.
SIZES = [(9, 7), (40, 33), (3, 8300), (70, 3), (5, 70), (420, 12), (12, 420), (2300, 18)]
CALLS = 26
SOURCE = """\
static Tensor<E> body(Tensor<E> p, Tensor<E> q, Tensor<E> u, Tensor<E> v, Tensor<E> w,
                      Tensor<E> o) {
BODY
}
class Inputs {
    Tensor<E> x = Random.normal<E>([ROWS, COLUMNS], 1);
    Tensor<E> y = Random.normal<E>([COLUMNS, ROWS], 2);
    Tensor<E> u = Random.normal<E>([ROWS], 3);
    Tensor<E> v = Random.normal<E>([COLUMNS], 4);
    Tensor<E> o = Random.normal<E>([ROWS, COLUMNS], 5);
}
static Tensor<E> cut(Inputs t, int64 a, int64 b, int64 c, int64 d) {
    return body(SLICES);
}
static Tensor<E> cutByData(Inputs t, Tensor<int64> at) {
    return cut(t, at.get1(0), at.get1(1), at.get1(2), at.get1(3));
}
static Tensor<E> cutFirst(Inputs t, int64 a, int64 b, int64 c, int64 d) {
    return Jit(body)(SLICES);
}
static void same(String way, int64[] at, Tensor<E> got, Tensor<E> wanted, E tolerance = 0) {
    boolean fits = "" + got.shape() == "" + wanted.shape();
    if (fits && got.size() > 0) {
        var near = (got - wanted).abs() <= tolerance * (1 + wanted.abs().max());
        fits = ((got.eq(wanted) & (1 / got).eq(1 / wanted)) | (got.isNan() & wanted.isNan())
                | (tolerance > 0 ? near : Tensor.zeros<boolean>([1]))).all();
    }
    if (!fits) System.stdout.println("{} at {}: {} and not {}", way, at, got, wanted);
}
static E loss(Tensor<E> t) { return t.sin().sum(); }
static Tensor<E> all(Inputs g) {
    return Tensor.concat([g.x.flatten(), g.y.flatten(), g.u, g.v, g.o.flatten()]) + 0;
}
var byOperands = Grad((Inputs t, int64 a, int64 b, int64 c, int64 d) -> loss(cut(t, a, b, c, d)));
var byData = Grad((Inputs t, Tensor<int64> at) -> loss(cutByData(t, at)));
// Its ends are extents, so this has a plan for each call.
var byPinned = Grad((Inputs t, Tensor<E> ends) -> {
    return loss(cut(t, ends.shapeAt(0), ends.shapeAt(1), ends.shapeAt(2), ends.shapeAt(3)));
});
int64[][] calls = ENDS;
for (int64[] at : calls) {
    var first = heap Inputs();
    var wanted = cutFirst(first, at[0], at[1], at[2], at[3]);
    for (String way : ["plain", "operands", "data"]) {
        var t = heap Inputs();
        same(way, at, way == "plain" ? cut(t, at[0], at[1], at[2], at[3])
                    : way == "data" ? Jit(cutByData)(t, Tensor.of(at))
                    : Jit(cut)(t, at[0], at[1], at[2], at[3]), wanted);
        same(way + ", written", at, t.o, first.o);
    }
    if (!SLOPES) continue;
    var slopes = all(byPinned(heap Inputs(), Tensor.zeros<E>([1]).broadcastTo(at)).grads);
    same("slopes", at, all(byOperands(heap Inputs(), at[0], at[1], at[2], at[3]).grads), slopes);
    same("slopes by data", at, all(byData(heap Inputs(), Tensor.of(at)).grads), slopes, (E) 1e-3);
}
"""
# `n` and `m` are the lengths that change, `C` is all the columns, and `1` an axis of extent 1.
SLICES = {
    "p": ("t.x.slice(0, a, b).slice(1, c, d)", "nm"),
    "q": ("t.y.slice(0, c, d).slice(1, a, b)", "mn"),
    "u": ("t.u.slice(0, a, b)", "n"),
    "v": ("t.v.slice(0, c, d)", "m"),
    "w": ("t.x.slice(0, a, b)", "nC"),
    "o": ("t.o.slice(0, a, b).slice(1, c, d)", "nm"),
}


@dataclass(frozen=True)
class Term:
    text: str
    axes: str


def broadcast(left, right):
    width = max(len(left), len(right))
    pairs = list(zip(left.rjust(width, "1"), right.rjust(width, "1"), strict=True))
    fits = all(a == b or "1" in (a, b) for a, b in pairs)
    return "".join(b if a == "1" else a for a, b in pairs) if fits else None


class LengthProgram:
    def __init__(self, seed):
        self.seed, self.rng = seed, random.Random(f"lengths {seed}")
        self.rows, self.columns = self.rng.choice(SIZES)
        self.element = self.rng.choice(["float32", "float32", "float64"])
        self.needs_elements = False
        self.terms = [Term(name, axes) for name, (_, axes) in SLICES.items()]
        self.lines = []
        for _ in range(self.rng.randint(1, 4)):
            self.add_step()
        self.slopes = self.rng.random() < 0.5
        self.ends = [self.draw_ends() for _ in range(CALLS)]
        self.starts_at_zero = self.rng.random() < 0.5

    def draw_ends(self):
        ends = []
        for extent in (self.rows, self.columns):
            shortest = int(self.needs_elements)
            length = self.rng.choice(
                [shortest, 1, 2, extent, *self.rng.choices(range(1, extent), k=6)]
            )
            start = self.rng.randint(0, extent - length)
            ends += [start, start + length]
        return ends

    def add_step(self):
        rng = self.rng
        x = rng.choice(self.terms[len(SLICES) :][-1:] * 20 + self.terms)
        while not (forms := rng.choice([self.maps, self.reductions, self.products, self.moves])(x)):
            pass
        text, axes = rng.choice(forms)
        self.needs_elements |= any(word in text for word in ("max", "min", "index", "flatGet"))
        term = Term(f"t{len(self.terms)}", axes)
        self.lines.append(f"var {term.text} = {text};")
        self.terms.append(term)
        if broadcast("nm", axes) == "nm" and rng.random() < 0.3:
            self.lines.append(f"o.assign({term.text});")
        elif rng.random() < 0.1:
            self.lines.append("o[::3, ::2] *= p[::3, ::2];")

    def maps(self, x):
        t, forms = x.text, []
        for y in self.terms:
            if axes := broadcast(x.axes, y.axes):
                forms += [(f"{t} * {y.text}", axes), (f"({t} - {y.text}).tanh()", axes)]
                forms += [(f"Tensor.where({t} < {y.text}, {t}, 0)", axes)]
        return [*forms, (f"{t}.onesLike() + {t}", x.axes), (f"{t} / (E) {t}.size()", x.axes)]

    def reductions(self, x):
        t = x.text
        totals = ["sum()", "mean()", "max()", "norm()", "variance()", "std()", "argmax()"]
        forms = [(f"Tensor.of([(E) {t}.{name}])", "1") for name in totals]
        forms += [(f"{t} - {t}.mean()", x.axes)]
        for axis in range(len(x.axes)):
            kept = x.axes[:axis] + "1" + x.axes[axis + 1 :]
            for name in ["sum", "sum", "mean", "min", "variance", "argmin"]:
                forms += [(f"{t}.{name}Axis({axis}, true).cast<E>()", kept)]
            forms += [(f"({t} * 0.01 + 1).prodAxis({axis}, true)", kept)]
            forms += [(f"{t}.softmax({axis})", x.axes), (f"{t}.logSumExp({axis}, true)", kept)]
        return forms

    def products(self, x):
        forms = []
        for y in self.terms:
            for a, b in ((x, y), (y, x)):
                if a.axes[-1] == b.axes[0] and len(a.axes + b.axes) > 2:
                    axes = a.axes[:-1] + b.axes[1:]
                    size = math.prod(self.rows if axis in "nh" else self.columns for axis in axes)
                    forms += [(f"{a.text}.matmul({b.text})", axes)] * (size < 500 * 500)
        return forms

    def moves(self, x):
        t = x.text
        forms = [(f"{t}.transpose() + 0", x.axes[::-1]), (f"{t} * {t}.flatGet(0)", x.axes)]
        forms += [(f"{t}.cumsum(-1)", x.axes), (f"{t}.sort(0)", x.axes)]
        forms += [(f"{t}.take(Tensor.arange({t}.shapeAt(0)) / 2)", x.axes)]
        if x.axes[0] in "nm":
            # Another letter stands for what is left of each.
            forms += [(f"{t}[::2] + 0", {"n": "h", "m": "k"}[x.axes[0]] + x.axes[1:])] * 2
        if len(x.axes) == 1:
            forms += [(f"{t}.expandDims(1) + 0", x.axes + "1")]
        else:
            forms += [(f"{t}.index(0, -1) + 0", x.axes[1:]), (f"{t}.index(1, 0) + 0", x.axes[0])]
        return forms

    def source(self):
        ends = self.ends
        slices = ", ".join(text for text, _ in SLICES.values())
        if self.starts_at_zero:
            slices = slices.replace("a, b", "0, b - a").replace("c, d", "0, d - c")
        lines = [*self.lines, f"return {self.terms[-1].text};"]
        words = {"BODY": "\n".join(f"    {line}" for line in lines), "SLICES": slices}
        words |= {"ROWS": self.rows, "COLUMNS": self.columns, "ENDS": ends}
        words |= {"SLOPES": str(self.slopes).lower()}
        text = SOURCE
        for word, meaning in words.items():
            text = text.replace(word, str(meaning))
        return re.sub(r"\bE\b", self.element, text)


@dataclass
class LengthRunner(Runner):
    settings: tuple = (("--threads=1",), ("--threads=2",), ("--threads=2", "--fusion=off"))

    def check(self, programs):
        found = {each.seed: self.judge(each) for each in programs}
        return {seed: failure for seed, failure in found.items() if failure}

    def judge(self, program):
        flags = (*self.flags, *self.settings[program.seed % len(self.settings)])
        process = self.run_source(program.source(), flags)
        self.counts["gradients"] += program.slopes
        if process.returncode:
            return Failure("error", flags, f"exit {process.returncode}: {process.stderr[:1000]}")
        return process.stdout and Failure("bits", flags, process.stdout[:1000])


def shrink(runner, program, failure):
    """Leaves out the last steps."""
    while len(program.terms) > len(SLICES) + 1:
        trial = copy.copy(program)
        trial.terms = program.terms[:-1]
        last = next(n for n, line in enumerate(program.lines) if program.terms[-1].text in line)
        trial.lines = program.lines[:last]
        found = runner.judge(trial)
        if not found:
            break
        program, failure = trial, found
    return program, failure


def standalone(program, failure):
    about = [f"oblea run {' '.join(failure.flags)}", *failure.message.splitlines()]
    return "".join(f"// {line}\n" for line in about) + program.source()


def judged(counts):
    return f"{counts['gradients']} with gradients"


LENGTHS = Family(LengthProgram, shrink, standalone, judged, batch=20)
