"""examples/mnist.oblea on archives of its format, and the command line that the examples share."""

import gzip
import re
import struct
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def save_idx(path, array):
    data = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)


def test_the_first_5000_and_1000_are_used(oblea, tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(10, size=6400, dtype=np.uint8)
    chances = 0.02 + 0.02 * random.random((10, 28, 28))
    images = ((random.random((6400, 28, 28)) < chances[labels]) * 255).astype(np.uint8)
    save_idx(tmp_path / "train-images-idx3-ubyte.gz", images[:5200])
    save_idx(tmp_path / "train-labels-idx1-ubyte.gz", labels[:5200])
    save_idx(tmp_path / "t10k-images-idx3-ubyte", images[5200:])
    save_idx(tmp_path / "t10k-labels-idx1-ubyte", labels[5200:])

    x, weight, losses = images.reshape(-1, 784) / 255, np.zeros((784, 10)), []
    for batch in np.arange(5000).reshape(50, 100):
        odds = np.exp(x[batch] @ weight)
        shares = odds / odds.sum(1, keepdims=True)
        losses.append(-np.log(shares[np.arange(100), labels[batch]]).mean())
        weight -= x[batch].T @ (shares - np.eye(10)[labels[batch]]) / 100
    right = ((x[5200:6200] @ weight).argmax(1) == labels[5200:6200]).sum()

    result = oblea("run", EXAMPLES / "mnist.oblea", "--", "--data", tmp_path)
    printed = [float(loss) for loss in re.findall(r"loss (\S+)", result.stdout)]
    assert printed == pytest.approx([losses[0], *losses[9::10]], abs=2e-6), result.stderr
    assert result.stdout.endswith(f"\n{right} of 1000 test digits right\n")


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("mnist", "--dat x", "unknown flag '--dat'"),
        ("mnist", "x", "unexpected 'x'"),
        ("mnist", "--data", "--data needs a value"),
        ("mnist", "--data x --data=y", "--data is given twice"),
        ("char_transformer", "", "FILE is missing"),
        ("char_transformer", "x --steps 0", "--steps takes a whole number of at least 1, not '0'"),
        ("char_transformer", "x --temperature 1e999", "--temperature takes a number above 0"),
    ],
)
def test_bad_command_lines(oblea, name, arguments, message):
    result = oblea("run", EXAMPLES / f"{name}.oblea", "--", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_help(oblea):
    result = oblea("run", EXAMPLES / "mnist.oblea", "--", "--help")
    assert result.returncode == 0
    assert "--data DIR" in result.stdout
