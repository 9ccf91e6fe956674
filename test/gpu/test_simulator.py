"""Kernels that nvcc compiled give NumPy's results on the stand-in."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy import float32, float64, int32, int64
from numpy.testing import assert_allclose, assert_array_equal

NVCC = shutil.which("nvcc")
pytestmark = pytest.mark.skipif(not NVCC, reason="nvcc is not installed")


@pytest.fixture(scope="module")
def ptx(tmp_path_factory):
    path = tmp_path_factory.mktemp("nvcc") / "kernels.ptx"
    source = Path(__file__).parent / "samples" / "kernels.cu"
    subprocess.run([NVCC, "-ptx", "-arch=compute_80", source, "-o", path], check=True)
    return path.read_text()


@pytest.fixture
def gpu(new_driver):
    # nvcc leaves contraction to ptxas.
    return new_driver(strict=0).start()


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_add(gpu, ptx, random):
    a, b = random.normal(size=(2, 1001)).astype(float32)
    out = gpu.allocate(a.nbytes)
    gpu.launch(gpu.load(ptx, "add"), 3, 50, gpu.upload(a), gpu.upload(b), out, int32(a.size))
    assert_array_equal(gpu.download(out, a.shape, float32), a + b)


def test_vector_accesses(gpu, ptx, random):
    values = random.normal(size=(128, 4)).astype(float32)
    address = gpu.upload(values)
    gpu.launch(gpu.load(ptx, "scaleVectors"), 2, 64, float32(0.3), address)
    assert_array_equal(gpu.download(address, (128, 4), float32), values[:, ::-1] * float32(0.3))


def test_tiled_matmul(gpu, ptx, random):
    a, b = random.normal(size=(37, 50)).astype(float32), random.normal(size=(50, 21)).astype("f4")
    out = gpu.allocate(37 * 21 * 4)
    arguments = gpu.upload(a), gpu.upload(b), out, *int32([37, 50, 21])
    gpu.launch(gpu.load(ptx, "matmul"), (2, 3), (16, 16), *arguments)
    assert_allclose(gpu.download(out, (37, 21), float32), float64(a) @ b, atol=1e-5)


def test_shuffle_reduction(gpu, ptx, random):
    rows = random.normal(size=(5, 333))
    out = gpu.allocate(5 * 8)
    gpu.launch(gpu.load(ptx, "rowSums"), 5, 96, gpu.upload(rows), int32(333), out, shared=3 * 8)
    assert_allclose(gpu.download(out, 5, float64), rows.sum(axis=1), atol=1e-12)


def test_exchanges_within_a_warp(gpu, ptx):
    out = gpu.allocate(7 * 32 * 4)
    gpu.launch(gpu.load(ptx, "exchanges"), 1, 32, out)
    lane = np.arange(32)
    expected = [
        100 + np.where(lane % 8 >= 3, lane - 3, lane),
        100 + np.where(lane % 16 < 13, lane + 3, lane),
        100 + lane // 8 * 8 + lane * 3 % 8,
        100 + (lane ^ 5),
        np.full(32, 0x49249249),
        np.full(32, 2),
        131 - lane,
    ]
    assert_array_equal(gpu.download(out, (7, 32)), expected)


def test_divergent_loops(gpu, ptx):
    steps, neighbors = gpu.allocate(192 * 4), gpu.allocate(192 * 4)
    gpu.launch(gpu.load(ptx, "collatz"), 3, 64, steps, neighbors)
    n, expected = np.arange(1, 193), np.zeros(192)
    for _ in range(100):
        expected += n != 1
        n = np.where(n == 1, 1, np.where(n % 2, 3 * n + 1, n // 2))
    assert_array_equal(gpu.download(steps, 192), expected)
    assert_array_equal(gpu.download(neighbors, 192), expected[np.arange(192) ^ 1])


def test_local_memory_and_tables(gpu, ptx, random):
    assert all(access in ptx for access in ["ld.local", "ld.const", ".global .align"])
    rows = random.integers(-128, 128, size=(80, 19), dtype=np.int8)
    out = gpu.allocate(rows.size * 8)
    gpu.launch(gpu.load(ptx, "sortAndLookUp"), 2, 40, gpu.upload(rows), int32(19), out)
    weights, offsets = np.resize([-7, 300, 11, -2000, 5], 19), np.resize([0.5, -1.25, 1e100], 19)
    assert_array_equal(gpu.download(out, rows.shape, float64), np.sort(rows) * weights + offsets)


def test_integer_edges(gpu, ptx):
    def signed(value, bits=64):
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)

    def divide(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    def expected(a, b):
        ua, ub, low = a % 2**64, b % 2**64, signed(a, 32)
        return [
            divide(a, b),
            a - divide(a, b) * b,
            signed(ua // ub),
            divide(a, 1000003),
            low - divide(low, 7) * 7,
            low * signed(b, 16),
            a >> b % 64,
            (a % 2**32 * (2**32 + 1) << b % 32 >> 32) % 2**32,
            ua.bit_count() + 100 * (64 - ub.bit_length()),
            min(signed(a, 8), signed(b, 8)),
            a * b >> 64,
            signed((ua * 2**64 + ua + ub) >> 64),
        ]

    edges = [1, -1, 7, -128, 255, 2**31, -(2**31), 2**32 - 1, 2**63 - 1, -(2**63), 3**39, -(5**20)]
    pairs = [(a, b) for a in [0, *edges] for b in edges if (a, b) != (-(2**63), -1)]
    out = gpu.allocate(len(pairs) * 12 * 8)
    gpu.launch(gpu.load(ptx, "integers"), 1, len(pairs), *map(gpu.upload, int64(pairs).T), out)
    assert gpu.download(out, (len(pairs), 12), int64).tolist() == [expected(*p) for p in pairs]


def test_conversion_edges(gpu, ptx):
    x = np.array([0, 0.1, 0.5, 1.5, 2.5, 1e-42, 1e-320, 2**31, 2**32, 2**63, 1e39, np.inf, np.nan])
    x = np.concatenate([x, -x])
    out = gpu.allocate(x.size * 8 * 8)
    gpu.launch(gpu.load(ptx, "conversions"), 1, x.size, gpu.upload(x), out)
    with np.errstate(over="ignore"):
        single = float32(x)
        below = np.where(single > x, np.nextafter(single, float32(-np.inf)), single)
    number = np.nan_to_num(float64(single))
    expected = [
        single,
        below,
        np.trunc(number).clip(-(2**31), 2**31 - 1),
        np.rint(number).clip(0, 2**32 - 1),
        np.where(np.isnan(x), -(2.0**63), np.ceil(x).clip(-(2.0**63), 2.0**63)),
        np.rint(x),
        np.fmin(single, 1),
        number.clip(0, 1),
    ]
    assert_array_equal(gpu.download(out, (x.size, 8), float64).T, expected)
