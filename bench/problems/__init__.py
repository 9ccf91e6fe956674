"""The programs of problems.oblea, written for each peer as in `bench.peers`."""

from typing import Any

import numpy as np

from bench.workloads import Workload

PAGES = 65_537
ACROSS = (0, 1, 0, -1, 0, 1, -1, -1, 1)
DOWN = (0, 0, 1, 0, -1, 1, 1, -1, -1)
SHARES = tuple(each / 36 for each in (16, 4, 4, 4, 4, 1, 1, 1, 1))
LATTICE = 1.2 * (np.arange(512)[:, None] // [64, 8, 1] % 8)


def arguments(workload: Workload) -> list[Any]:
    first, *rest = workload.arguments()
    is_graph = workload.function in ("conjugate", "pagerank")
    return [first.astype(np.int64) if is_graph else first, *rest]
