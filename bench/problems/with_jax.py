"""JAX under `jit`, with its own loops and gradients."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from bench import problems
from bench.peers import Call
from bench.peers.with_jax import jitted
from bench.problems.arrays import Arrays, Step
from bench.workloads import Workload


class WithJax(Arrays):
    xp = jnp

    def scan(self, step: Step, state: Any, items: Any, reverse: bool = False) -> tuple[Any, Any]:
        last, results = jax.lax.scan(step, state, items, reverse=reverse)
        return last, results

    def repeat(self, count: int, step: Callable[[Any], Any], state: Any) -> Any:
        return jax.lax.fori_loop(0, count, lambda _, now: step(now), state)

    def segment_sum(self, values: Any, ids: Any, count: int) -> Any:
        return jax.ops.segment_sum(values, ids, count)

    def running_minimum(self, x: Any) -> Any:
        return jax.lax.cummin(x)

    def smallest(self, x: Any, count: int) -> Any:
        return -jax.lax.top_k(-x, count)[0]

    def log_sum_exp(self, x: Any, axis: int) -> Any:
        return jax.nn.logsumexp(x, axis)

    def regression_slope(self, w: Any, x: Any) -> Any:
        return jax.grad(self.regression)(w, x)

    def potential_slope(self, x: Any) -> Any:
        def potential(at: Any) -> Any:
            sixth = 1 / self.separations(at)[1] ** 3
            return 2 * (sixth * sixth - sixth).sum()

        return jax.grad(potential)(x)

    def kepler(self, means: Any, eccentricities: Any) -> Any:
        def anomaly(mean: Any, eccentricity: Any) -> Any:
            def improve(state: Any) -> Any:
                step = self.newton_step(state[0], mean, eccentricity)
                return state[0] - step, step

            return jax.lax.while_loop(lambda state: abs(state[1]) > 1e-9, improve, (mean, 1.0))[0]

        return jax.vmap(anomaly)(means, eccentricities)

    def biquad(self, x: Any) -> Any:
        def step(state: Any, now: Any) -> tuple[Any, Any]:
            out = 0.2 * now + state[0]
            return (0.4 * now + 1.2 * out + state[1], 0.2 * now - 0.8 * out), out

        return self.scan(step, (0.0, 0.0), x)[1]


def prepare(workload: Workload, variant: bool) -> Call | None:
    return jitted(getattr(WithJax(), workload.function), workload, problems.arguments(workload))
