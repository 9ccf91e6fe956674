"""Softmax regression in NumPy. In float64 it also says how many digits must come out right."""

import sys
from typing import Any

import numpy as np

from bench.latency.idx import load


def train(folder: str, dtype: Any) -> tuple[float, int]:
    """The last loss, and the count of right test digits."""
    images, labels = load(folder, "train")
    weight = np.zeros((784, 10), dtype)
    for at in range(0, len(labels), 100):
        x, chosen = images[at : at + 100], (np.arange(100), labels[at : at + 100])
        logits = x @ weight
        g = np.exp(logits - logits.max(1, keepdims=True))
        g /= g.sum(1, keepdims=True)
        loss = -np.log(g[chosen]).mean()
        g[chosen] -= 1
        weight -= x.T @ g / 100
    images, labels = load(folder, "t10k")
    return float(loss), int(((images @ weight).argmax(1) == labels).sum())


if __name__ == "__main__":
    print("loss {:.6f}\n{} test digits right".format(*train(sys.argv[1], np.float32)))
