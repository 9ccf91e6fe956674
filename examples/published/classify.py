"""Says what pictures show, by a ResNet that was trained on ImageNet."""

import argparse
from pathlib import Path
from typing import Any

import hub
import numpy as np
from PIL import Image, ImageOps

MODEL = "timm/resnet18.a1_in1k"


def prepared(path: Path, recipe: dict[str, Any]) -> Any:
    """The middle of the picture, upright, and scaled as the model saw its pictures."""
    side = recipe["input_size"][-1]
    whole = int(side / recipe["crop_pct"])
    with Image.open(path) as stored:
        upright = ImageOps.exif_transpose(stored)
    if upright.mode.startswith("I;16"):
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    square = ImageOps.fit(upright.convert("RGB"), (whole, whole), Image.Resampling.BICUBIC)
    margin = (whole - side) // 2
    pixels = np.asarray(square)[margin : margin + side, margin : margin + side] / 255
    return ((pixels - recipe["mean"]) / recipe["std"]).astype(np.float32).transpose(2, 0, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--model", default=MODEL, help="a name or a folder")
    parser.add_argument(
        "--labels",
        default="microsoft/resnet-50",
        help="a model whose config.json names the classes, which timm's does not",
    )
    given = parser.parse_args()
    folder = hub.find(given.model, hub.WEIGHTS)
    model = hub.resnet(folder)
    config = hub.settings(folder)
    labels = hub.settings(hub.find(given.labels)).get("id2label", {})
    if len(labels) != config["num_classes"]:
        parser.error(f"{given.labels} names {len(labels)} classes, not {config['num_classes']}")
    for path in given.pictures:
        try:
            picture = prepared(path, config["pretrained_cfg"])
        except OSError as error:
            parser.error(f"cannot read {path}: {error}")
        scores = model.forward(picture[None])[0]
        chances = np.exp(scores - np.logaddexp.reduce(scores))
        print(path)
        for best in np.argsort(-chances)[:3]:
            print(f"  {chances[best]:6.1%}  {labels[str(best)]}")


if __name__ == "__main__":
    hub.run(main)
