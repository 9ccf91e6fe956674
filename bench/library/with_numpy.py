"""NumPy and SciPy, which also give the true results, apart from those of networks."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.fft  # type: ignore[import-untyped,unused-ignore]
import scipy.linalg  # type: ignore[import-untyped,unused-ignore]

from bench import library
from bench.peers import Call
from bench.workloads import Array, Workload, sample


def top(x: Array) -> Any:
    at = np.argpartition(x, -library.TOP)[-library.TOP :]
    return x[at[np.argsort(-x[at])]]


def process(scale: Array, t: Array, y: Array) -> Any:
    """The gradient, derived on paper."""
    squares = ((t[:, None] - t) / scale) ** 2
    inverse = np.linalg.inv(np.exp(-squares) + np.eye(len(t)))
    weights = inverse @ y
    return ((inverse - np.outer(weights, weights)) * np.exp(-squares) * squares).sum() * 2 / scale


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sort": np.sort,
    "argsort": lambda x: x[np.argsort(x)],
    "topK": top,
    "histogram": lambda x: np.histogram(x, library.BINS, (-2, 2))[0],
    "segmentSum": lambda x, ids: np.bincount(ids, x, library.SEGMENTS),
    "cholesky": partial(scipy.linalg.cholesky, lower=True),
    "solve": np.linalg.solve,
    "qr": lambda a: abs(scipy.linalg.qr(a)[1]),
    "eigh": lambda a: scipy.linalg.eigh(a)[0],
    "svd": lambda a: scipy.linalg.svd(a)[1],
    "rfft": lambda x: scipy.fft.rfft(x).real,
    "unique": np.unique,
    "nonzero": np.flatnonzero,
    "repeat": np.repeat,
    **library.COMMON,
}


def exact_samples(workload: Workload) -> list[Array]:
    given = [
        x.astype(np.float64) if x.dtype == np.float32 else x for x in library.arguments(workload)
    ]
    function = {**FUNCTIONS, "process": process}.get(workload.function)
    if function is None:
        return sample(importlib.import_module("bench.library.with_torch").call(workload, given)())
    return sample(function(*given))


def prepare(workload: Workload, variant: bool) -> Call | None:
    function = FUNCTIONS.get(workload.function)
    return partial(function, *library.arguments(workload)) if function else None
