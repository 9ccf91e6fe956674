"""The package under test is the one on pytest's `pythonpath`, which is build/python."""

import os
import subprocess
import sys
from pathlib import Path

import oblea
import pytest

PACKAGES = Path(oblea.__file__).parents[1]


@pytest.fixture
def python(tmp_path):
    """`python(script)` runs it in a new interpreter, which must end cleanly, for its output."""

    def run(script, interpreter=sys.executable, stderr=""):
        if isinstance(script, str):
            (tmp_path / "script.py").write_text(script, encoding="utf-8")
            script = "script.py"
        result = subprocess.run(
            [interpreter, script],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(PACKAGES), "JAX_PLATFORMS": "cpu"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert stderr is None or result.stderr == stderr
        return result.stdout

    return run
