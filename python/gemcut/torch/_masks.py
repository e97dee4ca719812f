"""Finds what an attention's mask hides whatever the data.

Libraries build masks from positions, and hand them over as a bias of zeros and minus
infinities. One that hides nothing can go, and one that hides all later keys lets the
kernel skip half of its blocks.
"""

import math
import operator
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.fx.node import map_arg
from torch.utils._python_dispatch import _disable_current_modes

from ._attention import ATTENTION
from ._nodes import arguments_of, aten, example_of, is_view

_MOST_ELEMENTS = 1 << 27
_SOURCES = (
    torch.ops.prims.iota.default,
    aten.full.default,
    aten.scalar_tensor.default,
)
_MOVES = (
    aten.clone.default,
    aten.constant_pad_nd.default,
    torch.ops.prims.convert_element_type.default,
)
# With which libraries look for sequences that share a row.
_INDEXING = aten.cat.default, aten.cumsum.default, aten.index.Tensor
_MONOTONIC = (
    aten.bitwise_and.Tensor,
    aten.bitwise_or.Tensor,
    aten.logical_and.default,
    aten.logical_or.default,
)


class _Evaluation:
    """Runs the ops that make a mask on the host, as far as they need no input."""

    def __init__(self) -> None:
        self._constants: dict[Node, Tensor | None] = {}

    def _run(self, node: Node, values: dict[Node, Tensor | None]) -> Tensor | None:
        example, target = example_of(node), node.target
        if (
            not (isinstance(example, Tensor) and callable(target))
            or free_symbols(example)
            or (example.numel() > _MOST_ELEMENTS and not is_view(node))
            or any(value is None for value in values.values())
        ):
            return None
        arguments: Any = map_arg((node.args, node.kwargs), values.__getitem__)
        host = {"device": "cpu"} if "device" in node.kwargs else {}
        if target is aten.view.default:
            target = aten.reshape.default
        result: Tensor = target(*arguments[0], **{**arguments[1], **host})
        return result

    def constant(self, node: Node) -> Tensor | None:
        if node not in self._constants:
            tags = getattr(node.target, "tags", ())
            is_pure = (
                torch.Tag.pointwise in tags
                and torch.Tag.nondeterministic_seeded not in tags
            )
            self._constants[node] = None
            known = *_SOURCES, *_MOVES, *_INDEXING
            if is_pure or is_view(node) or node.target in known:
                values = {}
                for x in node.all_input_nodes:
                    values[x] = self.constant(x)
                    if values[x] is None:
                        break
                self._constants[node] = self._run(node, values)
        return self._constants[node]

    def most_visible(self, node: Node) -> Tensor | None:
        """A mask or a bias, were each condition that depends on the data true."""
        if (value := self.constant(node)) is not None:
            return value
        example, inputs = example_of(node), node.all_input_nodes
        if not isinstance(example, Tensor) or free_symbols(example):
            return None
        is_mask = example.dtype == torch.bool
        if node.target is aten.where.self and self._makes_bias(node):
            values = {x: self.constant(x) for x in inputs}
            return self._run(node, values | {inputs[0]: self.most_visible(inputs[0])})
        if (
            is_view(node)
            or node.target in _MOVES[:2]
            or (is_mask and node.target in _MONOTONIC)
        ):
            return self._run(node, {x: self.most_visible(x) for x in inputs})
        return torch.tensor(True).expand(example.shape) if is_mask else None

    def _makes_bias(self, where: Node) -> bool:
        shown = self.constant(where.all_input_nodes[1])
        return shown is not None and bool((shown == 0).all())


def _set(node: Node, name: str, value: Any) -> None:
    given = arguments_of(node) | {name: value}
    schema = node.target._schema.arguments  # type: ignore[union-attr]
    node.args = tuple(given[x.name] for x in schema if not x.kwarg_only)
    node.kwargs = {x.name: given[x.name] for x in schema if x.kwarg_only}


def _judge(bias: Node, evaluation: _Evaluation) -> tuple[bool, bool]:
    """Whether it hides all later keys, and whether it does nothing else."""
    values = evaluation.most_visible(bias)
    if values is None or values.dim() < 2:
        return False, False
    rows, keys = values.shape[-2:]
    values = values[tuple(slice(None if x else 1) for x in values.stride()[:-2])]
    later = torch.ones(rows, keys, dtype=torch.bool).triu(1)
    is_causal = rows == keys > 1 and bool(((values == -math.inf) | ~later).all())
    is_known = evaluation.constant(bias) is not None
    return is_causal, is_known and bool(((values == 0) | (later & is_causal)).all())


def simplify_masks(graph: Graph) -> None:
    """For a graph that still holds both an attention and its gradient."""
    evaluation = _Evaluation()
    verdicts: dict[Node, tuple[bool, bool]] = {}
    with _disable_current_modes(), unset_fake_temporarily():
        for node in [x for x in graph.nodes if x.target in ATTENTION]:
            arguments = arguments_of(node)
            name = "attn_mask" if "attn_mask" in arguments else "attn_bias"
            bias = arguments.get(name)
            if bias is None or arguments["is_causal"]:
                continue
            if bias not in verdicts:
                verdicts[bias] = _judge(bias, evaluation)
            is_causal, is_needless = verdicts[bias]
            if is_causal:
                _set(node, "is_causal", True)
            if is_needless:
                _set(node, name, None)
    graph.eliminate_dead_code()


def _as_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    shown = torch.scalar_tensor(0, dtype=dtype, device=mask.device)
    return torch.where(mask, shown, -math.inf)


def restate_masks(graph: Graph) -> None:
    """For Dynamo's graph, before PyTorch picks one of its fused ops.

    Those take no mask that repeats along keys. For cuDNN's, PyTorch 2.11 turns a
    boolean mask into a finite bias, through which hidden keys could still count.
    """
    fused = torch.nn.functional.scaled_dot_product_attention
    for node in graph.find_nodes(op="call_function", target=fused):
        given = dict(zip(("attn_mask", "dropout_p"), node.args[3:], strict=False))
        given |= node.kwargs
        old = mask = given.get("attn_mask")
        if not (isinstance(old, Node) and isinstance(mask, Node)):
            continue
        example, result = (x.meta.get("example_value") for x in (mask, node))
        if example is None or result is None or example.dim() == 0:
            continue
        with graph.inserting_before(node):
            if str(example.stride(-1)) != "1":
                strides = example.stride()[:-1]
                once = tuple(slice(1 if str(x) == "0" else None) for x in strides)
                rows = graph.call_function(operator.getitem, (mask, once))
                mask = graph.call_method("contiguous", (rows,))
            if example.dtype == torch.bool and not given.get("dropout_p"):
                mask = graph.call_function(_as_bias, (mask, result.dtype))
        node.replace_input_with(old, mask)
