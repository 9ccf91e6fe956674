"""Nests of plain loops give the bits of the same loops in Python, whatever they alias."""

import random

import numpy as np
import pytest

SIDE = 14
NESTS = 40
# How the third tensor may relate to the first.
VIEWS = {
    "fresh(3)": lambda a: fresh(3),
    "a": lambda a: a,
    "a.transpose()": lambda a: a.T,
    "a[1:, :]": lambda a: a[1:, :],
    "a[:, 1:]": lambda a: a[:, 1:],
}
PRELUDE = f"""import oblea.data.*;
static Tensor<float64> fresh(int64 seed) {{
    return ((Tensor.arange<int64>({SIDE * SIDE}) * (seed + 6) % 23).cast<float64>() / 7 - 1)
        .reshape([{SIDE}, {SIDE}]);
}}
"""


def fresh(seed):
    return (np.arange(SIDE * SIDE) * (seed + 6) % 23 / 7 - 1).reshape(SIDE, SIDE)


class Nest:
    """Statements that both languages read alike, and two ranges."""

    def __init__(self, choices):
        self.choices = choices
        self.view = choices.choice(["fresh(3)"] * 4 + list(VIEWS))
        self.kind = choices.choice(["int32", "int64"])
        self.ranges = [self.pick_range(), self.pick_range()]
        # Most elements move alike, as those of a stencil do.
        self.usual = choices.choice([("i", "j"), ("j", "i"), ("i", "j"), ("4", "j"), ("i", "5")])
        self.before = [f"t = {self.element('i') if choices.random() < 0.5 else 0.25}"]
        self.within = [f"t = t * 0.5 + {self.element('ij')}"]
        for _ in range(choices.choice([0, 1, 1, 2])):
            self.within.append(f"{self.element('ij', 'a')} = {self.element('ij')} * 0.75 + t")
        self.after = [f"{self.element('i', 'bbc')} += t"]

    def pick_range(self):
        low = self.choices.choice([1, 2, 3])
        high = self.choices.choice([8, 11, 12, 12, SIDE + 1])
        return (high - 1, low - 1, -1) if self.choices.random() < 0.25 else (low, high, 1)

    def element(self, counters, tensors="aac"):
        choose = self.choices.choice
        if counters == "i":
            axes = choose([("i", "3"), ("2", "i"), ("i", "i"), ("i", "-1"), ("i - 4", "2")])
            tensors = "bbbbc" if tensors == "aac" else tensors
        elif self.choices.random() < 0.85:
            axes = self.usual
        else:
            axes = choose(["i", "j", "6", "12 - i"]), choose(["i", "j", "i - j", "12 - j"])
        shifted = (axis + choose(["", "", "", " + 1", " - 1"]) for axis in axes)
        return f"{choose(tensors)}[{', '.join(shifted)}]"

    def in_oblea(self, number):
        def loop(name, start, stop, step):
            test, change = ("<", "++") if step > 0 else (">", "--")
            return f"for ({self.kind} {name} = {start}; {name} {test} {stop}; {name}{change})"

        before, within, after = ("; ".join(part) for part in (self.before, self.within, self.after))
        return f"""
static void nest{number}(Tensor<float64> a, Tensor<float64> b, Tensor<float64> c) {{
    {loop("i", *self.ranges[0])} {{
        float64 {before};
        {loop("j", *self.ranges[1])} {{ {within}; }}
        {after};
    }}
}}
{{
    var a = fresh(1);
    var b = fresh(2);
    var c = {self.view};
    try {{ nest{number}(a, b, c); }} catch (Error e) {{ b[0, 0] = 99; }}
    Data.saveNpy("{number}.npy", Tensor.concat([a.flatten(), b.flatten(), c.flatten()], 0));
}}"""

    def in_python(self):
        a, b = fresh(1), fresh(2)
        c = VIEWS[self.view](a)
        lines = [f"for i in range{self.ranges[0]}:", *(f" {line}" for line in self.before)]
        lines += [f" for j in range{self.ranges[1]}:", *(f"  {line}" for line in self.within)]
        lines += [f" {line}" for line in self.after]
        try:
            exec("\n".join(lines), {"a": a, "b": b, "c": c})
        except IndexError:
            b[0, 0] = 99
        return np.concatenate([each.ravel() for each in (a, b, c)])


@pytest.mark.parametrize("seed", range(3))
def test_random_nests(run_source, tmp_path, seed):
    choices = random.Random(seed)
    nests = [Nest(choices) for _ in range(NESTS)]
    texts = [nest.in_oblea(number) for number, nest in enumerate(nests)]
    process = run_source(PRELUDE + "".join(texts))
    assert process.returncode == 0, process.stderr
    for number, nest in enumerate(nests):
        got = np.load(tmp_path / f"{number}.npy")
        np.testing.assert_array_equal(got, nest.in_python(), texts[number])
