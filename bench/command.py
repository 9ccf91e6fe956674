"""Times Oblea beside its peers, and checks every result against NumPy in a wider type."""

import argparse
import importlib
import subprocess
import sys
import tempfile
import time

from bench import contenders, machine, report, summary, workloads
from bench.timing import Round

# Long enough for one contender's spinning threads to park before the next starts.
PAUSE_SECONDS = 0.15
PACKAGES = ["numpy", "numexpr", "numba", "jax", "torch"]


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    names = ", ".join(workload.name for workload in workloads.select([]))
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"Workloads: {names}; and, only if named, 'loops': programs with loops, "
        "'library': sorting, linear algebra and networks, 'problem': twenty whole programs, "
        "and 'sweep': matmul at many shapes. "
        "Other commands: ./dev bench latency, repl, planning, report FILE and chart FILE.",
    )
    parser.add_argument("filters", nargs="*", metavar="NAME", help="part of a workload's name")
    parser.add_argument("--only-oblea", action="store_true", help="skip the peers")
    parser.add_argument("--rounds", type=int, default=3, help="the best counts (default: 3)")
    parser.add_argument("--quick", action="store_true", help="one short round, for a rough look")
    parser.add_argument("--threads", type=int, default=2, help="for every contender (default: 2)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    options = parser.parse_intermixed_args(arguments)
    for part in options.filters:
        if not workloads.select([part]):
            parser.error(
                f"no workload's name contains '{part}'; there are {names}, "
                "loops, library, problem and sweep"
            )
    if options.threads < 1:
        parser.error("--threads must be at least 1")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def measure(
    workload: workloads.Workload, names: list[str], count: int, quick: bool
) -> dict[str, report.Result]:
    """The best of the rounds' medians. Contenders take turns, so that noise hits them alike."""
    exact = importlib.import_module(f"{workload.peers}.with_numpy").exact_samples(workload)
    rounds: dict[str, list[Round]] = {}
    pause = PAUSE_SECONDS if len(names) > 1 else 0
    time.sleep(pause)
    for _ in range(1 if quick else count):
        for name in names:
            if result := contenders.run(name, workload, 0.01 if quick else 0.1):
                rounds.setdefault(name, []).append(result)
                time.sleep(pause)
    return {name: report.Result.of(own, exact) for name, own in rounds.items()}


def main(arguments: list[str]) -> int:
    options = parse_arguments(arguments)
    names = [contenders.OBLEA, contenders.FROM_PYTHON]
    names += [] if options.only_oblea else contenders.PEERS
    results: report.Results = {}
    with tempfile.TemporaryDirectory(prefix="oblea-bench-") as scratch:
        contenders.set_environment(options.threads, scratch)
        for workload in workloads.select(options.filters):
            print(f"timing {workload.name}", file=sys.stderr)
            try:
                results[workload.name] = measure(workload, names, options.rounds, options.quick)
            except subprocess.CalledProcessError as failure:
                sys.exit(f"{workload.name}: oblea ended with exit code {failure.returncode}")
    setup = machine.describe_setup(options.threads, [] if options.only_oblea else PACKAGES)
    print((summary.as_json if options.json else summary.as_text)(setup, results))

    wrong = report.wrong_results(results)
    if wrong:
        print(f"wrong results: {', '.join(wrong)}", file=sys.stderr)
    return 1 if wrong else 0
