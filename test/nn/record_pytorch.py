"""Records PyTorch's values and gradients in pytorch.json, for test_pytorch.py.

Run it with a Python that has PyTorch, such as the one that `./dev bench` installs. The inputs are
formulas, which agreement.oblea repeats, and each result is listed flat in Oblea's layout.
"""

import json
import math
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

torch.set_default_dtype(torch.float64)
records = {}


def wave(shape, phase, scale=1.0):
    angles = torch.arange(math.prod(shape)) ** 2 * 0.37 + phase
    return (angles.sin() * scale).float().double().reshape(shape).requires_grad_()


def record(name, value, *inputs):
    gradients = torch.autograd.grad((value * wave(value.shape, 0.5)).sum(), inputs)
    numbers = torch.cat([part.flatten() for part in [value, *gradients]])
    records[name] = [float(f"{number:.8g}") for number in numbers.tolist()]


def layer(name, shapes, forward):
    x = wave((2, 3, 4), 0.25, 3)
    parameters = [wave(shape, index + 1, 0.5) for index, shape in enumerate(shapes)]
    record(name, forward(x, *parameters), x, *parameters)


def attention(heads, causal):
    module = nn.MultiheadAttention(4, heads, batch_first=True)
    mask = nn.Transformer.generate_square_subsequent_mask(3) if causal else None

    def forward(x, *parameters):
        weights = {
            "in_proj_weight": torch.cat([weight.T for weight in parameters[0:6:2]]),
            "in_proj_bias": torch.cat(parameters[1:6:2]),
            "out_proj.weight": parameters[6].T,
            "out_proj.bias": parameters[7],
        }
        return torch.func.functional_call(module, weights, (x, x, x), {"attn_mask": mask})[0]

    return forward


def loss(name, function, *inputs):
    each = function(*inputs, reduction="none")
    record(name, function(*inputs), *inputs)
    record(name + "Rows", each.reshape(len(each), -1).mean(1), *inputs)


def cross_entropy(logits, **options):
    labels = torch.tensor([[0, 3, 1], [2, 2, 0]])
    return functional.cross_entropy(logits.movedim(-1, 1), labels, **options)


def batch_norm(x, *parameters):
    """A step of training, and then one of evaluation."""
    running = torch.zeros(3), torch.ones(3)
    trained = functional.batch_norm(x, *running, *parameters, training=True)
    return trained + functional.batch_norm(x, *running, *parameters)


def recurrent(kind):
    def forward(x, *parameters):
        names = ["weight_ih_l0", "bias_ih_l0", "weight_hh_l0", "bias_hh_l0"]
        weights = {name: each.t() for name, each in zip(names, parameters, strict=True)}
        return torch.func.functional_call(kind(4, 2, batch_first=True), weights, x.repeat(1, 3, 1))[
            0
        ]

    return forward


def rotary(x):
    angles = torch.arange(5, 8)[:, None] * torch.tensor([1, 0.01])
    turned = torch.complex(x[..., :2], x[..., 2:]) * torch.exp(1j * angles)
    return torch.cat([turned.real, turned.imag], -1)


def sequential(x, weight, bias, gain, shift):
    return functional.layer_norm(functional.linear(x, weight.T, bias).tanh(), [5], gain, shift)


layer("Linear", [(4, 5), (5,)], lambda x, weight, bias: functional.linear(x, weight.T, bias))
layer("ReLU", [], nn.ReLU())
layer("GELU", [], nn.GELU("tanh"))
layer("Sigmoid", [], nn.Sigmoid())
layer("Tanh", [], nn.Tanh())
layer("LayerNorm", [(4,), (4,)], lambda x, gain, shift: functional.layer_norm(x, [4], gain, shift))
layer("SelfAttention", [(4, 4), (4,)] * 4, attention(1, False))
layer("CausalAttention", [(4, 4), (4,)] * 4, attention(2, True))
layer("Sequential", [(4, 5), (5,), (5,), (5,)], sequential)
layer("Conv1d", [(6, 1, 2), (6,)], lambda *x: functional.conv1d(*x, 2, 1, 2, 3))
layer("Conv2d", [(3, 2, 2, 3)], lambda *x: functional.conv2d(*x, None, (2, 1), 1))
layer("MaxPool2d", [], lambda x: functional.max_pool2d(x, 3, 2, 1))
layer("TiedMaxPool2d", [], lambda x: functional.max_pool2d(x - x.detach(), 2))
layer("AvgPool2d", [], lambda x: functional.avg_pool2d(x, 2, padding=1).flatten(1))
layer("BatchNorm", [(3,), (3,)], batch_norm)
layer("GroupNorm", [(3,), (3,)], lambda x, *rest: functional.group_norm(x, 1, *rest))
layer("RmsNorm", [(4,)], lambda x, gain: functional.rms_norm(x, [4], gain, 1e-6))
layer("Lstm", [(4, 8), (8,), (2, 8), (8,)], recurrent(nn.LSTM))
layer("Gru", [(4, 6), (6,), (2, 6), (6,)], recurrent(nn.GRU))
layer("Rotary", [], rotary)
layer(
    "convTranspose2d", [(2, 2, 2, 3)], lambda *x: functional.conv_transpose2d(*x, None, 2, 1, 1, 2)
)
options = {"ignore_index": 2, "weight": torch.tensor([1, 0.5, 2, 3]), "label_smoothing": 0.25}
layer("weightedCrossEntropy", [], lambda x: cross_entropy(x, **options))
table = wave((5, 3), 1)
record("Embedding", functional.embedding(torch.tensor([[4, 0], [4, 2]]), table), table)
for size, scale in [("", 3), ("huge.", 1e4)]:
    logits = wave((2, 3, 4), 0, scale)
    targets = wave((2, 3, 4), 1).detach().clamp(0, 0.5).mul(2).requires_grad_()
    loss(size + "crossEntropy", cross_entropy, logits)
    loss(size + "binaryCrossEntropy", functional.binary_cross_entropy_with_logits, logits, targets)
    loss(size + "mse", functional.mse_loss, logits, targets)

lines = [f'"version": "{torch.__version__}"']
lines += [f'"{name}": {json.dumps(numbers)}' for name, numbers in records.items()]
Path(__file__).with_name("pytorch.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
