"""Measures what the tests cannot afford, prints it as tables, and fails past a bound."""

import argparse
import os
import sys
from pathlib import Path

from stress.excess import EXCESS, problem_with
from stress.growth import GROWTH
from stress.measure import measure
from stress.soak import SOAKS

OBLEA = os.environ.get("OBLEA", Path(__file__).parents[2] / "build" / "bin" / "oblea")
# Ten times the size may cost this many times as much, which leaves room for noise and for caches.
MOST_GROWTH = 20
MOST_DRIFT_MIB = 8


def row(*cells, problem=None):
    print("| " + " | ".join(map(str, cells)) + " |" + (f" FAILED: {problem}" if problem else ""))
    sys.stdout.flush()
    return not problem


def pair(program, sizes):
    """Runs a program at two sizes. Gives the runs, and what went wrong if anything did."""
    runs, problem = [], None
    for size in sizes:
        files, printed = program(size)
        runs.append(run := measure(OBLEA, files))
        if (run.code, run.stdout.strip()) != (0, printed):
            problem = f"exit {run.code}, {run.stdout[:80]!r}, {run.stderr[:200]!r}"
    return *runs, problem


def used(run):
    return f"{run.cpu_seconds:.2f} s, {run.peak_mib:,.0f} MiB"


def growth():
    print("| What grows | Size | Cost | At ten times the size |\n|---|--:|--:|--:|")
    for name, (size, program) in GROWTH.items():
        small, large, problem = pair(program, [size, 10 * size])
        ratio = max(large.cpu_seconds / small.cpu_seconds, large.peak_mib / small.peak_mib)
        problem = problem or (ratio > MOST_GROWTH and f"{ratio:.0f} times as much")
        yield row(name, f"{size:,}", used(small), used(large), problem=problem)


def limits():
    print("| Excess of | Until the error |\n|---|--:|")
    for name, (files, *_) in EXCESS.items():
        run = measure(OBLEA, files())
        yield row(name, used(run), problem=problem_with(name, run))


def soak():
    print("| Rounds of | Count | A tenth of them | All |\n|---|--:|--:|--:|")
    for name, (count, program) in SOAKS.items():
        short, long, problem = pair(program, [count // 10, count])
        problem = problem or (long.peak_mib - short.peak_mib > MOST_DRIFT_MIB and "memory grows")
        yield row(name, f"{count:,}", used(short), used(long), problem=problem)


def main():
    parts = {"growth": growth, "limits": limits, "soak": soak}
    parser = argparse.ArgumentParser(prog="./dev stress", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), help="by default, all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part named {unknown.pop()}")
    passed = []
    for name in chosen:
        passed += parts[name]()
        print()
    return not all(passed)


sys.exit(main())
