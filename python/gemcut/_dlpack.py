"""Borrows the memory of any tensor that speaks DLPack."""

import ctypes
import sys
from collections.abc import Sequence
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ._errors import BadInput
from ._library import CUDA, HIP, SIMULATED_TARGET, target_of_gpu
from ._types import BUFFER_ELEMENTS, TensorType, integers, packed_strides


class SupportsDLPack(Protocol):
    """A NumPy array, a PyTorch tensor, or the like."""

    def __dlpack__(self, *, stream: Any = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class Place(NamedTuple):
    """The host, where `platform` is None, or a GPU."""

    platform: int | None
    ordinal: int = 0

    @property
    def target(self) -> str:
        if self.platform is None:
            return SIMULATED_TARGET
        return target_of_gpu(self.platform, self.ordinal)

    def __str__(self) -> str:
        if self.platform is None:
            return "the host"
        return f"{'CUDA' if self.platform == CUDA else 'HIP'} device {self.ordinal}"


HOST = Place(None)

# By DLDeviceType. Pinned memory counts as the host's, and managed as the GPU's.
_PLATFORMS = {1: None, 3: None, 11: None, 2: CUDA, 13: CUDA, 10: HIP}
_ELEMENTS = {(each.dlpack_code, 8 * each.bytes, 1): each for each in BUFFER_ELEMENTS}
_READ_ONLY_OR_COPIED = 0b11


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("version", c_int32 * 2),
        ("manager", c_void_p * 2),
        ("flags", c_uint64),
        ("tensor", _DLTensor),
    )


# Prototypes of our own leave those of ctypes.pythonapi to other packages.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True)
class Borrowed:
    """The memory stays valid while this lives: the capsule then releases it."""

    name: str
    address: int
    type: TensorType
    is_writable: bool
    capsule: object
    owner: SupportsDLPack

    def note_write(self) -> None:
        """Tells autograd, so that it refuses to use the values that it saved."""
        if is_pytorchs(self.owner):
            sys.modules["torch"].autograd.graph.increment_version(self.owner)


def is_pytorchs(tensor: object) -> bool:
    return "torch" in sys.modules and sys.modules["torch"].is_tensor(tensor)


def is_for_pytorch(
    operands: Sequence[object], optional: Sequence[object], *overrides: object
) -> bool:
    """Whether a call goes through a registered op: no `out` or `stream` overrides."""
    given = [*operands, *(x for x in optional if x is not None)]
    return all(x is None for x in overrides) and all(is_pytorchs(x) for x in given)


def is_lazy(tensor: Any) -> bool:
    """Whether a PyTorch tensor's values are not in its memory, but a flag away.

    It is then a negated view, or the zeros that autograd makes without any memory.
    """
    return bool(tensor.is_neg() or tensor._is_zerotensor())


def materialized(tensor: Any) -> Any:
    """`tensor`, or for a lazy one a copy that holds its values."""
    return tensor.clone() if is_pytorchs(tensor) and is_lazy(tensor) else tensor


def place_of(tensor: SupportsDLPack, name: str) -> Place:
    if not hasattr(tensor, "__dlpack_device__"):
        kind = type(tensor).__name__
        raise BadInput(f"{name} must be a tensor that supports DLPack, not a {kind}")
    device, ordinal = tensor.__dlpack_device__()
    if device not in _PLATFORMS:
        raise BadInput(f"{name} is on DLPack device type {device}, which Gemcut lacks")
    platform = _PLATFORMS[device]
    return HOST if platform is None else Place(platform, ordinal)


def _export(tensor: Any, stream: int | None) -> object:
    try:
        return tensor.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:  # It predates DLPack 1.0.
        return tensor.__dlpack__(stream=stream)


def borrow(tensor: SupportsDLPack, name: str, stream: int | None) -> Borrowed:
    """`stream` is the one that will use the memory, as DLPack numbers them."""
    if is_pytorchs(tensor) and is_lazy(tensor):
        raise BadInput(f"{name} is lazily negated or zero; pass a clone")
    shared: Any = tensor
    if is_pytorchs(tensor) and not sys.modules["torch"].is_grad_enabled():
        shared = shared.detach() if shared.requires_grad else shared
    try:
        capsule = _export(shared, stream)
    except (BufferError, RuntimeError, TypeError) as error:
        raise BadInput(f"{name} cannot be shared through DLPack: {error}") from error
    kind = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, kind)
    if kind == b"dltensor":
        fields, flags = _DLTensor.from_address(pointer), 0
    else:
        managed = _DLManagedTensorVersioned.from_address(pointer)
        if kind != b"dltensor_versioned" or managed.version[0] != 1:
            raise BadInput(f"{name} uses a version of DLPack that Gemcut lacks")
        fields, flags = managed.tensor, managed.flags

    element = _ELEMENTS.get((fields.code, fields.bits, fields.lanes))
    if element is None:
        dtype = getattr(tensor, "dtype", f"DLPack's code {fields.code}")
        raise BadInput(f"{name} has elements of {dtype}, which Gemcut lacks")
    shape = tuple(fields.shape[: fields.ndim])
    strides = (
        tuple(fields.strides[: fields.ndim])
        if fields.strides
        else packed_strides(shape)
    )
    layout = TensorType(shape, strides, element).tidied()
    if any(stride < 0 for stride in integers(layout.strides)):
        raise BadInput(f"{name} has a negative stride; pass a copy")
    if layout.bytes and not fields.data:
        raise BadInput(f"{name} has no memory")
    address = (fields.data or 0) + fields.byte_offset
    if layout.bytes and address % element.bytes:
        raise BadInput(f"{name} is not aligned to its elements; pass a copy")
    is_writable = not flags & _READ_ONLY_OR_COPIED
    return Borrowed(name, address, layout, is_writable, capsule, tensor)
