"""`oblea explain` and `:explain`: the text, the drawing, and the JSON that reads back."""

import json
import re
from pathlib import Path

import pytest

TRANSFORMER = Path(__file__).parents[2] / "examples" / "transformer_block.oblea"

PROGRAM = """\
@Jit
static float32 step(Tensor<float32> x, Tensor<float32> w, Tensor<int64> rows) {
    var h = Tensor.relu(x.matmul(w) + 1.0f); // "quoted" \\N <b> &lt; \\
    var p = h.matmul(w).softmax(-1);
    w.transpose().assign(w * 0.5f);
    return p.take(rows, 0).sum();
}
var x = Tensor.ones<float32>([64, 32]);
for (int32 i = 0; i < 3; i++) step(x, Tensor.ones<float32>([32, 32]), Tensor.of([1L, 2L]));
System.stdout.println("done");
"""


@pytest.fixture
def explain(oblea, tmp_path):
    (tmp_path / "main.oblea").write_text(PROGRAM)
    return lambda *arguments: oblea("explain", *arguments, cwd=tmp_path)


def test_text_names_each_kernel_and_why_it_stands_apart(explain):
    result = explain("main.oblea")
    assert result.returncode == 0, result.stderr
    text = result.stdout
    assert text.startswith("done\nplan 0: Jit(step) at main.oblea:1\n")
    assert "plan 1" not in text
    assert "3 calls" in text
    # 64x32 + 32x32 floats in and 64x32 out; 2mnk, and two operations per element.
    assert re.search(r"matmul \+ epilogue \[64, 32\]: 20.0 KiB, 135 kFLOP, [\d.]+ [num]?s", text)
    assert "line   3: var h = Tensor.relu" in text
    assert re.search(r"row \[64, 32\].*\n.*row max.*\n.*a reduction cannot be part of", text)
    assert "it may raise INDEX" in text
    assert re.search(r"memory: arena .* \(unplanned .*, lower bound .*\)", text)
    assert "critical path: #" in text


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("--no-fuse=epilogue", "epilogue fusion is off"),
        ("--no-fuse=row", "row fusion is off"),
        ("--no-fuse=reduction", "fusion into reductions is off"),
        ("--no-fuse=elementwise", "elementwise fusion is off"),
    ],
)
def test_each_switch_splits_kernels_and_says_so(explain, flag, reason):
    def kernels(text):
        return int(re.search(r"(\d+) kernels", text)[1])

    split = explain("main.oblea", flag).stdout
    assert reason in split
    assert kernels(explain("main.oblea").stdout) < kernels(split)
    assert kernels(split) <= kernels(explain("main.oblea", "--fusion=off").stdout)


def test_dot_is_alone_on_stdout(explain):
    result = explain("main.oblea", "--dot")
    assert result.stderr == "done\n"
    assert result.stdout.startswith("digraph plans {")
    assert "p0_0 -> " in result.stdout


def test_dot_escapes_quotes_backslashes_and_entities(oblea, tmp_path):
    (tmp_path / "odd.oblea").write_text('Jit((float32 x) -> x * x)(2.0f); // "\\N&lt;\n')
    drawing = oblea("explain", "--dot", tmp_path / "odd.oblea").stdout
    assert r"// \"\\N&amp;lt;\l" in drawing


def test_json_reads_back_equal(explain, tmp_path):
    saved = explain("main.oblea", "--json").stdout
    (tmp_path / "saved.json").write_text(saved)
    assert explain("saved.json", "--json").stdout == saved
    assert "matmul + epilogue" in explain("saved.json").stdout
    (report,) = json.loads(saved)["plans"]
    assert report["steps"][0]["lines"][0]["text"].endswith('// "quoted" \\N <b> &lt; \\')
    assert report["plan"]["steps"][0]["work"]["matmul"]["k"] == 32


def shift_buffers(document):
    for buffer in document["plans"][0]["plan"]["buffers"]:
        buffer["where"] *= buffer["kind"] != "arena"


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (shift_buffers, "plan 0 is invalid: step"),
        (lambda d: d["plans"][0]["plan"]["steps"][0]["buffers"].append(999), "cannot use"),
        (lambda d: d["plans"][0]["plan"].pop("schedule"), "report.plans[0].plan.schedule"),
        (lambda d: d["plans"][0]["steps"].pop(), "steps do not match"),
        (lambda d: d.update(version=2), "format version 2"),
    ],
)
def test_a_damaged_report_is_refused(explain, tmp_path, damage, complaint):
    document = json.loads(explain("main.oblea", "--json").stdout)
    damage(document)
    (tmp_path / "bad.json").write_text(json.dumps(document, indent=1))
    result = explain("bad.json")
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


@pytest.mark.parametrize("text", ["", "{", "[" * 100_000, "null"])
def test_what_is_no_report_is_refused(explain, tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    result = explain("bad.json")
    assert result.returncode == 2
    assert "error[CAJETA_ERROR_DATA]" in result.stderr


def test_transformer_arena_is_small_and_tight(oblea):
    (report,) = json.loads(oblea("explain", "--json", TRANSFORMER).stdout)["plans"]
    plan = report["plan"]
    assert plan["arenaBytes"] <= 0.55 * plan["unplannedBytes"]
    assert plan["lowerBoundBytes"] <= plan["arenaBytes"] <= 1.1 * plan["lowerBoundBytes"]
    # Every weight is updated where it lies.
    assert "copy" not in [step["pattern"] for step in report["steps"]]


@pytest.mark.parametrize(
    ("body", "copies"),
    [
        ("a.assign(a * 2.0f + b);", 0),
        ("a.assign(b.transpose());", 0),
        ("var old = a.copy(); a.assign(b * 2.0f); b.assign(old * 2.0f);", 1),
        ("a.assign(a.transpose());", 1),
        ("a.assign(a.matmul(b));", 1),
    ],
)
def test_assign_copies_only_on_a_hazard(oblea, tmp_path, body, copies):
    (tmp_path / "assign.oblea").write_text(
        f"Jit((Tensor<float32> a, Tensor<float32> b) -> {{ {body} }})"
        "(Tensor.eye(8), Tensor.eye(8));"
    )
    (report,) = json.loads(oblea("explain", "--json", tmp_path / "assign.oblea").stdout)["plans"]
    assert [step["pattern"] for step in report["steps"]].count("copy") == copies


def test_repl_explains_a_call_whose_plan_exists_already(oblea):
    session = "var f = Fuse(t -> t * t + t)\nf(Tensor.eye(3))\n:explain f(Tensor.eye(3))\n"
    result = oblea("repl", stdin=session)
    assert "plan 0: Fuse(a lambda)" in result.stdout
    assert "#0 elementwise [9]" in result.stdout


def test_the_casts_of_mixed_precision_are_counted(oblea, tmp_path):
    # x, w and b narrow, and the result widens. The transpose shares the cast of w.
    (tmp_path / "main.oblea").write_text("""import oblea.train.*;
var w = Tensor.ones<float32>([4, 4]);
var b = Tensor.ones<float32>([4]);
var layers = (Tensor<float32> x) -> (x.matmul(w) + b).relu().matmul(w.transpose());
Autocast(layers, MixedPrecision.of("float16"))(Tensor.ones<float32>([3, 4]));
""")
    assert "  4 casts inserted" in oblea("explain", "main.oblea", cwd=tmp_path).stdout
    report = oblea("explain", "--json", "main.oblea", cwd=tmp_path).stdout
    assert json.loads(report)["plans"][0]["casts"] == 4


LOOPS = """\
@Grad
static float32 f(Tensor<float32> w, int32 n) {
    var y = w;
    for (int32 i = 0; i < n; i++) y = y.matmul(w).tanh();
    for (int32 i = 0; i < 2; i++) y = y.sin();
    float32 x = y.sum();
    while (x > 1) x /= 2;
    return x > 0 ? x : w.matmul(y).sum();
}
f(Tensor.ones([40, 40]), 50);
"""


def test_loops_show_how_they_run_and_read_back(oblea, tmp_path):
    (tmp_path / "main.oblea").write_text(LOOPS)
    report = oblea("explain", "--json", "main.oblea", cwd=tmp_path).stdout
    (tmp_path / "plan.json").write_text(report)
    for file in ("main.oblea", "plan.json"):
        text = oblea("explain", file, cwd=tmp_path).stdout
        assert re.search(r"a loop unrolls because it is short\n +line   5:", text)
        assert re.search(r"#(\d+) loop, recorded: (.*\n)+ +#\1\.0 matmul \+ epilogue", text)
        for step in ("native loop, backwards", r"\d loop, backwards", "branch, recorded"):
            assert re.search(step, text), step
