"""Shortens epilogues whose last ops Inductor can fuse with what reads them.

Behind the GEMM before an RMSNorm, an epilogue could also store the result as f32, and
its squares. The norm's own kernel gets those for free.
"""

from collections.abc import Iterator

from torch.fx import Node

from .._sizes import estimate
from ._attention import ATTENTION
from ._nodes import computes, example_of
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
