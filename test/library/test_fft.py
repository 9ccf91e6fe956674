"""`Fft` and `Complex`."""

import numpy as np
import oblea
import pytest
from numpy import fft

from library.cases import case, check, check_refused, each_of

CUBE = (3, 4, 5)
PARTS = "var z = heap Complex<float64>(a, b);"


def of_complex(expression, reference, shape=CUBE, **options):
    return case(
        expression, lambda a, b: reference(a + 1j * b), shape, shape, before=PARTS, **options
    )


CASES = [
    of_complex("Fft.fft(z)", fft.fft),
    of_complex('Fft.ifft(z, n: 7, axis: 0, norm: "ortho")', lambda z: fft.ifft(z, 7, 0, "ortho")),
    case('Fft.fft(a, 2, 1, "forward")', lambda a: fft.fft(a, 2, 1, "forward"), CUBE),
    *(case(f"Fft.rfft(a, axis: {x})", lambda a, x=x: fft.rfft(a, axis=x), CUBE) for x in (1, 2)),
    case("Fft.rfft(a).abs()", lambda a: abs(fft.rfft(a)), (6,), twice=True),
    *(of_complex(f"Fft.irfft(z, {n})", lambda z, n=n: fft.irfft(z, n)) for n in (1, 6, 9, 14)),
    of_complex("Fft.hfft(z)", fft.hfft),
    case("Fft.ihfft(a)", fft.ihfft, CUBE),
    case("Fft.fftn(a)", fft.fftn, CUBE),
    of_complex("Fft.ifftn(z, [2, 6])", lambda z: fft.ifftn(z, [2, 6], [1, 2])),
    case("Fft.rfftn(a, axes: [2, 0])", lambda a: fft.rfftn(a, axes=[2, 0]), CUBE),
    of_complex("Fft.irfftn(z)", fft.irfftn),
    case(
        "[Fft.fftfreq(5, 0.1), Fft.fftfreq(4), Fft.rfftfreq(6, 2)]",
        lambda: [fft.fftfreq(5, 0.1), fft.fftfreq(4), fft.rfftfreq(6, 2)],
    ),
    of_complex("Fft.fftshift(z)", fft.fftshift),
    of_complex("Fft.ifftshift(z, 2)", lambda z: fft.ifftshift(z, 2)),
    case("Fft.rfft(a)", fft.rfft, np.zeros((0, 4))),
    case("Fft.rfft(a)", fft.rfft, np.arange(12, dtype=np.float32), tolerance=1e-6),
    of_complex(
        "z.exp().div(z.conj()).add(z.log().neg()).mul(2.5)",
        lambda z: (np.exp(z) / z.conj() - np.log(z)) * 2.5,
    ),
    of_complex("Complex.polar(z.abs(), z.angle()).mul(a)", lambda z: z * z.real),
    of_complex("z.shape()", lambda z: np.array(z.shape), smooth=False),
]


@each_of(CASES)
def test_case(case):
    check(case)


def test_every_kind_of_length():
    module = oblea.compile("""
        static Tensor<float64>[] f(Tensor<float64> a, Tensor<float64> b) {
            var whole = Fft.fft(heap Complex<float64>(a, b));
            var half = Fft.rfft(a);
            return [whole.re, whole.im, half.re, half.im, Fft.irfft(half, a.size())];
        }""")
    rng = np.random.default_rng(0)
    for n in [1, 2, 3, 4, 7, 8, 14, 30, 49, 128, 375, 1009, 2018, 12288, 65537]:
        a, b = rng.normal(size=(2, n))
        re, im, half_re, half_im, back = module.f(a, b)
        np.testing.assert_allclose(re + 1j * im, fft.fft(a + 1j * b), rtol=0, atol=1e-14 * n**0.5)
        np.testing.assert_allclose(half_re + 1j * half_im, fft.rfft(a), rtol=0, atol=1e-14 * n**0.5)
        np.testing.assert_allclose(back, a, rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("Fft.rfft(v, 0)", "cannot have 0 points"),
        ("Fft.fft(v[:0])", "cannot have 0 points"),
        ('Fft.fft(v, norm: "unit")', "not 'unit'"),
        ("Fft.fftn(v, [2, 2])", "lengths [2, 2]"),
        ("heap Complex<float64>(v, m)", "one shape"),
    ],
)
def test_refused(statement, words):
    check_refused(statement, "SHAPE", words)


def test_complex_arrays_pass_to_and_from_python():
    module = oblea.compile("""
        static <E extends Float> Complex<E> f(Complex<E> z) { return Fft.fft(z); }
        static Complex<float64> conjugate(Complex<float64> z) { return z.conj(); }""")
    z = np.array([[1 + 2j, 3 - 1j, 0.5j], [2, 1j, -1]])
    for given in (z, z.T, z.astype(np.complex64)):
        assert module.f(given).dtype == given.dtype
        np.testing.assert_allclose(module.f(given), fft.fft(given), rtol=1e-6)
    assert module.conjugate(np.array([complex(1, np.inf)]))[0] == complex(1, -np.inf)
    with pytest.raises(TypeError, match="complex128"):
        module.conjugate(z.astype(np.complex64))
