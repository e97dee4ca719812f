"""Saves a pretrained ResNet-18 as a plan, for classify.c."""

import argparse
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn

import gemcut


class Classifier(nn.Module):
    """From the bytes of an RGB image to the probability of each ImageNet class."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network.half()
        self.mean = nn.Buffer(torch.tensor([0.485, 0.456, 0.406]))
        self.deviation = nn.Buffer(torch.tensor([0.229, 0.224, 0.225]))

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        scaled = (image.float() / 255 - self.mean) / self.deviation
        logits = self.network(scaled.half().permute(2, 0, 1).unsqueeze(0))
        return {"scores": logits[0].float().softmax(0)}


def save_test(model: Classifier, photo: Path, size: int, folder: Path) -> None:
    """The photo as the plan takes it, and the scores that PyTorch gives it."""
    resized = Image.open(photo).convert("RGB").resize((size, size))
    resized.save(folder / "image.ppm")
    pixels = np.array(resized)
    np.save(folder / "image.npy", pixels)
    with torch.no_grad():
        np.save(folder / "scores.npy", model(torch.tensor(pixels))["scores"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", default="gfx942")
    parser.add_argument("--size", type=int, default=224, help="of the image's sides")
    parser.add_argument("--photo", type=Path, help="also save this as a test input")
    options = parser.parse_args()

    model = Classifier(timm.create_model("resnet18.a1_in1k", pretrained=True)).eval()
    image = torch.zeros(options.size, options.size, 3, dtype=torch.uint8)
    plan = gemcut.compile(torch.export.export(model, (image,)), target=options.target)
    plan.save(options.folder)
    if options.photo:
        save_test(model, options.photo, options.size, options.folder)
    print(f"{len(plan.kernels)} launches for {plan.target}")


if __name__ == "__main__":
    main()
