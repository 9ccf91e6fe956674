"""What NumPy's and JAX's users would write alike. A subclass has what they would not."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from bench.problems import ACROSS, DOWN, LATTICE, PAGES, SHARES

Step = Callable[[Any, Any], tuple[Any, Any]]


class Arrays(ABC):
    xp: Any

    @abstractmethod
    def scan(self, step: Step, state: Any, items: Any, reverse: bool = False) -> tuple[Any, Any]:
        """As `jax.lax.scan`."""

    @abstractmethod
    def repeat(self, count: int, step: Callable[[Any], Any], state: Any) -> Any: ...
    @abstractmethod
    def segment_sum(self, values: Any, ids: Any, count: int) -> Any: ...
    @abstractmethod
    def running_minimum(self, x: Any) -> Any: ...
    @abstractmethod
    def smallest(self, x: Any, count: int) -> Any: ...
    @abstractmethod
    def log_sum_exp(self, x: Any, axis: int) -> Any: ...
    @abstractmethod
    def regression_slope(self, w: Any, x: Any) -> Any: ...
    @abstractmethod
    def potential_slope(self, x: Any) -> Any: ...

    def kalman(self, seen: Any) -> Any:
        identity = self.xp.eye(4)
        move, look = identity + 0.1 * self.xp.eye(4, k=2), identity[:2]

        def step(before: Any, now: Any) -> tuple[Any, Any]:
            state, doubt = move @ before[0], move @ before[1] @ move.T + 0.01 * identity
            gain = doubt @ look.T @ self.xp.linalg.inv(look @ doubt @ look.T + identity[:2, :2])
            state = state + gain @ (now - look @ state)
            return (state, (identity - gain @ look) @ doubt), state

        return self.scan(step, (self.xp.zeros(4), identity), seen)[1]

    def regression(self, w: Any, x: Any) -> Any:
        return self.xp.logaddexp(0, -(x @ w)).sum() + w @ w / 2

    def hamiltonian(self, x: Any, kicks: Any, chances: Any) -> Any:
        def leap(state: Any) -> Any:
            q = state[0] + 0.005 * state[1]
            p = state[1] - 0.01 * self.regression_slope(q, x)
            return q + 0.005 * p, p

        def draw(w: Any, given: Any) -> tuple[Any, Any]:
            kick, chance = given
            q, p = self.repeat(10, leap, (w, kick))
            gain = self.regression(w, x) + kick @ kick / 2 - self.regression(q, x) - p @ p / 2
            w = self.xp.where(self.xp.log(chance) < gain, q, w)
            return w, w

        return self.scan(draw, self.xp.zeros(x.shape[1]), (kicks, chances))[1]

    def viterbi(self, moves: Any, fits: Any) -> Any:
        def step(best: Any, fit: Any) -> tuple[Any, Any]:
            through = best[:, None] + moves
            return through.max(0) + fit, through.argmax(0)

        best, sources = self.scan(step, fits[0], fits[1:])
        first, rest = self.scan(lambda at, row: (row[at], at), best.argmax(), sources, True)
        return self.xp.append(first, rest)

    def asian(self, shocks: Any) -> Any:
        average = (100 * self.xp.exp((0.0005 + 0.02 * shocks).cumsum(1))).mean(1)
        return self.xp.maximum(average[:, None] - self.xp.array([90.0, 100, 110]), 0).mean(0)

    def sinkhorn(self, x: Any, y: Any) -> Any:
        cost = ((x[:, None] - y) ** 2).sum(-1)

        def step(state: Any) -> Any:
            f = -0.5 * self.log_sum_exp((state[1] - cost) / 0.5, 1)
            return f, -0.5 * self.log_sum_exp((f[:, None] - cost) / 0.5, 0)

        return self.repeat(20, step, (0 * x[:, 0], 0 * y[:, 0]))[0]

    def neighbours(self, queries: Any, points: Any) -> Any:
        squares = (queries**2).sum(1)[:, None] - 2 * queries @ points.T + (points**2).sum(1)
        return self.xp.sqrt(self.smallest(squares, 5)).mean(1)

    def factorize(self, v: Any, *start: Any) -> Any:
        def step(state: Any) -> Any:
            w, h = state
            h = h * (w.T @ v / (w.T @ w @ h))
            return w * (v @ h.T / (w @ (h @ h.T))), h

        return self.repeat(30, step, start)[0]

    def boltzmann(self, start: Any) -> Any:
        cx, cy, shares = (self.xp.array(each)[:, None, None] for each in (ACROSS, DOWN, SHARES))

        def step(f: Any) -> Any:
            density = f.sum(0)
            ux, uy = (cx * f).sum(0) / density, (cy * f).sum(0) / density
            along = 3 * (cx * ux + cy * uy)
            settled = density * shares * (1 + along + along**2 / 2 - 1.5 * (ux * ux + uy * uy))
            collided = f + 1.2 * (settled - f)
            moved = [self.xp.roll(collided[i], (DOWN[i], ACROSS[i]), (0, 1)) for i in range(9)]
            return self.xp.stack(moved)

        return self.repeat(50, step, start).sum(0)

    def separations(self, x: Any) -> tuple[Any, Any]:
        apart = x[:, None] - x
        apart = apart - 9.6 * self.xp.round(apart / 9.6)
        return apart, self.xp.where(self.xp.eye(len(x), dtype=bool), 1, (apart**2).sum(-1))

    def molecules(self, offsets: Any) -> Any:
        def step(state: Any) -> Any:
            v = state[1] - 0.002 * self.potential_slope(state[0])
            return state[0] + 0.002 * v, v

        return self.repeat(10, step, (LATTICE + offsets, 0 * offsets))[1]

    def newton_step(self, angle: Any, mean: Any, eccentricity: Any) -> Any:
        miss = angle - eccentricity * self.xp.sin(angle) - mean
        return miss / (1 - eccentricity * self.xp.cos(angle))

    def burgers(self, start: Any) -> Any:
        fft, k = self.xp.fft, self.xp.arange(len(start) // 2 + 1)
        decay = self.xp.exp(-1e-5 * k * k)

        def step(u: Any) -> Any:
            return fft.irfft((fft.rfft(u) - 1e-4j * k * fft.rfft(u * u / 2)) * decay)

        return self.repeat(200, step, start)

    def life(self, start: Any) -> Any:
        roll = self.xp.roll

        def step(cells: Any) -> Any:
            rows = cells + roll(cells, 1, 0) + roll(cells, -1, 0)
            around = rows + roll(rows, 1, 1) + roll(rows, -1, 1) - cells
            return ((around == 3) | ((around == 2) & (cells == 1))).astype("uint8")

        return self.repeat(50, step, (start > 0.5).astype("uint8")).astype("float32")

    def edges(self, p: Any) -> Any:
        p = (p[:-4] + 4 * p[1:-3] + 6 * p[2:-2] + 4 * p[3:-1] + p[4:]) / 16
        p = (p[:, :-4] + 4 * p[:, 1:-3] + 6 * p[:, 2:-2] + 4 * p[:, 3:-1] + p[:, 4:]) / 16
        across, down = p[:, 2:] - p[:, :-2], p[2:] - p[:-2]
        gx = across[:-2] + 2 * across[1:-1] + across[2:]
        gy = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
        return self.xp.sqrt(gx * gx + gy * gy)

    def despeckle(self, p: Any) -> Any:
        height, width = p.shape[0] - 2, p.shape[1] - 2
        shifted = [p[i : i + height, j : j + width] for i in range(3) for j in range(3)]
        return self.xp.sort(self.xp.stack(shifted, -1))[..., 4]

    def bilateral(self, p: Any) -> Any:
        centre = p[2:-2, 2:-2]
        weighted = total = 0
        for i, j in ((i, j) for i in range(5) for j in range(5)):
            other = p[i : i + centre.shape[0], j : j + centre.shape[1]]
            weight = self.xp.exp(-((other - centre) ** 2) - ((i - 2) ** 2 + (j - 2) ** 2) / 8)
            weighted, total = weighted + weight * other, total + weight
        return weighted / total

    def warping(self, a: Any, b: Any) -> Any:
        """A row is a running minimum, once its own costs are taken out."""

        def step(above: Any, own: Any) -> tuple[Any, Any]:
            costs = abs(own - b)
            sums = costs.cumsum()
            row = sums + self.running_minimum(self.xp.minimum(above[1:], above[:-1]) + costs - sums)
            return self.xp.append(self.xp.inf, row), own

        return self.scan(step, self.xp.append(0.0, 0 * b + self.xp.inf), a)[0][1:]

    def conjugate(self, ends: Any, b: Any) -> Any:
        def step(state: Any) -> Any:
            x, r, p = state
            flow = p[ends[0]] - p[ends[1]]
            q = (
                p
                + self.segment_sum(flow, ends[0], len(b))
                - self.segment_sum(flow, ends[1], len(b))
            )
            before = r @ r
            length = before / (p @ q)
            r = r - length * q
            return x + length * p, r, r + r @ r / before * p

        return self.repeat(20, step, (0 * b, b, b))[0]

    def pagerank(self, ends: Any) -> Any:
        links = self.xp.maximum(self.segment_sum(self.xp.ones(ends.shape[1]), ends[0], PAGES), 1)

        def step(rank: Any) -> Any:
            return 0.15 + 0.85 * self.segment_sum((rank / links)[ends[0]], ends[1], PAGES)

        return self.repeat(10, step, self.xp.ones(PAGES))

    def tridiagonal(self, diagonal: Any, b: Any) -> Any:
        def down(above: Any, row: Any) -> tuple[Any, Any]:
            now = row[0] - 1 / above[0], row[1] + above[1] / above[0]
            return now, now

        def up(below: Any, row: Any) -> tuple[Any, Any]:
            x = (row[1] + below) / row[0]
            return x, x

        rows = self.scan(down, (0 * b[0] + self.xp.inf, 0 * b[0]), (diagonal, b))[1]
        return self.scan(up, 0 * b[0], rows, True)[1]
