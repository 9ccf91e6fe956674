"""What Oblea is to reach on the CPU. A speed is a ratio to a peer timed in the same run."""

import statistics
from dataclasses import dataclass

from bench.contenders import FROM_PYTHON, OBLEA
from bench.report import Results, markdown, versus_fastest
from bench.workloads import FURTHER, LIBRARY, PROBLEMS, TABLE, Workload

# Over the fastest peer.
SPEED_UPS: dict[str, float] = {
    "poly-1K": 3,
    "poly-64K": 1,
    "poly-16M": 4,
    "standardize-64K": 1,
    "standardize-16M": 4,
    "sumsq-16M": 0.95,
    "chain-1M": 1.5,
    "grad-1M": 1.5,
    "softmax": 1.3,
    "layernorm-grad": 1.5,
    "dense-gelu": 1.1,
    "matmul-1024": 0.95,
    "mlp-step": 1.8,
    **{workload.name: 1 for workload in FURTHER + PROBLEMS},
    **{f"loops-{name}": 1 for name in ("seidel", "paths", "sparse", "triple")},
    "loops-substitute": 0.8,
    "loops-substitute-plain": 1,
    "loops-swing-grad": 1.5,
    "loops-runge-grad": 2,
    "loops-adaptive-grad": 2,
    "loops-lstm-grad": 1.3,
    "loops-lstm-14-grad": 4,
    **{f"loops-{name}": 1.2 for name in ("jacobi", "heat", "heat-grad")},
    **{f"library-{name}": 0.9 for name in ("sort", "argsort", "topK")},
    **{f"library-{name}": 1 for name in ("segmentSum", "histogram", "process-grad")},
    **{f"library-{name}": 0.8 for name in ("cholesky", "solve")},
    **{f"library-{name}": 0.6 for name in ("qr", "eigh", "svd", "rfft-64K", "rfft-1009")},
    **{f"library-{name}": 1.1 for name in ("attention", "attention-grad")},
    **{workload.name: 0.9 for workload in LIBRARY if "weak" in workload.name},
    "library-solve-stack": 2,
    "library-conv": 1.2,
    "library-network-grad": 1.3,
}
SPEED_UPS_FROM_PYTHON = {"poly-1K": 1}
LARGEST_ERRORS = {"sumsq-16M": 2e-7}
# Over JAX, as the geometric mean of the table's workloads.
FIRST_CALL_SPEED_UP = 4


@dataclass(frozen=True)
class Verdict:
    subject: str
    measured: str
    target: str
    met: bool


def at_least(subject: str, ratio: float, target: float) -> Verdict:
    return Verdict(subject, f"{ratio:.2f}x", f"{target:g}x", ratio >= target)


def first_call_speed_up(results: Results, group: list[Workload]) -> tuple[int, float] | None:
    """How many of the group JAX ran, and the geometric mean of its first calls over Oblea's."""
    rows = [results[each.name] for each in group if "JAX" in results.get(each.name, {})]
    ratios = [row["JAX"].first_call_ms / row[OBLEA].first_call_ms for row in rows]
    return (len(ratios), statistics.geometric_mean(ratios)) if ratios else None


def judge(results: Results) -> list[Verdict]:
    """Only the targets for which the run has every figure."""
    verdicts = []
    for name, row in results.items():
        if name in SPEED_UPS and (best := versus_fastest(row)):
            verdicts.append(at_least(f"{name}, over {best[0]}", best[1], SPEED_UPS[name]))
        if name in SPEED_UPS_FROM_PYTHON and (best := versus_fastest(row, FROM_PYTHON)):
            subject = f"{name} from Python, over {best[0]}"
            verdicts.append(at_least(subject, best[1], SPEED_UPS_FROM_PYTHON[name]))
        if name in LARGEST_ERRORS:
            error, limit = row[OBLEA].error, LARGEST_ERRORS[name]
            verdicts.append(
                Verdict(f"{name}, error", f"{error:.1e}", f"under {limit:g}", error < limit)
            )
    first_calls = first_call_speed_up(results, TABLE)
    if first_calls and first_calls[0] == len(TABLE):
        verdicts.append(at_least("First calls, over JAX", first_calls[1], FIRST_CALL_SPEED_UP))
    return verdicts


def table(verdicts: list[Verdict]) -> str:
    lines = [
        [each.subject, each.measured, each.target, "met" if each.met else "missed"]
        for each in verdicts
    ]
    return markdown([["Figure", "Measured", "Target", "Verdict"], *lines])
