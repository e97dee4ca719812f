"""Turns regions into the functions that are compiled and launched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import sympy
import torch
from torch.fx import Node

from .._errors import BadInput
from .._scalars import Argument
from .._sizes import Size, parts_of
from .._stage import Stage
from .._types import FULL_ALIGNMENT, Sizes, TensorType, alignment_of, integers
from .._writer import Source, Tensor, Writer
from ._launcher import Signature
from ._nodes import base_of, example_of, name_of_op, type_of
from ._regions import Region
from ._symbols import size_of, symbols_in

# The hint for a size that grows from call to call, as the keys do in decoding.
_LONG = 1024


@dataclass(frozen=True)
class Slot:
    """Memory within the tensor that `base` gives."""

    base: Node
    byte_offset: Size

    @property
    def known_offset(self) -> int:
        return self.byte_offset if isinstance(self.byte_offset, int) else 0


def slot_of(node: Node) -> Slot:
    view, base = example_of(node), base_of(node)
    offset = view.storage_offset() - example_of(base).storage_offset()
    return Slot(base, size_of(offset * view.element_size()))


def alignment_in(slots: Sequence[Slot]) -> int:
    return alignment_of(parts_of(slot.byte_offset)[0] for slot in slots)


@dataclass(frozen=True)
class Product:
    """For the report."""

    ops: list[Node]
    text: str
    concatenates: bool = False

    @property
    def tail(self) -> tuple[str, ...]:
        return (*map(name_of_op, self.ops[1:]), *["cat"] * self.concatenates)


@dataclass(eq=False)
class Call:
    """The plan's buffers are `inputs`, then `outputs`, then any workspace.

    Views are folded into the slots, so they cost nothing at run time.
    """

    products: list[Product]
    device: torch.device
    source: Source
    inputs: list[Slot]
    outputs: list[Slot]
    # Results that nothing reads, such as the state of dropout's random numbers.
    unwritten: list[Node] = field(default_factory=list)
    growing: Sizes = ()

    @property
    def last(self) -> Node:
        """The op in whose place it runs."""
        return max(product.ops[-1] for product in self.products)

    @property
    def results(self) -> list[Node]:
        return list(dict.fromkeys(slot.base for slot in self.outputs))

    def signature(self, nodes: Mapping[sympy.Symbol, Node]) -> Signature:
        """`nodes` has the symbols that the graph knows."""
        inputs = tuple(
            (tuple(map(size_of, example_of(x.base).stride())), x.byte_offset)
            for x in self.inputs
        )
        results = tuple(
            (tuple(map(size_of, x.shape)), tuple(map(size_of, x.stride())), x.dtype)
            for x in map(example_of, self.results)
        )
        used = symbols_in(
            *self.source.sizes,
            *(size for strides, offset in inputs for size in (*strides, offset)),
            *(size for shape, strides, _ in results for size in (*shape, *strides)),
        )
        if not used <= set(nodes):
            raise BadInput("a size depends on the data")
        symbols, growing = tuple(sorted(used, key=str)), symbols_in(*self.growing)
        return Signature(
            self.source,
            self.device,
            inputs,
            results,
            tuple((self.results.index(x.base), x.known_offset) for x in self.outputs),
            symbols,
            tuple(
                max(example_of(nodes[x]).node.hint, _LONG * (x in growing))
                for x in symbols
            ),
            has_ranges=not growing,
        )


@dataclass(frozen=True)
class Piece:
    """Where a region writes a member straight into the result of a `cat`."""

    slot: Slot
    type: TensorType


def pieces_of(cat: Node, owners: Mapping[Node, Region]) -> dict[Node, Piece]:
    """Raises BadInput unless regions can write every piece in place."""
    whole, parts = example_of(cat), cast(list[Node], cat.args[0])
    dimension = cast(int, cat.args[1]) if len(cat.args) > 1 else 0
    pieces, offset = {}, 0
    for part in parts:
        region = owners.get(part)
        if (
            not region
            or region.readers.get(part) != [cat]
            or part in pieces
            or region.members[part].summed
        ):
            raise BadInput("an input is not an epilogue's result that only it reads")
        type, joined = type_of(part, whole.device), type_of(cat, whole.device)
        if type.element != joined.element or offset % FULL_ALIGNMENT:
            raise BadInput("its inputs differ in type, or would be misaligned")
        type = replace(type, strides=joined.strides)
        in_loops = region.along_loops(type, region.members[part].positions)
        pieces[part] = Piece(Slot(cat, offset), in_loops)
        length, stride = integers(type.shape + type.strides)[
            dimension % whole.dim() :: whole.dim()
        ]
        offset += length * stride * type.element.bytes
    return pieces


def _stage_of(region: Region, pieces: Mapping[Node, Piece]) -> Stage:
    outputs = []
    for node in region.readers:
        member = region.members[node]
        type = (
            pieces[node].type
            if node in pieces
            else region.along_loops(
                type_of(node, region.device), member.positions, member.summed
            )
        )
        outputs.append((member.value, type))
    prologue = region.prologue.value if region.prologue else None
    return Stage(region.contraction, outputs, prologue)


def _describe(region: Region) -> str:
    before = region.prologue.ops if region.prologue else []
    return ", ".join([*map(name_of_op, before), str(region.contraction)])


def call_for_regions(regions: Sequence[Region], pieces: Mapping[Node, Piece]) -> Call:
    """Each region may read what an earlier one stores, as that lies in its loops."""
    stages = [_stage_of(region, pieces) for region in regions]
    members = {node for region in regions for node in region.members}
    writer = Writer(stages[0].contraction.name)
    tensors: dict[object, Tensor] = {}
    inputs = []

    def key_of(argument: Argument) -> object:
        return slot_of(cast(Node, argument.source)), argument.type

    for argument in (x for stage in stages for x in stage.arguments):
        if argument.source not in members and key_of(argument) not in tensors:
            inputs.append(slot_of(cast(Node, argument.source)))
            offset = inputs[-1].known_offset
            tensors[key_of(argument)] = writer.argument(argument.type, offset)
    writer.cut_slices()

    returned, outputs = [], []
    for region, stage in zip(regions, stages, strict=True):
        if any(key_of(x) not in tensors for x in stage.arguments):
            raise BadInput("a contraction reads another's result in a new order")
        stored = stage.write(writer, [tensors[key_of(x)] for x in stage.arguments])
        for node, tensor, type in zip(
            region.readers, stored, stage.output_types, strict=True
        ):
            tensors[Slot(node, 0), type] = tensor
            if not members.issuperset(region.readers[node]):
                returned.append(tensor)
                outputs.append(pieces[node].slot if node in pieces else Slot(node, 0))
    return Call(
        [
            Product(x.ops, _describe(x), any(y in pieces for y in x.readers))
            for x in regions
        ],
        regions[0].device,
        writer.finish(returned, alignment_in(inputs)),
        inputs,
        outputs,
        growing=tuple(size for x in regions for size in x.growing),
    )
