"""The functions of loops.oblea, written for each peer as in `bench.peers`.

A gradient is by the first argument, and is checked by its value and the sum of its elements.
"""

from typing import Any

SWEEPS = 10
SWING_STEPS = 20_000
RUNGE_STEPS = 100
STENCIL_STEPS = 500
# The adaptive integrator's last time, first step, and limit on the error of one step.
END, FIRST_STEP, TOLERANCE = 5.0, 0.1, 1e-4


def slope(y: Any, k: Any, sin: Any) -> Any:
    return k * y * (1 - y) - 0.1 * sin(y)


def runge_step(y: Any, k: Any, sin: Any, h: float = 0.01) -> Any:
    a = slope(y, k, sin)
    b = slope(y + h / 2 * a, k, sin)
    c = slope(y + h / 2 * b, k, sin)
    return y + h / 6 * (a + 2 * b + 2 * c + slope(y + h * c, k, sin))


def lstm_step(z: Any, c: Any, sigmoid: Any, tanh: Any) -> tuple[Any, Any]:
    """The next output and cell, from the four gates side by side in `z`."""
    n = c.shape[1]
    c = sigmoid(z[:, :n]) * c + sigmoid(z[:, n : 2 * n]) * tanh(z[:, 2 * n : 3 * n])
    return sigmoid(z[:, 3 * n :]) * tanh(c), c


def around(u: Any) -> Any:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


def jacobi_step(u: Any) -> Any:
    return 0.25 * around(u)


def heat_step(u: Any) -> Any:
    here = u[1:-1, 1:-1]
    return here + 0.2 * (around(u) - 4 * here) - 0.01 * here * here
