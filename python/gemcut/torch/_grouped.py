"""Restates `_grouped_mm` as the GEMMs that Gemcut has.

The functions here are the new nodes' targets, and run where Gemcut leaves them.
"""

from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph

from ._nodes import aten, example_of


def group_sizes(ends: Tensor) -> Tensor:
    return torch.diff(ends, prepend=ends.new_zeros(1))


def ragged_mm(a: Tensor, b: Tensor, sizes: Tensor) -> Any:
    return aten._grouped_mm(a, b, sizes.cumsum(0, dtype=torch.int32))


def batched_mm(a: Tensor, b: Tensor) -> Any:
    return aten._grouped_mm(a, b)


def restate_grouped_products(graph: Graph) -> None:
    """Groups that share out k, or the columns, stay as they are."""
    for node in graph.find_nodes(op="call_function", target=aten._grouped_mm.default):
        given = dict(zip(("a", "b", "offs", "bias"), node.args, strict=False))
        given |= node.kwargs
        a, b = given["a"], given["b"]
        if given.get("bias") or example_of(b).dim() != 3:
            continue
        node.kwargs = {}
        if example_of(a).dim() == 3:
            node.target, node.args = batched_mm, (a, b)
            continue
        ends = given["offs"]
        with graph.inserting_before(node):
            sizes = graph.call_function(group_sizes, (ends,))
        sizes.meta["val"] = example_of(ends).new_empty(example_of(ends).shape)
        node.target, node.args = ragged_mm, (a, b, sizes)
