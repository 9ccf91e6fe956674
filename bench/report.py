"""Timed results, as Markdown tables or as rows for JSON."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

from bench.contenders import OBLEA, PEERS
from bench.timing import Round
from bench.workloads import Array, error, tolerance


@dataclass(frozen=True)
class Result:
    microseconds: float
    first_call_ms: float
    error: float

    @staticmethod
    def of(rounds: list[Round], exact: list[Array]) -> "Result":
        """The best median, with the first round's first call and results."""
        best = min(each.median for each in rounds)
        return Result(best * 1e6, rounds[0].first_call * 1e3, error(rounds[0].samples, exact))


# By workload, then by contender.
Results = dict[str, dict[str, Result]]


def versus_fastest(row: dict[str, Result], own: str = OBLEA) -> tuple[str, float] | None:
    """The fastest peer, and how many times as fast as that one Oblea is."""
    peers = [name for name in row if not name.startswith(OBLEA)]
    if not peers or own not in row:
        return None
    fastest = min(peers, key=lambda name: row[name].microseconds)
    return fastest, row[fastest].microseconds / row[own].microseconds


def wrong_results(results: Results) -> list[str]:
    return [
        f"{name} on {workload}"
        for workload, row in results.items()
        for name, result in row.items()
        if not result.error < tolerance(workload)
    ]


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def show_time(result: Result) -> str:
    return three_digits(result.microseconds)


def show_first_call(result: Result) -> str:
    return three_digits(result.first_call_ms)


def show_error(result: Result) -> str:
    return f"{result.error:.1e}"


def markdown(lines: list[list[str]]) -> str:
    """The first line is the header."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [lines[0], rule, *lines[1:]]
    cells = [[line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def table(results: Results, show: Callable[[Result], str], with_ratio: bool = False) -> str:
    present = dict.fromkeys(name for row in results.values() for name in row)
    own = [name for name in present if name.startswith(OBLEA)]
    names = [name for name in dict.fromkeys([*own, *PEERS, *present]) if name in present]
    lines = [["Workload", *names]]
    with_ratio = with_ratio and any(map(versus_fastest, results.values()))
    if with_ratio:
        lines[0] += ["Fastest peer", "Oblea's speed-up"]
    for workload, row in results.items():
        lines.append([workload, *(show(row[name]) if name in row else "" for name in names)])
        if with_ratio:
            best = versus_fastest(row)
            lines[-1] += [best[0], f"{best[1]:.2f}x"] if best else ["", ""]
    return markdown(lines)


def as_rows(results: Results) -> list[dict[str, object]]:
    workloads: list[dict[str, object]] = []
    for workload, row in results.items():
        fastest, ratio = versus_fastest(row) or (None, None)
        contenders = {name: asdict(result) for name, result in row.items()}
        workloads.append(
            {"name": workload, "fastest_peer": fastest, "speed_up": ratio, "results": contenders}
        )
    return workloads
