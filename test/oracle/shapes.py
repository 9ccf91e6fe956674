"""Shapes and layouts. The sizes straddle a vector, an unrolled loop and a reduction's blocks."""

from oracle.operands import LAYOUTS

EMPTY = [(0,), (3, 0), (0, 2, 3)]
LENGTHS = [1, 7, 8, 9, 31, 32, 33, 255, 256, 257, 8191, 8192, 8193]
ODD = [(5, 7), (33, 9), (3, 1, 37), (2, 3, 4, 5), (3, 257)]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def shapes_and_layouts(rng, thorough):
    """Each layout needs its own kernels, so only one element type of an operation has them all."""
    views = LAYOUTS[1:] if thorough else [pick(rng, LAYOUTS[1:])]
    dense = [pick(rng, EMPTY), (257,)]
    if thorough:
        dense = [(), *EMPTY, *((n,) for n in LENGTHS[:-3]), (pick(rng, LENGTHS[-3:]),)]
    return [(shape, "dense") for shape in dense] + [(pick(rng, ODD), view) for view in views]
