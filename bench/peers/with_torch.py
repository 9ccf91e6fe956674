"""PyTorch, eager or compiled by Inductor."""

from functools import cache, partial
from typing import Any

import torch
from torch.nn import functional

from bench.peers import BETAS, EPSILON, LR, WEIGHT_DECAY, Call, adamw, call_price
from bench.peers.transformer import HEADS
from bench.workloads import Workload


def soft_energy(t: Any) -> Any:
    return torch.sum(torch.log(torch.exp(t) + 1) * t)


def weighted_norm(x: Any, gain: Any, bias: Any, w: Any) -> Any:
    return torch.sum(functional.layer_norm(x, gain.shape, gain, bias, EPSILON) * w)


def weighted_attention(q: Any, k: Any, v: Any, w: Any) -> Any:
    # Without a batch axis, PyTorch would not pick its fused kernel.
    return torch.sum(functional.scaled_dot_product_attention(q[None], k[None], v[None]) * w)


def book_value(spot: Any, volatility: Any, years: Any, strike: Any) -> Any:
    prices = call_price(spot, volatility, years, strike, torch, torch.erf)
    return prices.sum(), prices.detach()


def eager_greeks(*options: Any) -> Any:
    leaves = [each.requires_grad_() for each in options[:3]]
    total, prices = book_value(*options)
    delta, vega, by_years = torch.autograd.grad(total, leaves)
    return prices, delta, vega, -by_years


def traced_greeks(*options: Any) -> Any:
    (delta, vega, by_years), prices = torch.func.grad(book_value, (0, 1, 2), has_aux=True)(*options)
    return prices, delta, vega, -by_years


def eager_grad(t: Any) -> Any:
    value = soft_energy(t.requires_grad_())
    return value.detach(), *torch.autograd.grad(value, t)


def eager_gradients(loss: Any, *arguments: Any) -> Any:
    """By all arguments but the last."""
    leaves = [each.requires_grad_() for each in arguments[:-1]]
    return torch.autograd.grad(loss(*arguments), leaves)


def weighted_picks(table: Any, places: Any, w: Any) -> Any:
    return torch.sum(table[places] * w)


def eager_scatter(table: Any, places: Any, w: Any) -> Any:
    return torch.autograd.grad(weighted_picks(table.requires_grad_(), places, w), table)


EAGER: dict[str, Any] = {
    "poly": lambda t: t * t + t - t,
    "standardize": lambda t: (t - t.mean()) / t.std(correction=0),
    "sumsq": lambda t: torch.sum(t * t),
    "chain": lambda t: torch.sqrt(torch.log(torch.exp(t) + 1)) * t,
    "grad": eager_grad,
    "softmax": lambda x: torch.softmax(x, -1),
    "layernorm": partial(eager_gradients, weighted_norm),
    "dense": lambda x, w, b: functional.gelu(torch.addmm(b, x, w), approximate="tanh"),
    "matmul": torch.matmul,
    "greeks": eager_greeks,
    "stencil": lambda t: 0.25 * t[:-2] + 0.5 * t[1:-1] + 0.25 * t[2:],
    "pairwise": partial(torch.cdist, compute_mode="donot_use_mm_for_euclid_dist"),
    "means": lambda x: x.mean(0),
    "sums": lambda x: x.sum(1),
    "transposed": lambda x: torch.mul(x.T, 2, out=x.new_empty(x.T.shape)),
    "cumsum": lambda t: t.cumsum(0),
    "scatter": eager_scatter,
    "halves": torch.matmul,
    "logsumexp": lambda x: torch.logsumexp(x, -1),
    "attention": partial(eager_gradients, weighted_attention),
}

# Through torch.func, Inductor sees both directions as one graph. A lone product it would only
# hand to the library that eager mode calls.
COMPILED = EAGER | {
    "grad": lambda t: torch.func.grad_and_value(soft_energy)(t)[::-1],
    "layernorm": torch.func.grad(weighted_norm, (0, 1, 2)),
    "matmul": None,
    "halves": None,
    "scatter": torch.func.grad(weighted_picks),
    "greeks": traced_greeks,
    "pairwise": lambda a, b: (a[:, None] - b).square().sum(-1).sqrt(),
    "attention": torch.func.grad(weighted_attention, (0, 1, 2)),
}


def mlp_loss(params: Any, x: Any, labels: Any) -> Any:
    w1, b1, w2, b2 = params
    return functional.cross_entropy(torch.addmm(b2, torch.addmm(b1, x, w1).relu(), w2), labels)


def transformer_loss(params: Any, tokens: Any) -> Any:
    def normalized(x: Any) -> Any:
        return functional.layer_norm(x, x.shape[-1:], eps=EPSILON)

    table, *matrices = params
    x = functional.embedding(tokens[:, :-1], table)
    for first in range(0, len(matrices), 4):
        mix, out, up, down = matrices[first : first + 4]
        q, k, v = (normalized(x) @ mix).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        heads = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + heads.transpose(1, 2).flatten(2) @ out
        x = x + functional.gelu(normalized(x) @ up, approximate="tanh") @ down
    scores = normalized(x) @ table.T
    return functional.cross_entropy(scores.flatten(0, 1), tokens[:, 1:].flatten())


def eager_training_step(loss_of: Any, params: Any, *batch: Any) -> Call:
    """With PyTorch's fused AdamW, its fastest."""
    leaves = [each.requires_grad_() for each in params]
    optimizer = torch.optim.AdamW(leaves, LR, weight_decay=WEIGHT_DECAY, fused=True)

    def call() -> Any:
        optimizer.zero_grad()
        loss = loss_of(leaves, *batch)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return call


def train(loss_of: Any, step: Any, params: Any, moments: Any, *batch: Any) -> Any:
    grads, loss = torch.func.grad_and_value(loss_of)(params, *batch)
    step += 1
    factors = LR / (1 - BETAS[0] ** step), torch.rsqrt(1 - BETAS[1] ** step)
    for p, g, (m, v) in zip(params, grads, moments, strict=True):
        for target, value in zip((p, m, v), adamw(p, g, m, v, *factors, torch.sqrt), strict=True):
            target.copy_(value)
    return loss


@cache
def start_inductor(device: str) -> None:
    if device == "cpu":
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        if not pick_vec_isa():
            raise RuntimeError("Inductor found no vector instructions, and would emit scalar loops")
    torch.compile(lambda t: t.cos().sum())(torch.ones(64, device=device))


def pin(tensors: Any) -> None:
    """Promises that the addresses stay, or each replay of a CUDA graph would copy its inputs."""
    if isinstance(tensors, torch.Tensor):
        torch._dynamo.mark_static_address(tensors)
    else:
        for each in tensors:
            pin(each)


def prepare(
    workload: Workload, compiled: bool, device: str = "cpu", graphs: bool = False
) -> Call | None:
    loss_of = {"mlp": mlp_loss, "transformer": transformer_loss}.get(workload.function)
    functions = COMPILED if compiled else EAGER
    function = partial(train, loss_of) if loss_of else functions[workload.function]
    if function is None:
        return None
    dtype = getattr(torch, workload.dtype)
    arguments = [torch.tensor(each, device=device).to(dtype) for each in workload.arguments()]
    if workload.function == "scatter":
        arguments[1] = arguments[1].long()
    if loss_of:
        if loss_of is mlp_loss:
            x, scores, *params = arguments
            batch = [x, scores.argmax(1)]
        else:
            tokens, *params = arguments
            batch = [tokens.long()]
        if not compiled:
            return eager_training_step(loss_of, params, *batch)
        moments = [(torch.zeros_like(each), torch.zeros_like(each)) for each in params]
        arguments = [params[0].new_zeros(()), params, moments, *batch]
    if compiled:
        start_inductor(device)
        mode = "reduce-overhead" if graphs else None
        function = torch.compile(function, dynamic=False, fullgraph=True, mode=mode)
    if graphs:
        pin(arguments)
    return partial(function, *arguments)
