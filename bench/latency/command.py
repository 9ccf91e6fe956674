"""Times whole processes that train softmax regression on 5,000 digits and test it on 1,000."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from bench import contenders, machine, targets
from bench.latency import digits, processes
from bench.latency.processes import COLD, LONG, UNROLLED, WARM, Process, Run
from bench.report import markdown, three_digits
from bench.targets import Verdict, at_least

SPEED_UP_OVER_JAX = 2.5
MOST_MIB = 150
# For ten times the statements.
MOST_GROWTH = 12


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench latency", description=__doc__)
    parser.add_argument(
        "--data", type=Path, metavar="FOLDER", help="MNIST's four IDX files (default: a stand-in)"
    )
    parser.add_argument("--runs", type=int, default=7, help="of each process (default: 7)")
    parser.add_argument("--only-oblea", action="store_true", help="skip the peers")
    parser.add_argument("--threads", type=int, default=2, help="for every contender (default: 2)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    options = parser.parse_args(arguments)
    if min(options.runs, options.threads) < 1:
        parser.error("--runs and --threads must be at least 1")
    try:
        options.digits = digits.read(options.data) if options.data else digits.invent()
    except ValueError as error:
        parser.error(str(error))
    return options


def measure(timed: dict[str, Process], count: int) -> dict[str, Run]:
    """The processes take turns, so that noise hits them alike."""
    runs: dict[str, list[Run]] = {name: [] for name in timed}
    for turn in range(count):
        print(f"run {turn + 1} of {count}", file=sys.stderr)
        for name, process in timed.items():
            runs[name].append(processes.run(process))
    return {name: best_of(own, timed[name].expected) for name, own in runs.items()}


def best_of(runs: list[Run], expected: int) -> Run:
    """The shortest time, but the highest peak, and a wrong count if any run gave one."""
    right = next((each.right for each in runs if each.right != expected), expected)
    return Run(min(each.seconds for each in runs), max(each.peak_mib for each in runs), right)


def judge(runs: dict[str, Run]) -> list[Verdict]:
    verdicts = [
        at_least(f"{own}, over {peer}", runs[peer].seconds / runs[own].seconds, target)
        for own, peer, target in [
            (COLD, "JAX", SPEED_UP_OVER_JAX),
            (WARM, "NumPy", 1),
            (UNROLLED, "JAX", 1),
        ]
        if peer in runs
    ]
    peak = max(runs[COLD].peak_mib, runs[WARM].peak_mib)
    growth = runs[LONG].seconds / runs[UNROLLED].seconds
    return [
        *verdicts,
        Verdict("Oblea's peak memory", f"{peak:.0f} MiB", f"under {MOST_MIB}", peak < MOST_MIB),
        Verdict(
            "Time for ten times the statements",
            f"{growth:.2f}x",
            f"at most {MOST_GROWTH}x",
            growth <= MOST_GROWTH,
        ),
    ]


def as_text(setup: machine.Setup, timed: dict[str, Process], runs: dict[str, Run]) -> str:
    lines = [["Process", "Statements", "Milliseconds", "Peak MiB", "Test digits right"]]
    for name, run in runs.items():
        statements = f"{count:,}" if (count := timed[name].statements) else ""
        figures = three_digits(run.seconds * 1e3), f"{run.peak_mib:.0f}", str(run.right)
        lines.append([name, statements, *figures])
    tables = markdown(lines), "Targets:", targets.table(judge(runs))
    return "\n\n".join([machine.setup_line(setup), *tables])


def as_json(setup: machine.Setup, timed: dict[str, Process], runs: dict[str, Run]) -> str:
    rows = [
        {"name": name, "statements": timed[name].statements, **asdict(run)}
        for name, run in runs.items()
    ]
    verdicts = [asdict(each) for each in judge(runs)]
    return json.dumps({"setup": setup, "processes": rows, "targets": verdicts}, indent=2)


def main(arguments: list[str]) -> int:
    options = parse_arguments(arguments)
    with tempfile.TemporaryDirectory(prefix="oblea-bench-") as scratch:
        contenders.set_environment(options.threads, scratch)
        try:
            timed = processes.prepare(options.digits, Path(scratch), not options.only_oblea)
            runs = measure(timed, options.runs)
        except subprocess.CalledProcessError as failure:
            sys.exit(str(failure))
    packages = [] if options.only_oblea else ["numpy", "jax", "torch"]
    setup = machine.describe_setup(options.threads, packages)
    setup["digits"] = "from --data" if options.data else "invented"
    print((as_json if options.json else as_text)(setup, timed, runs))

    wrong = [name for name, run in runs.items() if run.right != timed[name].expected]
    for name in wrong:
        counts = f"{runs[name].right} digits right, and float64 gets {timed[name].expected}"
        print(f"wrong result: {name} gets {counts}", file=sys.stderr)
    return 1 if wrong else 0
