"""How long the REPL takes to answer a line that needs no new kernel, early and late in a session.

Each session gets the same lines, most of which add a variable or a function. A line's latency runs
from writing it to reading its answer. Every probe is measured as the 5th line and as the 500th.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

EARLY, LATE = 5, 500

# After these four lines, the probes find their kernels compiled.
OPENING = [
    "var t = Tensor.linspace(0.0f, 1.0f, 1000); 0",
    "@Fuse float32 energy(Tensor<float32> x) { return (x * x).sum(); } 0",
    "energy(t) + (t + t).sum()",
    "var total = 0; 0",
]
PROBES = {
    "scalar expression": "total + 1",
    "new variable": "var fresh = total + 1; fresh",
    "new function": "int32 triple(int32 n) { return 3 * n; } triple(total)",
    "eager tensor operations": "(t + t).sum()",
    "fused call": "energy(t)",
}


def filler(number: int) -> str:
    return [
        f"var v{number} = {number}; v{number}",
        f"int32 f{number}(int32 n) {{ return n + {number}; }} f{number}(total)",
        f"var t{number} = t + t; energy(t{number})",
    ][number % 3]


def last_latency(oblea: Path, lines: list[str]) -> float:
    """The milliseconds that a new session takes over the last of these lines."""
    with subprocess.Popen(
        [oblea, "repl"],
        env=os.environ | {"OBLEA_CACHE_SIZE": "0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        bufsize=1,
    ) as session:
        assert session.stdin and session.stdout
        for line in lines:
            start = time.perf_counter()
            session.stdin.write(line + "\n")
            answer = session.stdout.readline()
            elapsed = time.perf_counter() - start
            if " : " not in answer or "error" in answer:
                raise SystemExit(f"the REPL answered {line!r} with {answer!r}")
    return 1000 * elapsed


def measure(oblea: Path, sessions: int) -> dict[str, dict[int, float]]:
    """For each probe and position, the median over as many sessions."""

    def median(probe: str, position: int) -> float:
        lines = [*OPENING, *map(filler, range(position - 1 - len(OPENING))), probe]
        return statistics.median(last_latency(oblea, lines) for _ in range(sessions))

    return {
        name: {position: median(probe, position) for position in (EARLY, LATE)}
        for name, probe in PROBES.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parents[1] / "build" / "bin" / "oblea"
    parser.add_argument("--oblea", type=Path, default=default, help="the binary to measure")
    parser.add_argument("--sessions", type=int, default=5, help="sessions for each median")
    parser.add_argument("--json", action="store_true", help="print milliseconds as JSON")
    options = parser.parse_args()
    if options.sessions < 1:
        parser.error("--sessions must be at least 1")
    results = measure(options.oblea, options.sessions)
    if options.json:
        print(json.dumps(results, indent=2))
        return
    print(f"{'median latency, ms':<26}{f'line {EARLY}':>10}{f'line {LATE}':>10}")
    for name, latency in results.items():
        print(f"{name:<26}{latency[EARLY]:>10.2f}{latency[LATE]:>10.2f}")


if __name__ == "__main__":
    main()
