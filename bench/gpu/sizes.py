"""The workloads of the check, and their scaled-down forms."""

import math
from dataclasses import replace

from bench.workloads import FURTHER, TABLE, Input, Workload, positive, product, vector

# The standard workloads fit in a large GPU's cache, and these do not. Each comes with the number of
# times that it must move an array as large as its first input.
MANY_ROWS = Input((65536, 1024))
ROW = Input((1024,))
MEMORY_BOUND = {
    vector("poly-64M", "poly", 2**26): 2,
    vector("sumsq-128M", "sumsq", 2**27): 1,
    Workload("softmax-64M", "softmax", (MANY_ROWS,)): 2,
    Workload("layernorm-grad-64M", "layernorm", (MANY_ROWS, ROW, ROW, MANY_ROWS)): 3,
    vector("stencil-64M", "stencil", 2**26): 2,
    Workload("transposed-64M", "transposed", (Input((8192, 8192)),)): 2,
    Workload("long-rows-64M", "sums", (Input((4, 2**24)),)): 1,
}


def scatter(size: int, count: int) -> Workload:
    """A table, the places that are taken from it, and their weights."""
    inputs = Input((size,)), positive(count, scale=size / 8), Input((count,))
    return Workload("take-grad", "scatter", inputs)


def transformer(batch: int, length: int, words: int, width: int, layers: int) -> Workload:
    shapes = (width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)
    weights = (Input(shape, 1 / 32) for shape in ((words, width), *shapes * layers))
    tokens = positive(batch, length + 1, scale=words / 8)
    return Workload("transformer-step", "transformer", (tokens, *weights))


SQUARE = Input((4096, 4096))
SHAPED = [
    product("matmul-4096", 4096, 4096, 4096),
    product("matmul-long", 64, 65536, 64),
    Workload("matmul-bfloat16", "halves", (SQUARE, SQUARE), dtype="bfloat16"),
    vector("cumsum-16M", "cumsum", 2**24),
    scatter(2**11, 2**20),
    transformer(batch=16, length=256, words=8192, width=512, layers=4),
]
WORKLOADS = {each.name: each for each in (*TABLE, *FURTHER, *MEMORY_BOUND, *SHAPED)}

# The share of some peers' speed that a workload is to reach. PyTorch's products are cuBLAS's.
PEER_TARGETS = {
    "matmul-1024": (("PyTorch",), 0.7),
    "matmul-4096": (("PyTorch",), 0.7),
    "matmul-bfloat16": (("PyTorch",), 0.5),
    "transformer-step": (("Inductor", "Inductor graphs"), 1.0),
}

COPY_BYTES = 2**28
SMALL_COPY_BYTES = 2**16


def bytes_moved(workload: Workload) -> int:
    """For a memory-bound workload or its scaled-down form."""
    return 4 * math.prod(workload.inputs[0].shape) * MEMORY_BOUND[WORKLOADS[workload.name]]


def scaled_down(workload: Workload) -> Workload:
    """Equal extents stay equal."""
    if workload.function == "scatter":
        return scatter(16, 100)
    if workload.function == "transformer":
        return transformer(batch=2, length=5, words=16, width=8, layers=2)

    def shrink(given: Input) -> Input:
        return replace(given, shape=tuple(min(n, 16 + n.bit_length()) for n in given.shape))

    return replace(workload, inputs=tuple(map(shrink, workload.inputs)))
