"""NumPy and SciPy, with gradients that were derived on paper. They also give the true results."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.signal  # type: ignore[import-untyped,unused-ignore]

from bench import problems
from bench.peers import Call
from bench.problems.arrays import Arrays, Step
from bench.workloads import Array, Workload, sample


class WithNumpy(Arrays):
    xp = np

    def scan(self, step: Step, state: Any, items: Any, reverse: bool = False) -> tuple[Any, Any]:
        order = -1 if reverse else 1
        results = []
        for item in list(zip(*items, strict=True) if isinstance(items, tuple) else items)[::order]:
            state, result = step(state, item)
            results.append(result)
        stacked = np.array(results[::order])
        return state, tuple(stacked.swapaxes(0, 1)) if isinstance(results[0], tuple) else stacked

    def repeat(self, count: int, step: Callable[[Any], Any], state: Any) -> Any:
        for _ in range(count):
            state = step(state)
        return state

    def segment_sum(self, values: Any, ids: Any, count: int) -> Any:
        return np.bincount(ids, values, count)

    def running_minimum(self, x: Any) -> Any:
        return np.minimum.accumulate(x)

    def smallest(self, x: Any, count: int) -> Any:
        return np.partition(x, count)[:, :count]

    def log_sum_exp(self, x: Any, axis: int) -> Any:
        top = x.max(axis, keepdims=True)
        return np.log(np.exp(x - top).sum(axis)) + top.squeeze(axis)

    def regression_slope(self, w: Any, x: Any) -> Any:
        return w - (1 / (1 + np.exp(x @ w))) @ x

    def potential_slope(self, x: Any) -> Any:
        apart, squares = self.separations(x)
        sixth = 1 / (squares * squares * squares)
        return np.einsum("ij,ijk->ik", 24 * (sixth - 2 * sixth * sixth) / squares, apart)

    def kepler(self, means: Any, eccentricities: Any) -> Any:
        angles, step = means, np.ones(1)
        while abs(step).max() > 1e-9:
            step = self.newton_step(angles, means, eccentricities)
            angles = angles - step
        return angles

    def biquad(self, x: Any) -> Any:
        return scipy.signal.lfilter([0.2, 0.4, 0.2], [1, -1.2, 0.8], x)


def exact_samples(workload: Workload) -> list[Array]:
    given = [
        x.astype(np.float64) if x.dtype == np.float32 else x for x in problems.arguments(workload)
    ]
    return sample(getattr(WithNumpy(), workload.function)(*given))


def prepare(workload: Workload, variant: bool) -> Call | None:
    return partial(getattr(WithNumpy(), workload.function), *problems.arguments(workload))
