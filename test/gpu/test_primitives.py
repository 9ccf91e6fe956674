"""A GPU has no C library, so every primitive must be exact instructions of its own."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PTXAS = shutil.which("ptxas")
UIR = ["--print-slot", "1", HERE / "primitives.uir"]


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
