"""Writes one contraction and its epilogue as an MLIR function.

An epilogue loops over the contraction's result. Every tensor that it reads or writes
has that shape, so a broadcast, a transpose or a reshape is only a matter of strides.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ._scalars import Argument, Value, in_order
from ._types import (
    F16,
    F32,
    F64,
    I32,
    Element,
    Sizes,
    TensorType,
    channels_last,
    packed_strides,
)


def _generic(
    result: str,
    inputs: Sequence[tuple[str, TensorType]],
    outputs: Sequence[TensorType],
    body: Sequence[str],
) -> list[str]:
    """An elementwise op. Its body knows the element of `%x` as `%x.at`."""
    rank = len(outputs[0].shape)
    loops = ", ".join(f"d{i}" for i in range(rank))
    maps = [f"affine_map<({loops}) -> ({loops})>"] * (len(inputs) + len(outputs))
    iterators = ", ".join(['"parallel"'] * rank)
    inits = [(f"{result}.init{i}", type) for i, type in enumerate(outputs)]

    def listed(tensors: Sequence[tuple[str, TensorType]]) -> str:
        names, types = zip(*tensors, strict=True)
        return f"{', '.join(names)} : {', '.join(map(str, types))}"

    elements = (f"{name}.at: {type.element.mlir}" for name, type in (*inputs, *inits))
    return [
        *(f"{name} = tensor.empty() : {type}" for name, type in inits),
        f"{result}:{len(outputs)} = linalg.generic "
        f"{{indexing_maps = [{', '.join(maps)}], iterator_types = [{iterators}]}}",
        f"    ins({listed(inputs)}) outs({listed(inits)}) {{",
        f"^bb0({', '.join(elements)}):",
        *(f"  {line}" for line in body),
        f"}} -> ({', '.join(map(str, outputs))})",
    ]


def _sum_element(first: Argument, second: Argument) -> Element:
    elements = (first.type.element, second.type.element)
    return F64 if F64 in elements else F32 if elements[0].is_float else I32


def _has_rows(type: TensorType) -> bool:
    """Whether gemcut.gemm takes the matrices as they lie."""
    return type.strides[-1] == 1 and type.strides[-2] >= type.shape[-1]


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

    def write(self) -> tuple[list[TensorType], list[str]]:
        """The types of `arguments`, and the lines that give `%accumulators`."""
        declared, operands, types, lines = [], [], [], []
        for number, operand in enumerate((self.first, self.second)):
            name, type = f"%arg{number}", operand.type.tidied()
            rank = len(type.shape)
            turned = operand.type.permuted((*range(rank - 2), rank - 1, rank - 2))
            if not _has_rows(type) and _has_rows(turned.tidied()):
                name, type = f"{name} transposed", turned.tidied()
            declared.append(type)
            if not _has_rows(type):
                packed = type.packed()
                copy = [f"linalg.yield {name}.at : {type.element.mlir}"]
                lines += _generic(f"%packed{number}", [(name, type)], [packed], copy)
                name, type = f"%packed{number}", packed
            if self.scales:
                lines.append(self._dequantize(number, type))
                name = name.replace("%arg", "%scaled")
                type = replace(type, element=F32)
            operands.append(name)
            types.append(str(type))
        declared += [each.argument.type.tidied() for each in self.scales]
        clauses = _precision_of(self)
        if rows := self.ragged_rows:
            clauses = (
                f" sizes(%arg{len(declared)} : {rows.type}) limits ragged{clauses}"
            )
            declared.append(rows.type)
        lines.append(
            f"%accumulators = gemcut.gemm {', '.join(operands)}{clauses}"
            f" : {', '.join(types)} -> {self.accumulators}"
        )
        return declared, lines

    def _dequantize(self, number: int, codes: TensorType) -> str:
        scales = self.scales[number]
        return (
            f"%scaled{number} = gemcut.dequantize %arg{number}"
            f" scales(%arg{2 + number} : {scales.argument.type.tidied()})"
            f" block {list(scales.block)} : {codes} -> {replace(codes, element=F32)}"
        )

    def __str__(self) -> str:
        *batch, m, n = self.accumulators.shape
        sizes = f"m={m} n={n} k={self.first.type.shape[-1]}"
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
    stride: Sizes
    dilation: Sizes
    pad: Sizes
    pad_end: Sizes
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

    def write(self) -> tuple[list[TensorType], list[str]]:
        """The types of `arguments`, and the lines that give `%accumulators`."""
        first, second = self._tidied(self.first.type), self._tidied(self.second.type)
        space = "dhw"[-len(self.stride) :]
        return [first, second], [
            f"%accumulators = gemcut.conv {self.direction} %arg0, %arg1"
            f' layout "nc{space}", "kc{space}", "nk{space}"'
            f" stride {list(self.stride)} dilation {list(self.dilation)}"
            f" pad {list(self.pad)} pad_end {list(self.pad_end)}"
            f" groups {self.groups}{_precision_of(self)}"
            f" : {first}, {second} -> {self.accumulators}"
        ]

    def __str__(self) -> str:
        first, second, result = (
            "x".join(map(str, type.shape))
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


@dataclass(frozen=True)
class Function:
    """The plan's buffers are `arguments`, then the outputs, then any workspace."""

    contraction: Contraction
    outputs: Sequence[tuple[Value, TensorType]]

    def _reads(self) -> list[Argument]:
        values = in_order([value for value, _ in self.outputs])
        return list(dict.fromkeys(x.argument for x in values if x.argument))

    @property
    def arguments(self) -> list[Argument]:
        return [*self.contraction.arguments, *self._reads()]

    def mlir(self, alignment: int) -> str:
        """`alignment` holds for the address of every buffer, in bytes."""
        types, lines = self.contraction.write()
        accumulators = self.contraction.accumulators
        inputs = [("%accumulators", accumulators)]
        elements: dict[Argument | None, str] = {None: "%accumulators.at"}
        for argument in self._reads():
            name = f"%arg{len(types)}"
            types.append(argument.type.tidied(accumulators.order))
            inputs.append((name, types[-1]))
            elements[argument] = f"{name}.at"

        results = [type.tidied(accumulators.order) for _, type in self.outputs]
        stored = [value.converted(type.element.mlir) for value, type in self.outputs]
        names: dict[Value, str] = {}
        body: list[str] = []
        for value in in_order(stored):
            names[value] = f"%{len(body)}" if value.form else elements[value.argument]
            if value.form:
                operands = (names[operand] for operand in value.operands)
                body.append(f"{names[value]} = {value.form.format(*operands)}")
        body.append(
            f"linalg.yield {', '.join(names[value] for value in stored)}"
            f" : {', '.join(value.type for value in stored)}"
        )

        result_types = ", ".join(map(str, results))
        returned = ", ".join(f"%epilogue#{i}" for i in range(len(results)))
        lines += _generic("%epilogue", inputs, results, body)
        lines.append(f"return {returned} : {result_types}")
        parameters = ", ".join(f"%arg{i}: {type}" for i, type in enumerate(types))
        return (
            f"func.func @{self.contraction.name}({parameters}) -> ({result_types})\n"
            f"    attributes {{gemcut.alignment = {alignment}}} {{\n"
            + "".join(f"  {line}\n" for line in lines)
            + "}\n"
        )
