"""A quick seeded batch of what `./dev differential` runs, and checks on the checker itself."""

import platform
import re
from dataclasses import replace

import numpy as np
import pytest
from oracle.elements import ELEMENTS, FLOAT32
from oracle.test_oracle_coverage import IN_THIS_FOLDER
from oracle.test_oracle_elementwise import MATH
from oracle.test_oracle_random import COVERED as RANDOM

from differential.campaign import failures, tensor_programs
from differential.plant import BUGS, ROOT
from differential.program import Program
from differential.recipes import Recipe, Step, recipe
from differential.runner import Failure, Runner
from differential.shrinker import shrink, standalone

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 processor")
# No transform accepts the first four, and the others give no elements.
NOT_GENERATED = {"set1", "set2", "setAt", "flatSet", "ndim", "size", "shape", "shapeAt"}


@pytest.mark.parametrize(
    ("seeds", "flags"),
    [
        (range(50), ()),
        (range(50, 100), ()),
        pytest.param(range(100, 120), ("--cpu=haswell",), marks=on_x86),
        pytest.param(range(120, 150), ("--cpu=x86-64",), marks=on_x86),
    ],
    ids=["native-1", "native-2", "avx2", "sse"],
)
def test_random_programs(oblea_path, seeds, flags):
    runner = Runner(oblea_path, flags)
    for _, found in failures(runner, seeds, tensor_programs()):
        for program, failure in found:
            pytest.fail(standalone(*shrink(runner, program, failure)), pytrace=False)
    assert runner.counts["round 0 judged"] > 0.8 * runner.counts["round 0 results"]


def test_tall_programs(oblea_path):
    runner = Runner(oblea_path)
    for _, found in failures(runner, range(20), tensor_programs(tall=True)):
        for program, failure in found:
            pytest.fail(standalone(*shrink(runner, program, failure)), pytrace=False)


def test_the_generator_reaches_the_core_of_the_library():
    wanted = {f"Tensor<{element.name}>" for element in ELEMENTS} | {"GradAll", "Vmap", "Autocast"}
    # The rest of the library is made of these, and test/library runs it eagerly and under `Jit`.
    wanted |= IN_THIS_FOLDER - NOT_GENERATED
    wanted |= {f"Math.{name}" for name in MATH} | {f"Random.{name}" for name in RANDOM}
    for seed in range(20000):
        text = Program(recipe(seed)).function()
        wanted -= {*re.findall(r"\w+(?=[(<])", text), *re.findall(r"\w+\.\w+|Tensor<\w+>", text)}
        if not wanted:
            return
    pytest.fail(f"never generated: {sorted(wanted)}")


def first_with(text, recipes):
    return next(each for each in map(Program, recipes) if text in each.function())


def one_tanh():
    steps = (Step("0", "unary", seed) for seed in range(1000))
    return first_with("tanh", (Recipe(0, (3, 5, 1, 1), (s,), True, element=FLOAT32) for s in steps))


def test_a_result_that_differs_in_one_way_is_reported(oblea_path):
    program = one_tanh()
    other = program.function().replace(f" f{program.seed}(", " other(").replace("tanh", "sin")
    program.source = program.source.replace(f"Jit(f{program.seed})", "Jit(other)") + other
    failure = Runner(oblea_path).check([program])[program.seed]
    assert (failure.kind, "Jit" in failure.message) == ("bits", True)


def test_a_result_that_is_wrong_in_every_way_is_reported(oblea_path):
    program = one_tanh()
    program.source = program.source.replace(".tanh()", ".tanh() * 1.0001")
    assert Runner(oblea_path).check([program])[program.seed].kind == "oracle"


def test_an_error_is_traced_to_its_program(oblea_path):
    programs = [Program(recipe(seed)) for seed in range(3)]
    programs[1].source += "assert false;\n"
    found = Runner(oblea_path).check(programs)
    assert {seed: failure.kind for seed, failure in found.items()} == {1: "error"}


class FailsOnSoftplus(Runner):
    def check(self, programs):
        failure = Failure("bits", self.settings[0], "it has a softplus")
        return {each.seed: failure for each in programs if "softplus" in each.source}


def test_a_failure_shrinks_to_a_program_that_runs_alone(oblea_path, run_source):
    runner, program = (
        FailsOnSoftplus(oblea_path),
        first_with("softplus", (recipe(s, 12) for s in range(1000))),
    )
    small, failure = shrink(runner, program, runner.check([program])[program.seed])
    assert small.function().count("\n") <= 4
    assert small.recipe == replace(small.recipe, extents=(1, 1, 1, 1), layouts=False)
    process = run_source(standalone(small, failure))
    assert process.returncode == 0, process.stderr
    balls, _ = small.expected(*small.recipe.rounds)
    printed = float(process.stdout.splitlines()[0].strip("[]"))
    np.testing.assert_allclose(printed, balls[0].value, atol=balls[0].error.item())


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_a_planted_bug_still_applies(bug):
    assert (ROOT / bug.file).read_text(encoding="utf-8").count(bug.old) == 1
