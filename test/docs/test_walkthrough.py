"""Holds docs/walkthrough.md to the tools' output, and to the files that it names."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "walkthrough.md").read_text(encoding="utf-8")
SOURCE = re.search(r"^```java\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1]
# A command, and the lines up to the next one or the end of the block.
EXCERPTS = dict(re.findall(r"^\$ oblea (.*)\n((?:[^$`].*\n)+)", PAGE, re.MULTILINE))
# These build another op out of an existing one, so they are no part of adding it.
BUILT_ON = {
    "argsort": [ROOT / "passes" / "dag" / "Scatters.cpp"],
}
PATH = re.compile(r"`(?!build/)(\w[\w-]*/[\w./-]*)`")


def first_missing(excerpt, output):
    """The excerpt's lines must be whole lines of the output, in order, with `...` for any text."""
    remaining = (" ".join(line.split()) for line in output.splitlines())
    for line in excerpt.splitlines():
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        if not any(re.fullmatch(pattern, each) for each in remaining):
            return line
    return None


def test_a_changed_or_misplaced_line_is_missed():
    assert first_missing("a ...\nc", "a 1\nb\n\tc") is None
    assert first_missing("a", "a 1") == "a"
    assert first_missing("c\nb", "b\nc") == "b"


@pytest.mark.parametrize("command", EXCERPTS)
def test_excerpt_is_in_the_output(oblea, tmp_path, command):
    (tmp_path / "main.oblea").write_text(SOURCE, encoding="utf-8")
    result = oblea(*shlex.split(command), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert first_missing(EXCERPTS[command], result.stdout) is None, result.stdout


def test_every_stage_is_shown(oblea):
    listed = re.search(r"Print (.*) as that stage", oblea("check", "--help").stdout)[1]
    assert re.findall(r"--emit=(\w+)", " ".join(EXCERPTS)) == re.split(", | or ", listed)


def test_named_files_exist():
    paths = PATH.findall(PAGE)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize(
    ("name", "pattern", "most"),
    [
        ("tan", r"\b[Tt]an\b", 5),
        ("stride", r"StrideOp|tensor\.stride\b", 5),
        ("argsort", r'ArgsortOp|"(prim\.)?argsort"', 5),
    ],
)
def test_a_table_has_all_the_files_that_know_its_op(name, pattern, most):
    table = PAGE.partition(f"| What `{name}` has there |")[2].partition("\n\n")[0]
    folders = ("frontend", "jit", "mlir-dialects", "passes", "runtime", "stdlib", "tools")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    files = [path for path in files if path not in BUILT_ON.get(name, [])]
    knowing = [path for path in files if re.search(pattern.encode(), path.read_bytes())]
    assert sorted(PATH.findall(table)) == sorted(str(path.relative_to(ROOT)) for path in knowing)
    assert len(knowing) <= most
