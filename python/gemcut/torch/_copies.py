"""Drops copies that eager does not make, such as those for dropout in eval mode."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.fx import Graph, Node

from ._nodes import aten, base_of, example_of, is_view, mutates


def laid_out(x: Tensor, order: Sequence[int]) -> Tensor:
    """A copy that is packed in `order`, outermost dimension first."""
    packed = x.permute(*order).clone(memory_format=torch.contiguous_format)
    return packed.permute(*sorted(range(len(order)), key=order.__getitem__))


def _is_only_read(node: Node) -> bool:
    """Whether nothing can tell where the elements of `node` are stored."""
    for user in node.users:
        schema = getattr(user.target, "_schema", None)
        if is_view(user):
            if not _is_only_read(user):
                return False
        elif schema is None or any(result.alias_info for result in schema.returns):
            return False
    return True


def copies_that_nothing_changes(graph: Graph) -> list[Node]:
    """Those that hold the same as their source for as long as the graph runs."""
    changed = {
        base_of(x) for op in graph.nodes if mutates(op) for x in op.all_input_nodes
    }
    return [
        node
        for node in graph.find_nodes(op="call_function", target=aten.clone.default)
        if changed.isdisjoint((node, base_of(node.all_input_nodes[0])))
        and example_of(node).layout == torch.strided
    ]


def drop_needless_copies(graph: Graph) -> None:
    for node in copies_that_nothing_changes(graph):
        source, copy = example_of(node.all_input_nodes[0]), example_of(node)
        # As text, since comparing symbolic sizes would add guards.
        is_alike = str((source.stride(), source.storage_offset())) == str(
            (copy.stride(), 0)
        )
        if is_alike and _is_only_read(node):
            node.replace_all_uses_with(node.all_input_nodes[0])
            graph.erase_node(node)
