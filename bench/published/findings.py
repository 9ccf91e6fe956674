"""What a comparison finds, and how it times its contenders."""

import statistics
import time
from dataclasses import dataclass

import numpy as np

from bench.peers import Call
from bench.timing import median_time
from bench.workloads import Array

ROUNDS = 7
SECONDS_IN_A_ROUND = 0.25
# Long enough for any contender's threads to park.
PAUSE = 0.15


@dataclass(frozen=True)
class Finding:
    subject: str
    measured: str
    target: str = ""
    met: bool = True
    # Missing this target is a failure, not only a loss.
    is_check: bool = False


def agreement(subject: str, ours: Array, theirs: Array, limit: float = 1e-4) -> Finding:
    error = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    return Finding(f"{subject}: error", f"{error:.1e}", f"under {limit:g}", error < limit, True)


def times(*calls: Call) -> list[float]:
    """The median seconds of each, over rounds in which they take turns."""
    rounds: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, own in zip(calls, rounds, strict=True):
            time.sleep(PAUSE)
            own.append(median_time(call, SECONDS_IN_A_ROUND))
    return [statistics.median(own) for own in rounds]


def speed_up(subject: str, ours: float, theirs: float, target: float | None = None) -> Finding:
    measured = f"{theirs / ours:.2f}x ({ours * 1e3:.3g} ms against {theirs * 1e3:.3g})"
    if target is None:
        return Finding(subject, measured)
    return Finding(subject, measured, f"{target:g}x", theirs / ours >= target)
