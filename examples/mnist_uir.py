"""Writes softmax regression on handwritten digits as a .uir program, with every step written out.

    python3 examples/mnist_uir.py IDX_FOLDER OUT_FOLDER
    oblea run --print-slot 0 --print-slot 1 OUT_FOLDER/mnist.uir

Slot 0 ends as the number of test digits that are right, slot 1 as the loss before each step, and
slot 2 as the weights. The program reads four raw files, which are written beside it.
"""

import argparse
import gzip
import hashlib
import math
import struct
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

CLASSES = 10


class Digits(NamedTuple):
    total: int
    width: int
    pixels: bytes
    labels: bytes


def read_idx(folder: Path, name: str, rank: int) -> tuple[tuple[int, ...], bytes]:
    """The shape and the bytes of an IDX file of unsigned bytes, gzipped or not."""
    path = folder / name if (folder / name).is_file() else folder / f"{name}.gz"
    try:
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    start = 4 + 4 * rank
    if len(data) < start or data[:4] != bytes([0, 0, 8, rank]):
        raise ValueError(f"{path} is not an IDX file of bytes with {rank} axes")
    shape = struct.unpack(f">{rank}I", data[4:start])
    if len(data) - start != math.prod(shape) or 0 in shape:
        raise ValueError(f"{path} has {len(data) - start} bytes of data for the shape {shape}")
    return shape, data[start:]


def read_digits(folder: Path, prefix: str, most: int) -> Digits:
    (total, height, width), pixels = read_idx(folder, f"{prefix}-images-idx3-ubyte", 3)
    _, labels = read_idx(folder, f"{prefix}-labels-idx1-ubyte", 1)
    if len(labels) != total or max(labels) >= CLASSES:
        raise ValueError(f"the {prefix} files need one label from 0 to 9 for each image")
    total = min(total, most)
    return Digits(total, height * width, pixels[: total * height * width], labels[:total])


def pin(folder: Path, name: str, digits: Digits, slot: int) -> str:
    """Writes two raw files, and gives the statements that declare them."""
    # The quotient of two small integers rounds to the same float32 by way of a float64.
    shades = [struct.pack("<f", shade / 255) for shade in range(256)]
    files = [
        ("images", "f32", b"".join(map(shades.__getitem__, digits.pixels))),
        ("labels", "i32", struct.pack(f"<{digits.total}i", *digits.labels)),
    ]
    text = ""
    for offset, (kind, dtype, data) in enumerate(files):
        file = f"mnist-{name}-{kind}.{dtype}"
        (folder / file).write_bytes(data)
        text += (
            f"%{name}_{kind} = buffer {len(data) // 4} dtype={dtype} slot={slot + offset} "
            f"url={file} sha256={hashlib.sha256(data).hexdigest()}\n"
        )
    return text


def logits(tag: str, name: str, first: int, rows: int, width: int, weights: str) -> str:
    """Classes come first in %z and %hot, because `reduce` removes the leading axes."""
    shape = f"shape=[{CLASSES} {rows}]"
    return f"""\
%window{tag} = shrink %{name}_images {first * width} shape=[{rows * width}]
%pixels{tag} = load %window{tag}
%x{tag} = reshape %pixels{tag} shape=[{rows} {width}]
%product{tag} = matmul %x{tag} {weights}
%z{tag} = permute %product{tag} order=[1 0]
%part{tag} = shrink %{name}_labels {first} shape=[{rows}]
%labels{tag} = load %part{tag}
%row{tag} = reshape %labels{tag} shape=[1 {rows}]
%wanted{tag} = expand %row{tag} {shape}
%classes{tag} = expand %classes {shape}
%hot{tag} = cmpeq %wanted{tag} %classes{tag}
%top{tag} = reduce %z{tag} op=max
%top_row{tag} = reshape %top{tag} shape=[1 {rows}]
%tops{tag} = expand %top_row{tag} {shape}
"""


def step(t: int, rows: int, width: int, rate: float) -> str:
    return f"""
# Step {t}
%w_flat{t} = load %weights{t}
%w{t} = reshape %w_flat{t} shape=[{width} {CLASSES}]
{logits(str(t), "train", t * rows, rows, width, f"%w{t}")}\
%shift{t} = detach %tops{t}
%shifted{t} = sub %z{t} %shift{t}
%e{t} = exp %shifted{t}
%total{t} = reduce %e{t} op=add
%log_total{t} = log %total{t}
%mask{t} = cast %hot{t} dtype=f32
%masked{t} = mul %shifted{t} %mask{t}
%picked{t} = reduce %masked{t} op=add
%each{t} = sub %log_total{t} %picked{t}
%sum{t} = reduce %each{t} op=add
%loss{t} = fdiv %sum{t} {rows}.0
%g{t} = gradient %loss{t} %w{t}
%rate{t} = expand {rate!r} shape=[{width} {CLASSES}]
%change{t} = mul %g{t} %rate{t}
%next{t} = sub %w{t} %change{t}
%next_flat{t} = reshape %next{t} shape=[{width * CLASSES}]
%update{t} = store %weights{t} %next_flat{t}
%weights{t + 1} = after %weights{t} %update{t}
%cell{t} = shrink %losses{t} {t} shape=[]
%record{t} = store %cell{t} %loss{t}
%losses{t + 1} = after %losses{t} %record{t}
"""


def score(steps: int, rows: int, width: int) -> str:
    return f"""
# The guess is the first class with the largest logit.
%w_flat = load %weights{steps}
%w = reshape %w_flat shape=[{width} {CLASSES}]
{logits("_test", "test", 0, rows, width, "%w")}\
%below = cmplt %z_test %tops_test
%none = expand {CLASSES} shape=[{CLASSES} {rows}]
%candidates = where %below %none %classes_test
%negated = neg %candidates
%least = reduce %negated op=max
%guesses = neg %least
%right = cmpeq %guesses %labels_test
%points = cast %right dtype=i32
%count = reduce %points op=add
%score_cell = shrink %score 0 shape=[]
%report = store %score_cell %count
%scored = after %score %report
"""


def write_program(options: argparse.Namespace) -> Path:
    train = read_digits(options.data, "train", options.steps * options.batch)
    test = read_digits(options.data, "t10k", options.tests)
    if train.total < options.steps * options.batch:
        raise ValueError(f"{train.total} images are too few for that many steps")
    if train.width != test.width:
        raise ValueError("the training and the test images differ in size")
    options.out.mkdir(parents=True, exist_ok=True)
    parts = [
        "%score = buffer 1 dtype=i32 slot=0\n",
        f"%losses0 = buffer {options.steps} dtype=f32 slot=1\n",
        f"%weights0 = buffer {train.width * CLASSES} dtype=f32 slot=2\n",
        pin(options.out, "train", train, 3),
        pin(options.out, "test", test, 5),
        f"%digits = stack {' '.join(map(str, range(CLASSES)))}\n",
        f"%classes = reshape %digits shape=[{CLASSES} 1]\n",
        *(step(t, options.batch, train.width, options.rate) for t in range(options.steps)),
        score(options.steps, test.total, test.width),
    ]
    if options.expect is not None:
        parts.append(f"%as_expected = assert %count {options.expect}\n")
    path: Path = options.out / "mnist.uir"
    path.write_text("".join(parts), encoding="utf-8")
    return path


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder with MNIST's four IDX files")
    parser.add_argument("out", type=Path, help="the folder to write to")
    parser.add_argument("--steps", type=positive, default=50, help="batches, in file order (50)")
    parser.add_argument("--batch", type=positive, default=100, help="images in a batch (100)")
    parser.add_argument("--tests", type=positive, default=1000, help="most test images (1000)")
    parser.add_argument("--rate", type=float, default=1.0, help="the learning rate (1)")
    parser.add_argument("--expect", type=int, help="assert that exactly this many are right")
    try:
        print(write_program(parser.parse_args()))
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: error: {error}")


if __name__ == "__main__":
    main()
