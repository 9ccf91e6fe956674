"""Eager PyTorch, for the networks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from bench.peers import Call
from bench.workloads import Array, Workload


def network(x: Any, *filters: Any) -> Any:
    for each in filters:
        x = functional.max_pool2d(functional.conv2d(x, each.requires_grad_(), padding=1).relu(), 2)
    return torch.autograd.grad(x.square().mean(), filters)[0]


def attention(*x: Any) -> Any:
    return functional.scaled_dot_product_attention(*(each[None] for each in x), is_causal=True)


def attended(*x: Any) -> Any:
    return torch.autograd.grad(attention(*(each.requires_grad_() for each in x)).square().sum(), x)[
        0
    ]


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "conv": partial(functional.conv2d, padding=1),
    "depthwise": lambda x, w: functional.conv2d(x, w, padding=1, groups=len(w)),
    "network": network,
    "attention": attention,
    "attended": attended,
}


def call(workload: Workload, arguments: list[Array]) -> Call:
    return partial(FUNCTIONS[workload.function], *map(torch.tensor, arguments))


def prepare(workload: Workload, compiled: bool) -> Call | None:
    if compiled or workload.function not in FUNCTIONS:
        return None
    return call(workload, workload.arguments())
