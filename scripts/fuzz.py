"""Runs libFuzzer's targets one after another, each for some minutes of processor time."""

import argparse
import hashlib
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The longest input of each target.
TARGETS = {"idx": 1024, "npy": 1024, "csv": 1024, "safetensors": 2048, "uir": 4096, "source": 4096}
# These write files of every format, sound and damaged.
SEED_TESTS = [
    "test/data/test_array_files.py",
    "test/data/test_checkpoints.py",
    "test/data/test_csv.py",
    "test/uir/test_uir_results.py",
    "test/uir/test_uir_validation.py",
]
# The comments that seeds go without.
COMMENTS = {"source": rb"(?m)(^| )\s*//.*", "uir": rb"(?m)^# (RUN|CHECK).*\n"}


def target_of(path: Path, contents: bytes) -> str | None:
    suffix = path.suffix.removeprefix(".")
    if suffix in TARGETS or suffix == "oblea":
        return "source" if suffix == "oblea" else suffix
    if contents.startswith(b"\x93NUMPY"):
        return "npy"
    if contents[8:9] == b"{":
        return "safetensors"
    return "idx" if contents.startswith((b"\0\0", b"\x1f\x8b")) else None


def cases_of(contents: bytes) -> list[bytes]:
    """A test of diagnostics may hold many programs; see test/lit/diagnostics/Inputs/cases.py."""
    shared, *cases = re.split(rb"(?m)^(?://|#) -----$", contents)
    return [shared + case for case in cases] or [shared]


def seeds_under(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.stat().st_size < 1 << 20:
            contents = path.read_bytes()
            if path.suffix == ".md":
                for block in re.findall(rb"(?s)```java\n(.*?)```", contents):
                    yield "source", block
            elif target := target_of(path, contents):
                if target in COMMENTS:
                    for program in cases_of(contents):
                        yield target, re.sub(COMMENTS[target], b"", program)
                else:
                    yield target, contents


def plant(corpus: Path, folders: list[Path]) -> None:
    for folder in folders:
        for target, contents in seeds_under(folder):
            if len(contents) <= TARGETS[target]:
                (corpus / target).mkdir(parents=True, exist_ok=True)
                (corpus / target / hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def seed(corpus: Path) -> None:
    with tempfile.TemporaryDirectory() as written:
        tests = [sys.executable, "-m", "pytest", "-q", f"--basetemp={written}", *SEED_TESTS]
        subprocess.run(tests, cwd=ROOT, check=True)
        plant(corpus, [Path(written), ROOT / "test", ROOT / "examples", ROOT / "docs"])


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(build: Path, target: str, minutes: float) -> bool:
    folder = build / "fuzz"
    log = folder / f"{target}.log"
    command = [
        str(build / "bin" / f"oblea-fuzz-{target}"),
        f"-dict={ROOT}/test/fuzz/dictionaries/{target}.dict",
        f"-max_len={TARGETS[target]}",
        f"-artifact_prefix={folder}/{target}-",
        "-malloc_limit_mb=256",
        "-timeout=60",
        "-entropic_scale_per_exec_time=1",
        "-print_final_stats=1",
        str(folder / "corpus" / target),
    ]
    # The limits on nesting are set for the stack that `oblea` gives itself.
    resource.setrlimit(resource.RLIMIT_STACK, (256 << 20, resource.RLIM_INFINITY))
    os.environ["OBLEA_GUARD"] = "end"
    seconds = 0.0
    with log.open("wb") as output, subprocess.Popen(command, stderr=output, cwd=folder) as fuzzer:
        while fuzzer.poll() is None:
            seconds = processor_seconds(fuzzer.pid)
            if seconds >= 60 * minutes:
                fuzzer.send_signal(signal.SIGUSR1)
            time.sleep(0.5)
    text = log.read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or ["0"]
    edges = re.findall(r" cov: (\d+)", text) or ["0"]
    verdict = "nothing found" if fuzzer.returncode == 0 else f"FAILED, see {log}"
    print(
        f"{target}: {seconds / 60:.1f} minutes, {int(runs[-1]):,} runs, "
        f"{int(edges[-1]):,} edges, {verdict}",
        flush=True,
    )
    return fuzzer.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--minutes", type=float, default=10, help="for each target (default 10)")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}; choose from {', '.join(TARGETS)}")
    targets = arguments.targets or list(TARGETS)
    build = ROOT / "build" / "asan"
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    if subprocess.call(["ninja", "-C", str(build), jobs, *(f"oblea-fuzz-{t}" for t in targets)]):
        return 1
    if not (build / "fuzz" / "corpus").exists():
        seed(build / "fuzz" / "corpus")
    results = [fuzz(build, target, arguments.minutes) for target in targets]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
