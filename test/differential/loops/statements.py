"""Random statements of a function with loops. Every value stays between about -3 and 3.

A line that starts with ROLLED belongs only to the function as it is written, and one that starts
with UNROLLED only to its twin, all of whose loops unroll.
"""

import dataclasses
import itertools

ROLLED, UNROLLED = "@rolled ", "@unrolled "
SCALARS = ("a", "b", "c", "q.p", "q.gain")
VECTORS = ("u", "v", "u", "v", "q.x")
POINTS = ("here", "there")
MATRICES = ("w", "w", "q.m")
# No loop has more rounds than this, and no axis is shorter.
MOST_ROUNDS = 7


@dataclasses.dataclass(frozen=True)
class Scope:
    """Each counter lies from 0 up to, but not including, MOST_ROUNDS."""

    counters: tuple = ()
    branches: int = 0


class Writer:
    def __init__(self, rng, columns):
        self.rng = rng
        self.columns = columns
        self.names = (f"i{number}" for number in itertools.count())
        self.kinds = set()
        # Scalars and elements alone make a loop native.
        self.scalar_share = rng.choice([1, 1, 0.8, 0.4, 0.2])
        self.aliases = rng.random() < 0.4
        self.may_fail = rng.random() < 0.08

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, *choices):
        return self.rng.choice(choices)

    def number(self):
        return f"{self.rng.uniform(0.2, 1.2):.2f}"

    def position(self, scope, extent=MOST_ROUNDS):
        """Below `extent`, which is at least MOST_ROUNDS."""
        forms = [str(self.rng.randrange(extent)), f"k % {extent}"]
        forms += [f"(int64) (Math.abs(Math.sin({self.pick(*SCALARS)})) * 6.5)"] * self.chance(0.3)
        for i in scope.counters:
            forms += [i, i, i, f"{extent - 1} - {i}", f"({i} + k) % {extent}"]
            forms += [f"{i} + {extent - 5}"] * (self.may_fail and self.chance(0.3))
        return self.pick(*forms)

    def scalar(self, scope, depth=2):
        def at(extent=MOST_ROUNDS):
            return self.position(scope, extent)

        if depth and self.chance(0.75):
            left, right = self.scalar(scope, depth - 1), self.scalar(scope, depth - 1)
            return self.pick(
                f"Math.sin({left} * {right})",
                f"Math.tanh({left} - {right})",
                f"({left} * 0.5 + {right} * 0.4)",
                f"({left} / (1.5 + {right} * {right}))",
                f"({self.condition(scope, 0)} ? {left} : {right})",
            )
        forms = [
            *SCALARS,
            self.number(),
            f"{self.pick(*POINTS)}.at",
            f"items[{at()}]",
            f"q.items[{at()}]",
        ]
        forms += [f"{self.pick(*VECTORS)}.get1({at(self.columns)})"] * 3
        forms += [f"{self.pick(*MATRICES)}.get2({at()}, {at(self.columns)})"] * 2
        forms += [f"{self.pick(*MATRICES)}.flatGet(({at()}) * 3)"]
        forms += [f"w.transpose().index(0, {at(self.columns)}).get1({at()})"]
        forms += [f"((float64) {i} * 0.2)" for i in scope.counters]
        if not self.chance(self.scalar_share):
            forms = [f"{self.vector(scope, 0)}.mean()", f"{self.window(scope, 'u')}.mean()"]
        return self.pick(*forms)

    def window(self, scope, vector):
        start = self.pick("1", *scope.counters)
        if self.chance(0.4):
            self.kinds.add("growing window")
            ends = self.pick(f"0, {start} + 1", f"{start}, 8", f"{start}, 2 * {start} + 1")
            return f"{vector}.slice(0, {ends})"
        return f"{vector}.slice(0, {start}, {start} + 2)"

    def vector(self, scope, depth=2):
        if depth and self.chance(0.8):
            left, right = self.vector(scope, depth - 1), self.vector(scope, depth - 1)
            return self.pick(
                f"({left} * {right}).sin()",
                f"({left} - {self.scalar(scope, 0)}).tanh()",
                f"({left} * 0.5 + {right} * 0.4)",
                f"(w.matmul({left}) / {self.columns}).matmul(q.m).tanh()",
                f"{left}.softmax()",
                f"{left}.sigmoid()",
            )
        return self.pick(*VECTORS, f"{self.pick(*MATRICES)}.index(0, {self.position(scope)})")

    def condition(self, scope, depth=1):
        forms = [f"{self.scalar(scope, depth)} < {self.rng.uniform(-0.3, 0.8):.3f}"] * 2
        forms += [f"{i} % 3 == 1" for i in scope.counters] + ["k % 2 == 0"]
        return self.pick(*forms)

    def scalar_statement(self, scope):
        value = self.scalar(scope)
        row, column = self.position(scope), self.position(scope, self.columns)
        return {
            "scalar": f"{self.pick(*SCALARS)} = {value};",
            "sum": f"total += 0.1 * {value};",
            "integer": f"k = (k * 5 + {self.position(scope)}) % 23;",
            "set1": f"{self.pick(*VECTORS)}.set1({column}, {value});",
            "set2": f"{self.pick(*MATRICES)}.set2({row}, {column}, {value});",
            "flatSet": f"w.flatSet(({row}) * 2, {value});",
            "through a view": f"w.transpose().index(0, {column}).set1({row}, {value});",
            "item": f"{self.pick('items', 'items', 'items', 'q.items')}[{row}] = {value};",
            "new object": f"{self.pick(*POINTS)} = heap Point({value}, {self.pick(*POINTS)}.row);",
            "same object": self.pick("there = here;", "here = there;"),
            "call": f"{self.pick(*SCALARS)} = settle({value}, {self.pick('5', 'n')});",
        } | (
            {"assert": f'assert k < 21 : "k is " + k + " at " + ({row});'} if self.may_fail else {}
        )

    def tensor_statement(self, scope):
        value, name = self.vector(scope), self.pick(*VECTORS)
        row = self.position(scope)
        forms = {
            "rebind": f"{name} = {value} * 0.9;",
            "rebind again": f"{self.pick('u', 'v')} = {value}.tanh();",
            "object with a tensor": f"here = heap Point(there.at, ({value} * here.row).sin());",
            "assign": f"{name}.assign({value});",
            "row": f"{self.pick(*MATRICES)}.index(0, {row}).assign({value});",
            "window": f"{self.window(scope, name)}.assign({self.scalar(scope, 1)});",
            "gradient": f"u = u - 0.1 * Grad((Tensor<float64> t) -> t.sin().sum())({value}).grads;",
        }
        if self.aliases:
            forms["alias"] = self.pick("u = v;", "v = u;", "u = q.x;", f"v = w.index(0, {row});")
            forms["swap"] = "{ var other = u; u = v; v = other; }"
        return forms

    def statement(self, scope):
        depth = len(scope.counters)
        if depth < 3 and self.chance((0.6, 0.2, 0.04)[depth]):
            return self.loop(scope)
        if scope.branches < 2 and self.chance(0.2):
            return self.branch(scope)
        is_scalar = self.chance(self.scalar_share)
        forms = self.scalar_statement(scope) if is_scalar else self.tensor_statement(scope)
        kind = self.pick(*forms)
        self.kinds.add(kind)
        return [forms[kind]]

    def block(self, scope, most=3):
        lines = [line for _ in range(self.rng.randint(1, most)) for line in self.statement(scope)]
        return [indented(line) for line in lines]

    def branch(self, scope):
        inner = dataclasses.replace(scope, branches=scope.branches + 1)
        lines = [f"if ({self.condition(scope)}) {{", *self.block(inner, 2)]
        if scope.counters and self.chance(0.5):
            jump = self.pick("break", "break", "continue", "return")
            self.kinds.add(jump)
            lines.append(f"    {jump}{' total + a * u.mean()' * (jump == 'return')};")
        if self.chance(0.4):
            lines += ["} else {", *self.block(inner, 2)]
        return [*lines, "}"]

    def loop(self, scope):
        i, kind = next(self.names), self.pick("int32", "int64")
        count = self.pick("5", "6", "7", "n", "n", *scope.counters[-1:])
        test = self.condition(scope)
        upwards = f"for ({kind} {i} = 0; {i} < {count}; {i}++) {{"
        forms = {
            "upwards": [upwards],
            "upwards again": [upwards],
            "downwards": [f"for (int64 {i} = {count} - 1; {i} >= 0; {i}--) {{"],
            "inclusive": [f"for ({kind} {i} = 1; {i} <= 6; {i}++) {{"],
            "on data": [
                f"{ROLLED}for ({kind} {i} = 0; {i} < 7 && !({test}); {i}++) {{",
                f"{UNROLLED}for ({kind} {i} = 0; {i} < 7; {i}++) {{ if ({test}) break;",
            ],
            "endless": [
                f"{kind} {i} = -1;",
                f"{ROLLED}while (true) {{ if (++{i} == 6) break;",
                f"{UNROLLED}for ({i} = 0; {i} < 6; {i}++) {{",
            ],
            "do": [f"{kind} {i} = -1;", f"do {{ {i}++;"],
        }
        form = self.pick(*forms)
        self.kinds.add(form)
        self.kinds.add(f"depth {len(scope.counters) + 1}")
        body = self.block(dataclasses.replace(scope, counters=(*scope.counters, i)), 4)
        # An array's length has to be known.
        pin = f"{UNROLLED}    int32[] pin{i} = heap int32[{i} % 2];"
        end = f"}} while ({i} < 5);" if form == "do" else "}"
        return [*forms[form], pin, *body, end] if form != "do" else [*forms[form], *body, end]

    def stack(self):
        self.kinds.add("stack")
        scope = Scope(("at",))
        index = self.pick("at", "6 - at")
        return [
            "var states = heap Tensor<float64>[7];",
            "for (int64 at = 0; at < 7; at++) {",
            f"{UNROLLED}    int32[] pin = heap int32[at % 2];",
            f"    u = {self.vector(scope)}.tanh();",
            f"    states[{index}] = {self.pick('u', 'u * a')};",
            "}",
            f"total += Tensor.stack(states, {self.pick(0, 1)}).cumsum(0).mean();",
            "total += states[2].mean();",
        ]


def indented(line):
    marker = next((each for each in (ROLLED, UNROLLED) if line.startswith(each)), "")
    return marker + "    " + line.removeprefix(marker)
