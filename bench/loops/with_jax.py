"""JAX under `jit`, with each loop rewritten as a `scan`."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from bench import loops
from bench.peers import Call
from bench.peers.with_jax import jitted
from bench.workloads import Workload

# A `while_loop` has no reverse mode, so the adaptive integrator gets a bound. It needs 565.
MOST_STEPS = 600


def repeated(step: Any, state: Any, count: int) -> Any:
    return jax.lax.scan(lambda state, _: (step(state), None), state, length=count)[0]


def swing(stiffness: Any) -> Any:
    def step(state: Any) -> Any:
        x, v = state
        v -= 1e-4 * stiffness[0] * jnp.sin(x)
        return x + 1e-4 * v, v

    return repeated(step, (1.0, 0.0), loops.SWING_STEPS)[0]


def runge(k: Any, y: Any) -> Any:
    return repeated(lambda y: loops.runge_step(y, k, jnp.sin), y, loops.RUNGE_STEPS).sum()


def adaptive(k: Any, y: Any) -> Any:
    def step(state: Any) -> Any:
        y, t, h = state
        a = loops.slope(y, k, jnp.sin)
        b = loops.slope(y + h * a, k, jnp.sin)
        going = t < loops.END
        good = going & (h * jnp.abs(b - a).max() < loops.TOLERANCE)
        next_h = jnp.where(good, h * 1.1, jnp.where(going, h / 2, h))
        return jnp.where(good, y + h / 2 * (a + b), y), jnp.where(good, t + h, t), next_h

    return repeated(step, (y, 0.0, loops.FIRST_STEP), MOST_STEPS)[0].sum()


def lstm(w: Any, xs: Any) -> Any:
    def step(state: Any, x: Any) -> Any:
        h, c = loops.lstm_step(jnp.hstack([x, state[0]]) @ w, state[1], jax.nn.sigmoid, jnp.tanh)
        return (h, c), (h * h).sum()

    zeros = jnp.zeros((xs.shape[1], w.shape[1] // 4))
    return jax.lax.scan(step, (zeros, zeros), xs)[1].sum()


def stepped(step: Any, start: Any) -> Any:
    return repeated(lambda u: u.at[1:-1, 1:-1].set(step(u)), start, loops.STENCIL_STEPS)


FUNCTIONS: dict[str, Any] = {
    "swing": jax.value_and_grad(swing),
    "runge": jax.value_and_grad(runge),
    "adaptive": jax.value_and_grad(adaptive),
    "lstm": jax.value_and_grad(lstm),
    "jacobi": partial(stepped, loops.jacobi_step),
    "heat": partial(stepped, loops.heat_step),
    "energy": jax.value_and_grad(lambda u: jnp.square(stepped(loops.heat_step, u)).sum()),
}


def prepare(workload: Workload, variant: bool) -> Call | None:
    if workload.function not in FUNCTIONS:
        return None
    return jitted(FUNCTIONS[workload.function], workload, workload.arguments())
