"""Shares elementwise ops between epilogues and Inductor, for the least traffic.

Behind the GEMM before an RMSNorm, an epilogue could also store the result as f32, and
its squares. The norm's own kernel gets those for free. In turn, an epilogue that
differentiates an activation should not read the terms that Inductor would recompute.
"""

from collections.abc import Iterator

from torch.fx import Graph, Node

from .._sizes import estimate
from ._attention import ATTENTION
from ._elementwise import ELEMENTWISE, PER_CHANNEL
from ._nodes import base_of, computes, example_of, mutates
from ._regions import Partition, Region
from ._symbols import size_of


def _readers_of(node: Node) -> Iterator[Node]:
    for user in node.users:
        if computes(user) or user.op == "output":
            yield user
        else:
            yield from _readers_of(user)


def _best_length(region: Region, partition: Partition) -> int:
    """Of those that store the fewest bytes, the longest."""
    ops = region.ops
    readers = {op: set(_readers_of(op)) for op in ops}

    def is_needed_in_memory(op: Node) -> bool:
        return any(
            x.op == "output" or x.target in ATTENTION or x in partition.owners
            for x in readers[op].difference(ops)
        )

    def stored_bytes(length: int) -> int:
        stored = [x for x in ops[:length] if readers[x].difference(ops[:length])]
        stored += filter(is_needed_in_memory, ops[length:])
        return sum(
            estimate(size_of(x.numel())) * x.element_size()
            for x in map(example_of, stored)
        )

    return min(range(len(ops), 0, -1), key=stored_bytes)


def ops_to_trim(partition: Partition) -> dict[Node, str]:
    """The first op that each epilogue is better without, and why."""
    return {
        op: "the kernel that reads it gets it with less traffic"
        for region in partition.regions
        for op in region.ops[_best_length(region, partition) :][:1]
    }


def ops_to_recompute(graph: Graph) -> set[Node]:
    """Those that follow elementwise from one input, and that only such ops read."""
    origins: dict[Node, Node] = {}
    changed = {x for op in graph.nodes if mutates(op) for x in op.all_input_nodes}
    for node in graph.nodes:
        if base_of(node).op == "placeholder":
            origins[node] = base_of(node)
        elif node.target in ELEMENTWISE and node.target not in PER_CHANNEL:
            found = {origins.get(x) for x in node.all_input_nodes}
            if len(found) == 1 and (origin := found.pop()) and origin not in changed:
                origins[node] = origin
    return {
        node
        for node, origin in origins.items()
        if node.target in ELEMENTWISE
        and all(x.target in ELEMENTWISE for x in node.users)
        and example_of(node).element_size() >= example_of(origin).element_size()
    }
