"""Chooses the strides of the tensors within a graph.

Each convolution gets a channels-last image and gives one, and a copy that only changes
strides is put off. The ops behind them pass that on by PyTorch's own rules. One that
needs the strides that were traced gets a copy with those, as does the graph's caller.
"""

import contextlib
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._guards import detect_fake_mode
from torch._subclasses.fake_tensor import is_fake
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from .._errors import BadInput
from .._types import FULL_ALIGNMENT, channels_last
from ._attention import ATTENTION
from ._concatenations import GrowingBuffer, growing_buffers
from ._copies import copies_that_nothing_changes, laid_out
from ._heads import order_of_next_copy, split_heads_at_once
from ._nodes import (
    CASTS,
    aten,
    base_of,
    example_of,
    is_view,
    name_of_op,
    readers_of,
    type_of,
)
from ._single_results import (
    convolution_input_gradient,
    convolution_weight_gradient,
    inference_batch_norm,
)

# The arguments that are images, and the one that is the filter.
_CONVOLUTIONS: dict[object, tuple[tuple[int, ...], int | None]] = {
    aten.convolution.default: ((0,), 1),
    convolution_input_gradient: ((0,), 2),
    convolution_weight_gradient: ((0, 1), None),
}
_GEMMS = aten.mm.default, aten.addmm.default, aten.bmm.default, aten.baddbmm.default
# Beside elementwise ops, those that take any strides.
_INDIFFERENT = frozenset(
    [
        "cat",
        "constant_pad_nd",
        "mean",
        "sum",
        "amax",
        "amin",
        "var_mean",
        "convert_element_type",
        "where",
        "_unsafe_index",
        "_low_memory_max_pool_with_offsets",
        "_low_memory_max_pool_offsets_to_indices",
        "max_pool2d_with_indices",
        "max_pool2d_with_indices_backward",
        "avg_pool2d",
        "avg_pool2d_backward",
        "_adaptive_avg_pool2d",
    ]
)


def _strides_of(example: object) -> list[str]:
    """As text, since comparing symbolic sizes would add guards."""
    tensors = (x for x in tree_leaves(example) if isinstance(x, Tensor))
    return [str(x.stride()) for x in tensors if x.layout == torch.strided]


def _takes_any_strides(node: Node) -> bool:
    return (
        node.target in (operator.getitem, inference_batch_norm)
        or torch.Tag.pointwise in getattr(node.target, "tags", ())
        or is_view(node)
        or (name_of_op(node) in _INDIFFERENT and hasattr(node.target, "tags"))
    )


class _Pass:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # What was traced, for each node that now gives something else.
        self._traced: dict[Node, Any] = {}
        self._restored: dict[Node, Node] = {}
        self._copies: dict[object, Node] = {}
        self._put_off: set[Node] = set()

    def _copy(self, node: Node, order: Sequence[int]) -> Node:
        if (node, order) not in self._copies:
            copy = self._graph.call_function(laid_out, (node, order))
            copy.meta["val"] = laid_out(example_of(node), order)
            self._copies[node, order] = copy
        return self._copies[node, order]

    def _channels_last(self, node: Node) -> Node:
        type = type_of(node, example_of(node).device)
        order = channels_last(len(type.shape))
        return node if type.tidied(order).strides[1] == 1 else self._copy(node, order)

    def _as_traced(self, node: Node) -> Node:
        """Views are taken again, so that those of one tensor still share memory."""
        if node not in self._traced:
            return node
        if node not in self._restored:
            traced = self._traced[node]
            if is_view(node) and node not in self._put_off:
                restored = self._graph.node_copy(node, self._as_traced)
                restored.meta["val"] = traced
            else:
                restored = self._copy(node, tuple(traced.dim_order()))
            self._restored[node] = restored
        return self._restored[node]

    def set_example(self, node: Node, example: object) -> None:
        if _strides_of(example) != _strides_of(example_of(node)):
            self._traced.setdefault(node, example_of(node))
            node.meta["val"] = example

    def visit_convolution(self, node: Node) -> None:
        images, filter = _CONVOLUTIONS[node.target]
        arguments: list[Any] = list(node.args)
        for index in images:
            arguments[index] = self._channels_last(arguments[index])
        # A cast writes the filter in any order for free. Otherwise the plan copies it.
        if filter and base_of(arguments[filter]).op == "call_function":
            arguments[filter] = self._channels_last(arguments[filter])
        node.args = tuple(arguments)
        result = example_of(node)
        self.set_example(node, laid_out(result, channels_last(result.dim())))

    def align_rows(self, node: Node) -> None:
        example = example_of(node)
        *rows, length = example.shape
        padding = -length % (FULL_ALIGNMENT // example.element_size())
        self.set_example(node, example.new_empty(*rows, length + padding)[..., :length])

    def put_off(self, clone: Node) -> None:
        source = example_of(clone.all_input_nodes[0])
        clone.target, clone.args, clone.kwargs = aten.alias.default, clone.args[:1], {}
        self._put_off.add(clone)
        self._traced[clone], clone.meta["val"] = example_of(clone), aten.alias(source)

    def grow(self, cat: Node, buffer: GrowingBuffer) -> None:
        self.visit(cat)
        self.set_example(cat, buffer.take(self._graph, cat))
        self._put_off.add(cat)

    def visit_product(self, node: Node) -> None:
        """Gemcut takes matrices that lie either way, and heads that lie along rows."""

        def operand(x: Node) -> Node:
            if x not in self._traced or example_of(x).dim() < 2:
                return self._as_traced(x)
            strides = [str(stride) for stride in example_of(x).stride()[-2:]]
            suits = "1" in strides[node.target in ATTENTION :] and "0" not in strides
            return x if suits else self._as_traced(x)

        node.args, node.kwargs = map_arg((node.args, node.kwargs), operand)
        if node.target in ATTENTION:
            for item in node.users:
                if (order := order_of_next_copy(item)) and order[-1] == 3:
                    self.set_example(item, laid_out(example_of(item), order))

    def visit(self, node: Node) -> None:
        if not any(x in self._traced for x in node.all_input_nodes):
            return
        if _takes_any_strides(node):
            target: Any = node.target
            arguments: Any = map_arg((node.args, node.kwargs), example_of)
            if target is inference_batch_norm:  # Tracing all its steps takes long.
                target, arguments = torch.empty_like, (arguments[0][:1], {})
            try:
                return self.set_example(node, target(*arguments[0], **arguments[1]))
            except (RuntimeError, ValueError):  # The view needs the traced strides.
                pass
        node.args, node.kwargs = map_arg((node.args, node.kwargs), self._as_traced)

    def visit_output(self, node: Node) -> None:
        """What the caller does not see goes to a backward graph, which adapts."""
        visible = node.meta.get("user_visible_output_idxs", ())
        outputs: Any = node.args[0]
        node.args = (
            tuple(
                self._as_traced(x) if index in visible else x
                for index, x in enumerate(outputs)
            ),
        )


def _is_convolution(node: Node) -> bool:
    if node.target not in _CONVOLUTIONS:
        return False
    try:
        for operand in (node, *node.all_input_nodes):
            type_of(operand, example_of(node).device)
    except BadInput:
        return False
    return True


def _has_odd_rows(node: Node) -> bool:
    """Whether an elementwise op gives a GEMM rows that the plan would first align."""
    example = example_of(node)
    return (
        torch.Tag.pointwise in getattr(node.target, "tags", ()) or node.target in CASTS
    ) and (
        isinstance(example, Tensor)
        and not free_symbols(example)
        and example.dim() > 1
        and example.is_contiguous()
        and example.size(-1) > 8 * FULL_ALIGNMENT
        and example.size(-1) * example.element_size() % FULL_ALIGNMENT != 0
        and all(x.target in _GEMMS for x in readers_of(node))
    )


def choose_layouts(graph: Graph, inputs: Sequence[Any]) -> None:
    """`inputs` are examples. Those that a forward graph saved have its strides."""
    for node in [x for x in graph.nodes if x.target in ATTENTION]:
        for operand in node.all_input_nodes:
            split_heads_at_once(graph, operand)
    graph.eliminate_dead_code()
    convolutions = set(filter(_is_convolution, graph.nodes))
    # Alone, a convolution takes its operands as they lie for less than two copies.
    if len(convolutions) < 2:
        convolutions.clear()
    layouts, needless = _Pass(graph), set(copies_that_nothing_changes(graph))
    buffers = growing_buffers(graph)
    for node, example in zip(graph.find_nodes(op="placeholder"), inputs, strict=True):
        if is_fake(example):
            layouts.set_example(node, example)
    with detect_fake_mode([*map(example_of, graph.nodes)]) or contextlib.nullcontext():
        for node in list(graph.nodes):
            with graph.inserting_before(node):
                if node in convolutions:
                    layouts.visit_convolution(node)
                elif node.target in _GEMMS or node.target in ATTENTION:
                    layouts.visit_product(node)
                elif node in buffers:
                    layouts.grow(node, buffers[node])
                elif node in needless:
                    layouts.put_off(node)
                elif node.op == "output":
                    layouts.visit_output(node)
                else:
                    layouts.visit(node)
                    if _has_odd_rows(node):
                        layouts.align_rows(node)
    graph.eliminate_dead_code()
