"""Programs that are only just valid. test/lit/diagnostics/uir has the invalid ones."""

import hashlib
import struct

import pytest

PRELUDE = """\
%m = buffer 6 dtype=f32 slot=0
%v = load %m
%x = reshape %v shape=[2 3]
%n = buffer 1 dtype=i32 slot=1
%iv = load %n
%i = index %iv 0
%p = cmplt %i 1
%bit = cast %p dtype=i32
"""


@pytest.mark.parametrize(
    "window", ["%x 1 %bit shape=[1 2]", "%m %bit shape=[5]", "%part 1 shape=[]"]
)
def test_windows(run_uir, window):
    result = run_uir(f"{PRELUDE}%part = shrink %m 1 shape=[2] ; %w = shrink {window}")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "data",
    [b"", b"\xef\xbb\xbf", b"# caf\xc3\xa9", b"\xef\xbb\xbf\t%0 \t= assert\t1 01#x\r\n\r\n \n"],
)
def test_layouts_of_text(run_uir, data):
    result = run_uir(data)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def pinned(folder, dtype, size, data):
    """A program beside its data, neither of which is in the working directory."""
    (folder / "data").mkdir()
    (folder / "data" / "a..b-1.bin").write_bytes(data)
    digest = hashlib.sha256(data).hexdigest()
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
