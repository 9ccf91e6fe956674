"""Convolutions, pools and attention, against their definitions. test/nn compares with PyTorch."""

import numpy as np
import oblea
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from library.cases import case, check, check_refused, each_of

IMAGES = (2, 4, 7, 6)


def windows(x, size, stride=(1, 1), padding=(0, 0), dilation=(1, 1), fill=0):
    padded = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=fill)
    spans = [(k - 1) * d + 1 for k, d in zip(size, dilation, strict=True)]
    return sliding_window_view(padded, spans, (2, 3))[
        ..., :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]
    ]


def conv(x, w, groups=1, **sliding):
    pairs = zip(
        np.split(windows(x, w.shape[2:], **sliding), groups, 1), np.split(w, groups), strict=True
    )
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *pair) for pair in pairs], 1)


def conv_transposed(x, w, stride, padding, extra, dilation=1):
    height, width = ((n - 1) * stride + 1 for n in x.shape[2:])
    reach = (w.shape[2] - 1) * dilation + extra
    y = np.zeros((len(x), w.shape[1], height + reach, width + reach))
    for i, j in np.ndindex(w.shape[2:]):
        part = y[..., i * dilation :, j * dilation :][..., :height:stride, :width:stride]
        part += np.einsum("nchw,co->nohw", x, w[..., i, j])
    return y[..., padding : y.shape[2] - padding, padding : y.shape[3] - padding]


def attention(q, k, v, mask=True, causal=False, scale=None):
    weights = np.exp(q @ k.mT * (scale or q.shape[-1] ** -0.5)) * mask
    weights = np.tril(weights) if causal else weights
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ v


def mask_of(*shape):
    return np.random.default_rng(0).random(shape) < 0.5


CASES = [
    case(
        "a.conv2d(b, c)",
        lambda a, b, c: conv(a, b) + c[:, None, None],
        IMAGES,
        (3, 4, 3, 2),
        (3,),
        twice=True,
    ),
    case(
        "a.conv2d(b, stride: [2, 3], padding: [1, 2], dilation: [2, 1], groups: 2)",
        lambda a, b: conv(a, b, 2, stride=(2, 3), padding=(1, 2), dilation=(2, 1)),
        IMAGES,
        (6, 2, 3, 3),
    ),
    case(
        "a.conv2d(b, stride: 2)",
        lambda a, b: conv(a[None], b, stride=(2, 2))[0],
        IMAGES[1:],
        (3, 4, 1, 1),
    ),
    case(
        "a.conv2d(b, stride: [1, 2], padding: 2, dilation: [2, 1], groups: 2)",
        lambda a, b: conv(a, b, 2, stride=(1, 2), padding=(2, 2), dilation=(2, 1)),
        (2, 32, 5, 6),
        (4, 16, 3, 2),
    ),
    case(
        "a.conv2d(b, stride: [2, 1], padding: 1, groups: 4)",
        lambda a, b: conv(a, b, 4, stride=(2, 1), padding=(1, 1)),
        IMAGES,
        (4, 1, 3, 2),
    ),
    case(
        "a.conv2d(b, padding: [0, 2], dilation: [1, 2], groups: 4)",
        lambda a, b: conv(a, b, 4, padding=(0, 2), dilation=(1, 2)),
        IMAGES,
        (4, 1, 4, 3),
    ),
    case(
        "a.conv2d(b, stride: 5, padding: 1, dilation: [2, 1])",
        lambda a, b: conv(a, b, stride=(5, 5), padding=(1, 1), dilation=(2, 1)),
        (2, 3, 4, 17),
        (1, 3, 2, 6),
    ),
    case("a.conv2d(b)", conv, np.zeros((0, 4, 7, 6)), (3, 4, 3, 2)),
    *(
        case(
            "a.conv1d(b, stride: 2, padding: 3)",
            lambda a, b: conv(a[:, :, None], b[:, :, None], stride=(1, 2), padding=(0, 3))[:, :, 0],
            (2, 2, 30),
            (3, 2, k),
        )
        for k in (4, 20)
    ),
    case(
        "a.convTranspose2d(b, c, stride: 2, padding: 1, outputPadding: 1)",
        lambda a, b, c: conv_transposed(a, b, 2, 1, 1) + c[:, None, None],
        IMAGES,
        (4, 2, 3, 3),
        (2,),
    ),
    case(
        "a.convTranspose2d(b, outputPadding: 1, dilation: 2)",
        lambda a, b: conv_transposed(a, b, 1, 0, 1, 2),
        IMAGES,
        (4, 1, 2, 2),
    ),
    case("a.maxPool2d(2)", lambda a: windows(a, (2, 2), (2, 2)).max((4, 5)), IMAGES),
    case(
        "a.maxPool2d(3, 2, 1, dilation: 2)",
        lambda a: windows(a, (3, 3), (2, 2), (1, 1), (2, 2), -np.inf).max((4, 5)),
        IMAGES,
    ),
    case("a.maxPool2d(2)", lambda _: np.full((1, 1, 1), np.nan), np.array([[[1, np.nan], [3, 2]]])),
    case(
        "[a.maxPool2d([2, 18]), a.avgPool2d([18, 2])]",
        lambda a: [
            windows(a, (2, 18), (2, 18)).max((4, 5)),
            windows(a, (18, 2), (18, 2)).mean((4, 5)),
        ],
        (1, 1, 19, 37),
    ),
    case("a.avgPool2d(3, 2, 1)", lambda a: windows(a, (3, 3), (2, 2), (1, 1)).mean((4, 5)), IMAGES),
    case(
        "a.avgPool2d(3, 2, 1, countIncludePad: false)",
        lambda a: np.nanmean(windows(a, (3, 3), (2, 2), (1, 1), fill=np.nan), (4, 5)),
        IMAGES,
    ),
    case(
        "Tensor.attention(a, b, c, scale: 0.3)",
        lambda *x: attention(*x, scale=0.3),
        (2, 3, 4),
        (5, 4),
        (5, 2),
        twice=True,
    ),
    case(
        "Tensor.attention(a, b, c, d, causal: true)",
        lambda *x: attention(*x, True),
        (2, 6, 4),
        (2, 5, 4),
        (2, 5, 2),
        mask_of(6, 5),
    ),
    case("Tensor.attention(a, b, c, d)", attention, (2, 700, 3), (9, 3), (9, 2), mask_of(2, 1, 9)),
    case(
        "Tensor.attention(a, b, c, causal: true)",
        lambda *x: attention(*x, causal=True),
        (300, 3),
        (200, 3),
        (200, 2),
    ),
    case("Tensor.attention(a, b, b)", lambda a, _: a * 0, (2, 3), np.zeros((0, 3))),
]


@each_of(CASES)
def test_case(case):
    check(case)


def test_what_is_masked_reaches_no_gradient():
    module = oblea.compile("""
        static Tensor<float64>[] f(Tensor<float64>[] x, Tensor<boolean> open) {
            return Grad((Tensor<float64>[] y) ->
                Tensor.attention(y[0], y[1], y[2], open).square().sum())(x).grads;
        }""")
    clean = np.random.default_rng(0).normal(size=(3, 40, 20))
    mask = mask_of(40, 40)
    mask[:, 3] = mask[5] = False
    spoiled = clean.copy()
    spoiled[1:, 3] = spoiled[0, 5] = np.nan
    np.testing.assert_allclose(
        module.f(list(spoiled), mask), module.f(list(clean), mask), rtol=1e-12, equal_nan=False
    )


DERIVATIVES = {
    "gradient": "Grad(total)(x)",
    "tangent": "Jvp(total)(x, x)",
    "recomputed": "Grad((Tensor<float32> t) -> again(t))(x)",
    "in a branch": "Grad((Tensor<float32> t) -> t[0, 0, 0] > 0 ? total(t) : 0)(x)",
}


@pytest.mark.parametrize(
    ("derivative", "causal", "length"),
    [
        *((each, "true", 10240) for each in DERIVATIVES),
        ("gradient", "false", 10240),
        # From here on, the blocks of each part are the rounds of a loop.
        ("in a branch", "true", 16640),
    ],
)
def test_a_derivative_of_attention_does_not_keep_the_scores(run_source, derivative, causal, length):
    result = run_source(
        f"""
        import oblea.data.*;
        static float32 total(Tensor<float32> t) {{
            return Tensor.attention(t, t, t, causal: {causal}).square().sum();
        }}
        @Recompute static float32 again(Tensor<float32> t) {{ return total(t); }}
        static int64 peak() {{
            String rest = Data.text("/proc/self/status").split("VmHWM:")[1];
            return int64.parse(rest.split("kB")[0].trim()) * 1024;
        }}
        var x = Tensor.ones([3, 8, 4]);
        {DERIVATIVES[derivative]};
        int64 before = peak();
        x = Tensor.ones([3, {length}, 4]);
        {DERIVATIVES[derivative]};
        System.stdout.println(peak() - before);""",
        env={"OBLEA_GUARD": ""},
    )
    assert int(result.stdout or -1) in range(3 * length * length * 4 // 5), result.stderr


def test_recomputing_attention_moves_no_bits():
    module = oblea.compile("""
        static float32 total(Tensor<float32> t) {
            return Tensor.attention(t, t * 2, t, causal: true).square().sum();
        }
        @Recompute static float32 again(Tensor<float32> t) { return total(t); }
        static Tensor<float32>[] both(Tensor<float32> x) {
            return [Grad(total)(x).grads, Grad((Tensor<float32> t) -> again(t))(x).grads];
        }""")
    for length in (130, 700, 8600):
        x = np.random.default_rng(length).standard_normal((length, 4), np.float32)
        np.testing.assert_array_equal(*module.both(x))


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("m.conv2d(m)", "[batch, channels, height, width], not of shape [2, 3]"),
        ("m.conv1d(m[:, null, :])", "does not fit the channels"),
        ("m.conv1d(m[null, ...], v)", "a bias of shape [3] does not fit 1 channels"),
        ("m.conv1d(m[null, ...], dilation: 2)", "no windows of size 3"),
        ("m.conv1d(m[null, ...], stride: 0)", "a stride over 1 axes cannot be [0]"),
        ("m[null, ...].maxPool2d(2, padding: 2)", "more than half"),
        ("Tensor.attention(m, m, m.transpose())", "cannot have the shapes"),
    ],
)
def test_refused(statement, words):
    check_refused(statement, "SHAPE", words)


@pytest.mark.parametrize(
    ("size", "stride", "dilation"), [(3, 1, 2), (2, 3, 1), (5, 2, 3), (17, 2, 1), (2, 18, 1)]
)
def test_windows(size, stride, dilation):
    def reference(a):
        return sliding_window_view(a, (size - 1) * dilation + 1, 0)[::stride, :, ::dilation]

    check(case(f"a.windows(0, {size}, {stride}, {dilation})", reference, (41, 3)))


def test_an_infinite_gradient_reaches_only_what_it_passed_through():
    module = oblea.compile("""
        static Tensor<float64>[] f(Tensor<float64> x, Tensor<float64> g) {
            var w = Tensor.ones<float64>([2, 1, 3, 3]);
            return [Vjp((Tensor<float64> t) -> t.conv2d(w, stride: 2).sum(axis: 0))(x, g).grads,
                    Vjp((Tensor<float64> t) -> t.maxPool2d(3, 2)[0, ...])(x, g).grads];
        }""")
    through, pooled = module.f(np.arange(25.0).reshape(1, 5, 5), np.array([[np.inf, 0], [0, 0]]))
    np.testing.assert_array_equal(through[0], np.pad(np.full((3, 3), np.inf), (0, 2)))
    np.testing.assert_array_equal(pooled.ravel(), np.where(np.arange(25) == 12, np.inf, 0))
