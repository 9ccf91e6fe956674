"""The GradBench tool speaks the protocol, and its derivatives are those of its functions."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import oblea
import pytest

from bench.gradbench.__main__ import answer
from bench.gradbench.problems import PROBLEMS

NUMBERS = np.random.default_rng(0).uniform(0.1, 1, 9)


def evaluate(module, function, given):
    found = answer({"kind": "evaluate", "module": module, "function": function, "input": given})
    assert found["success"], found
    return found["output"]


def test_the_protocol():
    square = {"kind": "evaluate", "module": "hello", "function": "double", "input": 3.0}
    messages = [{"kind": "start"}, {"kind": "define", "module": "none"}, square, {"kind": "end"}]
    done = subprocess.run(
        [sys.executable, "-m", "bench.gradbench"],
        input="".join(json.dumps(each | {"id": i}) + "\n" for i, each in enumerate(messages)),
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONPATH": str(Path(oblea.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    start, unknown, result, end = map(json.loads, done.stdout.splitlines())
    assert (start["tool"], unknown["success"], result["output"]) == ("oblea", False, 6)
    assert [each["name"] for each in result["timings"]] == ["first call", "evaluate"]
    assert end == {"id": 3}


@pytest.mark.parametrize("module", PROBLEMS)
def test_each_problem_compiles(module):
    assert answer({"kind": "define", "module": module}) == {"success": True}


@pytest.mark.parametrize(
    ("module", "key", "rest"),
    [("lse", "x", {}), ("llsq", "x", {"n": 20}), ("ode", "x", {"s": 3}), ("det", "A", {"ell": 3})],
)
def test_gradients_agree_with_differences(module, key, rest):
    def at(numbers):
        return np.ravel(evaluate(module, "primal", {key: numbers.tolist()} | rest))[-1]

    slopes = [(at(NUMBERS + step) - at(NUMBERS - step)) / 2e-6 for step in 1e-6 * np.eye(9)]
    found = evaluate(module, "gradient", {key: NUMBERS.tolist()} | rest)
    assert found == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize("modes", ["ff", "fr", "rf", "rr"])
def test_nested_derivatives_find_the_saddle(modes):
    assert evaluate("saddle", modes, {"start": [1.0, 1.0]}) == pytest.approx([0] * 4, abs=1e-4)
