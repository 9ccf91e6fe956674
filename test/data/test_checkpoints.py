"""`Checkpoint`, against the `safetensors` package in both directions."""

import json
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

CLASSES = """
class Layer {
    Tensor<float32> weight = Tensor.zeros<float32>([2, 3]);
    @Frozen Tensor<float32> bias = Tensor.zeros<float32>([2]);
    float32 epsilon = 0.5f;
}
class Pair { Layer a; Layer b; Pair(Layer a, Layer b) { this.a = a; this.b = b; } }
class Everything {
    Layer[] layers = [heap Layer(), null];
    Tensor<float32>[] params = [layers[0].weight];
    Tensor<int64> view = Tensor.zeros<int64>([3, 4]).slice(1, 1, 3).transpose();
    Tensor<boolean> mask = Tensor.zeros<boolean>([3]);
    Tensor<uint8> none = Tensor.zeros<uint8>([0, 2]);
    Tensor<float16> half = Tensor.zeros<float16>([]);
    Tensor<bfloat16> brain = Tensor.zeros<bfloat16>([1]);
    boolean flag;
    int32 step;
    float64 rate;
    int64[] seeds = [0, 0];
    Everything self = this;
    String name = "kept";
    Tensor<float32> absent;
    (float32) -> float32 function = x -> x;
}
"""
EVERYTHING = {
    "layers.0.weight": np.arange(6, dtype=np.float32).reshape(2, 3),
    "layers.0.bias": np.array([7, 8], np.float32),
    "layers.0.epsilon": np.array(0.25, np.float32),
    "view": np.array([[1, 2, 3], [4, 5, -(2**60)]]),
    "mask": np.array([True, False, True]),
    "none": np.zeros((0, 2), np.uint8),
    "half": np.array(1.5, np.float16),
    "brain": np.array([-2.5], ml_dtypes.bfloat16),
    "flag": np.array(True),
    "step": np.array(-3, np.int32),
    "rate": np.array(0.1),
    "seeds": np.array([5, 6]),
}
LAYER = {"weight": np.ones((2, 3), np.float32), "bias": np.full(2, 2, np.float32)}
ZEROS, ONES = "[[0, 0, 0], [0, 0, 0]]", "[[1, 1, 1], [1, 1, 1]]"


def show(*expressions):
    return (
        f'System.stdout.println("{" ".join(["{}"] * len(expressions))}", {", ".join(expressions)});'
    )


def raw(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(begin=0, end=4, dtype="F32", shape=(1,)):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def test_every_kind_of_field_goes_both_ways(check, tmp_path):
    save_file(EVERYTHING | {"absent": np.zeros(1)}, tmp_path / "theirs")
    check(
        {
            show('Checkpoint.load("theirs", e)'): "[absent]",
            show("e.params[0]", "e.view.get2(1, 0)", "e.step + 1", "e.flag", "e.seeds", "e.name"): (
                "[[0, 1, 2], [3, 4, 5]] 4 -2 true [5, 6] kept"
            ),
            'Checkpoint.save("ours", e);': "",
            show('Checkpoint.names("ours")'): f"[{', '.join(EVERYTHING)}]",
            show('Checkpoint.read<int32>("ours", "self.params.0")'): "[[0, 1, 2], [3, 4, 5]]",
            show('Checkpoint.read<float32>("ours", "rate")'): "0.1",
        },
        prelude=CLASSES + "var e = heap Everything();",
    )
    saved = load_file(tmp_path / "ours")
    assert saved.keys() == EVERYTHING.keys()
    for name, expected in EVERYTHING.items():
        np.testing.assert_array_equal(saved[name], expected, strict=True)
    with safe_open(tmp_path / "ours", "numpy") as file:
        assert file.metadata()["oblea.version"] == "1"
    contents = (tmp_path / "ours").read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    header = json.loads(contents[8:start])
    assert all((start + header[k]["data_offsets"][0]) % v.itemsize == 0 for k, v in saved.items())


def test_the_first_version_still_opens(check):
    """The file was written by version 1 of the format. Never write it again."""
    path = Path(__file__).with_name("version1.safetensors")
    check(
        {
            show(f'Checkpoint.load("{path}", p)', "p.a.weight", "p.b.bias", "p.b.epsilon"): (
                f"[] {ONES} [2, 2] 0.25"
            )
        },
        prelude=CLASSES + "var p = heap Pair(heap Layer(), heap Layer());",
    )


TRAINER = """
import oblea.nn.*; import oblea.optim.*; import oblea.train.*;
Module[] layers = [heap Linear(2, 2, 1), heap LayerNorm(2), heap Dropout(0.1f, 2),
                   heap Linear(2, 2, 3)];
var model = heap Sequential(layers);
var options = heap TrainerOptions();
options.scaler = heap LossScaler();
var trainer = heap Trainer(model, heap AdamW(Tree.leaves(model), 0.1), Random.normal([3, 2], 4),
                           Tensor.of<int64>([0, 1, 0]), options);
"""


def test_a_trainers_state_of_the_first_version_still_opens(check, tmp_path):
    """The file was written by version 1 of the format, after one epoch. Never write it again."""
    path = Path(__file__).with_name("version1_trainer.safetensors")
    check({f'trainer.load("{path}"); trainer.save("again");': ""}, prelude=TRAINER)
    again = load_file(tmp_path / "again")
    for name, expected in load_file(path).items():
        np.testing.assert_array_equal(again[name], expected, strict=True)


VIEWS = """
import oblea.nn.*; import oblea.optim.*; import oblea.train.*;
class Tied implements Module {
    Tensor<float32> out = Random.normal([2, 2], 1);
    Tensor<float32> back = out.transpose();
    Tensor<float32> last = Random.normal([2, 2], 2);
    Tensor<float32> forward(Tensor<float32> x) { return x.matmul(out).matmul(back).matmul(last); }
}
var model = heap Tied();
var trainer = heap Trainer(model, heap Adam(Tree.leaves(model), 0.1), Random.normal([3, 2], 4),
                           Tensor.of<int64>([0, 1, 0]));
"""


def test_a_state_that_counts_a_view_as_a_parameter_still_opens(check, tmp_path):
    """The first release wrote the file, with moments for `back` too. Never write it again."""
    path = Path(__file__).with_name("version1_views.safetensors")
    untied = "model.back = model.back.copy();"
    check(
        {
            f'trainer.load("{path}"); trainer.save("again");': "",
            f'{untied} trainer.load("{path}");': "DATA: ... past the end of an array of length 2",
        },
        prelude=VIEWS,
    )
    old, again = load_file(path), load_file(tmp_path / "again")
    assert len(again) == len(old) - 2
    for name, found in again.items():
        expected = old[name.replace("state.1.", "state.2.")]
        np.testing.assert_array_equal(found, expected, strict=True)


def test_such_a_state_opens_without_its_model(check, tmp_path):
    """The optimizer of a weight, its transpose and a bias, as the first release named its parts."""
    shapes = [(2, 3), (3, 2), (2,)]
    tensors = {name: np.array(0.5) for name in ("lr", "momentum", "weightDecay")}
    tensors |= {"steps": np.array(1), "nesterov": np.array(False)}
    for i, shape in enumerate(shapes):
        tensors[f"narrow.params.{i}"] = np.ones(shape, np.float32)
        tensors[f"narrow.state.{i}.0"] = np.full(shape, i, np.float32)
    save_file(tensors, tmp_path / "old", {"oblea.version": "1"})
    check(
        {show('Checkpoint.load("old", sgd)') + 'Checkpoint.save("again", sgd);': "[]"},
        prelude="import oblea.optim.*; var w = Tensor.zeros([2, 3]);"
        "var all = [w, w.transpose(), Tensor.zeros([2])];"
        "var sgd = heap SGD(Tree.leaves(all), 0.1, 0.9);",
    )
    assert load_file(tmp_path / "again")["narrow.state.1.0"].tolist() == [2, 2]


def test_a_layers_settings_need_not_be_in_another_programs_file(check, tmp_path):
    save_file({"weight": np.full(2, 3, np.float32), "bias": np.ones(2, np.float32)}, tmp_path / "f")
    check(
        {show('Checkpoint.load("f", norm)', "norm.weight", "norm.epsilon"): "[] [3, 3] 0.5"},
        prelude="import oblea.nn.*; var norm = heap LayerNorm(2, 0.5f);",
    )


def test_a_model_of_another_program_loads(check, tmp_path):
    halves = {"weight": LAYER["weight"].astype(ml_dtypes.bfloat16), "bias": np.array([2.0, 3.0])}
    extra = {'é"': np.zeros(1, ml_dtypes.float8_e4m3fn), "deep": np.zeros((1,) * 9, np.int8)}
    save_file(halves | extra, tmp_path / "f", {"format": "pt"})
    check(
        {
            show('Checkpoint.loadTensors("f", l).count()', "held", "l.bias", "l.epsilon"): (
                f"2 {ONES} [2, 3] 0.5"
            ),
            'Checkpoint.read<float32>("f", "é\\"");': "DATA: 'f': 'é\"': ... the type 'F8_E4M3'",
            'Checkpoint.read<float32>("f", "deep");': "DATA: 'f': 'deep': ... 8 axes, not 9",
            'Checkpoint.read<float32>("f", "w");': "DATA: ... named 'w', found only ...'weight'...",
        },
        prelude=CLASSES + "var l = heap Layer(); var held = l.weight;",
    )


def test_a_shared_tensor_loads_from_any_of_its_paths(check, tmp_path):
    layer = LAYER | {"epsilon": np.array(9, np.float32)}
    a, b = ({f"{side}.{k}": v for k, v in layer.items()} for side in "ab")
    save_file(b, tmp_path / "second")
    save_file(a | b, tmp_path / "both")
    save_file(a | b | {"b.bias": np.zeros(2, np.float32)}, tmp_path / "untied")
    check(
        {
            show('Checkpoint.load("second", tied)', "l.weight"): f"[] {ONES}",
            show('Checkpoint.load("both", tied)'): "[]",
            'Checkpoint.load("untied", tied);': "DATA: 'untied': 'b.bias': ... with 'a.bias', ...",
        },
        prelude=CLASSES + "var l = heap Layer(); var tied = heap Pair(l, l);",
    )


def test_nothing_is_left_out_in_silence(check, tmp_path):
    save_file({"step": np.array(7)}, tmp_path / "renamed")
    save_file(LAYER, tmp_path / "tensors")
    save_file({"0": np.ones(2), "1": np.zeros(2)}, tmp_path / "two")
    check(
        {
            'Checkpoint.load("renamed", c);': "DATA: ... named 'steps', found only 'step'...",
            'Checkpoint.loadTensors("renamed", c);': "DATA: ... a value named 'steps', ...",
            'Checkpoint.load("tensors", l);': "DATA: ... 'epsilon', ...loadTensors...",
            'Checkpoint.load("two", [t]);': "DATA: 'two': '1': ... an array of length 1",
            'Checkpoint.load("two", [t, t.reshape([2])]);': "DATA: ... '0': ... same memory, ...",
            show("t", "l.weight"): f"[5, 6] {ZEROS}",
        },
        prelude=CLASSES
        + "class Counter { int64 steps; } var c = heap Counter(); var l = heap Layer();"
        + "var t = Tensor.of([5.0, 6.0]);",
    )


def test_a_linear_from_pytorch_needs_the_callers_word(check, tmp_path):
    square, wide = np.array([[1.0, 2], [3, 4]]), np.arange(6.0).reshape(3, 2)
    tensors = {
        "first.weight": square,
        "first.bias": np.zeros(2),
        "last.weight": wide,
        "last.bias": np.zeros(3),
        "table.weight": square,
        "norm.weight": np.ones(2),
        "norm.bias": np.ones(2),
    }
    save_file(tensors, tmp_path / "f")
    kept, swapped = "[[1, 2], [3, 4]]", "[[1, 3], [2, 4]]"
    check(
        {
            'Checkpoint.load("f", n.first, "first");': "DATA: ... square ...loadPyTorch, ...",
            'Checkpoint.load("f", n.last, "last");': "DATA: ... use Checkpoint.loadPyTorch",
            show('Checkpoint.loadPyTorch("f", n)', "n.first.weight", "n.table.weight"): (
                f"[] {swapped} {kept}"
            ),
            show("n.last.weight"): "[[0, 2, 4], [1, 3, 5]]",
            'Checkpoint.loadTensors("f", n.first, "first"); ' + show("n.first.weight"): kept,
            'Checkpoint.loadTensors("f", n.table, "table", [n.table.weight]); '
            + show("n.table.weight"): swapped,
            'Checkpoint.loadTensors("f", n, "", [n.first.bias]);': "SHAPE: only a matrix ...",
            "var o = heap Net(); o.table.weight = o.first.weight; "
            'Checkpoint.loadPyTorch("f", o);': (
                "DATA: a Linear and an Embedding hold one tensor..."
            ),
            'Checkpoint.save("ours", n); ' + show('Checkpoint.load("ours", n)'): "[]",
        },
        prelude="""
            import oblea.nn.*;
            class Net {
                Linear first = heap Linear(2, 2, 1);
                @Frozen Linear last = heap Linear(2, 3, 2);
                Embedding table = heap Embedding(2, 2, 3);
                LayerNorm norm = heap LayerNorm(2);
            }
            var n = heap Net();
        """,
    )


TIED = """
import oblea.nn.*;
class Tied { Embedding embed = heap Embedding(3, 2, 1); Linear head = heap Linear(2, 3, 2); }
var apart = heap Tied();
var tied = heap Tied();
tied.head.weight = tied.embed.weight.transpose();
"""
TABLE = np.arange(6, dtype=np.float32).reshape(3, 2)
# `safetensors.torch.save_model` keeps the first name in sorted order, and maps the others to it.
TIES = {"head.weight": "embed.weight", "format": "pt"}


def check_tied(check, path):
    both = "[] [[0, 1], [2, 3], [4, 5]] [[0, 2, 4], [1, 3, 5]]"
    cases = {
        show(
            f'Checkpoint.loadPyTorch("{path}", {m})', f"{m}.embed.weight", f"{m}.head.weight"
        ): both
        for m in ("apart", "tied")
    }
    cases[show(f'Checkpoint.read<int32>("{path}", "head.weight").shape()')] = "[3, 2]"
    cases[show(f'Checkpoint.names("{path}")')] = "[embed.weight, head.bias]"
    check(cases, prelude=TIED)


def test_tied_weights_from_pytorch(check, tmp_path):
    save_file({"embed.weight": TABLE, "head.bias": TABLE[:, 0].copy()}, tmp_path / "f", TIES)
    check_tied(check, "f")


def test_shards(check, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    save_file({"embed.weight": TABLE}, folder / "1.safetensors", {"format": "pt"})
    # A download cache keeps links to its files.
    save_file({"head.bias": np.ones(3)}, tmp_path / "blob", {"format": "pt"})
    (folder / "2.safetensors").symlink_to("../blob")
    shards = {"embed.weight": "1.safetensors", "head.bias": "2.safetensors"}
    index = {"metadata": TIES | {"total_size": 48}, "weight_map": shards}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
    check_tied(check, "model/model.safetensors.index.json")

    def listing(shard):
        return json.dumps({"weight_map": {"head.bias": shard}})

    indexes = [
        (listing("../blob"), "... a file in the index's folder, found '../blob'"),
        (listing(str(tmp_path / "blob")), "... a file in the index's folder, found '/..."),
        (listing(1), "... a file in the index's folder, found number"),
        (listing("3.safetensors"), "cannot read '3.safetensors': No such file ..."),
        (listing("1.safetensors"), "... in '1.safetensors', which does not have it"),
        (listing("0"), "'0': expected a safetensors file, ..."),
        ('{"layers": 12}', "... without a 'weight_map'"),
        ('{"weight_map": ' + "[" * 100_000, "... found invalid JSON"),
    ]
    cases = {}
    for i, (text, message) in enumerate(indexes):
        (folder / str(i)).write_text(text)
        cases[f'Checkpoint.names("model/{i}");'] = f"DATA: 'model/{i}': {message}"
    check(cases)


def test_a_failed_load_changes_nothing(check, tmp_path):
    good = LAYER | {"epsilon": np.array(9, np.float32)}
    files = [
        ({"weight": LAYER["weight"]}, "expected a tensor named 'bias', found only 'weight'"),
        (good | {"bias": np.ones((1, 2))}, "'bias': expected shape [2], found [1, 2]"),
        (good | {"bias": np.ones(2, np.int32)}, "'bias': expected float32, found int32"),
        (good | {"bias": np.array([1, 1e300])}, "'bias': ... float32 can hold, found 1e+300 ..."),
        (good | {"epsilon": np.ones(2)}, "'epsilon': expected shape [], found [2]"),
    ]
    cases = {}
    for i, (tensors, message) in enumerate(files):
        save_file(tensors, tmp_path / str(i))
        cases[f'Checkpoint.load("{i}", l);'] = f"DATA: '{i}': {message}"
    cases[show("l.weight", "l.bias", "l.epsilon")] = f"{ZEROS} [0, 0] 0.5"
    check(cases, prelude=CLASSES + "var l = heap Layer();")


def test_unusual_objects(check, tmp_path):
    save_file({"0": np.array([[1.0, 2.0]] * 3)}, tmp_path / "repeating")
    save_file({"0": np.array([[1.0, 2.0], [1.0, 2.0], [1.0, 3.0]])}, tmp_path / "differing")
    check(
        {
            'Checkpoint.load("differing", [wide]);': "DATA: ... broadcast view ...",
            show('Checkpoint.load("repeating", [wide])', "row"): "[] [1, 2]",
            'Checkpoint.save("one", row);': "",
            show('Checkpoint.read<int32>("one", "")'): "[1, 2]",
            'Checkpoint.save("f", heap Odd());': "DATA: the name '__metadata__' is taken; ...",
            'Checkpoint.save("f", chain(100000));': "DATA: ... keep long lists in arrays",
            'Checkpoint.save("f", chain(0));': "NULL: argument 2 is null",
            show('Data.exists("f")'): "false",
        },
        prelude="""
            var row = Tensor.zeros<float32>([2]);
            var wide = row.broadcastTo([3, 2]);
            class Odd { int32 __metadata__; }
            class Link { int32 value; Link next; Link(Link next) { this.next = next; } }
            Link chain(int32 n) { return n == 0 ? null : heap Link(chain(n - 1)); }
        """,
    )


def test_damaged_files(check, tmp_path):
    four = bytes(4)
    twice = b'{"a": %s, "a": %s}' % ((json.dumps(entry()).encode(),) * 2)
    files = [
        (b"", "expected a safetensors file, ..."),
        (b"<!DOCTYPE html>", "expected a safetensors file, ... found '<!DOCTYP'"),
        (b"PK\3\4" + four, "the zip archive is damaged or cut short"),
        (raw({"a": entry()})[:20], "expected a safetensors header of ... bytes, found 12"),
        (raw({"a": entry()}, four[:3]), "expected 4 bytes after the header, found 3"),
        (raw({"a": entry()}, four * 2), "expected 4 bytes after the header, found 8"),
        (raw({"a": entry(), "b": entry()}, four), "... to run from offset 4, found [0, 4]"),
        (raw({"a": entry(0, 8, shape=[2]), "b": entry(8, 4)}, four), "... found [8, 4]"),
        (raw({"a": entry(shape=[10**12])}, four), "'a': expected 4000000000000 bytes ..."),
        (raw({"a": entry(shape=[2**62, 4])}, four), "'a': ... has too many elements"),
        (raw({"a": entry(shape=[-1])}, four), "... cannot have -1 in the 'shape' of 'a'"),
        (raw({"a": entry(shape=[[1]])}, four), "... cannot have a list in the 'shape' of 'a'"),
        (raw({"a": entry(end=2**63)}, four), "... in the 'data_offsets' of 'a'"),
        (
            raw({"a": {"dtype": "F32"}}),
            "expected a dtype, a shape and two data_offsets for 'a' ...",
        ),
        (raw({"a": entry(dtype="BOOL", shape=[4])}, b"\0\3\0\0"), "'a': ... found 3 at element 1"),
        (raw({"a": 1}), "... cannot have 1 for 'a'"),
        (raw(twice, four), "... has the key 'a' twice"),
        (raw(b"[" * 100_000), "... cannot have a list at its start"),
        (raw(b'{"\xff"'), "... not valid JSON at its byte 3"),
        (raw({"__metadata__": {"oblea.version": "2"}}), "... found '2'; it needs a newer Oblea"),
    ]
    cases = {}
    for i, (contents, message) in enumerate(files):
        (tmp_path / str(i)).write_bytes(contents)
        cases[f'Checkpoint.read<float32>("{i}", "a");'] = f"DATA: '{i}': {message}"
    later = {"__metadata__": None, "a": entry() | {"new": [{"shape": [1.5]}]}}
    (tmp_path / "later").write_bytes(raw(later, four))
    check(cases | {show('Checkpoint.read<float32>("later", "a")'): "[0]"})
