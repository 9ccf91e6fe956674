"""Everything that touches the GPU runs in a process of its own, so a fault costs one result."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from subprocess import PIPE

ROOT = Path(__file__).resolve().parents[2]
# Far above any step's running time; it only turns a hang into a failure.
HANG_SECONDS = 600
STARTED = time.monotonic()


class Failure(Exception):
    """A process that did not finish well, with what it had printed by then."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def progress(message: str) -> None:
    print(f"{time.monotonic() - STARTED:4.0f} s: {message}", file=sys.stderr, flush=True)


@contextmanager
def empty_caches() -> Iterator[dict[str, str]]:
    """Gives the environment."""
    with tempfile.TemporaryDirectory(prefix="oblea-gpu-", ignore_cleanup_errors=True) as scratch:
        caches = "CUDA_CACHE_PATH", "OBLEA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
        environment = os.environ | {name: f"{scratch}/{name}" for name in caches}
        environment.pop("OBLEA_VERIFY", None)
        yield environment


def in_two_parts(command: list[str], last_line: str) -> Generator[str, None, None]:
    """Yields what the command prints up to that line; then ends its input, and yields the rest."""
    with (
        empty_caches() as environment,
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors,
        subprocess.Popen(
            command, cwd=ROOT, env=environment, stdin=PIPE, stdout=PIPE, stderr=errors, text=True
        ) as process,
    ):
        assert process.stdin and process.stdout
        hang = threading.Timer(2 * HANG_SECONDS, process.kill)
        hang.start()
        try:
            yield "".join(takewhile(lambda line: line.strip() != last_line, process.stdout))
            process.stdin.close()
            rest = process.stdout.read()
            if process.wait():
                errors.seek(0)
                raise Failure(f"exit code {process.returncode}\n{errors.read()[-2000:]}", rest)
            yield rest
        finally:
            hang.cancel()
            process.kill()


def output_of(command: list[str], **variables: str) -> str:
    """Runs the command with empty caches, and gives what it printed."""
    with empty_caches() as environment:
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
