"""Reads what tracing recorded about the nodes of a graph."""

import operator
from collections.abc import Iterator
from typing import Any, cast

import torch
from torch.fx import Node

from .._errors import BadInput
from .._types import BF16, BOOL, ELEMENTS, F16, F32, F64, I32, Element, TensorType
from ._symbols import size_of

aten = torch.ops.aten

_ELEMENTS = {
    getattr(torch, each.framework_name): each for each in (F16, BF16, F32, F64, BOOL)
}
# Only the operands of quantised products have these.
_CODES = {
    getattr(torch, each.framework_name): each
    for each in ELEMENTS
    if each.name == "i8" or each.name.startswith(("e4m3", "e5m2"))
}

# Views that keep each element, once and in the same order.
RESHAPES = {
    aten.view.default,
    aten._unsafe_view.default,
    aten.alias.default,
    aten.detach.default,
    aten.squeeze.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.unsqueeze.default,
}
TRANSPOSES = {aten.t.default, aten.transpose.int, aten.permute.default}
CASTS = {aten._to_copy.default, torch.ops.prims.convert_element_type.default}
_VIEWS = (
    RESHAPES | TRANSPOSES | {aten.expand.default, aten.slice.Tensor, aten.select.int}
)


def is_view(node: Node) -> bool:
    """Whether it is a view that a kernel's strides and offset can stand for."""
    return node.target in _VIEWS


def computes(node: Node) -> bool:
    return (
        node.op == "call_function"
        and node.target is not operator.getitem
        and not (is_view(node) or getattr(node.target, "is_view", False))
    )


def readers_of(node: Node) -> Iterator[Node]:
    """Through any views."""
    for user in node.users:
        if computes(user) or user.op == "output":
            yield user
        else:
            yield from readers_of(user)


def mutates(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return bool(schema and schema.is_mutable)


def example_of(node: Node) -> Any:
    """What the node gives, with fake tensors for real ones."""
    return node.meta.get("val")


def arguments_of(node: Node) -> dict[str, Any]:
    parameters = cast(Any, node.target)._schema.arguments
    given = dict(zip((each.name for each in parameters), node.args, strict=False))
    return {each.name: each.default_value for each in parameters} | given | node.kwargs


def element_of(dtype: torch.dtype) -> Element:
    if dtype not in _ELEMENTS:
        raise BadInput(f"the backend does not take {dtype}")
    return _ELEMENTS[dtype]


def type_of(node: Node, device: torch.device, has_codes: bool = False) -> TensorType:
    """Refuses a value that a kernel on `device` cannot read or write."""
    example = example_of(node)
    if not isinstance(example, torch.Tensor) or example.layout != torch.strided:
        raise BadInput("an operand is neither a dense tensor nor a constant")
    shape, strides = (tuple(map(size_of, x)) for x in (example.shape, example.stride()))
    if example.device != device:
        raise BadInput(f"it involves both {device} and {example.device}")
    if base_of(node).target is aten._int_mm.default:
        element = I32
    elif has_codes and example.dtype in _CODES:
        element = _CODES[example.dtype]
    else:
        element = element_of(example.dtype)
    if 0 in shape:
        raise BadInput("a tensor is empty")
    return TensorType(shape, strides, element)


def base_of(node: Node) -> Node:
    """The node whose memory a chain of views shows."""
    while is_view(node):
        node = node.all_input_nodes[0]
    return node


def name_of_op(node: Node) -> str:
    op = getattr(node.target, "overloadpacket", node.target)
    return str(getattr(op, "__name__", op))
