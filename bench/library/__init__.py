"""The functions of library.oblea, written for each peer as in `bench.peers`.

Each gives only the part of its result that is checked. NumPy's column includes SciPy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bench.workloads import Workload

TOP, BINS, SEGMENTS = 100, 64, 1025
# Written alike in NumPy and JAX.
COMMON: dict[str, Callable[..., Any]] = {
    "transposedSum": lambda a: a.T.sum(),
    "sum": lambda a: a.sum(),
    "transposedVector": lambda a, v: a.T @ v,
    "argmax": lambda a: a.argmax(1),
    "columns": lambda m: m[:, 0] * m[:, 1] + m[:, 2],
    "power": lambda x: x**4,
}


def arguments(workload: Workload) -> list[Any]:
    first, *rest = workload.arguments()
    if workload.function in ("cholesky", "solve", "eigh"):
        first = first + first.mT + np.eye(first.shape[-1])
    if workload.function in ("segmentSum", "repeat"):
        rest = [x.astype(np.int64) for x in rest]
    return [first > 0 if workload.function == "nonzero" else first, *rest]
