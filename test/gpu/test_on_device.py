"""Whole programs give on the stand-in what they give on the CPU.

OBLEA_ORACLE_BATCHES=N runs N batches of random functions in place of the usual few.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from expectations import check_program
from oracle.trials import check_batch

PROGRAMS = Path(__file__).parents[1] / "programs"
FOLDERS = ["fuse", "graph", "loops", "nn", "precision", "transforms"]
TOO_LARGE_TO_SIMULATE = {"graph/huge.oblea", "graph/products.oblea"}
TOO_LARGE_TO_SIMULATE |= {"loops/checkpoints.oblea", "loops/handed_over.oblea", "loops/long.oblea"}
NAMES = {
    str(path.relative_to(PROGRAMS)) for f in FOLDERS for path in (PROGRAMS / f).glob("*.oblea")
}
BATCHES = int(os.environ.get("OBLEA_ORACLE_BATCHES", "2"))

TRAINING = """\
import oblea.data.*;
import oblea.nn.*;
import oblea.optim.*;
import oblea.train.*;

var model = heap Sequential([heap Linear(784, 128, 1), heap ReLU(), heap Dropout(0.1f, 2),
                             heap Linear(128, 10, 3)]);
var options = heap TrainerOptions();
options.batchSize = 32;
options.epochs = 1;
options.precision = MixedPrecision.of(System.args()[1]);
options.scaler = heap LossScaler(1024);
var images = Random.uniform<float32>([150, 784], 4);
var labels = images.slice(1, 0, 10).argmaxAxis(1);
var optimizer = heap SGD(Tree.leaves(model), 0.05f, 0.9f);
var report = heap Trainer(model, optimizer, images, labels, options).fit();
System.stdout.println("{} {} {:.9g}", report.steps, report.plans, report.loss);
var weights = Tree.leaves(model);
for (int32 i = 0; i < 4; i++) Data.saveNpy(System.args()[0] + i + ".npy", weights[i]);
"""


@pytest.fixture
def on_device(simulated):
    return lambda command, *rest, **options: simulated(command, "--target=cuda", *rest, **options)


@pytest.mark.parametrize("name", sorted(NAMES - TOO_LARGE_TO_SIMULATE))
def test_program(on_device, name):
    check_program(on_device, PROGRAMS / name)


@pytest.mark.parametrize("batch", range(100, 100 + BATCHES))
def test_random_functions(on_device, tmp_path, batch):
    def run_source(text, *flags):
        (tmp_path / "main.oblea").write_text(text)
        return on_device("run", *flags, tmp_path / "main.oblea")

    check_batch(run_source, batch, ["--fusion=on", "--fusion=off", "--no-cuda-graph"])


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-6), ("float16", 1e-4)])
def test_five_training_steps(oblea, on_device, tmp_path, precision, tolerance):
    (tmp_path / "main.oblea").write_text(TRAINING)

    def train(run, name):
        process = run("run", "main.oblea", "--", name, precision, cwd=tmp_path)
        assert process.returncode == 0, process.stderr
        steps, plans, loss = process.stdout.split()
        assert (steps, plans) == ("5", "1")
        return [float(loss), *(np.load(tmp_path / f"{name}{i}.npy") for i in range(4))]

    for got, wanted in zip(train(on_device, "gpu"), train(oblea, "cpu"), strict=True):
        np.testing.assert_allclose(got, wanted, tolerance, tolerance)
