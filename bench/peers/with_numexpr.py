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


def stencil(t: Array) -> Any:
    # A literal 0.25 would make the whole expression float64.
    weights = {"quarter": np.float32(0.25), "half": np.float32(0.5)}
    slices = {"left": t[:-2], "middle": t[1:-1], "right": t[2:]}
    return evaluate("quarter * left + half * middle + quarter * right", weights | slices)


def logsumexp(x: Array) -> Any:
    top = x.max(-1)
    return np.log(evaluate("exp(x - top)", {"x": x, "top": top[:, None]}).sum(-1)) + top


def prepare(workload: Workload, variant: bool) -> Call | None:
    function = globals().get(workload.function)
    return partial(function, *workload.arguments()) if function else None
