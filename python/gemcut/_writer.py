"""Writes an MLIR function on tensors that have any strides, and symbolic sizes.

A static tensor states its strides. A dynamic one must be packed, so it is declared
as it lies in memory, and a slice and a transpose then give the tensor that was meant.
The compiler folds those into its views.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ._errors import BadInput
from ._sizes import Size, Symbolic, quotient, spelled
from ._types import U8, Sizes, TensorType, packed_strides

Order = tuple[int, ...]


@dataclass(frozen=True)
class Tensor:
    """A value of the function. It has `dimensions` of the tensor that is meant."""

    name: str
    type: TensorType
    dimensions: Order

    @staticmethod
    def whole(name: str, type: TensorType) -> "Tensor":
        return Tensor(name, type, tuple(range(len(type.shape))))


@dataclass(frozen=True)
class Source:
    """A function. `$0` and so on stand for the hints of its `sizes`."""

    text: str
    sizes: tuple[Symbolic, ...]
    # For each argument that is a slice of its buffer, the bytes that come before it.
    leads: tuple[int | None, ...]
    # Further arguments, vectors of bytes that only bring the size of a slice.
    placeholders: int

    def at(self, value_of: Callable[[Symbolic], int]) -> str:
        return re.sub(
            r"\$(\d+)", lambda x: str(value_of(self.sizes[int(x[1])])), self.text
        )


def listed(tensors: Sequence[Tensor]) -> str:
    names, types = (x.name for x in tensors), (str(x.type) for x in tensors)
    return f"{', '.join(names)} : {', '.join(types)}"


def _extents_in_memory(type: TensorType, dimensions: Order) -> Sizes:
    """Of the packed tensor that has these strides, with one more for a stride of 1."""
    strides = [*(type.strides[i] for i in dimensions), 1]
    extents = [type.shape[i] for i in dimensions[:1]]
    for outer, inner in zip(strides, strides[1:], strict=False):
        if (extent := quotient(outer, inner)) is None:
            raise BadInput("a tensor with symbolic sizes has irregular strides")
        extents.append(extent)
    return tuple(extents)


def _offsets_within(extents: Sizes, shape: Sizes, offset: int) -> list[int]:
    """As much of `offset` as a slice of `shape` has room for, innermost first."""
    offsets = [0] * len(shape)
    for i in reversed(range(1, len(shape))):
        extent, size = extents[i], shape[i]
        if not (isinstance(extent, int) and isinstance(size, int)):
            break
        offset, offsets[i] = divmod(offset, extent)
        if offsets[i] + size > extent:
            return [0] * len(shape)
    return offsets


class Writer:
    def __init__(self, name: str) -> None:
        self.lines: list[str] = []
        self._name = name
        self._parameters: list[str] = []
        self._sizes: list[Symbolic] = []
        self._leads: list[int | None] = []
        self._slices: list[tuple[Tensor, Tensor, Sequence[int], Sizes]] = []
        self._holders: dict[Size, tuple[Tensor, int]] = {}
        self._count = 0

    def fresh(self, stem: str) -> str:
        self._count += 1
        return f"%{stem}{self._count}"

    def argument(self, type: TensorType, byte_offset: int = 0) -> Tensor:
        """Adds a buffer. The caller's memory starts `byte_offset` before the tensor."""
        self._leads.append(None)
        if type.is_static:
            return self._declare(type)
        if type.tidied().strides == packed_strides(type.shape):
            return self._declare(type.packed())
        dimensions = tuple(
            i for i in type.order if type.shape[i] != 1 and type.strides[i] != 0
        )
        part = type.permuted(dimensions).packed()
        shape, extents = (*part.shape, 1), _extents_in_memory(type, dimensions)
        if not dimensions or extents[-1] == 1:
            shape, extents = part.shape, extents[: len(dimensions)]
        stored = self._declare(TensorType(extents, extents, type.element).packed())
        if extents == part.shape:
            return Tensor(stored.name, part, dimensions)
        offsets = _offsets_within(extents, shape, byte_offset // type.element.bytes)
        steps = zip(offsets, stored.type.strides, strict=True)
        lead = sum(n * stride for n, stride in steps if isinstance(stride, int))
        self._leads[-1] = lead * type.element.bytes
        sliced = Tensor(f"{stored.name}.part", part, dimensions)
        self._slices.append((sliced, stored, offsets, shape))
        return sliced

    def _declare(self, type: TensorType) -> Tensor:
        tensor = Tensor.whole(f"%arg{len(self._parameters)}", type)
        hints = []
        for size in type.shape:
            hints.append(size if isinstance(size, int) else f"${len(self._sizes)}")
            self._sizes += [size] if isinstance(size, Symbolic) else []
        hint = f" {{gemcut.hint = array<i64: {', '.join(map(str, hints))}>}}"
        self._parameters.append(f"{tensor.name}: {type}{hint * (not type.is_static)}")
        return self.note_sizes(tensor)

    def note_sizes(self, tensor: Tensor) -> Tensor:
        """Lets later ops take their sizes from `tensor`."""
        for dimension, size in enumerate(tensor.type.shape):
            self._holders.setdefault(size, (tensor, dimension))
        return tensor

    def _index(self, size: Size) -> str:
        if isinstance(size, int):
            return str(size)
        if size not in self._holders:
            self._declare(TensorType((size,), (1,), U8))
        (tensor, dimension), name = self._holders[size], self.fresh("size")
        self.lines += [
            f"{name}.of = arith.constant {dimension} : index",
            f"{name} = tensor.dim {tensor.name}, {name}.of : {tensor.type}",
        ]
        return name

    def cut_slices(self) -> None:
        """Follows the last argument, since any of them may hold a slice's size."""
        for part, stored, offsets, shape in self._slices:
            sizes = ", ".join(map(self._index, shape))
            self.lines.append(
                f"{part.name} = tensor.extract_slice {stored.name}{list(offsets)}"
                f" [{sizes}] {[1] * len(shape)} : {stored.type} to {part.type}"
            )
        self._slices.clear()

    def _empty(self, name: str, type: TensorType) -> Tensor:
        init = Tensor.whole(name, type)
        if not type.is_static:
            order = type.order_if_dense
            init = Tensor(name, type.permuted(order).packed(), order)
        sizes = [self._index(x) for x in init.type.shape if spelled(x) == "?"]
        self.lines.append(f"{name} = tensor.empty({', '.join(sizes)}) : {init.type}")
        return init

    def sum(self, terms: Tensor, loops: Order) -> Tensor:
        name, element = self.fresh("sum"), terms.type.element.mlir
        kept = [i for i, loop in enumerate(terms.dimensions) if loop not in loops]
        summed = [i for i, loop in enumerate(terms.dimensions) if loop in loops]
        init = self._empty(f"{name}.init", terms.type.permuted(kept).packed())
        self.lines += [
            f"{name}.zero = arith.constant 0.0 : {element}",
            f"{name}.zeros = linalg.fill ins({name}.zero : {element})"
            f" outs({listed([init])}) -> {init.type}",
            f"{name} = linalg.reduce {{ arith.addf }} ins({listed([terms])})"
            f" outs({name}.zeros : {init.type}) dimensions = {summed}",
        ]
        return Tensor(name, init.type, tuple(terms.dimensions[i] for i in kept))

    def generic(
        self, inputs: Sequence[Tensor], outputs: Sequence[TensorType], body: list[str]
    ) -> list[Tensor]:
        """An elementwise op. Its body knows the element of input `i` as `%in{i}`."""
        name, rank = self.fresh("map"), len(outputs[0].shape)
        inits = [self._empty(f"{name}.init{i}", x) for i, x in enumerate(outputs)]

        def loops(dimensions: Sequence[int]) -> str:
            return f"({', '.join(f'd{i}' for i in dimensions)})"

        operands = [*inputs, *inits]
        maps = (
            f"affine_map<{loops(range(rank))} -> {loops(x.dimensions)}>"
            for x in operands
        )
        elements = (f"%in{i}: {x.type.element.mlir}" for i, x in enumerate(operands))
        iterators = ", ".join(['"parallel"'] * rank)
        self.lines += [
            f"{name}:{len(inits)} = linalg.generic {{indexing_maps = "
            f"[{', '.join(maps)}], iterator_types = [{iterators}]}}",
            f"    ins({listed(inputs)})" if inputs else "",
            f"    outs({listed(inits)}) {{",
            f"^bb0({', '.join(elements)}):",
            *(f"  {line}" for line in body),
            f"}} -> ({', '.join(str(x.type) for x in inits)})",
        ]
        return [
            Tensor(f"{name}#{i}", x.type, x.dimensions) for i, x in enumerate(inits)
        ]

    def copy(self, tensor: Tensor, type: TensorType) -> Tensor:
        """The tensor that is meant, laid out as `type`."""
        return self.generic(
            [tensor], [type], [f"linalg.yield %in0 : {type.element.mlir}"]
        )[0]

    def whole(self, tensor: Tensor, shape: Sizes) -> Tensor:
        """The tensor that is meant, with all its dimensions in their order."""
        if tensor.dimensions == tuple(range(len(shape))):
            return tensor
        return self.copy(tensor, TensorType(shape, shape, tensor.type.element).packed())

    def finish(self, results: Sequence[Tensor], alignment: int) -> Source:
        """`alignment` holds for the address of every buffer, in bytes."""
        types = ", ".join(str(x.type) for x in results)
        text = (
            f"func.func @{self._name}({', '.join(self._parameters)}) -> ({types})\n"
            f"    attributes {{gemcut.alignment = {alignment}}} {{\n"
            + "".join(f"  {line}\n" for line in self.lines)
            + f"  return {listed(results)}\n}}\n"
        )
        placeholders = len(self._parameters) - len(self._leads)
        return Source(text, tuple(self._sizes), tuple(self._leads), placeholders)
