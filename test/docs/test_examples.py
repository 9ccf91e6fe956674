"""Runs every example, and compares what it prints with formulas worked out in NumPy."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from expectations import NUMERAL

EXAMPLES = Path(__file__).parents[2] / "examples"


def standardize():
    x = np.array([1.0, 2.0, 4.0])
    z = (x - x.mean()) / x.std()
    g = np.exp(z)
    gradient = (g - g.mean() - z * (g * z).mean()) / x.std()
    return [*z, g.sum(), *gradient, 10_000_000, 1, math.sqrt(3)], 1e-4


def curve_fit():
    # The true parameters and the noise level; the fit's standard errors are under 0.003.
    return [2.5, 1.3, 0.5, 0.02], np.array([0.01, 0.01, 0.01, 0.002])


def black_scholes():
    spot, volatility, years, rate = 100, 0.2, 0.5, 0.05
    spread = volatility * math.sqrt(years)
    numbers = []
    for strike in (90, 100, 110):
        d1 = (math.log(spot / strike) + rate * years) / spread + spread / 2
        delta, exercised = (math.erfc(-d / math.sqrt(2)) / 2 for d in (d1, d1 - spread))
        density = math.exp(-d1 * d1 / 2) / math.sqrt(2 * math.pi)
        paid = strike * math.exp(-rate * years) * exercised
        vega = spot * density * math.sqrt(years)
        theta = -vega * volatility / (2 * years) - rate * paid
        gamma = density / (spot * spread)
        numbers += [strike, spot * delta - paid, delta, gamma, vega, theta, years * paid]
    return numbers, 1e-4


def newton():
    numbers = []
    x = 0.0
    for step in range(1, 6):
        x -= 1 - 2 * math.exp(-x)
        numbers += [step, x]
    tolerances = [1e-12] * len(numbers) + [1e-4] * 18
    a, b = -1.2, 1.0
    for step in range(1, 7):
        gradient = [-400 * a * (b - a * a) - 2 * (1 - a), 200 * (b - a * a)]
        hessian = [[1200 * a * a - 400 * b + 2, -400 * a], [-400 * a, 200]]
        a, b = [a, b] - np.linalg.solve(hessian, gradient)
        numbers += [step, a, b]
    return numbers, np.array(tolerances)


def nbody():
    angle = np.arange(5) * 2 * np.pi / 5
    position = np.stack([np.cos(angle), np.sin(angle), 0 * angle], 1)
    velocity = 1.2 * np.stack([-np.sin(angle), np.cos(angle), 0 * angle], 1)
    mass = np.linspace(0.9, 1.1, 5)

    def separations(at):
        apart = at[:, None] - at
        return apart, np.linalg.norm(apart, axis=-1) + np.diag([np.inf] * 5)

    numbers = []
    for step in range(2001):
        if step % 500 == 0:
            potential = -(np.outer(mass, mass) / separations(position)[1]).sum() / 2
            numbers += [step, potential + mass @ (velocity**2).sum(1) / 2, *position[0]]
        apart, distance = separations(position + 0.0005 * velocity)
        kick = -0.001 * (apart * (mass / distance**3)[..., None]).sum(1)
        position = position + 0.001 * (velocity + kick / 2)
        velocity = velocity + kick
    return numbers, 1e-4


def gaussian_process():
    # A sine of height 1 under noise of 0.1, which a hundred points pin down well.
    return [2, 1.2, 0.1, 0], np.array([0.6, 0.6, 0.02, 0.12])


def predator_prey():
    # The rates from which the observations were made.
    return [1.1, 0.4, 0.1, 0.5], 2e-3


def wave_speed():
    # The true speeds left and right of the middle.
    return [1, 0.6], 2e-3


def mlp():
    # Ten epochs of 40 steps. Guessing has a loss of log(10), and noise hides 2% of the classes.
    epochs = [number for epoch in range(1, 11) for number in (epoch, 0, 100)]
    tolerances = [0, math.log(10), 40, 0, 0.5, 5] + [0, 0.1, 1] * 8
    return [*epochs, 98, 400, 1], np.array([*tolerances, 1.5, 0, 0])


def fashion():
    # Two epochs of ten steps, on pictures whose class is the place of a stripe.
    return [1, 1, 65, 2, 0, 100, 100], np.array([0, 0.8, 30, 0, 0.1, 2, 0])


def write_stripes(folder):
    labels = np.arange(1280, dtype=np.uint8) % 10
    pictures = np.zeros((len(labels), 28, 28), np.uint8)
    pictures[np.arange(len(labels)), 4 + 2 * labels] = 255
    for part in ("train", "t10k"):
        for name, array in [("labels-idx1", labels), ("images-idx3", pictures)]:
            header = np.array([0x800 + array.ndim, *array.shape], ">i4").tobytes()
            (folder / f"{part}-{name}-ubyte").write_bytes(header + array.tobytes())


def mnist():
    # The synthetic problem is random; test_digits.py checks the arithmetic on known pictures.
    steps = [0, math.log(10), 9, 2, 19, 1.6, 29, 1.3, 39, 1.1, 49, 0.9]
    return [*steps, 975, 1000], np.array([0, 1e-6, *[0, 0.15] * 5, 20, 0])


def char_transformer():
    # Guessing has a loss of log(28), and a text that repeats one line can be learnt by heart.
    return [2200, 28, 1, math.log(28), 60, 0], np.array([0, 0, 0, 0.5, 0, 0.3])


PANGRAM = "the quick brown fox jumps over the lazy dog\n"


def arguments(name, folder):
    if name == "fashion":
        write_stripes(folder)
        return ["--", "--epochs=2", "--data", folder]
    if name != "char_transformer":
        return []
    (folder / "text.txt").write_text(PANGRAM * 50)
    return ["--", folder / "text.txt", "--steps=60", "--context=16", "--temperature=0.1"]


def transformer_block():
    # The weights are random, so this asks only for a loss that keeps falling, from one plan.
    return [0, 0.65, 10, 0.42, 20, 0.33, 1], np.array([0, 0.1, 0, 0.04, 0, 0.04, 0])


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.oblea")), ids=lambda path: path.stem)
def test_example(oblea, path, tmp_path):
    assert path.stem in globals(), "each example needs a function here that predicts its numbers"
    wanted, tolerance = globals()[path.stem]()
    result = oblea("run", path, *arguments(path.stem, tmp_path))
    assert result.returncode == 0, result.stderr
    ungrouped = re.sub(r",(?=\d{3})", "", result.stdout)
    got = np.array(NUMERAL.findall(ungrouped), dtype=float)
    assert len(got) == len(wanted), result.stdout
    assert np.all(np.abs(got - wanted) <= tolerance), f"{result.stdout}wanted {wanted}"
    if path.stem == "char_transformer":
        assert PANGRAM * 7 in result.stdout
