"""Times one peer on a GPU, and prints a line of JSON for each result. `timings.py` runs it.

It first compiles all its workloads, says that it is ready, and waits for its input to end.
"""

import argparse
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from bench.gpu.sizes import WORKLOADS, scaled_down
from bench.peers import Call, Wait
from bench.timing import SHORTEST_GPU_BATCH, first_calls, median_time
from bench.workloads import Workload, sample

# Each one's package.
PEERS = {"JAX": "jax", "PyTorch": "torch", "Inductor": "torch", "Inductor graphs": "torch"}


class Unavailable(Exception):
    pass


@dataclass(frozen=True)
class Peer:
    version: str
    prepare: Callable[[Workload], Call | None]
    wait: Wait
    to_host: Callable[[Any], Any]
    # Restores what `prepare` set for the whole process, which a later workload may have changed.
    resume: Callable[[Workload], None] = lambda _: None


def start_jax(on_cpu: bool) -> Peer:
    os.environ.update(JAX_PLATFORMS="cpu" if on_cpu else "", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    import jax

    from bench.peers import with_jax

    if not on_cpu and jax.default_backend() != "gpu":
        raise Unavailable(f"jax {jax.__version__} finds no GPU")
    # By default its float32 products would keep only the 11 bits of TF32.
    jax.config.update("jax_default_matmul_precision", "highest")
    return Peer(
        jax.__version__,
        with_jax.launcher,
        jax.block_until_ready,
        jax.device_get,
        with_jax.choose_width,
    )


def start_torch(name: str, on_cpu: bool) -> Peer:
    import torch

    from bench.peers import with_torch

    if not on_cpu and not torch.cuda.is_available():
        raise Unavailable(f"torch {torch.__version__} finds no GPU")
    torch.set_float32_matmul_precision("highest")
    device = "cpu" if on_cpu else "cuda"
    synchronize = getattr(torch, device).synchronize
    return Peer(
        torch.__version__,
        lambda workload: with_torch.prepare(
            workload, name != "PyTorch", device, name == "Inductor graphs"
        ),
        lambda results: synchronize(),
        lambda result: result.cpu().double().numpy(),
    )


def start(name: str, on_cpu: bool) -> Peer:
    if not find_spec(PEERS[name]):
        raise Unavailable(f"{PEERS[name]} is not installed")
    return start_jax(on_cpu) if name == "JAX" else start_torch(name, on_cpu)


def warm_up(peer: Peer, workload: Workload) -> tuple[Call, dict[str, Any]] | None:
    if (call := peer.prepare(workload)) is None:
        return None
    peer.wait(None)
    first_call, results = first_calls(call, workload.checked_call, peer.wait)
    # A CUDA graph's results last only until its next replay.
    samples = sample(tuple(map(peer.to_host, results if type(results) is tuple else [results])))
    return call, {"first_call": first_call, "samples": [each.tolist() for each in samples]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("seconds", type=float)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--on-cpu", action="store_true")
    options = parser.parse_args()

    # Whatever the libraries print goes to standard error.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1) as out:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

        def tell(**event: Any) -> None:
            print(json.dumps(event), file=out)

        try:
            peer = start(options.peer, options.on_cpu)
        except Unavailable as reason:
            return tell(note=str(reason))
        tell(version=peer.version)

        @contextmanager
        def noting_failure(name: str) -> Iterator[None]:
            try:
                yield
            except Exception as error:
                reason = traceback.format_exception_only(error)[0][:500].strip()
                tell(note=f"{name} failed: {reason}")

        ready = {}
        for name in options.workloads:
            workload = scaled_down(WORKLOADS[name]) if options.small else WORKLOADS[name]
            with noting_failure(name):
                if warm := warm_up(peer, workload):
                    ready[name] = warm
        tell(ready=True)
        sys.stdin.read()
        for name, (call, result) in ready.items():
            with noting_failure(name):
                peer.resume(WORKLOADS[name])
                median = median_time(call, options.seconds, peer.wait, SHORTEST_GPU_BATCH)
                tell(workload=name, median=median, **result)


if __name__ == "__main__":
    main()
