"""JAX under `jit`, with its inputs already on the device."""

from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp

from bench.peers import BETAS, EPSILON, LR, Call, adamw, call_price, transformer
from bench.workloads import Workload


def normalized(x: Any) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + EPSILON)


def greeks(*option: Any) -> Any:
    price = partial(call_price, library=jnp, erf=jax.lax.erf)
    value, (delta, vega, by_years) = jax.value_and_grad(price, (0, 1, 2))(*option)
    return value, delta, vega, -by_years


def weighted_attention(q: Any, k: Any, v: Any, w: Any) -> Any:
    return jnp.sum(jax.nn.softmax(q @ k.mT / q.shape[-1] ** 0.5) @ v * w)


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
    "greeks": jax.vmap(greeks),
    "stencil": lambda t: 0.25 * t[:-2] + 0.5 * t[1:-1] + 0.25 * t[2:],
    "pairwise": lambda a, b: jnp.sqrt(jnp.square(a[:, None] - b).sum(-1)),
    "means": lambda x: x.mean(0),
    "sums": lambda x: x.sum(1),
    "transposed": lambda x: x.T * 2,
    "cumsum": jnp.cumsum,
    "scatter": jax.grad(lambda table, places, w: jnp.sum(table[places] * w)),
    "halves": jnp.matmul,
    "logsumexp": lambda x: jax.nn.logsumexp(x, -1),
    "attention": jax.grad(weighted_attention, (0, 1, 2)),
}


def mlp_loss(params: Any, x: Any, labels: Any) -> Any:
    w1, b1, w2, b2 = params
    logs = jax.nn.log_softmax(jax.nn.relu(x @ w1 + b1) @ w2 + b2)
    return -jnp.take_along_axis(logs, labels[:, None], 1).mean()


def train(loss_of: Any, state: Any, *batch: Any) -> Any:
    step, params, means, squares = state
    loss, grads = jax.value_and_grad(loss_of)(params, *batch)
    step += 1
    factors = LR / (1 - BETAS[0] ** step), jax.lax.rsqrt(1 - BETAS[1] ** step)
    each = zip(params, grads, means, squares, strict=True)
    return loss, (step, *zip(*(adamw(*own, *factors, jnp.sqrt) for own in each), strict=True))


def training_step(loss_of: Any, params: Any, *batch: Any) -> Call:
    """The state is donated, so that it is updated in place."""
    update = jax.jit(partial(train, loss_of), donate_argnums=0)
    moments = (tuple(map(jnp.zeros_like, params)) for _ in range(2))
    state = jnp.zeros((), jnp.float32), tuple(params), *moments

    def call() -> Any:
        nonlocal state
        loss, state = update(state, *batch)
        return loss

    return call


@cache
def start_up() -> None:
    jax.jit(jnp.cos)(jnp.ones(8)).block_until_ready()


def choose_width(workload: Workload) -> None:
    jax.config.update("jax_enable_x64", workload.dtype == "float64")


def launcher(workload: Workload) -> Call:
    """On the default device. The call may return before its results are ready."""
    start_up()
    choose_width(workload)
    arguments = jax.block_until_ready(
        [jnp.array(each, workload.dtype) for each in workload.arguments()]
    )
    if workload.function == "mlp":
        x, scores, *params = arguments
        return training_step(mlp_loss, params, x, scores.argmax(1))
    if workload.function == "transformer":
        tokens, *params = arguments
        return training_step(partial(transformer.loss, library=jnp), params, tokens.astype(int))
    if workload.function == "scatter":
        arguments[1] = arguments[1].astype(int)
    return partial(jax.jit(FUNCTIONS[workload.function]), *arguments)


def prepare(workload: Workload, variant: bool) -> Call:
    launch = launcher(workload)

    def call() -> Any:
        results = launch()
        # One computation makes all the results, so waiting for one is waiting for all.
        (results[0] if type(results) is tuple else results).block_until_ready()
        return results

    return call


def jitted(function: Any, workload: Workload, given: list[Any]) -> Call:
    start_up()
    choose_width(workload)
    arguments = jax.block_until_ready([jnp.array(each) for each in given])
    compiled = jax.jit(function)
    return lambda: jax.block_until_ready(compiled(*arguments))
