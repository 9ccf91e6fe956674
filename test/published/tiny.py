"""Tiny models in the layout of the published ones, with weights that follow from their names."""

import json
import zlib
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

RECORDS = Path(__file__).with_name("pytorch.json")
WORDS = [*"abcdefghijklmnopqrs", "?"]
CONFIGS = {
    "gpt2": {
        **{"model_type": "gpt2", "vocab_size": 20, "n_positions": 24, "n_embd": 16, "n_head": 2},
        **{"n_layer": 2, "layer_norm_epsilon": 1e-5, "bos_token_id": 19, "eos_token_id": 19},
    },
    "bert": {
        **{"model_type": "bert", "vocab_size": 20, "max_position_embeddings": 8},
        **{"type_vocab_size": 2, "hidden_size": 12, "num_attention_heads": 3},
        **{"intermediate_size": 20, "num_hidden_layers": 2, "layer_norm_eps": 1e-12},
    },
    "resnet": {
        **{"architecture": "resnet18", "num_features": 32, "num_classes": 4},
        "id2label": dict(enumerate(["ant", "bee", "cat", "dog"])),
        "pretrained_cfg": {"input_size": [3, 40, 40], "crop_pct": 1, "mean": 0.5, "std": 0.25},
    },
}
PROMPT = [3, 1, 4, 1, 5]
TEXT = [*range(8), *range(8), 0]
SENTENCES = [[1, 2, 3, 4, 5], [1, 2, 9], [7]]
PICTURE = (np.indices((40, 40, 3)) ** 2 * np.array([3, 5, 70])[:, None, None, None]).sum(0) % 256


def weight(name, shape):
    values = np.random.default_rng(zlib.crc32(name.encode())).normal(size=shape)
    if name.endswith("running_var"):
        values = 0.5 + values**2
    elif len(shape) > 1:
        values *= 1.5 / np.sqrt(np.prod(shape[1:]))
    else:
        values = values * 0.2 + name.endswith("weight")
    return np.asarray(values, np.float32)


def write(kind, folder):
    shapes = json.loads(RECORDS.read_text())[kind]["shapes"]
    save_file(
        {name: weight(name, shape) for name, shape in shapes.items()}, folder / "model.safetensors"
    )
    (folder / "config.json").write_text(json.dumps(CONFIGS[kind]))
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))


def spelled(ids):
    return " ".join(WORDS[i] for i in ids)
