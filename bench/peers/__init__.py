"""The workloads, written for each peer.

Each module's `prepare(workload, variant)` gives a call without arguments, or None if the library
has no way of its own to compute the workload. A compiler's once-per-process start-up happens in
`prepare`, so the first call pays only for compiling that workload.
"""

from collections.abc import Callable
from typing import Any

Call = Callable[[], Any]

EPSILON = 1e-5
