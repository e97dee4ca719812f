"""Writes attention, or its gradients, as an MLIR function."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ._errors import BadInput
from ._types import BOOL, F32, Sizes, TensorType
from ._writer import Source, Tensor, Writer, listed


@dataclass(frozen=True)
class Scores:
    """What happens between the dot products and the softmax."""

    scale: float | None = None
    softcap: float | None = None
    causal: str | None = None  # "top_left" or "bottom_right"
    window: int | None = None

    def __str__(self) -> str:
        numbers = {"scale": self.scale, "softcap": self.softcap}
        words = [
            f"{name} 0x{struct.pack('>d', number).hex()}"
            for name, number in numbers.items()
            if number is not None
        ]
        others = {"causal": self.causal, "window": self.window}
        words += [f"{name} {x}" for name, x in others.items() if x is not None]
        return " ".join(words)


def _as_term(name: str, type: TensorType, shape: Sizes) -> TensorType:
    """A tensor that meets the scores, with a size of one wherever it is broadcast."""
    spread = type.broadcast(shape)
    if spread is None:
        raise BadInput(f"{name} of shape {type.shape} does not broadcast to {shape}")
    steps = zip(shape, spread.strides, strict=True)
    return replace(spread, shape=tuple(size if stride else 1 for size, stride in steps))


def _score_function(terms: Mapping[str, TensorType]) -> str:
    if not terms:
        return ""
    parameters = "".join(f", %{name}.at: {x.element.mlir}" for name, x in terms.items())
    lines, score = (
        [f"^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32{parameters}):"],
        "%s",
    )
    if bias := terms.get("bias"):
        if not bias.element.is_float or bias.element.bytes > 4:
            raise BadInput(
                f"bias must be of floats of up to 32 bits, not {bias.element.name}"
            )
        added = "%bias.at"
        if bias.element.mlir != "f32":
            lines.append(f"%wide = arith.extf {added} : {bias.element.mlir} to f32")
            added = "%wide"
        lines.append(f"%biased = arith.addf {score}, {added} : f32")
        score = "%biased"
    if mask := terms.get("mask"):
        if mask.element != BOOL:
            raise BadInput(f"mask must hold bool, not {mask.element.name}")
        lines += [
            "%zero = arith.constant 0 : i8",
            "%hidden = arith.constant 0xFF800000 : f32",
            "%shows = arith.cmpi ne, %mask.at, %zero : i8",
            f"%masked = arith.select %shows, {score}, %hidden : f32",
        ]
        score = "%masked"
    return " {\n  " + "\n  ".join([*lines, f"gemcut.yield {score} : f32"]) + "\n}"


def attention_function(
    inputs: Mapping[str, TensorType],
    outputs: Mapping[str, TensorType],
    scores: Scores,
    alignment: int,
    byte_offsets: Mapping[str, int] | None = None,
) -> Source:
    """The plan's buffers are `inputs`, then `outputs`, then any workspace.

    Tensors are named as in `gemcut.attention` and `gemcut.attention_backward`. Of the
    gradients, any may be left out. `byte_offsets` are those of `Writer.argument`.
    """
    types = dict(inputs)
    q, k = types["q"].shape, types["k"].shape
    keys = k[2] * (types["pages"].shape[-1] if "pages" in types else 1)
    terms: dict[str, TensorType] = {
        name: _as_term(name, types[name], (*q[:3], keys))
        for name in ("bias", "mask")
        if name in types
    }
    types |= terms
    if is_backward := "do" in types:
        operands, results = ["q", "k", "v", "o", "lse", "do"], ["dq", "dk", "dv"]
        types |= {name: types[name[1:]].packed() for name in results}
    else:
        operands, results = ["q", "k", "v"], ["o", "lse"]
        types["lse"] = TensorType(q[:3], (0,) * 3, F32).packed()
    types = {name: type.tidied() for name, type in (types | dict(outputs)).items()}

    op = "attention_backward" if is_backward else "attention"
    writer = Writer(op)
    stored = {
        name: writer.argument(types[name], (byte_offsets or {}).get(name, 0))
        for name in inputs
    }
    writer.cut_slices()
    tensors = {name: writer.whole(x, types[name].shape) for name, x in stored.items()}
    for name in results:
        type = types[name] if types[name].is_static else types[name].packed()
        tensors[name] = Tensor.whole(f"%{name}", type)

    groups: dict[str, list[str]] = {
        name: [name] for name in ("lengths", "pages") if name in types
    }
    groups |= {"with": list(terms)} if terms else {}
    clauses = "".join(
        f" {word}({listed([tensors[name] for name in names])})"
        for word, names in groups.items()
    )
    (read, read_types), (written, written_types) = (
        listed([tensors[name] for name in names]).split(" : ")
        for names in (operands, results)
    )
    if is_backward:
        read_types, written_types = f"({read_types})", f"({written_types})"
    writer.lines.append(
        f"{written} = gemcut.{op} {read}{clauses} {scores}"
        f" : {read_types} -> {written_types}{_score_function(terms)}"
    )
    returned = [
        tensors[name]
        if tensors[name].type == types[name]
        else writer.copy(tensors[name], types[name])
        for name in outputs
    ]
    return writer.finish(returned, alignment)
