"""`./dev differential plant`: shows that the generator catches bugs, by planting three.

Each is a one-line change to a copy of a source file, linked into a copy of `oblea` in a temporary
folder. The sources and the build stay as they are.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from differential.campaign import failures, tensor_programs
from differential.runner import Runner
from differential.shrinker import shrink, standalone

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
SEEDS = range(2000)


@dataclass(frozen=True)
class Bug:
    name: str
    what: str
    file: str
    old: str
    new: str


BUGS = [
    Bug(
        "tail",
        "a reduction ignores the mask of its last vector, so the lanes past the end take part",
        "passes/loops/Accumulator.cpp",
        "  if (mask)\n    values = code.select(",
        "  if (false)\n    values = code.select(",
    ),
    Bug(
        "derivative",
        "the derivative of log1p(x) is 1 / x",
        "passes/rules/Elementwise.cpp",
        "g.over(one + x)",
        "g.over(x)",
    ),
    Bug(
        "arena",
        "a buffer that a step reads for the last time can overlap one that the step writes",
        "passes/plan/Arena.cpp",
        "next->first <= lifetime.last",
        "next->first < lifetime.last",
    ),
]


def planted(bug, folder):
    """Builds the binary with the build's own commands."""
    path = ROOT / bug.file
    source, code, binary = folder / path.name, folder / "planted.o", folder / bug.name
    source.write_text(path.read_text(encoding="utf-8").replace(bug.old, bug.new), encoding="utf-8")
    commands = json.loads((BUILD / "compile_commands.json").read_text(encoding="utf-8"))
    words = shlex.split(next(each["command"] for each in commands if each["file"] == str(path)))
    compiler = words[: words.index("-o")]
    subprocess.run([*compiler, "-w", "-o", code, "-c", source], cwd=BUILD, check=True)
    link = subprocess.check_output(
        ["ninja", "-t", "commands", "-s", "bin/oblea"], cwd=BUILD, text=True
    )
    words = [word for word in shlex.split(link) if word not in (":", "&&")]
    words = [word for word in words if "--dependency-file" not in word and word != "-Xlinker"]
    words[words.index("-o") + 1] = binary
    # The first definition of a symbol wins.
    subprocess.run(
        [words[0], code, *words[1:], "-Wl,--allow-multiple-definition"], cwd=BUILD, check=True
    )
    return binary


def catches(bug, binary):
    # The plan validator would find an overlap before any number is wrong.
    environment = {"OBLEA_VERIFY": "0", "OBLEA_CACHE_DIR": str(binary.parent / "cache")}
    runner = Runner(binary, environment=environment)
    for _, found in failures(runner, SEEDS, tensor_programs(batch=25)):
        if found:
            program, failure = found[0]
            print(f"{bug.name}: caught by seed {program.seed}, which shrinks to\n")
            print(standalone(*shrink(runner, program, failure)), flush=True)
            return True
    print(f"{bug.name}: MISSED by {len(SEEDS)} programs")
    return False


def main(names):
    chosen = [bug for bug in BUGS if bug.name in names or not names]
    if len(chosen) < len(set(names)):
        sys.exit(f"the bugs are {', '.join(bug.name for bug in BUGS)}")
    missed = 0
    for bug in chosen:
        print(f"{bug.name}: {bug.what}", flush=True)
        with tempfile.TemporaryDirectory(prefix="oblea-planted-") as folder:
            missed += not catches(bug, planted(bug, Path(folder)))
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
