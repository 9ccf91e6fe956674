"""Softmax regression in eager PyTorch."""

import sys

import torch

from bench.latency.idx import load

images, labels = map(torch.from_numpy, load(sys.argv[1], "train"))
weight = torch.zeros(784, 10, requires_grad=True)
for x, truth in zip(images.split(100), labels.split(100), strict=True):
    loss = torch.nn.functional.cross_entropy(x @ weight, truth)
    (gradient,) = torch.autograd.grad(loss, weight)
    with torch.no_grad():
        weight -= gradient
images, labels = map(torch.from_numpy, load(sys.argv[1], "t10k"))
right = ((images @ weight).argmax(1) == labels).sum()
print(f"loss {loss.item():.6f}\n{right.item()} test digits right")
