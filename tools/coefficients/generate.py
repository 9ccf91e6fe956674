"""Derives the constants of the math functions, and prints passes/scalar/Coefficients.h.

python tools/coefficients/generate.py | clang-format-22 > passes/scalar/Coefficients.h
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias

from mpmath import mp  # type: ignore[import-untyped,import-not-found,unused-ignore]

Real: TypeAlias = Any
SINGLE, DOUBLE = 24, 53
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
            [s.x**power for power in range(terms)] + [(-1) ** i / s.weight]
            for i, s in enumerate(points)
        ]
        *coefficients, level = mp.lu_solve(rows, [s.value for s in points])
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
    coefficients = []
    for terms in range(fit.terms, 0, -1):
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
    for fit in fits():
        coefficients, error = solve(fit)
        declare(fit.name, f"{fit.meaning}, with weighted error {float(error):.1e}.", coefficients)
    print()
    exact = "The first part times any exponent is exact."
    declare("ln2Single", f"Sums to log(2). {exact}", split(mp.ln2, [16, SINGLE]))
    declare("ln2Double", f"Sums to log(2). {exact}", split(mp.ln2, [42, DOUBLE]))
    declare("twoThirds", "Sums to 2 / 3.", split(mp.mpf(2) / 3, [DOUBLE] * 2))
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
