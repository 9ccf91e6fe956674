"""Random functions give the same bits however they are fused, and agree with NumPy.

test/differential varies the threads and turns all fusion off. Only these tests leave out one
pattern at a time, and compare the bits of a gradient through `Fuse` or `Jit` with a plain one's.

OBLEA_ORACLE_BATCHES=N runs N batches in place of the usual few.
"""

import os

import pytest

from oracle.trials import check_batch

BATCHES = int(os.environ.get("OBLEA_ORACLE_BATCHES", "3"))
FLAGS = ["--fusion=on"]
FLAGS += [f"--no-fuse={pattern}" for pattern in ("elementwise", "reduction", "row", "epilogue")]


@pytest.mark.parametrize("batch", range(BATCHES))
def test_fusion_moves_no_bits(run_source, batch):
    check_batch(run_source, batch, FLAGS)
