"""Writes a contraction and its epilogue into an MLIR function.

An epilogue loops over the contraction's result. Every tensor that it reads or writes
has that shape, so a broadcast, a transpose or a reshape is only a matter of strides.
One that follows from sums alone has ones for the loops that were summed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ._function import Contraction
from ._scalars import Argument, Value, in_order
from ._types import ELEMENTS, TensorType, packed_strides
from ._writer import Tensor, Writer

_ELEMENTS = {element.mlir: element for element in ELEMENTS}


def _arguments_of(roots: list[Value]) -> list[Argument]:
    return list(dict.fromkeys(x.argument for x in in_order(roots) if x.argument))


def _leaves(
    roots: list[Value], tensors: Mapping[Argument | None, Tensor]
) -> dict[Value, Tensor]:
    """The values that `roots` read. The accumulators are those of no argument."""
    leaves = [x for x in in_order(roots) if not (x.form or x.summed)]
    return {
        value: tensor
        for argument, tensor in tensors.items()
        for value in leaves
        if value.argument == argument
    }


def _cuts(stored: Sequence[Value]) -> list[Value]:
    """The values that become tensors on the way to `stored`, each after its operands.

    Those are the sums, their terms, what is rounded, and what would be computed twice.
    The compiler fuses them again, and can part them where a value is narrowest.
    """
    values = in_order(list(stored))
    varies: dict[Value, bool] = {}
    for value in values:
        is_accumulator = not (value.form or value.argument or value.summed)
        varies[value] = is_accumulator or (
            not value.summed and any(varies[x] for x in value.operands)
        )
    cuts = {*stored, *(y for x in values if x.summed for y in (x, *x.operands))}
    users: dict[Value, set[Value]] = {value: set() for value in values}
    for value in reversed(values):
        is_free = value.is_truth or value.form.startswith("arith.extf")
        is_shared = len(users[value]) > 1 and value.form and not is_free
        if varies[value] and (is_shared or value.form.startswith("arith.truncf")):
            cuts.add(value)
        for operand in value.operands:
            users[operand] |= {value} if value in cuts else users[value]
    return [value for value in values if value in cuts]


def _write_map(
    writer: Writer,
    outputs: Sequence[tuple[Value, TensorType]],
    known: Mapping[Value, Tensor],
) -> list[Tensor]:
    """One elementwise op, which reads the `known` values from their tensors."""
    stored = [value for value, _ in outputs]
    values = in_order(stored, known)
    needed = {known[x] for x in values if x in known}
    inputs = [x for x in dict.fromkeys(known.values()) if x in needed]
    names: dict[Value, str] = {}
    body: list[str] = []
    for value in values:
        if value in known:
            names[value] = f"%in{inputs.index(known[value])}"
        else:
            names[value] = f"%{len(body)}"
            operands = (names[operand] for operand in value.operands)
            body.append(f"{names[value]} = {value.form.format(*operands)}")
    body.append(
        f"linalg.yield {', '.join(names[value] for value in stored)}"
        f" : {', '.join(value.type for value in stored)}"
    )
    return writer.generic(inputs, [type for _, type in outputs], body)


@dataclass(frozen=True)
class Stage:
    """A contraction, and what its epilogue stores.

    A convolution of static sizes may have a `prologue`, which gives its first operand.
    """

    contraction: Contraction
    outputs: Sequence[tuple[Value, TensorType]]
    prologue: Value | None = None

    def _reads(self) -> list[Argument]:
        return _arguments_of([value for value, _ in self.outputs])

    def _prologue_reads(self) -> list[Argument]:
        reads = _arguments_of([self.prologue] if self.prologue else [])
        return [x for x in reads if x != self.contraction.first]

    def _in_loops(self, type: TensorType) -> TensorType:
        tidy = type.tidied(self.contraction.accumulators.order)
        return tidy.permuted(self.contraction.loop_order)

    @property
    def arguments(self) -> list[Argument]:
        """In the types in which `write` takes them."""
        own = zip(self.contraction.arguments, self.contraction.declared, strict=True)
        return [
            *(Argument(x.source, type) for x, type in own),
            *(Argument(x.source, self._in_loops(x.type)) for x in self._reads()),
            *self._prologue_reads(),
        ]

    @property
    def output_types(self) -> list[TensorType]:
        return [self._in_loops(type) for _, type in self.outputs]

    def write(self, writer: Writer, tensors: Sequence[Tensor]) -> list[Tensor]:
        count = len(self.contraction.arguments)
        operands, others = [*tensors[:count]], tensors[count:]
        if self.prologue:
            vectors = others[len(self._reads()) :]
            given: dict[Argument | None, Tensor]
            given = dict(zip(self._prologue_reads(), vectors, strict=True))
            known = _leaves(
                [self.prologue], {self.contraction.first: operands[0], **given}
            )
            image = operands[0].type
            image = replace(image, strides=packed_strides(image.shape, image.order))
            [operands[0]] = _write_map(writer, [(self.prologue, image)], known)
        accumulators = self.contraction.write(writer, operands)
        stored = [value.converted(type.element.mlir) for value, type in self.outputs]
        given = dict(zip(self._reads(), others, strict=False))
        known = _leaves(stored, {None: accumulators, **given})
        outputs = list(zip(stored, self.output_types, strict=True))
        if any(value.summed for value in in_order(stored)):
            return self._write_with_sums(writer, outputs, known)
        return _write_map(writer, outputs, known)

    def _write_with_sums(
        self,
        writer: Writer,
        outputs: Sequence[tuple[Value, TensorType]],
        known: dict[Value, Tensor],
    ) -> list[Tensor]:
        whole = self._in_loops(self.contraction.accumulators)
        whole = replace(whole, strides=packed_strides(whole.shape, whole.order))
        results: dict[int, Tensor] = {}
        for value in _cuts([value for value, _ in outputs]):
            if value.summed:
                loops = tuple(map(self.contraction.loop_order.index, value.summed))
                known[value] = writer.sum(known[value.operands[0]], loops)
            for number, (stored, type) in enumerate(outputs):
                if stored is value:
                    [results[number]] = _write_map(writer, [(value, type)], known)
                    if type.shape == whole.shape:
                        known.setdefault(value, results[number])
            if value not in known and all(value is not x for x, _ in outputs):
                type = replace(whole, element=_ELEMENTS[value.type])
                [known[value]] = _write_map(writer, [(value, type)], known)
        return [results[number] for number in range(len(outputs))]

    def mlir(self, alignment: int) -> str:
        """For static sizes. The buffers are `arguments`, and then the outputs."""
        writer = Writer(self.contraction.name)
        tensors = [writer.argument(x.type) for x in self.arguments]
        return writer.finish(self.write(writer, tensors), alignment).text
