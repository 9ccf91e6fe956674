"""JAX under `jit`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from bench import library
from bench.peers import Call
from bench.peers.with_jax import jitted
from bench.workloads import Workload


def misfit(scale: Any, t: Any, y: Any) -> Any:
    cover = jnp.exp(-(((t[:, None] - t) / scale) ** 2)) + jnp.eye(len(t))
    return y @ jnp.linalg.solve(cover, y) + jnp.linalg.slogdet(cover)[1]


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "histogram": lambda x: jnp.histogram(x, library.BINS, (-2, 2))[0],
    "segmentSum": lambda x, ids: jax.ops.segment_sum(x, ids, library.SEGMENTS),
    "cholesky": jnp.linalg.cholesky,
    "solve": jnp.linalg.solve,
    "process": jax.grad(misfit),
    **library.COMMON,
}


def prepare(workload: Workload, variant: bool) -> Call | None:
    function = FUNCTIONS.get(workload.function)
    return jitted(function, workload, library.arguments(workload)) if function else None
