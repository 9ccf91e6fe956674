"""Finds a published model's files, and loads its weights into the Oblea class of its kind."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import oblea
from huggingface_hub import snapshot_download

HERE = Path(__file__).parent
WEIGHTS = "model.safetensors"
RESNET_DEPTHS = {"resnet18": [2, 2, 2, 2], "resnet34": [3, 4, 6, 3]}


def find(model: str, *files: str) -> Path:
    """The folder with these files and `config.json`. A name on the Hub is downloaded."""
    wanted = ["config.json", *files]
    try:
        folder = Path(
            model if Path(model).is_dir() else snapshot_download(model, allow_patterns=wanted)
        )
    except (OSError, ValueError) as error:
        sys.exit(f"'{model}' is no folder, and cannot be downloaded: {error}")
    for name in wanted:
        if not (folder / name).is_file():
            sys.exit(f"'{model}' has no {name}")
    return folder


def settings(folder: Path, **allowed: list[Any]) -> dict[str, Any]:
    """The first allowed value of a setting is its default. Others would give wrong results."""
    try:
        config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
    except ValueError as error:
        sys.exit(f"{folder / 'config.json'} is not JSON: {error}")
    for name, values in allowed.items():
        if config.get(name, values[0]) not in values:
            sys.exit(
                f"{folder}: this example needs {name} to be one of {values}, not {config[name]!r}"
            )
    return config


def gpt2(folder: Path) -> tuple[Any, Any]:
    """The program, and the model."""
    config = settings(
        folder,
        model_type=["gpt2"],
        activation_function=["gelu_new"],
        tie_word_embeddings=[True],
        scale_attn_weights=[True],
        scale_attn_by_inverse_layer_idx=[False],
    )
    sizes = ("vocab_size", "n_positions", "n_embd", "n_head", "n_layer", "layer_norm_epsilon")
    program = oblea.load(HERE / "Gpt2.oblea")
    return program, program.load(str(folder / WEIGHTS), *(config[name] for name in sizes))


def resnet(folder: Path) -> Any:
    config = settings(folder, model_type=[None], architecture=list(RESNET_DEPTHS))
    return oblea.load(HERE / "ResNet.oblea").load(
        str(folder / WEIGHTS),
        config["num_features"] // 8,
        RESNET_DEPTHS[config["architecture"]],
        config["num_classes"],
    )


def bert(folder: Path) -> Any:
    config = settings(
        folder, model_type=["bert"], hidden_act=["gelu"], position_embedding_type=["absolute"]
    )
    sizes = (
        *("vocab_size", "max_position_embeddings", "type_vocab_size", "hidden_size"),
        *("num_attention_heads", "intermediate_size", "num_hidden_layers", "layer_norm_eps"),
    )
    program = oblea.load(HERE / "Bert.oblea")
    return program.load(str(folder / WEIGHTS), *(config[name] for name in sizes))


def run(main: Callable[[], None]) -> None:
    """Ends with a message, where a file or an argument is at fault."""
    try:
        main()
    except KeyError as error:
        sys.exit(f"config.json lacks {error}")
    except (oblea.Error, OSError, OverflowError, ValueError) as error:
        sys.exit(str(error))
