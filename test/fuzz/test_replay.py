"""Replays the inputs that once broke a fuzz target, and one sound input of each format."""

import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
TARGETS = sorted(path.stem.lower() for path in (HERE / "targets").glob("*.cpp"))


@pytest.mark.parametrize("target", TARGETS)
def test_inputs_keep_the_properties(oblea_path, target):
    inputs = sorted((HERE / "inputs" / target).iterdir())
    done = subprocess.run(
        [oblea_path.with_name(f"oblea-fuzz-{target}"), *inputs],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Running: ") == len(inputs) > 0
