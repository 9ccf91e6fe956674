"""The language model of the transformer workload, for libraries that are written like NumPy."""

import math
from typing import Any

from bench.peers import EPSILON

HEADS = 4


def normalized(x: Any, library: Any) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred / library.sqrt((centred * centred).mean(-1, keepdims=True) + EPSILON)


def log_softmax(x: Any, library: Any) -> Any:
    x = x - x.max(-1, keepdims=True)
    return x - library.log(library.exp(x).sum(-1, keepdims=True))


def attend(mixed: Any, library: Any) -> Any:
    batch, length, _ = mixed.shape
    q, k, v = mixed.reshape(batch, length, 3, HEADS, -1).transpose(2, 0, 3, 1, 4)
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])
    scores = library.where(library.tri(length, dtype=bool), scores, -math.inf)
    weights = library.exp(scores - scores.max(-1, keepdims=True))
    weights = weights / weights.sum(-1, keepdims=True)
    return (weights @ v).swapaxes(1, 2).reshape(batch, length, -1)


def loss(params: Any, tokens: Any, library: Any) -> Any:
    """The parameters are the embeddings, and then four matrices for each layer."""
    table, *matrices = params
    x = table[tokens[:, :-1]]
    for first in range(0, len(matrices), 4):
        mix, out, up, down = matrices[first : first + 4]
        x = x + attend(normalized(x, library) @ mix, library) @ out
        y = normalized(x, library) @ up
        gate = library.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y * y * y))
        x = x + (0.5 * y * (1 + gate)) @ down
    logs = log_softmax(normalized(x, library) @ table.T, library)
    return -library.take_along_axis(logs, tokens[:, 1:, None], -1).mean()
