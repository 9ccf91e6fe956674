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


def test_float64(run_source):
    """The records have eight digits, which float32 would miss."""
    source = (HERE / "agreement.oblea").read_text().replace("float32", "float64")
    source = source.replace(".cast<float64>().reshape", ".cast<float32>().cast<float64>().reshape")
    source = re.sub(r"\bheap (?!Case)([A-Z]\w+)\(", r"heap \1<float64>(", source)
    source = re.sub(r"\b(Module|Embedding|BatchNorm)\b(?![<\"])", r"\1<float64>", source)
    source = re.sub(r"(?<=\d)f\b", "", source).replace("Tree.leaves(", "Tree.leaves<float64>(")
    result = run_source(source)
    assert result.returncode == 0, result.stderr
    for name, *found in map(re.compile(r"[^][, ]+").findall, result.stdout.splitlines()):
        assert list(map(float, found)) == pytest.approx(RECORDED[name], rel=6e-8, abs=1e-12), name


def test_narrow_linear(run_source):
    result = run_source("""
        import oblea.nn.*;
        var layer = heap Linear(300, 300, 1);
        layer.weight[:, 0] = 0;
        layer.bias += 1;
        var x = Random.normal([2, 300], 2);
        for (Module narrow : [heap NarrowLinear<float16>(layer), heap NarrowLinear<bfloat16>(layer),
                              heap NarrowLinear<int8>(layer)]) {
            System.stdout.println((narrow.forward(x) - layer.forward(x)).abs().max());
        }""")
    errors = list(map(float, result.stdout.split()))
    assert errors == pytest.approx([4e-4, 3e-3, 7e-3], rel=0.5), result.stderr
