"""Each family of instructions, on edge values, against a model in exact arithmetic."""

import functools
import itertools
import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest
from stand_in import kernel_text

INTEGERS = ["s16", "s32", "s64", "u16", "u32", "u64"]
# The bits of the exponent and of the fraction.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
ROUNDINGS = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}


def width(kind):
    return 1 if kind == "pred" else 32 if kind.endswith("x2") else int(kind.lstrip("bfsu"))


def value_of(bits, kind):
    size = width(kind)
    if kind not in FLOATS:
        return bits - (bits >> (size - 1) << size if kind[0] == "s" else 0)
    if kind == "bf16":
        return value_of(bits << 16, "f32")
    return np.array(bits, f"u{size // 8}").view(f"f{size // 8}").item()


def bits_of(value, kind, rounding="rn"):
    """Any NaN gives the same bits. A float result may be given as a Fraction."""
    if kind not in FLOATS:
        return int(value) % 2 ** width(kind)
    exponent_bits, fraction_bits = FLOATS[kind]
    infinity, bias = (2**exponent_bits - 1) << fraction_bits, 2 ** (exponent_bits - 1) - 1
    if value != value:
        return infinity + 1
    negative = value < 0 or (value == 0 and math.copysign(1, value) < 0)
    sign = negative << (width(kind) - 1)
    if value == 0 or abs(value) == math.inf:
        return sign | (infinity if value else 0)
    value = Fraction(value)
    power = value.numerator.bit_length() - value.denominator.bit_length()
    power = max(power - (abs(value) < Fraction(2) ** power), 1 - bias)
    units = abs(ROUNDINGS[rounding](value / Fraction(2) ** (power - fraction_bits)))
    overflows = rounding in ("rn", "rm" if negative else "rp")
    return sign | min(((power + bias - 1) << fraction_bits) + units, infinity - (not overflows))


@functools.cache
def edges(kind):
    size, generator = width(kind), random.Random(1)
    if kind not in FLOATS:
        values = [0, 1, 3, 8, 15, 16, 31, 32, 33, 64, 257, 2049, -1, -7, 2**24 + 1, 2**53 + 1]
        values += [2 ** (size - 1), 2 ** (size - 1) - 1, *(generator.getrandbits(64) for _ in "ab")]
        return sorted({value % 2**size for value in values})
    values = [0, 0.1, 0.5, 1, 1.5, 2.5, 255.5, 65520, 2**31, 2**63, 2**64, math.inf, math.nan]
    # Just above a tie in f16, where rounding to f32 first would go wrong.
    values += [1 + 2**-11 + 2**-40, 2**-25, 1e-40]
    bits = [bits_of(value, kind) for value in values]
    bits += [1, bits_of(math.inf, kind) - 1, bits_of(1, kind) + 1]
    return sorted({each | sign << (size - 1) for each in bits for sign in (0, 1)})


def run(gpu, instruction, kinds, cases):
    """The result's bits for each case. `kinds` has the result's type, and then the inputs'."""
    sizes = [64 if kind == "pred" else max(width(kind), 16) for kind in kinds]
    names = [f"%{ {16: 'h', 32: 'r', 64: 'd'}[size] }{i}" for i, size in enumerate(sizes)]
    operands = [f"%p{i}" if kind == "pred" else names[i] for i, kind in enumerate(kinds)]
    body = "mad.wide.u32 %a, %t, 32, %a; mad.wide.u32 %b, %t, 8, %b;"
    for i in range(1, len(kinds)):
        body += f"ld.global.b{sizes[i]} {names[i]}, [%a+{8 * i - 8}];"
        body += f"setp.ne.b64 %p{i}, {names[i]}, 0;" * (kinds[i] == "pred")
    if "$" in instruction:
        for i, operand in enumerate(operands):
            instruction = instruction.replace(f"${i}", operand)
        body += f"{instruction};"
    else:
        body += f"{instruction} {', '.join(operands)};"
    body += "selp.b64 %d0, 1, 0, %p0;" * (kinds[0] == "pred")
    body += f"st.global.b{sizes[0]} [%b], {names[0]};"
    inputs = gpu.upload(np.array([(*case, 0, 0, 0)[:4] for case in cases], np.uint64))
    out = gpu.upload(np.zeros(len(cases), np.uint64))
    gpu.launch(gpu.load(kernel_text(body)), 1, len(cases), inputs, out)
    return [bits % 2 ** width(kinds[0]) for bits in gpu.download(out, len(cases), "u8").tolist()]


@pytest.fixture
def check(gpu):
    """`check(instruction, "result input...", model)`. The model gives None for no opinion."""

    def compare(instruction, kinds, model, rounding="rn", cases=None):
        result, *inputs = kinds = kinds.split()
        cases = cases or list(itertools.product(*map(edges, inputs)))
        cases = random.Random(2).sample(cases, min(len(cases), 400))
        for case, got in zip(cases, run(gpu, instruction, kinds, cases), strict=True):
            values = list(map(value_of, case, inputs))
            if (expected := model(*values)) is not None:
                if result in FLOATS and math.isnan(value_of(got, result)):
                    got = bits_of(math.nan, result)
                assert got == bits_of(expected, result, rounding), f"{instruction} of {values}"

    return compare


def quotient(a, b):
    return math.trunc(Fraction(a, b))


@pytest.mark.parametrize("kind", INTEGERS)
def test_integer_arithmetic(check, kind):
    size = width(kind)
    for name, model in {
        "add": operator.add,
        "sub": operator.sub,
        "mul.lo": operator.mul,
        "mul.hi": lambda a, b: a * b >> size,
        "div": lambda a, b: quotient(a, b) if b else None,
        "rem": lambda a, b: a - b * quotient(a, b) if b else None,
        "min": min,
        "max": max,
    }.items():
        check(f"{name}.{kind}", f"{kind} " * 3, model)
    check(f"mad.lo.{kind}", f"{kind} " * 4, lambda a, b, c: a * b + c)
    check(f"mad.hi.{kind}", f"{kind} " * 4, lambda a, b, c: (a * b >> size) + c)
    check(f"shr.{kind}", f"{kind} {kind} u32", lambda a, n: a >> min(n, size))
    if size < 64:
        wide = f"{kind[0]}{2 * size}"
        check(f"mad.wide.{kind}", f"{wide} {kind} {kind} {wide}", lambda a, b, c: a * b + c)
    if kind[0] == "s":
        check(f"abs.{kind}", f"{kind} " * 2, abs)
        check(f"neg.{kind}", f"{kind} " * 2, operator.neg)
    for name in ["lt", "le", "eq", "ne", "ge", "gt"]:
        check(f"setp.{name}.{kind}", f"pred {kind} {kind}", getattr(operator, name))


@pytest.mark.parametrize("kind", ["u32", "u64"])
def test_carries(check, kind):
    size, kinds = width(kind), f"{kind} " * 4
    chain = "{0}.cc.{1} $0, $1, $2; {0}c.cc.{1} $0, $3, $1; {0}c.{1} $0, 0, 0".format
    check(chain("add", kind), kinds, lambda a, b, c: (c + a + ((a + b) >> size)) >> size)
    check(chain("sub", kind), kinds, lambda a, b, c: (c - a + ((a - b) >> size)) >> size)


@pytest.mark.parametrize("size", [32, 64])
def test_bits(check, size):
    b, u, s = (f"{letter}{size}" for letter in "bus")

    def insert(field, base, at, length):
        mask = (2 ** (length % 256) - 1) << at % 256
        return field << at % 256 & mask | base & ~mask

    def signed_field(a, at, length):
        return (
            value_of((a >> at % 256) % 2 ** (length % 256), f"s{length % 256}")
            if length % 256
            else 0
        )

    for name, model in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
        check(f"{name}.{b}", f"{b} " * 3, model)
        check(f"{name}.pred", "pred " * 3, model)
    check(f"not.{b}", f"{b} {b}", operator.invert)
    check(f"shl.{b}", f"{b} {b} u32", lambda a, n: a << min(n, size))
    check(f"popc.{b}", f"u32 {b}", int.bit_count)
    check(f"clz.{b}", f"u32 {b}", lambda a: size - a.bit_length())
    check(f"brev.{b}", f"{b} {b}", lambda a: int(f"{a:0{size}b}"[::-1], 2))
    check(f"bfind.{s}", f"u32 {s}", lambda a: max(a, ~a).bit_length() - 1)
    check(f"bfind.shiftamt.{u}", f"u32 {u}", lambda a: size - a.bit_length() if a else -1)
    check(f"bfe.{u}", f"{u} {u} u32 u32", lambda a, at, n: (a >> at % 256) % 2 ** (n % 256))
    check(f"bfe.{s}", f"{s} {s} u32 u32", signed_field)
    check(f"bfi.{b}", f"{b} {b} {b} u32 u32", insert)
    check(f"selp.{b}", f"{b} {b} {b} pred", lambda a, b, p: a if p else b)


def test_funnel_shifts(check):
    for mode, limit in {"wrap": lambda n: n % 32, "clamp": lambda n: min(n, 32)}.items():
        check(f"shf.r.{mode}.b32", "b32 " * 4, lambda a, b, n, f=limit: (b << 32 | a) >> f(n))
        check(f"shf.l.{mode}.b32", "b32 " * 4, lambda a, b, n, f=limit: (b << 32 | a) << f(n) >> 32)


def test_permutations(gpu):
    def permute(mode, *selectors):
        cases = [(0x33221100, 0x77665584, selector) for selector in selectors]
        return [f"{bits:08x}" for bits in run(gpu, f"prmt.b32{mode}", ["b32"] * 4, cases)]

    assert permute("", 0x7531, 0xFFFF_C48B) == ["77553311", "ff840000"]
    assert permute(".f4e", 0, 7) == ["33221100", "66558433"]
    assert permute(".b4e", 0, 2) == ["55667700", "77001122"]
    assert permute(".rc8", 1, 3) == ["11111111", "33333333"]
    assert permute(".ecl", 1, 2) == ["33221111", "33222222"]
    assert permute(".ecr", 1, 2) == ["11111100", "22221100"]
    assert permute(".rc16", 2, 3) == ["11001100", "33223322"]


def test_packing(check):
    check("mov.b32 $0, {$1, $2}", "b32 b16 b16", lambda a, b: b << 16 | a)
    check(
        "mov.b64 $0, {$1, $2, 7, $1}", "b64 b16 b16", lambda a, b: a << 48 | 7 << 32 | b << 16 | a
    )
    check("mov.b64 {%h4, _, $0, %h5}, $1", "b16 b64", lambda a: a >> 32)
    check(
        "{ .reg .b32 low; mov.b64 {low, $0}, $1; } add.s32 $0, $0, -1",
        "b32 b64",
        lambda a: (a >> 32) - 1,
    )
    check("ld.global.s8 $0, [%a+1]", "s64 s16", lambda a: a >> 8)
    check("ld.global.u8 $0, [%a+1]", "u32 u16", lambda a: a >> 8)
    check("ld.global.v2.s16 {%r4, $0}, [%a]", "s32 s32", lambda a: a >> 16)


def test_predicates(check):
    kinds = "pred s32 s32 pred"
    check("setp.lt.and.s32 $0, $1, $2, !$3", kinds, lambda a, b, c: a < b and not c)
    check("setp.lt.or.s32 %p1|$0, $1, $2, $3", kinds, lambda a, b, c: a >= b or c)
    check("mov.pred $0, -1; @!$3 setp.gt.s32 $0, $1, $2", kinds, lambda a, b, c: c or a > b)
    for name, model in {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.items():
        check(f"setp.{name}.u32", "pred u32 u32", getattr(operator, model))


def test_indexed_branch(check):
    text = """list: .branchtargets ten, done, ten; mov.b32 $0, 5; brx.idx $1, list;
              ten: mov.b32 $0, 10; done: add.s32 $0, $0, $1"""
    check(text, "u32 u32", [10, 6, 12].__getitem__, cases=[(0,), (1,), (2,)])


def exactly(function, rounding):
    """Doubles settle what involves an infinity, a NaN or the sign of zero."""

    def model(*values):
        if all(map(math.isfinite, values)):
            try:
                if result := function(*map(Fraction, values)):
                    return result
            except ZeroDivisionError:
                pass
            if rounding == "rm":
                return None
        # A finite product must not overflow before an infinity is added.
        elif len(values) == 3 and all(map(math.isfinite, values[:2])):
            return values[2]
        with np.errstate(all="ignore"):
            return float(function(*map(np.float64, values)))

    return model


def multiply_add(a, b, c):
    return a * b + c


@pytest.mark.parametrize("kind", FLOATS)
def test_float_arithmetic(check, kind):
    functions = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "fma": multiply_add}
    is_half = width(kind) == 16
    if not is_half:
        functions |= {"div": operator.truediv, "rcp": lambda a: 1 / a}
        check(f"sqrt.rn.{kind}", f"{kind} " * 2, lambda a: math.sqrt(a) if a >= 0 else math.nan)
        check(
            f"copysign.{kind}", f"{kind} " * 3, lambda a, b: math.copysign(b, a) if a == a else None
        )
    for rounding in ["rn"] if is_half else ROUNDINGS:
        for name, function in functions.items():
            kinds = f"{kind} " * {"fma": 4, "rcp": 2}.get(name, 3)
            check(f"{name}.{rounding}.{kind}", kinds, exactly(function, rounding), rounding)
    check(f"neg.{kind}", f"{kind} " * 2, operator.neg)
    check(f"abs.{kind}", f"{kind} " * 2, abs)


def test_mixed_precision(check):
    check("sub.rn.f32.f16", "f32 f16 f32", exactly(operator.sub, "rn"))
    check("fma.rz.f32.bf16", "f32 bf16 bf16 f32", exactly(multiply_add, "rz"), "rz")


def test_half_multiply_add_rounds_once(check):
    # The product is a tie, and the addend is too small for a double to notice.
    cases = [
        tuple(bits_of(value, "bf16") for value in (1.5, 1 + units / 128, tiny))
        for units in (1, 3)
        for tiny in (2**-100, -(2**-100))
    ]
    check("fma.rn.bf16", "bf16 " * 4, exactly(multiply_add, "rn"), cases=cases)


def test_pairs_act_on_each_half(gpu):
    for kind, name in [("f16", "add.rn"), ("bf16", "mul.rn"), ("f16", "max"), ("s16", "min")]:
        lows = list(zip(edges(kind), edges(kind)[::-1], strict=True))
        highs = lows[3:] + lows[:3]
        cases = [(c << 16 | a, d << 16 | b) for (a, b), (c, d) in zip(lows, highs, strict=True)]
        low, high = (np.array(run(gpu, f"{name}.{kind}", [kind] * 3, c)) for c in (lows, highs))
        assert run(gpu, f"{name}.{kind}x2", ["b32"] * 3, cases) == list(high << 16 | low)
    assert run(gpu, "cvt.rn.f16x2.f32", ["b32"] * 3, [(0x3F800000, 0xC0000000)]) == [0x3C00C000]
    cases = [(0x3C00C000, 0), (0xC0003C00, 0)]
    assert run(gpu, "setp.gt.f16x2 %p1|$0, $1, $2", ["pred", "b32", "b32"], cases) == [1, 0]


@pytest.mark.parametrize("kind", FLOATS)
def test_float_comparisons(check, kind):
    def unordered(a, b):
        return a != a or b != b

    def extreme(pick, a, b):
        return pick(
            (x for x in (a, b) if x == x), key=lambda x: (x, math.copysign(1, x)), default=a
        )

    kinds = f"pred {kind} {kind}"
    for name in ["lt", "le", "eq", "ne", "ge", "gt"]:
        holds = getattr(operator, name)
        check(f"setp.{name}.{kind}", kinds, lambda a, b, f=holds: f(a, b) and not unordered(a, b))
        check(f"setp.{name}u.{kind}", kinds, lambda a, b, f=holds: f(a, b) or unordered(a, b))
    check(f"setp.nan.{kind}", kinds, unordered)
    check(f"setp.num.{kind}", kinds, lambda a, b: not unordered(a, b))
    special = [bits_of(value, kind) for value in (0.0, -0.0, 1, -1, -2, math.inf, math.nan)]
    for pick, cases in itertools.product(
        [min, max], [None, [*itertools.product(special, special)]]
    ):
        name, model = pick.__name__, functools.partial(extreme, pick)
        check(f"{name}.{kind}", f"{kind} " * 3, model, cases=cases)
        if kind != "f64":
            keeping = lambda a, b, f=model: math.nan if unordered(a, b) else f(a, b)  # noqa: E731
            check(f"{name}.NaN.{kind}", f"{kind} " * 3, keeping, cases=cases)
    if width(kind) > 16:
        least = value_of(1 << FLOATS[kind][1], kind)
        for name, model in {
            "finite": math.isfinite,
            "infinite": math.isinf,
            "number": lambda a: a == a,
            "notanumber": math.isnan,
            "normal": lambda a: a == 0 or least <= abs(a) < math.inf,
            "subnormal": lambda a: 0 < abs(a) < least,
        }.items():
            check(f"testp.{name}.{kind}", f"pred {kind}", model)


def clamp(value, kind):
    size = width(kind) - (kind[0] == "s")
    return min(max(value, -(2**size) if kind[0] == "s" else 0), 2**size - 1)


@pytest.mark.parametrize("to", ["s8", "u8", *INTEGERS])
def test_conversions_to_integers(check, to):
    def from_float(source, rounding, a):
        if a != a:
            return 2 ** (width(to) - 1) if 64 in (width(to), width(source)) else 0
        return clamp(a if math.isinf(a) else ROUNDINGS[rounding](a), to)

    for source in ["s8", "u8", *INTEGERS]:
        check(f"cvt.{to}.{source}", f"{to} {source}", int)
        if any(clamp(value := value_of(bits, source), to) != value for bits in edges(source)):
            check(f"cvt.sat.{to}.{source}", f"{to} {source}", lambda a: clamp(a, to))
    for source, rounding in itertools.product(FLOATS, ROUNDINGS):
        if (source, width(to)) != ("bf16", 8):
            model = functools.partial(from_float, source, rounding)
            check(f"cvt.{rounding}i.{to}.{source}", f"{to} {source}", model)
    # A wider register gets the result extended.
    check(f"cvt.{to}.u64", "s64 u64", lambda a: value_of(a % 2 ** width(to), to))


@pytest.mark.parametrize("to", FLOATS)
def test_conversions_to_floats(check, to):
    def integral(rounding, a):
        return math.copysign(ROUNDINGS[rounding](a), a) if math.isfinite(a) else a

    for source in [*["s8"] * (to != "bf16"), *INTEGERS, *FLOATS]:
        kinds = f"{to} {source}"
        if source in FLOATS and width(source) < width(to):
            check(f"cvt.{to}.{source}", kinds, float)
            continue
        for rounding in ROUNDINGS:
            if source == to:
                check(f"cvt.{rounding}i.{to}.{to}", kinds, functools.partial(integral, rounding))
            else:
                check(f"cvt.{rounding}.{to}.{source}", kinds, operator.pos, rounding)
    if to != "bf16":
        check(f"cvt.sat.{to}.{to}", f"{to} {to}", lambda a: min(a, 1) if a > 0 else 0)
