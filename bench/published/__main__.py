"""Checks the examples on published weights against PyTorch, and times both."""

import argparse
import sys
import warnings

import oblea
import torch
import transformers
from huggingface_hub.utils.tqdm import disable_progress_bars

from bench.machine import describe_setup, setup_line
from bench.published import encoders, language

PARTS = {
    "resnet": encoders.resnet,
    "minilm": encoders.minilm,
    "loading": language.loading,
    "generating": language.generating,
    "fine-tuning": language.fine_tuning,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev models", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    chosen = parser.parse_args().parts or list(PARTS)
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    warnings.simplefilter("ignore", DeprecationWarning)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    disable_progress_bars()
    torch.set_num_threads(oblea.threads())
    print(setup_line(describe_setup(oblea.threads(), ["torch", "transformers", "onnxruntime"])))
    print("\n| | Measured | Target |\n|---|---|---|")
    is_right = True
    for part in chosen:
        for found in PARTS[part]():
            verdict = "" if found.met else ", **wrong**" if found.is_check else ", missed"
            print(f"| {found.subject} | {found.measured} | {found.target}{verdict} |", flush=True)
            is_right &= found.met or not found.is_check
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
