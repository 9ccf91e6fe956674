"""`oblea.jax.wrap`."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import oblea
import pytest
from jax.test_util import check_grads

MODULE = oblea.load(Path(__file__).with_name("wrapped.oblea"))
relax, several, square = map(oblea.jax.wrap, (MODULE.relax, MODULE.several, MODULE.square))
X, W = (np.random.default_rng(size).normal(size=(size, 3)) for size in (2, 3))


@pytest.fixture(autouse=True)
def in_float64():
    with jax.enable_x64():
        yield


def plain(x, w, steps=2, rate=0.5):
    for _ in range(steps):
        x = x + rate * jnp.tanh(x @ w)
    return x


@pytest.mark.parametrize("compiled", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_jax_accepts_the_derivatives_in_both_modes(compiled):
    check_grads(compiled(lambda x, w, rate: relax(x, w, 3, rate)), (X, W, 0.25), order=1)


def test_jax_accepts_the_second_derivatives():
    check_grads(relax, (X, W), order=2)


def test_it_gives_the_bits_of_the_function():
    assert (jax.jit(relax)(X, W) == MODULE.relax(X, W)).all()


@pytest.mark.parametrize(
    "use",
    [
        lambda f: jax.jit(jax.grad(lambda w: jnp.sin(f(jnp.cos(X), w, steps=5)).sum()))(W),
        lambda f: jax.grad(lambda w: f(w, w).sum())(W),
        lambda f: jax.vmap(f, (1, None))(jnp.stack([X, 2 * X, -X], 1), W),
        lambda f: jax.grad(lambda w: jax.vmap(f, (0, None))(X, w).sum())(W),
        lambda f: jax.hessian(lambda x: f(x, W).sum())(X),
        lambda f: jax.grad(lambda x: jax.lax.fori_loop(0, 3, lambda _, u: f(u, W), x).sum())(X),
    ],
    ids=["model", "one array twice", "vmap", "gradient of vmap", "hessian", "loop"],
)
def test_it_works_as_jax_code_does(use):
    np.testing.assert_allclose(use(relax), use(plain), atol=1e-12)


def test_lists_integers_and_several_results():
    at = np.array([1, 1, 0])
    assert several([X, X], at)[1].tolist() == X.argmax(0).tolist()
    check_grads(lambda a, b: several([a, b], at)[::2], (X, 2 * X), order=1)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32"])
def test_a_generic_function_takes_the_type_of_its_array(dtype):
    found = jax.jit(square)(jnp.arange(3, dtype=dtype))
    assert (found.dtype, found.tolist()) == (dtype, [0, 1, 4])


def test_no_array_is_copied():
    x = jnp.ones(100_000)
    square(x).block_until_ready()
    before = oblea.counters()
    square(x).block_until_ready()
    after = oblea.counters()
    assert [after[name] - before[name] for name in ("tensorAllocations", "kernelLaunches")] == [
        0,
        1,
    ]


def test_errors_name_their_cause():
    with pytest.raises(
        TypeError, match="argument 'w': expected Tensor<float64>, got an array of float32"
    ):
        relax(X, W.astype(np.float32))
    with pytest.raises(oblea.RunError, match="SHAPE"):
        jax.jit(relax)(X, X)
    with pytest.raises(oblea.RunError, match="read-only"):
        oblea.jax.wrap(MODULE.overwrite)(X)
    with pytest.raises(TypeError, match="cannot be wrapped"):
        oblea.jax.wrap(MODULE.label)(X)
    with pytest.raises(Exception, match="index 2 is outside"):
        jax.block_until_ready(several([X, X], np.array([2])))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("byVariable", [X], "Settings.gain, which may change"),
        ("byTable", [X], "Table.gains, which may change"),
        ("dropped", [X.astype(np.float32)], "cannot change a static field"),
        ("withObject", [MODULE.Settings(), X], "an object may change"),
    ],
)
def test_what_could_give_another_function_its_gradient_is_refused(name, arguments, message):
    with pytest.raises(TypeError, match=message):
        oblea.jax.wrap(MODULE[name])(*arguments)


def test_a_final_field_is_a_constant():
    assert jax.grad(oblea.jax.wrap(MODULE.byConstant))(jnp.ones(())) == 3


@pytest.mark.parametrize("name", ["either", "times"])
def test_a_traced_number_is_still_a_number(name):
    function = oblea.jax.wrap(MODULE[name])
    assert (jax.jit(function)(X, 3.0) == X * 3).all()
    assert jax.grad(lambda k: function(X, k).sum())(3.0) == pytest.approx(X.sum())


def test_a_traced_integer_must_fit():
    with pytest.raises(Exception, match="out of range for int32"):
        jax.block_until_ready(relax(X, W, jnp.int64(2**32 + 2)))
