"""The functions of library.oblea, written for each peer as in `bench.peers`.

Each gives only the part of its result that is checked. NumPy's column includes SciPy.
"""

from typing import Any

import numpy as np

from bench.workloads import Workload

TOP, BINS, SEGMENTS = 100, 64, 1025


def arguments(workload: Workload) -> list[Any]:
    first, *rest = workload.arguments()
    if workload.function in ("cholesky", "solve", "eigh"):
        first = first + first.mT + np.eye(first.shape[-1])
    return [first, *(x.astype(np.int64) if workload.function == "segmentSum" else x for x in rest)]
