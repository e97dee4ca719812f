"""Runs plans on PyTorch's devices: a GPU of either make, or the simulator."""

from collections.abc import Sequence

import torch

from .._dlpack import HOST, Place
from .._errors import NoDevice
from .._library import CUDA, HIP
from .._plan import Plan


def place_of(device: torch.device) -> Place:
    if device.type == "cpu":
        return HOST
    if device.type != "cuda":
        raise NoDevice(f"Gemcut does not run on {device.type}")
    # ROCm's builds call their GPUs "cuda" too.
    return Place(HIP if torch.version.hip else CUDA, device.index)


def launch(plan: Plan, place: Place, addresses: Sequence[int]) -> None:
    # This is torch.cuda.current_stream without the microseconds of its wrapper.
    stream = torch._C._cuda_getCurrentRawStream(place.ordinal) if place.platform else 0
    plan._launcher(place)(addresses, stream)
