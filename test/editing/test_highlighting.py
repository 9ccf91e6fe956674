"""The TextMate grammar."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXTENSION = ROOT / "editors" / "vscode"
PATTERNS = json.loads((EXTENSION / "oblea.tmLanguage.json").read_text())["patterns"]


def scope_at(text, start=0):
    """Of the patterns that match at one place, the first counts."""
    for pattern in PATTERNS:
        if found := re.compile(pattern.get("match") or pattern["begin"]).match(text, start):
            return pattern["name"].split(".")[0], found[0]
    return None


def test_every_keyword_of_the_grammar_has_a_colour():
    grammar = re.sub(r"(?m)^//.*", "", (ROOT / "grammar" / "Oblea.g4").read_text())
    words = set(re.findall(r"'([a-z]\w+)'", grammar))
    assert len(words) > 30
    assert [word for word in words if not scope_at(word)] == []


@pytest.mark.parametrize("number", ["1", "1_000L", "0xFF", "0b10", "1.5e-3f", ".5", "2."])
def test_a_number_is_one_piece(number):
    assert scope_at(number + ";") == ("constant", number)


def test_a_product_is_no_annotation():
    assert scope_at("@Fuse static") == ("storage", "@Fuse")
    assert scope_at("a@W", 1) == ("keyword", "@")


def test_the_extension_has_the_files_that_it_names():
    manifest = (EXTENSION / "package.json").read_text()
    names = re.findall(r'"\./(.+?)"', manifest)
    assert len(names) == 3
    assert all((EXTENSION / name).is_file() for name in names)
