"""Reads the digits for the peers, whose scripts do what examples/mnist.oblea does."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np


def load(folder: str, part: str) -> tuple[Any, Any]:
    """Rows of 784 pixels from 0 to 1, and their labels."""

    def read(name: str, header: int) -> Any:
        data = gzip.decompress(Path(folder, f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 784) / np.float32(255)
    return images, read("labels-idx1", 8).astype(np.int64)
