"""A quick seeded batch of `./dev differential --lengths`, and a check on that checker."""

import pytest

from differential.campaign import failures
from differential.lengths import LENGTHS, LengthProgram, LengthRunner, standalone


@pytest.mark.parametrize("seeds", [range(6), range(6, 12)], ids=["first", "second"])
def test_random_programs(oblea_path, seeds):
    runner = LengthRunner(oblea_path)
    for _, found in failures(runner, seeds, LENGTHS):
        for program, failure in found:
            pytest.fail(standalone(program, failure), pytrace=False)
    assert runner.counts["gradients"] > 0


def test_a_length_that_is_one_short_is_reported(oblea_path):
    program = LengthProgram(0)
    source = program.source().replace("at.get1(1),", "at.get1(1) + 1,")
    program.source = lambda: source
    assert LengthRunner(oblea_path).judge(program).message.startswith("data")
