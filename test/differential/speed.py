"""Finds the programs that a transform makes slower, or that take long to compile for their size."""

import statistics
from dataclasses import dataclass

from differential import arguments, blocks
from differential.program import PAIR

TIMER = """\
static void report(int64 seed, int64 way, (int64, int64) -> int64 time) {
    int64 first = time(0, way);
    for (int64 i = 0; i < 32; i++) time(0, way);
    Runtime.finishTuning();
    int64 best = first;
    for (int64 i = 0; i < 15; i++) best = Math.min(best, time(0, way));
    System.stdout.println("{} {} {} {}", seed, way, first, best);
}
"""


@dataclass(frozen=True)
class Timing:
    """In microseconds."""

    first: float
    best: float


def timer(program):
    *making, call = program.call()
    lines = [*making, "int64 start = System.nanoTime();", call, "return System.nanoTime() - start;"]
    head = f"static int64 time{program.seed}(int64 round, int64 way) {{"
    ways = range(len(program.ways))
    calls = [f"report({program.seed}, {way}, time{program.seed});" for way in ways]
    return program.function() + "\n".join([head, *blocks.indented(lines), "}", *calls, ""])


def source_of(programs):
    return (
        "import oblea.train.*;\n" + TIMER + PAIR + arguments.SOURCE + "".join(map(timer, programs))
    )


def measure(runner, programs):
    """By seed, a timing for each way."""
    done = runner.run_source(source_of(programs), runner.flags)
    if done.returncode:
        raise SystemExit(done.stderr)
    timings = {}
    for seed, _, first, best in map(str.split, done.stdout.splitlines()):
        timings.setdefault(int(seed), []).append(Timing(int(first) / 1e3, int(best) / 1e3))
    return timings


def complaints(program, timings):
    """The margins cover noise, and the fixed cost of calling a plan."""
    lines = program.function().count("\n")
    plain, *others = timings
    for way, timing in zip(program.ways[1:], others, strict=True):
        if timing.best > 1.5 * plain.best + 2:
            yield f"{way} takes {timing.best:.1f} us, and the plain call {plain.best:.1f}"
        if timing.first > 50_000 + 20_000 * lines:
            yield f"{way} takes {timing.first / 1e3:.0f} ms to compile {lines} lines"


def report(runner, seeds, family, folder):
    """Writes each such program into the folder, and gives their count."""
    ratios, found = [], 0
    for start in range(0, len(seeds), family.batch):
        programs = [family.make(seed) for seed in seeds[start : start + family.batch]]
        timings = measure(runner, programs)
        for program in programs:
            plain, jit = timings[program.seed][:2]
            ratios.append(plain.best / jit.best)
            # Most complaints about a single timing are noise.
            if not any(complaints(program, timings[program.seed])):
                continue
            if said := list(complaints(program, measure(runner, [program])[program.seed])):
                found += 1
                folder.mkdir(parents=True, exist_ok=True)
                path = folder / f"{program.seed}.oblea"
                path.write_text(source_of([program]), encoding="utf-8")
                print(f"{path}: {'; '.join(said)}", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"{found} of {len(seeds)} are slow; Jit is {mean:.2f}x as fast as the plain call")
    return found
