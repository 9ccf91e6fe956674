"""Random functions give the same bits however they are fused, and agree with NumPy.

OBLEA_ORACLE_BATCHES=N runs N batches in place of the usual few.
"""

import os

import pytest

from oracle.trials import check_batch

BATCHES = int(os.environ.get("OBLEA_ORACLE_BATCHES", "3"))
FLAGS = ["--threads=1", "--threads=2", "--fusion=off"]
FLAGS += [f"--no-fuse={pattern}" for pattern in ("elementwise", "reduction", "row", "epilogue")]


@pytest.mark.parametrize("batch", range(BATCHES))
def test_fusion_moves_no_bits(run_source, batch):
    check_batch(run_source, batch, FLAGS)
