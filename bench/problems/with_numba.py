"""Numba, with fast-math, without bounds checks, and with gradients that were derived on paper.

It has no Fourier transform, and would add nothing to NumPy's products in `factorize`.
"""

import inspect
from functools import partial
from typing import Any

import numpy as np
from numba import prange

from bench import problems
from bench.peers import Call
from bench.peers.with_numba import compiled, start_up
from bench.problems import ACROSS, DOWN, LATTICE, PAGES, SHARES
from bench.workloads import Array, Workload

F = np.float32


def kalman(seen: Array) -> Any:
    identity = np.eye(4)
    move, look = identity + 0.1 * np.eye(4, k=2), identity[:2].copy()
    state, doubt, states = np.zeros(4), identity.copy(), np.empty((len(seen), 4))
    for t in range(len(seen)):
        state, doubt = move @ state, move @ doubt @ move.T + 0.01 * identity
        gain = doubt @ look.T @ np.linalg.inv(look @ doubt @ look.T + identity[:2, :2])
        state = state + gain @ (seen[t] - look @ state)
        doubt = (identity - gain @ look) @ doubt
        states[t] = state
    return states


def hamiltonian(x: Array, kicks: Array, chances: Array) -> Any:
    def energy(w: Array, p: Array) -> Any:
        return np.log1p(np.exp(-(x @ w))).sum() + w @ w / 2 + p @ p / 2

    w, draws = np.zeros(x.shape[1]), np.empty_like(kicks)
    for i in range(len(kicks)):
        q, p = w.copy(), kicks[i].copy()
        for _ in range(10):
            q += 0.005 * p
            p -= 0.01 * (q - (1 / (1 + np.exp(x @ q))) @ x)
            q += 0.005 * p
        if np.log(chances[i]) < energy(w, kicks[i]) - energy(q, p):
            w = q
        draws[i] = w
    return draws


def viterbi(moves: Array, fits: Array) -> Any:
    best, sources = fits[0].copy(), np.zeros(fits.shape, np.int64)
    for t in range(1, len(fits)):
        new = best[0] + moves[0]
        for i in range(1, len(best)):
            for j in range(len(best)):
                if best[i] + moves[i, j] > new[j]:
                    new[j], sources[t, j] = best[i] + moves[i, j], i
        best = new + fits[t]
    path, state = np.empty(len(fits)), best.argmax()
    for t in range(len(fits) - 1, -1, -1):
        path[t] = state
        state = sources[t, state]
    return path


def asian(shocks: Array) -> Any:
    averages = np.empty(len(shocks))
    for i in prange(len(shocks)):
        level = total = 0.0
        for shock in shocks[i]:
            level += 0.0005 + 0.02 * shock
            total += 100 * np.exp(level)
        averages[i] = total / shocks.shape[1]
    return np.array([np.maximum(averages - strike, 0).mean() for strike in (90, 100, 110)])


def sinkhorn(x: Array, y: Array) -> Any:
    cost = np.zeros((len(x), len(y)), F)
    for row in range(len(x)):
        for column in range(len(y)):
            for k in range(x.shape[1]):
                cost[row, column] += (x[row, k] - y[column, k]) ** 2
    flipped = cost.T.copy()

    def balanced(other: Array, costs: Array) -> Any:
        own = np.empty(len(costs), F)
        for i in prange(len(own)):
            top, total = other[0] - costs[i, 0], F(0)
            for j in range(len(other)):
                top = max(top, other[j] - costs[i, j])
            for j in range(len(other)):
                total += np.exp((other[j] - costs[i, j] - top) * F(2))
            own[i] = -top - F(0.5) * np.log(total)
        return own

    g = np.zeros(len(y), F)
    for _ in range(20):
        f = balanced(g, cost)
        g = balanced(f, flipped)
    return f


def neighbours(queries: Array, points: Array) -> Any:
    means = np.empty(len(queries), F)
    for i in prange(len(queries)):
        nearest = np.full(5, 1e30, F)
        for j in range(len(points)):
            square = F(0)
            for k in range(points.shape[1]):
                square += (queries[i, k] - points[j, k]) ** 2
            if square < nearest[4]:
                nearest[4] = square
                nearest.sort()
        means[i] = np.sqrt(nearest).mean()
    return means


def boltzmann(start: Array) -> Any:
    f, new = start.copy(), np.empty_like(start)
    _, height, width = f.shape
    for _ in range(50):
        for y in prange(height):
            for x in range(width):
                density = ux = uy = 0.0
                for i in range(9):
                    density += f[i, y, x]
                    ux, uy = ux + ACROSS[i] * f[i, y, x], uy + DOWN[i] * f[i, y, x]
                ux, uy = ux / density, uy / density
                for i in range(9):
                    along = 3 * (ACROSS[i] * ux + DOWN[i] * uy)
                    rest = 1 + along + along * along / 2 - 1.5 * (ux * ux + uy * uy)
                    collided = f[i, y, x] + 1.2 * (density * SHARES[i] * rest - f[i, y, x])
                    new[i, (np.int64(y) + DOWN[i]) % height, (x + ACROSS[i]) % width] = collided
        f, new = new, f
    return f.sum(axis=0)


def molecules(offsets: Array) -> Any:
    x, v = LATTICE + offsets, np.zeros_like(offsets)
    for _ in range(10):
        for i in prange(len(x)):
            fx = fy = fz = 0.0
            for j in range(len(x)):
                dx, dy, dz = x[i, 0] - x[j, 0], x[i, 1] - x[j, 1], x[i, 2] - x[j, 2]
                dx -= 9.6 * np.rint(dx / 9.6)
                dy -= 9.6 * np.rint(dy / 9.6)
                dz -= 9.6 * np.rint(dz / 9.6)
                inverse = 1 / (dx * dx + dy * dy + dz * dz + (i == j))
                pull = 24 * (inverse**3 - 2 * inverse**6) * inverse
                fx, fy, fz = fx + pull * dx, fy + pull * dy, fz + pull * dz
            v[i, 0] -= 0.002 * fx
            v[i, 1] -= 0.002 * fy
            v[i, 2] -= 0.002 * fz
        x += 0.002 * v
    return v


def kepler(means: Array, eccentricities: Array) -> Any:
    angles = np.empty_like(means)
    for i in prange(len(means)):
        angle, e, step = means[i], eccentricities[i], 1.0
        while abs(step) > 1e-9:
            step = (angle - e * np.sin(angle) - means[i]) / (1 - e * np.cos(angle))
            angle -= step
        angles[i] = angle
    return angles


def life(start: Array) -> Any:
    cells = (start > 0.5).astype(np.uint8)
    new, (height, width) = np.empty_like(cells), cells.shape
    for _ in range(50):
        for y in prange(height):
            rows = cells[np.int64(y) - 1] + cells[y] + cells[(y + 1) % height]
            for x in range(width):
                around = rows[x - 1] + rows[x] + rows[x + 1 if x + 1 < width else 0] - cells[y, x]
                new[y, x] = (around == 3) | ((around == 2) & (cells[y, x] == 1))
        cells, new = new, cells
    return cells.astype(F)


def edges(p: Array) -> Any:
    p = (p[:-4] + F(4) * p[1:-3] + F(6) * p[2:-2] + F(4) * p[3:-1] + p[4:]) / F(16)
    p = (p[:, :-4] + F(4) * p[:, 1:-3] + F(6) * p[:, 2:-2] + F(4) * p[:, 3:-1] + p[:, 4:]) / F(16)
    strength = np.empty((p.shape[0] - 2, p.shape[1] - 2), F)
    for y in prange(strength.shape[0]):
        a, b, c = p[y], p[y + 1], p[y + 2]
        for x in range(strength.shape[1]):
            gx = a[x + 2] - a[x] + F(2) * (b[x + 2] - b[x]) + c[x + 2] - c[x]
            gy = c[x] - a[x] + F(2) * (c[x + 1] - a[x + 1]) + c[x + 2] - a[x + 2]
            strength[y, x] = np.sqrt(gx * gx + gy * gy)
    return strength


def despeckle(p: Array) -> Any:
    medians = np.empty((p.shape[0] - 2, p.shape[1] - 2), F)
    for y in prange(medians.shape[0]):
        nine = np.empty(9, F)
        for x in range(medians.shape[1]):
            for count in range(9):
                value, at = p[y + count // 3, x + count % 3], count
                while at > 0 and nine[at - 1] > value:
                    nine[at] = nine[at - 1]
                    at -= 1
                nine[at] = value
            medians[y, x] = nine[4]
    return medians


def bilateral(p: Array) -> Any:
    blurred = np.empty((p.shape[0] - 4, p.shape[1] - 4), F)
    for y in prange(blurred.shape[0]):
        for x in range(blurred.shape[1]):
            weighted = total = F(0)
            for i in range(5):
                for j in range(5):
                    other, far = p[y + i, x + j], F((i - 2) ** 2 + (j - 2) ** 2) / F(8)
                    weight = np.exp(-((other - p[y + 2, x + 2]) ** 2) - far)
                    weighted, total = weighted + weight * other, total + weight
            blurred[y, x] = weighted / total
    return blurred


def biquad(x: Array) -> Any:
    y, first, second = np.empty_like(x), 0.0, 0.0
    for t in range(len(x)):
        y[t] = out = 0.2 * x[t] + first
        first, second = 0.4 * x[t] + 1.2 * out + second, 0.2 * x[t] - 0.8 * out
    return y


def warping(a: Array, b: Array) -> Any:
    cost = np.full((len(a) + 1, len(b) + 1), 1e300)
    cost[0, 0] = 0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            best = min(cost[i - 1, j], cost[i - 1, j - 1], cost[i, j - 1])
            cost[i, j] = abs(a[i - 1] - b[j - 1]) + best
    return cost[-1, 1:]


def conjugate(ends: Array, b: Array) -> Any:
    x, r, p = np.zeros_like(b), b.copy(), b.copy()
    for _ in range(20):
        q = p.copy()
        for edge in range(ends.shape[1]):
            flow = p[ends[0, edge]] - p[ends[1, edge]]
            q[ends[0, edge]] += flow
            q[ends[1, edge]] -= flow
        before = r @ r
        length = before / (p @ q)
        x += length * p
        r -= length * q
        p = r + r @ r / before * p
    return x


def pagerank(ends: Array) -> Any:
    links, rank = np.maximum(np.bincount(ends[0], minlength=PAGES), 1), np.ones(PAGES)
    for _ in range(10):
        share, sums = rank / links, np.zeros(PAGES)
        for edge in range(ends.shape[1]):
            sums[ends[1, edge]] += share[ends[0, edge]]
        rank = 0.15 + 0.85 * sums
    return rank


def tridiagonal(diagonal: Array, b: Array) -> Any:
    d, x = diagonal.copy(), b.copy()
    for i in range(1, len(b)):
        for j in range(b.shape[1]):
            x[i, j] += x[i - 1, j] / d[i - 1, j]
            d[i, j] -= 1 / d[i - 1, j]
    x[-1] /= d[-1]
    for i in range(len(b) - 2, -1, -1):
        for j in range(b.shape[1]):
            x[i, j] = (x[i, j] + x[i + 1, j]) / d[i, j]
    return x


def prepare(workload: Workload, parallel: bool) -> Call | None:
    function = globals().get(workload.function)
    if not function or (parallel and "prange" not in inspect.getsource(function)):
        return None
    start_up(parallel)
    return partial(compiled(function, parallel), *problems.arguments(workload))
