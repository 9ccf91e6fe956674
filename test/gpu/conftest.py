"""Runs `oblea` on the stand-in for the CUDA driver."""

from pathlib import Path

import pytest

SIMULATOR = Path(__file__).resolve().parents[2] / "build" / "simulator"


@pytest.fixture(scope="session")
def simulated(oblea):
    """Like `oblea`, with the stand-in as libcuda.so.1. The caller passes `--target=cuda`."""
    assert (SIMULATOR / "libcuda.so.1").exists(), "the stand-in is not built; run ./dev build"

    def run(*arguments, env=None, **options):
        return oblea(*arguments, env={"LD_LIBRARY_PATH": str(SIMULATOR)} | (env or {}), **options)

    return run
