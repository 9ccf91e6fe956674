"""Fits a logistic regression by gradient descent, with the data spread over Dask workers.

Each worker holds a shard and computes its part of the loss and the gradient. The compiled function
travels to the workers by pickle, so they need the `oblea` package but none of the program's files.

    pip install distributed
    python examples/dask_gradient.py [--scheduler ADDRESS]
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import oblea
from distributed import Client
from numpy.typing import NDArray

SOURCE = """
/// The loss, summed over the rows of x. Each label in y is 1 or -1.
@Grad
static float32 loss(Tensor<float32> w, Tensor<float32> x, Tensor<float32> y) {
    return Tensor.sum(Tensor.softplus(-y * (x @ w)));
}
"""
ROWS, FEATURES, SHARDS, STEPS, RATE = 40_000, 16, 4, 20, 2.0

Array = NDArray[np.float32]


def make_data() -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    x = random.standard_normal((ROWS, FEATURES), np.float32)
    scores = x @ random.standard_normal(FEATURES) + random.logistic(size=ROWS)
    return x, np.where(scores > 0, 1, -1).astype(np.float32)


def descend(parts: Callable[[Array], list[Any]]) -> tuple[float, Array]:
    """The last loss and the weights. `parts(w)` gives a GradResult for each shard."""
    w = np.zeros(FEATURES, np.float32)
    for _ in range(STEPS):
        results = parts(w)
        w = w - np.float32(RATE / ROWS) * sum(result.grads for result in results)
    return sum(result.value for result in results) / ROWS, w


def on_cluster(client: Any, loss: oblea.Function, x: Array, y: Array) -> tuple[float, Array]:
    xs, ys = (client.scatter(np.array_split(each, SHARDS)) for each in (x, y))
    return descend(lambda w: client.gather(client.map(loss, [w] * SHARDS, xs, ys, pure=False)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scheduler", metavar="ADDRESS", help="default: two local workers")
    scheduler = parser.parse_args().scheduler
    local = dict(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)

    loss = oblea.compile(SOURCE).loss
    x, y = make_data()
    connect: Any = Client
    with connect(scheduler) if scheduler else connect(**local) as client:
        spread_loss, spread = on_cluster(client, loss, x, y)
    single_loss, single = descend(lambda w: [loss(w, x, y)])
    print(f"loss on the cluster:  {spread_loss:.6f}")
    print(f"loss in one process:  {single_loss:.6f}")
    print(f"weights differ by:    {np.abs(spread - single).max():.1e}")


if __name__ == "__main__":
    main()
