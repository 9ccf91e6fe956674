"""PyTorch, eager or compiled by Inductor."""

from functools import cache, partial
from typing import Any

import torch
from torch.nn import functional

from bench.peers import EPSILON, Call
from bench.workloads import Workload


def soft_energy(t: Any) -> Any:
    return torch.sum(torch.log(torch.exp(t) + 1) * t)


def weighted_norm(x: Any, gain: Any, bias: Any, w: Any) -> Any:
    return torch.sum(functional.layer_norm(x, gain.shape, gain, bias, EPSILON) * w)


def eager_grad(t: Any) -> Any:
    value = soft_energy(t.requires_grad_())
    return value.detach(), *torch.autograd.grad(value, t)


def eager_layernorm(x: Any, gain: Any, bias: Any, w: Any) -> Any:
    leaves = [each.requires_grad_() for each in (x, gain, bias)]
    return torch.autograd.grad(weighted_norm(x, gain, bias, w), leaves)


EAGER: dict[str, Any] = {
    "poly": lambda t: t * t + t - t,
    "standardize": lambda t: (t - t.mean()) / t.std(correction=0),
    "sumsq": lambda t: torch.sum(t * t),
    "chain": lambda t: torch.sqrt(torch.log(torch.exp(t) + 1)) * t,
    "grad": eager_grad,
    "softmax": lambda x: torch.softmax(x, -1),
    "layernorm": eager_layernorm,
    "dense": lambda x, w, b: functional.gelu(torch.addmm(b, x, w), approximate="tanh"),
    "matmul": torch.matmul,
}

# Through torch.func, Inductor sees both directions as one graph. A lone product it would only
# hand to the library that eager mode calls.
COMPILED = EAGER | {
    "grad": lambda t: torch.func.grad_and_value(soft_energy)(t)[::-1],
    "layernorm": torch.func.grad(weighted_norm, (0, 1, 2)),
    "matmul": None,
}


@cache
def start_inductor() -> None:
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        raise RuntimeError("Inductor found no vector instructions, and would emit scalar loops")
    torch.compile(lambda t: t.cos().sum())(torch.ones(64))


def prepare(workload: Workload, compiled: bool) -> Call | None:
    function = (COMPILED if compiled else EAGER)[workload.function]
    if function is None:
        return None
    if compiled:
        start_inductor()
        function = torch.compile(function, dynamic=False, fullgraph=True)
    return partial(function, *(torch.tensor(each) for each in workload.arguments()))
