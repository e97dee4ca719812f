"""Runs one of the backend's functions on PyTorch's tensors, at whatever sizes come."""

import functools
import hashlib
import math
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import Tensor, empty_strided

from .._dlpack import is_lazy
from .._errors import BadInput
from .._plan import Plan
from .._sizes import Size
from .._types import FULL_ALIGNMENT, Integers, Sizes
from .._writer import Source
from . import _devices, _plans
from ._report import log
from ._symbols import Values, value_of

# A schedule suits a range of sizes. A function is compiled again once its symbols'
# product has grown or shrunk by about this factor.
_RANGE = 8
_REMEMBERED_SIZES = 256

Launch = Callable[[Sequence[Tensor]], list[Tensor]]


@dataclass(frozen=True)
class Signature:
    """The plan's buffers are the inputs, then `outputs`, then any workspace."""

    source: Source
    device: torch.device
    # The strides of each input, and the bytes from its start to the buffer's.
    inputs: tuple[tuple[Sizes, Size], ...]
    results: tuple[tuple[Sizes, Sizes, torch.dtype], ...]
    # The result that each output lies in, and the bytes from its start.
    outputs: tuple[tuple[int, int], ...]
    symbols: tuple[sympy.Symbol, ...]
    # Of the symbols. One that grows with each call gets a high hint, and no ranges.
    hints: Integers
    has_ranges: bool


class Launcher:
    """`gemcut::launch` finds it by its key for as long as a graph holds it."""

    def __init__(self, key: str, signature: Signature, options: _plans.Options) -> None:
        self.key, self._signature, self._options = key, signature, options
        self._place = _devices.place_of(signature.device)
        self._plans: dict[int, Plan] = {}
        self._lock = threading.Lock()
        self._at = functools.lru_cache(_REMEMBERED_SIZES)(self._bind)
        self.plan = self._plan_near(signature.hints)

    def __call__(self, tensors: Sequence[Tensor], numbers: Sequence[int]) -> Any:
        return self._at(*numbers)(tensors)

    def _values(self, numbers: Sequence[Any]) -> Values:
        return dict(zip(self._signature.symbols, numbers, strict=True))

    def results_at(self, numbers: Sequence[Any]) -> list[tuple[Any, Any, torch.dtype]]:
        values = self._values(numbers)
        return [
            (_numbers(shape, values), _numbers(strides, values), dtype)
            for shape, strides, dtype in self._signature.results
        ]

    def load(self) -> None:
        with self._lock:
            self.plan._launcher(self._place)

    def _plan_near(self, numbers: Integers) -> Plan:
        signature, number = self._signature, 0
        if signature.has_ranges:
            ratio = max(math.prod(numbers), 1) / max(math.prod(signature.hints), 1)
            number = round(math.log(ratio, _RANGE))
        if number not in self._plans:
            values = self._values(numbers)
            mlir = signature.source.at(lambda size: value_of(size, values))
            self._plans[number] = _plans.plan_for(mlir, self._place, self._options)
        return self._plans[number]

    def _bind(self, *numbers: int) -> Launch:
        signature, values = self._signature, self._values(numbers)
        device, place, outputs = signature.device, self._place, signature.outputs
        fresh, count = self.results_at(numbers), len(signature.results)
        sizes = _numbers(signature.source.sizes, values)
        if 0 in sizes:
            # Either a result is empty, or a sum has no terms.
            if any(math.prod(shape) for shape, _, _ in fresh):
                raise BadInput("a symbolic size is zero, and the result is not empty")
            return lambda _: [
                empty_strided(shape, strides, dtype=dtype, device=device)
                for shape, strides, dtype in fresh
            ]
        with self._lock:
            origin = self._plan_near(numbers)
            plan = origin.with_sizes(*sizes) if sizes else origin
            plan._launcher(place)
        if signature.source.placeholders:
            # They share memory that is as long as any size, and nothing reads it.
            outputs = ((len(fresh), 0),) * signature.source.placeholders + outputs
            fresh.append(((max(sizes),), (1,), torch.uint8))
        if plan.workspace_bytes:
            outputs = (*outputs, (len(fresh), 0))
            fresh.append(((plan.workspace_bytes,), (1,), torch.uint8))
        inputs = []
        for (strides, start), lead, buffer in zip(
            signature.inputs, signature.source.leads, plan.buffers, strict=False
        ):
            offset = value_of(start, values) - (lead or 0)
            # The buffer of a slice may reach beyond the tensor.
            room = 0 if lead is None else offset + buffer.bytes
            inputs.append((_numbers(strides, values), offset, room))

        def gemcut_launch(tensors: Sequence[Tensor]) -> list[Tensor]:
            addresses, copies = [], []
            for tensor, (strides, offset, room) in zip(tensors, inputs, strict=False):
                address = tensor.data_ptr()
                if (
                    address % FULL_ALIGNMENT
                    or not address
                    or tensor.stride() != strides
                    or is_lazy(tensor)
                    or (room and room > _room_of(tensor))
                ):
                    copies.append(_laid_out(tensor, strides, room))
                    address = copies[-1].data_ptr()
                addresses.append(address + offset)
            results = [
                empty_strided(shape, strides, dtype=dtype, device=device)
                for shape, strides, dtype in fresh
            ]
            addresses += [results[i].data_ptr() + offset for i, offset in outputs]
            stream = _devices.current_stream(place)
            if stream and _devices.is_capturing():
                _plans.captured.add(origin)
            plan._launcher(place)(addresses, stream)
            return results[:count]

        return gemcut_launch


def _numbers(sizes: Sizes, values: Values) -> Any:
    return tuple(value_of(size, values) for size in sizes)


def _room_of(tensor: Tensor) -> int:
    storage = tensor.untyped_storage()
    return storage.data_ptr() + storage.nbytes() - tensor.data_ptr()


def _laid_out(tensor: Tensor, strides: Integers, room: int) -> Tensor:
    """PyTorch guards no alignment, and its ops do not always stride as traced."""
    if not is_lazy(tensor):
        if not tensor.data_ptr():
            raise BadInput(f"a tensor of shape {tuple(tensor.shape)} has no memory")
        steps = zip(tensor.shape, strides, tensor.stride(), strict=True)
        if (
            tensor.data_ptr() % FULL_ALIGNMENT == 0
            and room <= _room_of(tensor)
            and all(size == 1 or wanted == found for size, wanted, found in steps)
        ):
            return tensor
    log.debug("copying a tensor of shape %s to the strides %s", tensor.shape, strides)
    once = tensor[tuple(slice(None if stride else 1) for stride in strides)]
    span = 1 + sum((n - 1) * x for n, x in zip(once.shape, strides, strict=True))
    length = max(span, -(-room // once.element_size()))
    memory = empty_strided((length,), (1,), dtype=once.dtype, device=once.device)
    return memory.as_strided(once.shape, strides).copy_(once)


_launchers: weakref.WeakValueDictionary[str, Launcher] = weakref.WeakValueDictionary()


def launcher_for(signature: Signature, options: _plans.Options) -> Launcher:
    """Raises BadInput if the compiler refuses the function."""
    # Inductor's cache on disk holds the key, so it must say what the op does.
    key = hashlib.sha256(repr((signature, options)).encode()).hexdigest()[:32]
    launcher = Launcher(key, signature, options)
    return _launchers.setdefault(key, launcher)


_library = torch.library.Library("gemcut", "FRAGMENT")
_library.define(
    "launch(Tensor[] inputs, str key, SymInt[] symbols) -> Tensor[]",
    tags=(torch.Tag.needs_exact_strides,),
)


@torch.library.impl("gemcut::launch", "default", lib=_library)
def _launch(inputs: Sequence[Tensor], key: str, symbols: Sequence[int]) -> Any:
    return _launchers[key](inputs, symbols)


@torch.library.register_fake("gemcut::launch", lib=_library)  # type: ignore[untyped-decorator]
def _trace(inputs: Sequence[Tensor], key: str, symbols: Sequence[Any]) -> Any:
    return [
        inputs[0].new_empty_strided(shape, strides, dtype=dtype)
        for shape, strides, dtype in _launchers[key].results_at(symbols)
    ]
