"""Passes CUDA arrays between Oblea and a library, in a process of its own.

It prints why it could not run, or nothing. A wrong result is an exception.
"""

import importlib
import sys
from typing import Any

import numpy as np

SOURCE = """
@Fuse static Tensor<float32> f(Tensor<float32> t) { return t * t + t; }
@Jit static void bump(Tensor<float32> t) { t.assign(t + 1); }
"""
LIBRARIES = ("torch", "jax", "cupy")
SIZE = 2**24


def require(holds: Any, failure: str) -> None:
    if not holds:
        raise AssertionError(failure)


def arrays_of(name: str) -> tuple[Any, Any]:
    """The library's functions, and 0, 1, 2, 3, 0, ... on the GPU."""
    library = importlib.import_module("jax.numpy" if name == "jax" else name)
    options = {"device": "cuda"} if name == "torch" else {}
    x = library.asarray(np.arange(SIZE, dtype=np.float32) % 4, **options)
    require(x.__dlpack_device__()[0] == 2, "it sees no GPU")
    return library, x


def exchange(oblea: Any, library: Any, x: Any, is_mutable: bool) -> None:
    module = oblea.compile(SOURCE, target="cuda")
    before = oblea.counters()["transferredBytes"]
    for step in range(20):
        # The sum is still being computed when Oblea is given it.
        given = x + step
        got = library.from_dlpack(module.f(module.f(given)))
        once = given * given + given
        require((got == once * once + once).all(), "a result is wrong")
    if is_mutable:
        result = module.f(x[::2])
        theirs = library.from_dlpack(result)
        theirs += 1
        module.bump(result)
        require((theirs == x[::2] * x[::2] + x[::2] + 2).all(), "a write was lost")
    require(oblea.counters()["transferredBytes"] == before, "arrays crossed the bus")


def main(name: str) -> None:
    try:
        oblea = importlib.import_module("oblea")
        library, x = arrays_of(name)
    except (AssertionError, ImportError, RuntimeError) as error:
        print(str(error).partition("\n")[0] or type(error).__name__)
        return
    exchange(oblea, library, x, name != "jax")


if __name__ == "__main__":
    main(sys.argv[1])
