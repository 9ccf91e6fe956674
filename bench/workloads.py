"""What is timed, on which inputs, and how a result is judged."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Sampling.oblea computes the same inputs and samples the same positions.
PRIME = 16_777_213
SAMPLES = 4096
# Far above any rounding error: a contender beyond it computes something else.
WRONG = 1e-2
# Far below float32's, so a contender that narrows its float64 inputs is caught.
WRONG_IN_FLOAT64 = 1e-10


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    scale: float = 1.0
    centre: float = 0.0

    def values(self, seed: int) -> Array:
        """Scrambled values within twice `scale` of `centre`. The scale is a power of two."""
        i = np.arange(math.prod(self.shape), dtype=np.int64) + seed * 1_000_003
        bits = (i * i % PRIME * 7_368_787 + i * 10_368_889) % PRIME
        offsets = np.asarray((bits - 2**23) / 2**22 * self.scale, np.float32)
        return (offsets + np.float32(self.centre)).reshape(self.shape)


@dataclass(frozen=True)
class Workload:
    name: str
    # The function of this name in Oblea's program and in each peer's module.
    function: str
    inputs: tuple[Input, ...]
    # Whose result is checked. A training step's loss shows the updates of the calls before it.
    checked_call: int = 1
    dtype: str = "float32"
    # Oblea's program in this folder, and the package of the peers' modules.
    program: str = "workloads.oblea"
    peers: str = "bench.peers"

    def arguments(self) -> list[Array]:
        values = (given.values(seed) for seed, given in enumerate(self.inputs, 1))
        # NumPy has no bfloat16, so each peer rounds to that itself.
        dtype = "float32" if self.dtype == "bfloat16" else self.dtype
        return [each.astype(dtype, copy=False) for each in values]


def vector(name: str, function: str, size: int) -> Workload:
    return Workload(name, function, (Input((size,)),))


def product(name: str, m: int, k: int, n: int) -> Workload:
    return Workload(name, "matmul", (Input((m, k)), Input((k, n))))


ROWS = Input((4096, 1024))
TABLE = [
    vector("poly-1K", "poly", 2**10),
    vector("poly-64K", "poly", 2**16),
    vector("poly-16M", "poly", 2**24),
    vector("standardize-64K", "standardize", 2**16),
    vector("standardize-16M", "standardize", 2**24),
    vector("sumsq-16M", "sumsq", 2**24),
    vector("chain-1M", "chain", 2**20),
    vector("grad-1M", "grad", 2**20),
    Workload("softmax", "softmax", (ROWS,)),
    Workload("layernorm-grad", "layernorm", (ROWS, Input((1024,)), Input((1024,)), ROWS)),
    Workload(
        "dense-gelu", "dense", (Input((512, 768)), Input((768, 3072), 1 / 32), Input((3072,)))
    ),
    product("matmul-1024", 1024, 1024, 1024),
    # A batch, scores whose largest gives each row's label, and two layers' weights and biases.
    Workload(
        "mlp-step",
        "mlp",
        (
            Input((128, 784), 1 / 2),
            Input((128, 10)),
            *(Input(shape, 1 / 32) for shape in [(784, 128), (128,), (128, 10), (10,)]),
        ),
        checked_call=5,
    ),
]

# Everyday programs beside the table, to show whether its speed carries over.
PRICES = Input((2**20,), 16, centre=100)
FURTHER = [
    # Spot prices, volatilities, years to expiry and strikes.
    Workload(
        "black-scholes",
        "greeks",
        (PRICES, Input((2**20,), 1 / 16, centre=0.25), Input((2**20,), 1 / 2, centre=1.25), PRICES),
    ),
    vector("stencil", "stencil", 2**22),
    Workload("pairwise", "pairwise", (Input((1024, 64)),) * 2),
    Workload("pairwise-3d", "pairwise", (Input((2048, 3)),) * 2),
    Workload("column-means", "means", (Input((2**20, 16)),)),
    Workload("logsumexp-f64", "logsumexp", (Input((2048, 1024)),), dtype="float64"),
    # Queries, keys, values, and the weights of the output in the loss.
    Workload("attention", "attention", (Input((8, 512, 64)),) * 4),
]


def loop(name: str, function: str, *inputs: Input, dtype: str = "float32") -> Workload:
    return Workload(
        f"loops-{name}", function, inputs, dtype=dtype, program="loops.oblea", peers="bench.loops"
    )


def positive(*shape: int, scale: float = 1 / 4) -> Input:
    return Input(shape, scale, centre=2 * scale)


GRID = positive(512, 512)
TRIANGLE = Input((2000, 2000), 2**-8), Input((2000,))
LOOPS = [
    loop("seidel", "seidel", Input((300, 300)), dtype="float64"),
    loop("paths", "paths", positive(200, 200), dtype="float64"),
    # Each row's entries, their columns, and the vector.
    loop(
        "sparse",
        "sparse",
        Input((2**16, 16)),
        positive(2**16, 16, scale=2**14),
        Input((2**16 + 1,)),
        dtype="float64",
    ),
    loop("triple", "triple", Input((200, 200)), Input((200, 200)), dtype="float64"),
    loop("substitute", "substitute", *TRIANGLE, dtype="float64"),
    # The same without `Jit`, beside NumPy alone.
    loop("substitute-plain", "plainly", *TRIANGLE, dtype="float64"),
    loop("swing-grad", "swing", Input((1,), centre=3), dtype="float64"),
    loop("runge-grad", "runge", positive(1000), positive(1000)),
    loop("adaptive-grad", "adaptive", positive(64, scale=1), positive(64), dtype="float64"),
    # The weights, and the inputs by step and item.
    loop("lstm-grad", "lstm", Input((128, 256), 1 / 16), Input((1000, 16, 64))),
    loop("lstm-14-grad", "lstm", Input((28, 56), 1 / 16), Input((1000, 1, 14))),
    loop("jacobi", "jacobi", GRID),
    loop("heat", "heat", GRID),
    loop("heat-grad", "energy", GRID),
]


def library(name: str, function: str, *inputs: Input, dtype: str = "float32") -> Workload:
    return Workload(f"library-{name}", function, inputs, 1, dtype, "library.oblea", "bench.library")


MANY = Input((2**20,))
HEADS = Input((12, 4096, 64), 1 / 2)
SMALL_NETWORK = Input((64, 1, 28, 28)), Input((16, 1, 3, 3), 1 / 4), Input((32, 16, 3, 3), 1 / 16)
LIBRARY = [
    *(library(name, name, MANY) for name in ("sort", "argsort", "topK", "histogram")),
    library("segmentSum", "segmentSum", MANY, positive(2**20, scale=256)),
    library("cholesky", "cholesky", Input((512, 512), 2**-8), dtype="float64"),
    library("solve", "solve", Input((512, 512), 2**-8), Input((512, 1)), dtype="float64"),
    library(
        "solve-stack",
        "solve",
        Input((10_000, 4, 4), 1 / 16),
        Input((10_000, 4, 1)),
        dtype="float64",
    ),
    library(
        "process-grad",
        "process",
        Input((1,), 1 / 16, 1),
        Input((400,), 4),
        Input((400,)),
        dtype="float64",
    ),
    *(library(name, name, Input((256, 256)), dtype="float64") for name in ("qr", "eigh", "svd")),
    library("rfft-64K", "rfft", Input((2**16,)), dtype="float64"),
    library("rfft-1009", "rfft", Input((1009,)), dtype="float64"),
    library("conv", "conv", Input((8, 64, 56, 56)), Input((64, 64, 3, 3), 1 / 16)),
    library("network-grad", "network", *SMALL_NETWORK),
    library("attention", "attention", HEADS, HEADS, HEADS),
    library("attention-grad", "attended", HEADS, HEADS, HEADS),
    # Operations whose layout or order of sums does not suit Oblea's kernels.
    library("weak-transposed-sum", "transposedSum", Input((2048, 2048), 1, 1)),
    library("weak-short-rows-sum", "sum", Input((2**20, 3), 1, 1)),
    library("weak-transposed-vector", "transposedVector", Input((2048, 2048)), Input((2048,))),
    library("weak-argmax", "argmax", Input((1, 2**22))),
    library("weak-argmax-rows", "argmax", ROWS),
    library("weak-columns", "columns", Input((2**20, 4))),
    library("weak-power", "power", MANY),
    library("weak-unique", "unique", MANY),
    library("weak-nonzero", "nonzero", MANY),
    library("weak-repeat", "repeat", MANY, positive(2**20, scale=1)),
    library("weak-depthwise", "depthwise", Input((8, 64, 56, 56)), Input((64, 1, 3, 3))),
]


def problem(name: str, *inputs: Input, dtype: str = "float64") -> Workload:
    return Workload(f"problem-{name}", name, inputs, 1, dtype, "problems.oblea", "bench.problems")


PICTURE = Input((512, 512))
PROBLEMS = [
    problem("kalman", Input((5000, 2))),
    problem("hamiltonian", Input((1000, 25), 1 / 2), Input((50, 25)), positive(50, scale=1 / 4)),
    problem("viterbi", Input((64, 64)), Input((2000, 64))),
    problem("asian", Input((20_000, 64))),
    problem("sinkhorn", Input((500, 3)), Input((500, 3)), dtype="float32"),
    problem("neighbours", Input((1000, 16)), Input((5000, 16)), dtype="float32"),
    problem("factorize", positive(500, 400), positive(500, 16), positive(16, 400), dtype="float32"),
    problem("boltzmann", Input((9, 128, 256), 1 / 64, 1 / 8)),
    problem("molecules", Input((512, 3), 1 / 32)),
    problem("kepler", Input((2**18,)), positive(2**18, scale=1 / 8)),
    problem("burgers", Input((1024,))),
    problem("life", PICTURE, dtype="float32"),
    problem("edges", Input((1024, 1024)), dtype="float32"),
    problem("despeckle", PICTURE, dtype="float32"),
    problem("bilateral", PICTURE, dtype="float32"),
    problem("biquad", Input((200_000,))),
    problem("warping", Input((1000,)), Input((1000,))),
    problem("conjugate", positive(2, 200_000, scale=2**14), Input((2**16 + 1,))),
    problem("pagerank", positive(2, 1_000_000, scale=2**14)),
    problem("tridiagonal", Input((512, 256), 1 / 4, 3), Input((512, 256))),
]

# The left operand is M x K and the right one K x N.
SWEEP = [
    product(f"sweep-{m}x{k}x{n}", m, k, n)
    for m, k, n in [
        *((side, side, side) for side in (1, 7, 16, 33, 64, 127, 256, 511, 1023, 2048)),
        (1, 2048, 1),
        (1, 2048, 2048),
        (2048, 2048, 1),
        (2048, 1, 2048),
        (3, 1025, 2047),
        (2047, 1025, 3),
        (16, 2048, 16),
        (2048, 16, 2048),
        (32, 2048, 2048),
        (2048, 2048, 32),
        (128, 784, 128),
        (128, 128, 10),
        (67, 531, 45),
    ]
]


def select(filters: list[str]) -> list[Workload]:
    """The workloads whose names contain a filter; with none, the table and the further ones."""
    if not filters:
        return TABLE + FURTHER
    known = TABLE + FURTHER + LOOPS + LIBRARY + PROBLEMS + SWEEP
    return [each for each in known if any(part in each.name for part in filters)]


def tolerance(name: str) -> float:
    """The error from which a result of that workload counts as wrong."""
    wide = any(each.name == name and each.dtype == "float64" for each in select([name]))
    return WRONG_IN_FLOAT64 if wide else WRONG


def sample(results: Any) -> list[Array]:
    """Evenly spread elements of each result, in float64. The odd step visits every column."""
    flat = [np.ravel(each) for each in (results if isinstance(results, tuple) else (results,))]
    return [each[:: each.size // SAMPLES | 1].astype(np.float64) for each in flat]


def error(samples: list[Array], exact: list[Array]) -> float:
    """The largest error in any result, relative to the largest magnitude in that result."""
    if [each.shape for each in samples] != [each.shape for each in exact]:
        return math.inf
    pairs = zip(samples, exact, strict=True)
    return float(np.max([np.abs(got - want).max() / np.abs(want).max() for got, want in pairs]))
