"""Compares Oblea's results on a GPU with the CPU's, and times it beside PyTorch and JAX."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bench.gpu import agreement, exchange, findings, sizes, timings
from bench.gpu.driver import Driver, DriverError
from bench.gpu.processes import ROOT, Failure, output_of, progress

SUBMISSION = "submission"
EXCHANGE = "exchange"
NAMES = [*(path.stem for path in agreement.PROGRAMS), *sizes.WORKLOADS, SUBMISSION, EXCHANGE]
NO_GPU = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="gpu-check",
        description=__doc__,
        epilog=f"Names: {', '.join(NAMES)}. Exits with 1 if a result is wrong or Oblea fails, "
        f"and with {NO_GPU} if there is no GPU.",
    )
    parser.add_argument("filters", nargs="*", metavar="NAME", help="part of a name; default: all")
    parser.add_argument("--only-oblea", action="store_true", help="skip PyTorch and JAX")
    parser.add_argument("--small", action="store_true", help="scale down, as on the stand-in")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the findings there")
    options = parser.parse_intermixed_args()
    for part in options.filters:
        if not any(part in name for name in NAMES):
            parser.error(f"no name contains '{part}'; there are {', '.join(NAMES)}")
    if (path := options.json) and (
        path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK)
    ):
        parser.error(f"cannot write {path}")
    return options


def compare(programs: list[Path], found: findings.Findings) -> None:
    def check(program: Path) -> agreement.Agreement:
        progress(f"comparing {program.stem}")
        return agreement.check(program, found.small)

    # Most of the time goes into compiling, on one core.
    with ThreadPoolExecutor(min(10, timings.CORES)) as pool:
        for program, result in zip(programs, pool.map(check, programs), strict=True):
            found.agreement[program.stem] = result
            for mode, problems in result.problems.items():
                found.failures += [f"{program.stem}, {mode}: {each}" for each in problems]


def exchange_arrays(found: findings.Findings) -> None:
    for name in exchange.LIBRARIES:
        progress(f"exchanging arrays with {name}")
        command = [sys.executable, "-m", exchange.__name__, name]
        try:
            obstacle = output_of(command, XLA_PYTHON_CLIENT_PREALLOCATE="false").strip()
        except Failure as failure:
            found.failures.append(f"exchange with {name}: {failure}")
            continue
        outcome = f"were not exchanged: {obstacle}" if obstacle else "passed both ways, uncopied"
        found.notes.append(f"{name}'s CUDA arrays {outcome}")


def main() -> int:
    options = parse_arguments()
    try:
        driver = Driver()
    except DriverError as error:
        progress(f"there is no GPU to check: {error}")
        return NO_GPU

    def chosen(name: str) -> bool:
        return not options.filters or any(part in name for part in options.filters)

    small = options.small or driver.is_simulated
    settings = timings.Settings(small, not options.only_oblea, driver.is_simulated)
    setup = {"device": driver.name, "numpy": np.__version__}
    if (revision := ROOT / "REVISION").exists():
        setup["revision"] = revision.read_text().strip()
    found = findings.Findings(setup, driver.is_simulated, small)

    compare([path for path in agreement.PROGRAMS if chosen(path.stem)], found)
    if chosen(EXCHANGE) and not options.only_oblea:
        exchange_arrays(found)
    workloads = [
        sizes.scaled_down(workload) if small else workload
        for name, workload in sizes.WORKLOADS.items()
        if chosen(name)
    ]
    timings.time_workloads(workloads, settings, found)
    if chosen(SUBMISSION):
        timings.time_submission(settings, found)
    # Last, because it keeps a context, and a GPU may be set to allow only one.
    timings.compare_with_copy(driver, workloads, settings, found)

    print(findings.as_text(found), flush=True)
    if options.json:
        options.json.write_text(findings.as_json(found) + "\n")
        progress(f"wrote {options.json}")
    return 1 if found.failures else 0


if __name__ == "__main__":
    sys.exit(main())
