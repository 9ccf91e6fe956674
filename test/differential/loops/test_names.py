"""Random loops that write to tensors while those change names, against the plain call.

OBLEA_NAME_BATCHES sets how many batches run.
"""

import os
import random

import pytest

NAMES = ("a", "b", "c")
BATCHES = int(os.environ.get("OBLEA_NAME_BATCHES", "2"))
FUNCTIONS_PER_BATCH = 15
CHECK = """\
static void compare(String name, (Tensor<float64>) -> float64 plain,
                    (Tensor<float64>) -> GradResult<float64, Tensor<float64>> planned) {
    for (int32 seed = 0; seed < 6; seed++) {
        var x = Random.normal<float64>([8], seed);
        var result = planned(x.copy());
        float64 slope = (plain(x + 1e-6) - plain(x - 1e-6)) / 2e-6;
        if (result.value != plain(x) || Math.abs(result.grads.sum() - slope) > 1e-5) {
            System.stdout.println("{} with seed {}", name, seed);
        }
    }
}
"""


def statement(rng, counter=None):
    """Loops write more often than they rename, and what lies between them does the reverse."""
    one, other = rng.sample(NAMES, 2)
    at = counter or rng.randrange(8)
    write = [f"{one}[{at}] += 0.3 * {rng.choice(NAMES)}[1];", f"s += {one}[{at}];"]
    rename = [f"{one} = {one} * 0.7;", f"({one}, {other}) = ({other}, {one});"]
    share = [f"{one} = {other};", f"seen = {one};", f"seen = {one}[::-1];", f"{one} = {other} + 0;"]
    watch = [f"s += 0.5 * seen[{at}];", f"seen[{at}] *= 0.9;"]
    weights = [8, 5, 1, 2] if counter else [1, 4, 4, 1]
    text = rng.choice(rng.choices([write, rename, share, watch], weights)[0])
    return f"if (x[{at}] > 0) {text}" if rng.random() < (0.3 if counter else 0.7) else text


def function(rng, name):
    lines = [
        "var a = x.sin(); var b = x.cos(); var c = x * 0.5; var seen = x * 0.1; float64 s = 0;"
    ]
    for _ in range(rng.randint(1, 2)):
        lines += [statement(rng) for _ in range(rng.randint(0, 3))]
        body = " ".join(statement(rng, "i") for _ in range(rng.randint(2, 4)))
        leave = rng.choice(["", "", "if (x[i] < -0.5) break;"])
        lines.append(f"for (int64 i = 0; i < 7; i++) {{ {leave} {body} }}")
    lines += [statement(rng), "a[2] += 1;", "return s + a.dot(b) + c.dot(seen.sin());"]
    body = "".join(f"    {line}\n" for line in lines)
    return f"static float64 {name}(Tensor<float64> x) {{\n{body}}}\n"


@pytest.mark.parametrize("batch", range(BATCHES))
def test_values_and_gradients(run_source, batch):
    rng = random.Random(f"names {batch}")
    functions = {f"f{i}": function(rng, f"f{i}") for i in range(FUNCTIONS_PER_BATCH)}
    calls = [f'compare("{name}", {name}, Grad({name}));\n' for name in functions]
    result = run_source(CHECK + "".join([*functions.values(), *calls]))
    assert result.returncode == 0, result.stderr
    wrong = result.stdout.split()[:1]
    assert not wrong, result.stdout + functions[wrong[0]]
