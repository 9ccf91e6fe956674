"""The bundle for a real GPU, unpacked elsewhere and run on the stand-in. No time is checked."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench import report
from bench.gpu import agreement, bundle, findings, sizes

SIMULATOR = Path(__file__).parents[2] / "build" / "simulator"


def run(top, *arguments, **variables):
    environment = {"PATH": os.environ["PATH"], "PYTHON": sys.executable}
    environment |= {"LD_LIBRARY_PATH": str(SIMULATOR), **variables}
    folder = top.parent / "elsewhere"
    folder.mkdir(exist_ok=True)
    (folder / "gpu-check.json").unlink(missing_ok=True)
    process = subprocess.run(
        [top / "run", *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    written = folder / "gpu-check.json"
    return process, json.loads(written.read_text()) if written.exists() else None


def assert_a_good_run_is_labelled_as_simulated(top):
    process, found = run(top, "replays", "softmax-64M", "submission")
    assert process.returncode == 0, process.stdout + process.stderr
    assert found["simulated"] and not found["failures"]
    assert found["agreement"]["replays"] == {
        "results": 3,
        "problems": {mode: [] for mode in agreement.MODES},
    }
    (workload,) = found["workloads"]
    assert workload["results"].keys() == {"Oblea", "Oblea streams", "JAX"}
    assert all(result["error"] < 1e-5 for result in workload["results"].values())
    assert found["bandwidth"]["softmax-64M"]["meets_target"] is None
    assert found["submission"]["kernels"] >= 10
    assert found["submission"]["meets_target"] is None
    assert "PyTorch: torch is not installed" in found["notes"]
    assert findings.SIMULATED in process.stdout
    assert process.stdout.count("(simulated, meaningless):") == 4


def assert_wrong_results_and_errors_fail_the_run(top):
    workloads = top / "bench" / "workloads.oblea"
    workloads.write_text(workloads.read_text().replace("t * t + t - t", "t * t + t"))
    programs = top / "bench" / "gpu" / "programs"
    (programs / "unlike.oblea").write_text(
        "import kernels.lib.Results;\n"
        'Results.exact("name", Tensor.of([Runtime.deviceName().length()]));\n'
    )
    (programs / "broken.oblea").write_text('assert false : "on purpose";\n')
    process, found = run(top, "--only-oblea", "poly-1K", "unlike", "broken")
    assert process.returncode == 1, process.stderr
    for text in (
        "wrong result: Oblea on poly-1K",
        "unlike, unfused streams: exact name: 1 of 1 elements differ",
        "on purpose",
    ):
        assert text in process.stdout
        assert any(text in failure for failure in found["failures"])


def assert_what_is_missing_is_named(top):
    (top / "libcuda.so.1").write_text("no driver")
    for arguments, variables, code, text in [
        ([], {"LD_LIBRARY_PATH": str(top)}, 3, "there is no GPU to check"),
        ([], {"PYTHON": "false"}, 2, "needs Python 3.10 or later with NumPy"),
        (["softmin"], {}, 2, "no name contains 'softmin'"),
        (["--json", "missing/out.json"], {}, 2, "cannot write missing/out.json"),
    ]:
        process, found = run(top, *arguments, **variables)
        assert (process.returncode, process.stdout, found) == (code, "", None)
        assert text in process.stderr


def test_the_bundle_stands_alone(oblea_path, tmp_path):
    """One test, because packing takes seconds."""
    archive = tmp_path / "bundle.tar.gz"
    bundle.pack(oblea_path, archive)
    assert archive.stat().st_size < 60 * 2**20
    subprocess.run(["tar", "-xzf", archive, "-C", tmp_path], check=True)
    top = (tmp_path / bundle.TOP).rename(tmp_path / "with a space")
    assert_a_good_run_is_labelled_as_simulated(top)
    assert_wrong_results_and_errors_fail_the_run(top)
    assert_what_is_missing_is_named(top)


@pytest.mark.parametrize(
    ("name", "got", "wanted", "same_target", "agrees"),
    [
        ("exact", [1, np.nan], [1, -np.nan], False, True),
        ("exact", [-0.0], [0.0], True, False),
        ("close", [1, 100.0001, np.inf], [1.0005, 100, np.inf], False, True),
        ("close", [100.0001], [100], True, False),
        ("close", [1, 100], [1.01, 100], False, False),
        ("close", [np.nan, 1], [1, 1], False, False),
        ("close", [1, 1], [np.inf, 1], False, False),
        ("close", [1, 1], [1], False, False),
    ],
)
def test_results_are_compared_by_bits_or_to_rounding(name, got, wanted, same_target, agrees):
    got, wanted = ({name: np.array(each, np.float32)} for each in (got, wanted))
    assert (not agreement.differences(got, wanted, same_target)) == agrees
    assert agreement.differences({}, wanted, same_target)


def test_targets_are_judged_on_a_real_gpu_and_json_stays_valid():
    found = findings.Findings({"device": "a GPU"}, simulated=False, small=False)
    times = {"Oblea": 2.0, "Oblea streams": 1.0, "JAX": 3.0}
    found.workloads["both"] = {name: report.Result(time, 1, 0) for name, time in times.items()}
    found.workloads["no Oblea"] = {"JAX": report.Result(1, 1, np.nan)}
    found.copy_gigabytes_per_second = 1000
    found.bandwidth = {"fast": findings.Bandwidth(850, 0.85), "slow": findings.Bandwidth(840, 0.84)}
    found.submission = findings.Submission(16, 10, 49, 4.9)
    text = findings.as_text(found)
    assert (text.count(" met |"), text.count(" missed |")) == (1, 2)
    assert "simulated" not in text.lower()
    data = json.loads(findings.as_json(found), parse_constant=pytest.fail)
    assert [each["meets_target"] for each in data["bandwidth"].values()] == [True, False]
    assert [(row["fastest_peer"], row["speed_up"]) for row in data["workloads"]] == [
        ("JAX", 1.5),
        (None, None),
    ]


def test_traffic_counts_each_large_array_once():
    assert sizes.bytes_moved(sizes.WORKLOADS["poly-64M"]) == 2 * 2**28
    assert sizes.bytes_moved(sizes.WORKLOADS["layernorm-grad-64M"]) == 3 * 2**28
