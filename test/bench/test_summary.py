"""The targets, the tables and the chart, from made-up figures."""

import json
from xml.etree import ElementTree

import pytest

from bench import chart, machine, summary, targets, workloads
from bench.__main__ import main
from bench.report import Result

SETUP = {"processor": "Chip <&> Co", "vectors": "AVX2", "threads": "2", "jax": "1.0"}


def row(speed_up, sooner=1.0, error=0.0):
    return {
        "Oblea": Result(10.0, 10.0, error),
        "Oblea from Python": Result(40.0, 10.0, error),
        "NumPy": Result(1000.0, 1.0, 0.0),
        "JAX": Result(10.0 * speed_up, 10.0 * sooner, 0.0),
    }


def test_every_workload_but_the_sweep_has_a_target():
    timed = workloads.select([]) + workloads.LOOPS + workloads.LIBRARY + workloads.PROBLEMS
    assert sorted(targets.SPEED_UPS) == sorted(workload.name for workload in timed)


def test_each_target_is_judged_on_its_own():
    results = {"poly-1K": row(3), "sumsq-16M": row(0.96, error=3e-7), "stencil": row(0.99)}
    results["sweep-1x1x1"] = row(1)
    assert [(each.subject, each.measured, each.met) for each in targets.judge(results)] == [
        ("poly-1K, over JAX", "3.00x", True),
        ("poly-1K from Python, over JAX", "0.75x", False),
        ("sumsq-16M, over JAX", "0.96x", True),
        ("sumsq-16M, error", "3.0e-07", False),
        ("stencil, over JAX", "0.99x", False),
    ]


def test_first_calls_of_the_further_workloads_are_averaged_apart():
    results = {workload.name: row(1, sooner=3) for workload in workloads.TABLE}
    results |= {"stencil": row(1, sooner=0.125), "attention": row(1, sooner=2)}
    text = summary.as_text(SETUP, results)
    assert "3.00x as long as Oblea's (geometric mean of 13 of the 13 standard" in text
    assert "0.50x as long as Oblea's (geometric mean of 2 of the 7 further" in text
    assert targets.judge(results)[-1] == targets.Verdict(
        "First calls, over JAX", "3.00x", "4x", False
    )


def test_a_saved_run_gives_the_same_report_and_a_chart(tmp_path, capsys):
    results = {"softmax": row(0.5), "a<b&c": row(4)}
    saved = tmp_path / "run.json"
    saved.write_text(summary.as_json(SETUP, results))
    assert [each["met"] for each in json.loads(saved.read_text())["targets"]] == [False]
    assert main(["report", str(saved)]) == 0
    assert capsys.readouterr().out == summary.as_text(SETUP, results) + "\n"

    assert main(["chart", str(saved)]) == 0
    svg = ElementTree.fromstring(capsys.readouterr().out)
    texts = {each.text for each in svg.findall("{*}text")}
    assert {"a<b&c", "4.00x", "0.50x", "JAX", "Chip <&> Co, AVX2, 2 threads", "jax 1.0"} <= texts
    ahead, behind, level = (
        svg.find(f"*[@class='{kind}']") for kind in ("ahead", "behind", "level")
    )
    start, unit = float(behind.get("x")), float(behind.get("width"))
    assert float(ahead.get("x")) == float(level.get("x1")) == pytest.approx(start + unit, abs=0.2)
    assert float(ahead.get("width")) == pytest.approx(2 * unit, abs=0.2)


@pytest.mark.parametrize(
    ("ratios", "ends"), [((1, 1), (0, 1)), ((0.16, 8), (-3, 3)), ((3, 8.1), (0, 4))]
)
def test_the_axis_holds_every_bar(ratios, ends):
    marks = chart.ticks(*ratios)
    assert (marks[0], marks[-1]) == ends


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        ("| Workload |", "is not the output of"),
        ('{"setup": {}, "processes": []}', "is not the output of"),
        (summary.as_json(SETUP, {"softmax": row(0)}), "is not the output of"),
        (summary.as_json(SETUP, {"softmax": {"Oblea": Result(1, 1, 0)}}), "no peers"),
    ],
    ids=["missing", "text", "latency", "no time", "only Oblea"],
)
def test_what_cannot_be_drawn_is_refused(tmp_path, capsys, content, message):
    if content:
        (tmp_path / "run.json").write_text(content)
    with pytest.raises(SystemExit, match="2"):
        main(["chart", str(tmp_path / "run.json")])
    output = capsys.readouterr()
    assert message in output.err and not output.out


def test_the_setup_names_the_family_and_the_widest_vectors():
    cpuinfo = (
        "cpu family\t: 26\nmodel\t\t: 2\nmodel name\t: AMD EPYC\nflags\t\t: avx avx2 avx512f\n"
    )
    assert machine.describe_processor(cpuinfo) == {
        "processor": "AMD EPYC (family 26, model 2)",
        "vectors": "AVX-512",
    }
    assert machine.describe_processor(cpuinfo.replace(" avx512f", ""))["vectors"] == "AVX2"
    assert machine.describe_processor("Features\t: fp asimd\n")["vectors"] == "NEON"
