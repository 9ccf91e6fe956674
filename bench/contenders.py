"""Runs each contender in a process of its own, so that none shares a heap or a thread pool."""

import functools
import importlib
import multiprocessing
import os
import subprocess
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bench.timing import SHORTEST_BATCH, Round, first_calls, median_time
from bench.workloads import LOOPS, Workload, sample

HERE = Path(__file__).resolve().parent
OBLEA = "Oblea"
FROM_PYTHON = "Oblea from Python"
# Each peer's module in bench/peers, and whether it is that module's second variant.
PEERS = {
    "NumPy": ("with_numpy", False),
    "numexpr": ("with_numexpr", False),
    "Numba": ("with_numba", False),
    "Numba par": ("with_numba", True),
    "JAX": ("with_jax", False),
    "PyTorch": ("with_torch", False),
    "Inductor": ("with_torch", True),
}


def set_environment(threads: int, scratch: str) -> None:
    """Gives every process started from here on the same cores, and empty caches."""
    # JAX has no setting for this; it counts the cores that it may run on.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    for library in ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    # The first two would hold OpenBLAS to an older processor's kernels.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OBLEA_VERIFY"):
        os.environ.pop(name, None)
    os.environ.update(
        OBLEA_THREADS=str(threads),
        OBLEA_CACHE_SIZE="0",
        JAX_PLATFORMS="cpu",
        TORCHINDUCTOR_CACHE_DIR=scratch,
        TORCHINDUCTOR_COMPILE_THREADS="1",
    )


def oblea_binary() -> str:
    return os.environ.get("OBLEA", str(HERE.parent / "build" / "bin" / "oblea"))


def oblea_command(
    workload: Workload, seconds: float, *flags: str, shortest: float = SHORTEST_BATCH
) -> list[str]:
    inputs = [
        f"{'x'.join(map(str, given.shape))}:{given.scale}:{given.centre}"
        for given in workload.inputs
    ]
    arguments = [workload.function, str(seconds), str(shortest), *inputs]
    return [oblea_binary(), "run", *flags, str(HERE / workload.program), "--", *arguments]


def read_round(output: str) -> Round:
    times, *results = output.splitlines()
    first_call, median = map(float, times.split())
    samples = [np.array(line.split(), np.float64) for line in results]
    return Round(first_call, median, samples)


@functools.lru_cache(maxsize=1)
def prepare(peer: str, workload: Workload) -> tuple[Any, float, Any] | None:
    """The peer's call, the time of its first run, and samples of the checked results."""
    module, variant = ("with_oblea", False) if peer == FROM_PYTHON else PEERS[peer]
    module = f"{workload.peers}.{module}"
    call = importlib.import_module(module).prepare(workload, variant) if find_spec(module) else None
    if call is None:
        return None
    first_call, results = first_calls(call, workload.checked_call)
    if workload in LOOPS and workload.name.endswith("-grad"):
        results = results[0], np.asarray(results[1], np.float64).sum()
    return call, first_call, sample(results)


def run_peer(peer: str, workload: Workload, seconds: float) -> Round | None:
    if (prepared := prepare(peer, workload)) is None:
        return None
    call, first_call, samples = prepared
    return Round(first_call, median_time(call, seconds), samples)


@functools.cache
def process_of(peer: str) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def run(contender: str, workload: Workload, seconds: float) -> Round | None:
    """None if the contender has no way of its own to compute the workload."""
    if contender == OBLEA:
        return read_round(subprocess.check_output(oblea_command(workload, seconds), text=True))
    return process_of(contender).submit(run_peer, contender, workload, seconds).result()
