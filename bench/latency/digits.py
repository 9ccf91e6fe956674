"""The digits of the run: the start of MNIST, or a stand-in of the same size."""

import gzip
import struct
from pathlib import Path

import numpy as np

from bench.workloads import Array
from examples.mnist_uir import read_digits

SIZES = {"train": 5000, "t10k": 1000}

# By part, the images as rows of 784 bytes, and the labels.
Digits = dict[str, tuple[Array, Array]]


def read(folder: Path) -> Digits:
    """Only the start, so that the whole of MNIST makes the same run."""
    digits = {}
    for part, size in SIZES.items():
        total, width, pixels, labels = read_digits(folder, part, size)
        if (total, width) != (size, 784):
            raise ValueError(f"the {part} files need at least {size} images of 784 pixels")
        images = np.frombuffer(pixels, np.uint8).reshape(size, width)
        digits[part] = images, np.frombuffer(labels, np.uint8)
    return digits


def invent() -> Digits:
    """Runs of ink on a blank ground, which take about as long to unpack as handwriting does."""
    random = np.random.default_rng(0)
    patterns = random.normal(size=(10, 196))
    digits = {}
    for part, size in SIZES.items():
        labels = random.integers(10, size=size, dtype=np.uint8)
        inked = 0.3 * patterns[labels] + random.normal(size=(size, 196)) > 1
        images = inked.repeat(4, 1) * random.integers(256, size=(size, 784), dtype=np.uint8)
        digits[part] = images, labels
    return digits


def write(digits: Digits, folder: Path, epochs: int = 1) -> None:
    """As gzipped IDX files, with the training digits repeated for each epoch."""
    folder.mkdir(parents=True)
    for part, (images, labels) in digits.items():
        copies = epochs if part == "train" else 1
        for name, array in ("images", images.reshape(-1, 28, 28)), ("labels", labels):
            shape = len(array) * copies, *array.shape[1:]
            header = struct.pack(f">I{array.ndim}I", 0x800 + array.ndim, *shape)
            packed = gzip.compress(header + array.tobytes() * copies, compresslevel=6)
            (folder / f"{part}-{name}-idx{array.ndim}-ubyte.gz").write_bytes(packed)
