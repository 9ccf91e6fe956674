"""A GPU has no C library, so every primitive must be exact instructions of its own."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.gpu.agreement import differences

HERE = Path(__file__).parent
PTXAS = shutil.which("ptxas")
UIR = ["--print-slot", "1", HERE / "primitives.uir"]


def test_every_primitive_gives_the_bits_of_the_cpu(oblea, simulated, tmp_path):
    found = []
    for run, target in (simulated, "cuda"), (oblea, "cpu"):
        (folder := tmp_path / target).mkdir()
        process = run("run", f"--target={target}", HERE / "primitives.oblea", "--", folder)
        assert process.returncode == 0, process.stderr
        process = run("run", f"--target={target}", *UIR)
        assert process.returncode == 0, process.stderr
        saved = {file.stem: np.load(file) for file in folder.iterdir()}
        found.append(saved | {"exact uir": np.array(json.loads(process.stdout))})
    assert len(found[0]) > 30
    assert differences(*found, same_target=False) == []


def test_every_primitive_is_inlined_and_assembles(oblea, tmp_path):
    modules = []
    for program in [HERE / "primitives.oblea", "--", tmp_path], UIR:
        process = oblea("run", "--emit=ptx", "--gpu-arch=sm_90", *program)
        assert process.returncode == 0, process.stderr
        found = re.findall(r"^\.version.*?(?=^\.version|^\[|\Z)", process.stdout, re.S | re.M)
        assert found
        modules += found
    for module in modules:
        assert not re.search(r"\bcall\b|\.func\b|\.approx|\.ftz|\.full\b", module)
    if not PTXAS:
        pytest.skip("ptxas is not installed")
    for module in modules:
        (tmp_path / "module.ptx").write_text(module)
        command = [PTXAS, "-O0", "-arch=sm_90", "module.ptx", "-o", "module.cubin"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
