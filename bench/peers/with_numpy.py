"""NumPy, with gradients derived on paper. In float64 these functions are also the reference."""

import math
from functools import partial
from typing import Any

import numpy as np

from bench.peers import EPSILON, Call
from bench.workloads import Array, Workload


def poly(t: Array) -> Any:
    return t * t + t - t


def standardize(t: Array) -> Any:
    return (t - t.mean()) / t.std()


def sumsq(t: Array) -> Any:
    return np.sum(t * t)


def chain(t: Array) -> Any:
    return np.sqrt(np.log(np.exp(t) + 1)) * t


def grad(t: Array) -> Any:
    grown = np.exp(t)
    total = grown + 1
    soft = np.log(total)
    return np.sum(soft * t), soft + t * grown / total


def softmax(x: Array) -> Any:
    weights = np.exp(x - x.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return weights


def layernorm(x: Array, gain: Array, bias: Array, w: Array) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    scale = 1 / np.sqrt((centred * centred).mean(-1, keepdims=True) + EPSILON)
    normal = centred * scale
    g = w * gain
    dx = (g - g.mean(-1, keepdims=True) - normal * (g * normal).mean(-1, keepdims=True)) * scale
    return dx, (w * normal).sum(0), w.sum(0)


def dense(x: Array, w: Array, b: Array) -> Any:
    y = x @ w + b
    return 0.5 * y * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y * y * y)))


matmul = np.matmul


def prepare(workload: Workload, variant: bool) -> Call:
    return partial(globals()[workload.function], *workload.arguments())
