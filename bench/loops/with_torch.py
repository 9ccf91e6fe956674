"""Eager PyTorch, for the LSTM's cell written out in a Python loop."""

from functools import partial
from typing import Any

import torch

from bench import loops
from bench.peers import Call
from bench.workloads import Workload


def lstm(w: Any, xs: Any) -> Any:
    h = c = torch.zeros(xs.shape[1], w.shape[1] // 4)
    loss = torch.zeros(())
    for x in xs:
        h, c = loops.lstm_step(torch.hstack([x, h]) @ w, c, torch.sigmoid, torch.tanh)
        loss = loss + (h * h).sum()
    return loss.detach(), torch.autograd.grad(loss, w)[0]


def prepare(workload: Workload, compiled: bool) -> Call | None:
    if compiled or workload.function != "lstm":
        return None
    w, xs = map(torch.tensor, workload.arguments())
    return partial(lstm, w.requires_grad_(), xs)
