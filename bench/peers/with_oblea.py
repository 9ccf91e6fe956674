"""Not a peer: the functions of workloads.oblea, called from Python on NumPy arrays."""

import sys
from functools import partial
from pathlib import Path

from bench.peers import Call
from bench.workloads import Workload

BENCH = Path(__file__).resolve().parents[1]


def prepare(workload: Workload, variant: bool) -> Call | None:
    sys.path.insert(0, str(BENCH.parent / "build" / "python"))
    import oblea

    if workload.function in ("matmul", "mlp"):
        return None
    function = oblea.load(BENCH / "workloads.oblea")[workload.function]
    call = partial(function, *workload.arguments())
    if workload.function == "grad":
        return lambda: ((result := call()).value, result.grads)
    if workload.function in ("layernorm", "greeks", "attention"):
        return lambda: tuple(call())
    return call
