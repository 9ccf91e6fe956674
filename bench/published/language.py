"""distilgpt2 beside transformers: loading, generating and fine-tuning."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import generate
import hub
import numpy as np
import oblea
import torch
import transformers
from tokenizers import Tokenizer

from bench.published.findings import Finding, agreement, speed_up, times
from bench.timing import finished, time_batch

PROMPT = "The old lighthouse keeper opened the door, and"
TOKENS = 32
# Of each type: its bytes, and the error that rounding the weights may cause in the scores.
WEIGHTS = {"float32": (4, 1e-4), "bfloat16": (2, 0.02), "int8": (1, 0.1)}
SUM = "@Jit static float32 total(Tensor<float32> t) { return t.sum(); }"

# Prints the seconds from the file to the first scores, and the growth of the peak memory.
LOADING = """
import pathlib, re, sys, time
import numpy as np
{imports}
def memory(field):
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(field + r":\\s+(\\d+)", status)[1]) * 1024
folder = pathlib.Path(sys.argv[1])
before, start = memory("VmRSS"), time.perf_counter()
{load}
print(time.perf_counter() - start, memory("VmHWM") - before)
"""
LOADERS = [
    LOADING.format(
        imports="import hub",
        load="model = hub.gpt2(folder)[1]\nmodel.next(np.array([1]), model.newCaches(1))",
    ),
    LOADING.format(
        imports="import torch\nfrom transformers import GPT2LMHeadModel",
        load="torch.set_grad_enabled(False)\n"
        "GPT2LMHeadModel.from_pretrained(folder)(torch.tensor([[1]]))",
    ),
]


def find() -> Any:
    return hub.find(generate.MODEL, hub.WEIGHTS, "tokenizer.json")


def loading() -> Iterator[Finding]:
    def measure(script: str) -> list[float]:
        command = [sys.executable, "-c", script, find()]
        runs = [subprocess.run(command, capture_output=True, check=True) for _ in range(3)]
        return min([float(word) for word in run.stdout.split()] for run in runs)

    (own, memory), (eager, _) = map(measure, LOADERS)
    yield speed_up("distilgpt2, from the file to the first token: over PyTorch", own, eager)
    copies = memory / (find() / hub.WEIGHTS).stat().st_size
    subject = "distilgpt2, loading: peak memory over the file's size"
    yield Finding(subject, f"{copies:.2f}", "under 1.25", copies < 1.25)


def their_tokens(model: Any, prompt: Any) -> list[int]:
    tokens: list[int] = []
    ids, cache = torch.tensor(prompt)[None], transformers.DynamicCache()
    with torch.inference_mode():
        for _ in range(TOKENS):
            ids = model(ids, cache=cache, logits_to_keep=1).logits.argmax(-1)
            tokens.append(int(ids))
    return tokens


def generating() -> Iterator[Finding]:
    prompt = np.array(Tokenizer.from_file(str(find() / "tokenizer.json")).encode(PROMPT).ids)
    theirs = transformers.GPT2LMHeadModel.from_pretrained(find()).eval()
    scores = theirs(torch.tensor(prompt)[None]).logits[0, -1].detach().numpy()
    matrices = [
        each for name, each in theirs.named_parameters() if each.ndim == 2 and "wpe" not in name
    ]
    for kind, (size, limit) in WEIGHTS.items():
        name = f"distilgpt2, {kind} weights"
        _, ours = hub.gpt2(find())
        ours.narrow(kind)
        yield agreement(name, ours.next(prompt, ours.newCaches(len(prompt))), scores, limit)
        if kind == "float32":
            same = ours.generate(prompt, TOKENS, -1, 0, 0).tolist() == their_tokens(theirs, prompt)
            yield Finding(
                f"{name}: {TOKENS} tokens", "same" if same else "differ", "same", same, True
            )
        as_many_bytes = np.ones(sum(each.numel() for each in matrices) * size // 4, np.float32)
        own, eager, reading = times(
            partial(ours.generate, prompt[:1], TOKENS, -1, 0, 0),
            partial(their_tokens, theirs, prompt[:1]),
            partial(oblea.compile(SUM).total, as_many_bytes),
        )
        yield speed_up(f"{name}, a token: over PyTorch in float32", own / TOKENS, eager / TOKENS)
        yield speed_up(f"{name}, a token: over summing as many bytes", own / TOKENS, reading, 0.85)


def their_losses(model: Any, pieces: Any, targets: Any, steps: int) -> list[float]:
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    losses = []
    for _ in range(steps):
        loss = torch.nn.functional.cross_entropy(model(pieces).logits.flatten(0, 1), targets)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        losses.append(loss.item())
    return losses


def fine_tuning() -> Iterator[Finding]:
    """The text is one batch, so the order of its pieces does not matter."""
    batch, length, steps = 4, 64, 4
    text = np.random.default_rng(0).integers(0, 5000, batch * length + 1)
    program, model = hub.gpt2(find())
    ours = partial(program.fineTune, model, text, length, batch, steps, 1e-4)
    theirs = partial(
        their_losses,
        transformers.GPT2LMHeadModel.from_pretrained(find()).eval(),
        torch.tensor(text[:-1]).reshape(batch, length),
        torch.tensor(text[1:]),
        steps,
    )
    name = f"distilgpt2, {steps} steps of fine-tuning"
    yield agreement(name, np.array(ours()), np.array(theirs()), 1e-3)
    own, eager = (time_batch(call, 1, finished) for call in (ours, theirs))
    yield speed_up(f"{name}: over PyTorch", own, eager)
