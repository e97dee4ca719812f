"""Moves ops up to those that they can fuse with.

A region ends at the first op that needs its kernel to have run. Tracing leaves a bias
gradient behind such an op, and one projection behind the readers of another.
"""

import itertools
import operator

from torch.fx import Graph, Node

from ._elementwise import ELEMENTWISE
from ._nodes import CASTS, aten, base_of, example_of, is_view, mutates
from ._reductions import REDUCTIONS

# The argument that is the left operand.
_GEMMS: dict[object, int] = {aten.mm.default: 0, aten.addmm.default: 1}


def _move_up(node: Node, anchor: Node) -> None:
    """To just behind `anchor`, if only its inputs' views and casts are in the way."""
    moved, pending = {node}, [node]
    while pending:
        for operand in pending.pop().all_input_nodes:
            if operand > anchor and operand not in moved:
                if not (is_view(operand) or operand.target in CASTS):
                    return
                moved.add(operand)
                pending.append(operand)
    for each in sorted(moved, reverse=True):
        if anchor.next is not each:
            anchor.append(each)


def _origin_of(node: Node) -> Node:
    while is_view(node) or (node.target in CASTS and len(node.users) == 1):
        node = node.all_input_nodes[0]
    return node


def gather_fusible_ops(graph: Graph) -> None:
    # Sums, and what follows from one alone.
    small: set[Node] = set()
    projections: dict[object, Node] = {}
    for node in list(itertools.takewhile(lambda x: not mutates(x), graph.nodes)):
        inputs = node.all_input_nodes
        is_light = node.target in ELEMENTWISE or node.target is operator.getitem
        if node.target in REDUCTIONS:
            if (origin := _origin_of(inputs[0])).op == "call_function":
                small.add(node)
                _move_up(node, origin)
        elif (is_light or is_view(node)) and len(inputs) == 1 and inputs[0] in small:
            small.add(node)
            _move_up(node, inputs[0])
        elif node.target in _GEMMS:
            left = node.args[_GEMMS[node.target]]
            assert isinstance(left, Node)
            key = base_of(left), str(example_of(left).stride())
            if key in projections:
                _move_up(node, projections[key])
            projections[key] = node
