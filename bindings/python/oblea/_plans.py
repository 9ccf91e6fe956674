"""What `explain` gives, and its drawing."""

import json
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

# In pixels, for a font of 12 whose letters are all as wide.
LETTER, LINE, PADDING, GAP = 7.3, 16, 8, 24
COLUMNS = 48
COLOURS = {"matmul": "#fde3c0", "loop": "#e5dcf5", "kernel": "#d6e9f8"}


class Explanation:
    """The plan of one call. It prints as `oblea explain` does, and a notebook draws it."""

    __module__ = "oblea"

    def __init__(self, text: str, report: str, variable: str) -> None:
        self._variable = variable
        self._text = text
        self.report: dict[str, Any] = json.loads(report)["plans"][-1]

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_svg_(self) -> str:
        return self.svg()

    def svg(self) -> str:
        """A box for each step, below those that it waits for."""
        return draw(self.report)


@dataclass
class Box:
    lines: list[str]
    colour: str
    x: float = 0
    y: float = 0

    @property
    def width(self) -> float:
        return max(map(len, self.lines)) * LETTER + 2 * PADDING

    @property
    def height(self) -> float:
        return len(self.lines) * LINE + PADDING


def lines_of(number: str, step: dict[str, Any], indent: str = "") -> list[str]:
    lines = [f"{indent}#{number} {step['pattern']} {step['extents'] or ''}".rstrip()]
    details = [step["operations"], *(f"{at['line']}: {at['text']}" for at in step["lines"][:2])]
    for detail in details:
        lines += textwrap.wrap(
            detail, COLUMNS, initial_indent=indent, subsequent_indent=f"{indent}  ", max_lines=2
        )
    for inner, part in enumerate(step["body"]):
        lines += lines_of(f"{number}.{inner}", part, f"{indent}    ")
    return lines


def arrange(boxes: list[Box], schedule: list[dict[str, Any]]) -> tuple[float, float]:
    """One centred row for each wavefront. Gives the size of it all."""
    rows = defaultdict[int, list[Box]](list)
    for box, timing in zip(boxes, schedule, strict=True):
        rows[timing["wavefront"]].append(box)
    widths = {front: sum(box.width + GAP for box in row) for front, row in rows.items()}
    width, y = max(widths.values(), default=0), float(LINE + GAP)
    for front in sorted(rows):
        x = (width - widths[front] + GAP) / 2
        for box in rows[front]:
            box.x, box.y = x, y
            x += box.width + GAP
        y += max(box.height for box in rows[front]) + GAP
    return width, y


def draw(report: dict[str, Any]) -> str:
    plan = report["plan"]
    boxes = [
        Box(lines_of(str(number), step), COLOURS.get(next(iter(work["work"])), "#eeeeee"))
        for number, (step, work) in enumerate(zip(report["steps"], plan["steps"], strict=True))
    ]
    width, height = arrange(boxes, plan["schedule"])
    title = f"{report['function']} of {', '.join(report['inputs']) or 'no tensors'}"
    width = max(width, len(title) * LETTER + 2 * PADDING)
    picture = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
    picture.attrib |= {"width": f"{width:.0f}", "height": f"{height:.0f}"}
    picture.attrib |= {"viewBox": f"0 0 {width:.0f} {height:.0f}"}
    picture.set("style", "font: 12px monospace; white-space: pre")

    def add(tag: str, text: str = "", **attributes: object) -> None:
        written = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        element = ElementTree.SubElement(picture, tag, written)
        # XML cannot hold a control character, and drawing collapses plain blanks.
        element.text = "".join(c if c.isprintable() and c != " " else "\xa0" for c in text)

    add("rect", width="100%", height="100%", fill="white")
    add("text", title, x=PADDING, y=LINE, font_weight="bold")
    for box, timing in zip(boxes, plan["schedule"], strict=True):
        for before in (boxes[number] for number in timing["after"]):
            x, y = before.x + before.width / 2, before.y + before.height
            add("line", x1=x, y1=y, x2=box.x + box.width / 2, y2=box.y, stroke="#777777")
    for box in boxes:
        size = {"width": box.width, "height": box.height}
        add("rect", "", x=box.x, y=box.y, rx=6, fill=box.colour, stroke="#777777", **size)
        for row, line in enumerate(box.lines, 1):
            weight = "bold" if row == 1 else "normal"
            add("text", line, x=box.x + PADDING, y=box.y + row * LINE, font_weight=weight)
    return ElementTree.tostring(picture, encoding="unicode")
