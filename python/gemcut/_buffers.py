"""What a plan asks of each tensor, and whether a tensor meets that."""

import functools
import itertools
import operator
from dataclasses import dataclass
from typing import Any

from ._errors import BadInput
from ._types import (
    BUFFER_ELEMENTS,
    U8,
    Integers,
    Sizes,
    TensorType,
    integers,
    reshaped_strides,
)

_BITS = {each.name: 8 * each.bytes for each in BUFFER_ELEMENTS}
_BITS |= {"tf32": 32, "fp6": 6, "bf6": 6, "fp4": 4, "i4": 4, "u4": 4}


@dataclass(frozen=True)
class Buffer:
    """Memory that a plan needs from its caller."""

    name: str
    role: str  # "input", "constant", "output" or "in-out"
    type: str
    bytes: int
    alignment: int
    shape: Integers = ()
    strides: Integers = ()  # In elements, of a packed type too.


def read_buffer(fields: dict[str, Any]) -> Buffer:
    """From an entry of `buffers` in plan.json. Only an operand has a layout."""
    layout = fields["layout"] or {"shape": (), "strides": ()}
    keys = "name", "role", "type", "bytes", "alignment"
    return Buffer(
        **{key: fields[key] for key in keys},
        shape=tuple(layout["shape"]),
        strides=tuple(layout["strides"]),
    )


def type_of(buffer: Buffer) -> TensorType:
    name = "f32" if buffer.type == "tf32" else buffer.type
    element = next(each for each in BUFFER_ELEMENTS if each.name == name)
    return TensorType(buffer.shape, buffer.strides, element)


@functools.lru_cache(maxsize=1024)
def check_fit(given: TensorType, buffer: Buffer) -> None:
    """Raises BadInput unless the kernels would see `given` as its owner does."""
    name, element = buffer.name, given.element
    stored = "f32" if buffer.type == "tf32" else buffer.type
    if element != U8 and element.name != stored:
        raise BadInput(f"{name} holds {element.name}, but the plan's is {stored}")
    if given.bytes != buffer.bytes:
        raise BadInput(
            f"{name} spans {given.bytes} bytes, but the plan's spans {buffer.bytes}: "
            f"it has the shape {buffer.shape} and the strides {buffer.strides}"
        )
    # A flat tensor is mere storage, and makes no claim about a shape.
    if not buffer.bytes or given.strides == (1,):
        return
    wanted = TensorType(buffer.shape, buffer.strides, element)
    if element == U8:
        wanted = _in_bytes(wanted, _BITS[buffer.type])
    if not any(_is_view_of(given, each) for each in _spellings(wanted, given.shape)):
        unit = " in bytes" if element == U8 else ""
        raise BadInput(
            f"{name} has the shape {given.shape} and the strides {given.strides}, but "
            f"the plan's has {wanted.shape} and {wanted.strides}{unit}; pass it with "
            "its dimensions in the order in which they are stored"
        )


def _in_bytes(tensor: TensorType, bits: int) -> TensorType:
    """The bytes that hold `tensor`, whose elements have `bits` each."""
    shape = list(integers(tensor.shape))
    strides = [stride * bits // 8 for stride in integers(tensor.strides)]
    contiguous = [i for i, stride in enumerate(tensor.strides) if stride == 1]
    if contiguous:
        inner = contiguous[-1]
        shape[inner], strides[inner] = -(-shape[inner] * bits // 8), 1
    else:
        shape, strides = [*shape, bits // 8], [*strides, 1]
    return TensorType(tuple(shape), tuple(strides), U8)


def _spellings(wanted: TensorType, shape: Sizes) -> list[TensorType]:
    """`wanted`, and the same without its broadcasts and in the order of storage.

    A tensor that has the plan's own shape is taken to mean the plan's own dimensions.
    """
    if shape == wanted.shape:
        return [wanted]
    stored = [i for i in wanted.order if wanted.strides[i]]
    return [wanted, wanted.permuted(sorted(stored)), wanted.permuted(stored)]


def _is_view_of(given: TensorType, wanted: TensorType) -> bool:
    """Whether `given` is `wanted`, with dimensions only split or only joined."""
    fine, coarse = sorted((given, wanted), key=lambda each: -len(each.shape))
    if len(fine.shape) == len(coarse.shape):
        return _squeezed(fine) == _squeezed(coarse)
    fine, coarse = sorted(map(_squeezed, (fine, coarse)), key=lambda x: -len(x.shape))
    fine_ends, coarse_ends = (
        [1, *itertools.accumulate(each.shape, operator.mul)] for each in (fine, coarse)
    )
    return (
        set(coarse_ends) <= set(fine_ends)
        and coarse_ends[-1] == fine_ends[-1]
        and reshaped_strides(coarse.shape, coarse.strides, fine.shape) == fine.strides
    )


def _squeezed(tensor: TensorType) -> TensorType:
    return tensor.permuted([i for i, size in enumerate(tensor.shape) if size != 1])
