"""Fine-tunes GPT-2 on a text file, and continues a prompt before and after."""

import argparse
from pathlib import Path

import hub
import numpy as np
from generate import MODEL, continued
from tokenizers import Tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file in UTF-8")
    parser.add_argument("prompt")
    parser.add_argument("--model", default=MODEL, help="a name or a folder")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--length", type=int, default=64, help="tokens in one piece of the text")
    parser.add_argument("--batch", type=int, default=4, help="pieces in one step")
    parser.add_argument("--rate", type=float, default=1e-4)
    parser.add_argument("--tokens", type=int, default=30, help="to add to the prompt")
    given = parser.parse_args()
    try:
        text = given.text.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {given.text} as UTF-8: {error}")
    folder = hub.find(given.model, hub.WEIGHTS, "tokenizer.json")
    ids = np.array(Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids)
    longest = min(len(ids) - 1, hub.settings(folder)["n_positions"])
    if not 0 < given.length <= longest:
        parser.error(f"this text and this model allow a --length from 1 to {longest}")
    if min(given.epochs, given.batch) < 1:
        parser.error("--epochs and --batch are at least 1")
    program, model = hub.gpt2(folder)
    print("before:", continued(model, folder, given.prompt, given.tokens))
    losses = program.fineTune(model, ids, given.length, given.batch, given.epochs, given.rate)
    for epoch, loss in enumerate(losses, 1):
        print(f"epoch {epoch}: loss {loss:.4f}")
    print("after:", continued(model, folder, given.prompt, given.tokens))


if __name__ == "__main__":
    hub.run(main)
