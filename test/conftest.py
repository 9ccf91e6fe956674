"""Fixtures for every test that runs the `oblea` binary."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# Far above any test's running time; it only turns a hang into a failure.
HANG_SECONDS = 120


pytest.register_assert_rewrite("expectations", "oracle.trials")


def pytest_configure(config):
    os.environ.setdefault("OBLEA_VERIFY", "1")
    os.environ.setdefault("OBLEA_GUARD", "end")
    # One cache for the whole session, whose workers inherit it, and never the user's.
    if not hasattr(config, "workerinput"):
        cache = tempfile.TemporaryDirectory(prefix="oblea-cache-", ignore_cleanup_errors=True)
        config.add_cleanup(cache.cleanup)
        os.environ["OBLEA_CACHE_DIR"] = cache.name
        os.environ.pop("OBLEA_CACHE_SIZE", None)


@pytest.fixture(scope="session")
def oblea_path():
    """The binary under test: $OBLEA, or else build/bin/oblea."""
    path = Path(os.environ.get("OBLEA", ROOT / "build" / "bin" / "oblea")).resolve()
    if not os.access(path, os.X_OK):
        pytest.exit(f"{path} is not built; run ./dev build", returncode=2)
    return path


@pytest.fixture(scope="session")
def oblea(oblea_path):
    """`oblea(*arguments, stdin="", cwd=None, env={})` gives the finished process."""

    def run(*arguments, stdin="", cwd=None, env=None):
        return subprocess.run(
            [oblea_path, *map(str, arguments)],
            input=stdin,
            cwd=cwd,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=HANG_SECONDS,
        )

    return run


@pytest.fixture
def run_source(oblea, tmp_path):
    """`run_source(text, *flags)` runs the text as main.oblea in a folder of its own."""

    def run(text, *flags, **options):
        (tmp_path / "main.oblea").write_text(text, encoding="utf-8")
        return oblea("run", *flags, "main.oblea", cwd=tmp_path, **options)

    return run
