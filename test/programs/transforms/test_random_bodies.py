"""Seeded random bodies with branches, jumps, views and writes: Jit must equal the eager run."""

import os
import random

import pytest

PRELUDE = """
class State {
    Tensor<float32> all = Tensor.arange<float32>(16).reshape([4, 4]);
    Tensor<float32> a = all.index(0, 1);
    Tensor<float32> b = Tensor.of([3.0f, -1.0f, 0.0f, 2.0f]);
    float32[] floats = [1, 2, 3, 4];
    int64[] counts = [3, 0, 1, 2];
    float32 sum;
}

// Writing through each tensor shows which of them share memory.
static String observe(State s, Tensor<float32> result) {
    String seen = "" + s + result;
    result.assign(result + 100);
    s.a.assign(s.a + 1000);
    return seen + s + result;
}

static void compare(int32 number, (State, float32, int64) -> Tensor<float32> eager,
                    (State, float32, int64) -> Tensor<float32> planned) {
    for (int64 n = 0; n < 3; n++) {
        for (float32 x = -3; x < 8; x += 2.5f) {
            State one = heap State();
            State other = heap State();
            String wanted = observe(one, eager(one, x, n));
            String got = observe(other, planned(other, x, n));
            assert wanted == got : String.format("f{}({}, {}): {}, {}", number, x, n, wanted, got);
        }
    }
    System.stdout.print("+");
}
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *templates):
        return self.random.choice(templates).format_map(self)

    def __getitem__(self, name):
        return getattr(self, name)()

    def digit(self):
        return self.random.randrange(4)

    def index(self):
        return self.pick("{digit}", "n", "n + 1", "(x > {digit} ? 1 : n)", "(s.counts[n] & 3)")

    def scalar(self):
        return self.pick(
            "x",
            "x - {digit}",
            "s.sum",
            "s.floats[{index}]",
            "local[{index}]",
            "(float32) s.counts[{index}]",
            "{place}.get1({index})",
            "{place}.max()",
        )

    def place(self):
        return self.pick(
            "s.a", "s.b", "t", "s.all.index(0, {index})", "s.all.index(1, {index})", "u"
        )

    def tensor(self):
        return self.pick("{place}", "{place} + {scalar}", "{place} - {place}", "Tensor.of(local)")

    def condition(self):
        return self.pick("x > {digit}", "{scalar} < {scalar}", "x < 5 && {scalar} > {digit}")

    def statement(self, depth, in_loop):
        kind = self.random.random()
        if depth < 3 and kind < 0.3:
            jumps = ["", "", "return {place};", *(["break;", "continue;"] if in_loop else [])]
            yes, no = (self.block(depth + 1, in_loop) for _ in range(2))
            return f"if ({self.condition()}) {{ {yes} {self.pick(*jumps)} }} else {{ {no} }}"
        if not in_loop and kind < 0.4:
            return f"for (int64 i = 0; i < 2; i++) {{ {self.block(depth + 1, True)} }}"
        return self.pick(
            "{place}.assign({tensor});",
            "{place}.slice(0, 1, 3).assign({scalar});",
            "t = {tensor};",
            "s.b = {tensor};",
            "s.sum += {scalar};",
            "s.floats[{index}] = {scalar};",
            "local[{index}] += {scalar};",
            "s.counts[{index}] += n + {digit};",
        )

    def block(self, depth, in_loop):
        count = self.random.randint(0, 2) if depth else 5
        return " ".join(self.statement(depth, in_loop) for _ in range(count))

    def function(self, number):
        return f"""
static Tensor<float32> f{number}(State s, float32 x, int64 n) {{
    var t = s.b * 2;
    var u = s.a + 1;
    float32[] local = [5, 6, 7, 8];
    {self.block(0, False)}
    return {self.place()};
}}
compare({number}, f{number}, Jit(f{number}));"""


BODIES = 6


@pytest.mark.parametrize("seed", range(int(os.environ.get("OBLEA_TEST_SEEDS", "3"))))
def test_jit_equals_eager(run_source, seed):
    writer = Writer(seed)
    result = run_source(PRELUDE + "".join(map(writer.function, range(BODIES))))
    assert result.stdout == "+" * BODIES, result.stderr
