"""Continues a text with GPT-2, a token at a time, with a cache of keys."""

import argparse
from pathlib import Path
from typing import Any

import hub
import numpy as np
from tokenizers import Tokenizer

MODEL = "distilbert/distilgpt2"


def continued(
    model: Any, folder: Path, prompt: str, count: int, temperature: float = 0, seed: int = 0
) -> str:
    config = hub.settings(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = tokenizer.encode(prompt).ids or [config["bos_token_id"]]
    if not 0 <= count <= config["n_positions"] - len(ids):
        raise SystemExit(
            f"the model has {config['n_positions']} positions, so it cannot add {count} tokens "
            f"to the prompt's {len(ids)}"
        )
    more = model.generate(np.array(ids), count, config["eos_token_id"], temperature, seed)
    return str(tokenizer.decode(ids + more.tolist()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--model", default=MODEL, help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--temperature", type=float, default=0.7, help="0 takes the likeliest")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--weights", choices=["float32", "bfloat16", "float16", "int8"], default="float32"
    )
    given = parser.parse_args()
    if not given.temperature >= 0:
        parser.error("the temperature is at least 0")
    folder = hub.find(given.model, hub.WEIGHTS, "tokenizer.json")
    _, model = hub.gpt2(folder)
    model.narrow(given.weights)
    print(continued(model, folder, given.prompt, given.tokens, given.temperature, given.seed))


if __name__ == "__main__":
    hub.run(main)
