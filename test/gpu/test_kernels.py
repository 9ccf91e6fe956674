"""Every kind of kernel, run on the stand-in and assembled by `ptxas`."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.gpu.agreement import differences

PROGRAMS = sorted((Path(__file__).parent / "kernels").glob("*.oblea"))
PTXAS = shutil.which("ptxas")
every_program = pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)


def results(run, path, folder, *flags):
    folder.mkdir()
    process = run("run", *flags, path, "--", folder)
    assert process.returncode == 0, process.stderr
    found = {file.stem: np.load(file) for file in folder.iterdir()}
    assert found
    return found


@every_program
def test_kernels_give_the_results_of_the_cpu_however_they_are_fused(
    oblea, simulated, path, tmp_path
):
    cpu = results(oblea, path, tmp_path / "cpu")
    gpu = results(simulated, path, tmp_path / "gpu", "--target=cuda")
    assert differences(gpu, cpu, same_target=False) == []
    flags = "--target=cuda", "--fusion=off", "--no-cuda-graph"
    unfused = results(simulated, path, tmp_path / "unfused", *flags)
    assert differences(unfused, gpu, same_target=True) == []


@every_program
def test_the_cpu_runs_the_plans_of_a_gpu(oblea, path, tmp_path):
    """As it does under --emit=ptx."""
    own = results(oblea, path, tmp_path / "own")
    borrowed = results(oblea, path, tmp_path / "borrowed", "--emit=ptx")
    assert differences(borrowed, own, same_target=True) == []


def modules_of(oblea, path, folder, architecture):
    process = oblea("run", "--emit=ptx", f"--gpu-arch={architecture}", path, "--", folder)
    assert process.returncode == 0, process.stderr
    return [".version" + text for text in process.stdout.split(".version")[1:]]


@pytest.mark.skipif(not PTXAS, reason="ptxas is not installed")
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@every_program
def test_kernels_assemble_without_spills(oblea, path, architecture, tmp_path):
    modules = modules_of(oblea, path, tmp_path, architecture)
    assert modules
    for module in modules:
        assert f".target {architecture}" in module
        # Without a rounding mode, ptxas may contract a product and a sum.
        assert not re.search(r"\b(add|sub|mul|div|fma)\.f(32|64)|\.approx|\.ftz|\batom\.", module)
        (tmp_path / "module.ptx").write_text(module)
        command = [PTXAS, "-v", f"-arch={architecture}", "module.ptx", "-o", "module.cubin"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        spills = re.findall(r"(\d+) bytes (?:stack frame|spill)", process.stderr)
        assert set(spills) == {"0"}, process.stderr
