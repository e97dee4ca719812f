"""The networks, with random weights, and the inputs that they take."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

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


def _mobilenet() -> nn.Module:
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


def _ssd_mobilenet() -> nn.Module:
    body, widths = _mobilenet_stages(), [512, 1024, 512, 256, 256, 128]
    extras = [_ssd_extra(c, k // 2, k) for c, k in itertools.pairwise(widths[1:])]
    stages = [nn.Sequential(*body[:12]), nn.Sequential(*body[12:]), *extras]
    return Ssd(stages, widths, [3, 6, 6, 6, 6, 6], 91, lambda c, k: nn.Conv2d(c, k, 1))


def _ssd_resnet34(tiny: bool) -> nn.Module:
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


def _randomize(model: nn.Module) -> None:
    """Keeps the activations near one, and gives each parameter a visible effect."""
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        elif isinstance(layer, nn.BatchNorm2d):
            assert layer.running_mean is not None and layer.running_var is not None
            # These end residual branches, whose sums would outgrow f16.
            scale = 0.25 if name.endswith(("bn2", "bn3")) else 1
            nn.init.uniform_(layer.weight, 0.8 * scale, 1.2 * scale)
            nn.init.normal_(layer.bias, std=0.1 * scale)
            nn.init.normal_(layer.running_mean, std=0.1)
            nn.init.uniform_(layer.running_var, 0.7, 1.4)


@dataclass(frozen=True)
class Network:
    make: Callable[[bool], nn.Module]  # Takes whether it is for tiny inputs.
    size: int  # The side of an image, or the length of a sequence.
    batches: tuple[int, ...]


NETWORKS = {
    "resnet50": Network(lambda _: torchvision.models.resnet50(), 224, (1, 16, 64)),
    "googlenet": Network(
        lambda _: torchvision.models.GoogLeNet(aux_logits=False, init_weights=False),
        224,
        (1, 16, 64),
    ),
    "mobilenet": Network(lambda _: _mobilenet(), 224, (1, 16, 64)),
    "ssd-mobilenet": Network(lambda _: _ssd_mobilenet(), 300, (1,)),
    "ssd-resnet34": Network(_ssd_resnet34, 1200, (1,)),
    "bert-large": Network(
        lambda tiny: Bert(128, 2) if tiny else Bert(1024, 24), 384, (1,)
    ),
}

_TINY_SIZE = 40


@dataclass(frozen=True)
class Case:
    name: str
    batch: int
    tiny: bool = False

    def build(self, dtype: torch.dtype) -> tuple[nn.Module, Tensor]:
        """The model in eval mode and its input, channels-last on the default device."""
        torch.manual_seed(0)
        network = NETWORKS[self.name]
        size = _TINY_SIZE if self.tiny else network.size
        model = network.make(self.tiny).eval()
        _randomize(model)
        for tensor in itertools.chain(model.parameters(), model.buffers()):
            if tensor.is_floating_point():
                tensor.data = _converted(tensor.data, dtype)
        if isinstance(model, Bert):
            return model, torch.randint(Bert.VOCABULARY, (self.batch, size))
        return model, _converted(torch.randn(self.batch, 3, size, size), dtype)


def _converted(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    if tensor.dim() == 4:
        return tensor.to(dtype, memory_format=torch.channels_last)
    return tensor.to(dtype)
