"""Numba, as explicit loops with fast-math, serial or parallel. Its matmul is NumPy's."""

import math
from functools import cache, partial
from typing import Any

import numpy as np
from numba import njit, prange

from bench.peers import ADAM_EPSILON, BETAS, EPSILON, LR, RATE, WEIGHT_DECAY, Call, with_numpy
from bench.workloads import Array, Workload

ZERO = np.float32(0)
QUARTER = np.float32(0.25)
HALF = np.float32(0.5)
ONE = np.float32(1)
# Rows are shared out in this many groups, each with column sums of its own.
GROUPS = 16


def poly(t: Array) -> Any:
    out = np.empty_like(t)
    for i in prange(t.size):
        out[i] = t[i] * t[i] + t[i] - t[i]
    return out


def standardize(t: Array) -> Any:
    total = ZERO
    for i in prange(t.size):
        total += t[i]
    mean = total / np.float32(t.size)
    squares = ZERO
    for i in prange(t.size):
        squares += (t[i] - mean) * (t[i] - mean)
    spread = np.sqrt(squares / np.float32(t.size))
    out = np.empty_like(t)
    for i in prange(t.size):
        out[i] = (t[i] - mean) / spread
    return out


def sumsq(t: Array) -> Any:
    total = ZERO
    for i in prange(t.size):
        total += t[i] * t[i]
    return total


def chain(t: Array) -> Any:
    out = np.empty_like(t)
    for i in prange(t.size):
        out[i] = np.sqrt(np.log(np.exp(t[i]) + ONE)) * t[i]
    return out


def grad(t: Array) -> Any:
    out = np.empty_like(t)
    total = ZERO
    for i in prange(t.size):
        grown = np.exp(t[i])
        soft = np.log(grown + ONE)
        total += soft * t[i]
        out[i] = soft + t[i] * grown / (grown + ONE)
    return total, out


def softmax(x: Array) -> Any:
    out = np.empty_like(x)
    rows, width = x.shape
    for r in prange(rows):
        top = x[r, 0]
        for c in range(width):
            top = max(top, x[r, c])
        total = ZERO
        for c in range(width):
            out[r, c] = np.exp(x[r, c] - top)
            total += out[r, c]
        for c in range(width):
            out[r, c] /= total
    return out


def layernorm(x: Array, gain: Array, bias: Array, w: Array) -> Any:
    rows, width = x.shape
    count = np.float32(width)
    dx = np.empty_like(x)
    dgain = np.zeros((GROUPS, width), np.float32)
    dbias = np.zeros((GROUPS, width), np.float32)
    for group in prange(GROUPS):
        for r in range(group * rows // GROUPS, (group + 1) * rows // GROUPS):
            total = ZERO
            for c in range(width):
                total += x[r, c]
            mean = total / count
            squares = g_sum = g_moment = ZERO
            for c in range(width):
                centred = x[r, c] - mean
                squares += centred * centred
                g_sum += w[r, c] * gain[c]
                g_moment += w[r, c] * gain[c] * centred
            scale = ONE / np.sqrt(squares / count + np.float32(EPSILON))
            for c in range(width):
                normal = (x[r, c] - mean) * scale
                dx[r, c] = (w[r, c] * gain[c] - (g_sum + normal * g_moment * scale) / count) * scale
                dgain[group, c] += w[r, c] * normal
                dbias[group, c] += w[r, c]
    return dx, dgain.sum(0), dbias.sum(0)


def greeks(spot: Array, volatility: Array, years: Array, strike: Array) -> Any:
    price, delta = np.empty_like(spot), np.empty_like(spot)
    vega, theta = np.empty_like(spot), np.empty_like(spot)
    rate, root_half = np.float32(RATE), np.sqrt(HALF)
    peak = np.float32(1 / math.sqrt(2 * math.pi))
    for i in prange(spot.size):
        root = np.sqrt(years[i])
        spread = volatility[i] * root
        d1 = (np.log(spot[i] / strike[i]) + rate * years[i]) / spread + HALF * spread
        delta[i] = HALF * (ONE + math.erf(d1 * root_half))
        exercised = HALF * (ONE + math.erf((d1 - spread) * root_half))
        owed = strike[i] * np.exp(-rate * years[i]) * exercised
        density = spot[i] * np.exp(-HALF * d1 * d1) * peak
        price[i] = spot[i] * delta[i] - owed
        vega[i] = density * root
        theta[i] = -HALF * density * volatility[i] / root - rate * owed
    return price, delta, vega, theta


def stencil(t: Array) -> Any:
    out = np.empty(t.size - 2, t.dtype)
    for i in prange(out.size):
        out[i] = QUARTER * t[i] + HALF * t[i + 1] + QUARTER * t[i + 2]
    return out


def pairwise(a: Array, b: Array) -> Any:
    out = np.empty((len(a), len(b)), a.dtype)
    for i in prange(len(a)):
        for j in range(len(b)):
            total = ZERO
            for k in range(a.shape[1]):
                difference = a[i, k] - b[j, k]
                total += difference * difference
            out[i, j] = np.sqrt(total)
    return out


def means(x: Array) -> Any:
    rows, width = x.shape
    sums = np.empty((GROUPS, width), np.float32)
    for group in prange(GROUPS):
        own = np.zeros(width, np.float32)
        part = x[group * rows // GROUPS : (group + 1) * rows // GROUPS]
        for r in range(len(part)):
            for c in range(width):
                own[c] += part[r, c]
        for c in range(width):
            sums[group, c] = own[c]
    return sums.sum(0) / np.float32(rows)


def logsumexp(x: Array) -> Any:
    rows, width = x.shape
    out = np.empty(rows, x.dtype)
    for r in prange(rows):
        top = x[r, 0]
        for c in range(width):
            top = max(top, x[r, c])
        total = 0.0
        for c in range(width):
            total += np.exp(x[r, c] - top)
        out[r] = np.log(total) + top
    return out


def adamw(p: Array, g: Array, m: Array, v: Array, rate: float, unbias: float) -> None:
    p, g, m, v = p.ravel(), g.ravel(), m.ravel(), v.ravel()
    for i in range(p.size):
        m[i] = np.float32(BETAS[0]) * m[i] + np.float32(1 - BETAS[0]) * g[i]
        v[i] = np.float32(BETAS[1]) * v[i] + np.float32(1 - BETAS[1]) * g[i] * g[i]
        root = np.sqrt(v[i]) * np.float32(unbias) + np.float32(ADAM_EPSILON)
        p[i] = p[i] * np.float32(1 - LR * WEIGHT_DECAY) - np.float32(rate) * m[i] / root


def compiled(function: Any, parallel: bool) -> Any:
    return njit(function, parallel=parallel, fastmath=True, error_model="numpy")


@cache
def start_up(parallel: bool) -> None:
    compiled(sumsq, parallel)(np.ones(8))


def prepare(workload: Workload, parallel: bool) -> Call | None:
    if workload.function == "mlp":
        # Between NumPy's products, a second pool of spinning threads would only be in the way.
        if parallel:
            return None
        start_up(False)
        return with_numpy.mlp_step(workload.arguments(), compiled(adamw, False))
    function = globals().get(workload.function)
    if not function:
        return None
    start_up(parallel)
    return partial(compiled(function, parallel), *workload.arguments())
