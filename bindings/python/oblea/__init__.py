"""Compiles Oblea source, and calls its functions on NumPy and DLPack arrays without copying."""

import importlib
import operator
from types import ModuleType

from oblea import _core
from oblea._device import DeviceArray
from oblea._errors import CompileError, Diagnostic, Error, Exit, RunError
from oblea._functions import Function, Overloads
from oblea._modules import Module, compile, load, run
from oblea._notebook import load_ipython_extension as load_ipython_extension
from oblea._objects import Object, Record
from oblea._plans import Explanation

__all__ = [
    "CompileError",
    "DeviceArray",
    "Diagnostic",
    "Error",
    "Exit",
    "Explanation",
    "Function",
    "Module",
    "Object",
    "Overloads",
    "Record",
    "RunError",
    "compile",
    "counters",
    "load",
    "run",
    "set_threads",
    "threads",
]
__version__: str = _core.version()


def __getattr__(name: str) -> ModuleType:
    """`oblea.jax` and `oblea.torch` import their libraries only when they are first named."""
    if name not in ("jax", "torch"):
        raise AttributeError(f"module 'oblea' has no attribute '{name}'")
    return importlib.import_module(f"oblea.{name}")


def counters() -> dict[str, int]:
    """The process's counts of plans, kernel launches and so on."""
    return _core.counters()


def threads() -> int:
    """How many threads a kernel may use."""
    return _core.threads()


def set_threads(count: int) -> None:
    """Sets how many threads a kernel may use, in the whole process. No result depends on it."""
    if not 1 <= operator.index(count) <= 256:
        raise ValueError(f"the number of threads must be from 1 to 256, not {count}")
    _core.set_threads(operator.index(count))
