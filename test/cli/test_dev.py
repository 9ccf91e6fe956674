"""What ./dev prints around a command, with stand-ins for the build tools and the compiler."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

IDLE_NINJA = """
echo 'ninja: Entering directory build'
echo '[0/2] Re-checking globbed directories...'
echo 'ninja: no work to do.'
"""


@pytest.fixture
def dev(tmp_path):
    tools = tmp_path / "build" / "bin"
    tools.mkdir(parents=True)
    (tmp_path / "build" / "build.ninja").touch()
    script = shutil.copy(Path(__file__).parents[2] / "dev", tmp_path)

    def run(*arguments, ninja=IDLE_NINJA, release="ID=debian", **others):
        (tmp_path / "os-release").write_text(release)
        stand_ins = {"ninja": ninja, "dpkg-query": "echo installed", "oblea": 'echo oblea "$@"'}
        for name, body in (stand_ins | others).items():
            (tools / name).write_text(f"#!/bin/sh\n{body}\n")
            (tools / name).chmod(0o755)
        env = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
        env["OBLEA_OS_RELEASE"] = str(tmp_path / "os-release")
        result = subprocess.run([script, *arguments], env=env, capture_output=True, text=True)
        return result.returncode, result.stdout, result.stderr

    return run


@pytest.mark.parametrize("command", ["run", "check", "explain"])
def test_a_current_build_is_silent(dev, command):
    assert dev(command, "a.oblea") == (0, f"oblea {command} a.oblea\n", "")


def test_a_failed_build_is_shown_and_nothing_runs(dev):
    assert dev("run", "a.oblea", ninja="echo FAILED: a.o; exit 1") == (1, "", "FAILED: a.o\n")


@pytest.mark.parametrize(
    ("word", "message"), [("rnu", "there is no command 'rnu'"), ("a.oblea", "./dev run a.oblea")]
)
def test_an_unknown_command_is_named(dev, word, message):
    status, output, errors = dev(word)
    assert (status, output) == (2, "")
    assert message in errors


BARE_MACHINE = {"dpkg-query": "", "sudo": '"$@"', "apt-get": 'echo apt-get "$@"'}
UBUNTU = "ID=ubuntu\nID_LIKE=debian\n"


@pytest.mark.parametrize(
    ("release", "installs"),
    [(UBUNTU, True), ('ID=pop\nID_LIKE="ubuntu debian"\n', True), ("ID=fedora\n", False)],
)
def test_packages_are_installed_on_debians_derivatives(dev, release, installs):
    known = {"apt-cache": "echo Candidate: 1.0"}
    status, _, errors = dev("build", release=release, **BARE_MACHINE, **known)
    assert (status, "apt-get install" in errors) == (0, installs)


def test_it_says_where_llvm_comes_from(dev):
    known = {"apt-cache": "case $2 in *-22*) ;; *) echo Candidate: 1.0 ;; esac"}
    status, _, errors = dev("build", release=UBUNTU, **BARE_MACHINE, **known)
    assert status == 1
    assert "apt has no source for clang-22 lld-22" in errors
    assert "https://apt.llvm.org" in errors
    assert "apt-get install" not in errors
