"""The arithmetic of an epilogue, as expressions that print as MLIR.

Arithmetic is on f32 or f64. Narrower types are only read, converted and stored, and
on a GPU clamped, which rounds nothing.
"""

import functools
import math
import struct
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass
from typing import Union

from ._errors import BadInput
from ._types import BOOL, Integers, TensorType

Operand = Union["Value", float]

_TRUTH = "i1"
_TRANSCENDENTAL = ("math.exp", "math.exp2", "math.tanh")


@dataclass(frozen=True)
class Argument:
    """A tensor that a function reads. Its caller knows it by `source`."""

    source: Hashable
    type: TensorType


@dataclass(frozen=True, eq=False)
class Value:
    """One element. `form` is its op, with `{0}` and so on for the operands."""

    type: str
    form: str = ""
    operands: tuple["Value", ...] = ()
    argument: Argument | None = None
    # The loops over which this sums its operand.
    summed: Integers = ()

    @property
    def is_truth(self) -> bool:
        return self.type == _TRUTH

    def converted(self, type: str) -> "Value":
        if type == self.type:
            return self
        if self.form.startswith("arith.extf") and self.operands[0].type == type:
            return self.operands[0]
        if self.is_truth:
            op = "extui" if type.startswith("i") else "uitofp"
        elif self.type == "i32" and type in ("f32", "f64"):
            op = "sitofp"
        elif self.type.startswith("i") or type.startswith("i"):
            raise BadInput(f"an epilogue cannot convert {self.type} to {type}")
        else:
            widens = type == "f64" or (type == "f32" and self.type != "f64")
            op = "extf" if widens else "truncf"
        return Value(type, f"arith.{op} {{0}} : {self.type} to {type}", (self,))

    def __add__(self, other: Operand) -> "Value":
        return apply("arith.addf", self, other)

    def __radd__(self, other: float) -> "Value":
        return apply("arith.addf", other, self)

    def __sub__(self, other: Operand) -> "Value":
        return apply("arith.subf", self, other)

    def __rsub__(self, other: float) -> "Value":
        return apply("arith.subf", other, self)

    def __mul__(self, other: Operand) -> "Value":
        return self if other == 1 else apply("arith.mulf", self, other)

    def __rmul__(self, other: float) -> "Value":
        return self * other

    def __truediv__(self, other: Operand) -> "Value":
        # A power of two has an exact reciprocal, and multiplying is far cheaper.
        if not isinstance(other, Value):
            fraction, exponent = math.frexp(other)
            if abs(fraction) == 0.5 and abs(exponent) < 100:
                return self * (1 / other)
        return apply("arith.divf", self, other)

    def __rtruediv__(self, other: float) -> "Value":
        return apply("arith.divf", other, self)

    def __neg__(self) -> "Value":
        return apply("arith.negf", self)

    def __abs__(self) -> "Value":
        return apply("math.absf", self)


def read(argument: Argument, real: str) -> Value:
    """An element of `argument` as the type `real`, or as a truth value."""
    stored = Value(argument.type.element.mlir, argument=argument)
    if argument.type.element != BOOL:
        return stored.converted(real)
    zero = Value(stored.type, f"arith.constant 0 : {stored.type}")
    return Value(_TRUTH, f"arith.cmpi ne, {{0}}, {{1}} : {stored.type}", (stored, zero))


def total(terms: Value, loops: Integers) -> Value:
    return Value(terms.type, operands=(terms,), summed=loops)


def in_f32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def constant(number: float, real: str) -> Value:
    # Bits are exact, and MLIR has no other spelling for infinity and NaN.
    try:
        bits = struct.pack(">f" if real == "f32" else ">d", number)
    except OverflowError:
        return constant(math.inf if number > 0 else -math.inf, real)
    return Value(real, f"arith.constant 0x{bits.hex().upper()} : {real}")


def scaled_sum(terms: Sequence[tuple[Value, float]], real: str) -> Value:
    """Adds values times weights. As in BLAS, one of weight zero is never read."""
    products = [value * weight for value, weight in terms if weight != 0]
    return functools.reduce(Value.__add__, products or [constant(0, real)])


def _as_reals(*operands: Operand) -> tuple[Value, ...]:
    types = [x.type for x in operands if isinstance(x, Value) and not x.is_truth]
    if not types:
        raise BadInput("an epilogue has no arithmetic on truth values alone")
    return tuple(
        x.converted(types[0]) if isinstance(x, Value) else constant(x, types[0])
        for x in operands
    )


def apply(op: str, *operands: Operand, approximate: bool = False) -> Value:
    """With `approximate`, f32 takes the GPU's own instruction, good to 2 ulp."""
    reals = _as_reals(*operands)
    type = reals[0].type
    if type == "f64" and op in _TRANSCENDENTAL:
        raise BadInput("Gemcut has no transcendental functions of f64")
    slots = ", ".join(f"{{{i}}}" for i in range(len(reals)))
    flags = " fastmath<afn>" if approximate and type == "f32" else ""
    return Value(type, f"{op} {slots}{flags} : {type}", reals)


def compare(left: Operand, predicate: str, right: Operand) -> Value:
    reals = _as_reals(left, right)
    form = f"arith.cmpf {predicate}, {{0}}, {{1}} : {reals[0].type}"
    return Value(_TRUTH, form, reals)


def select(condition: Value, then: Operand, otherwise: Operand) -> Value:
    reals = _as_reals(then, otherwise)
    form = f"arith.select {{0}}, {{1}}, {{2}} : {reals[0].type}"
    return Value(reals[0].type, form, (condition, *reals))


def in_order(roots: list[Value], known: Container[Value] = ()) -> list[Value]:
    """All values that `roots` need, each after its operands, but for the `known`'s."""
    done: dict[Value, None] = {}
    pending = roots[::-1]
    while pending:
        operands = () if pending[-1] in known else pending[-1].operands
        missing = [x for x in operands if x not in done]
        if missing:
            pending.extend(reversed(missing))
        else:
            done[pending.pop()] = None
    return list(done)
