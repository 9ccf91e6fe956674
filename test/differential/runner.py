"""Runs programs, many to a process, under several flags, and says what is wrong with each."""

import collections
import os
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from oracle.elements import BOOLEAN, ELEMENTS

from differential import arguments
from differential.balls import distance, is_float
from differential.program import PAIR

# The bounds are of first order, and Oblea may order a derivative's factors differently.
SLACK = 2
HANG_SECONDS = 600
SETTINGS = (("--threads=1",), ("--threads=2", "--tuning=never"), ("--threads=2", "--fusion=off"))
GPU_SETTINGS = (("--fusion=on",), ("--no-cuda-graph",), ("--fusion=off",))
LOCATED_ERROR = re.compile(r"^main\.oblea:\d+:\d+: error\[CAJETA_ERROR_(\w+)\]: (.*)", re.MULTILINE)

# All outputs go into one array of float64: the rank, the extents and the elements of each.
RECORDER = """\
import oblea.data.*;
import oblea.train.*;
class Record {
    static float64[] items = heap float64[SIZE];
    static int64 count = 0;
}
static void put(float64 x) { Record.items[Record.count++] = x; }
static void put(int64 x) { put((float64) (x >> 32)); put((float64) (x & 0xFFFFFFFFL)); }
"""
SHOW = """\
static void show(ELEMENT x) { put(0.0); put(WIDE); }
static void show(Tensor<ELEMENT> t) {
    put((float64) t.ndim());
    for (int64 extent : t.shape()) put((float64) extent);
    for (int64 i = 0, n = t.size(); i < n; i++) { ELEMENT x = t.flatGet(i); put(WIDE); }
}
"""
for _element in ELEMENTS:
    _wide = "(float64) x" if is_float(_element) else "(int64) x"
    _wide = "x ? 1L : 0L" if _element is BOOLEAN else _wide
    RECORDER += SHOW.replace("ELEMENT", _element.name).replace("WIDE", _wide)


@dataclass(frozen=True)
class Failure:
    """`kind`, such as "error", "bits" or "oracle", is what shrinking must keep."""

    kind: str
    flags: tuple
    message: str


def width(ball):
    return 1 if is_float(ball.element) else 2


def record_size(ball):
    return 1 + len(ball.shape) + width(ball) * ball.value.size


def elements_of(record, ball):
    values = record[1 + len(ball.shape) :]
    if width(ball) == 2:
        values = values[::2].astype(np.int64) << 32 | values[1::2].astype(np.int64)
    return values.reshape(ball.shape)


def first_place(flags):
    return tuple(np.argwhere(flags)[0].tolist())


@dataclass
class Runner:
    oblea: Path
    flags: tuple = ()
    settings: tuple = SETTINGS
    environment: dict = field(default_factory=dict)
    counts: collections.Counter = field(default_factory=collections.Counter)

    def check(self, programs):
        """The failures, by seed."""
        cases = [(each, [each.expected(r) for r in each.recipe.rounds]) for each in programs]
        with tempfile.TemporaryDirectory(prefix="oblea-differential-") as folder:
            return self.check_cases(cases, Path(folder))

    def check_cases(self, cases, folder):
        sizes = [
            len(program.ways) * sum(record_size(ball) for balls, _ in rounds for ball in balls)
            for program, rounds in cases
        ]
        source = RECORDER.replace("SIZE", str(sum(sizes))) + PAIR + arguments.SOURCE
        source += "".join(program.source + program.calls for program, _ in cases)
        source += 'assert Record.count == Record.items.count() : "the shapes are wrong";\n'
        source += 'Data.saveNpy("record.npy", Tensor.of(Record.items));\n'
        (folder / "main.oblea").write_text(source)
        records = {}
        for setting in self.settings:
            flags = (*self.flags, *setting)
            if complaint := self.run(flags, folder):
                if len(cases) == 1:
                    return {cases[0][0].seed: Failure("error", flags, complaint)}
                halves = cases[: len(cases) // 2], cases[len(cases) // 2 :]
                found = self.check_cases(halves[0], folder) | self.check_cases(halves[1], folder)
                return found or {
                    cases[0][0].seed: Failure("error", flags, "together: " + complaint)
                }
            records[flags] = np.split(np.load(folder / "record.npy"), np.cumsum(sizes))
        failures = {}
        for i, (program, rounds) in enumerate(cases):
            with np.errstate(all="ignore"):
                if failure := self.judge(program, rounds, {f: r[i] for f, r in records.items()}):
                    failures[program.seed] = failure
        return failures

    def process(self, flags, folder):
        command = [self.oblea, "run", *flags, "main.oblea"]
        try:
            return subprocess.run(
                command,
                cwd=folder,
                env=os.environ | self.environment,
                capture_output=True,
                errors="replace",
                timeout=HANG_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(command, -signal.SIGKILL, "", "it hangs")

    def run_source(self, source, flags):
        with tempfile.TemporaryDirectory(prefix="oblea-differential-") as folder:
            (Path(folder) / "main.oblea").write_text(source, encoding="utf-8")
            return self.process(flags, folder)

    def run(self, flags, folder):
        process = self.process(flags, folder)
        return process.returncode and f"exit code {process.returncode}: {process.stderr[:1000]}"

    def judge(self, program, rounds, records):
        start, failure = 0, None
        for round_, (balls, decided) in zip(program.recipe.rounds, rounds, strict=True):
            first = {}
            for way in program.ways:
                for name, ball in zip(program.outputs, balls, strict=True):
                    for flags, whole in records.items():
                        record = whole[start : start + record_size(ball)]
                        where = f"{name} in round {round_}, {way}"
                        if message := differences(first.setdefault(name, record), record, ball):
                            return Failure("bits", flags, f"{where}: {message}")
                    start += record_size(ball)
            for i, (name, ball) in enumerate(zip(program.outputs, balls, strict=True)):
                if decided and not failure and (message := errors(first[name], ball)):
                    where = f"{name} in round {round_}"
                    failure = Failure("oracle", next(iter(records)), f"{where}: {message}")
                if i < len(program.results) and ball.value.size:
                    self.counts[f"round {round_} results"] += 1
                    self.counts[f"round {round_} judged"] += decided * float(sharp(ball).mean())
        return failure


def sharp(ball):
    """Where the bound is narrow enough to show a wrong formula or a missing term."""
    share = 0.25 if is_float(ball.element) and ball.element.digits < 24 else 1e-3
    return (ball.error == 0) | (ball.error <= share * np.maximum(abs(ball.value), 0.01))


def differences(first, record, ball):
    if tuple(record[: 1 + len(ball.shape)]) != (len(ball.shape), *ball.shape):
        return f"the shape is not {list(ball.shape)}"
    if first.tobytes() == record.tobytes():
        return None
    a, b = elements_of(first, ball), elements_of(record, ball)
    unlike = (a.view(np.int64) != b.view(np.int64)) & ((a == a) | (b == b))
    if unlike.any():
        at = first_place(unlike)
        return f"{b[at]} at {list(at)}, where the first eager run has {a[at]}"
    return None


def errors(record, ball):
    got = elements_of(record, ball)
    wrong = ~(distance(got, ball.value) <= SLACK * ball.error) & ~ball.unknown
    if wrong.any():
        at = first_place(wrong)
        return f"{got[at]} at {list(at)}, but NumPy has {ball.value[at]} ± {ball.error[at]:.3g}"
    return None
