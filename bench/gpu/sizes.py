"""The workloads of the check, and their scaled-down forms."""

import math
from dataclasses import replace

from bench.workloads import TABLE, Input, Workload, vector

# The standard workloads fit in a large GPU's cache, and these do not. Each comes with the number of
# times that it must move an array as large as its first input.
MANY_ROWS = Input((65536, 1024))
ROW = Input((1024,))
MEMORY_BOUND = {
    vector("poly-64M", "poly", 2**26): 2,
    vector("sumsq-128M", "sumsq", 2**27): 1,
    Workload("softmax-64M", "softmax", (MANY_ROWS,)): 2,
    Workload("layernorm-grad-64M", "layernorm", (MANY_ROWS, ROW, ROW, MANY_ROWS)): 3,
}
WORKLOADS = {workload.name: workload for workload in (*TABLE, *MEMORY_BOUND)}

COPY_BYTES = 2**28
SMALL_COPY_BYTES = 2**16


def bytes_moved(workload: Workload) -> int:
    """For a memory-bound workload or its scaled-down form."""
    return 4 * math.prod(workload.inputs[0].shape) * MEMORY_BOUND[WORKLOADS[workload.name]]


def scaled_down(workload: Workload) -> Workload:
    """Equal extents stay equal."""

    def shrink(given: Input) -> Input:
        return replace(given, shape=tuple(min(n, 16 + n.bit_length()) for n in given.shape))

    return replace(workload, inputs=tuple(map(shrink, workload.inputs)))
