"""Softmax regression in JAX."""

import sys
from typing import Any

import jax
import numpy as np

from bench.latency.idx import load


def loss(weight: Any, x: Any, labels: Any) -> Any:
    return -jax.numpy.take_along_axis(jax.nn.log_softmax(x @ weight), labels[:, None], 1).mean()


def update(weight: Any, x: Any, labels: Any) -> Any:
    value, gradient = jax.value_and_grad(loss)(weight, x, labels)
    return value, weight - gradient


# Whatever is not under jit stays in NumPy, or JAX would compile each operation on its own.
step = jax.jit(update)
images, labels = load(sys.argv[1], "train")
weight = np.zeros((784, 10), np.float32)
for at in range(0, len(labels), 100):
    current, weight = step(weight, images[at : at + 100], labels[at : at + 100])
images, labels = load(sys.argv[1], "t10k")
right = ((images @ np.asarray(weight)).argmax(1) == labels).sum()
print(f"loss {float(current):.6f}\n{right} test digits right")
