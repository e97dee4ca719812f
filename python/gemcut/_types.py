"""Element types, and how tensors lie in memory. Strides count elements."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ._errors import BadInput
from ._sizes import Size, estimate, quotient, spelled

Sizes = tuple[Size, ...]
Integers = tuple[int, ...]

# What kernels need of an address for their widest accesses, in bytes.
FULL_ALIGNMENT = 16


@dataclass(frozen=True)
class Element:
    name: str  # As problems and plans spell it.
    mlir: str
    bytes: int
    dlpack_code: int
    framework_name: str  # In NumPy and PyTorch.

    @property
    def names(self) -> tuple[str, ...]:
        """Such as "f16", "fp16" and "float16"."""
        short = re.sub(r"^f(?=\d+$)", "fp", self.name)
        return self.name, short, self.framework_name

    @property
    def is_float(self) -> bool:
        return not self.mlir.startswith("i")


F16 = Element("f16", "f16", 2, 2, "float16")
BF16 = Element("bf16", "bf16", 2, 4, "bfloat16")
F32 = Element("f32", "f32", 4, 2, "float32")
F64 = Element("f64", "f64", 8, 2, "float64")
I32 = Element("i32", "i32", 4, 0, "int32")
U8 = Element("u8", "i8", 1, 1, "uint8")
BOOL = Element("bool", "i8", 1, 6, "bool")
ELEMENTS = (
    *(F16, BF16, F32, F64, I32, U8, BOOL),
    Element("i8", "i8", 1, 0, "int8"),
    Element("e4m3", "f8E4M3FN", 1, 10, "float8_e4m3fn"),
    Element("e4m3fnuz", "f8E4M3FNUZ", 1, 11, "float8_e4m3fnuz"),
    Element("e5m2", "f8E5M2", 1, 12, "float8_e5m2"),
    Element("e5m2fnuz", "f8E5M2FNUZ", 1, 13, "float8_e5m2fnuz"),
    Element("e8m0", "f8E8M0FNU", 1, 14, "float8_e8m0fnu"),
)
# A function's buffers have more types than a product and its epilogue take.
BUFFER_ELEMENTS = (
    *ELEMENTS,
    *(Element(f"i{n}", f"i{n}", n // 8, 0, f"int{n}") for n in (16, 64)),
    *(Element(f"u{n}", f"i{n}", n // 8, 1, f"uint{n}") for n in (16, 32, 64)),
)


def packed_strides(shape: Sizes, order: Iterable[int] | None = None) -> Sizes:
    """`order` lists the dimensions, outermost first."""
    strides: list[Size] = [0] * len(shape)
    step: Size = 1
    for dimension in reversed(list(range(len(shape)) if order is None else order)):
        strides[dimension] = step
        step *= shape[dimension] or 1
    return tuple(strides)


def channels_last(rank: int) -> Integers:
    """The order of an [n, c, ...] tensor whose channels are innermost."""
    return (0, *range(2, rank), 1)


def reshaped_strides(shape: Sizes, strides: Sizes, new_shape: Sizes) -> Sizes | None:
    """The strides of a reshape, if it needs no copy. The tensor is not empty."""
    runs: list[tuple[Size, Size]] = []
    for size, stride in zip(shape, strides, strict=True):
        if size != 1 and runs and runs[-1][1] == size * stride:
            runs[-1] = (runs[-1][0] * size, stride)
        elif size != 1:
            runs.append((size, stride))

    new_strides: list[Size] = []
    left: Size = 1
    step: Size = 1
    for size in reversed(new_shape):
        if left == 1 and size != 1 and runs:
            left, step = runs.pop()
        if (rest := quotient(left, size)) is None:
            return None
        new_strides.append(step)
        left, step = rest, step * size
    return tuple(reversed(new_strides))


def integers(sizes: Sizes) -> Integers:
    numbers = tuple(size for size in sizes if isinstance(size, int))
    if len(numbers) < len(sizes):
        raise BadInput("a size is symbolic that has to be static")
    return numbers


def alignment_of(byte_offsets: Iterable[int]) -> int:
    return math.gcd(FULL_ALIGNMENT, *byte_offsets)


@dataclass(frozen=True)
class TensorType:
    shape: Sizes
    strides: Sizes
    element: Element

    @property
    def is_static(self) -> bool:
        return all(isinstance(size, int) for size in self.shape + self.strides)

    @property
    def bytes(self) -> int:
        """From the first element to the end of the last."""
        if 0 in self.shape:
            return 0
        steps = zip(integers(self.shape), integers(self.strides), strict=True)
        return (1 + sum((n - 1) * stride for n, stride in steps)) * self.element.bytes

    @property
    def order(self) -> Integers:
        """The dimensions, by falling stride."""
        dimensions = range(len(self.shape))
        return tuple(sorted(dimensions, key=lambda i: -estimate(self.strides[i])))

    @property
    def order_if_dense(self) -> Integers:
        """An order in which the tensor is packed."""
        for order in tuple(range(len(self.shape))), self.order:
            if self.tidied(order).strides == packed_strides(self.shape, order):
                return order
        raise BadInput("a result with symbolic sizes has gaps")

    def tidied(self, order: Iterable[int] | None = None) -> "TensorType":
        """Gives strides that nothing steps along the values that suit `order`.

        Frameworks leave any number there, which would hide a packed layout.
        """
        order = list(range(len(self.shape)) if order is None else order)
        if 0 in self.shape:
            return replace(self, strides=packed_strides(self.shape, order))
        strides = list(self.strides)
        step: Size = 1
        for dimension in reversed(order):
            if self.shape[dimension] == 1:
                strides[dimension] = step
            step = max(step, self.shape[dimension] * strides[dimension], key=estimate)
        return replace(self, strides=tuple(strides))

    def packed(self) -> "TensorType":
        return replace(self, strides=packed_strides(self.shape))

    def permuted(self, order: Sequence[int]) -> "TensorType":
        shape = tuple(self.shape[i] for i in order)
        return TensorType(shape, tuple(self.strides[i] for i in order), self.element)

    def broadcast(self, shape: Sizes) -> "TensorType | None":
        """By NumPy's rules."""
        added = len(shape) - len(self.shape)
        if added < 0 or any(
            mine not in (1, theirs)
            for mine, theirs in zip(self.shape, shape[added:], strict=True)
        ):
            return None
        steps = zip(self.shape, self.strides, strict=True)
        strides = (0,) * added + tuple(0 if n == 1 else stride for n, stride in steps)
        return TensorType(shape, strides, self.element)

    def reshaped(self, shape: Sizes) -> "TensorType | None":
        if 0 in shape:
            return TensorType(shape, packed_strides(shape), self.element)
        strides = reshaped_strides(self.shape, self.strides, shape)
        return None if strides is None else TensorType(shape, strides, self.element)

    def __str__(self) -> str:
        text = "".join(f"{spelled(size)}x" for size in self.shape) + self.element.mlir
        if self.strides != packed_strides(self.shape):
            text += f", #gemcut.strides<{', '.join(map(str, self.strides))}>"
        return f"tensor<{text}>"


def per_channel(vector: TensorType, rank: int) -> TensorType:
    """Lets `vector` broadcast along dimension 1."""
    added = rank - 2
    return TensorType(
        vector.shape + (1,) * added, vector.strides + (0,) * added, vector.element
    )


def require_operand_element(type: TensorType, name: str) -> None:
    if type.element not in ELEMENTS:
        dtype = type.element.framework_name
        raise BadInput(
            f"{name} has elements of {dtype}, which no GEMM or convolution takes"
        )
