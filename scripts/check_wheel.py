"""Builds a wheel of the last commit, and tries it in clean environments outside the checkout."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```$)?", re.M | re.S)
PROGRAM = "System.stdout.println(Fuse((Tensor<float32> t) -> t * t)(Tensor.of([2.0f, 3.0f])));"
# What NumPy needs too.
SYSTEM_LIBRARY = re.compile(r"linux-vdso|ld-linux|lib(c|m|dl|pthread|rt|gcc_s|stdc\+\+)\.so")
# That of Ubuntu 22.04.
NEWEST_GLIBC = 35
TEST_PACKAGES = ["ipykernel", "jax", "matplotlib", "nbclient", "pytest-lsp", "safetensors"]
TESTS = ["test/editing", "test/export"]
TESTS += [f"test/python/test_{name}.py" for name in ("jax", "notebook", "torch")]


def run(*command: str | Path, cwd: Path) -> str:
    """With none of the variables that could lead back to the checkout."""
    hidden = ("PYTHONPATH", "LD_LIBRARY_PATH", "OBLEA")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    print("+", *command, file=sys.stderr, flush=True)
    result = subprocess.run(command, cwd=cwd, env=environment, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}that ended with exit code {result.returncode}")
    return result.stdout


def install(venv: Path, *arguments: str | Path, python: str = sys.executable) -> None:
    run(python, "-m", "venv", venv, cwd=venv.parent)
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


def relabel(built: Path, tools: Path) -> Path:
    """Gives the wheel the oldest manylinux tag that auditwheel confirms."""
    install(tools, "abi3audit", "auditwheel", "patchelf")
    os.environ["PATH"] += f"{os.pathsep}{tools / 'bin'}"
    folder = tools / "repaired"
    run("auditwheel", "repair", "--wheel-dir", folder, built, cwd=tools)
    (wheel,) = folder.iterdir()
    run("abi3audit", "--strict", wheel, cwd=tools)
    tag = re.search(r"-abi3-manylinux_2_(\d+)_", wheel.name)
    if not tag or int(tag[1]) > NEWEST_GLIBC:
        sys.exit(f"{wheel.name} is no stable-ABI wheel for glibc 2.{NEWEST_GLIBC} or older")
    with zipfile.ZipFile(wheel) as archive:
        if not any(name.endswith("/licenses/libllvm22.txt") for name in archive.namelist()):
            sys.exit(f"{wheel.name} lacks the notices of the libraries in it")
    (ROOT / "build" / "dist").mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(wheel, ROOT / "build" / "dist"))


def run_tests(venv: Path, with_torch: bool) -> None:
    """Those of the editor, export, the notebook and the other libraries, in a copy of the files."""
    copy = venv.parent / "copy"
    for name in ("test", "examples", "docs", "editors", "grammar"):
        shutil.copytree(ROOT / name, copy / name)
    # Only the named packages are pinned: PyTorch needs an older mpmath than the other tests do.
    lists = [(ROOT / folder / "requirements.txt").read_text() for folder in ("test", "bench")]
    pins = {pin.partition("==")[0]: pin for text in lists for pin in text.split()}
    packages = [pins[name] for name in [*TEST_PACKAGES, *["torch"] * with_torch]]
    run(venv / "bin" / "pip", "install", "-q", *packages, cwd=copy)
    pytest = [f"{venv}/bin/pytest", "-q", "--asyncio-mode=auto", "-o", "pythonpath=test"]
    print(run("env", f"OBLEA={venv / 'bin' / 'oblea'}", *pytest, *TESTS, cwd=copy))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev wheel", description=__doc__)
    parser.add_argument("--no-torch", action="store_true", help="spare installing PyTorch")
    parser.add_argument(
        "--python", action="append", default=[], metavar="PATH", help="try this interpreter too"
    )
    options = parser.parse_args()
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    with tempfile.TemporaryDirectory(prefix="oblea-wheel-") as name:
        scratch = Path(name).resolve()
        # pip keeps the wheel that it builds from a named commit, so one build serves all checks.
        cache = scratch / "cache"
        install(scratch / "from-git", "--cache-dir", cache, f"git+{ROOT.as_uri()}@{commit}")
        (built,) = cache.rglob("oblea-*.whl")
        wheel = relabel(built, scratch / "tools")
        check(scratch / "from-git")
        for number, python in enumerate([sys.executable, *options.python]):
            install(scratch / f"from-wheel-{number}", wheel, python=python)
            check(scratch / f"from-wheel-{number}")
        run_tests(scratch / "from-wheel-0", not options.no_torch)
    print(f"{wheel} ({wheel.stat().st_size / 1e6:.0f} MB) passed")


if __name__ == "__main__":
    main()
