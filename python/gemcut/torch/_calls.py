"""Turns a region, or a fused op, into a function of PyTorch's tensors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import cast

import torch
from torch import Tensor, empty_strided
from torch.fx import Node

from .._dlpack import is_lazy
from .._errors import BadInput
from .._function import Function
from .._plan import Plan
from .._scalars import Argument
from .._types import FULL_ALIGNMENT, Sizes, alignment_of
from . import _devices
from ._nodes import aten, base_of, example_of, type_of
from ._regions import Partition, Region
from ._report import log


@dataclass(frozen=True)
class Slot:
    """Memory within the tensor that `base` gives."""

    base: Node
    byte_offset: int


@dataclass(frozen=True)
class Piece:
    """Where a region writes a member straight into the result of a `cat`."""

    slot: Slot
    argument: Argument


def _pieces_of(cat: Node, partition: Partition) -> dict[Node, Piece]:
    whole, parts = example_of(cat), cast(list[Node], cat.args[0])
    dimension = cast(int, cat.args[1]) if len(cat.args) > 1 else 0
    pieces, offset = {}, 0
    for part in parts:
        region = partition.owners.get(part)
        if not region or region.readers.get(part) != [cat] or part in pieces:
            raise BadInput("an input is not an epilogue's result that only it reads")
        type, joined = type_of(part, whole.device), type_of(cat, whole.device)
        if type.element != joined.element or offset % FULL_ALIGNMENT:
            raise BadInput("its inputs differ in type, or would be misaligned")
        type = replace(type, strides=joined.strides)
        in_loops = region.along_loops(type, region.members[part].positions)
        pieces[part] = Piece(Slot(cat, offset), Argument(part, in_loops))
        offset += type.shape[dimension] * type.strides[dimension] * type.element.bytes
    return pieces


def fuse_concatenations(partition: Partition) -> dict[Node, Piece]:
    """Takes each `cat` of which the regions can write every piece in place."""
    pieces: dict[Node, Piece] = {}
    for node in [x for x in partition.left if x.target is aten.cat.default]:
        try:
            pieces |= _pieces_of(node, partition)
            del partition.left[node]
        except BadInput as reason:
            partition.left[node] = str(reason)
    return pieces


def slot_of(node: Node) -> Slot:
    view, base = example_of(node), base_of(node)
    offset = view.storage_offset() - example_of(base).storage_offset()
    return Slot(base, offset * view.element_size())


@dataclass(eq=False)
class Call:
    """The plan's buffers are `slots`, a new tensor for each of `results`, and any
    workspace. Views are folded into the slots, so they cost nothing at run time.
    """

    ops: list[Node]  # It runs in the place of the last.
    product: str
    device: torch.device
    mlir: str
    slots: list[Slot]
    results: list[Node]
    concatenates: bool = False
    # Results that nothing reads, such as the state of dropout's random numbers.
    unwritten: list[Node] = field(default_factory=list)

    def bind(self, plan: Plan) -> Callable[..., list[Tensor]]:
        """A function from the slots' bases to the results."""
        device = self.device
        place = _devices.place_of(device)
        expected = [(example_of(x.base).stride(), x.byte_offset) for x in self.slots]
        fresh = [
            (tuple(x.shape), x.stride(), x.dtype) for x in map(example_of, self.results)
        ]
        if plan.workspace_bytes:
            fresh.append(((plan.workspace_bytes,), (1,), torch.uint8))

        def gemcut_launch(*tensors: Tensor) -> list[Tensor]:
            addresses, copies = [], []
            for tensor, (strides, offset) in zip(tensors, expected, strict=False):
                address = tensor.data_ptr()
                if (
                    address % FULL_ALIGNMENT
                    or not address
                    or tensor.stride() != strides
                    or is_lazy(tensor)
                ):
                    copies.append(_laid_out(tensor, strides))
                    address = copies[-1].data_ptr()
                addresses.append(address + offset)
            results = []
            for shape, strides, dtype in fresh:
                result = empty_strided(shape, strides, dtype=dtype, device=device)
                results.append(result)
                addresses.append(result.data_ptr())
            _devices.launch(plan, place, addresses)
            return results

        return gemcut_launch


def call_for_region(region: Region, pieces: Mapping[Node, Piece]) -> Call:
    placed = [node for node in region.readers if node in pieces]
    results = [node for node in region.readers if node not in pieces]
    outputs = [(region.members[x].value, pieces[x].argument.type) for x in placed]
    for node in results:
        member, type = region.members[node], type_of(node, region.device)
        outputs.append((member.value, region.along_loops(type, member.positions)))

    function = Function(region.contraction, outputs)
    slots = [slot_of(cast(Node, each.source)) for each in function.arguments]
    slots += [pieces[node].slot for node in placed]
    return Call(
        ops=region.ops,
        product=str(region.contraction),
        device=region.device,
        mlir=function.mlir(alignment_of(x.byte_offset for x in slots)),
        slots=slots,
        results=results,
        concatenates=bool(placed),
    )


def _laid_out(tensor: Tensor, strides: Sizes) -> Tensor:
    """PyTorch guards no alignment, and its ops do not always stride as traced."""
    if is_lazy(tensor):
        return _copied(tensor, strides)
    if not tensor.data_ptr():
        raise BadInput(f"a tensor of shape {tuple(tensor.shape)} has no memory")
    steps = list(zip(tensor.shape, strides, tensor.stride(), strict=True))
    if tensor.data_ptr() % FULL_ALIGNMENT == 0 and all(
        size == 1 or wanted == found for size, wanted, found in steps
    ):
        return tensor
    return _copied(tensor, strides)


def _copied(tensor: Tensor, strides: Sizes) -> Tensor:
    log.debug("copying a tensor of shape %s to the strides %s", tensor.shape, strides)
    once = tensor[tuple(slice(None if stride else 1) for stride in strides)]
    copy = empty_strided(once.shape, strides, dtype=once.dtype, device=once.device)
    return copy.copy_(once)
