"""Raw, IDX and .npy files, against NumPy."""

import gzip
import io
import struct
import zlib

import ml_dtypes
import numpy as np

STORED = ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
OURS = {
    "boolean": np.bool_,
    "uint8": np.uint8,
    "int32": np.int32,
    "int64": np.int64,
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
    "float32": np.float32,
    "float64": np.float64,
}
# `copy<E>(a, b)` reads a.npy as E and writes it to b.npy.
COPY = """
static <E> void copy(String a, String b) { Data.saveNpy(b + ".npy", Data.npy<E>(a + ".npy")); }
"""


def npy(array, version=None):
    out = io.BytesIO()
    np.lib.format.write_array(out, np.asanyarray(array), version)
    return out.getvalue()


def npy_with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + data


def idx(code, shape, data):
    return bytes([0, 0, code, len(shape)]) + struct.pack(f">{len(shape)}I", *shape) + data


def write(folder, files):
    for name, contents in files.items():
        (folder / name).write_bytes(contents)


def assert_saved(path, expected):
    if expected.dtype == ml_dtypes.bfloat16:
        expected = expected.astype(np.float32)
    np.testing.assert_array_equal(np.load(path), expected, strict=True, err_msg=path.name)


def run_copies(ask, folder, cases):
    """Each case is a file's bytes, the type to read it as, and the expected array."""
    write(folder, {f"{i}.npy": contents for i, (contents, _, _) in enumerate(cases)})
    lines = []
    for name in OURS:
        numbers = [i for i, case in enumerate(cases) if case[1] == name]
        if numbers:
            lines.append(f'for (int32 i : {numbers}) copy<{name}>("" + i, "out" + i);')
    assert ask(lines, prelude=COPY) == [""] * len(lines)
    for i, (_, _, expected) in enumerate(cases):
        assert_saved(folder / f"out{i}.npy", expected)


def test_every_stored_type_converts_to_every_element_type(ask, tmp_path):
    cases = []
    for code in STORED:
        for name, target in OURS.items():
            top = 2 if code == "b1" or name == "boolean" else 128
            values = np.random.default_rng(0).integers(0, top, 9000)
            if code[0] in "if" and name not in ("boolean", "uint8"):
                values -= 64
            for order in "<>":
                cases.append((npy(values.astype(order + code)), name, values.astype(target)))
    run_copies(ask, tmp_path, cases)


def test_versions_orders_and_shapes(ask, tmp_path):
    cases = []
    for shape in [(), (0,), (1,), (3, 0, 2), (2, 3), (4, 1, 3, 2), (2,) * 8]:
        values = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        files = [npy(values, version) for version in [(1, 0), (2, 0), (3, 0)]]
        files += [npy(values.astype(">i2", order="F")), gzip.compress(npy(values))]
        cases += [(contents, "float32", values) for contents in files]
    older = npy_with_header('{"shape": (2L, 1L), "fortran_order":True,"descr":"|u1"}\n', b"\5\6")
    cases.append((older, "int32", np.array([[5], [6]], np.int32)))
    run_copies(ask, tmp_path, cases)


def test_floats_round_once_to_nearest(ask, tmp_path):
    random = np.random.default_rng(1)
    values = random.normal(size=3000) * 10.0 ** random.integers(-9, 4, 3000)
    values = np.concatenate([values, [np.inf, -np.inf, np.nan, 65519.9, 1e-300]])
    # Through float32, these would land on a tie and round down.
    above_half_tie, above_bfloat_tie = 1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-8 + 2.0**-40
    singles = values.astype(np.float32)
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    cases = [
        (npy(values), "float32", singles),
        (npy(values), "float16", values.astype(np.float16)),
        (npy(singles), "bfloat16", singles.astype(ml_dtypes.bfloat16)),
        (npy(above_half_tie), "float16", np.array(1 + 2.0**-10, np.float16)),
        (npy(above_bfloat_tie), "bfloat16", np.array(1 + 2.0**-7, np.float32)),
        (npy(halves), "float32", halves.astype(np.float32)),
        (npy([-(2.0**63)]), "int64", np.array([-(2**63)])),
        (npy(np.uint64(2**63 - 1)), "int64", np.array(2**63 - 1)),
    ]
    run_copies(ask, tmp_path, cases)


def test_a_value_that_does_not_fit_is_an_error(check, tmp_path):
    late = np.zeros((3, 5000), np.int16, order="F")
    late[1, 4500] = 256
    cases = {}
    for i, (array, name, found) in enumerate(
        [
            (late, "uint8", "256 at [1, 4500]"),
            (np.array([[0, 1], [-1, 2]], ">i4"), "uint8", "-1 at [1, 0]"),
            ([1, 2], "boolean", "2 at [1]"),
            ([0.5], "boolean", "0.5 at [0]"),
            ([1.0, 1.5], "int32", "1.5 at [1]"),
            ([np.nan], "int64", "nan at [0]"),
            ([2.0**63], "int64", "9223372036854775808 at [0]"),
            (np.float32(2**31), "int32", "2147483648 at []"),
            (np.uint64(2**63), "int64", "9223372036854775808 at []"),
            ([65520], "float16", "65520 at [0]"),
            ([1e39], "float32", "1e+39 at [0]"),
            ([1e39], "bfloat16", "1e+39 at [0]"),
        ]
    ):
        (tmp_path / f"{i}").write_bytes(npy(array))
        cases[f'Data.npy<{name}>("{i}");'] = (
            f"DATA: '{i}': expected a value that {name} can hold, found {found}; the data is ..."
        )
    check(cases)


def test_views_are_saved_as_they_read(check, tmp_path):
    values = np.arange(24).reshape(2, 3, 4)
    np.save(tmp_path / "t.npy", values)
    views = {
        "t.transpose()": values.T,
        "t.slice(2, 1, 3)": values[:, :, 1:3],
        "t.index(0, 1)": values[1],
        "t.slice(0, 0, 1).broadcastTo([5, 3, 4])": np.broadcast_to(values[:1], (5, 3, 4)),
    }
    lines = {f'Data.saveNpy("{i}.npy", {view});': "" for i, view in enumerate(views)}
    check(lines, prelude='var t = Data.npy<int64>("t.npy");')
    for i, expected in enumerate(views.values()):
        assert (tmp_path / f"{i}.npy").read_bytes() == npy(np.ascontiguousarray(expected))


def test_idx_and_raw(check, tmp_path):
    cases = {}
    for code, name in {8: "u1", 9: "i1", 11: "i2", 12: "i4", 13: "f4", 14: "f8"}.items():
        values = np.array([[1, 2, 3], [4, 100, 200 if name == "u1" else -7]], ">" + name)
        (tmp_path / name).write_bytes(idx(code, values.shape, values.tobytes()))
        cases[f'System.stdout.println(Data.idx<float32>("{name}"));'] = str(
            values.astype(int).tolist()
        )
    for name, target in OURS.items():
        (tmp_path / name).write_bytes(np.array([1, 0, 1, 1]).astype(target).tobytes())
        shown = "[[true, false], [true, true]]" if name == "boolean" else "[[1, 0], [1, 1]]"
        cases[f'System.stdout.println(Data.raw<{name}>("{name}", [2, 2]));'] = shown
    write(tmp_path, {"two": b"\0\1\2", "like-gzip": b"\x1f\x8b", "empty": b""})
    cases |= {
        'System.stdout.println(Data.raw<uint8>("like-gzip", [2]));': "[31, 139]",
        'System.stdout.println(Data.bytes("like-gzip"));': "[31, 139]",
        'System.stdout.println(Data.raw<int32>("empty", [0]));': "[]",
        'System.stdout.println(Data.bytes("empty"));': "[]",
        'Data.raw<boolean>("two", [3]);': "DATA: 'two': ... 0 or 1, found 2 at element 2",
        'Data.raw<int32>("two", [1000000000000]);': "DATA: ... 4000000000000 bytes, found 3",
        'Data.raw<int32>("two", [-3]);': "SHAPE: shape [-3] has a negative extent",
    }
    check(cases)


def test_damaged_files(check, tmp_path):
    good = npy(np.arange(6, dtype=np.int32))

    def header(descr="'<f4'", shape="()"):
        return npy_with_header(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}")

    archive = io.BytesIO()
    np.savez(archive, a=[1])
    files = [
        ("npy", b"", "expected a .npy file..."),
        ("npy", archive.getvalue(), "...found a zip archive..."),
        ("npy", good[:-1], "expected 24 bytes of data for int32 of shape [6], found 23"),
        ("npy", good + b"\0", "expected 24 bytes ..., found 25"),
        ("npy", good[:40], "expected a .npy header of 118 bytes, found 30"),
        ("npy", good[:6] + b"\4" + good[7:], "... 3.0, found 4.0"),
        ("npy", npy(np.zeros(2, complex)), "... found the type '<c16'"),
        ("npy", npy(np.array([None])), "... found the type '|O'"),
        ("npy", npy(np.zeros(2, "i4,f4")), "... found a structured array"),
        ("npy", npy(np.zeros((1,) * 9)), "a tensor has at most 8 axes, not 9"),
        ("npy", npy([True])[:-1] + b"\7", "... 0 or 1, found 7 at element 0"),
        ("npy", header(descr="'\x1b[2J'"), "... found the type '\\x1b[2J'"),
        ("npy", header(shape="(1000000000000,)"), "expected 4000000000000 bytes ... found 0"),
        ("npy", header(shape=f"({2**62}, {2**62})"), "... has too many elements"),
        ("npy", header(shape=f"({2**64},)"), "expected an extent ..."),
        ("npy", header(shape="(-1,)"), "expected an extent ..."),
        ("npy", header(shape="(), 'shape': ()"), "... each once, ..."),
        ("npy", npy_with_header("{'descr': '<f4'}"), "... lacks its 'fortran_order'"),
        ("npy", npy_with_header("{'descr"), "expected a string ..."),
        ("idx", b"<html>", "expected an IDX file, ... found '<html>'"),
        ("idx", idx(10, [1], b"\0"), "expected an IDX file..."),
        ("idx", idx(8, [1, 2], b"")[:9], "expected an IDX header of 12 bytes, found 9"),
        ("idx", idx(8, [2, 2], b"abc"), "expected 4 bytes ..., found 3"),
        ("idx", idx(8, [2**32 - 1] * 3, b""), "... has too many elements"),
    ]
    write(tmp_path, {str(i): file[1] for i, file in enumerate(files)})
    check(
        {
            f'Data.{reader}<float32>("{i}");': f"DATA: '{i}': {message}"
            for i, (reader, _, message) in enumerate(files)
        }
    )


def test_gzip(check, tmp_path):
    plain = idx(8, [3], b"\1\2\3")
    packed = gzip.compress(plain)
    write(
        tmp_path,
        {
            "members": gzip.compress(plain[:5]) + gzip.compress(b"") + gzip.compress(plain[5:]),
            "padded": packed + bytes(9),
            "sparse": gzip.compress(idx(8, [10**6], bytes(10**6))),
            "cut": packed[:-6],
            "flipped": packed[:-8] + bytes(4) + packed[-4:],
            "trailing": packed + b"junk",
        },
    )
    check(
        {
            'System.stdout.println(Data.idx<int32>("members"));': "[1, 2, 3]",
            'System.stdout.println(Data.idx<int32>("padded"));': "[1, 2, 3]",
            'System.stdout.println(Data.idx<uint8>("sparse").size());': "1000000",
            'Data.idx<int32>("cut");': "DATA: 'cut': ... the file is cut short",
            'Data.idx<int32>("flipped");': "DATA: 'flipped': the gzip data is damaged: ...",
            'Data.idx<int32>("trailing");': "DATA: 'trailing': ... found 4 bytes",
        }
    )


def test_a_gzip_bomb_is_refused_without_being_stored(ask, tmp_path):
    megabytes = 1000
    packer = zlib.compressobj(9, wbits=-15)
    megabyte = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    trailer = struct.pack("<II", 0, megabytes * 2**20)
    bomb = gzip.compress(b"")[:10] + megabyte * megabytes + packer.flush() + trailer
    (tmp_path / "bomb").write_bytes(bomb)
    peak = 'System.stdout.println(Data.text("/proc/self/status").split("VmHWM:")[1]);'
    error, status = ask(['Data.npy<uint8>("bomb");', peak])
    assert error.startswith("DATA: 'bomb': it unpacks to more than 268435456 bytes")
    assert int(status.split()[0]) < 200_000
