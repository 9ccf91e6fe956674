"""Writes docs/library.md from the comments in stdlib/, and docs/dialect.md from TableGen's."""

import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ANNOTATION = re.compile(r'@\w+(\("[^"]*"\))? ')

LIBRARY_INTRODUCTION = """\
# Library reference

`./dev docs` generates this page from the `///` comments in `stdlib/`.

The first classes are always in scope. After them come the packages [`oblea.data`](#obleadata),
[`oblea.nn`](#obleann), [`oblea.optim`](#obleaoptim) and [`oblea.train`](#obleatrain).

Outside the packages, `static` is not shown. A function of `Tensor` or `String` can also be called
as a method: `Tensor.sum(t)` is `t.sum()`. A parameter or type argument with `= value` may be left
out. The bounds `Element`, `Number`, `Float`, `Integer` and `Discrete` are listed in the
[language reference](language.md#generics).
"""

DIALECT_INTRODUCTION = """\
# The `oblea` dialect

`./dev docs` generates this page from the TableGen files in `mlir-dialects/`, which also give each
operation's operand types and traits.

"""


def declarations(text: str) -> Iterator[tuple[int, str, str]]:
    """Gives the depth, heading and `///` comment of each class (depth 0) and member (depth 1)."""
    depth = 0
    heading = ""
    comment: list[str] = []
    for token in re.findall(r'//.*|"(?:\\.|[^"\\])*"|[{};]|[^{};"/]+|/', text):
        if token.startswith("//"):
            if token.startswith("///"):
                comment.append(token[3:].strip())
        elif token in ("{", "}", ";"):
            if token != "}" and depth <= 1:
                yield depth, " ".join(heading.split()), " ".join(comment)
            depth += {"{": 1, "}": -1, ";": 0}[token]
            heading, comment = "", []
        else:
            heading += token


def member_row(heading: str, comment: str) -> str:
    signature = ANNOTATION.sub("", heading).replace("public ", "")
    if "@NotFusibleAlone" in heading:
        comment += " Cannot be the whole body of a `Fuse`."
    return f"| `{signature}` | " + comment.strip().replace("|", r"\|") + " |"


def class_sections(path: Path, level: str) -> Iterator[str]:
    """A class without a `///` comment is internal, and is left out."""
    documented = False
    opening: list[str] = []
    for depth, heading, comment in declarations(path.read_text(encoding="utf-8")):
        if depth == 0:
            declared = re.split(r"\b(?:class|interface) ", heading)
            documented = bool(comment) and len(declared) > 1
            if documented:
                title, parents = split_heading(declared[1].replace("$", "."))
                part = f": {path.stem.lower()}" if title == path.parent.name else ""
                yield from ["", f"{level} `{title}`{part}", "", comment + parents]
                opening = ["", "| Member | Notes |", "|---|---|"]
        elif documented and "private" not in heading.split():
            yield from [*opening, member_row(heading, comment)]
            opening = []


def split_heading(heading: str) -> tuple[str, str]:
    """Gives a class's name with its type parameters, and sentences that name its parents."""
    title, *rest = re.split(r" (extends|implements) (?![^<]*>)", heading)
    pairs = zip(rest[::2], rest[1::2], strict=True)
    return title, "".join(f" {verb.capitalize()} `{parents}`." for verb, parents in pairs)


def library_page() -> str:
    lines = [LIBRARY_INTRODUCTION.rstrip()]
    paths = sorted((ROOT / "stdlib" / "lang").rglob("*.oblea"))
    for path in sorted(paths, key=lambda path: path.parent.name != "Tensor"):
        lines += (line.replace("| `static ", "| `") for line in class_sections(path, "##"))
    for folder in sorted((ROOT / "stdlib").iterdir()):
        if folder.is_dir() and folder.name != "lang":
            package = f"oblea.{folder.name}"
            lines += ["", f"## `{package}`", "", f"These need `import {package}.*;`."]
            for path in sorted(folder.rglob("*.oblea")):
                lines += class_sections(path, "###")
    return "\n".join(lines) + "\n"


def dialect_page() -> str:
    """Keeps the summaries, descriptions and syntax, and drops the tables of C++ types."""
    text = (ROOT / "build" / "mlir-dialects" / "dialect.md").read_text(encoding="utf-8")
    text = text[text.index("\n", text.index("# 'oblea' Dialect")) :]
    for pattern, replacement in [
        (r"^#### (Attributes|Operands|Results|Parameters):\n.*?(?=^##|\Z)", ""),
        (r"^(Traits|Interfaces|Effects|Syntax):[^\n]*\n|^\[TOC\]\n", ""),
        (r" \((::)?oblea::[\w:]+\)", ""),
        (r"\n{3,}", "\n\n"),
    ]:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE | re.DOTALL)
    return DIALECT_INTRODUCTION + text.strip() + "\n"


PAGES = {"library.md": library_page, "dialect.md": dialect_page}

if __name__ == "__main__":
    for name, generate in PAGES.items():
        (ROOT / "docs" / name).write_text(generate(), encoding="utf-8")
