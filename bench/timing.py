"""How a call is timed. Timing.oblea does the same for Oblea."""

import statistics
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from bench.peers import Call, Wait
from bench.workloads import Array

# Calls are timed in batches at least this long, so that reading the clock costs nothing.
SHORTEST_BATCH = 2e-4
# On a GPU a batch also has to outweigh the wait that ends it.
SHORTEST_GPU_BATCH = 5e-3
FEWEST_BATCHES = 3


@dataclass(frozen=True)
class Round:
    """One turn of one contender. Times are in seconds."""

    first_call: float
    median: float
    samples: list[Array]


def finished(results: object) -> None:
    """The wait of a contender whose calls return only when they are done."""


def time_batch(call: Call, count: int, wait: Wait) -> float:
    start = perf_counter()
    for _ in range(count - 1):
        call()
    wait(call())
    return perf_counter() - start


def first_calls(call: Call, count: int, wait: Wait = finished) -> tuple[float, Any]:
    """The time of the first call, and the results of the last."""
    start = perf_counter()
    wait(results := call())
    seconds = perf_counter() - start
    for _ in range(1, count):
        wait(results := call())
    return seconds, results


def median_time(
    call: Call, seconds: float, wait: Wait = finished, shortest: float = SHORTEST_BATCH
) -> float:
    """Each call allocates its result and drops it."""
    count = 1
    while min(time_batch(call, count, wait), time_batch(call, count, wait)) < shortest:
        count *= 2
    batches: list[float] = []
    end = perf_counter() + seconds
    while len(batches) < FEWEST_BATCHES or perf_counter() < end:
        batches.append(time_batch(call, count, wait))
    return statistics.median(batches) / count
