"""Runs `oblea` and reads what the process used."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

# The time only turns a hang into a failure.
CPU_SECONDS = 120


@dataclass(frozen=True)
class Run:
    code: int
    stdout: str
    stderr: str
    cpu_seconds: float
    peak_mib: float


def measure(oblea, files, *flags):
    """Runs the first of `files`, a mapping of names to text or bytes, in a folder with the rest."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, content in files.items():
            (folder / file).write_bytes(content if isinstance(content, bytes) else content.encode())
        # A process started from here inherits this one's peak, so `time` starts it instead.
        command = ["time", "-q", "-o", "usage", "-f", "%U %S %M", "prlimit", f"--cpu={CPU_SECONDS}"]
        process = subprocess.run(
            [*command, oblea, "run", *flags, next(iter(files))],
            cwd=folder,
            env=os.environ | {"OBLEA_CACHE_SIZE": "0", "OBLEA_VERIFY": "0", "OBLEA_GUARD": "0"},
            capture_output=True,
            text=True,
            errors="replace",
        )
        user, system, peak = map(float, (folder / "usage").read_text().split())
    return Run(process.returncode, process.stdout, process.stderr, user + system, peak / 1024)
