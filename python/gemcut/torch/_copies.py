"""Drops copies that eager does not make, such as those for dropout in eval mode."""

import torch
from torch.fx import Graph, Node

from ._nodes import aten, example_of, has_symbols, is_view, mutates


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


def drop_needless_copies(graph: Graph) -> None:
    if any(map(mutates, graph.nodes)):
        return
    for node in graph.find_nodes(op="call_function", target=aten.clone.default):
        source, copy = example_of(node.all_input_nodes[0]), example_of(node)
        if (
            not has_symbols(source)
            and source.layout == copy.layout == torch.strided
            and (source.stride(), source.storage_offset()) == (copy.stride(), 0)
            and _is_only_read(node)
        ):
            node.replace_all_uses_with(node.all_input_nodes[0])
            graph.erase_node(node)
