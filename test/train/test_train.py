"""Optimizers, the loss scaler and the trainer."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from expectations import NUMERAL, check_program

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
IMPORTS = "import oblea.nn.*; import oblea.optim.*; import oblea.train.*;\n"
SETUP = """\
var model = heap Linear(2, 2, 1);
var p = Tree.leaves(model);
var sgd = heap SGD(p, 0.1);
var x = Tensor.ones([3, 2]);
var y = Tensor.of<int64>([0, 1, 0]);
var o = heap TrainerOptions();
"""
TRAINER = "heap Trainer(model, sgd, x, y, o)"


@pytest.mark.parametrize("path", sorted(HERE.glob("programs/*.oblea")), ids=lambda path: path.stem)
def test_program(oblea, path):
    check_program(oblea, path)


def test_agrees_with_pytorch(oblea):
    recorded = json.loads((HERE / "pytorch.json").read_text())
    result = oblea("run", HERE / "against_pytorch.oblea")
    assert result.returncode == 0, result.stderr
    lines = [line.split(" ", 2) for line in result.stdout.splitlines()]
    assert {name for name, _, _ in lines} == set(recorded)
    for name, tolerance, numbers in lines:
        got = np.array(NUMERAL.findall(numbers), dtype=float)
        np.testing.assert_allclose(got, recorded[name], 0, float(tolerance), err_msg=name)


MISTAKES = {
    "sgd.step([p[0]]);": "SHAPE]: the optimizer has 2 parameters, but got 1 gradients",
    "sgd.step([p[0], Tensor.ones([1])]);": (
        "SHAPE]: parameter 1 has shape [2], but its gradient has shape [1]"
    ),
    "sgd.step([Tensor.of([1.0])]);": "TYPE]: this optimizer's parameters are float32, not float64",
    "heap SGD([Tensor.of([1.0])], 1).step(p);": "parameters are float64, not float32",
    "heap SGD([p[0], p[0]], 0.1);": "must be distinct tensors",
    "heap SGD(heap Tensor<float32>[0], 0.1);": "needs at least one parameter",
    "heap SGD(p, 0.1, -1);": "momentum is from 0 to 1, not -1",
    "sgd.setLr(Math.NAN);": "a learning rate is finite and at least 0, not nan",
    "heap Adam(p, 0.1).setBetas(0.9, 1);": "betas are at least 0 and below 1",
    "heap Adam(p, 0.1).setEps(1e-60);": "eps must be above 0",
    "heap AdamW(p, 0.1, -1);": "weight decay is finite and at least 0",
    "Schedules.step(0.1, 0);": "period is at least 1",
    "Schedules.cosine(0.1, 0);": "length is at least 1",
    "Clip.byNorm(p, -1);": "a clipping limit must be above 0",
    **{
        f"heap LossScaler({scale});": "a loss scale is a power of two"
        for scale in ["1000", "0", "-2", "Math.NAN", "Math.INFINITY", "1.0000001", "16777217"]
    },
    f"o.batchSize = 0; {TRAINER};": "batchSize is at least 1, not 0",
    f"o.checkpointEvery = 5; {TRAINER};": "checkpointEvery needs a checkpoint path",
    f'o.checkpoint = "/no/such/folder/file"; {TRAINER}.fit();': "DATA]",
    "heap Trainer(model, sgd, x.slice(0, 0, 2), y);": "do not have the same items",
    "heap Trainer(model, sgd, x.slice(0, 0, 0), y.slice(0, 0, 0));": "no items to train on",
    "heap Trainer(model, sgd, Tensor.ones([3, 5]), y);": "SHAPE]",
    "heap Trainer(model, heap SGD([p[0]], 1), x, y);": "has 2 parameters, but the optimizer has 1",
    "heap Trainer(heap Linear(2, 2, 1), sgd, x, y);": "parameter 0 is not the model's weight",
    "heap Trainer(model, sgd, x, x);": "cross-entropy needs integer labels",
    "heap Trainer(model, sgd, x, x, (a, b) -> a - b);": "each of the 3 items, not shape [3, 2]",
    "heap Trainer(model, sgd, x, y + 1).fit();": "INDEX]: index 2 is outside the 2 classes",
    "heap Trainer(model, sgd, x * Math.NAN, y).fit();": "the loss is nan",
    "o.epochs = 99; o.scaler = heap LossScaler(); "
    "heap Trainer(model, sgd, x * Math.NAN, y, o).fit();": (
        "step 32 overflows even at the smallest loss scale"
    ),
    f"var t = {TRAINER}; model.bias = Tensor.ones([2]); t.fit();": "is not the model's bias",
}


def test_mistakes_are_explained_and_change_nothing(oblea):
    """The REPL goes on after an error, so it can show what was left."""
    state = 'System.stdout.println("state {:.9g}", sgd);\n'
    cases = "".join(f"{{ o = heap TrainerOptions(); {case} }}\n" for case in MISTAKES)
    result = oblea("repl", stdin=IMPORTS + SETUP + state + cases + state)
    errors = [line for line in result.stderr.splitlines() if "error[" in line]
    assert len(errors) == len(MISTAKES), result.stderr
    for error, wanted in zip(errors, MISTAKES.values(), strict=True):
        assert wanted in error
        assert "stdlib" not in error
    before, after = re.findall("^state .*", result.stdout, re.MULTILINE)
    assert before == after


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("inner.forward(x)", "no gradient reaches spare.weight, spare.bias;"),
        ("spare.forward(inner.forward(x).detach())", "no gradient reaches inner.weight, inner."),
        ("spare.forward(inner.forward(noisy(x)))", "printing cannot be part of a transformed"),
    ],
)
def test_constructor_refuses_a_model(run_source, body, message):
    result = run_source(f"""{IMPORTS}{SETUP}
        static Tensor<float32> noisy(Tensor<float32> x) {{ System.stdout.print(x); return x; }}
        class Net implements Module {{
            Linear inner = heap Linear(2, 2, 1);
            Linear spare = heap Linear(2, 2, 2);
            Tensor<float32> forward(Tensor<float32> x) {{ return {body}; }}
        }}
        var net = heap Net();
        heap Trainer(net, heap SGD(Tree.leaves(net), 0.1), x, y);
    """)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert result.stderr.startswith("main.oblea:")


# The schedule ends the process before the step that the first argument names, as a crash would.
RESUMABLE = f"""{IMPORTS}
int64 crash = int64.parse(System.args()[0]);
var model = heap Sequential([heap Linear(4, 8, 1), heap Dropout(0.3, 3), heap Linear(8, 3, 2)]);
var x = Random.normal([50, 4], 5);
var options = heap TrainerOptions();
options.epochs = 6;
options.batchSize = int64.parse(System.args()[2]);
options.precision = MixedPrecision.of("float16");
options.scaler = heap LossScaler(1048576, 4);
options.checkpoint = System.args()[1];
options.checkpointEvery = 5;
options.schedule = step -> {{
    if (step == crash) System.exit(3);
    System.stderr.print("{{}} ", step);
    return 0.05 / (float64) (step + 1);
}};
var optimizer = heap AdamW(Tree.leaves(model), 1);
var report = heap Trainer(model, optimizer, x, x.slice(1, 0, 3).argmaxAxis(1), options).fit();
System.stdout.println("{{}} {{}} {{:.9g}}", report.plans, report.skippedSteps > 2, report.loss);
"""


def test_resumed_run_continues_bit_for_bit(oblea, tmp_path):
    (tmp_path / "main.oblea").write_text(RESUMABLE)

    def run(crash, path, batch_size=16):
        return oblea("run", "main.oblea", "--", crash, path, batch_size, cwd=tmp_path)

    whole = run(-1, "whole")
    assert whole.stdout.startswith("1 true "), whole.stderr
    # An epoch has four steps, so the checkpoints that count are from mid-epoch and from an end.
    assert run(11, "parts").returncode == 3
    assert run(17, "parts").stderr == "10 11 12 13 14 15 16 "
    kept = (tmp_path / "parts").read_bytes()
    assert "is from a run with batchSize 16, but this one has 8" in run(-1, "parts", 8).stderr
    assert (tmp_path / "parts").read_bytes() == kept
    rest = run(-1, "parts")
    assert rest.stderr.startswith("16 17 ")
    assert rest.stdout == whole.stdout
    assert (tmp_path / "parts").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_model_loads_from_its_trainers_checkpoint(run_source):
    result = run_source(f"""import oblea.data.*; {IMPORTS}{SETUP}
        o.checkpoint = "run";
        {TRAINER}.fit();
        var fresh = heap Linear(2, 2, 7);
        String[] unused = Checkpoint.load("run", fresh, "model");
        System.stdout.print("{{}} {{}}", fresh.weight.eq(model.weight).all(), unused[0]);
        Checkpoint.load("run", fresh);
    """)
    assert result.stdout == "true optimizer.lr"
    assert "to load the part 'model', give that as the third argument" in result.stderr


def test_diverged_weights_do_not_replace_a_checkpoint(run_source, tmp_path):
    """The loss is finite, but the update overflows."""
    result = run_source(f"""{IMPORTS}{SETUP}
        o.checkpoint = "run";
        sgd.setLr(1e38);
        x = x * 1e30f;
        {TRAINER}.save("before");
        {TRAINER}.fit();
    """)
    assert "weight is not finite, so 'run' stays as it was" in result.stderr
    assert (tmp_path / "run").read_bytes() == (tmp_path / "before").read_bytes()


def test_a_last_step_that_diverges_is_an_error(run_source):
    result = run_source(f"{IMPORTS}{SETUP} sgd.setLr(1e38); x = x * 1e30f; {TRAINER}.fit();")
    assert "weight is not finite; the learning rate is too high" in result.stderr


def test_progress_bar_needs_a_terminal(oblea, oblea_path, tmp_path):
    path = tmp_path / "main.oblea"
    path.write_text(f"{IMPORTS}{SETUP}o.progress = System.args().count() == 0; {TRAINER}.fit();")

    def on_terminal(*arguments):
        ours, theirs = pty.openpty()
        subprocess.run([oblea_path, "run", path, "--", *arguments], stderr=theirs, check=True)
        os.write(theirs, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)
        return shown.decode().removesuffix("end")

    assert re.fullmatch(r"\repoch 1/1 \[#+\] 100% loss [\d.]+\x1b\[K\r\x1b\[K", on_terminal())
    assert on_terminal("quiet") == ""
    result = oblea("run", path)
    assert (result.returncode, result.stderr) == (0, "")


def test_trainer_has_no_private_powers(run_source):
    """Its source compiles and runs as part of a user's program."""
    names = ["Trainer*", "TrainingStep", "ProgressBar", "LossScaler"]
    paths = [path for name in names for path in ROOT.glob(f"stdlib/train/{name}.oblea")]
    copied = "".join(path.read_text() for path in paths)
    fit = "System.stdout.print(heap Trainer(model, sgd, x, x, Losses::mseRows).fit().plans);"
    result = run_source(IMPORTS + copied + SETUP + fit)
    assert result.stdout == "1", result.stderr
