"""The layers and losses give the values and gradients that record_pytorch.py got from PyTorch."""

import json
import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "pytorch.json").read_text())
del RECORDED["version"]


def test_values_and_gradients(oblea, subtests):
    result = oblea("run", HERE / "agreement.oblea")
    assert result.returncode == 0, result.stderr
    found = {
        name: rest
        for name, *rest in map(re.compile(r"[^][, ]+").findall, result.stdout.splitlines())
    }
    assert found.keys() == RECORDED.keys()
    for name, wanted in RECORDED.items():
        with subtests.test(name):
            assert list(map(float, found[name])) == pytest.approx(wanted, rel=2e-5, abs=5e-6)
