"""The report of slow programs. No time is checked."""

from differential import speed
from differential.campaign import tensor_programs
from differential.runner import Runner
from differential.speed import Timing

PROGRAMS = [tensor_programs().make(seed) for seed in range(3)]


def test_each_way_is_timed(oblea_path):
    timings = speed.measure(Runner(oblea_path), PROGRAMS)
    assert [len(timings[each.seed]) for each in PROGRAMS] == [len(each.ways) for each in PROGRAMS]


def test_what_counts_as_slow():
    def said(timing):
        others = [timing] * (len(PROGRAMS[0].ways) - 1)
        return list(speed.complaints(PROGRAMS[0], [Timing(1000, 10), *others]))

    assert not said(Timing(40_000, 12))
    assert said(Timing(40_000, 30))[0] == "Jit takes 30.0 us, and the plain call 10.0"
    assert said(Timing(9e6, 5))[0].startswith("Jit takes 9000 ms to compile")
