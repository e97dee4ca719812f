"""Where plans run for PyTorch's devices: a GPU of either make, or the simulator."""

import torch

from .._dlpack import HOST, Place
from .._errors import NoDevice
from .._library import CUDA, HIP


def place_of(device: torch.device) -> Place:
    if device.type == "cpu":
        return HOST
    if device.type != "cuda":
        raise NoDevice(f"Gemcut does not run on {device.type}")
    # ROCm's builds call their GPUs "cuda" too.
    return Place(HIP if torch.version.hip else CUDA, device.index)


def current_stream(place: Place) -> int:
    # This is torch.cuda.current_stream without the microseconds of its wrapper.
    return torch._C._cuda_getCurrentRawStream(place.ordinal) if place.platform else 0


def is_capturing() -> bool:
    return torch._C._cuda_isCurrentStreamCapturing()


def synchronize(place: Place) -> None:
    torch.cuda.synchronize(place.ordinal)
