"""Inputs past each limit, as large as a source file may be, with the error that each must give."""

import zlib

from stress.growth import ONES, PRINT, UNLIKE

ROOM = (16 << 20) - 200


def source(text):
    return lambda: {"main.oblea": text}


def filled(before, unit, after=""):
    return lambda: {"main.oblea": before + unit * (ROOM // len(unit)) + after}


def bomb(call, header):
    """Gzip data that holds two GiB of zeros."""

    def files():
        packer = zlib.compressobj(9, wbits=31)
        start = packer.compress(header) + packer.flush(zlib.Z_FULL_FLUSH)
        # After a full flush a block stands alone, so one can be repeated.
        block = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
        text = f'import oblea.data.*;\nData.{call}<float32>("bomb.gz");'
        return {"main.oblea": text, "bomb.gz": start + block * 2048 + packer.flush()}

    return files


def transformed(transform, body):
    return source(f"{PRINT}({transform}((Tensor<float32> t) -> {{ {body} return t; }})({ONES}));")


EXCESS = {
    "source size": (source(" " * (17 << 20)), "LIMIT", "at most 16 MiB"),
    "brackets": (filled("var x = ", "("), "LIMIT", "brackets nest at most 256"),
    "blocks": (filled("", "{"), "LIMIT", "brackets nest at most 256"),
    "type arguments": (filled("", "B<"), "LIMIT", "brackets nest at most 256"),
    "dimensions": (filled("int32", "[]", " x;"), "LIMIT", "too many dimensions"),
    "prefixes": (filled("var x = ", "!", "true;"), "LIMIT", "nests too deeply"),
    "branches": (filled("", "if(x)", ";"), "LIMIT", "nests too deeply"),
    "lambdas": (filled("var f = ", "a->", "1;"), "LIMIT", "nests too deeply"),
    "assignments": (filled("", "a=", "1;"), "LIMIT", "nests too deeply"),
    "sum": (filled("var x = 1", "+1", ";"), "LIMIT", "chains at most 20000"),
    "calls": (filled("var x = t", ".f()", ";"), "LIMIT", "chains at most 20000"),
    "stray characters": (filled("", "`\n"), "LIMIT", "stops after 1000 syntax errors"),
    "syntax errors": (filled("", "1 1;\n"), "LIMIT", "stops after 1000 syntax errors"),
    "generic depth": (
        source("class B<T> { B<B<T>> next() { return null; } }\nheap B<int32>();"),
        "LIMIT",
        "nest too deeply",
    ),
    "generic breadth": (
        source(
            "class L<T> {} class R<T> {}\n"
            "static <T> void f(T x) { f(heap L<T>()); f(heap R<T>()); }\nf(1);"
        ),
        "LIMIT",
        "nest too deeply",
    ),
    "doubling types": (
        source("class P<A, B> {}\nstatic <T> void f(T x) { f(heap P<T, T>()); }\nf(1);"),
        "LIMIT",
        "nest too deeply",
    ),
    "doubling locals": (
        source(
            "class P<A, B> { P(A a, B b) {} }\nvar x0 = 1;\n"
            + "".join(f"var x{i + 1} = heap P<>(x{i}, x{i});\n" for i in range(60))
        ),
        "LIMIT",
        "nest too deeply",
    ),
    "unrolled operations": (
        transformed("Jit", f"for (int64 i = 0; i < 1L << 40; i++) {{ {UNLIKE} t = t.sin(); }}"),
        "LIMIT",
        "unrolls into more than",
    ),
    "unrolled steps": (
        transformed("Jit", f"for (int64 i = 0; i < 1L << 40; i++) {{ {UNLIKE} }}"),
        "LIMIT",
        "unrolls into more than",
    ),
    "unrolled objects": (
        transformed("Jit", "var a = heap Tensor<float32>[1 << 30];"),
        "LIMIT",
        "512 MiB",
    ),
    "recomputed views": (
        transformed(
            "Fuse",
            "t = t.expandDims(0) * Tensor.arange<float32>(999).expandDims(1) ; "
            "t = t.expandDims(0) * Tensor.arange<float32>(999).reshape([999, 1, 1]); "
            "for (int32 i = 0; i < 400; i++) { int64 n = t.shapeAt(0); "
            "t = t.slice(0, 1, n).slice(1, 1, n) * t.slice(0, 0, n - 1).slice(1, 1, n) "
            "+ t.slice(0, 1, n).slice(1, 0, n - 1); }",
        ),
        "LIMIT",
        "more than 1000000 values",
    ),
    "nested gradients": (
        source(
            f"{PRINT}({'Grad(' * 40}(float64 x) -> Math.exp(Math.sin(x) * x){')' * 40}(1.0).grads);"
        ),
        "LIMIT",
        "each of the 40 nested derivatives multiplies them",
    ),
    "long gradient": (
        source(
            f"{PRINT}(Grad((float64 a) -> {{ float64 y = 2; for (int32 i = 0; i < 200000; i++) "
            f"{{ {UNLIKE} y = Math.pow(y, a); }} return y; }})(1.0).grads);"
        ),
        "LIMIT",
        "gradients would take more than 1500000 operations; a loop that unrolls",
    ),
    "unrolled gradient": (
        source(
            "Grad((float64 y) -> { for (int64 i = 0; i < 1L << 40; i++) "
            f"{{ {UNLIKE} y *= y; }} return y; }})(1);"
        ),
        "LIMIT",
        "take fewer steps in one call of Grad",
    ),
    "decompressed IDX": (
        bomb("idx", b"\0\0\x08\x01\x7f\xff\xff\xff"),
        "DATA",
        "unpacks to more than",
    ),
    "decompressed CSV": (bomb("csv", b""), "DATA", "unpacks to more than"),
}


def problem_with(name, run):
    """The run must end in the limit's located error, within 1 GiB."""
    _, code, message = EXCESS[name]
    errors = [line for line in run.stderr.splitlines() if f"error[CAJETA_ERROR_{code}]" in line]
    if run.code not in (1, 2) or not any(
        e.startswith("main.oblea:") and message in e for e in errors
    ):
        return f"exit {run.code}, {run.stderr[:300]!r}"
    return f"it took {run.peak_mib:.0f} MiB" if run.peak_mib > 1024 else None
