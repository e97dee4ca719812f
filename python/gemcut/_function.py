"""Writes GEMMs and convolutions as ops of an MLIR function."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ._scalars import Argument, Value
from ._sizes import spelled
from ._types import (
    F16,
    F32,
    F64,
    I32,
    Element,
    Integers,
    TensorType,
    channels_last,
    packed_strides,
)
from ._writer import Tensor, Writer


def _sum_element(first: Argument, second: Argument) -> Element:
    elements = (first.type.element, second.type.element)
    return F64 if F64 in elements else F32 if elements[0].is_float else I32


def _has_rows(type: TensorType) -> bool:
    """Whether gemcut.gemm takes the matrices as they lie."""
    pitch, columns = type.strides[-2], type.shape[-1]
    if isinstance(pitch, int) and isinstance(columns, int):
        return type.strides[-1] == 1 and pitch >= columns
    return type.strides[-1] == 1


def _as_stored(type: TensorType) -> tuple[TensorType, bool]:
    """The matrices with their contiguous dimension last, and whether they turned."""
    rank = len(type.shape)
    turned = type.permuted((*range(rank - 2), rank - 1, rank - 2)).tidied()
    turns = not _has_rows(type.tidied()) and _has_rows(turned)
    return (turned if turns else type.tidied()), turns


@dataclass(frozen=True)
class BlockScales:
    """[blocks of rows or features, blocks along k], of an operand that lies along k."""

    argument: Argument
    block: tuple[int, int]


@dataclass(frozen=True)
class Gemm:
    """[m, k] times [k, n], or a batch of those, with any strides."""

    first: Argument
    second: Argument
    tf32: bool = False
    is_backward: bool = False
    scales: tuple[BlockScales, ...] = ()  # For both operands, or for neither.
    # The rows of `first` for each matrix of `second`, which the kernel reads.
    ragged_rows: Argument | None = None

    @property
    def name(self) -> str:
        return "gemm"

    @property
    def arguments(self) -> list[Argument]:
        scales = [each.argument for each in self.scales]
        return [self.first, self.second, *scales, *filter(None, [self.ragged_rows])]

    @property
    def accumulators(self) -> TensorType:
        shape = (*self.first.type.shape[:-1], self.second.type.shape[-1])
        element = _sum_element(self.first, self.second)
        return TensorType(shape, packed_strides(shape), element)

    @property
    def declared(self) -> list[TensorType]:
        """The types in which `write` takes `arguments`."""
        matrices = [_as_stored(x.type)[0] for x in (self.first, self.second)]
        return matrices + [x.type.tidied() for x in self.arguments[2:]]

    @property
    def loop_order(self) -> Integers:
        return tuple(range(len(self.first.type.shape)))

    def write(self, writer: Writer, tensors: Sequence[Tensor]) -> Tensor:
        """Gives the accumulators."""
        operands, types = [], []
        for number, operand in enumerate((self.first, self.second)):
            type, turns = _as_stored(operand.type)
            matrices = writer.whole(tensors[number], type.shape)
            if not _has_rows(matrices.type):
                matrices = writer.copy(matrices, type.packed())
            if self.scales:
                scales = tensors[2 + number]
                matrices = self._dequantize(writer, number, matrices, scales)
            operands.append(matrices.name + " transposed" * turns)
            types.append(str(matrices.type))
        clauses = _precision_of(self)
        if self.ragged_rows:
            rows = tensors[-1]
            clauses = f" sizes({rows.name} : {rows.type}) limits ragged{clauses}"
        result = Tensor.whole(writer.fresh("product"), self.accumulators)
        writer.lines.append(
            f"{result.name} = gemcut.gemm {', '.join(operands)}{clauses}"
            f" : {', '.join(types)} -> {result.type}"
        )
        return result

    def _dequantize(
        self, writer: Writer, number: int, codes: Tensor, scales: Tensor
    ) -> Tensor:
        scales = writer.whole(scales, self.scales[number].argument.type.shape)
        result = Tensor.whole(writer.fresh("scaled"), replace(codes.type, element=F32))
        writer.lines.append(
            f"{result.name} = gemcut.dequantize {codes.name}"
            f" scales({scales.name} : {scales.type})"
            f" block {list(self.scales[number].block)} : {codes.type} -> {result.type}"
        )
        return result

    def __str__(self) -> str:
        *batch, m, n = map(spelled, self.accumulators.shape)
        sizes = f"m={m} n={n} k={spelled(self.first.type.shape[-1])}"
        if self.ragged_rows:
            return f"ragged gemm {sizes} groups={self.second.type.shape[0]}"
        return f"gemm {sizes}" + "".join(f" batch={size}" for size in batch)


@dataclass(frozen=True)
class Conv:
    """gemcut.conv on tensors whose dimensions are [n, c, ...] and [k, c, ...]."""

    direction: str
    first: Argument
    second: Argument
    result: TensorType  # The accumulators take its shape and the order of its strides.
    stride: Integers
    dilation: Integers
    pad: Integers
    pad_end: Integers
    groups: int
    tf32: bool = False
    is_backward: bool = False

    @property
    def name(self) -> str:
        return f"conv_{self.direction}"

    @property
    def arguments(self) -> list[Argument]:
        return [self.first, self.second]

    def _tidied(self, type: TensorType) -> TensorType:
        return type.tidied(channels_last(len(type.shape)))

    @property
    def accumulators(self) -> TensorType:
        shape = self.result.shape
        strides = packed_strides(shape, self._tidied(self.result).order)
        element = _sum_element(self.first, self.second)
        return self._tidied(TensorType(shape, strides, element))

    def _order_of(self, type: TensorType) -> Integers:
        """The dimensions as the op gets them. Only static tensors have strides."""
        if type.is_static:
            return tuple(range(len(type.shape)))
        last = channels_last(len(type.shape))
        return last if self._tidied(type).strides[1] == 1 else tuple(sorted(last))

    @property
    def declared(self) -> list[TensorType]:
        """The types in which `write` takes `arguments`."""
        types = (x.type for x in self.arguments)
        return [self._tidied(x).permuted(self._order_of(x)) for x in types]

    @property
    def loop_order(self) -> Integers:
        return self._order_of(self.accumulators)

    def write(self, writer: Writer, tensors: Sequence[Tensor]) -> Tensor:
        """Gives the accumulators, with their dimensions in `loop_order`."""
        first, second = (
            writer.whole(x, type.shape)
            for x, type in zip(tensors, self.declared, strict=True)
        )
        type = self.accumulators.permuted(self.loop_order)
        result = Tensor.whole(
            writer.fresh("product"), type if type.is_static else type.packed()
        )
        orders = [self._order_of(x.type) for x in self.arguments] + [self.loop_order]
        roles = {"fwd": "xwy", "bwd_data": "ywx", "bwd_weight": "yxw"}[self.direction]
        space = "dhw"[-len(self.stride) :]
        layouts = ", ".join(
            '"' + "".join((outer + space)[i] for i in orders[roles.index(role)]) + '"'
            for role, outer in (("x", "nc"), ("w", "kc"), ("y", "nk"))
        )
        writer.lines.append(
            f"{result.name} = gemcut.conv {self.direction} {first.name}, {second.name}"
            f" layout {layouts}"
            f" stride {list(self.stride)} dilation {list(self.dilation)}"
            f" pad {list(self.pad)} pad_end {list(self.pad_end)}"
            f" groups {self.groups}{_precision_of(self)}"
            f" : {first.type}, {second.type} -> {result.type}"
        )
        return writer.note_sizes(result)

    def __str__(self) -> str:
        first, second, result = (
            "x".join(map(spelled, type.shape))
            for type in (self.first.type, self.second.type, self.result)
        )
        return f"conv {self.direction} {first}, {second} -> {result}"


Contraction = Gemm | Conv


def _precision_of(contraction: Contraction) -> str:
    """The op's keywords. Small f16 gradients are subnormal, and must not be lost."""
    has_halves = F16 in (
        contraction.first.type.element,
        contraction.second.type.element,
    )
    keeps_subnormals = contraction.is_backward and has_halves
    return " tf32" * contraction.tf32 + " keep_subnormals" * keeps_subnormals


def accumulator_of(contraction: Contraction) -> Value:
    """The element of the contraction's result, from which an epilogue starts."""
    return Value(contraction.accumulators.element.mlir)
