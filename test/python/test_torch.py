"""`oblea.torch.wrap`. PyTorch is large, so only `./dev test torch` and `./dev wheel` have it."""

from pathlib import Path

import oblea
import pytest

torch = pytest.importorskip("torch")
MODULE = oblea.load(Path(__file__).with_name("wrapped.oblea"))
relax, several, square = map(oblea.torch.wrap, (MODULE.relax, MODULE.several, MODULE.square))


def noise(*shape):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, dtype=torch.float64, generator=generator, requires_grad=True)


def plain(x, w, steps=2, rate=0.5):
    for _ in range(steps):
        x = x + rate * torch.tanh(x @ w)
    return x


def test_pytorch_accepts_the_derivatives_in_both_modes():
    inputs = noise(2, 3), noise(3, 3).T, 3, noise()
    assert torch.autograd.gradcheck(relax, inputs, check_forward_ad=True)


def test_pytorch_accepts_the_second_derivatives():
    assert torch.autograd.gradgradcheck(relax, (noise(2, 3), noise(3, 3)))


def test_lists_integers_and_several_results():
    at = torch.tensor([1, 1, 0])
    x = noise(2, 3)
    assert several([x, x], at)[1].tolist() == x.argmax(0).tolist()
    assert torch.autograd.gradcheck(lambda a, b: several([a, b], at)[::2], (x, noise(2, 3)))


@pytest.mark.parametrize(
    "use",
    [
        lambda f, w: torch.autograd.grad(f(w, w).sum(), w)[0],
        lambda f, w: torch.vmap(f, (1, None))(noise(2, 4, 3), w),
        lambda f, w: torch.func.hessian(lambda x: f(x, w).sum())(noise(2, 3)),
    ],
    ids=["one tensor twice", "vmap", "hessian"],
)
def test_it_works_as_pytorch_code_does(use):
    torch.testing.assert_close(use(relax, noise(3, 3)), use(plain, noise(3, 3)))


# gradcheck runs the backward pass many times.
@torch._functorch.config.patch(donated_buffer=False)
def test_a_model_compiles_as_one_graph_and_trains():
    def loss(f, x, w):
        return f(x.cos(), w * 2, steps=3, rate=0.1).sin().sum()

    compiled = torch.compile(lambda x, w: loss(relax, x, w), fullgraph=True)
    for rows in (2, 5):
        x, w = noise(rows, 3), noise(3, 3)
        found, wanted = (
            torch.autograd.grad(y, (x, w)) for y in (compiled(x, w), loss(plain, x, w))
        )
        torch.testing.assert_close(found, wanted)
    assert torch.autograd.gradcheck(compiled, (x, w), check_undefined_grad=False)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
def test_a_generic_function_takes_the_type_of_its_tensor(dtype):
    found = square(torch.arange(3, dtype=getattr(torch, dtype)))
    assert (found.dtype, found.tolist()) == (getattr(torch, dtype), [0, 1, 4])


def test_no_tensor_is_copied():
    x = torch.ones(100_000)
    square(x)
    before = oblea.counters()
    square(x)
    after = oblea.counters()
    assert [after[name] - before[name] for name in ("tensorAllocations", "kernelLaunches")] == [
        0,
        1,
    ]


def test_an_argument_is_never_changed():
    x = torch.ones(2, 2, dtype=torch.float64)
    oblea.torch.wrap(MODULE.same)(x).zero_()
    with pytest.raises(oblea.RunError, match="read-only"):
        oblea.torch.wrap(MODULE.overwrite)(x)
    assert x.sum() == 4


def test_numbers_may_change_between_compiled_calls():
    compiled = torch.compile(
        lambda x, w, n, rate: relax(x, w, n, rate), fullgraph=True, backend="aot_eager"
    )
    x, w = noise(2, 3), noise(3, 3)
    for numbers in [(1, 0.1), (2, 0.2), (3, 0.3)]:
        torch.testing.assert_close(compiled(x, w, *numbers), plain(x, w, *numbers))


def test_parameters_in_a_list_and_as_a_scalar():
    weights = torch.nn.ParameterList([noise(2, 3), noise(2, 3)])
    assert several(weights, torch.tensor([0]))[0].requires_grad
    assert torch.autograd.gradcheck(oblea.torch.wrap(MODULE.times), (noise(2), noise()))
