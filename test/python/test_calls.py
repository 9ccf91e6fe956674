"""Functions, the values other than tensors, and errors."""

import inspect
import io
import pickle
import sys
from fractions import Fraction

import numpy as np
import oblea
import pytest

SOURCE = """\
static int32 divide(int32 a, int32 b) { return a / b; }
/// Adds a multiple.
static float32 axpy(float32 x, float32 lambda, float32 y = 100) { return lambda * x + y; }
static uint8 byteOf(uint8 b) { return b; }
static int64 wide(int64 n) { return n; }
static boolean flip(boolean b) { return !b; }
static String greet(String who) { return "¡" + who + "!"; }
static int64[][] twice(int64[] items) { return [items, items]; }
static void say(String text) { System.stdout.println(text); System.stderr.print("e"); }
static void leave() { System.exit(3); }
static (float64) -> float64 scaler(float64 k) { return x -> x * k; }
static float64 apply((float64) -> float64 f) { return f(2); }
class Model {
    Tensor<float32> w = Tensor.of([1.0f, 2.0f]);
    Tensor<float32> tied;
    int32 steps = 7;
    Model next;
    static Model make() { var m = heap Model(); m.tied = m.w; m.next = m; return m; }
    static Model plain() { var m = heap Model(); m.tied = m.w; return m; }
}
@Grad static float32 loss(Model m) { return Tensor.sum(m.w * m.tied) * (float32) m.steps; }
@GradAll static float32 dot(Tensor<float32> a, Tensor<float32> b) { return Tensor.sum(a * b); }
System.stdout.println("script");
"""


@pytest.fixture(scope="module")
def m():
    return oblea.compile(SOURCE, name="calls.oblea")


def test_scalars_strings_and_lists(m):
    assert m.divide(np.int64(7), np.array(2, np.uint8)) == 3
    assert m.axpy(np.float32(1.5), 2, np.float64(0.25)) == 3.25
    assert m.axpy(Fraction(1, 2), np.longdouble(2), 0) == 1
    assert m.axpy(float("inf"), 1, 0) == float("inf")
    assert (m.byteOf(255), m.wide(-(2**63))) == (255, -(2**63))
    assert m.flip(np.False_) is True
    assert m.greet("añ\0o") == "¡añ\0o!"
    for items in ([0, 1], (0, 1), range(2), np.arange(2)):
        assert m.twice(items) == [[0, 1], [0, 1]]
    assert m.apply(m.scaler(4)) == 8


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "message"),
    [
        ("divide", (1, 2**31), OverflowError, "argument 'b': 2147483648 is out of range for int32"),
        ("byteOf", (-1,), OverflowError, "out of range for uint8"),
        ("wide", (np.uint64(2**63),), OverflowError, "out of range for int64"),
        ("axpy", (1e39, 1, 1), OverflowError, "out of range for float32"),
        ("wide", (1.0,), TypeError, "expected int64, got float"),
        ("wide", (True,), TypeError, "expected int64, got bool"),
        ("wide", (None,), TypeError, "expected int64, got NoneType"),
        ("flip", (1,), TypeError, "expected boolean, got int"),
        ("greet", (b"x",), TypeError, "expected String, got bytes"),
        ("twice", ([1, "2"],), TypeError, "argument 'items': item 1: expected int64, got str"),
        ("twice", (np.ones(2, np.int32),), TypeError, r"array of int32; .*astype\(np.int64\)"),
        ("loss", ({"w": None},), TypeError, "Model has the fields"),
        ("apply", (abs,), TypeError, "got builtin_function_or_method"),
        ("divide", (1,), TypeError, "missing a required argument: 'b'"),
        ("divide", (1, 2, 3), TypeError, "too many"),
    ],
)
def test_bad_arguments(m, name, arguments, kind, message):
    with pytest.raises(kind, match=message):
        m[name](*arguments)


def test_keywords_and_defaults(m):
    assert m.divide(b=2, a=8) == 4
    assert m.axpy(2, lambda_=3) == 106
    with pytest.raises(TypeError, match="unexpected keyword argument 'c'"):
        m.divide(1, 2, c=3)


def test_introspection(m):
    assert {"Model", "axpy", "loss"} <= set(dir(m))
    assert dir(m.Model) == ["make", "plain"]
    assert "Model.make" in m
    assert repr(m.divide) == "<oblea.Function int32 divide(int32 a, int32 b)>"
    assert repr(m).startswith("<oblea.Module 'calls.oblea': ")
    assert list(inspect.signature(m.axpy).parameters) == ["x", "lambda_", "y"]
    assert m.axpy.__doc__.endswith("Adds a multiple.")
    with pytest.raises(AttributeError, match="missing"):
        _ = m.missing
    with pytest.raises(KeyError, match="missing"):
        m["missing"]


def test_overloads_are_named_by_their_parameters():
    m = oblea.compile("int32 f(int32 n) { return 1; } int32 f(String s) { return 2; }")
    assert (m["f(int32)"](0), pickle.loads(pickle.dumps(m["f(String)"]))("")) == (1, 2)


def test_a_call_picks_its_overload():
    kinds = ["int32", "float32", "float64", "Tensor<float32>", "Tensor<float64>", "A", "B", "B[]"]
    source = "".join(f'static String f({kind} x) {{ return "{kind}"; }}' for kind in kinds)
    source += """static String f(int32 x, int32 y) { System.stdout.print("!"); return "two"; }
        static B b() { return heap B(); }"""
    m = oblea.compile(f"class A {{}} class B extends A {{}} class C {{ {source} }}").C
    f = pickle.loads(pickle.dumps(m.f))
    values = [1, np.float32(1), 1.0, np.ones((), np.float32), np.ones(2), m.b(), [m.b()]]
    assert list(map(m.f, values)) == [kind for kind in kinds if kind != "A"]
    assert f(1, y=2) == "two"
    with pytest.raises(TypeError, match=r"(?s)no overload of C.f fits.*astype\(np.float32\)"):
        f(np.ones(2, np.int32))
    with pytest.raises(TypeError, match=r"several .* module\['C.f\(A\)'\] or "):
        f(None)


@pytest.fixture(scope="module")
def shelf():
    return oblea.compile("""
        class Shelf { int32[] counts = [1, 2]; String[][] names = [["a"]]; }
        static Shelf make() { return heap Shelf(); }
        static String show(Shelf s) { return s.names[0][0] + s.counts[1]; }
        static void count(Shelf s) { s.counts[0]++; s.names = [["new"]]; }
        static void add(int32[] a, int32[] b) { a[0]++; b[0]++; }
        static int64 size(Shelf s) { return s.names.count() + s.counts.count(); }""")


def test_changes_to_the_array_in_a_field_are_never_lost(shelf):
    made = shelf.make()
    made.counts[-1] += 5
    made.names[0][0] = "b"
    assert (shelf.show(made), made.counts) == ("b7", [1, 7])
    for change in (lambda a: a.append(1), lambda a: a.__setitem__(slice(1), [])):
        with pytest.raises(TypeError, match="item by item"):
            change(made.counts)
    assert type(pickle.loads(pickle.dumps(made.counts))) is list


def test_the_array_in_a_field_is_shared_with_calls(shelf):
    made = shelf.make()
    counts = made.counts
    shelf.add(counts, [0])
    assert made.counts == [2, 2]
    for read in (lambda a: a[0], lambda a: np.array(a)[0], lambda a: ([] + a)[0], sum):
        before = read(counts)
        shelf.count(made)
        assert read(counts) == before + 1
    assert (counts, repr(counts)) == ([6, 2], "[6, 2]")


def test_a_list_or_a_dict_is_passed_by_value(shelf):
    numbers, fields = [1, 2], {"counts": [1, 2], "names": []}
    shelf.add(numbers, numbers)
    shelf.count(fields)
    assert (numbers, fields) == ([1, 2], {"counts": [1, 2], "names": []})


def test_one_value_may_fill_fields_of_different_types(shelf):
    assert shelf.size({"counts": (), "names": ()}) == 0


def test_objects(m):
    model = m.Model.make()
    assert model.next == model
    assert repr(model).endswith("steps=7, next=<Model>)")
    model.next, model.steps = None, 2
    model.w[0] = 3
    result = m.loss(model)
    assert (result.value, list(result.grads.w)) == (26, [12, 8])
    with pytest.raises(TypeError, match="expected int32"):
        model.steps = 1.5
    with pytest.raises(AttributeError, match="Model has no public field 'v'"):
        model.v = 1
    with pytest.raises(TypeError, match="Model"):
        m.loss(result)


def test_dicts_and_records_keep_shared_tensors(m):
    w = np.array([1, 2], np.float32)
    fields = {"w": w, "tied": w, "steps": 7, "next": None}
    cycle = oblea.Record("Model", **fields)
    for model in (fields, cycle, pickle.loads(pickle.dumps(m.Model.plain()))):
        assert list(m.loss(model).grads.w) == [14, 28]
    cycle.next = cycle
    with pytest.raises(RecursionError):
        m.loss(cycle)


def test_a_dict_makes_no_object_that_lacks_a_method():
    m = oblea.compile("""
        interface Face { int32 g(); }
        abstract class Part implements Face {}
        class Whole extends Part { int32 n; int32 g() { return n; } }
        class Named extends Whole { String toString() { return "named"; } }
        @Jit static int32 face(Face x) { return x.g(); }
        static int32 part(Part x) { return face(x); }
        static String whole(Whole x) { return "" + x + x.g(); }""")
    for function in (m.face, m.part):
        with pytest.raises(TypeError, match="methods without a body"):
            function({})
    assert m.whole({"n": 4}).endswith("4")


def test_grad_all_gives_a_list(m):
    result = m.dot(np.array([1, 2], np.float32), np.array([3, 4], np.float32))
    assert (result.value, [list(each) for each in result.grads]) == (11, [[3, 4], [1, 2]])


def test_errors_have_a_place_and_pickle(m):
    with pytest.raises(oblea.CompileError) as compiling:
        oblea.compile("\nstatic int32 f() { return nope; }\nstatic int32 g() { return no; }")
    with pytest.raises(oblea.RunError) as running:
        m.divide(1, 0)
    with pytest.raises(oblea.Exit) as leaving:
        m.leave()
    first, second, third = (
        pickle.loads(pickle.dumps(each.value)) for each in (compiling, running, leaving)
    )
    assert (first.code, first.line, first.column) == ("CAJETA_ERROR_NAME", 2, 27)
    assert [each.line for each in first.diagnostics] == [2, 3]
    assert (second.code, second.file, second.line) == ("CAJETA_ERROR_ARITHMETIC", "calls.oblea", 1)
    assert second.column > 40
    assert "return a / b;" in str(second)
    assert (type(third), third.status) == (oblea.Exit, 3)
    assert m.divide(6, 2) == 3


def test_printing_goes_through_python(m, capsys, monkeypatch):
    print("before")
    m.say("é")
    oblea.run(m)
    print("after")
    assert capsys.readouterr() == ("before\né\nscript\nafter\n", "e")
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr(sys, "stdout", closed)
    with pytest.raises(ValueError, match="closed file"):
        m.say("lost")


def test_counters_and_threads():
    f = oblea.compile("@Jit static float64 f(Tensor<float64> t) { return t.exp().sum(); }").f
    x, before, threads = np.linspace(0, 1, 300_000), oblea.counters()["plans"], oblea.threads()
    sums = set()
    for count in (1, 3, threads):
        oblea.set_threads(count)
        assert oblea.threads() == count
        sums.add(f(x))
    assert len(sums) == 1
    assert oblea.counters()["plans"] == before + 1
    with pytest.raises(ValueError, match="threads"):
        oblea.set_threads(0)
