"""Gathers regions into functions, within which the compiler may fuse them."""

import contextlib
from collections.abc import Mapping, Sequence

from torch.fx import Node

from .._errors import BadInput
from .._function import Gemm
from ._calls import Call, Piece, call_for_regions, pieces_of
from ._nodes import aten, base_of, mutates
from ._regions import Partition, Region


class Joining:
    """`apart` has the nodes at which joined regions were refused, and the reasons."""

    def __init__(self, partition: Partition, apart: Mapping[Node, str]) -> None:
        self._partition, self._apart = partition, apart
        regions = [x for x in partition.regions if x.readers]
        self._groups = {region: [region] for region in regions}
        self._pieces: dict[Node, Piece] = {}
        self._mutations = [node for node in partition.left if mutates(node)]
        # The node for whose sake each region was joined to others.
        self.causes: dict[Node, Node] = {}
        for node in [x for x in partition.left if x.target is aten.cat.default]:
            try:
                pieces = pieces_of(node, partition.owners)
                self._join([partition.owners[x] for x in pieces], node, pieces)
                del partition.left[node]
            except BadInput as reason:
                partition.left[node] = str(reason)
        for region in regions:
            self._join_gate(region)
        latest: dict[object, Region] = {}
        for region in regions:
            if (left := _left_of(region)) and (sibling := latest.get(left)):
                self._join_siblings(sibling, region)
            latest[left] = region

    def groups(self) -> list[list[Region]]:
        return [x for region, x in self._groups.items() if region is x[0]]

    def call_for(self, group: Sequence[Region]) -> Call:
        return call_for_regions(group, self._pieces)

    def _join_gate(self, region: Region) -> None:
        """A GEMM that only the epilogue of another reads, with which it shares rows."""
        readers = {
            self._partition.owners.get(node)
            for nodes in region.readers.values()
            for node in nodes
        }
        other = readers.pop()
        if not readers and other and _left_of(region) == _left_of(other) is not None:
            self._join_siblings(region, other)

    def _join_siblings(self, earlier: Region, later: Region) -> None:
        """GEMMs with one left operand, such as those to queries, keys and values."""
        if self._groups[earlier] is not self._groups[later]:
            with contextlib.suppress(BadInput):
                self._join([earlier, later], later.root, {})

    def _join(
        self, regions: Sequence[Region], cause: Node, pieces: Mapping[Node, Piece]
    ) -> None:
        """They all run in the place of the last."""
        if cause in self._apart:
            raise BadInput(self._apart[cause])
        joined = {y for x in regions for y in self._groups[x]}
        group = sorted(joined, key=lambda region: region.ops[-1])
        first, last = group[0].ops[-1], group[-1].ops[-1]
        members = {node for region in group for node in region.members}
        if any(first < node < last for node in self._mutations) or any(
            reader < last and reader not in members
            for region in group
            for readers in region.readers.values()
            for reader in readers
        ):
            raise BadInput("something needs one of its inputs before the others")
        call_for_regions(group, {**self._pieces, **pieces})
        self._pieces |= pieces
        self._groups |= dict.fromkeys(group, group)
        self.causes |= {region.root: cause for region in group}


def _left_of(region: Region) -> object:
    if not isinstance(region.contraction, Gemm):
        return None
    source = region.contraction.first.source
    assert isinstance(source, Node)
    return base_of(source), region.contraction.first.type
