"""Runs every program in this folder against its comments; see test/expectations.py."""

from pathlib import Path

import pytest
from expectations import DIRECTIVE, check_program

HERE = Path(__file__).parent


def is_import(path):
    """A file without directives is there to be imported, if it lies under `lib` or in a package."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    if any(map(DIRECTIVE.search, lines)):
        return False
    in_package = any(line.startswith("package ") for line in lines)
    return in_package or "lib" in path.relative_to(HERE).parts


PROGRAMS = [path for path in sorted(HERE.rglob("*.oblea")) if not is_import(path)]


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: str(path.relative_to(HERE)))
def test_program(oblea, path):
    check_program(oblea, path)
