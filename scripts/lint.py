"""Checks the C++ with clang-format and clang-tidy, the Python with ruff and mypy, and the layout
of the library and the examples with `oblea fmt`."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
# One empty file for each input on which clang-tidy has found nothing.
CLEAN = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "oblea" / "tidy"
INCLUDE = re.compile(rb'^#include "(.+?)"', re.MULTILINE)
RUFF = [sys.executable, "-m", "ruff"]


def sources(*patterns: str) -> list[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return sorted(name for name in names if (ROOT / name).is_file())


def passes(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT).returncode == 0


def fingerprint(source: Path, settings: str) -> str:
    """Covers the source and every header of ours that it reaches, generated ones too."""
    digest = hashlib.sha256(settings.encode())
    reached = [source]
    for path in reached:
        text = path.read_bytes()
        digest.update(hashlib.sha256(text).digest())
        for name in INCLUDE.findall(text):
            candidates = (folder / name.decode() for folder in (path.parent, ROOT, BUILD))
            reached += [
                header for header in candidates if header.exists() and header not in reached
            ]
    return digest.hexdigest()


def tidy(names: list[str], jobs: int) -> bool:
    database = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    settings = subprocess.check_output(["clang-tidy-22", "--version"], text=True)
    settings += (ROOT / ".clang-tidy").read_text()
    CLEAN.mkdir(parents=True, exist_ok=True)

    def is_clean(name: str) -> bool:
        source = ROOT / name
        if source not in commands:
            print(f"{name}: no CMake target compiles this file", flush=True)
            return False
        marker = CLEAN / fingerprint(source, settings + commands[source])
        if marker.exists():
            return True
        result = subprocess.run(
            ["clang-tidy-22", "--quiet", "-p", BUILD, source], capture_output=True, text=True
        )
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
            return False
        marker.touch()
        return True

    with ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(is_clean, names)))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="reformat first")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    cpp = sources("*.cpp", "*.h")
    fmt = [str(BUILD / "bin" / "oblea"), "fmt", *sources("stdlib/*.oblea", "examples/*.oblea")]
    if options.fix:
        passes(*fmt)
        passes("clang-format-22", "-i", *cpp)
        passes(*RUFF, "check", "--quiet", "--fix-only")
        passes(*RUFF, "format", "--quiet")
    results = {
        "clang-format": passes("clang-format-22", "--dry-run", "--Werror", *cpp),
        "oblea fmt": passes(*fmt, "--check"),
        "ruff check": passes(*RUFF, "check", "--quiet"),
        "ruff format": passes(*RUFF, "format", "--quiet", "--diff"),
        "mypy": passes(sys.executable, "-m", "mypy", *sources("*.py", "*.pyi", ":!test/")),
        "clang-tidy": tidy(sources("*.cpp"), options.jobs),
    }
    failed = [name for name, passed in results.items() if not passed]
    print(f"lint failed: {', '.join(failed)}" if failed else "lint passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
