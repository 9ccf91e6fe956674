"""NumPy, with gradients derived on paper. In a wider type these are also the reference."""

import itertools
import math
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from bench.peers import ADAM_EPSILON, BETAS, EPSILON, LR, RATE, WEIGHT_DECAY, Call, adamw_factors
from bench.peers import transformer as model
from bench.workloads import Array, Workload, sample

# SciPy comes with the peers. The reference must also work without them, and may be slow.
normal_cdf: Any = (
    import_module("scipy.special").ndtr
    if find_spec("scipy")
    else np.vectorize(lambda x: math.erfc(-x * math.sqrt(0.5)) / 2)
)


def poly(t: Array) -> Any:
    return t * t + t - t


def standardize(t: Array) -> Any:
    return (t - t.mean()) / t.std()


def sumsq(t: Array) -> Any:
    return np.sum(t * t)


def chain(t: Array) -> Any:
    return np.sqrt(np.log(np.exp(t) + 1)) * t


def grad(t: Array) -> Any:
    grown = np.exp(t)
    total = grown + 1
    soft = np.log(total)
    return np.sum(soft * t), soft + t * grown / total


def softmax(x: Array) -> Any:
    weights = np.exp(x - x.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return weights


def layernorm(x: Array, gain: Array, bias: Array, w: Array) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    scale = 1 / np.sqrt((centred * centred).mean(-1, keepdims=True) + EPSILON)
    normal = centred * scale
    g = w * gain
    dx = (g - g.mean(-1, keepdims=True) - normal * (g * normal).mean(-1, keepdims=True)) * scale
    return dx, (w * normal).sum(0), w.sum(0)


def dense(x: Array, w: Array, b: Array) -> Any:
    y = x @ w + b
    return 0.5 * y * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y * y * y)))


matmul = halves = np.matmul


def greeks(spot: Array, volatility: Array, years: Array, strike: Array) -> Any:
    root = np.sqrt(years)
    spread = volatility * root
    d1 = (np.log(spot / strike) + RATE * years) / spread + spread / 2
    delta = normal_cdf(d1)
    owed = strike * np.exp(-RATE * years) * normal_cdf(d1 - spread)
    density = spot * np.exp(-0.5 * d1 * d1) / math.sqrt(2 * math.pi)
    theta = -0.5 * density * volatility / root - RATE * owed
    return spot * delta - owed, delta, density * root, theta


def stencil(t: Array) -> Any:
    return 0.25 * t[:-2] + 0.5 * t[1:-1] + 0.25 * t[2:]


def pairwise(a: Array, b: Array) -> Any:
    difference = a[:, None] - b
    return np.sqrt(np.einsum("ijk,ijk->ij", difference, difference))


def means(x: Array) -> Any:
    return x.mean(0)


def sums(x: Array) -> Any:
    return x.sum(1)


def transposed(x: Array) -> Any:
    return x.T * 2


cumsum = np.cumsum


def scatter(table: Array, places: Array, w: Array) -> Any:
    return np.bincount(places.astype(np.int64), w, len(table))


def transformer(tokens: Array, *params: Array) -> Any:
    """Only the first step's loss."""
    return model.loss(params, tokens.astype(np.int64), np)


def logsumexp(x: Array) -> Any:
    top = x.max(-1)
    return np.log(np.exp(x - top[:, None]).sum(-1)) + top


def attention(q: Array, k: Array, v: Array, w: Array) -> Any:
    scale = q.shape[-1] ** -0.5
    weights = softmax(q * scale @ k.swapaxes(1, 2))
    g = w @ v.swapaxes(1, 2)
    g -= np.einsum("hij,hij->hi", g, weights)[..., None]
    g *= weights
    return g @ k * scale, g.swapaxes(1, 2) @ q * scale, weights.swapaxes(1, 2) @ w


def adamw(p: Array, g: Array, m: Array, v: Array, rate: float, unbias: float) -> None:
    """In place, with the gradient as scratch memory."""
    m *= BETAS[0]
    m += (1 - BETAS[0]) * g
    g *= g
    g *= 1 - BETAS[1]
    v *= BETAS[1]
    v += g
    np.sqrt(v, out=g)
    g += ADAM_EPSILON / unbias
    np.divide(m, g, out=g)
    g *= rate / unbias
    p *= 1 - LR * WEIGHT_DECAY
    p -= g


def mlp_step(arguments: list[Array], update: Any = adamw) -> Call:
    x, scores, *params = arguments
    w1, b1, w2, b2 = params
    chosen = np.arange(len(x)), scores.argmax(1)
    moments = [(np.zeros_like(p), np.zeros_like(p)) for p in params]
    steps = itertools.count(1)

    def call() -> Any:
        hidden = np.maximum(x @ w1 + b1, 0)
        g = softmax(hidden @ w2 + b2)
        loss = -np.log(g[chosen]).mean()
        g[chosen] -= 1
        g /= len(x)
        back = (g @ w2.T) * (hidden > 0)
        grads = x.T @ back, back.sum(0), hidden.T @ g, g.sum(0)
        factors = adamw_factors(next(steps))
        for p, grad, (m, v) in zip(params, grads, moments, strict=True):
            update(p, grad, m, v, *factors)
        return loss

    return call


def bind(workload: Workload, arguments: list[Array]) -> Call:
    if workload.function == "mlp":
        return mlp_step(arguments)
    return partial(globals()[workload.function], *arguments)


def exact_samples(workload: Workload) -> list[Array]:
    wider = np.longdouble if workload.dtype == "float64" else np.float64
    call = bind(workload, [argument.astype(wider) for argument in workload.arguments()])
    return sample([call() for _ in range(workload.checked_call)][-1])


def prepare(workload: Workload, variant: bool) -> Call:
    return bind(workload, workload.arguments())
