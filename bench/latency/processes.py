"""The processes that are timed, and one run of one."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np

from bench.contenders import oblea_binary
from bench.latency import digits, with_numpy

ROOT = Path(__file__).resolve().parents[2]
COLD = "Oblea, empty cache"
WARM = "Oblea, warm cache"
UNROLLED = "Oblea, unrolled"
LONG = "Oblea, unrolled for ten epochs"
PEERS = {"NumPy": "with_numpy", "JAX": "with_jax", "PyTorch": "with_torch"}


@dataclass(frozen=True)
class Process:
    command: list[str]
    # How many test digits NumPy gets right in float64.
    expected: int
    # Of Oblea's compiled code. Without one, each run gets an empty one.
    cache: Path | None = None
    statements: int | None = None


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    right: int


def expected_count(data: Path) -> int:
    return with_numpy.train(str(data), np.float64)[1]


def looped(data: Path, scratch: Path, with_peers: bool) -> dict[str, Process]:
    expected = expected_count(data)
    command = [oblea_binary(), "run", str(ROOT / "examples" / "mnist.oblea")]
    command += ["--", "--data", str(data)]
    warm = Process(command, expected, scratch / "warm-cache")
    run(warm)
    processes = {COLD: Process(command, expected), WARM: warm}
    for name, module in PEERS.items() if with_peers else ():
        script = [sys.executable, "-m", f"bench.latency.{module}", str(data)]
        processes[name] = Process(script, expected)
    return processes


def unrolled(data: Path, epochs: int) -> Process:
    """Writing the program and its raw files is not timed; reading and hashing them is."""
    steps = epochs * digits.SIZES["train"] // 100
    writer = [sys.executable, str(ROOT / "examples" / "mnist_uir.py"), f"--steps={steps}"]
    program = subprocess.check_output([*writer, data, data / "unrolled"], text=True).rstrip("\n")
    statements = sum(line.startswith("%") for line in Path(program).read_text().splitlines())
    command = [oblea_binary(), "run", "--print-slot", "0", program]
    return Process(command, expected_count(data), statements=statements)


def prepare(given: digits.Digits, scratch: Path, with_peers: bool) -> dict[str, Process]:
    digits.write(given, scratch / "once")
    digits.write(given, scratch / "tenfold", epochs=10)
    return looped(scratch / "once", scratch, with_peers) | {
        UNROLLED: unrolled(scratch / "once", 1),
        LONG: unrolled(scratch / "tenfold", 10),
    }


def run(process: Process) -> Run:
    with tempfile.TemporaryDirectory(prefix="oblea-latency-") as scratch:
        environment = os.environ | {"OBLEA_CACHE_DIR": str(process.cache or scratch)}
        environment.pop("OBLEA_CACHE_SIZE", None)
        # A child of this process would start with our own peak as its peak. GNU time's is tiny.
        usage = Path(scratch, "usage")
        command = ["time", "-o", str(usage), "-f", "%M", *process.command]
        start = perf_counter()
        output = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
        seconds = perf_counter() - start
        # The count is the first number of the last line.
        right = re.findall(r"\d+", output.splitlines()[-1])[0]
        return Run(seconds, int(usage.read_text()) / 1024, int(right))
