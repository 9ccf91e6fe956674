"""The workloads, written for each peer.

Each module's `prepare(workload, variant)` gives a call without arguments, or None if the library
has no way of its own to compute the workload. A compiler's once-per-process start-up happens in
`prepare`, so the first call pays only for compiling that workload.
"""

from collections.abc import Callable
from typing import Any

Call = Callable[[], Any]
# Takes the results of the last call, and returns when all calls have finished.
Wait = Callable[[Any], object]

EPSILON = 1e-5
# The yearly interest in black-scholes.
RATE = 0.05

# AdamW's settings in mlp-step.
LR = 1e-3
WEIGHT_DECAY = 0.1
BETAS = 0.9, 0.999
ADAM_EPSILON = 1e-8


def call_price(spot: Any, volatility: Any, years: Any, strike: Any, library: Any, erf: Any) -> Any:
    """Black and Scholes's formula, for the libraries that differentiate it."""

    def cdf(x: Any) -> Any:
        return 0.5 * (1 + erf(x * 0.5**0.5))

    spread = volatility * library.sqrt(years)
    d1 = (library.log(spot / strike) + RATE * years) / spread + spread / 2
    return spot * cdf(d1) - strike * library.exp(-RATE * years) * cdf(d1 - spread)


def adamw_factors(step: int) -> tuple[float, float]:
    """The step size and the factor for the second moment's root, with their bias corrections."""
    return LR / (1 - BETAS[0] ** step), (1 - BETAS[1] ** step) ** -0.5


def adamw(p: Any, g: Any, m: Any, v: Any, rate: Any, unbias: Any, sqrt: Any) -> Any:
    """The new parameter and moments, for the compilers that trace Python."""
    m = BETAS[0] * m + (1 - BETAS[0]) * g
    v = BETAS[1] * v + (1 - BETAS[1]) * g * g
    return p * (1 - LR * WEIGHT_DECAY) - rate * m / (sqrt(v) * unbias + ADAM_EPSILON), m, v
