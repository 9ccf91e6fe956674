"""The grammar and the Python package cannot include the table of element types."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def find(pattern, file):
    return re.findall(pattern, (ROOT / file).read_text(encoding="utf-8"), re.MULTILINE)


TABLE = find(r'^OBLEA_DTYPE\(\w+, "(\w+)"', "runtime/object/DTypes.def")


def test_the_grammar_has_the_types_of_the_table():
    (rule,) = find(r": ('boolean' \|[^;]*);", "grammar/Oblea.g4")
    assert re.findall(r"\w+", rule) == TABLE


def test_python_has_the_types_of_the_table():
    parts = find(r"^ELEMENTS \|?= (.*)", "bindings/python/oblea/_values.py")
    assert set().union(*map(ast.literal_eval, parts)) == set(TABLE)
