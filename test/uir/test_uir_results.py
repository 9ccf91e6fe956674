"""What valid programs compute: the format's edge cases, faults, and the two kinds of result."""

import hashlib
import json

import numpy as np
import pytest
from interpreter import reduce
from random_programs import listed, random_program

# Each is a result and the op that gives it. Floats are compared by their bits.
SCALARS = """
1.0 const 1.00000005960464477539062500001
inf const 1e39
-inf const -1e999999999999
0.0 const 1e-999
10.0 const 1e+01
0.5 const .5
2.0 const 2.
16777216.0 const 16777217 dtype=f32
true const -5 dtype=bool
1 const true dtype=i32
-2147483648 add 2147483647 1
0 mul 65536 65536
1e-45 mul 2e-38 6e-8
0.0 max -0.0 0.0
0.0 max 0.0 -0.0
-0.0 max -0.0 -0.0
nan max nan 1.0
nan max inf nan
0.0 relu -0.0
false cmplt nan 1.0
false cmplt -0.0 0.0
true cmpeq false false
true xor true false
-2147483648 shl 3 31
-3 div -7 2
-2147483648 div -2147483648 -1
-1 mod -7 2
1 mod 7 -2
0 mod -2147483648 -1
-inf recip -0.0
true cast nan dtype=bool
false cast -0.0 dtype=bool
true cast 2 dtype=bool
1.0 cast true dtype=f32
16777220.0 cast 16777219 dtype=f32
-1 cast -1.9 dtype=i32
-2147483648 cast -2147483648.0 dtype=i32
2147483520 cast 2147483520.0 dtype=i32
nan bitcast -1 dtype=f32
1065353216 bitcast 1.0 dtype=i32
8.0 exp2 3.0
1e-45 exp2 -149.0
inf exp2 128.0
0.0 exp2 -inf
-149.0 log2 1e-45
-inf log2 -0.0
nan log2 -1.0
-0.0 sqrt -0.0
nan sqrt -1.0
-0.0 sin -0.0
nan sin inf
1.0 exp 0.0
0.6931472 log 2.0
-0.0 neg 0.0
-2147483648 neg -2147483648
0.99999994 fdiv 41.0 41.0
0.0 floor -0.0
-1.0 floor -0.25
8388607.0 floor 8388607.5
-inf floor -inf
nan floor nan
"""


def dtype_of(literal):
    if literal in ("true", "false"):
        return "bool"
    return "i32" if literal.lstrip("-").isdigit() else "f32"


def holds(result):
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("loaded", [False, True], ids=["folded", "loaded"])
def test_scalars(run_uir, loaded):
    lines = []
    for case, row in enumerate(SCALARS.strip().split("\n")):
        wanted, op, *operands = row.split()
        for k, text in enumerate(operands):
            if loaded and op != "const" and "=" not in text:
                name = operands[k] = f"%in{case}_{k}"
                lines += [
                    f"{name}m = buffer 1 dtype={dtype_of(text)} slot={len(lines)} data=[{text}]",
                    f"{name}v = shrink {name}m 0 shape=[] ; {name} = load {name}v",
                ]
        kind = "bitcast" if dtype_of(wanted) == "f32" else "cast"
        lines += [
            f"%r{case} = {op} {' '.join(operands)}",
            f"%got{case} = {kind} %r{case} dtype=i32 ; %wanted{case} = {kind} {wanted} dtype=i32",
            f"%{op}_{case} = assert %got{case} %wanted{case}",
        ]
    holds(run_uir("\n".join(lines)))


X = "%m = buffer 4 dtype=f32 slot=0 data=[1e8 1.0 -1e8 1.0] ; %x = load %m ; %s = index %x 1"
SUM = "%y = reduce %u op=add ; %r = gradient %y %x"
# Each program leaves a vector of floats in %r.
VECTORS = {
    "sums are sequential": (f"{X} ; %t = reduce %x op=add ; %r = stack %t", "[1]"),
    "folds start from the first element": (
        "%z = stack -0.0 -0.0 ; %t = reduce %z op=add ; %a = reshape %z shape=[1 2] ; "
        "%b = expand 1.0 shape=[2 2] ; %p = matmul %a %b ; %q = index %p 0 1 ; %r = stack %t %q",
        "[-0, -0]",
    ),
    "products are rounded": (
        "%v = stack -16785408. 4097. ; %a = reshape %v shape=[1 2] ; "
        "%w = stack 1. 1. 4097. 4097. ; %b = reshape %w shape=[2 2] ; "
        "%p = matmul %a %b ; %r = index %p 0",
        "[0, 0]",
    ),
    "any rank": (
        f"{X} ; %a = reshape %x shape=[2 1 1 1 1 1 1 1 1 1 2] ; "
        "%b = expand %a shape=[2 2 2 2 2 2 2 2 2 2 2] ; "
        "%c = permute %b order=[9 8 7 6 5 4 3 2 1 10 0] ; "
        "%d = reduce %c op=max pop=9 ; %r = reshape %d shape=[4]",
        "[1e+08, -1e+08, 1, 1]",
    ),
    "scalars have shape ops": (
        "%a = permute 2.0 order=[] ; %b = pad %a pads=[] ; %c = shrink %b shape=[] ; %r = stack %c",
        "[2]",
    ),
    "a vast broadcast costs nothing": (
        f"{X} ; %a = expand %s shape=[1000000 1000000] ; %b = index %a 999999 ; "
        "%r = shrink %b 5 shape=[2]",
        "[1, 1]",
    ),
    "a load sees the version it names": (
        f"{X} ; %n = neg %x ; %w = store %m %n ; %m1 = after %m %w ; %c = shrink %m 1 shape=[] ; "
        "%old = load %c ; %d = shrink %m1 1 shape=[] ; %new = load %d ; %r = stack %old %new",
        "[1, -1]",
    ),
    "equal stores are one store": (
        f"{X} ; %a = reshape %x shape=[2 2] ; %t = permute %a order=[1 0] ; "
        "%f = reshape %t shape=[4] ; %w = store %m %f ; %again = store %m %f ; "
        "%m1 = after %m %again ; %m2 = after %m %w ; %r = load %m2",
        "[1e+08, -1e+08, 1, 1]",
    ),
    "allocs are distinct": (
        f"{X} ; %a = alloc 4 dtype=f32 ; %b = alloc 4 dtype=f32 ; %w = store %a %x ; "
        "%a1 = after %a %w ; %c = shrink %b 1 shape=[2] ; %d = shrink %c 1 shape=[] ; "
        "%v = store %d 7.0 ; %b1 = after %b %v ; %r = load %b1",
        "[0, 0, 7, 0]",
    ),
    "equal statements are one node": (
        f"{X} ; %a = neg %s ; %b = mul %s -1.0 ; %y = mul %b 3.0 ; %g = gradient %y %a ; "
        "%c = mul -1.0 %s ; %h = gradient %y %c ; %r = stack %g %h",
        "[3, 0]",
    ),
    "contributions are summed as they arrive": (
        f"{X} ; %a = mul %s 1.0 ; %b = mul %s 1e8 ; %c = mul %s -1e8 ; "
        "%ab = add %a %b ; %y = add %ab %c ; %g = gradient %y %s ; "
        "%bc = add %b %c ; %z = add %bc %a ; %h = gradient %z %s ; "
        "%p = cmplt %a 0.0 ; %t = where %p 0.0 %z ; %k = gradient %t %s ; %r = stack %g %h %k",
        "[1, 0, 1]",
    ),
    "ties share the gradient": (
        f"{X} ; %one = expand 1.0 shape=[4] ; %u = max %x %one ; {SUM}",
        "[1, 0.5, 0, 0.5]",
    ),
    "ties share the maximum's gradient": (
        f"{X} ; %t = shrink %x 1 shape=[3] ; %y = reduce %t op=max ; %r = gradient %y %x",
        "[0, 0.5, 0, 0.5]",
    ),
    "floor passes large numbers": (f"{X} ; %u = floor %x ; {SUM}", "[1, 0, 1, 0]"),
    "cut paths are not checked": (
        f"{X} ; %p = reduce %x op=mul ; %d = detach %p ; %i = bitcast %p dtype=i32 ; "
        "%f = bitcast %i dtype=f32 ; %y = add %d %f ; %r = gradient %y %x",
        "[0, 0, 0, 0]",
    ),
    "the walk stops at x": (
        f"{X} ; %p = reduce %x op=mul ; %y = mul %p 3.0 ; %g = gradient %y %p ; "
        "%h = gradient %p %p ; %r = stack %g %h",
        "[3, 1]",
    ),
    "the math functions' gradients": (
        f"{X} ; %t = add %s 1.0 ; %a = exp2 %t ; %b = log2 %t ; %c = sin %t ; %d = exp %t ; "
        "%ga = gradient %a %t ; %gb = gradient %b %t ; %gc = gradient %c %t ; "
        "%gd = gradient %d %t ; %gcc = gradient %gc %t ; %r = stack %ga %gb %gc %gd %gcc",
        "[2.77259, 0.721348, -0.416147, 7.38906, -0.909297]",
    ),
}


@pytest.mark.parametrize("name", VECTORS)
def test_vectors(run_uir, name):
    text, printed = VECTORS[name]
    result = run_uir(
        f"{text} ; %out = buffer {printed.count(',') + 1} dtype=f32 slot=9 ; "
        "%put = store %out %r ; %done = after %out %put",
        "--print-slot=9",
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, printed + "\n", "")


@pytest.mark.parametrize("seed", range(24))
def test_random_programs(run_uir, seed):
    flags = ["--fusion=off", "--threads=1"] if seed % 6 == 0 else []
    holds(run_uir(random_program(seed), *flags))


@pytest.mark.parametrize("flags", [["--threads=1"], ["--threads=4"]], ids=["serial", "parallel"])
def test_large_folds_keep_their_order(run_uir, tmp_path, flags):
    """These span several tiles, blocks and threads."""
    rng = np.random.default_rng(0)
    lines = []

    def table(values):
        name, data = f"t{len(lines)}", values.tobytes()
        (tmp_path / name).write_bytes(data)
        lines.append(
            f"%{name}m = buffer {values.size} dtype={values.dtype.kind}32 slot={len(lines)} "
            f"url={name} sha256={hashlib.sha256(data).hexdigest()} ; %{name}v = load %{name}m ; "
            f"%{name} = reshape %{name}v shape={listed(values.shape)}"
        )
        return f"%{name}"

    def check(op, wanted):
        name = table(np.asarray(wanted))
        lines.append(f"{name}r = {op} ; {name}a = assert {name}r {name}")

    for m, k, n in [(131, 900, 77), (1, 900, 300), (300, 900, 1), (2, 2, 3000), (40, 1, 40)]:
        for scale, dtype in [(1, np.float32), (1e5, np.int32)]:
            a, b = (rng.normal(0, scale, shape).astype(dtype) for shape in [(m, k), (k, n)])
            check(f"matmul {table(a)} {table(b)}", reduce(a.T[:, :, None] * b[:, None], "add", 1))
    for shape, pop in [((300, 100), 2), ((70, 3, 2500), 1), ((9, 500, 3), 2), ((2051, 16), 1)]:
        x = rng.normal(1, 0.01, shape).astype(np.float32)
        for op in ("add", "mul"):
            check(f"reduce {table(x)} op={op} pop={pop}", reduce(x, op, pop))
    holds(run_uir("\n".join(lines), *flags))


@pytest.mark.parametrize("op", ["exp2", "log2", "sin", "sqrt"])
def test_math_is_within_an_ulp(run_uir, op):
    x = np.random.default_rng(0).uniform(0 if op in ("log2", "sqrt") else -100, 100, 1000)
    x = x.astype(np.float32)
    result = run_uir(
        f"%m = buffer 1000 dtype=f32 slot=0 data={listed(x.tolist())} ; %x = load %m ; "
        f"%y = {op} %x ; %bits = bitcast %y dtype=i32 ; %out = buffer 1000 dtype=i32 slot=1 ; "
        "%w = store %out %bits ; %done = after %out %w",
        "--print-slot=1",
    )
    wanted = getattr(np, op)(x.astype(np.float64)).astype(np.float32).view(np.int32)
    assert np.abs(np.array(json.loads(result.stdout)) - wanted).max() <= 1


NUMBERS = (
    "%im = buffer 3 dtype=i32 slot=0 data=[1 0 32] ; %i = load %im ; %big = index %i 2 ; "
    "%fm = buffer 3 dtype=f32 slot=1 data=[1.0 nan 2147483648.0] ; %f = load %fm ; "
)
FAULTS = [
    ("%u = div %i %i", "division by zero"),
    ("%u = mod %i %i", "division by zero"),
    ("%u = div 1 0", "division by zero"),
    ("%u = shl %i %i", "shift"),
    ("%u = shl 1 -1", "shift"),
    ("%t = index %f 1 ; %u = cast %t dtype=i32", "NaN or out of range"),
    ("%t = index %f 2 ; %u = cast %t dtype=i32", "NaN or out of range"),
    ("%u = cast -2147483904.0 dtype=i32", "NaN or out of range"),
    ("%u = index %i %big", "index 32 is outside an axis of size 3"),
    ("%u = index %i -2147483648", "index -2147483648 is outside"),
    ("%t = expand 1 shape=[1000000 1000000] ; %u = reduce %t op=add pop=2", "2^32"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[case[0] for case in FAULTS])
def test_faults_count_only_when_reached(run_uir, text, message):
    text = NUMBERS + text
    holds(run_uir(f"{text} ; %ok = assert %i %i"))
    result = run_uir(f"{text} ; %a = assert %u %u")
    assert result.returncode == 2
    assert result.stderr.startswith(f"invalid: main.uir:{text.count(';') + 1}:6: ")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("%a = index %u 0 ; %b = assert %a 1", "invalid: "),
        ("%a = index %u 0 ; %w = where true 1 %a ; %b = assert %w 1", "invalid: "),
        (
            "%w = store %im %u ; %m1 = after %im %w ; %v = store %m1 %i ; %m2 = after %m1 %v ; "
            "%l = load %m2 ; %b = assert %l %i",
            "invalid: ",
        ),
        ("%w = store %im %u ; %m1 = after %im %w ; %b = assert %big 32", ""),
        ("%a = assert %big 0 ; %b = assert %u %u", "assert failed: %a\n"),
        ("%a = assert %u %u ; %b = assert 1 0", "invalid: "),
        ("%a = assert 0.0 -0.0 ; %b = assert %f %f ; %c = assert nan nan", ""),
        ("%a = assert nan 1.0", "assert failed: %a\n"),
        ("%a = assert true true ; %b = assert true false", "assert failed: %b\n"),
        ("%n = neg %f ; %b = assert %f %n ; %a = assert %f %n", "assert failed: %b\n"),
        ("%a = assert 1 0 ; %b = add 1 1.0", "invalid: "),
    ],
)
def test_asserts_go_in_order(run_uir, text, verdict):
    result = run_uir(f"{NUMBERS}%u = div %i %i ; {text}")
    assert result.returncode == {"": 0, "i": 2, "a": 1}[verdict[:1]]
    assert (result.stderr.startswith(verdict), bool(result.stderr)) == (True, bool(verdict))
    assert result.stdout == ""


def test_buffers_are_independent_of_asserts(run_uir):
    text = f"{NUMBERS}%u = div %i %i ; %n = neg %f ; %w = store %fm %n ; %fm1 = after %fm %w"
    printed = "[-1, nan, -2.14748e+09]\n[1, 0, 32]\n"
    for assertion, status in (("%i %i", 0), ("%big 0", 1), ("%u %u", 2)):
        result = run_uir(f"{text} ; %a = assert {assertion}", "--print-slot=1", "--print-slot=0")
        assert (result.returncode, result.stdout) == (status, printed)
        assert result.stderr.count("\n") == min(status, 1)
    faulty = f"{text} ; %v = store %im %u ; %im1 = after %im %v ; %a = assert %big 32"
    assert run_uir(faulty, "--print-slot=1").returncode == 0
    result = run_uir(faulty, "--print-slot=0")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "invalid: main.uir:6:6: division by zero\n"


def test_long_chains(run_uir):
    """Stencils once took exponential time, and a chain of views made one vast kernel."""
    lines = ["%m = buffer 4 dtype=i32 slot=0 data=[0 1 0 0] ; %x0 = load %m"]
    cells = [0, 1, 0, 0]
    for k in range(40):
        lines.append(
            f"%p{k} = pad %x{k} pads=[1 1] ; %l{k} = shrink %p{k} 0 shape=[4] ; "
            f"%r{k} = shrink %p{k} 2 shape=[4] ; %x{k + 1} = add %l{k} %r{k}"
        )
        cells = [a + b for a, b in zip([0, *cells[:3]], [*cells[1:], 0], strict=True)]
    for k in range(40, 241):
        lines.append(
            f"%a{k} = reshape %x{k} shape=[2 2] ; %t{k} = permute %a{k} order=[1 0] ; "
            f"%x{k + 1} = reshape %t{k} shape=[4]"
        )
    lines.append("%w = store %m %x241 ; %done = after %m %w")
    result = run_uir("\n".join(lines), "--print-slot=0", "--json", command="explain")
    assert result.stderr == f"{[cells[k] for k in (0, 2, 1, 3)]}\n"
    steps = json.loads(result.stdout)["plans"][0]["steps"]
    assert max(len(step["lines"]) for step in steps) < 100


def test_stage_computes_once(run_uir):
    def additions(op):
        text = (
            f"{X} ; %a = add %x %x ; %b = {op} %a ; %t = reduce %b op=max ; "
            "%e = expand %t shape=[4] ; %c = mul %b %e ; %w = store %m %c ; %m1 = after %m %w"
        )
        return run_uir(text, "--emit=fused", command="check").stdout.count("oblea.map add")

    assert (additions("stage"), additions("detach")) == (1, 2)
