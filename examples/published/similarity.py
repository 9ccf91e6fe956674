"""Ranks sentences by how close their meaning is to that of the first."""

import argparse
from pathlib import Path
from typing import Any

import hub
import numpy as np
from tokenizers import Tokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def tokenized(folder: Path, sentences: list[str]) -> tuple[Any, Any]:
    """Padded ids, and which of them are real. What the model has no positions for is cut off."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(hub.settings(folder)["max_position_embeddings"])
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(sentences)
    return np.array([row.ids for row in rows]), np.array([row.attention_mask for row in rows], bool)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first")
    parser.add_argument("others", nargs="+")
    parser.add_argument("--model", default=MODEL, help="a name or a folder")
    given = parser.parse_args()
    folder = hub.find(given.model, hub.WEIGHTS, "tokenizer.json")
    vectors = hub.bert(folder).embed(*tokenized(folder, [given.first, *given.others]))
    for cosine, sentence in sorted(zip(vectors[1:] @ vectors[0], given.others, strict=True))[::-1]:
        print(f"{cosine:6.3f}  {sentence}")


if __name__ == "__main__":
    hub.run(main)
