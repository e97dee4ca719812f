"""Finds the batch norm and activation that a convolution can apply as it loads."""

import math
from dataclasses import dataclass, replace

from torch.fx import Node

from .._errors import BadInput
from .._function import Contraction, Conv
from .._scalars import Argument, Value, read
from .._types import TensorType, packed_strides, per_channel
from ._elementwise import ELEMENTWISE, evaluate
from ._nodes import example_of, type_of
from ._single_results import inference_batch_norm

# Each tile of output channels applies them again, and one has at most this many.
_MOST_CHANNELS = 256


@dataclass(frozen=True)
class Prologue:
    """`ops` make the image's `value` from `source`, which may have gaps."""

    ops: list[Node]
    source: Node
    type: TensorType
    value: Value


def _loads_each_element_once(conv: Conv) -> bool:
    channels, _, *taps = conv.second.type.shape
    return (
        conv.direction == "fwd"
        and conv.first.type.is_static
        and isinstance(channels, int)
        and channels <= _MOST_CHANNELS
        and math.prod(taps) == 1
    )


def _ops_before(image: Node) -> list[Node]:
    """A batch norm, and the ops that take nothing else on the way to `image`."""
    ops = [image]
    while len(ops[0].users) == 1 and ops[0].target in ELEMENTWISE:
        if ops[0].target is inference_batch_norm:
            return ops
        if len(ops[0].all_input_nodes) != 1:
            break
        ops.insert(0, ops[0].all_input_nodes[0])
    return []


def prologue_of(conv: Contraction) -> Prologue | None:
    image = conv.first.source
    assert isinstance(image, Node)
    if not (isinstance(conv, Conv) and _loads_each_element_once(conv)):
        return None
    if not (ops := _ops_before(image)):
        return None
    source, type = ops[0].all_input_nodes[0], conv.first.type
    device, values = example_of(image).device, dict[Node, Value]()

    def value_of(operand: Node) -> Value:
        if operand in values:
            return values[operand]
        stored = type_of(operand, device)
        if operand is not source:
            spread = per_channel(stored, len(type.shape)).broadcast(type.shape)
            stored = spread or stored
        return read(Argument(operand, stored), stored.element.mlir)

    try:
        given = type_of(source, device)
        packed = replace(given, strides=packed_strides(given.shape, given.order))
        if not given.is_static or type not in (given, packed):
            return None
        for op in ops:
            values[op] = evaluate(op, value_of)
    except BadInput:
        return None
    return Prologue(ops, source, given, values[image])


def reading_through(conv: Contraction, prologue: Prologue) -> Contraction:
    return replace(conv, first=Argument(prologue.source, prologue.type))
