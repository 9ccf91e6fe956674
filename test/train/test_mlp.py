"""examples/mlp.oblea, on its synthetic problem."""

import re
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "mlp.oblea"


def train(oblea, *arguments, flags=()):
    result = oblea("run", *flags, EXAMPLE, "--", *arguments)
    assert result.returncode == 0, result.stderr
    assert ", plans 1\n" in result.stdout
    return result.stdout


def accuracy(output):
    return float(re.search(r"test accuracy ([\d.]+)%", output)[1])


@pytest.mark.parametrize("arguments", ["--activation=gelu", "--precision=float16"])
def test_fusion_moves_no_bits(oblea, arguments):
    fused, unfused, without_epilogues = (
        train(oblea, "--epochs=2", "--batches=5", arguments, flags=flags)
        for flags in [[], ["--fusion=off"], ["--no-fuse=epilogue"]]
    )
    assert "steps 10," in fused
    assert fused == unfused == without_epilogues


def test_loss_scale_in_float32(oblea):
    plain = train(oblea, "--epochs=1")
    scaled = oblea("run", EXAMPLE, "--", "--epochs=1", "--loss-scale=16777216")
    assert scaled.stdout == plain + "skipped steps 0, loss scale 16777216\n"
    assert "loss scaling is for --precision float16" in scaled.stderr
    assert "not 16777217" in oblea("run", EXAMPLE, "--", "--loss-scale=16777217").stderr


def test_mixed_precision_ends_near_float32(oblea):
    exact = train(oblea, "--epochs=4")
    brain = train(oblea, "--epochs=4", "--precision=bfloat16")
    half = train(oblea, "--epochs=4", "--precision=float16", "--loss-scale=16777216")
    assert accuracy(exact) > 95
    assert brain != exact
    assert abs(accuracy(brain) - accuracy(exact)) <= 1
    assert abs(accuracy(half) - accuracy(exact)) <= 1
    skipped, scale = map(int, re.search(r"skipped steps (\d+), loss scale (\d+)", half).groups())
    assert skipped > 0
    assert scale == 2**24 >> skipped
