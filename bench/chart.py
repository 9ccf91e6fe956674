"""A run's speed-ups as an SVG chart of bars, which start at 1x on a logarithmic axis."""

import math
import textwrap
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from bench.machine import Setup
from bench.report import Results, versus_fastest

WIDTH = 760
MARGIN = 20
ROW = 24
BAR = 16
TOP = 72
# The bars have the space between these. The longest one's figure goes to the right of it.
LEFT, RIGHT = 170, 610
CAPTION_LINE = 17
CAPTION_CHARACTERS = 110

# The chart brings its own ground, because a page's theme need not be the one that the browser
# reports to an image.
STYLE = """
text { font: 13px -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 }
.figure { font-weight: 600 }
.muted { font-size: 12px; fill: #59636e }
.ground { fill: #ffffff; stroke: #d1d9e0 }
.grid { stroke: #e6eaef }
.level { stroke: #1f2328; stroke-dasharray: 4 3 }
.ahead { fill: #2f81f7 }
.behind { fill: #d9822b }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .muted { fill: #9198a1 }
  .ground { fill: #0d1117; stroke: #3d444d }
  .grid { stroke: #262c36 }
  .level { stroke: #f0f6fc }
}
"""


def add(parent: Element, tag: str, kind: str, text: str | None = None, **place: float) -> Element:
    attributes = {name: f"{round(value, 1):g}" for name, value in place.items()}
    child = ElementTree.SubElement(parent, tag, {"class": kind, **attributes})
    child.text = text
    return child


def label(svg: Element, kind: str, text: str, x: float, y: float, anchor: str = "start") -> None:
    add(svg, "text", kind, text, x=x, y=y).set("text-anchor", anchor)


def ticks(smallest: float, largest: float) -> range:
    """The exponents of the powers of two that reach both ratios, and 1x."""
    return range(min(0, math.floor(math.log2(smallest))), max(1, math.ceil(math.log2(largest))) + 1)


def caption(setup: Setup) -> list[str]:
    versions = dict(setup)
    hardware = [versions.pop(name) for name in ("processor", "vectors") if name in versions]
    if threads := versions.pop("threads", None):
        hardware.append("1 thread" if threads == "1" else f"{threads} threads")
    lines = ", ".join(hardware), ", ".join(f"{name} {value}" for name, value in versions.items())
    return [part for line in lines for part in textwrap.wrap(line, CAPTION_CHARACTERS)]


def draw(setup: Setup, results: Results) -> str:
    bars = [(name, *best) for name, row in results.items() if (best := versus_fastest(row))]
    if not bars:
        raise ValueError("the run has no peers to compare Oblea with")
    bars.sort(key=lambda bar: -bar[2])
    marks = ticks(bars[-1][2], bars[0][2])
    unit = (RIGHT - LEFT) / (len(marks) - 1)
    level = LEFT - marks[0] * unit
    bottom = TOP + ROW * len(bars)
    lines = caption(setup)
    height = bottom + 2 * MARGIN + CAPTION_LINE * len(lines)

    size = {"width": str(WIDTH), "height": str(height), "viewBox": f"0 0 {WIDTH} {height}"}
    svg = Element("svg", size, xmlns="http://www.w3.org/2000/svg", role="img")
    title = "Oblea's speed-up over the fastest peer"
    ElementTree.SubElement(svg, "title").text = title
    ElementTree.SubElement(svg, "style").text = STYLE
    add(svg, "rect", "ground", x=0.5, y=0.5, width=WIDTH - 1, height=height - 1, rx=6)
    label(svg, "title", title, MARGIN, 32)
    label(svg, "muted", "Fastest peer", WIDTH - MARGIN, TOP - 10, "end")
    for mark in marks:
        x = level + mark * unit
        add(svg, "line", "grid", x1=x, y1=TOP - 4, x2=x, y2=bottom + 4)
        label(svg, "muted", f"{2**mark:g}x", x, TOP - 10, "middle")
    for index, (name, peer, ratio) in enumerate(bars):
        middle = TOP + ROW * (index + 0.5)
        baseline = middle + 4.5
        kind = "ahead" if round(ratio, 2) >= 1 else "behind"
        label(svg, "name", name, LEFT - 10, baseline, "end")
        start, end = sorted([level, level + math.log2(ratio) * unit])
        add(svg, "rect", kind, x=start, y=middle - BAR / 2, width=end - start, height=BAR, rx=2)
        label(svg, "figure", f"{ratio:.2f}x", end + 6, baseline)
        label(svg, "muted", peer, WIDTH - MARGIN, baseline, "end")
    add(svg, "line", "level", x1=level, y1=TOP - 4, x2=level, y2=bottom + 4)
    for index, line in enumerate(lines, 1):
        label(svg, "muted", line, MARGIN, bottom + MARGIN + CAPTION_LINE * index)
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, "unicode")
