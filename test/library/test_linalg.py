"""`Linalg`. Where a factorization is free in its signs, the cases square them away."""

import numpy as np
import oblea
import pytest
import scipy.linalg
from numpy import linalg

from library.cases import case, check, check_refused, each_of

STACK, TALL, WIDE = (2, 4, 4), (2, 5, 3), (3, 5)
EMPTY = np.zeros((2, 0, 0))


def definite(rng):
    x = rng.normal(size=STACK)
    return x @ x.mT + np.eye(4)


def even(a):
    return (a + a.mT) / 2


def of_rank(rank, *shape):
    return lambda rng: (
        rng.integers(-4, 5, (shape[0], rank)) @ rng.integers(-4, 5, (rank, shape[1])) * 1.0
    )


def twice(*arguments, **options):
    return case(*arguments, twice=True, **options)


def eigh_squares(a):
    values, vectors = linalg.eigh(even(a))
    return values, vectors**2


def svd_products(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return s, u**2, vh**2, u @ vh


def exponential_trace(a):
    return np.exp(linalg.eigvals(a)).sum(-1).real


SVD = "var (u, s, v) = Linalg.svd(a, fullMatrices: false);"
CASES = [
    twice("Linalg.cholesky(a)", lambda a: linalg.cholesky(even(a)), definite),
    case("Linalg.cholesky(a, upper: true)", lambda a: linalg.cholesky(even(a)).mT, definite),
    twice("Linalg.solve(a, b)", linalg.solve, STACK, (4,)),
    twice("Linalg.solve(a, b)", linalg.solve, (4, 4), (3, 4, 2)),
    twice("Linalg.solveTriangular(a, b)", scipy.linalg.solve_triangular, (4, 4), (4, 2)),
    case(
        "Linalg.solveTriangular(a, b, lower: true)",
        lambda a, b: linalg.solve(np.tril(a), b),
        definite,
        (4,),
    ),
    *(
        case("Linalg.lstsq(a, b)", lambda a, b: linalg.lstsq(a, b)[0], x, x[:1])
        for x in [(5, 3), WIDE]
    ),
    twice("Linalg.lstsq(a, b)", lambda a, b: linalg.pinv(a) @ b, (5, 3), (2, 5, 2)),
    case("Linalg.lstsq(a, b, 0.5)", lambda a, b: linalg.lstsq(a, b, 0.5)[0], (5, 3), (5,)),
    twice("Linalg.inv(a)", linalg.inv, STACK),
    *(twice("Linalg.pinv(a)", linalg.pinv, x) for x in (TALL, WIDE)),
    case("Linalg.pinv(a)", linalg.pinv, lambda _: np.eye(4, 3)),
    case("Linalg.pinv(a)", linalg.pinv, of_rank(2, 5, 4), smooth=False),
    case("Linalg.pinv(a, rtol: 0.5)", lambda a: linalg.pinv(a, rtol=0.5), TALL),
    twice("Linalg.det(a)", linalg.det, STACK),
    case(
        "Linalg.det(a)",
        lambda a: np.round(linalg.det(a), 14),
        lambda _: np.array([[[1.0, 2], [2, 4]], [[1, 2], [3, 4]]]),
    ),
    case("Linalg.det(a)", lambda _: 1.0, np.diag([1e200, 1e200, 1e-200, 1e-200])),
    twice("Linalg.slogdet(a)", linalg.slogdet, STACK),
    case("Linalg.slogdet(a)", linalg.slogdet, np.ones((2, 2))),
    twice("[p, l, u]", scipy.linalg.lu, STACK, before="var (p, l, u) = Linalg.lu(a);"),
    *(twice("Linalg.qr(a)", linalg.qr, x) for x in (TALL, WIDE)),
    case('Linalg.qr(a, "complete")', lambda a: linalg.qr(a, "complete"), TALL, smooth=False),
    twice("[w, v * v]", eigh_squares, definite, before="var (w, v) = Linalg.eigh(a);"),
    twice("Linalg.eigvalsh(a)", lambda a: linalg.eigvalsh(even(a)), definite),
    case(
        "(w * w).sum()",
        lambda a: (even(a) ** 2).sum(),
        lambda _: np.eye(3),
        before="var (w, v) = Linalg.eigh(a);",
    ),
    case("Linalg.eigvals(a).exp().re.sum(-1)", exponential_trace, STACK),
    case(
        "[Complex.of(a).matmul(v).sub(v.mul(w)).abs() + 1, v.abs().norm(0)]",
        lambda a: [np.ones((5, 5)), np.ones(5)],
        (5, 5),
        before="var (w, v) = Linalg.eig(a);",
        smooth=False,
    ),
    *(twice("[s, u * u, v * v, u @ v]", svd_products, x, before=SVD) for x in (TALL, WIDE)),
    case("s", linalg.svdvals, TALL, before="var (u, s, v) = Linalg.svd(a);"),
    twice("Linalg.svdvals(a)", linalg.svdvals, WIDE),
    *(
        case("Linalg.matrixRank(a)", linalg.matrix_rank, of_rank(r, 6, 5), smooth=False)
        for r in (0, 3)
    ),
    case(
        "[Linalg.matrixPower(a, 0), Linalg.matrixPower(a, 5), Linalg.matrixPower(a, -2)]",
        lambda a: [linalg.matrix_power(a, n) for n in (0, 5, -2)],
        STACK,
    ),
    case(
        "Linalg.matrixPower(a, 20)",
        lambda a: linalg.matrix_power(a, 20),
        np.array([[1, 1], [1, 0]]),
    ),
    *(
        case(
            f"Linalg.matrixNorm(a, {text}, true)",
            lambda a, x=x: linalg.matrix_norm(a, ord=x, keepdims=True),
            TALL,
        )
        for text, x in [
            ('"fro"', "fro"),
            ('"nuc"', "nuc"),
            ("1", 1),
            ("-2", -2),
            ("Math.INFINITY", np.inf),
        ]
    ),
    *(
        case(
            f"Linalg.vectorNorm(a, [0, 2], ord: {text})",
            lambda a, x=x: linalg.vector_norm(a, axis=(0, 2), ord=x),
            TALL,
        )
        for text, x in [
            ("2", 2),
            ("0", 0),
            ("1", 1),
            ("3", 3),
            ("-1.5", -1.5),
            ("-Math.INFINITY", -np.inf),
        ]
    ),
    case("Linalg.vectorNorm(a, ord: 3)", lambda _: 6e300, np.array([3e300, 4e300, 5e300])),
    case(
        "[Linalg.diagonal(a, -1), Linalg.trace(a, 1)]",
        lambda a: [linalg.diagonal(a, offset=-1), linalg.trace(a, offset=1)],
        TALL,
    ),
    case("Linalg.outer(a, b)", linalg.outer, (2,), (3,)),
    case("Linalg.cross(a, b)", linalg.cross, TALL, (3,)),
    case(
        "[Linalg.matmul(a, Linalg.matrixTranspose(a)), Linalg.tensordot(a, a), "
        "Linalg.vecdot(a, a)]",
        lambda a: [a @ a.T, np.tensordot(a, a), np.vecdot(a, a)],
        WIDE,
    ),
    case(
        "[Linalg.cholesky(a), Linalg.inv(a), Linalg.det(a), Linalg.eigvalsh(a), "
        "Linalg.svdvals(a), Linalg.pinv(a)]",
        lambda a: [a, a, np.ones(2), a.sum(-1), a.sum(-1), a],
        EMPTY,
    ),
    *(
        case("[u * u, s, v * v]", linalg.svd, x, before="var (u, s, v) = Linalg.svd(a);")
        for x in (np.zeros((0, 2)), np.zeros((2, 0)))
    ),
    case('Linalg.qr(a, "complete")', lambda a: linalg.qr(a, "complete"), np.zeros((2, 0))),
    case(
        "[Linalg.cholesky(a), Linalg.inv(a), Linalg.det(a), Linalg.eigvalsh(a), Linalg.svdvals(a)]",
        lambda a: [a + 0, a + 0, a[0, 0], a[0], a[0]],
        np.full((1, 1), np.nan),
    ),
    *(
        case(
            "Linalg.solve(a, Linalg.cholesky(a))",
            lambda a: linalg.inv(linalg.cholesky(a.astype(float))).T,
            np.array([[4, 2], [2, 3]], name),
            tolerance=tolerance,
        )
        for name, tolerance in [("float32", 1e-6), ("float16", 2e-3)]
    ),
]


@each_of(CASES)
def test_case(case):
    check(case)


@pytest.fixture(scope="module")
def module():
    return oblea.compile("""
        static (Tensor<float64>, Tensor<float64>, Tensor<float64>) svd(Tensor<float64> a) {
            return Linalg.svd(a);
        }
        static (Tensor<float64>, Tensor<float64>) qr(Tensor<float64> a) { return Linalg.qr(a); }
        static (Tensor<float64>, Tensor<float64>) eigh(Tensor<float64> a) { return Linalg.eigh(a); }
        static Tensor<float64> solve(Tensor<float64> a) {
            return Linalg.solve(a, Linalg.cholesky(a));
        }""")


def hard_matrices():
    rng = np.random.default_rng(0)
    n = 70
    turn = linalg.qr(rng.normal(size=(n, n)))[0]
    yield from (rng.normal(size=shape) for shape in [(n, n), (n, 9), (1, n)])
    yield from (rng.normal(size=(n, n)) * scale for scale in (1e-300, 1e300))
    yield from (np.zeros((n, n)), np.ones((n, n)), np.eye(n, k=1), turn, scipy.linalg.hilbert(n))
    yield turn * np.repeat([3.0, 1, 1e-9, 0, 0], n // 5) @ turn.T
    yield np.diag(10.0 ** -np.arange(n)) + np.diag(10.0 ** -np.arange(n - 1)[::-1], 1)
    yield from (rng.integers(0, 2, (n, n)) * (rng.random((n, n)) < 0.04) * 1.0 for _ in range(5))


def test_hard_matrices_are_factored(module):
    def assert_gives(product, a, *orthogonal):
        np.testing.assert_allclose(product, a, rtol=0, atol=1e-12 * np.abs(a).max())
        for q in orthogonal:
            np.testing.assert_allclose(q.T @ q, np.eye(q.shape[1]), rtol=0, atol=1e-12)

    for a in hard_matrices():
        u, s, vh = module.svd(a)
        assert_gives(u[:, : len(s)] * s @ vh[: len(s)], a, u, vh)
        assert_gives(s, linalg.svdvals(a))
        q, r = module.qr(a)
        assert_gives(q @ r, a, q)
        if len(a) == len(a.T):
            w, v = module.eigh(even(a))
            assert_gives(v * w @ v.T, even(a), v)


@pytest.mark.parametrize(
    "a", [np.arange(1.0, 10).reshape(3, 3), np.eye(3), np.diag([1.0, 0, 0]), np.zeros((3, 3))]
)
def test_the_hessian_of_a_determinant_is_exact_at_any_rank(a):
    module = oblea.compile("""
        static Tensor<float64> f(Tensor<float64> a) {
            return Hessian((Tensor<float64> x) -> Linalg.det(x).sum())(a).grads;
        }""")
    signs = np.cross(np.eye(3)[:, None], np.eye(3))
    wanted = np.einsum("ikm,jln,mn->ijkl", signs, signs, a)
    np.testing.assert_allclose(module.f(a), wanted, atol=1e-13)


@pytest.mark.parametrize(
    "call",
    [
        *(
            f"var r = Linalg.{name}(x)"
            for name in ["inv", "cholesky", "det", "pinv", "eigvalsh", "svdvals"]
        ),
        *(f"var r = Linalg.{name}(x, x)" for name in ["solveTriangular", "lstsq"]),
        *(f"var (q, r) = Linalg.{name}(x)" for name in ["qr", "eigh", "slogdet"]),
        *(f"var (p, q, r) = Linalg.{name}(x)" for name in ["lu", "svd"]),
        "var r = Linalg.eigvals(x).re",
    ],
)
def test_a_branch_that_is_not_taken_adds_nothing_to_a_gradient(call):
    module = oblea.compile(f"""
        @Grad static float64 f(Tensor<float64> x, float64 choice) {{
            if (choice < 0) return x.sum();
            {call};
            return r.sum();
        }}""")
    for a in (np.zeros((3, 3)), np.ones((3, 3)), np.full((3, 3), np.nan)):
        np.testing.assert_array_equal(module.f(a, -1).grads, np.ones((3, 3)))


def test_least_squares_fits_are_accurate():
    module = oblea.compile("""
        static <E extends Float> Tensor<E> f(Tensor<E> a, Tensor<E> b) {
            return Linalg.lstsq(a, b);
        }
    """)
    t = np.linspace(0, 1, 50)
    assert (
        np.abs(np.vander(t, 14) @ module.f(np.vander(t, 14), np.exp(t)) - np.exp(t)).max() < 1e-13
    )
    t = np.linspace(0, 100, 100_000, dtype=np.float32)
    np.testing.assert_allclose(module.f(np.stack([t**0, t], 1), 3 + 2 * t), [3, 2], rtol=1e-5)


def test_the_eigenvalues_of_a_badly_scaled_matrix():
    module = oblea.compile(
        "static Complex<float64> f(Tensor<float64> a) { return Linalg.eigvals(a); }"
    )
    a = np.random.default_rng(0).normal(size=(5, 5))
    scales = 10.0 ** np.arange(0, 25, 5)
    found = module.f(a * scales / scales[:, None])
    np.testing.assert_allclose(np.sort(found), np.sort(linalg.eigvals(a)), rtol=1e-12)


def test_the_stack_the_address_and_the_threads_move_no_bits(module):
    x = np.random.default_rng(0).normal(size=(9, 70, 70))
    a = x @ x.mT + np.eye(70)
    shifted = np.append(0, a[5])[1:].reshape(70, 70)
    threads = oblea.threads()
    try:
        oblea.set_threads(1)
        alone = module.solve(shifted)
        oblea.set_threads(3)
        np.testing.assert_array_equal(module.solve(a)[5], alone)
    finally:
        oblea.set_threads(threads)
    np.testing.assert_allclose(a[5] @ alone, linalg.cholesky(a[5]), atol=1e-11)


@pytest.mark.parametrize(
    ("statement", "code", "words"),
    [
        ("Linalg.inv(m)", "SHAPE", "inv needs square matrices, not shape [2, 3]"),
        ("Linalg.qr(v)", "SHAPE", "qr needs matrices"),
        ("Linalg.solve(m[:, :2], v)", "SHAPE", "right-hand side of shape [3]"),
        ("Linalg.solve(Tensor.ones<float64>([3, 3]), v)", "ARITHMETIC", "the matrix is singular"),
        (
            "Linalg.inv(Tensor.stack([v.diag(), (v - 1).diag()]))",
            "ARITHMETIC",
            "matrix 1 of the stack is singular",
        ),
        ("Linalg.solveTriangular((v - 1).diag(), v)", "ARITHMETIC", "singular"),
        ("Linalg.cholesky((v - 2).diag())", "ARITHMETIC", "not positive definite"),
        ("Linalg.eigh(m[:, :2])", "ARITHMETIC", "not symmetric"),
        (
            "Grad((Tensor<float64> t) -> Linalg.cholesky(t).sum())(-v.diag())",
            "ARITHMETIC",
            "not positive definite",
        ),
        (
            'Grad((Tensor<float64> t) -> { var (q, r) = Linalg.qr(t, "complete"); '
            "return q.sum(); })(m.transpose())",
            "TRANSFORM_UNSUPPORTED_BODY",
            "derivative",
        ),
    ],
)
def test_refused(statement, code, words):
    check_refused(statement, code, words)


@pytest.mark.parametrize(("order", "sides"), [*((n, 3) for n in range(1, 10)), (70, 300)])
def test_solvers_of_each_size(order, sides):
    check(
        case(
            "Linalg.solve(a, b)",
            np.linalg.solve,
            (2, order, order),
            (2, order, sides),
            tolerance=1e-9,
        )
    )


def test_a_singular_matrix_has_no_gradient_of_its_logarithm(run_source):
    result = run_source("""
        var a = Tensor.eye<float64>(300);
        a[0, 0] = 0;
        var f = (Tensor<float64> m) -> {
            var (sign, logarithm) = Linalg.slogdet(m);
            return logarithm.sum();
        };
        System.stdout.println(Grad(f)(a).grads.isFinite().any());""")
    assert result.stdout == "false\n", result.stderr


def test_a_matrix_with_a_nan_is_not_called_singular(run_source):
    done = run_source("System.stdout.println(Linalg.inv(Tensor.of([[0, 1], [Math.NAN, 0]])));")
    assert "nan" in done.stdout, done.stderr


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("lower", [False, True])
def test_a_large_triangle_and_one_vector(lower, dtype):
    module = oblea.compile("""
        static <E extends Float> Tensor<E> f(Tensor<E> a, Tensor<E> b, boolean lower) {
            return Linalg.solveTriangular(a, b, lower);
        }""")
    random = np.random.default_rng(0)
    a = (random.normal(size=(53, 53)) + 9 * np.eye(53)).astype(dtype)
    b = random.normal(size=53).astype(dtype)
    wanted = scipy.linalg.solve_triangular(a.astype(np.float64), b, lower=lower)
    a[np.triu_indices(53, 1) if lower else np.tril_indices(53, -1)] = np.nan
    np.testing.assert_allclose(module.f(a, b, lower), wanted, atol=100 * np.finfo(dtype).eps)
    assert not module.f(a.T.copy() + np.eye(53, dtype=dtype), 0 * b, lower).any()


def test_vector_norms_of_nothing_and_at_a_zero():
    module = oblea.compile("""
        static Tensor<float64> norm(Tensor<float64> t, float64 ord) {
            return Linalg.vectorNorm(t, ord: ord);
        }
        @Grad static float64 root(Tensor<float64> t) { return norm(t, 0.5).sum(); }""")
    assert [module.norm(np.zeros(0), order) for order in (3, -1)] == [0, np.inf]
    np.testing.assert_allclose(module.root(np.array([0.0, 1, -4])).grads, [0, 3, -1.5])
