"""`./dev differential`."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

from differential.campaign import campaign
from differential.recipes import recipe
from differential.runner import GPU_SETTINGS, Runner

BUILD = Path(__file__).resolve().parents[2] / "build"


def parse():
    parser = argparse.ArgumentParser(
        prog="./dev differential",
        description="Runs random programs in every way that must agree, and against NumPy.",
    )
    add = parser.add_argument
    add("--first", type=int, default=0, metavar="SEED", help="the first program's seed")
    add("--count", type=int, default=1000, metavar="N", help="how many programs (default: 1000)")
    add("--steps", type=int, metavar="N", help="give each program N steps (default: mostly 2 to 4)")
    add("--tall", action="store_true", help="give each program many rows, or transposed bands")
    add("--cpu", metavar="NAME", help="compile for this processor, such as haswell or x86-64")
    add("--cuda", action="store_true", help="run on the GPU simulator")
    add("--shrink", type=int, default=5, metavar="N", help="shrink the first N failures")
    add("--into", type=Path, default=BUILD / "differential", help="where failing programs go")
    return parser.parse_args()


def main():
    options = parse()
    runner = Runner(Path(os.environ.get("OBLEA", BUILD / "bin" / "oblea")).resolve())
    runner.environment = {
        "OBLEA_VERIFY": "1",
        "OBLEA_GUARD": os.environ.get("OBLEA_GUARD", "end"),
        "OBLEA_CACHE_DIR": str(options.into.resolve() / "cache"),
        "OBLEA_CACHE_SIZE": "1G",
    }
    if options.cpu:
        runner.flags += (f"--cpu={options.cpu}",)
    if options.cuda:
        runner.flags += ("--target=cuda",)
        runner.settings = GPU_SETTINGS
        runner.environment["LD_LIBRARY_PATH"] = str(BUILD / "simulator")
    seeds = range(options.first, options.first + options.count)
    make = partial(recipe, length=options.steps, tall=options.tall)
    return 1 if campaign(runner, seeds, make, options.into, options.shrink) else 0


sys.exit(main())
