"""The examples on published weights give PyTorch's results, on tiny models in a folder."""

import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import oblea
import pytest
from PIL import Image
from published import tiny

EXAMPLES = Path(__file__).parents[2] / "examples" / "published"
RECORDED = json.loads(tiny.RECORDS.read_text())


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("hub")


def run(script, folder, *arguments):
    done = subprocess.run(
        [sys.executable, EXAMPLES / script, "--model", folder, *arguments],
        env=os.environ
        | {"PYTHONPATH": str(Path(oblea.__file__).parents[1]), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    return done.stderr if done.returncode else done.stdout


def test_generating(tmp_path, hub):
    tiny.write("gpt2", tmp_path)
    ids = RECORDED["gpt2"]["ids"]
    text = run("generate.py", tmp_path, tiny.spelled(tiny.PROMPT), "--tokens=10", "--temperature=0")
    assert text.strip() == tiny.spelled(ids)
    for kind, tolerance in [("float32", 2e-5), ("bfloat16", 0.1), ("int8", 0.1)]:
        _, model = hub.gpt2(tmp_path)
        model.narrow(kind)
        caches = model.newCaches(20)
        scores = [model.next(np.array([each]), caches) for each in ids[:-1]][-1]
        assert scores == pytest.approx(RECORDED["gpt2"]["scores"], abs=tolerance)
    assert "has 24 positions" in run("generate.py", tmp_path, "a", "--tokens=24")


def test_fine_tuning(tmp_path):
    tiny.write("gpt2", tmp_path)
    (tmp_path / "text").write_text(tiny.spelled(tiny.TEXT), "utf-8-sig")
    flags = ["--epochs=5", "--length=4", "--rate=0.01", "--tokens=3"]
    text = run("fine_tune.py", tmp_path, tmp_path / "text", "a", *flags)
    losses = list(map(float, re.findall(r"loss (\S+)", text)))
    assert losses == pytest.approx(RECORDED["gpt2"]["losses"], abs=2e-4), text


def test_classifying(tmp_path):
    tiny.write("resnet", tmp_path)
    Image.fromarray(tiny.PICTURE.astype(np.uint8)).save(tmp_path / "picture.png")
    text = run("classify.py", tmp_path, "--labels", tmp_path, tmp_path / "picture.png")
    chances = np.exp(RECORDED["resnet"]["scores"])
    names = tiny.CONFIGS["resnet"]["id2label"]
    assert re.findall(r"(\S+%)  (\w+)", text) == [
        (f"{chances[i] / chances.sum():.1%}", names[i]) for i in np.argsort(-chances)[:3]
    ], text


def test_a_picture_of_16_bits_is_its_picture_of_8(tmp_path, hub):
    prepared = importlib.import_module("classify").prepared
    recipe = {"input_size": [40], "crop_pct": 1, "mean": 0, "std": 1}
    grey = tiny.PICTURE[..., 0].astype(np.uint16)
    Image.fromarray(grey * 257).save(tmp_path / "picture.png")
    assert prepared(tmp_path / "picture.png", recipe)[0] == pytest.approx(grey / 255)


def test_similarity(tmp_path):
    tiny.write("bert", tmp_path)
    first, *others = map(tiny.spelled, tiny.SENTENCES)
    ranked = sorted(zip(RECORDED["bert"]["cosines"], others, strict=True), reverse=True)
    assert run("similarity.py", tmp_path, first, *others).splitlines() == [
        f"{cosine:6.3f}  {sentence}" for cosine, sentence in ranked
    ]


def test_a_model_of_another_kind_is_refused(tmp_path):
    tiny.write("bert", tmp_path)
    assert "needs model_type to be one of ['gpt2'], not 'bert'" in run("generate.py", tmp_path, "a")
    (tmp_path / "tokenizer.json").unlink()
    assert "has no tokenizer.json" in run("similarity.py", tmp_path, "a", "b")
    (tmp_path / "tokenizer.json").touch()
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    assert run("similarity.py", tmp_path, "a", "b") == "config.json lacks 'vocab_size'\n"
