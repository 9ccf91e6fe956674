"""The commands and flags on .uir files, and the example that writes one."""

import gzip
import json
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
GENERATOR = ROOT / "examples" / "mnist_uir.py"
PROGRAM = (
    "%m = buffer 2 dtype=f32 slot=3 data=[1.0 2.0] ; %x = load %m ; %y = mul %x %x ; "
    "%z = add %y %x ; %a = assert %z %x"
)


def test_the_manual_s_program(run_uir):
    page = (ROOT / "docs" / "uir.md").read_text(encoding="utf-8")
    text, printed = re.search(r"```uir\n(.*?)```.*?step.uir\n(.*?)```", page, re.DOTALL).groups()
    result = run_uir(text, "--print-slot=0")
    assert (result.returncode, result.stdout) == (0, printed)


def test_check_evaluates_nothing(run_uir):
    result = run_uir(PROGRAM, command="check")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    result = run_uir("%a = neg true", command="check")
    assert result.returncode == 2
    assert result.stderr.startswith("invalid: main.uir:1:10: ")
    (error,) = json.loads(run_uir("%a = neg true", "--json", command="check").stdout)
    assert (error["code"], error["column"], error["endColumn"]) == ("CAJETA_ERROR_TYPE", 10, 14)


@pytest.mark.parametrize(
    ("stage", "text"),
    [("mlir", "oblea.dag"), ("dag", "oblea.map mul"), ("fused", "oblea.kernel"), ("llvm", "fmul")],
)
def test_emit(run_uir, stage, text):
    for command, status in (("check", 0), ("run", 1)):
        result = run_uir(PROGRAM, f"--emit={stage}", command=command)
        assert (result.returncode, text in result.stdout) == (status, True)


def test_explain_quotes_the_statements(run_uir):
    fused = run_uir(PROGRAM, command="explain").stdout
    assert "line   3: %y = mul %x %x" in fused
    assert " 1 kernel," in fused
    assert " 1 kernel," not in run_uir(PROGRAM, "--fusion=off", command="explain").stdout


def test_wrong_flags(run_uir, run_source):
    for result, message in [
        (run_uir(PROGRAM, "--print-slot=4"), "invalid: main.uir: no buffer has slot 4"),
        (run_uir(PROGRAM, "--print-slot=x"), "not a slot's number"),
        (run_uir(PROGRAM, "--entry=f"), "takes no --entry"),
        (run_source("", "--print-slot=0"), "needs a .uir file"),
    ]:
        assert (result.returncode, result.stdout) == (2, "")
        assert message in result.stderr


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    """Noisy copies of ten patterns as IDX files: the folder, then (pixels, labels) of both sets."""
    folder = tmp_path_factory.mktemp("digits")
    rng = np.random.default_rng(0)
    patterns = rng.uniform(0, 80, (10, 6, 6))
    sets = []
    for prefix, count in (("train", 1000), ("t10k", 300)):
        labels = rng.integers(0, 10, count).astype(np.uint8)
        images = (patterns[labels] + rng.uniform(0, 175, (count, 6, 6))).astype(np.uint8)
        header = struct.pack(">4I", 0x803, *images.shape)
        (folder / f"{prefix}-images-idx3-ubyte.gz").write_bytes(
            gzip.compress(header + bytes(images))
        )
        header = struct.pack(">2I", 0x801, count)
        (folder / f"{prefix}-labels-idx1-ubyte").write_bytes(header + bytes(labels))
        sets.append((images.reshape(count, -1) / 255, labels))
    return folder, *sets


def generate(data, out, *flags):
    command = [sys.executable, GENERATOR, data, out, "--batch=20", "--rate=0.5", *flags]
    return subprocess.run(command, capture_output=True, text=True)


def test_training_agrees_with_numpy(oblea, digits, tmp_path):
    folder, (images, labels), (test_images, test_labels) = digits
    weights, losses = np.zeros((36, 10)), []
    for x, hot in zip(np.split(images, 50), np.split(np.eye(10)[labels], 50), strict=True):
        shares = np.exp(x @ weights)
        shares /= shares.sum(1, keepdims=True)
        losses.append(-np.log((shares * hot).sum(1)).mean())
        weights -= 0.5 * x.T @ (shares - hot) / 20
    right = ((test_images @ weights).argmax(1) == test_labels).sum()
    assert right > 90

    assert generate(folder, tmp_path, f"--expect={right}").returncode == 0
    command = ["run", *(f"--print-slot={slot}" for slot in range(3)), tmp_path / "mnist.uir"]
    result = oblea(*command)
    assert (result.returncode, result.stderr) == (0, "")
    got = [json.loads(line) for line in result.stdout.splitlines()]
    assert got[0] == [right]
    np.testing.assert_allclose(got[1], losses, rtol=1e-4)
    np.testing.assert_allclose(got[2], weights.ravel(), atol=1e-4)
    assert oblea(*command, "--fusion=off", "--threads=3").stdout == result.stdout


def test_more_steps_compile_no_more_kernels(oblea, digits, tmp_path):
    def kernels(steps):
        generate(digits[0], tmp_path, f"--steps={steps}")
        result = oblea("check", "--emit=llvm", tmp_path / "mnist.uir")
        assert result.returncode == 0
        return result.stdout.count("@kernel.tile(")

    assert 0 < kernels(50) <= kernels(2)


def test_the_generator_explains_bad_data(digits, tmp_path):
    assert "cannot read" in generate(tmp_path, tmp_path).stderr
    assert "too few" in generate(digits[0], tmp_path, "--steps=51").stderr
