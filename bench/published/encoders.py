"""ResNet-18 beside timm and ONNX Runtime, and MiniLM beside transformers."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import classify
import hub
import numpy as np
import oblea
import onnxruntime
import similarity
import timm
import torch
import transformers

from bench.published.findings import Finding, agreement, speed_up, times

SENTENCES = [
    "A compiler turns source text into machine code.",
    "The cat slept on the warm windowsill all afternoon, and nobody had the heart to move it.",
    "Gradients flow backwards.",
    "Trains to the coast leave every twenty minutes from the second platform.",
] * 4


def session_of(model: Any, pictures: Any) -> Any:
    exported = io.BytesIO()
    torch.onnx.export(model, (pictures,), exported, input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = oblea.threads()
    return onnxruntime.InferenceSession(exported.getvalue(), options)


def resnet() -> Iterator[Finding]:
    folder = hub.find(classify.MODEL, hub.WEIGHTS)
    ours = hub.resnet(folder)
    theirs = timm.create_model("resnet18", checkpoint_path=folder / hub.WEIGHTS).eval()
    for batch in (1, 8):
        name = f"ResNet-18, batch {batch}"
        x = np.random.default_rng(batch).standard_normal((batch, 3, 224, 224), np.float32)
        session = session_of(theirs, torch.tensor(x))
        with torch.inference_mode():
            yield agreement(name, ours.forward(x), theirs(torch.tensor(x)).numpy())
            own, eager, onnx = times(
                partial(ours.forward, x),
                partial(theirs, torch.tensor(x)),
                partial(session.run, None, {"x": x}),
            )
        yield speed_up(f"{name}: over PyTorch", own, eager, 1.2)
        yield speed_up(f"{name}: over ONNX Runtime", own, onnx, 0.9)


def pooled(model: Any, ids: Any, real: Any) -> Any:
    with torch.inference_mode():
        states = model(torch.tensor(ids), attention_mask=torch.tensor(real)).last_hidden_state
        return torch.nn.functional.normalize(
            (states * torch.tensor(real)[..., None]).sum(1)
        ).numpy()


def minilm() -> Iterator[Finding]:
    folder = hub.find(similarity.MODEL, hub.WEIGHTS, "tokenizer.json")
    batch = similarity.tokenized(folder, SENTENCES)
    ours = partial(hub.bert(folder).embed, *batch)
    theirs = partial(pooled, transformers.BertModel.from_pretrained(folder).eval(), *batch)
    yield agreement("MiniLM", ours(), theirs())
    own, eager = times(ours, theirs)
    yield speed_up(f"MiniLM, {len(SENTENCES)} sentences: over PyTorch", own, eager)
