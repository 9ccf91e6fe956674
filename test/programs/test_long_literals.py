"""A long list of numbers is read in one piece, and means what it would item by item."""

import random

import pytest

INTEGERS = ["0", "-0", "127", "-128"]
REALS = ["-0.0", "1.", "0.1", "1e-60", "-1e-45", "1.00000005960464477539062501", "6.5E+4"]


@pytest.mark.parametrize(
    ("kind", "items"),
    [
        ("int8[]", INTEGERS),
        ("var", INTEGERS),
        ("var", [*INTEGERS, "-123456789012345678"]),
        ("var", INTEGERS + REALS),
        ("float32[]", [*INTEGERS, *REALS, "16777217"]),
        ("float16[]", INTEGERS + REALS),
        ("var", [f"{each}f" for each in INTEGERS + REALS]),
    ],
)
def test_both_ways_of_reading_agree(run_source, kind, items):
    items = random.Random(0).sample(items * 8, 8 * len(items))
    text = ",\r\n\t".join(items)
    done = run_source(f"""
        {kind} whole = [{text},];
        {kind} single = [/* This hides the list. */ {text}];
        whole = true ? whole : single;
        single = true ? single : whole;
        for (var list : [whole, single]) {{
            for (var item : list) System.stdout.print("{{:.17e}} ", (float64) item);
            System.stdout.println("");
        }}""")
    assert done.returncode == 0, done.stderr
    first, second = done.stdout.splitlines()
    assert first == second
    assert len(first.split()) == len(items)


@pytest.mark.parametrize(
    ("kind", "item"), [("int8", "200"), ("uint8", "-1"), ("int64", "0.5"), ("float32", "1e39")]
)
def test_an_item_that_does_not_fit_is_located(run_source, kind, item):
    done = run_source(f"{kind}[] a = {{{'1, ' * 40}\n  2, {item}, 3}}; nothing();")
    assert f":2:6: error[CAJETA_ERROR_TYPE]: expected {kind}" in done.stderr
    assert f":2:{12 + len(item)}: error" in done.stderr


def test_a_leading_zero_is_refused(run_source):
    assert "no leading zero" in run_source(f"var a = [{'1, ' * 40}007, 9];").stderr


def test_a_million_numbers_take_little_memory(run_source):
    done = run_source(f"""
        import oblea.data.*;
        var t = Tensor.of<float32>([{"0.25, -1.5, " * 500_000}]);
        System.stdout.println("{{}} {{}}", t.sum(), Data.text("/proc/self/status"));""")
    assert done.stdout.startswith("-625000 "), done.stderr
    assert int(done.stdout.split("VmHWM:")[1].split()[0]) < 700 * 1024
