"""Includes follow the table of folders in docs/architecture.md.

CMake cannot see to that, since every target has the repository's root on its include path.
"""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)

LLVM = ("llvm/", "llvm-c/", "mlir/", "mlir-c/")
DIALECT = (*LLVM, "mlir-dialects/", "runtime/")
COMPILER = (*DIALECT, "frontend/", "passes/", "jit/")
# Besides its own headers and those of other libraries.
MAY_USE = {
    "runtime/": (),
    "mlir-dialects/": (
        *LLVM,
        "runtime/object/DType.h",
        "runtime/plan/Names.h",
        "runtime/system/Error.h",
    ),
    "frontend/": (*DIALECT, "grammar/", "passes/dag/"),
    "passes/": DIALECT,
    "stdlib/": ("frontend/syntax/",),
    "jit/": (*COMPILER, "stdlib/"),
    "tools/": (*COMPILER, "stdlib/"),
    "bindings/c/": COMPILER,
    "bindings/python/": ("bindings/c/oblea.h",),
}
RULED = (*LLVM, *MAY_USE, "grammar/", "test/", "bench/", "../")


def forbidden(folder, text):
    allowed = (folder, *MAY_USE[folder])
    return [h for h in INCLUDE.findall(text) if h.startswith(RULED) and not h.startswith(allowed)]


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_folder_includes_only_what_it_may_use(folder):
    paths = [p for p in sorted((ROOT / folder).rglob("*")) if p.suffix in (".cpp", ".h", ".def")]
    assert paths
    assert not [
        f"{path.relative_to(ROOT)} includes {header}"
        for path in paths
        for header in forbidden(folder, path.read_text(encoding="utf-8"))
    ]


def test_the_passes_do_not_include_each_other_in_a_circle():
    uses = {}
    for path in (ROOT / "passes").glob("*/*"):
        folders = re.findall(r'#include "passes/(\w+)/', path.read_text(encoding="utf-8"))
        uses.setdefault(path.parent.name, set()).update(set(folders) - {path.parent.name})
    order = list(graphlib.TopologicalSorter(uses).static_order())
    assert order.index("dag") < order.index("fusion") < order.index("cpu")


@pytest.mark.parametrize(
    ("folder", "header"),
    [
        ("runtime/", "<llvm/ADT/StringRef.h>"),
        ("passes/", '"jit/engine/Engine.h"'),
        ("frontend/", '"../passes/Passes.h"'),
        ("bindings/python/", '"bindings/c/Api.h"'),
    ],
)
def test_an_include_against_the_arrows_is_found(folder, header):
    assert forbidden(folder, f"#include <vector>\n#include {header}\n") == [header[1:-1]]
