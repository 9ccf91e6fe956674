"""Holds the README and docs/ to the code.

Every `java` block is a whole program. A `text` block directly after it is what it prints, standard
output first; without one the program only has to compile.
"""

import re
from pathlib import Path

import pytest
from expectations import assert_output

from scripts import reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAM = re.compile(r"^```java\n(.*?)^```\n(?:\s*^```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)


def programs():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for match in PROGRAM.finditer(text):
            line = text.count("\n", 0, match.start()) + 1
            yield pytest.param(match[1], match[2], id=f"{page.name}:{line}")


@pytest.mark.parametrize(("source", "output"), list(programs()))
def test_code_block(oblea, tmp_path, source, output):
    (tmp_path / "main.oblea").write_text(source, encoding="utf-8")
    result = oblea("check" if output is None else "run", "main.oblea", cwd=tmp_path)
    assert result.returncode in ((1, 2) if "error[" in (output or "") else (0,)), result.stderr
    if output is not None:
        assert_output(output.splitlines(), result.stdout + result.stderr)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_code):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_readme_lists_every_page():
    readme = prose(PAGES[0])
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("name", reference.PAGES)
def test_generated_page_is_current(name):
    written = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert written == reference.PAGES[name](), "run ./dev docs"
