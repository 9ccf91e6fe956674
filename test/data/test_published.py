"""Other programs' files: `.npz`, mapped names, and models that are made only to be loaded."""

import zipfile

import ml_dtypes
import numpy as np
import pytest
from data.test_checkpoints import show
from safetensors.numpy import save_file

PRELUDE = """
import oblea.nn.*;
class Net { Linear first = heap Linear(2, 3, 1); Embedding table = heap Embedding(2, 2, 2); }
class Hidden { (Tensor<float32>) -> Tensor<float32> f; Tensor<float32> t = Tensor.zeros([1]);
    Hidden() { var layer = heap Linear(2, 3, 1); f = x -> layer.forward(x); } }
"""
MATRIX = np.arange(6, dtype=np.float32).reshape(3, 2)
NET = {
    "a.weight": MATRIX,
    "a.bias": MATRIX[:, 1].copy(),
    "table.weight": np.eye(2, dtype=np.float16),
}
RENAME = 'name -> name.replace("first", "a")'
LOADED = "[[0, 2, 4], [1, 3, 5]] [1, 3, 5] [[1, 0], [0, 1]]"
SHOW = show("n.first.weight", "n.first.bias", "n.table.weight")
IS_DRAWN = show("heap Linear(2, 3, 1).weight.ne(0).all()")


def save(path, arrays, how):
    if how == "safetensors":
        return save_file(arrays, path)
    with path.open("wb") as file:
        getattr(np, how)(file, **arrays)


@pytest.mark.parametrize("how", ["savez", "savez_compressed"])
def test_npz(check, tmp_path, how):
    arrays = {
        "größe": MATRIX.astype(">f8"),
        "columns": np.asfortranarray(np.arange(8).reshape(2, 2, 2)),
        "none": np.zeros((0, 2), bool),
        "objects": np.array([{}]),
    }
    save(tmp_path / "a.npz", arrays, how)
    np.savez(tmp_path / "empty.npz")
    cube = "[[[0, 1], [2, 3]], [[4, 5], [6, 7]]]"
    check(
        {
            show('Checkpoint.names("a.npz")'): "[größe, columns, none, objects]",
            show('Checkpoint.names("empty.npz")'): "[]",
            show('Data.npz<float32>("a.npz", "größe")'): "[[0, 1], [2, 3], [4, 5]]",
            show('Data.npz<int32>("a.npz", "columns")'): cube,
            show('Data.npz<boolean>("a.npz", "none").shape()'): "[0, 2]",
            'Data.npz<int32>("a.npz", "objects");': "DATA...a.npz...objects...",
            'Data.npz<int32>("a.npz", "x");': "DATA...named 'x', found only 'größe'...",
            'var c = heap C(); Checkpoint.load("a.npz", c);' + show("c.columns"): cube,
        },
        prelude="class C { Tensor<int64> columns = Tensor.zeros<int64>([2, 2, 2]); }",
    )


def test_damaged_archives(check, tmp_path):
    np.savez(tmp_path / "good.npz", x=np.ones(100))
    good = (tmp_path / "good.npz").read_bytes()
    (tmp_path / "short.npz").write_bytes(good[:-30])
    (tmp_path / "changed.npz").write_bytes(good[:500] + b"?" + good[501:])
    with zipfile.ZipFile(tmp_path / "torch.pt", "w") as archive:
        archive.writestr("archive/data.pkl", "")
    with zipfile.ZipFile(
        tmp_path / "huge.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("x.npy", bytes(257 << 20))
    check(
        {
            'Data.npz<float64>("short.npz", "x");': "DATA...damaged or cut short",
            'Data.npz<float64>("changed.npz", "x");': "DATA...its data in the archive is damaged",
            'Checkpoint.names("torch.pt");': "DATA...such as torch.save writes",
            'Data.npz<float64>("huge.npz", "x");': "DATA...it unpacks to more than...",
        }
    )


@pytest.mark.parametrize("how", ["safetensors", "savez"])
def test_names_and_transposes(check, tmp_path, how):
    save(tmp_path / "net", NET, how)
    both = RENAME + ', name -> name == "first.weight"'
    check(
        {
            f'var n = Checkpoint.fromPyTorch("net", () -> heap Net(), {RENAME}); {SHOW}': LOADED,
            f'n = Checkpoint.fromTensors("net", () -> heap Net(), {both}); {SHOW}': LOADED,
            f'n = heap Net(); Checkpoint.loadPyTorch("net", n, {RENAME}); {SHOW}': LOADED,
            f'n = heap Net(); Checkpoint.loadTensors("net", n, {both}); {SHOW}': LOADED,
            'n = heap Net(); var some = (String s) -> s.startsWith("table") ? s : null;'
            + show('Checkpoint.loadPyTorch("net", n, some).count()', "n.first.bias"): "2 [0, 0, 0]",
            'Checkpoint.loadPyTorch("net", n, name -> "x" + name);': (
                "DATA...named 'xfirst.weight'...it is wanted for 'first.weight'"
            ),
            f'Checkpoint.loadTensors("net", n, {RENAME}, name -> true);': (
                "SHAPE...'first.bias' has shape [3]"
            ),
        },
        prelude=PRELUDE,
    )


def test_no_layer_is_left_blank(check, tmp_path):
    save_file(NET | {"t": np.ones(1, np.float32)}, tmp_path / "net")
    blank = "DATA...weight of shape [2, 3] was neither drawn nor loaded..."
    skip = 'name -> name.startsWith("table") ? name : null'
    check(
        {
            'Checkpoint.fromTensors("net", () -> heap Hidden());': blank,
            f'Checkpoint.fromTensors("net", () -> heap Net(), {skip});': blank,
            'Checkpoint.fromTensors("net", () -> heap Linear(0, 1, 1));': "SHAPE...",
            IS_DRAWN: "true",
            f'Checkpoint.fromPyTorch("net", () -> heap Net(), {RENAME}); {IS_DRAWN}': "true",
        },
        prelude=PRELUDE,
    )


def test_nothing_made_from_a_blank_passes_for_a_result(check, tmp_path):
    save_file({"a.weight": MATRIX, "a.bias": MATRIX[:, 1].copy()}, tmp_path / "net")
    first = 's -> s.startsWith("a") ? s : null'
    line = f'var n = Checkpoint.fromPyTorch("net", () -> heap Pair(), {first});'
    check(
        {line + show("n.b.forward(Tensor.ones([2]))"): "[nan, nan, nan]"},
        prelude="""import oblea.nn.*;
            class Pair { Linear a = heap Linear(2, 3, 1);
                NarrowLinear<int8> b = heap NarrowLinear<int8>(a); }""",
    )


def test_narrow_layers_are_transposed_too(check, tmp_path):
    square = np.array([[1, 2], [3, 4]], np.int8)
    rest = {"bias": np.zeros(2, np.float32), "scale": np.ones(2, np.float32)}
    kinds = {"float16": np.float32, "bfloat16": np.float32, "int8": np.int8}
    for kind, stored in kinds.items():
        save_file({"weight": square.astype(stored)} | rest, tmp_path / kind)
    load = 'Checkpoint.fromPyTorch("{0}", () -> heap NarrowLinear<{0}>(heap Linear(2, 2, 0)))'
    check(
        {show(load.format(kind) + ".weight"): "[[1, 3], [2, 4]]" for kind in kinds},
        prelude="import oblea.nn.*;",
    )


def test_loading_draws_nothing_and_makes_no_second_copy(run_source, tmp_path):
    side, count = 1024, 24
    layers = {f"{i}.weight": np.full((side, side), i, ml_dtypes.bfloat16) for i in range(count)}
    save_file(layers, tmp_path / "big")
    source = f"""
        import oblea.data.*;
        import oblea.nn.*;
        static int64 peak() {{
            String rest = Data.text("/proc/self/status").split("VmHWM:")[1];
            return int64.parse(rest.split("kB")[0].trim()) * 1024;
        }}
        int64 before = peak();
        var tables = Checkpoint.fromTensors("big", () -> {{
            var all = heap Embedding[{count}];
            for (int64 i = 0; i < {count}; i++) all[i] = heap Embedding({side}, {side}, i);
            return all;
        }});
        System.stdout.println("{{}} {{}}", peak() - before, Runtime.kernelLaunches());
        System.stdout.println(tables[7].weight.mean());"""
    done = run_source(source, env={"OBLEA_GUARD": ""})
    growth, kernels, mean = map(float, done.stdout.split())
    assert (kernels, mean) == (0, 7)
    assert growth < 1.5 * count * side * side * 4
