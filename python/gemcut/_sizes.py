"""Sizes that are known only at a launch: a number times unknown factors."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Union

Size = Union[int, "Symbolic"]

_TYPICAL_FACTOR = 1024


@dataclass(frozen=True)
class Symbolic:
    """Each factor is at least one. Unequal sizes may still be equal at a launch."""

    coefficient: int
    factors: tuple[Hashable, ...]

    def __mul__(self, other: Size) -> Size:
        number, factors = parts_of(other)
        return product(self.coefficient * number, *self.factors, *factors)

    __rmul__ = __mul__


def product(coefficient: int, *factors: Hashable) -> Size:
    if not (coefficient and factors):
        return coefficient
    return Symbolic(coefficient, tuple(sorted(factors, key=str)))


def parts_of(size: Size) -> tuple[int, tuple[Hashable, ...]]:
    return (size, ()) if isinstance(size, int) else (size.coefficient, size.factors)


def quotient(dividend: Size, divisor: Size) -> Size | None:
    """None unless it is whole at every launch."""
    (above, factors), (below, removed) = parts_of(dividend), parts_of(divisor)
    if above % below or Counter(removed) - Counter(factors):
        return None
    return product(above // below, *(Counter(factors) - Counter(removed)).elements())


def estimate(size: Size) -> int:
    """Puts sizes in order. That is exact where one is a multiple of the other."""
    coefficient, factors = parts_of(size)
    return int(coefficient * _TYPICAL_FACTOR ** len(factors))


def spelled(size: Size) -> str:
    return str(size) if isinstance(size, int) else "?"
