"""How a convolution's filter moves over its images."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from ._errors import BadInput
from ._types import Integers

_RANKS = (
    "x and w must be [n, c, ...] and [k, c / groups, ...] with one to three "
    "dimensions of space"
)


def _per_dimension(value: int | Sequence[int], name: str, rank: int) -> Integers:
    values = list(value) if isinstance(value, Sequence) else [value] * rank
    if len(values) != rank or not all(hasattr(x, "__index__") for x in values):
        raise BadInput(
            f"{name} must be a whole number or {rank} of them, not {value!r}"
        )
    return tuple(operator.index(x) for x in values)


class Window(NamedTuple):
    stride: Integers
    dilation: Integers
    pad: Integers
    pad_end: Integers
    groups: int

    @staticmethod
    def read(
        rank: int,
        stride: int | Sequence[int],
        dilation: int | Sequence[int],
        pad: int | Sequence[int],
        pad_end: int | Sequence[int] | None,
        groups: int,
    ) -> "Window":
        """From the arguments of `conv`, for `rank` dimensions of space."""
        if not 1 <= rank <= 3:
            raise BadInput(f"{_RANKS}, but x has {rank + 2} dimensions")
        steps = _per_dimension(stride, "stride", rank)
        gaps = _per_dimension(dilation, "dilation", rank)
        before = _per_dimension(pad, "pad", rank)
        after = before if pad_end is None else _per_dimension(pad_end, "pad_end", rank)
        if not isinstance(groups, int) or min(*steps, *gaps, groups) < 1:
            raise BadInput("stride, dilation and groups must be whole numbers from 1")
        return Window(steps, gaps, before, after, groups)

    def shape_of_result(self, x: Sequence[int], w: Sequence[int]) -> Integers:
        if len(w) != len(x):
            raise BadInput(f"{_RANKS}, not {tuple(x)} and {tuple(w)}")
        space = tuple(
            (size + before + after - (taps - 1) * gap - 1) // step + 1
            for size, taps, step, gap, before, after in zip(
                x[2:], w[2:], *self[:4], strict=True
            )
        )
        if any(size < 1 for size in space):
            raise BadInput(
                f"the filter {tuple(w[2:])} does not fit into the padded image "
                f"{tuple(x[2:])}"
            )
        return (x[0], w[0], *space)
