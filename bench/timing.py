"""How a call is timed. Timing.oblea does the same for Oblea."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

from bench.workloads import Array

# Calls are timed in batches at least this long, so that reading the clock costs nothing.
SHORTEST_BATCH = 2e-4
FEWEST_BATCHES = 3


@dataclass(frozen=True)
class Round:
    """One turn of one contender. Times are in seconds."""

    first_call: float
    median: float
    samples: list[Array]


def time_batch(call: Callable[[], object], count: int) -> float:
    start = perf_counter()
    for _ in range(count):
        call()
    return perf_counter() - start


def median_time(call: Callable[[], object], seconds: float) -> float:
    """Each call allocates its result and drops it."""
    count = 1
    while min(time_batch(call, count), time_batch(call, count)) < SHORTEST_BATCH:
        count *= 2
    batches: list[float] = []
    end = perf_counter() + seconds
    while len(batches) < FEWEST_BATCHES or perf_counter() < end:
        batches.append(time_batch(call, count))
    return statistics.median(batches) / count
