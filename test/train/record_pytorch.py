"""Writes pytorch.json: what PyTorch computes for each line that against_pytorch.oblea prints.

PyTorch is too large to install for every test run. After `./dev bench`, this can be run with
~/.cache/oblea/peers/bin/python.
"""

import json
from pathlib import Path

import torch
from torch import nn, optim
from torch.optim import lr_scheduler

torch.set_default_dtype(torch.float64)


def wave(shape, phase):
    return torch.sin(torch.arange(torch.Size(shape).numel()) * 1.5 + phase).reshape(shape)


def flat(tensors):
    return torch.cat([each.flatten() for each in tensors]).tolist()


def two_tensors():
    return [wave([2, 2], 1), wave([3], 2)]


def descend(kind, *arguments, **options):
    params = two_tensors()
    optimizer = kind(params, *arguments, **options)
    for step in range(12):
        if step == 6:
            optimizer.param_groups[0]["lr"] /= 2
        for param in params:
            param.grad = torch.cos(3 * param + step)
        optimizer.step()
    return flat(params)


def rates(make):
    optimizer = optim.SGD(two_tensors(), 0.1)
    scheduler = make(optimizer)
    found = []
    for _ in range(9):
        found += scheduler.get_last_lr()
        optimizer.step()
        scheduler.step()
    return found


def warm_up(optimizer):
    phases = [
        lr_scheduler.LinearLR(optimizer, 1 / 4, total_iters=3),
        lr_scheduler.CosineAnnealingLR(optimizer, 5),
    ]
    return lr_scheduler.SequentialLR(optimizer, phases, [3])


def clipped(clip, limit):
    params = two_tensors()
    for param in params:
        param.grad = param.clone()
    clip(params, limit)
    return flat(param.grad for param in params)


def train(loss, targets):
    """Eleven items in batches of four, so the last is short. Gives the last epoch's loss too."""
    params = [wave(shape, i) / 2 for i, shape in enumerate([[3, 4], [4], [4, 2], [2]])]
    w1, b1, w2, b2 = (param.requires_grad_() for param in params)
    optimizer = optim.AdamW(params, 0.05, weight_decay=0.1)
    scheduler = lr_scheduler.CosineAnnealingLR(optimizer, 9)
    for _ in range(3):
        total = 0
        for x, y in zip(wave([11, 3], 7).split(4), targets.split(4), strict=True):
            optimizer.zero_grad()
            value = loss(torch.tanh(x @ w1 + b1) @ w2 + b2, y)
            value.backward()
            nn.utils.clip_grad_value_(params, 0.2)
            nn.utils.clip_grad_norm_(params, 0.4)
            optimizer.step()
            scheduler.step()
            total += value.item() * len(x)
    return [total / 11, *flat(params)]


results = {
    "sgd": descend(optim.SGD, 0.1),
    "momentum": descend(optim.SGD, 0.05, 0.9),
    "nesterov": descend(optim.SGD, 0.05, 0.8, weight_decay=0.1, nesterov=True),
    "adam": descend(optim.Adam, 0.05),
    "tuned-adam": descend(optim.Adam, 0.05, (0.7, 0.9), 0.01, 0.2),
    "adamw": descend(optim.AdamW, 0.05, weight_decay=0.3),
    "default-adamw": descend(optim.AdamW, 0.05),
    "small-norm": clipped(nn.utils.clip_grad_norm_, 0.5),
    "large-norm": clipped(nn.utils.clip_grad_norm_, 50),
    "value": clipped(nn.utils.clip_grad_value_, 0.7),
    "step": rates(lambda optimizer: lr_scheduler.StepLR(optimizer, 3, 0.5)),
    "exponential": rates(lambda optimizer: lr_scheduler.ExponentialLR(optimizer, 0.9)),
    "cosine": rates(lambda optimizer: lr_scheduler.CosineAnnealingLR(optimizer, 8, 0.01)),
    "warm-up": rates(warm_up),
    "classifier": train(nn.functional.cross_entropy, torch.arange(11) % 3 % 2),
    "regression": train(nn.functional.mse_loss, wave([11, 2], 9)),
}
lines = [f'  "{name}": {json.dumps(values)}' for name, values in results.items()]
Path(__file__).with_name("pytorch.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
