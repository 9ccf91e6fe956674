"""The draws of `Random` beyond those of test/oracle follow their distributions, at fixed seeds."""

import numpy as np
import oblea
import pytest
from scipy import special, stats

from library.cases import check_refused

COVERED = {"integers", "bernoulli", "categorical", "exponential", "gamma", "split"}
COUNT = 20000
RARE = 1e-3


@pytest.fixture(scope="module")
def draws():
    return oblea.compile(f"""
        static Tensor<int8> integers() {{ return Random.integers<int8>([{COUNT}], -3, 4, 1); }}
        static Tensor<boolean> bernoulli(Tensor<float64> p) {{
            return Random.bernoulli([{COUNT}, 3], p, 1);
        }}
        static Tensor<int64> categorical(Tensor<float64> logits) {{
            return Random.categorical(logits, 1);
        }}
        static Tensor<float32> exponential(int64 seed) {{
            return Random.exponential([{COUNT}], seed);
        }}
        static Tensor<float64> gamma(float64 alpha) {{ return Random.gamma([{COUNT}], alpha, 1); }}
        static Tensor<float64> slope(float64 alpha) {{ return Jvp(gamma)(alpha, 1).grads; }}
        static int64[] split(int64 seed) {{ return Random.split(seed, 3); }}""")


def test_integers(draws):
    values, counts = np.unique_counts(draws.integers())
    assert values.tolist() == list(range(-3, 4))
    assert stats.chisquare(counts).pvalue > RARE


def test_bernoulli(draws):
    never, some, always = draws.bernoulli(np.array([0, 0.2, 1])).sum(0)
    assert (never, always) == (0, COUNT)
    assert stats.binomtest(int(some), COUNT, 0.2).pvalue > RARE


def test_categorical(draws):
    logits = np.array([1000, -np.inf, 1001, 998.5])
    counts = np.bincount(draws.categorical(np.tile(logits, (COUNT, 1))))
    assert counts[1] == 0
    assert (
        stats.chisquare(counts[counts > 0], COUNT * special.softmax(logits[counts > 0])).pvalue
        > RARE
    )


def test_exponential(draws):
    assert stats.kstest(draws.exponential(1), "expon").pvalue > RARE


@pytest.mark.parametrize("alpha", [0.2, 1, 3.5, 400])
def test_gamma_and_its_derivative(draws, alpha):
    x = draws.gamma(alpha)
    assert stats.kstest(x, "gamma", [alpha]).pvalue > RARE
    quantiles, step = special.gammainc(alpha, x), 1e-6 * alpha
    ahead, behind = (special.gammaincinv(alpha + by, quantiles) for by in (step, -step))
    np.testing.assert_allclose(draws.slope(alpha), (ahead - behind) / (2 * step), rtol=1e-5)


def test_split(draws):
    seeds = [1, *draws.split(1), *draws.split(2)]
    assert len(set(seeds)) == 7
    correlations = np.corrcoef([draws.exponential(seed) for seed in seeds])
    assert np.abs(correlations - np.eye(7)).max() < 4 / COUNT**0.5


@pytest.mark.parametrize(
    "statement",
    [
        "Random.integers([2], 3, 3, 1)",
        "Random.integers<uint8>([2], 0, 257, 1)",
        "Random.bernoulli([3], v, 1)",
        "Random.categorical(v / 0, 1)",
        "Random.gamma([3], v - 1, 1)",
    ],
)
def test_refused(statement):
    check_refused(statement, "ARITHMETIC", "")
