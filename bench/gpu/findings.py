"""What the check found, as Markdown or as JSON."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any

from bench import report
from bench.contenders import OBLEA
from bench.gpu.agreement import MODES, Agreement
from bench.gpu.sizes import PEER_TARGETS
from bench.report import markdown, three_digits

BANDWIDTH_TARGET = 0.85
SUBMISSION_TARGET = 5

SIMULATED = "SIMULATED: no GPU ran this, and every time, rate and ratio here is meaningless."
SMALL = "SCALED DOWN: the workloads are far smaller than their names say, and no target applies."


@dataclass(frozen=True)
class Bandwidth:
    gigabytes_per_second: float
    share_of_copy: float


@dataclass(frozen=True)
class Submission:
    kernels: int
    graph_microseconds: float
    streams_microseconds: float
    ratio: float


@dataclass
class Findings:
    setup: dict[str, str]
    simulated: bool
    small: bool
    agreement: dict[str, Agreement] = field(default_factory=dict)
    workloads: report.Results = field(default_factory=dict)
    copy_gigabytes_per_second: float | None = None
    bandwidth: dict[str, Bandwidth] = field(default_factory=dict)
    submission: Submission | None = None
    # What was left out, and why.
    notes: list[str] = field(default_factory=list)
    # Wrong results and errors. A missed target is not one.
    failures: list[str] = field(default_factory=list)

    def meets(self, figure: float, target: float) -> bool | None:
        return None if self.simulated or self.small else figure >= target


def shares_of_peers(found: Findings) -> dict[str, tuple[str, float, float]]:
    """By workload with such a target: the peer, Oblea's share of its speed, and the target."""
    shares = {}
    for name, (peers, target) in PEER_TARGETS.items():
        row = found.workloads.get(name, {})
        wanted = {each: row[each] for each in (OBLEA, *peers) if each in row}
        if best := report.versus_fastest(wanted):
            shares[name] = (*best, target)
    return shares


def verdict(met: bool | None) -> str:
    return {None: "not judged", True: "met", False: "missed"}[met]


def tables(found: Findings) -> list[tuple[str, str]]:
    """The timed ones, each with its caption."""
    parts = []
    if results := {name: row for name, row in found.workloads.items() if row}:
        parts += [
            ("Microseconds per call", report.table(results, report.show_time, with_ratio=True)),
            ("Milliseconds for the first call", report.table(results, report.show_first_call)),
        ]
    if found.bandwidth and found.copy_gigabytes_per_second:
        lines = [["Workload", "GB/s", "Share of the copy", f"Target of {BANDWIDTH_TARGET:.0%}"]]
        lines.append(["copy", three_digits(found.copy_gigabytes_per_second), "", ""])
        for name, each in found.bandwidth.items():
            met = verdict(found.meets(each.share_of_copy, BANDWIDTH_TARGET))
            rate = three_digits(each.gigabytes_per_second)
            lines.append([name, rate, f"{each.share_of_copy:.0%}", met])
        parts.append(("Bytes read and written, beside a copy within the device", markdown(lines)))
    if shares := shares_of_peers(found):
        lines = [["Workload", "Peer", "Share of its speed", "Target", ""]]
        for name, (peer, share, target) in shares.items():
            met = verdict(found.meets(share, target))
            lines.append([name, peer, f"{share:.0%}", f"{target:.0%}", met])
        parts.append(("Products and training, beside a peer", markdown(lines)))
    if plan := found.submission:
        times = map(three_digits, (plan.graph_microseconds, plan.streams_microseconds))
        met = verdict(found.meets(plan.ratio, SUBMISSION_TARGET))
        lines = [["Kernels", "Graph", "Streams", "Ratio", f"Target of {SUBMISSION_TARGET}x"]]
        lines.append([str(plan.kernels), *times, f"{plan.ratio:.2f}x", met])
        parts.append(("The host's microseconds to submit a plan", markdown(lines)))
    return parts


def as_text(found: Findings) -> str:
    parts = [", ".join(f"{name} {value}" for name, value in found.setup.items())]
    parts += [SIMULATED] * found.simulated + [SMALL] * found.small
    if found.agreement:
        lines = [["Program", "Results", *MODES]]
        for name, each in found.agreement.items():
            cells = ("WRONG" if each.problems[mode] else "agrees" for mode in MODES)
            lines.append([name, str(each.results), *cells])
        parts += ["The GPU beside the CPU:", markdown(lines)]
    if any(found.workloads.values()):
        parts.append("Largest error against float64, relative to the largest value:")
        parts.append(report.table(found.workloads, report.show_error))
    for caption, table in tables(found):
        parts += [caption + (" (simulated, meaningless):" if found.simulated else ":"), table]
    parts += [f"Note: {note}" for note in found.notes]
    parts += [f"FAILED: {failure}" for failure in found.failures] or ["Every result is right."]
    return "\n\n".join(parts)


def without_infinities(value: Any) -> Any:
    """JSON has no NaN and no infinity, which is what a wrong result's error may be."""
    if isinstance(value, dict):
        return {key: without_infinities(each) for key, each in value.items()}
    if isinstance(value, list):
        return [without_infinities(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(found: Findings) -> str:
    whole = asdict(found)
    whole["workloads"] = report.as_rows(found.workloads)
    for each in whole["bandwidth"].values():
        each["meets_target"] = found.meets(each["share_of_copy"], BANDWIDTH_TARGET)
    if plan := whole["submission"]:
        plan["meets_target"] = found.meets(plan["ratio"], SUBMISSION_TARGET)
    return json.dumps(without_infinities(whole), indent=2)
