"""The benchmark's Oblea side computes what its peers do. No time is checked."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench import contenders, report, workloads
from bench.gpu.sizes import scaled_down
from bench.library import with_numpy as library_references
from bench.loops import with_numpy as loop_references
from bench.peers import with_numpy
from bench.problems import with_numpy as problem_references

ROOT = Path(__file__).parents[2]


def bench(*arguments):
    command = [sys.executable, "-m", "bench", "--only-oblea", "--quick", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_every_function_agrees_with_float64(oblea_path):
    names = ["poly-1K", "standardize-64K", "sumsq-16M", "chain-1M", "grad-1M", "softmax"]
    names += ["layernorm-grad", "dense-gelu", "mlp-step", "sweep-67x531x45"]
    result = bench("--json", *names)
    assert result.returncode == 0, result.stderr
    rows = json.loads(result.stdout)["workloads"]
    assert [row["name"] for row in rows] == names
    for row in rows:
        assert row["results"]["Oblea"]["error"] < 1e-5, row["name"]


@pytest.mark.parametrize("workload", workloads.FURTHER, ids=lambda workload: workload.name)
def test_further_workloads_agree_with_a_wider_type(oblea_path, workload):
    """Scaled down, because the reference of some takes seconds."""
    assert workload in workloads.select([])
    small = scaled_down(workload)
    exact = with_numpy.exact_samples(small)
    limit = 1e-14 if workload.dtype == "float64" else 1e-5
    assert workloads.error(contenders.run(contenders.OBLEA, small, 0).samples, exact) < limit
    from_python = contenders.prepare(contenders.FROM_PYTHON, small)[2]
    assert workloads.error(from_python, exact) < limit


def test_float32_accuracy_is_wrong_in_a_float64_workload():
    row = {"JAX": report.Result(1.0, 1.0, 1e-7)}
    assert report.wrong_results({"softmax": row, "logsumexp-f64": row}) == ["JAX on logsumexp-f64"]


def test_unknown_name_is_refused():
    result = bench("softmin")
    assert result.returncode == 2
    assert "no workload's name contains 'softmin'" in result.stderr


def test_error_sees_a_wrong_missing_or_nan_result():
    exact = [np.array([1.0, -4.0]), np.array([2.0])]
    assert workloads.error([np.array([2.0, -4.0]), exact[1]], exact) == 0.25
    assert workloads.error(exact[:1], exact) == np.inf
    assert np.isnan(workloads.error([exact[0], np.array([np.nan])], exact))


def test_speed_up_is_against_the_fastest_peer():
    times = {"Oblea": 2.0, "NumPy": 9.0, "JAX": 3.0}
    row = {name: report.Result(time, 1.0, 0.0) for name, time in times.items()}
    assert report.versus_fastest(row) == ("JAX", 1.5)


@pytest.mark.parametrize("name", ["seidel", "sparse", "swing", "runge", "adaptive", "lstm-14"])
def test_loops_agree_with_float64(oblea_path, name):
    (workload,) = workloads.select([f"loops-{name}"])
    samples = contenders.run(contenders.OBLEA, workload, 0).samples
    limit = 1e-12 if workload.dtype == "float64" else 1e-5
    assert workloads.error(samples, loop_references.exact_samples(workload)) < limit


@pytest.mark.parametrize(
    "name", ["topK", "segmentSum", "solve-stack", "process", "svd", "rfft-1009"]
)
def test_the_library_agrees_with_float64(oblea_path, name):
    (workload,) = workloads.select([f"library-{name}"])
    samples = contenders.run(contenders.OBLEA, workload, 0).samples
    limit = 1e-11 if workload.dtype == "float64" else 1e-5
    assert workloads.error(samples, library_references.exact_samples(workload)) < limit


@pytest.mark.parametrize("name", ["kalman", "hamiltonian", "viterbi", "life", "despeckle"])
def test_whole_problems_agree_with_numpy(oblea_path, name):
    (workload,) = workloads.select([f"problem-{name}"])
    samples = contenders.run(contenders.OBLEA, workload, 0).samples
    assert workloads.error(samples, problem_references.exact_samples(workload)) < 1e-10
