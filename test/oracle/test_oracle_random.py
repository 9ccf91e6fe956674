"""`Random`, against Philox in NumPy and against the distributions themselves."""

import numpy as np
import pytest

from oracle.elements import FLOAT64, FLOATS, INT64
from oracle.program import Want
from oracle.references import erf

each_float = pytest.mark.parametrize("element", FLOATS, ids=lambda element: element.name)
SHAPES = [(), (0,), (3, 0), (1,), (33,), (5, 7), (2, 3, 4, 5), (8193,)]
SEEDS = [0, 1, 2**32, -1, 2**63 - 1]
LOW = 2**32 - 1


def philox(key, counter):
    """The first two words of Philox-4x32-10, for a counter whose high half is zero."""
    counter = np.asarray(counter, np.uint64)
    words = [counter & LOW, counter >> 32, counter * 0, counter * 0]
    for step in range(10):
        keys = (key + step * 0x9E3779B9) & LOW, ((key >> 32) + step * 0xBB67AE85) & LOW
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [second >> 32 ^ words[1] ^ keys[0], second & LOW] + [
            first >> 32 ^ words[3] ^ keys[1],
            first & LOW,
        ]
    return words[0] | words[1] << 32


def draw(shape, seed, stream):
    return philox(seed, np.arange(np.prod(shape, dtype=int)).reshape(shape) + (stream << 60))


def fraction(bits, count):
    return (bits & (2**count - 1)) / 2**count


def test_the_reference_gives_the_published_answer():
    assert philox(0, 0) == 0xE169C58D_6627E8D5


@each_float
def test_uniform(program, element):
    for shape in SHAPES:
        for seed in SEEDS:
            want = Want(element, fraction(draw(shape, seed, 0), element.digits))
            program.expect(f"Random.uniform<{element.name}>(s, seed)", want, s=shape, seed=seed)
    program.check()


@each_float
def test_normal(program, element):
    for shape in SHAPES:
        for seed in SEEDS:
            bits = draw(shape, seed, 1)
            if element is FLOAT64:
                radial, turn = 1 - fraction(bits, 53), fraction(draw(shape, seed, 2), 53)
            else:
                radial = element.working.round(1 - fraction(bits, 31))
                turn = fraction(bits >> 32, 24)
            radius = np.sqrt(-2 * np.log(radial))
            want = Want(element, radius * np.cos(2 * np.pi * turn), ulps=8, scale=radius)
            program.expect(f"Random.normal<{element.name}>(s, seed)", want, s=shape, seed=seed)
    program.check()


def test_permutation(program):
    for n in [0, 1, 2, 33, 8193]:
        for seed in SEEDS:
            want = Want(INT64, np.argsort(draw((n,), seed, 3).astype(np.int64), stable=True))
            program.expect("Random.permutation(n, seed)", want, n=n, seed=seed)
    program.check()


@each_float
def test_distributions_and_independence(program, element):
    count = 20_000
    calls = [f"Random.{name}<{element.name}>([{count}], seed)" for name in ("uniform", "normal")]
    for seed in (7, 8, 7 + 2**32):
        program.add(" ".join(f"show({call});" for call in calls), seed=seed)
    draws = program.values()
    for uniform, normal in draws:
        assert uniform.min() >= 0 and uniform.max() < 1
        for quantiles in (uniform, (1 + erf(normal / np.sqrt(2))) / 2):
            # Kolmogorov's bound at a level of 1e-5, plus the step between two values of the type.
            distance = abs(np.sort(quantiles) - np.arange(count) / count).max()
            assert distance < 2.5 / np.sqrt(count) + element.epsilon / 2
    streams = [values for pair in draws for values in pair]
    correlations = np.corrcoef(streams + [np.roll(values, 1) for values in streams])
    assert abs(correlations - np.eye(len(correlations))).max() < 5 / np.sqrt(count)


COVERED = {"uniform", "normal", "permutation"}
