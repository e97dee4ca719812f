"""Each model with random weights, the input that it takes, and how it is run."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
import torchvision
from torch import Tensor, nn
from torch._subclasses.fake_tensor import is_fake

from bench.models import networks

CONVOLUTIONAL, TRANSFORMER, TRAINING = "convolutional", "transformer", "training"

_TINY_SIZE, _TINY_TOKENS = 40, 100


@dataclass(frozen=True)
class Network:
    make: Callable[[bool], nn.Module]  # Takes whether it is for tiny inputs.
    family: str
    size: int  # The side of an image, or the length of a sequence.
    batches: tuple[int, ...]
    tokens: int = 0  # Its vocabulary, if it takes no images.
    dtype: torch.dtype | None = None  # Of its weights, if that is not `--type`.
    is_channels_last: bool = False
    # Whether it comes unchanged from torchvision or transformers.
    is_published: bool = True


class _Text(nn.Module):
    """Calls a model of transformers for its hidden states, or for its loss."""

    def __init__(self, model: nn.Module, gives_loss: bool) -> None:
        super().__init__()
        self.model, self.gives_loss = model, gives_loss

    def forward(self, tokens: Tensor) -> Any:
        labels = {"labels": tokens} if self.gives_loss else {}
        return self.model(input_ids=tokens, **labels)[0]


def _text(
    name: str, full: dict[str, Any], small: dict[str, Any], gives_loss: bool = False
) -> Callable[[bool], nn.Module]:
    def make(tiny: bool) -> nn.Module:
        import transformers  # It takes seconds, and the image models do without it.

        model = getattr(transformers, name)
        settings = {"use_cache": False, **full, **(small if tiny else {})}
        built = model(model.config_class(**settings))
        # Its default is the same, but comes with a warning that cannot be traced.
        built.loss_type = "ForCausalLM"
        return _Text(built, gives_loss)

    return make


def _vision(name: str, **settings: Any) -> Callable[[bool], nn.Module]:
    def make(tiny: bool) -> nn.Module:
        sized = {"image_size": 32} if tiny and name.startswith("vit") else {}
        model: nn.Module = torchvision.models.get_model(name, **settings, **sized)
        return model

    return make


_SMALL = {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
# A step with dropout could not be compared with eager's.
_GPT2 = {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}
_SMALL_GPT2 = {
    "n_embd": 128,
    "n_layer": 2,
    "n_head": 2,
    "vocab_size": _TINY_TOKENS + 1,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
_LLAMA = _text(
    "LlamaModel",
    {
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_hidden_layers": 4,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "max_position_embeddings": 8192,
    },
    {**_SMALL, "num_attention_heads": 4, "num_key_value_heads": 2},
)
_T5 = _text(
    "T5EncoderModel",
    {"d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12},
    {"d_model": 128, "d_ff": 256, "num_layers": 2, "num_heads": 2},
)


def _image(make: Callable[[bool], nn.Module], size: int, *batches: int) -> Network:
    return Network(make, CONVOLUTIONAL, size, batches, is_channels_last=True)


def _own(network: Network) -> Network:
    return replace(network, is_published=False)


def _trained(network: Network, dtype: torch.dtype = torch.float32) -> Network:
    return replace(network, family=TRAINING, dtype=dtype)


_RESNET = _image(_vision("resnet50"), 224, 64)
_VIT = Network(_vision("vit_b_16"), TRANSFORMER, 224, (64,))

NETWORKS = {
    "resnet50": replace(_RESNET, batches=(1, 16, 64)),
    "resnet50-f32": replace(_RESNET, dtype=torch.float32, is_channels_last=False),
    "googlenet": _image(
        _vision("googlenet", aux_logits=False, init_weights=False), 224, 1, 16, 64
    ),
    **{
        name.replace("_", "-"): Network(_vision(name), CONVOLUTIONAL, 224, (64,))
        for name in (
            "densenet121",
            "convnext_tiny",
            "efficientnet_b0",
            "regnet_y_3_2gf",
        )
    },
    "mobilenet": _own(_image(lambda _: networks.mobilenet(), 224, 1, 16, 64)),
    "ssd-mobilenet": _own(_image(lambda _: networks.ssd_mobilenet(), 300, 1)),
    "ssd-resnet34": _own(_image(networks.ssd_resnet34, 1200, 1)),
    "bert-large": _own(
        Network(
            lambda tiny: networks.Bert(*((128, 2) if tiny else (1024, 24))),
            TRANSFORMER,
            384,
            (1,),
            networks.Bert.VOCABULARY,
        )
    ),
    "bert-base": Network(
        _text("BertModel", {}, _SMALL), TRANSFORMER, 128, (32,), 30522
    ),
    "t5-encoder": Network(_T5, TRANSFORMER, 512, (8,), 32128, torch.bfloat16),
    "llama-tokens": Network(_LLAMA, TRANSFORMER, 1, (16,), 32000, torch.bfloat16),
    "llama-prefill": Network(_LLAMA, TRANSFORMER, 2048, (1,), 32000, torch.bfloat16),
    "vit-b-16": _VIT,
    "resnet50-training": _trained(_RESNET),
    "resnet50-training-f64": _trained(replace(_RESNET, batches=(16,)), torch.float64),
    "vit-b-16-training": _trained(_VIT),
    "gpt2-training": _trained(
        Network(
            _text("GPT2LMHeadModel", _GPT2, _SMALL_GPT2, gives_loss=True),
            TRAINING,
            1024,
            (8,),
            50257,
        )
    ),
}


def _randomize(model: nn.Module) -> None:
    """Keeps the activations near one, and gives each parameter a visible effect."""
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        elif isinstance(layer, nn.BatchNorm2d):
            assert layer.running_mean is not None and layer.running_var is not None
            # These end residual branches, whose sums would outgrow f16.
            scale = 0.25 if name.endswith(("bn2", "bn3", "f.c.1")) else 1
            nn.init.uniform_(layer.weight, 0.8 * scale, 1.2 * scale)
            nn.init.normal_(layer.bias, std=0.1 * scale)
            nn.init.normal_(layer.running_mean, std=0.1)
            nn.init.uniform_(layer.running_var, 0.7, 1.4)
    # ViT's head and ConvNeXt's branches start as good as switched off.
    for parameter in model.parameters():
        if not is_fake(parameter) and parameter.abs().max() < 1e-5:
            nn.init.normal_(parameter, std=0.05)


@dataclass(frozen=True)
class Case:
    name: str
    batch: int
    tiny: bool = False

    @property
    def network(self) -> Network:
        return NETWORKS[self.name]

    def build(self, dtype: torch.dtype) -> tuple[nn.Module, Tensor]:
        """The model and its input, on the default device."""
        torch.manual_seed(0)
        network, dtype = self.network, self.network.dtype or dtype

        def converted(tensor: Tensor) -> Tensor:
            if tensor.dim() == 4 and network.is_channels_last:
                return tensor.to(dtype, memory_format=torch.channels_last)
            return tensor.to(dtype)

        model = network.make(self.tiny).train(network.family == TRAINING)
        _randomize(model)
        for tensor in itertools.chain(model.parameters(), model.buffers()):
            if tensor.is_floating_point():
                tensor.data = converted(tensor.data)
        size = getattr(model, "image_size", _TINY_SIZE) if self.tiny else network.size
        if network.tokens:
            tokens = _TINY_TOKENS if self.tiny else network.tokens
            return model, torch.randint(tokens, (self.batch, min(size, network.size)))
        return model, converted(torch.randn(self.batch, 3, size, size))
