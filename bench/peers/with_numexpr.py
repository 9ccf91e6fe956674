"""numexpr, with NumPy for the reductions, which numexpr does slowly and on one thread."""

from functools import partial
from typing import Any

import numpy as np
from numexpr import evaluate

from bench.peers import Call
from bench.workloads import Array, Workload


def poly(t: Array) -> Any:
    return evaluate("t * t + t - t", {"t": t})


def standardize(t: Array) -> Any:
    return evaluate("(t - mean) / spread", {"t": t, "mean": t.mean(), "spread": t.std()})


def sumsq(t: Array) -> Any:
    return np.sum(evaluate("t * t", {"t": t}))


def chain(t: Array) -> Any:
    return evaluate("sqrt(log(exp(t) + 1)) * t", {"t": t})


def softmax(x: Array) -> Any:
    weights = evaluate("exp(x - top)", {"x": x, "top": x.max(-1, keepdims=True)})
    weights /= weights.sum(-1, keepdims=True)
    return weights


def prepare(workload: Workload, variant: bool) -> Call | None:
    function = globals().get(workload.function)
    return partial(function, *workload.arguments()) if function else None
