"""Divides a graph into regions: a contraction, and the ops that fuse behind it.

A region loops over its contraction's result. Each member's *positions* are the strides
that it would have if that result were packed, so they follow it through reshapes
and transposes, and turn any other tensor's strides into strides along the loops.
"""

import operator
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any, cast

import torch
from torch.fx import Graph, Node

from .._errors import BadInput
from .._function import Contraction, Conv, Gemm
from .._scalars import Argument, Value, read
from .._types import BOOL, F64, Integers, Sizes, TensorType, packed_strides, per_channel
from ._contractions import CONTRACTIONS
from ._elementwise import ELEMENTWISE, PER_CHANNEL, evaluate
from ._nodes import (
    RESHAPES,
    TRANSPOSES,
    aten,
    base_of,
    computes,
    example_of,
    mutates,
    name_of_op,
    type_of,
)
from ._prologues import Prologue, prologue_of, reading_through
from ._reductions import REDUCTIONS, Reduction
from ._symbols import size_of


@dataclass(frozen=True)
class Member:
    """`value` has the node's own type, as it would be stored."""

    value: Value
    positions: TensorType
    # The loops that it lacks, since it follows from sums over them alone.
    summed: Integers = ()


@dataclass(eq=False)
class Region:
    root: Node
    contraction: Contraction
    device: torch.device
    # Operands that the epilogue computes for itself, from the graph's inputs.
    recomputed: Set[Node]
    prologue: Prologue | None = None
    _values: dict[object, Value] = field(default_factory=dict)
    members: dict[Node, Member] = field(default_factory=dict)
    # The members that must be stored, and the ops that read each.
    readers: dict[Node, list[Node]] = field(default_factory=dict)

    @property
    def ops(self) -> list[Node]:
        """The members that are no views. The kernel runs in the place of the last."""
        return [node for node in self.members if computes(node)]

    @property
    def growing(self) -> Sizes:
        """Sizes that may be the keys of an attention that is spelled out."""
        if not isinstance(self.contraction, Gemm):
            return ()
        shape = self.contraction.second.type.shape
        return shape[1:] if len(shape) == 3 else ()

    @property
    def _channel_loop(self) -> int:
        """A row runs along this loop, and a column along all others."""
        if isinstance(self.contraction, Conv):
            return 1
        return len(self.contraction.accumulators.shape) - 1

    def sums_rows(self, node: Node) -> bool:
        return self.members[node].summed == (self._channel_loop,)

    def along_loops(
        self, type: TensorType, positions: TensorType, summed: Integers = ()
    ) -> TensorType:
        """`type` has the shape of a member with these positions."""
        loops = enumerate(self.contraction.accumulators.shape)
        in_loops = type.permuted(positions.order).reshaped(
            tuple(1 if loop in summed else size for loop, size in loops)
        )
        if in_loops is None:
            raise BadInput(
                "a tensor has no one stride along a dimension of the contraction"
            )
        return in_loops

    def follow_view(self, node: Node) -> Member | None:
        source = self.members[node.all_input_nodes[0]]
        positions: TensorType | None
        if node.target in TRANSPOSES:
            positions = source.positions.permuted(_permutation(node))
        else:
            positions = source.positions.reshaped(type_of(node, self.device).shape)
        return None if positions is None else replace(source, positions=positions)

    def follow_reduction(self, node: Node) -> list[Member]:
        """One for each of its results."""
        reduction = Reduction.of(node)
        source, accumulators = (
            self.members[reduction.source],
            self.contraction.accumulators,
        )
        if (
            source.summed
            or isinstance(self.contraction, Gemm)
            and self.contraction.ragged_rows
        ):
            raise BadInput("its terms are sums themselves, or ragged")
        if reduction.example.element_size() > accumulators.element.bytes:
            raise BadInput("its result is wider than the contraction's accumulators")
        shape = source.positions.shape
        once = tuple(1 if i in reduction.dimensions else n for i, n in enumerate(shape))
        totals = replace(source.positions, shape=once)
        spread = totals.broadcast(shape)
        positions = totals.reshaped(tuple(map(size_of, reduction.example.shape)))
        assert spread and positions, "only dimensions of size one come or go"
        steps = self.along_loops(spread, source.positions)
        loops = [i for i, size in enumerate(steps.shape) if size != 1]
        summed = tuple(i for i in loops if steps.strides[i] == 0)
        channels = self._channel_loop
        is_row = summed == (channels,) and accumulators.strides[channels] == 1
        if not (
            is_row or (summed and list(summed) == [i for i in loops if i != channels])
        ):
            raise BadInput("it reduces neither whole rows nor whole columns")
        values = reduction.evaluate(source.value, summed, is_on_chip=is_row)
        return [Member(value, positions, summed) for value in values]

    def _follow_sums(self, node: Node) -> Member | None:
        """An op that has one element for each sum, such as a norm's reciprocal root."""
        operands = [self.members.get(x) for x in node.all_input_nodes]
        first = next(filter(None, operands))
        if (
            not first.summed
            or type_of(node, self.device).shape != first.positions.shape
        ):
            return None
        if any(not x or replace(x, value=first.value) != first for x in operands):
            raise BadInput("it meets a sum with another tensor")
        return replace(first, value=evaluate(node, lambda x: self.members[x].value))

    def follow_elementwise(self, node: Node) -> Member:
        result = type_of(node, self.device)
        if result.element == F64 and self.contraction.accumulators.element != F64:
            raise BadInput("its result is wider than the contraction's accumulators")
        if member := self._follow_sums(node):
            return member
        positions = self._shared_positions(node, result)
        self.along_loops(result, positions)

        def value_of(operand: Node) -> Value | None:
            if operand in self.members:
                return self.members[operand].value
            if _is_empty_statistic(node, operand):
                return None
            if operand in self.recomputed and node.target not in PER_CHANNEL:
                return self._recompute(operand, positions)
            type = type_of(operand, self.device)
            if node.target in PER_CHANNEL and len(type.shape) == 1:
                type = per_channel(type, len(result.shape))
            return self._read(operand, type, positions)

        return Member(evaluate(node, value_of), positions)

    def _read(self, operand: Node, type: TensorType, positions: TensorType) -> Value:
        broadcast = type.broadcast(positions.shape)
        assert broadcast is not None, "PyTorch has checked the shapes"
        argument = Argument(operand, self.along_loops(broadcast, positions))
        return read(argument, type.element.mlir)

    def _recompute(self, node: Node, positions: TensorType) -> Value:
        def value_of(operand: Node) -> Value:
            if operand in self.recomputed:
                return self._recompute(operand, positions)
            return self._read(operand, type_of(operand, self.device), positions)

        if (node, positions) not in self._values:
            self._values[node, positions] = evaluate(node, value_of)
        return self._values[node, positions]

    def _spread(self, operand: Node, shape: Sizes) -> TensorType | None:
        """The positions of a whole member of `shape` that reads `operand`."""
        positions = self.members[operand].positions.broadcast(shape)
        if positions is None:
            return None
        strides = list(positions.strides)
        grown = [i for i, size in enumerate(shape) if size != 1 and strides[i] == 0]
        if not self.members[operand].summed:
            return None if grown else positions
        loops, row = self.contraction.accumulators.shape, self._channel_loop
        if not self.sums_rows(operand) or [shape[i] for i in grown] != [loops[row]]:
            return None
        strides[grown[0]] = packed_strides(loops)[row]
        return replace(positions, strides=tuple(strides))

    def _shared_positions(self, node: Node, result: TensorType) -> TensorType:
        found = set()
        for operand in node.all_input_nodes:
            if operand not in self.members:
                continue
            positions = self._spread(operand, result.shape)
            if positions is None:
                raise BadInput("it broadcasts the contraction's result")
            if node.target in PER_CHANNEL and example_of(operand).dim() == 1:
                raise BadInput("its parameters come from the contraction")
            found.add(positions)
        if len(found) > 1:
            raise BadInput("it takes the contraction's result in two orders")
        return found.pop()


def _is_empty_statistic(node: Node, operand: Node) -> bool:
    """In eval mode, a batch norm may save nothing for its gradient."""
    return node.target in PER_CHANNEL and str(example_of(operand).numel()) == "0"


def _permutation(node: Node) -> list[int]:
    rank = example_of(node).dim()
    arguments: Any = node.args
    if node.target is aten.permute.default:
        return [dimension % rank for dimension in arguments[1]]
    order = list(range(rank))
    if rank > 1:
        i, j = arguments[1:] or (0, 1)
        order[i], order[j] = order[j], order[i]
    return order


class Partition:
    """`refusals` has the reason for each node that the compiler would not take.

    With `recomputed`, Inductor runs the rest, and stores only what it has to.
    """

    def __init__(
        self,
        graph: Graph,
        refusals: Mapping[Node, str],
        recomputed: Set[Node] | None = None,
    ) -> None:
        self.regions: list[Region] = []
        self.owners: dict[Node, Region] = {}
        self.left: dict[Node, str] = {}
        # A region stops growing once something needs it to have run.
        self._closers: dict[Region, str] = {}
        self._results: dict[Node, list[Member]] = {}
        self._refusals, self._recomputed = refusals, recomputed or frozenset()
        self._stores_all = recomputed is None
        for node in graph.nodes:
            try:
                self._place(node)
            except BadInput as reason:
                if computes(node):
                    self.left[node] = str(reason)
            self._note_reads(node)

    def _place(self, node: Node) -> None:
        if node in self._refusals:
            raise BadInput(self._refusals[node])
        if node.target in CONTRACTIONS:
            self._start(node)
        elif node.target in ELEMENTWISE or node.target in REDUCTIONS:
            self._extend(node)
        elif node.target is operator.getitem and node.args[0] in self._results:
            whole, index = cast(tuple[Node, int], node.args)
            self._add(self.owners[whole], node, self._results[whole][index])
        elif node.target in RESHAPES or node.target in TRANSPOSES:
            region = self.owners.get(node.all_input_nodes[0])
            if region and (member := region.follow_view(node)):
                self._add(region, node, member)
        else:
            raise BadInput(
                "it is no GEMM or convolution, nor an op that an epilogue may hold"
            )

    def _add(self, region: Region, node: Node, member: Member) -> None:
        region.members[node] = member
        self.owners[node] = region

    def _start(self, node: Node) -> None:
        device = example_of(node).device
        contraction, value = CONTRACTIONS[node.target](node, *node.args, **node.kwargs)
        result = type_of(node, device)
        region = Region(node, contraction, device, self._recomputed)
        if (prologue := prologue_of(contraction)) and self._may_take(prologue, node):
            region.contraction = reading_through(contraction, prologue)
            region.prologue = prologue
            for op in prologue.ops:
                del self.left[op]
        self.regions.append(region)
        positions = TensorType(result.shape, packed_strides(result.shape), BOOL)
        self._add(region, node, Member(value.converted(result.element.mlir), positions))

    def _may_take(self, prologue: Prologue, conv: Node) -> bool:
        source, first = base_of(prologue.source), prologue.ops[0]
        is_stored = (
            source.op == "placeholder"
            or source in self.owners
            or source.target is aten.as_strided_scatter.default
        )
        return (
            (is_stored or self._stores_all)
            and all(x in self.left and x not in self._refusals for x in prologue.ops)
            and not any(mutates(x) and first < x < conv for x in self.left)
        )

    def _extend(self, node: Node) -> None:
        reason = "it follows no contraction"
        candidates = {self.owners[x] for x in node.all_input_nodes if x in self.owners}
        for region in sorted(candidates, key=lambda each: each.root, reverse=True):
            if region in self._closers:
                reason = (
                    f"{self._closers[region]} needs the contraction's kernel before it"
                )
                continue
            try:
                if node.target in REDUCTIONS:
                    self._results[node] = region.follow_reduction(node)
                    self._add(region, node, self._results[node][0])
                else:
                    self._add(region, node, region.follow_elementwise(node))
                return
            except BadInput as refusal:
                reason = str(refusal)
        raise BadInput(reason)

    def _note_reads(self, node: Node) -> None:
        for operand in node.all_input_nodes:
            region = self.owners.get(operand)
            if region and region is not self.owners.get(node):
                region.readers.setdefault(base_of(operand), []).append(node)
                self._closers.setdefault(region, name_of_op(node))
        if mutates(node):
            for region in self.regions:
                self._closers.setdefault(region, name_of_op(node))
