"""JAX under `jit`, with its inputs already on the device."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp

from bench.peers import EPSILON, Call
from bench.workloads import Workload


def normalized(x: Any) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + EPSILON)


FUNCTIONS: dict[str, Any] = {
    "poly": lambda t: t * t + t - t,
    "standardize": lambda t: (t - t.mean()) / t.std(),
    "sumsq": lambda t: jnp.sum(t * t),
    "chain": lambda t: jnp.sqrt(jnp.log(jnp.exp(t) + 1)) * t,
    "grad": jax.value_and_grad(lambda t: jnp.sum(jnp.log(jnp.exp(t) + 1) * t)),
    "softmax": jax.nn.softmax,
    "layernorm": jax.grad(
        lambda x, gain, bias, w: jnp.sum((normalized(x) * gain + bias) * w), (0, 1, 2)
    ),
    "dense": lambda x, w, b: jax.nn.gelu(x @ w + b),
    "matmul": jnp.matmul,
}


@cache
def start_up() -> None:
    jax.jit(jnp.cos)(jnp.ones(8)).block_until_ready()


def prepare(workload: Workload, variant: bool) -> Call:
    start_up()
    function = jax.jit(FUNCTIONS[workload.function])
    arguments = jax.block_until_ready([jnp.array(each) for each in workload.arguments()])

    def call() -> Any:
        results = function(*arguments)
        # One computation makes all the results, so waiting for one is waiting for all.
        (results[0] if type(results) is tuple else results).block_until_ready()
        return results

    return call
