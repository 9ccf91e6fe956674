"""Installs the build, and runs the C programs of another CMake project against it."""

import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SIMULATOR = HERE.parents[1] / "build" / "simulator"
CASES = re.findall(r"X\((\w+)\)", (HERE / "project" / "main.c").read_text())
FILES = {
    "app/main.oblea": "import Near; import a.Far; int32 sum() { return near() + far(); }",
    "app/Near.oblea": "int32 near() { return 1; }",
    "shelf/a/Far.oblea": "int32 far() { return 2; }",
}


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, oblea_path):
    """Moved after installing, since nothing in it may depend on its place."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", oblea_path.parents[1], "--prefix", folder / "first")
    return (folder / "first").rename(folder / "prefix")


@pytest.fixture(scope="module")
def programs(prefix):
    folder = prefix.parent / "build"
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_COMPILER=clang-22"]
    run("cmake", "-GNinja", "-S", HERE / "project", "-B", folder, *settings)
    run("cmake", "--build", folder)
    return folder


@pytest.mark.parametrize("case", CASES)
def test_case(programs, case, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    settings = {
        # glibc then fills all freed memory, so that reading it shows, and counts none as in use.
        "GLIBC_TUNABLES": "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0",
        "LD_LIBRARY_PATH": str(SIMULATOR),
    }
    assert run(programs / "cases", case, cwd=tmp_path, env=os.environ | settings) == ""


def test_example(programs):
    assert run(programs / "example" / "fit_line") == "y = 3.000 x + 2.000\n"


def test_installed_command(prefix, tmp_path):
    (tmp_path / "main.oblea").write_text("System.stdout.println(6 * 7);")
    assert run(prefix / "bin" / "oblea", "run", tmp_path / "main.oblea") == "42\n"


def test_exports_what_the_header_declares_and_needs_only_libc(prefix):
    [library] = prefix.rglob("liboblea.so")
    header = (prefix / "include" / "oblea.h").read_text()
    declared = re.findall(r"^OBLEA_API [^(]*?(\w+)\(", header, re.MULTILINE)
    exported = run("llvm-nm-22", "--dynamic", "--defined-only", "--just-symbol-name", library)
    assert sorted(exported.split()) == sorted(declared)
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", run("llvm-readelf-22", "--dynamic", library))
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libm"}


@pytest.mark.parametrize(
    "headers", [("dlpack/dlpack.h", "oblea.h"), ("oblea.h", "dlpack/dlpack.h")]
)
@pytest.mark.parametrize("language", ["c", "c++"])
def test_header_agrees_with_dlpack(prefix, language, headers):
    same = [(name, name) for name in ("data", "ndim", "dtype", "shape", "strides", "byte_offset")]
    same += [("device_type", "device.device_type"), ("device_id", "device.device_id")]
    lines = [f"#include <{header}>" for header in (*headers, "assert.h")]
    for ours, theirs in same:
        lines += [
            f'static_assert(offsetof(oblea_tensor,{ours}) == offsetof(DLTensor,{theirs}), "");'
        ]
    lines += ["int f(DLManagedTensor *t) { return oblea_tensor_from_legacy_dlpack(t, 0, 0); }"]
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-I", prefix / "include"]
    run("clang-22", *flags, "-x", language, "-", input="\n".join(lines) + "\n")
