"""One case for each rule that makes a program invalid, and its nearest valid neighbours."""

import hashlib
import struct

import pytest

PRELUDE = """\
%m = buffer 6 dtype=f32 slot=0
%v = load %m
%x = reshape %v shape=[2 3]
%s = index %v 0
%n = buffer 1 dtype=i32 slot=1
%iv = load %n
%i = index %iv 0
%p = cmplt %i 1
%bit = cast %p dtype=i32
%void = assert 1 1
"""
NOT_LITERALS = "+1 0x10 1_000 . 1e 1e+ e5 1.5f -nan NaN infinity True --1 - 1.2.3"
HASH = "0" * 64
STORED = "%w = store %m %v ; %m1 = after %m %w"

# `^` marks where the error is.
INVALID = [
    # Syntax
    ("^a = const 1", "starts with '%'"),
    ("^% = const 1", "starts with '%'"),
    ("^%a-b = const 1", "starts with '%'"),
    ("%a ^const 1", "expected '='"),
    ("%a =^", "expected an op"),
    ("%a = ^Add 1 1", "unknown op"),
    ("^%v = const 1", "bound already, on line 2"),
    ("%a = add ^%a 1", "not bound"),
    ("%a = add ^%b 1 ; %b = const 1", "not bound"),
    ("%a = ^add 1", "takes 2 operands, not 1"),
    ("%a = ^neg 1 2", "takes 1 operand, not 2"),
    ("%a = ^stack", "at least 1"),
    ("%a = add 1 1 ^dtype=i32", "no attribute"),
    ("%a = cast 1 dtype=f32 ^dtype=f32", "twice"),
    ("%a = ^cast 1", "needs the attribute 'dtype'"),
    ("%a = cast dtype=f32 ^1", "follows an attribute"),
    ("%a = cast 1 ^dtype =f32", "no blank before"),
    ("%a = cast 1 ^dtype= f32", "no blank after"),
    ("%a = cast 1 dtype=^[f32]", "takes a word"),
    ("%a = cast 1 dtype=^void", "bool, i32 or f32"),
    ("%a = reshape %v shape=^6", "takes a list"),
    ("%a = reshape %v ^[2 3]", "later revision"),
    ("%a = reshape %v shape=[^2, 3]", "not commas"),
    ("%a = reshape %v shape=^[2 # 3]", "no ']'"),
    ("%a = reshape %v shape=[2 3]^]", "blank after"),
    ("%a = const 1^\r%b = const 2", "CR alone"),
    *((f"%a = const ^{text}", "not a literal") for text in NOT_LITERALS.split()),
    ("%a = const ^2147483648", "outside i32"),
    ("%a = const ^-2147483649", "outside i32"),
    # Elementwise ops
    ("%a = const ^%i", "needs a literal"),
    ("%a = const 1.0 dtype=^i32", "only f32"),
    ("%a = add 1 ^1.0", "to match"),
    ("%a = mul %v ^2.0", "needs f32 [6]"),
    ("%a = add %v ^%x", "to match"),
    ("%a = detach ^%void", "needs a value, but '%void' is void"),
    ("%a = add ^%m %v", "is f32 memory [6]"),
    *((f"%a = {op} ^true true", "i32 or f32") for op in ["add", "mul", "max", "cmplt", "sub"]),
    *((f"%a = {op} ^true", "i32 or f32") for op in ("neg", "relu")),
    *((f"%a = {op} ^1.0 1.0", "i32 or bool") for op in ("xor", "cmpeq")),
    *((f"%a = {op} ^1.0 1.0", "needs i32,") for op in ("shl", "div", "mod")),
    *(
        (f"%a = {op} ^1", "needs f32")
        for op in ["recip", "exp2", "log2", "sqrt", "sin", "exp", "log", "floor"]
    ),
    ("%a = fdiv ^1 1", "needs f32"),
    ("%a = where ^1 2 3", "condition"),
    ("%a = where ^true %v %v", "bool [6]"),
    ("%a = where true 1 ^1.0", "to match"),
    ("%a = bitcast ^true dtype=i32", "i32 or f32"),
    ("%a = bitcast 1 dtype=^bool", "not bool"),
    ("%a = assert 1 ^1.0", "to match"),
    ("%a = assert %v ^%x", "to match"),
    ("%a = assert ^%m %m", "needs a value"),
    # Shape ops
    ("%a = reshape ^%v shape=[4]", "as many elements"),
    ("%a = reshape %v shape=[^0 6]", "at least 1"),
    ("%a = reshape %v shape=[^6.0]", "an integer"),
    ("%a = reshape ^%m shape=[6]", "needs a value"),
    ("%a = permute %x order=^[0 0]", "each axis"),
    ("%a = permute %x order=^[0]", "each axis"),
    ("%a = expand 1 shape=^[]", "at least one axis"),
    ("%a = expand ^%v shape=[2 6]", "a scalar, or"),
    ("%a = expand ^%x shape=[4 3]", "a scalar, or"),
    ("%a = ^expand 1 shape=[2147483647 2147483647 2147483647]", "2^40"),
    ("%a = ^pad %x pads=[2147483647 2147483647 2147483647 2147483647]", "2^40"),
    ("%a = pad %x pads=^[1 1]", "two numbers"),
    ("%a = pad %v pads=[^-1 1]", "at least 0"),
    ("%a = ^shrink %x 0 shape=[1 1]", "one offset and one size"),
    ("%a = ^shrink %v 0 shape=[]", "one offset and one size"),
    ("%a = shrink %v ^0.0 shape=[1]", "i32 scalar"),
    ("%a = stack %v ^%x", "to match"),
    ("%a = ^index %v", "at least 2"),
    ("%a = index ^%v 0 0", "an axis for each"),
    ("%a = index %v ^%iv", "i32 scalar"),
    ("%a = index ^%m 0", "needs a value"),
    ("%a = ^reduce %v", "'op'"),
    ("%a = reduce %v op=^min", "add, mul or max"),
    ("%a = reduce %v op=add pop=^0", "at least 1"),
    ("%a = reduce ^%x op=add pop=3", "rank of at least 3"),
    ("%a = reduce ^%s op=add", "rank of at least 1"),
    ("%b = stack true ; %a = reduce ^%b op=max", "i32 or f32"),
    ("%a = matmul ^%v %x", "a matrix"),
    ("%a = matmul %x ^%x", "f32 [3 N]"),
    # Gradients
    ("%a = gradient ^%v %v", "a scalar"),
    ("%a = gradient ^%i %v", "needs f32"),
    ("%a = gradient %s ^%i", "needs f32"),
    ("%a = gradient %s ^%m", "needs a value"),
    ("%a = gradient %s ^1.0", "constant"),
    ("%c = const 1 dtype=f32 ; %a = gradient %s ^%c", "constant"),
    ("%y = reduce %v op=mul ; %a = ^gradient %y %v", "'reduce op=mul', on line 11"),
    ("%y = index %v %bit ; %a = ^gradient %y %v", "not a constant"),
    ("%j = add 1 1 ; %y = index %v %j ; %a = ^gradient %y %v", "not a constant"),
    ("%y = index %v 6 ; %a = ^gradient %y %v", "out of range"),
    ("%t = shrink %v %bit shape=[1] ; %y = index %t 0 ; %a = ^gradient %y %v", "not a constant"),
    (f"{STORED} ; %l = load %m1 ; %y = index %l 0 ; %a = ^gradient %y %v", "memory"),
    # Memory
    ("%a = alloc ^0 dtype=f32", "at least 1"),
    ("%a = alloc ^1.0 dtype=f32", "an integer"),
    ("%c = const 1 ; %a = alloc ^%c dtype=f32", "needs a literal"),
    ("%a = alloc 1 dtype=f32 ^slot=5", "no attribute"),
    ("%a = ^buffer 1 dtype=f32", "'slot'"),
    ("%a = buffer 1 dtype=f32 slot=^-1", "at least 0"),
    ("%a = buffer 6 dtype=f32 slot=^0", "another buffer"),
    ("%a = buffer 2 dtype=i32 slot=5 ^data=[1]", "has 1 items"),
    ("%a = buffer 2 dtype=f32 slot=5 data=[1.0 ^2]", "holds f32"),
    ("%a = buffer 1 dtype=bool slot=5 data=[^1]", "holds bool"),
    ("%a = buffer 1 dtype=i32 slot=5 ^url=a", "each other"),
    (f"%a = buffer 1 dtype=i32 slot=5 ^sha256={HASH}", "each other"),
    (f"%a = buffer 1 dtype=i32 slot=5 ^data=[1] url=a sha256={HASH}", "exclude"),
    (f"%a = buffer 1 dtype=i32 slot=5 url=a sha256=^{HASH[1:]}", "64 lowercase"),
    (f"%a = buffer 1 dtype=i32 slot=5 url=a sha256=^A{HASH[1:]}", "64 lowercase"),
    *(
        (f"%a = buffer 1 dtype=i32 slot=5 url=^{path} sha256={HASH}", "relative path")
        for path in ("../a", "/a", "./a", "a//b", "a/", ".a", "-a", "a+b", "file://a")
    ),
    ("%a = ^shrink %m 0 shape=[2 3]", "flat"),
    ("%a = ^shrink %m shape=[]", "flat"),
    ("%a = load ^%v", "needs memory"),
    ("%a = store ^%v %v", "needs memory"),
    ("%a = store %m ^%x", "f32 [6]"),
    ("%a = store %m ^%m", "needs a value"),
    ("%a = store %n ^1", "i32 [1]"),
    ("%a = after %m ^%void", "needs a store"),
    ("%c = shrink %m 0 shape=[6] ; %w = store %c %v ; %a = after ^%c %w", "not a view"),
    (f"{STORED} ; %a = after %m1 ^%w", "exactly the version"),
    (f"{STORED} ; %a = after %n ^%w", "exactly the version"),
    ("%w = ^store %m %v", "needs an 'after'"),
    (f"{STORED} ; %c = shrink %m 0 shape=[] ; %u = ^store %c 1.0", "at most one store"),
    (
        "%w = store %n %iv ; %n1 = after %n %w ; %l = load %n1 ; %j = index %l 0 ; "
        "%k = mod %j 1 ; %c = shrink %n %k shape=[] ; %a = ^load %c",
        "cyclic",
    ),
    # Loops and calls
    ("%a = ^range 4", "not supported"),
    ("%a = ^end %void %i", "not supported"),
    ("%a = ^param 0 dtype=f32", "not supported"),
    ("%a = ^call %s 1.0", "not supported"),
]


@pytest.mark.parametrize(("marked", "message"), INVALID, ids=[case[0] for case in INVALID])
def test_invalid(run_uir, marked, message):
    before = (PRELUDE + marked.replace(" ; ", "\n")).split("^")[0].split("\n")
    result = run_uir(PRELUDE + marked.replace("^", ""))
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"invalid: main.uir:{len(before)}:{len(before[-1]) + 1}: ")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


ALL = (-(2**31), 2**31 - 1)
INTERVALS = [
    ("%o = const 7", (7, 7)),
    ("%o = cast %p dtype=i32", (0, 1)),
    ("%o = add %bit 3", (3, 4)),
    ("%o = sub 3 %bit", (2, 3)),
    ("%a = sub %bit 3 ; %o = mul %a %a", (4, 9)),
    ("%o = relu %i", (0, ALL[1])),
    ("%o = add %bit 2147483647", ALL),
    ("%o = mod %i 4", (-3, 3)),
    ("%a = add %bit 1 ; %o = mod %a 9", (0, 2)),
    ("%o = mod 7 4", (0, 3)),
    ("%o = mod %bit -4", ALL),
    ("%a = add 2 2 ; %o = mod %bit %a", ALL),
    ("%a = add %bit 2 ; %o = div -7 %a", (-3, -2)),
    ("%o = div 7 %bit", ALL),
    ("%o = div %i -1", ALL),
    ("%o = where true 2 5", (2, 5)),
    ("%a = stack 4 %bit 2 ; %o = index %a %i", (0, 4)),
    ("%a = expand 1 shape=[2] ; %o = index %a 0", ALL),
    *((f"%o = {op}", ALL) for op in ("detach 1", "stage 1", "xor 1 1", "shl 1 1")),
    *((f"%o = cast {x} dtype=i32", ALL) for x in ("1", "1.0")),
]


@pytest.mark.parametrize(("text", "interval"), INTERVALS, ids=[case[0] for case in INTERVALS])
def test_intervals(run_uir, text, interval):
    low, high = interval
    result = run_uir(f"{PRELUDE}{text} ; %w = shrink %v %o shape=[7]")
    assert result.returncode == 2
    assert (f"offset {low} " if low == high else f"[{low}, {high}]") in result.stderr


@pytest.mark.parametrize(
    ("window", "status"),
    [
        ("%x 1 %bit shape=[1 2]", 0),
        ("%x 1 %bit shape=[1 3]", 2),
        ("%v -1 shape=[1]", 2),
        ("%m %bit shape=[5]", 0),
        ("%m %bit shape=[6]", 2),
        ("%m 6 shape=[]", 2),
        ("%part 1 shape=[]", 0),
        ("%part 2 shape=[]", 2),
    ],
)
def test_windows(run_uir, window, status):
    result = run_uir(f"{PRELUDE}%part = shrink %m 1 shape=[2] ; %w = shrink {window}")
    assert (result.returncode, "provably" in result.stderr) == (status, status == 2)


@pytest.mark.parametrize(
    "data",
    [b"", b"\xef\xbb\xbf", b"# caf\xc3\xa9", b"\xef\xbb\xbf\t%0 \t= assert\t1 01#x\r\n\r\n \n"],
)
def test_layouts_of_text(run_uir, data):
    result = run_uir(data)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"\n# caf\xe9", "2:6: this is not UTF-8"), ("#".encode("utf-16"), "1:1: this is UTF-16")],
)
def test_other_encodings(run_uir, data, message):
    result = run_uir(data)
    assert result.returncode == 2
    assert result.stderr.startswith(f"invalid: main.uir:{message}")


def test_unreadable_files(oblea, tmp_path):
    (tmp_path / "folder.uir").mkdir()
    for name in ("missing.uir", "folder.uir"):
        result = oblea("run", name, cwd=tmp_path)
        assert result.returncode == 2
        assert result.stderr.startswith(f"invalid: {name}: cannot read this file")


def pinned(folder, dtype, size, data, digest=None):
    """A program beside its data, neither of which is in the working directory."""
    (folder / "data").mkdir()
    (folder / "data" / "a..b-1.bin").write_bytes(data)
    digest = digest or hashlib.sha256(data).hexdigest()
    path = folder / "main.uir"
    path.write_text(f"%a = buffer {size} dtype={dtype} slot=0 url=data/a..b-1.bin sha256={digest}")
    return path


@pytest.mark.parametrize(
    ("dtype", "data", "printed"),
    [
        ("f32", struct.pack("<2f", 1.5, -2), "[1.5, -2]"),
        ("i32", struct.pack("<2i", 0x8B1F, -2), "[35615, -2]"),
        ("bool", b"\1\0", "[true, false]"),
    ],
)
def test_data_files(oblea, tmp_path, dtype, data, printed):
    result = oblea("run", "--print-slot", 0, pinned(tmp_path, dtype, 2, data))
    assert (result.stdout, result.stderr) == (printed + "\n", "")


@pytest.mark.parametrize("problem", ["size", "hash", "boolean", "missing"])
def test_a_bad_file_invalidates_an_unused_buffer(oblea, tmp_path, problem):
    data = {"size": b"\0\0\0", "boolean": b"\0\2"}.get(problem, b"\0\1")
    path = pinned(tmp_path, "bool", 2, data, HASH if problem == "hash" else None)
    if problem == "missing":
        (tmp_path / "data" / "a..b-1.bin").unlink()
    result = oblea("run", path)
    assert result.returncode == 2
    assert result.stderr.startswith(f"invalid: {path}:1:37: ")
    assert "a..b-1.bin" in result.stderr
