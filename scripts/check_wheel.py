"""Builds a wheel of the last commit, and tries it in clean environments outside the checkout."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```$)?", re.M | re.S)
PROGRAM = "System.stdout.println(Fuse((Tensor<float32> t) -> t * t)(Tensor.of([2.0f, 3.0f])));"
# What NumPy needs too.
SYSTEM_LIBRARY = re.compile(r"linux-vdso|ld-linux|lib(c|m|dl|pthread|rt|gcc_s|stdc\+\+)\.so")


def run(*command: str | Path, cwd: Path) -> str:
    """With none of the variables that could lead back to the checkout."""
    hidden = ("PYTHONPATH", "LD_LIBRARY_PATH", "OBLEA")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    print("+", *command, file=sys.stderr, flush=True)
    result = subprocess.run(command, cwd=cwd, env=environment, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}that ended with exit code {result.returncode}")
    return result.stdout


def install(venv: Path, *arguments: str | Path) -> None:
    run(sys.executable, "-m", "venv", venv, cwd=venv.parent)
    run(venv / "bin" / "pip", "install", "-q", *arguments, cwd=venv.parent)


def expect(got: str, wanted: str) -> None:
    if got != wanted:
        sys.exit(f"that printed\n{got}instead of\n{wanted}")


def check(venv: Path) -> None:
    folder = venv.parent
    pages = [ROOT / "README.md", ROOT / "docs" / "python.md"]
    example = EXAMPLE.search("".join(page.read_text(encoding="utf-8") for page in pages))
    assert example
    (folder / "example.py").write_text(example[1], encoding="utf-8")
    printed = run(venv / "bin" / "python", "example.py", cwd=folder)
    expect(printed, example[2] or printed)

    (folder / "main.oblea").write_text(PROGRAM)
    expect(run(venv / "bin" / "oblea", "run", "main.oblea", cwd=folder), "[4, 9]\n")

    for binary in [venv / "bin" / "oblea", *venv.glob("lib/*/site-packages/oblea/*.so*")]:
        for line in run("ldd", binary, cwd=folder).splitlines():
            if not SYSTEM_LIBRARY.search(line) and str(venv) not in line:
                sys.exit(f"{binary.name} needs {line.strip()}")


def main() -> None:
    argparse.ArgumentParser(prog="./dev wheel", description=__doc__).parse_args()
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    with tempfile.TemporaryDirectory(prefix="oblea-wheel-") as name:
        scratch = Path(name).resolve()
        # pip keeps the wheel that it builds from a named commit, so one build serves both checks.
        cache = scratch / "cache"
        install(scratch / "from-git", "--cache-dir", cache, f"git+{ROOT.as_uri()}@{commit}")
        (built,) = cache.rglob("oblea-*.whl")
        (ROOT / "build" / "dist").mkdir(parents=True, exist_ok=True)
        wheel = Path(shutil.copy(built, ROOT / "build" / "dist"))
        check(scratch / "from-git")
        install(scratch / "from-wheel", wheel)
        check(scratch / "from-wheel")
    print(f"{wheel} ({wheel.stat().st_size / 1e6:.0f} MB) passed")


if __name__ == "__main__":
    main()
