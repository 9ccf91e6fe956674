"""The processes of `./dev bench latency` agree on the digits. No time is checked."""

import json
import sys

import numpy as np
import pytest

from bench import contenders
from bench.__main__ import main
from bench.latency import command, digits, processes
from bench.latency.processes import COLD, LONG, UNROLLED, WARM, Run


@pytest.fixture(autouse=True)
def five_batches(monkeypatch):
    monkeypatch.setitem(digits.SIZES, "train", 500)


def test_every_process_gets_the_count_of_float64(oblea_path, monkeypatch, capsys):
    # It would change this process's environment for the tests that follow.
    monkeypatch.setattr(contenders, "set_environment", lambda threads, scratch: None)
    assert main(["latency", "--only-oblea", "--runs=1", "--json"]) == 0
    rows = {row["name"]: row for row in json.loads(capsys.readouterr().out)["processes"]}
    assert list(rows) == [COLD, WARM, UNROLLED, LONG]
    # Neither guessing nor a problem so easy that a wrong step would pass.
    assert 200 < rows[COLD]["right"] == rows[WARM]["right"] == rows[UNROLLED]["right"] < 990
    assert rows[LONG]["statements"] > 8 * rows[UNROLLED]["statements"]


def test_numpy_s_script_runs_on_the_start_of_longer_files(tmp_path):
    invented = digits.invent()
    digits.write(invented, tmp_path / "long", epochs=2)
    start = digits.read(tmp_path / "long")
    assert all(map(np.array_equal, start["train"], invented["train"]))
    digits.write(start, tmp_path / "start")
    script = [sys.executable, "-m", "bench.latency.with_numpy", str(tmp_path / "start")]
    expected = processes.expected_count(tmp_path / "start")
    assert processes.run(processes.Process(script, expected)).right == expected


def test_missing_and_short_data_are_refused(tmp_path, capsys):
    few = np.zeros((3, 784), np.uint8), np.zeros(3, np.uint8)
    digits.write({"train": few, "t10k": few}, tmp_path / "few")
    for folder, message in ("none", "cannot read"), ("few", "need at least 500 images"):
        with pytest.raises(SystemExit, match="2"):
            command.main(["--data", str(tmp_path / folder)])
        assert message in capsys.readouterr().err


def test_one_wrong_run_is_not_hidden_by_a_better_one():
    runs = [Run(1.0, 50, 864), Run(2.0, 60, 865), Run(3.0, 40, 864)]
    assert command.best_of(runs, 864) == Run(1.0, 60, 865)


def test_each_target_compares_the_right_pair():
    seconds = {COLD: 0.5, WARM: 0.1, UNROLLED: 0.25, LONG: 3.25, "NumPy": 0.15, "JAX": 1.0}
    runs = {name: Run(time, 149 if name == COLD else 99, 864) for name, time in seconds.items()}
    assert [(each.measured, each.met) for each in command.judge(runs)] == [
        ("2.00x", False),
        ("1.50x", True),
        ("4.00x", True),
        ("149 MiB", True),
        ("13.00x", False),
    ]
