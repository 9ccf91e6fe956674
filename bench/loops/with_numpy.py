"""NumPy: the reference for every loop, and a peer where a user would write the loop in it."""

from functools import partial
from typing import Any

import numpy as np

from bench import loops
from bench.peers import Call
from bench.workloads import Array, Workload, sample


def seidel(start: Array) -> Any:
    """By antidiagonals, whose elements do not read each other."""
    a = start.copy()
    i, j = np.mgrid[1 : a.shape[0] - 1, 1 : a.shape[1] - 1]
    lines = [(i[i + j == total], j[i + j == total]) for total in np.unique(i + j)]
    for r, c in lines * loops.SWEEPS:
        a[r, c] = 0.25 * (a[r - 1, c] + a[r + 1, c] + a[r, c + 1] + a[r, c - 1])
    return a


def paths(d: Array) -> Any:
    for k in range(len(d)):
        d = np.minimum(d, d[:, k, None] + d[k])
    return d


def sparse(entries: Array, columns: Array, x: Array) -> Any:
    return (entries * x[columns.astype(np.int64)]).sum(1)


def triple(a: Array, b: Array) -> Any:
    return a @ b


def substitute(lower: Array, b: Array) -> Any:
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = b[i] - (lower[i, :i] * x[:i]).sum()
    return x


def swing(stiffness: Array) -> Any:
    x, v = 1.0, 0.0
    for _ in range(loops.SWING_STEPS):
        v -= 1e-4 * stiffness[0] * np.sin(x)
        x += 1e-4 * v
    return x


def runge(k: Array, y: Array) -> Any:
    for _ in range(loops.RUNGE_STEPS):
        y = loops.runge_step(y, k, np.sin)
    return y.sum()


def adaptive(k: Array, y: Array) -> Any:
    t, h = 0.0, loops.FIRST_STEP
    while t < loops.END:
        a = loops.slope(y, k, np.sin)
        b = loops.slope(y + h * a, k, np.sin)
        if h * np.abs(b - a).max() < loops.TOLERANCE:
            y, t, h = y + h / 2 * (a + b), t + h, h * 1.1
        else:
            h /= 2
    return y.sum()


def lstm(w: Array, xs: Array) -> Any:
    h = c = np.zeros((xs.shape[1], w.shape[1] // 4))
    loss = 0.0
    for x in xs:
        h, c = loops.lstm_step(np.hstack([x, h]) @ w, c, lambda z: 1 / (1 + np.exp(-z)), np.tanh)
        loss += (h * h).sum()
    return loss


def stepped(step: Any, start: Array) -> Any:
    u = start.copy()
    for _ in range(loops.STENCIL_STEPS):
        u[1:-1, 1:-1] = step(u)
    return u


plainly = substitute
jacobi = partial(stepped, loops.jacobi_step)
heat = partial(stepped, loops.heat_step)


def energy(start: Array) -> Any:
    return (heat(start) ** 2).sum()


def exact_samples(workload: Workload) -> list[Array]:
    """In float64. A step along the imaginary axis gives the sum of a gradient."""
    first, *rest = (argument.astype(np.float64) for argument in workload.arguments())
    function = globals()[workload.function]
    if not workload.name.endswith("-grad"):
        return sample(function(first, *rest))
    value = function(first + 1e-30j, *rest)
    return sample((value.real, value.imag * 1e30))


def prepare(workload: Workload, variant: bool) -> Call | None:
    if workload.function not in ("substitute", "plainly", "jacobi", "heat"):
        return None
    return partial(globals()[workload.function], *workload.arguments())
