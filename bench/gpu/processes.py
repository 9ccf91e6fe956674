"""Everything that touches the GPU runs in a process of its own, so a fault costs one result."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Far above any step's running time; it only turns a hang into a failure.
HANG_SECONDS = 600


class Failure(Exception):
    """A process that did not finish well, with what it had printed by then."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def output_of(command: list[str], **variables: str) -> str:
    """Runs the command with empty caches, and gives what it printed."""
    with tempfile.TemporaryDirectory(prefix="oblea-gpu-", ignore_cleanup_errors=True) as scratch:
        caches = "CUDA_CACHE_PATH", "OBLEA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
        environment = os.environ | {name: f"{scratch}/{name}" for name in caches}
        environment.pop("OBLEA_VERIFY", None)
        try:
            process = subprocess.run(
                command,
                cwd=ROOT,
                env=environment | variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=HANG_SECONDS,
            )
        except subprocess.TimeoutExpired as hang:
            output = (hang.stdout or b"").decode(errors="replace")
            raise Failure(f"stopped after {HANG_SECONDS} seconds", output) from hang
        except OSError as error:
            raise Failure(str(error)) from error
    if process.returncode:
        message = f"exit code {process.returncode}\n{process.stderr[-2000:]}"
        raise Failure(message.strip(), process.stdout)
    return process.stdout
