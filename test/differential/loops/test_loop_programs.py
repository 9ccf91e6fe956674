"""A quick seeded batch of `./dev differential --loops`, and checks on that checker."""

import pytest

from differential.campaign import failures
from differential.loops.family import WAYS, LoopProgram, LoopRunner, loop_programs, standalone


@pytest.mark.parametrize("seeds", [range(4), range(4, 8)], ids=["first", "second"])
def test_random_programs(oblea_path, seeds):
    runner = LoopRunner(oblea_path)
    for _, found in failures(runner, seeds, loop_programs()):
        for program, failure in found:
            pytest.fail(standalone(program, failure), pytrace=False)
    assert runner.counts["judged"] > 0


def test_the_generator_reaches_each_feature():
    wanted = {"depth 3", "on data", "endless", "do", "break", "continue", "return", "set2", "row"}
    wanted |= {
        "item",
        "alias",
        "stack",
        "gradient",
        "assert",
        "growing window",
        "new object",
        *WAYS,
    }
    for program in map(LoopProgram, range(300)):
        wanted -= program.kinds | set(program.ways)
    assert not wanted


def test_short_programs_still_nest():
    for program in map(loop_programs(14).make, range(20)):
        assert program.lines() <= 14
        assert "depth 2" in program.kinds


def test_wrong_bits_and_wrong_slopes_are_reported(oblea_path):
    runner = LoopRunner(oblea_path)
    near = "".join(f"near {3e-6 * steps}\n" for steps in (1, -1, 2, -2))
    assert runner.find_wrong(f"plain 1\n{near}jit 1\nslope 3\n") is None
    assert "jit gives" in runner.find_wrong(f"plain 1\n{near}jit 1.0000000000000002\nslope 3\n")
    assert "central differences" in runner.find_wrong(f"plain 1\n{near}jit 1\nslope 3.001\n")
