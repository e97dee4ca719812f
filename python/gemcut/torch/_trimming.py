"""Shares elementwise ops between epilogues and Inductor, for the least traffic.

An epilogue should not store a wide or partial result that the next kernel gets for
free, such as the first half of a norm. In turn, an epilogue that
differentiates an activation should not read the terms that Inductor would recompute.
"""

from torch import Tensor
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from .._sizes import estimate
from ._attention import ATTENTION
from ._elementwise import ELEMENTWISE, PER_CHANNEL
from ._nodes import base_of, example_of, mutates, readers_of
from ._reductions import REDUCTIONS
from ._regions import Partition, Region
from ._symbols import size_of


def _best_length(region: Region, partition: Partition) -> int:
    """Of those that move the fewest bytes, the longest."""
    ops = region.ops
    readers = {op: set(readers_of(op)) for op in ops}

    def is_needed_in_memory(op: Node) -> bool:
        return any(
            x.op == "output" or x.target in ATTENTION or x in partition.owners
            for x in readers[op].difference(ops)
        )

    def traffic(length: int) -> int:
        inside, outside = ops[:length], ops[length:]
        stored = [x for x in inside if readers[x].difference(inside)]
        stored += filter(is_needed_in_memory, outside)
        # A reduction that is left, or the rest of a norm, goes over the result again.
        if any(x.target in REDUCTIONS for x in outside) or any(
            region.sums_rows(x) and reader.op != "output" and reader not in inside
            for x in inside
            for reader in readers[x]
        ):
            stored.append(ops[0])
        return sum(
            estimate(size_of(x.numel())) * x.element_size()
            for x in tree_leaves([*map(example_of, stored)])
        )

    return min(range(len(ops), 0, -1), key=traffic)


def ops_to_trim(partition: Partition) -> dict[Node, str]:
    """The first op that each epilogue is better without, and why."""
    return {
        op: "the kernel that reads it gets it with less traffic"
        for region in partition.regions
        for op in region.ops[_best_length(region, partition) :][:1]
    }


def ops_to_recompute(graph: Graph) -> set[Node]:
    """Those that follow elementwise from one input and from vectors, for such ops."""
    origins: dict[Node, Node] = {}
    changed = {x for op in graph.nodes if mutates(op) for x in op.all_input_nodes}

    def is_vector(operand: Node, node: Node) -> bool:
        """Such as the means that a norm has saved."""
        example = example_of(operand)
        return (
            isinstance(example, Tensor)
            and base_of(operand).op == "placeholder"
            and base_of(operand) not in changed
            and str(example.numel()) != str(example_of(node).numel())
        )

    for node in graph.nodes:
        if base_of(node).op == "placeholder":
            origins[node] = base_of(node)
        elif node.target in ELEMENTWISE and node.target not in PER_CHANNEL:
            found = {
                origins.get(x) for x in node.all_input_nodes if not is_vector(x, node)
            }
            if len(found) == 1 and (origin := found.pop()) and origin not in changed:
                origins[node] = origin
    return {
        node
        for node, origin in origins.items()
        if node.target in ELEMENTWISE
        and all(x.target in ELEMENTWISE for x in node.users)
        and example_of(node).element_size() >= example_of(origin).element_size()
    }
