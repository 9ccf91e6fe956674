"""`./dev differential`."""

import argparse
import os
import sys
from pathlib import Path

from differential import speed
from differential.campaign import campaign, tensor_programs
from differential.lengths import LENGTHS, LengthRunner
from differential.limits import LONG_LOOPS, LimitRunner
from differential.loops.family import LoopRunner, loop_programs
from differential.objects.family import object_programs
from differential.objects.runner import ObjectRunner
from differential.runner import GPU_SETTINGS, Runner

BUILD = Path(__file__).resolve().parents[2] / "build"


def parse():
    parser = argparse.ArgumentParser(
        prog="./dev differential",
        description="Runs random programs in every way that must agree, and against NumPy.",
    )
    add = parser.add_argument
    add("--first", type=int, default=0, metavar="SEED", help="the first program's seed")
    add("--count", type=int, metavar="N", help="how many programs (default: 1000, or 20 --limits)")
    add("--steps", type=int, metavar="N", help="give each program N steps (default: mostly 2 to 4)")
    add("--lines", type=int, metavar="N", help="with --loops: only nests of at most N lines")
    sort = parser.add_mutually_exclusive_group().add_argument
    sort("--tall", action="store_true", help="give each program many rows, or transposed bands")
    sort("--objects", action="store_true", help="differentiate objects, with views and aliases")
    sort("--loops", action="store_true", help="nest loops, with exits on data and element writes")
    sort("--lengths", action="store_true", help="take slices of new lengths in each call")
    sort("--limits", action="store_true", help="differentiate loops that unroll near the limits")
    add("--speed", action="store_true", help="report where Jit or Fuse is slow to run or compile")
    add("--cpu", metavar="NAME", help="compile for this processor, such as haswell or x86-64")
    add("--cuda", action="store_true", help="run on the GPU simulator")
    add("--shrink", type=int, default=5, metavar="N", help="shrink the first N failures")
    add("--into", type=Path, default=BUILD / "differential", help="where failing programs go")
    options = parser.parse_args()
    if options.speed and (options.objects or options.loops or options.lengths or options.limits):
        parser.error("--speed times only the programs on tensors")
    return options


def chosen(options):
    """The family of programs, the class that runs them, and how many to run by default."""
    if options.objects:
        return object_programs(options.steps), ObjectRunner, 1000
    if options.loops:
        return loop_programs(options.lines), LoopRunner, 1000
    if options.lengths:
        return LENGTHS, LengthRunner, 200
    if options.limits:
        return LONG_LOOPS, LimitRunner, 20
    return tensor_programs(options.steps, options.tall), Runner, 1000


def main():
    options = parse()
    family, runner_class, count = chosen(options)
    runner = runner_class(Path(os.environ.get("OBLEA", BUILD / "bin" / "oblea")).resolve())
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
    seeds = range(options.first, options.first + (options.count or count))
    if options.speed:
        runner.environment = {"OBLEA_VERIFY": "", "OBLEA_GUARD": "", "OBLEA_CACHE_SIZE": "0"}
        return 1 if speed.report(runner, seeds, family, options.into) else 0
    return 1 if campaign(runner, seeds, family, options.into, options.shrink) else 0


sys.exit(main())
