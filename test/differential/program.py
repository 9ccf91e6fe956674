"""A generated program: its source, and what the oracle expects of it."""

import numpy as np

from differential import blocks, elementwise, mathematics, structure
from differential.builder import Builder, State
from differential.recipes import FUSIBLE, OTHERS, Step

MOVES = {
    name: next(
        vars(module)[name] for module in (blocks, structure, elementwise) if name in vars(module)
    )
    for name in FUSIBLE | OTHERS
}
MOST_RESULTS = 3
PAIR = """\
class Pair<A, B> {
    A first;
    B second;
    Pair(A first, B second) { this.first = first; this.second = second; }
}
"""


def finish(b):
    """Under `Fuse` there is one result, so it takes in what nothing else has read."""
    unused = [each for each in b.scope.values if not each.used]
    if b.recipe.fusible and len(unused) > 1:
        elementwise.merge(b, *sorted(unused[-2:], key=lambda v: (v.scalar, -v.size)))


class Program:
    """`run<seed>(round, way)` calls `f<seed>` in one of the `ways`, and shows the `outputs`."""

    def __init__(self, recipe):
        self.recipe, self.seed = recipe, recipe.seed
        self.builder = b = Builder(recipe, MOVES | {"finish": finish})
        with np.errstate(all="ignore"):
            b.follow([*recipe.steps, Step("Last", "finish", recipe.seed)])
        values = b.scope.values
        results = [each for each in values if not each.used] or values[-1:] or b.parameters[-1:]
        self.results = results[-(1 if recipe.fusible else MOST_RESULTS) :]
        self.ways = ["eager", "Jit"] + ["Fuse"] * recipe.fusible
        # All storage is shown, to see what was written, and that nothing else was.
        small = b.most_elements < 5000
        self.storage = b.storage if b.assigns or small else []
        self.outputs = [each.name for each in self.results + self.storage]
        # Clearing a result, once it has been shown, shows what shares its memory.
        probes = recipe.seed % 3 == 0 and not b.branches
        self.cleared = [each.name for each in self.results if probes and each.owner == 0]
        self.source = self.function() + self.driver()

    def function(self):
        *others, last = self.results
        kind, result = last.type, last.name
        for each in reversed(others):
            kind = f"Pair<{each.type}, {kind}>"
            result = f"heap {kind}({each}, {result})"
        parameters = ", ".join(f"{each.type} {each}" for each in self.builder.parameters)
        body = blocks.indented([*self.builder.scope.lines, f"return {result};"])
        return "\n".join([f"static {kind} f{self.seed}({parameters}) {{", *body, "}\n"])

    def call(self):
        """The lines that make the arguments, and then the one that calls."""
        b, f = self.builder, f"f{self.seed}"
        lines = [f"var {each.name} = Tensor.of({each.array});" for each in b.storage]
        for parameter, argument in zip(b.parameters, b.arguments, strict=True):
            lines.append(f"{parameter.type} {parameter} = {argument.expression};")
        given = ", ".join(map(str, b.parameters))
        calls = [f"way == {i} ? {way}({f})({given})" for i, way in enumerate(self.ways) if i]
        return [*lines, f"var r = {' : '.join(calls)} : {f}({given});"]

    def driver(self):
        lines = self.call()
        for i, result in enumerate(self.results):
            path = "r" + ".second" * i + ".first" * (i + 1 < len(self.results))
            lines.append(f"show({path});")
            if result.name in self.cleared:
                lines.append(f"if (round == 1) {path}.assign(Tensor.zerosLike({path}));")
        lines += [f"show({each.name});" for each in self.storage]
        head = f"static void run{self.seed}(int64 round, int64 way) {{"
        return "\n".join([head, *blocks.indented(lines), "}\n"])

    @property
    def calls(self):
        """Not a loop, which LLVM would be asked to optimize."""
        ways = range(len(self.ways))
        return "".join(f"run{self.seed}({r}, {way});\n" for r in self.recipe.rounds for way in ways)

    def expected(self, round_):
        """A ball for each output, and whether their values can be trusted."""
        b = self.builder
        state = State(b.constants)
        mathematics.products.clear()
        with np.errstate(all="ignore"):
            state.update((each.name, each.make(round_)) for each in b.storage)
            for parameter, argument in zip(b.parameters, b.arguments, strict=True):
                state[parameter.name] = argument.make(state, round_)
            b.scope.run(state)
        balls = []
        for name in self.outputs:
            balls.append(state[name].read())
            if round_ == 1 and name in self.cleared:
                state[name].assign(balls[-1].like(0))
        return balls, state.decided
