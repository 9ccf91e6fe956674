"""Numba, with fast-math and without bounds checks. Only the stencils can run in parallel."""

from functools import partial
from typing import Any

import numpy as np
from numba import prange

from bench.loops import STENCIL_STEPS, SWEEPS
from bench.peers import Call
from bench.peers.with_numba import QUARTER, compiled, start_up
from bench.workloads import Array, Workload


def seidel(start: Array) -> Any:
    a = start.copy()
    for _ in range(SWEEPS):
        for i in range(1, a.shape[0] - 1):
            for j in range(1, a.shape[1] - 1):
                a[i, j] = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j + 1] + a[i, j - 1])
    return a


def paths(lengths: Array) -> Any:
    d = lengths.copy()
    for k in range(len(d)):
        for i in range(len(d)):
            for j in range(len(d)):
                through = d[i, k] + d[k, j]
                if through < d[i, j]:
                    d[i, j] = through
    return d


def sparse(entries: Array, columns: Array, x: Array) -> Any:
    y = np.zeros(len(entries))
    for i in range(len(entries)):
        total = 0.0
        for j in range(entries.shape[1]):
            total += entries[i, j] * x[int(columns[i, j])]
        y[i] = total
    return y


def triple(a: Array, b: Array) -> Any:
    c = np.zeros_like(a)
    for i in range(len(a)):
        for k in range(len(a)):
            for j in range(len(a)):
                c[i, j] += a[i, k] * b[k, j]
    return c


def substitute(lower: Array, b: Array) -> Any:
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = b[i] - (lower[i, :i] * x[:i]).sum()
    return x


def jacobi(start: Array) -> Any:
    u, new = start.copy(), start.copy()
    for _ in range(STENCIL_STEPS):
        for i in prange(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                new[i, j] = QUARTER * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
        u, new = new, u
    return u


def heat(start: Array) -> Any:
    u, new = start.copy(), start.copy()
    four, rate, loss = np.float32(4), np.float32(0.2), np.float32(0.01)
    for _ in range(STENCIL_STEPS):
        for i in prange(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                here = u[i, j]
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                new[i, j] = here + rate * (around - four * here) - loss * here * here
        u, new = new, u
    return u


def prepare(workload: Workload, parallel: bool) -> Call | None:
    function = globals().get(workload.function)
    if not function or (parallel and function not in (jacobi, heat)):
        return None
    start_up(parallel)
    return partial(compiled(function, parallel), *workload.arguments())
