"""The networks that neither torchvision nor transformers has in this form."""

import itertools
from collections.abc import Callable, Sequence

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional


def _conv_unit(c: int, k: int, size: int, stride: int, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(c, k, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(k), nn.ReLU6(inplace=True))


def _mobilenet_stages() -> list[nn.Module]:
    """MobileNet v1: the stem, then thirteen depthwise-separable layers."""
    widths = [32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]
    stages = [_conv_unit(3, 32, 3, 2)]
    for c, k in itertools.pairwise(widths):
        depthwise = _conv_unit(c, c, 3, 2 if k > max(c, 64) else 1, groups=c)
        stages.append(nn.Sequential(depthwise, _conv_unit(c, k, 1, 1)))
    return stages


def mobilenet() -> nn.Module:
    head = (nn.AdaptiveAvgPool2d(1), nn.Conv2d(1024, 1001, 1), nn.Flatten())
    return nn.Sequential(*_mobilenet_stages(), *head)


class Ssd(nn.Module):
    """Gives each anchor's box and scores, before any decoding or suppression."""

    def __init__(
        self,
        stages: Sequence[nn.Module],
        widths: Sequence[int],
        anchors: Sequence[int],
        classes: int,
        head: Callable[[int, int], nn.Module],
    ) -> None:
        super().__init__()
        maps = list(zip(widths, anchors, strict=True))
        self.stages, self.classes = nn.ModuleList(stages), classes
        self.boxes = nn.ModuleList(head(c, count * 4) for c, count in maps)
        self.scores = nn.ModuleList(head(c, count * classes) for c, count in maps)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        def by_anchor(y: Tensor, size: int) -> Tensor:
            return y.permute(0, 2, 3, 1).reshape(y.shape[0], -1, size)

        boxes, scores = [], []
        for stage, box, score in zip(self.stages, self.boxes, self.scores, strict=True):
            x = stage(x)
            boxes.append(by_anchor(box(x), 4))
            scores.append(by_anchor(score(x), self.classes))
        return torch.cat(boxes, 1), torch.cat(scores, 1)


def _ssd_extra(c: int, middle: int, k: int, stride: int = 2, pad: int = 1) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(c, middle, 1), nn.ReLU(inplace=True)),
        *(nn.Conv2d(middle, k, 3, stride, pad), nn.ReLU(inplace=True)),
    )


def ssd_mobilenet() -> nn.Module:
    body, widths = _mobilenet_stages(), [512, 1024, 512, 256, 256, 128]
    extras = [_ssd_extra(c, k // 2, k) for c, k in itertools.pairwise(widths[1:])]
    stages = [nn.Sequential(*body[:12]), nn.Sequential(*body[12:]), *extras]
    return Ssd(stages, widths, [3, 6, 6, 6, 6, 6], 91, lambda c, k: nn.Conv2d(c, k, 1))


def ssd_resnet34(tiny: bool) -> nn.Module:
    resnet = torchvision.models.resnet34()
    resnet.layer3[0].conv1.stride = resnet.layer3[0].downsample[0].stride = (1, 1)
    # A tiny image would not outlast the two layers that have no padding.
    stages = [
        nn.Sequential(*list(resnet.children())[:7]),
        _ssd_extra(256, 256, 512),
        _ssd_extra(512, 256, 512),
        _ssd_extra(512, 128, 256),
        _ssd_extra(256, 128, 256, pad=int(tiny)),
        _ssd_extra(256, 128, 256, stride=1, pad=int(tiny)),
    ]
    widths, anchors = [256, 512, 512, 256, 256, 256], [4, 6, 6, 6, 4, 4]
    return Ssd(stages, widths, anchors, 81, lambda c, k: nn.Conv2d(c, k, 3, 3, 1))


class BertLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in "qkv")
        self.merge = nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width, 1e-12) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            p(x).unflatten(2, (-1, 64)).transpose(1, 2) for p in self.projections
        )
        context = functional.scaled_dot_product_attention(q, k, v)
        x = self.norms[0](self.merge(context.transpose(1, 2).flatten(2)) + x)
        y: Tensor = self.norms[1](self.down(functional.gelu(self.up(x))) + x)
        return y


class Bert(nn.Module):
    """Gives SQuAD's start and end logits, for sequences with no padding."""

    VOCABULARY = 30522

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.words = nn.Embedding(self.VOCABULARY, width)
        self.positions, self.segments = nn.Embedding(512, width), nn.Embedding(2, width)
        self.layers = nn.Sequential(
            nn.LayerNorm(width, 1e-12),
            *(BertLayer(width) for _ in range(depth)),
            nn.Linear(width, 2),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.words(tokens) + self.segments(torch.zeros_like(tokens))
        logits: Tensor = self.layers(x + self.positions.weight[: tokens.shape[1]])
        return logits
