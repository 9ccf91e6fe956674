"""Derives the constants of the math functions, and prints passes/scalar/Coefficients.h.

python tools/coefficients/generate.py | clang-format-22 > passes/scalar/Coefficients.h
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, TypeAlias

from mpmath import mp  # type: ignore[import-untyped,import-not-found,unused-ignore]

Real: TypeAlias = Any
SINGLE, DOUBLE = 24, 53
SUFFIX = {SINGLE: "Single", DOUBLE: "Double"}
GRID_POINTS = 600


@dataclass(frozen=True)
class Sample:
    x: Real
    value: Real
    weight: Real


@dataclass(frozen=True)
class Fit:
    """The polynomial P that minimizes the largest `weight * |P - function|` on the interval."""

    name: str
    meaning: str
    function: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    interval: tuple[float, float]
    terms: int
    bits: int
    stepwise: bool = True
    """Off if the weight is large around 0, where no higher term makes up for a rounding."""


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def errors(coefficients: list[Real], samples: list[Sample]) -> list[Real]:
    def evaluate(x: Real) -> Real:
        total = mp.zero
        for coefficient in reversed(coefficients):
            total = total * x + coefficient
        return total

    return [s.weight * (evaluate(s.x) - s.value) for s in samples]


def remez(samples: list[Sample], terms: int) -> list[Real]:
    """The exchange algorithm, on a grid."""
    reference = [i * (len(samples) - 1) // terms for i in range(terms + 1)]
    while True:
        points = [samples[i] for i in reference]
        rows = [
            [s.weight * s.x**power for power in range(terms)] + [(-1) ** i]
            for i, s in enumerate(points)
        ]
        *coefficients, level = mp.lu_solve(rows, [s.weight * s.value for s in points])
        error = errors(coefficients, samples)
        size = [abs(e) for e in error]
        if max(size) <= abs(level) * 1.001:
            return list(coefficients)
        # One peak for each run of one sign, among the points that reach the levelled error.
        high = [i for i in range(len(samples)) if size[i] >= abs(level) * 0.99999]
        positive = [e > 0 for e in error]
        reference = [
            max(run, key=size.__getitem__) for _, run in groupby(high, positive.__getitem__)
        ]
        while len(reference) > terms + 1:
            reference.pop(0 if size[reference[0]] < size[reference[-1]] else -1)


def solve(fit: Fit) -> tuple[list[Real], Real]:
    """Rounds one coefficient at a time, and lets the higher ones make up for it."""
    low, high = fit.interval
    angles = [mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS)]
    grid = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    samples = [Sample(x, fit.function(x), abs(fit.weight(x))) for x in grid]
    rest = samples
    coefficients = [] if fit.stepwise else [rounded(c, fit.bits) for c in remez(rest, fit.terms)]
    for terms in range(fit.terms - len(coefficients), 0, -1):
        lowest = rounded(remez(rest, terms)[0], fit.bits)
        coefficients.append(lowest)
        rest = [Sample(s.x, (s.value - lowest) / s.x, s.weight * abs(s.x)) for s in rest]
    return coefficients, max(abs(e) for e in errors(coefficients, samples))


def fits() -> list[Fit]:
    def expm1(name: str, terms: int, bits: int) -> Fit:
        return Fit(
            name,
            "expm1(r) = r + r^2 P(r)",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.expm1(r),
            (-0.3467, 0.3467),
            terms,
            bits,
        )

    def atanh(name: str, terms: int) -> Fit:
        return Fit(
            name,
            "2 atanh(s) = 2 s + s^3 P(s^2)",
            lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z,
            lambda z: z / 2,
            (0, 0.02944),
            terms,
            DOUBLE,
        )

    def sine_and_cosine(
        suffix: str, largest: float, terms: tuple[int, int], bits: int
    ) -> list[Fit]:
        return [
            Fit(
                f"sin{suffix}",
                "sin(r) = r + r^3 P(r^2)",
                lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z,
                lambda z: z / mp.sinc(mp.sqrt(z)),
                (0, largest**2),
                terms[0],
                bits,
            ),
            Fit(
                f"cos{suffix}",
                "cos(r) = 1 + r^2 P(r^2)",
                lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
                lambda z: z,
                (0, largest**2),
                terms[1],
                bits,
            ),
        ]

    def erf_centre(name: str, terms: int, bits: int) -> Fit:
        return Fit(
            name,
            "erf(x) = x + x P(x^2)",
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
            lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
            (0, 1),
            terms,
            bits,
        )

    return [
        Fit(
            "expSingle",
            "exp(r) = 1 + r P(r)",
            lambda r: mp.expm1(r) / r,
            # An ulp of the result halves below 1.
            lambda r: r if r < 0 else r / 2,
            (-0.3467, 0.3467),
            5,
            SINGLE,
        ),
        expm1("expm1Single", 5, SINGLE),
        expm1("expm1ForPow", 6, DOUBLE),
        expm1("expm1Double", 11, DOUBLE),
        Fit(
            "logSingle",
            "log(1 + f) = f + f^2 P(f)",
            lambda f: (mp.log1p(f) - f) / f**2,
            lambda f: f**2 / mp.log1p(f),
            (-0.2929, 0.4143),
            8,
            SINGLE,
        ),
        atanh("atanhForPow", 4),
        atanh("atanhDouble", 7),
        Fit(
            "atanhPrecise",
            "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)",
            lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2 - 2 * z / 3) / z**2,
            lambda z: z**2 / 2,
            (0, 0.02944),
            7,
            DOUBLE,
        ),
        # The quadrant is chosen with a rounded 2 / pi, so the angle can pass pi / 4 by a little.
        *sine_and_cosine("Single", 0.795, (3, 4), SINGLE),
        *sine_and_cosine("Double", 0.786, (6, 7), DOUBLE),
        erf_centre("erfCentreSingle", 6, SINGLE),
        erf_centre("erfCentreDouble", 12, DOUBLE),
        Fit(
            "erfTailSingle",
            "erf(x) = 1 - exp(P(x))",
            lambda x: mp.log(mp.erfc(x)),
            # The floor holds the far end close enough for erf(4) to round to 1.
            lambda x: max(mp.erfc(x), 1e-6),
            (1, 4),
            7,
            SINGLE,
        ),
        Fit(
            "erfTailDouble",
            "erf(1 + t) = 1 - exp(P(t))",
            lambda t: mp.log(mp.erfc(1 + t)),
            lambda t: max(mp.erfc(1 + t), 1e-15),
            (0, 5),
            17,
            DOUBLE,
        ),
    ]


def arc_fits() -> list[Fit]:
    def odd(name: str, arc: Callable[[Real], Real], last: float, terms: int, bits: int) -> Fit:
        return Fit(
            name + SUFFIX[bits],
            f"{name}(x) = x + x^3 P(x^2)",
            lambda z: (arc(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
            lambda z: z * mp.sqrt(z) / arc(mp.sqrt(z)),
            (0, last**2),
            terms,
            bits,
        )

    return [
        odd("asin", mp.asin, 0.5, 5, SINGLE),
        odd("asin", mp.asin, 0.5, 12, DOUBLE),
        odd("atan", mp.atan, 1, 8, SINGLE),
        odd("atan", mp.atan, 1, 20, DOUBLE),
    ]


def relative(
    name: str,
    meaning: str,
    function: Callable[[Real], Real],
    interval: tuple[float, float],
    terms: int,
    bits: int = DOUBLE,
) -> Fit:
    function = cache(function)
    return Fit(name, meaning, function, lambda x: 1 / function(x), interval, terms, bits, False)


def unfold(t: Real) -> Real:
    """The x for which t = (x - 4) / (x + 4)."""
    return 4 * (1 + t) / (1 - t)


def error_function_fits() -> list[Fit]:
    def erfc(name: str, last: float, terms: int) -> Fit:
        return Fit(
            name,
            "erfc(x) = exp(-x^2) (1 + P((x - 4) / (x + 4))) / (1 + 2 x)",
            lambda t: mp.erfc(unfold(t)) * mp.exp(unfold(t) ** 2) * (1 + 2 * unfold(t)) - 1,
            lambda _: mp.one,
            (-1, (last - 4) / (last + 4)),
            terms,
            DOUBLE,
            stepwise=False,
        )

    def slope(w: Real) -> Real:
        x = mp.sqrt(-mp.expm1(-w))
        return mp.erfinv(x) / x

    centre = "erfinv(x) = x P(w - 3.125) for w = -log(1 - x^2)"
    return [
        erfc("erfcSingle", 10.5, 12),
        erfc("erfcDouble", 27.5, 24),
        *(
            relative(
                f"erfinvCentre{SUFFIX[bits]}",
                centre,
                lambda t: slope(t + 3.125),
                (-3.125, 3.125),
                terms,
                bits,
            )
            for terms, bits in [(11, SINGLE), (25, DOUBLE)]
        ),
        relative(
            "erfinvTailSingle",
            "erfinv(x) = x P(sqrt(w) - 3.25)",
            lambda t: slope((t + 3.25) ** 2),
            (-0.75, 0.75),
            9,
            SINGLE,
        ),
        relative(
            "erfinvTailDouble",
            "erfinv(x) = x P((sqrt(w) - 4) / (sqrt(w) + 4))",
            lambda t: slope(unfold(t) ** 2),
            (-0.231, 0.201),
            25,
        ),
    ]


def digamma_zero() -> Real:
    return mp.findroot(mp.digamma, 1.46)


def stirling() -> Real:
    return (mp.log(2 * mp.pi) - 1) / 2


def gamma_fits() -> list[Fit]:
    zero = digamma_zero()

    def lgamma_tail(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return (mp.loggamma(x) - (x - 0.5) * (mp.log(x) - 1) - stirling()) * x

    def digamma_tail(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return (mp.digamma(x) - mp.log(x) + 0.5 / x) / z

    return [
        relative(
            "lgammaCentre",
            "lgamma(2 + t) = t P(t)",
            lambda t: mp.loggamma(2 + t) / t,
            (-0.5, 0.5),
            19,
        ),
        relative(
            "lgammaTail",
            "lgamma(x) = (x - 1/2) (log(x) - 1) + stirling + P(1 / x^2) / x",
            lgamma_tail,
            (0, 1 / 64),
            6,
        ),
        relative(
            "digammaCentre",
            "digamma(x) = (x - digammaZero) P(x - 3/2) / x",
            lambda t: mp.digamma(t + 1.5) * (t + 1.5) / (t + 1.5 - zero),
            (-0.5, 0.5),
            17,
        ),
        relative(
            "digammaTail",
            "digamma(x) = log(x) - 1 / (2 x) + P(1 / x^2) / x^2",
            digamma_tail,
            (0, 1 / 64),
            6,
        ),
    ]


def split(value: Real, widths: list[int]) -> list[Real]:
    """Parts of the given precisions whose sum approaches the value."""
    parts: list[Real] = []
    for bits in widths:
        parts.append(rounded(value - sum(parts), bits))
    return parts


def declare(name: str, comment: str, values: list[Real]) -> None:
    print(f"/// {comment}")
    print(f"inline constexpr double {name}[] = {{{', '.join(repr(float(v)) for v in values)}}};")


def declare_two_over_pi(name: str, bits: int) -> None:
    with mp.workprec(bits + 64):
        digits = int(mp.floor(mp.ldexp(2 / mp.pi, bits)))
    words = ", ".join(f"{(digits >> low) % 2**64:#018x}" for low in range(0, bits, 64))
    print(f"/// The integer part of 2^{bits} * 2 / pi, lowest word first.")
    print(f"inline constexpr uint64_t {name}[] = {{{words}}};")


def main() -> None:
    mp.prec = 320
    print("// Written by tools/coefficients/generate.py. Polynomials start at the constant term.")
    print("#pragma once\n\n#include <cstdint>\n\nnamespace oblea::scalar::coefficients {\n")
    for fit in [*fits(), *arc_fits(), *error_function_fits(), *gamma_fits()]:
        coefficients, error = solve(fit)
        declare(fit.name, f"{fit.meaning}, with weighted error {float(error):.1e}.", coefficients)
    print()
    exact = "The first part times any exponent is exact."
    declare("ln2Single", f"Sums to log(2). {exact}", split(mp.ln2, [16, SINGLE]))
    declare("ln2Double", f"Sums to log(2). {exact}", split(mp.ln2, [42, DOUBLE]))
    declare("twoThirds", "Sums to 2 / 3.", split(mp.mpf(2) / 3, [DOUBLE] * 2))
    declare("log2OfE", "Sums to 1 / log(2).", split(1 / mp.ln2, [DOUBLE] * 2))
    declare("log10OfE", "Sums to 1 / log(10).", split(1 / mp.ln10, [DOUBLE] * 2))
    declare("stirling", "(log(2 pi) - 1) / 2.", split(stirling(), [DOUBLE]))
    declare("digammaZero", "Sums to the positive zero.", split(digamma_zero(), [DOUBLE] * 2))
    declare("halfPiSingle", "Sums to pi / 2.", split(mp.pi / 2, [SINGLE] * 3))
    declare("halfPiDouble", "Sums to pi / 2.", split(mp.pi / 2, [DOUBLE] * 3))
    short = "Sums to pi / 2. Each part but the last times a 20-bit integer is exact."
    declare("halfPiSingleWithoutFma", short, split(mp.pi / 2, [33, DOUBLE]))
    declare("halfPiDoubleWithoutFma", short, split(mp.pi / 2, [33, 33, 33, DOUBLE]))
    declare_two_over_pi("twoOverPiSingle", 230)
    declare_two_over_pi("twoOverPiDouble", 1162)
    print("\n} // namespace oblea::scalar::coefficients")


if __name__ == "__main__":
    main()
