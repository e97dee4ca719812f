"""Where one call runs: its device, its stream, and who lends it memory."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._dlpack import (
    HOST,
    Borrowed,
    SupportsDLPack,
    borrow,
    is_pytorchs,
    materialized,
    place_of,
)
from ._errors import BadInput
from ._library import CUDA
from ._types import U8, TensorType, integers

_NO_SYNCHRONIZATION, _CUDA_DEFAULT_STREAM = -1, 1


class Site:
    def __init__(self, tensors: Mapping[str, SupportsDLPack], stream: int | None):
        places = {name: place_of(tensor, name) for name, tensor in tensors.items()}
        first, self.place = next(iter(places.items()), ("", HOST))
        for name, place in places.items():
            if place != self.place:
                raise BadInput(f"{first} is on {self.place}, but {name} is on {place}")
        if stream is not None and self.place == HOST:
            raise BadInput("a stream was given, but the tensors are on the host")
        if stream is not None and not (isinstance(stream, int) and stream >= 0):
            raise BadInput(f"stream must be a stream's address, not {stream!r}")

        # PyTorch's allocator may reuse memory at once, but only on its own stream.
        self._torch: Any = sys.modules.get("torch") if stream is None else None
        if self._torch and not all(map(self._torch.is_tensor, tensors.values())):
            self._torch = None

        self.stream = stream or 0
        self._dlpack_stream: int | None = self.stream
        if self.place == HOST:
            self._dlpack_stream = None
        elif self._torch:
            self.stream = self._torch.cuda.current_stream(
                self.place.ordinal
            ).cuda_stream
            self._dlpack_stream = _NO_SYNCHRONIZATION
        elif self.place.platform == CUDA and self.stream == 0:
            self._dlpack_stream = _CUDA_DEFAULT_STREAM

    @property
    def can_allocate(self) -> bool:
        return self.place == HOST or self._torch is not None

    def borrow(self, tensor: SupportsDLPack, name: str) -> Borrowed:
        if self.place != HOST and is_pytorchs(tensor):
            # PyTorch exports only the tensors of its current GPU.
            with sys.modules["torch"].cuda.device_of(tensor):
                return borrow(tensor, name, self._dlpack_stream)
        return borrow(tensor, name, self._dlpack_stream)

    def borrow_input(self, tensor: SupportsDLPack, name: str) -> Borrowed:
        # Kernels only step forwards, and NumPy 1 exports no read-only array.
        if isinstance(tensor, np.ndarray) and (
            not tensor.flags.behaved or min(tensor.strides, default=0) < 0
        ):
            tensor = tensor.copy()
        # On another stream, PyTorch could reuse a copy's memory while it is read.
        if self.can_allocate:
            tensor = materialized(tensor)
        return self.borrow(tensor, name)

    def allocate(self, type: TensorType, name: str) -> Any:
        """A tensor of the operands' framework, or of NumPy. `type` has no gaps."""
        dtype = type.element.framework_name
        if self._torch:
            return self._torch.empty_strided(
                type.shape,
                type.strides,
                dtype=getattr(self._torch, dtype),
                device="cpu" if self.place == HOST else f"cuda:{self.place.ordinal}",
            )
        if self.place != HOST:
            raise BadInput(
                f"pass {name}: on a GPU, Gemcut allocates only for PyTorch's tensors "
                "on its current stream"
            )
        if not hasattr(np, dtype):
            raise BadInput(f"NumPy has no {dtype}; pass {name}, or another out_type")
        stored = np.empty(integers(type.permuted(type.order).shape), dtype)
        return stored.transpose(np.argsort(type.order))

    def allocate_bytes(self, size: int, name: str) -> Any:
        return self.allocate(TensorType((size,), (1,), U8), name)
