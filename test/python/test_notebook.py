"""The `%%oblea` cell and `explain`, through a real kernel."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import numpy as np
import oblea
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def execute(monkeypatch, tmp_path):
    """Gives each code cell's outputs."""
    monkeypatch.setenv("PYTHONPATH", str(Path(oblea.__file__).parents[1]))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")

    def run(notebook):
        resources = {"metadata": {"path": tmp_path}}
        NotebookClient(notebook, timeout=300, allow_errors=True, resources=resources).execute()
        return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]

    return run


def text_of(outputs):
    return "".join(
        each.get("text") or "\n".join(each.get("traceback", [])) or each.data["text/plain"]
        for each in outputs
    )


def test_cells_build_on_each_other(execute, tmp_path):
    (tmp_path / "Near.oblea").write_text("static int32 near() { return 5; }")
    cells = {
        "%load_ext oblea": "",
        "%%oblea\nimport Near;\nstatic int32 f(int32 n) { return n + near(); }": "",
        "%%oblea\nstatic int32 g() { return f(1); }\nSystem.stdout.println(g());": "6\n",
        "%%oblea\nclass Box { int32 n = g(); }": "",
        "f(2), g(), Box().n": "(7, 6, 6)",
        "%%oblea\nstatic String f(String s) { return s; }": "",
        "f('a'), g()": "('a', 6)",
        "%%oblea\nstatic int32 h() { return nowhere; }": ":2:27: error[CAJETA_ERROR_NAME]",
        "%%oblea\nstatic int32 f(int32 n) { return -n; }\nSystem.stdout.println(g());": "-1\n",
        "import pickle; pickle.loads(pickle.dumps(g))()": "6",
        "%%oblea --nonsense\n;": "unrecognized arguments",
    }
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    for (cell, wanted), outputs in zip(cells.items(), execute(notebook), strict=True):
        found = text_of(outputs)
        assert wanted in found if wanted else not found, cell
        assert "_notebook.py" not in found


def test_the_tour_runs_and_draws(execute):
    outputs = [
        each for cell in execute(nbformat.read(ROOT / "examples/tour.ipynb", 4)) for each in cell
    ]
    assert [each.ename for each in outputs if each.output_type == "error"] == []
    kinds = [kind for each in outputs for kind in each.get("data", {})]
    assert kinds.count("image/png") >= 2
    assert "image/svg+xml" in kinds


MODULE = oblea.compile("""
@Jit static <E> Tensor<E> f(Tensor<E> x, int32 n = 9) {
    var y = (x @ x).exp();  // </text><script>&\x07
    x[0, 0] = 1;
    for (int32 i = 0; i < n; i++) y = y @ x;
    return y;
}
static void plain() {}
""")


def test_explain_plans_and_runs_nothing():
    x = np.zeros((3, 3), np.float32)
    plan = MODULE.f.explain(x, n=50)
    assert not x.any()
    assert "matmul + epilogue" in repr(plan)
    picture = ElementTree.fromstring(plan.svg())
    assert {each.tag.partition("}")[2] for each in picture} == {"rect", "text", "line"}
    assert "</text>" in "".join(picture.itertext())
    assert len(picture.findall("{*}rect")) == len(plan.report["steps"]) + 1
    assert repr(pickle.loads(pickle.dumps(plan))) == repr(plan)


def test_explain_says_why_there_is_no_plan():
    with pytest.raises(TypeError, match="plain has no plan; mark it @Jit"):
        MODULE.plain.explain()
    with pytest.raises(oblea.RunError, match="SHAPE"):
        MODULE.f.explain(np.zeros((2, 3), np.float32), 1)


def test_the_package_imports_no_other_library():
    script = "import oblea, sys; print({'torch', 'jax', 'IPython'} & set(sys.modules))"
    env = os.environ | {"PYTHONPATH": str(Path(oblea.__file__).parents[1])}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b"set()\n"
