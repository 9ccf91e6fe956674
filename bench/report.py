"""The results, as Markdown tables or as JSON."""

import json
import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass

from bench.contenders import OBLEA, PEERS


@dataclass(frozen=True)
class Result:
    microseconds: float
    first_call_ms: float
    error: float


# By workload, then by contender.
Results = dict[str, dict[str, Result]]


def versus_fastest(row: dict[str, Result]) -> tuple[str, float] | None:
    """The fastest peer, and how many times as fast as that one Oblea is."""
    peers = [name for name in row if name != OBLEA]
    if not peers:
        return None
    fastest = min(peers, key=lambda name: row[name].microseconds)
    return fastest, row[fastest].microseconds / row[OBLEA].microseconds


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def table(results: Results, show: Callable[[Result], str], with_ratio: bool = False) -> str:
    names = [name for name in (OBLEA, *PEERS) if any(name in row for row in results.values())]
    lines = [["Workload", *names]]
    if with_ratio and len(names) > 1:
        lines[0] += ["Fastest peer", "Oblea's speed-up"]
    for workload, row in results.items():
        lines.append([workload, *(show(row[name]) if name in row else "" for name in names)])
        if with_ratio and (best := versus_fastest(row)):
            lines[-1] += [best[0], f"{best[1]:.2f}x"]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    cells = [[line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def as_text(setup: dict[str, str], results: Results) -> str:
    parts = [
        ", ".join(f"{name} {value}" for name, value in setup.items()),
        "Microseconds per call, with the result's allocation:",
        table(results, lambda result: three_digits(result.microseconds), with_ratio=True),
        "Largest error against float64, relative to the largest value:",
        table(results, lambda result: f"{result.error:.1e}"),
        "Milliseconds for the first call, with compilation:",
        table(results, lambda result: three_digits(result.first_call_ms)),
    ]
    rows = [row for row in results.values() if "JAX" in row]
    if rows:
        sooner = statistics.geometric_mean(
            row["JAX"].first_call_ms / row[OBLEA].first_call_ms for row in rows
        )
        parts.append(f"JAX's first call takes {sooner:.2f}x as long as Oblea's (geometric mean).")
    return "\n\n".join(parts)


def as_json(setup: dict[str, str], results: Results) -> str:
    workloads = []
    for workload, row in results.items():
        fastest, ratio = versus_fastest(row) or (None, None)
        contenders = {name: asdict(result) for name, result in row.items()}
        workloads.append(
            {"name": workload, "fastest_peer": fastest, "speed_up": ratio, "results": contenders}
        )
    return json.dumps({"setup": setup, "workloads": workloads}, indent=2)
