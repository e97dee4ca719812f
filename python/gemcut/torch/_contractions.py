"""Recognises PyTorch's GEMMs and convolutions, each with the bias that it adds."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import torch
from torch.fx import Graph, Node

from .._errors import BadInput
from .._function import BlockScales, Contraction, Conv, Gemm, accumulator_of
from .._scalars import Argument, Value, read, scaled_sum
from .._sizes import Symbolic
from .._types import I32, Integers, TensorType, integers, per_channel
from ._grouped import batched_mm, ragged_mm
from ._nodes import aten, example_of, type_of
from ._single_results import convolution_input_gradient, convolution_weight_gradient
from ._symbols import size_of

_IS_BACKWARD, _TF32 = "gemcut_is_backward", "gemcut_tf32"
# The side of the blocks that `_scaled_mm` scales.
_BLOCK = 128


def tf32_switches() -> tuple[bool, bool]:
    """Whether PyTorch lets cuBLAS, and cuDNN's convolutions, use TF32."""
    backends: Any = torch.backends
    return (
        backends.cuda.matmul.fp32_precision == "tf32",
        backends.cudnn.conv.fp32_precision == "tf32",
    )


def _uses_tf32(result: Node, op: str) -> bool:
    example = example_of(result)
    if example.dtype != torch.float32 or not example.is_cuda or torch.version.hip:
        return False
    return bool(result.meta.get(_TF32, (False, False))[op == "conv"])


def mark_tf32(graph: Graph, switches: tuple[bool, bool]) -> None:
    for node in graph.nodes:
        node.meta[_TF32] = switches


def mark_backward(graph: Graph, spares_recomputed: bool) -> None:
    """Says that the contractions of `graph` compute gradients.

    With `spares_recomputed`, those that a checkpoint repeats are left to give what
    the forward pass gave.
    """
    for node in graph.nodes:
        node.meta[_IS_BACKWARD] = not (
            spares_recomputed and node.meta.get("partitioner_tag") == "is_forward"
        )


def _argument(node: Node, result: Node) -> Argument:
    type = type_of(node, example_of(result).device)
    if not type.element.is_float:
        raise BadInput(f"the backend does not multiply {type.element.name}")
    return Argument(node, type)


def _read(argument: Argument, contraction: Contraction) -> Value:
    type = argument.type.broadcast(contraction.accumulators.shape)
    assert type is not None, "PyTorch has checked the shapes"
    return read(replace(argument, type=type), contraction.accumulators.element.mlir)


def _multiply(node: Node, a: Node, b: Node) -> tuple[Gemm, Value]:
    second = _argument(b, node)
    if len(second.type.shape) == 1:
        second = replace(second, type=per_channel(second.type, 3))
    tf32, is_backward = _uses_tf32(node, "matmul"), node.meta.get(_IS_BACKWARD, False)
    contraction = Gemm(_argument(a, node), second, tf32, is_backward)
    return contraction, accumulator_of(contraction)


def _multiply_and_add(
    node: Node, addend: Node, a: Node, b: Node, beta: float = 1, alpha: float = 1
) -> tuple[Contraction, Value]:
    if isinstance(alpha, Node) or isinstance(beta, Node):
        raise BadInput("alpha or beta depends on the data")
    contraction, value = _multiply(node, a, b)
    terms = [(value, alpha)]
    if beta != 0:
        terms.append((_read(_argument(addend, node), contraction), beta))
    return contraction, scaled_sum(terms, value.type)


def _multiply_ragged(
    node: Node, a: Node, b: Node, sizes: Node
) -> tuple[Contraction, Value]:
    rows = Argument(sizes, TensorType((size_of(example_of(sizes).numel()),), (1,), I32))
    contraction = replace(_multiply(node, a, b)[0], ragged_rows=rows)
    return contraction, accumulator_of(contraction)


def _refuse_groups(node: Node, *arguments: Any, **named: Any) -> NoReturn:
    raise BadInput("it has a bias, or its groups share out k or the columns")


def _multiply_codes(node: Node, a: Node, b: Node) -> tuple[Gemm, Value]:
    device = example_of(node).device
    first, second = (Argument(x, type_of(x, device, has_codes=True)) for x in (a, b))
    contraction = Gemm(first, second)
    return contraction, accumulator_of(contraction)


def _block_scales(codes: TensorType, scales: Argument) -> BlockScales:
    """Both have k as their second dimension."""
    rows, k, pitch = integers((*codes.shape, codes.strides[0]))
    if codes.strides[1] == 1 and pitch >= k:
        for height in 1, _BLOCK:
            if scales.type.shape == (-(-rows // height), -(-k // _BLOCK)):
                return BlockScales(scales, (height, _BLOCK))
    raise BadInput("its scales are not for tensors, rows, or blocks of 128 along k")


def _multiply_and_scale(
    node: Node,
    a: Node,
    b: Node,
    scale_a: Node,
    scale_b: Node,
    bias: Node | None = None,
    scale_result: Node | None = None,
    out_dtype: object = None,
    use_fast_accum: bool = False,
) -> tuple[Contraction, Value]:
    if scale_result is not None:
        raise BadInput("it scales its result")
    contraction, value = _multiply_codes(node, a, b)
    left, right = _argument(scale_a, node), _argument(scale_b, node)
    m, n = contraction.accumulators.shape
    if left.type.broadcast((m, 1)) and right.type.broadcast((1, n)):
        value = value * _read(left, contraction) * _read(right, contraction)
    elif len(right.type.shape) == 2:
        turned = replace(right, type=right.type.permuted((1, 0)))
        scales = (
            _block_scales(contraction.first.type, left),
            _block_scales(contraction.second.type.permuted((1, 0)), turned),
        )
        contraction = replace(contraction, scales=scales)
    else:
        raise BadInput("its scales are not matrices")
    if bias is not None:
        value += _read(_argument(bias, node), contraction)
    return contraction, value


def _conv(
    node: Node,
    direction: str,
    operands: tuple[Node, Node],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Conv:
    """A transposed convolution is described by the one whose gradient it is."""
    first, second = (_argument(operand, node) for operand in operands)
    result = _argument(node, node).type
    if any(isinstance(x, Node) for x in (*stride, *padding, *dilation, groups)):
        raise BadInput("its stride, padding or groups are symbolic")

    def each(values: Sequence[int]) -> Integers:
        return tuple(values) * ((len(result.shape) - 2) // len(values))

    steps, before = each(stride), each(padding)
    after = before
    if direction == "bwd_data" and any(
        isinstance(x, Symbolic) for x in result.shape[2:]
    ):
        # The compiler gives a dynamic image the least size that suits the gradient.
        if transposed:
            after = tuple(map(operator.sub, before, each(output_padding)))
        elif max(steps) > 1:
            raise BadInput("its image has symbolic sizes, which a stride leaves open")
    elif transposed:
        # Whole strides of output padding would otherwise make room for another window.
        ends = zip(before, each(output_padding), steps, strict=True)
        after = tuple(pad - extra // step * step for pad, extra, step in ends)
    tf32 = _uses_tf32(node, "conv")
    return Conv(
        direction,
        first,
        second,
        result,
        steps,
        each(dilation),
        before,
        after,
        groups,
        tf32,
        node.target is convolution_input_gradient or node.meta.get(_IS_BACKWARD, False),
    )


def _is_transposed(geometry: Sequence[Any]) -> bool:
    return bool(geometry[3])


def _convolve(
    node: Node, x: Node, w: Node, bias: Node | None, *geometry: Any
) -> tuple[Contraction, Value]:
    direction = "bwd_data" if _is_transposed(geometry) else "fwd"
    contraction = _conv(node, direction, (x, w), *geometry)
    if bias is None:
        return contraction, accumulator_of(contraction)
    vector = per_channel(_argument(bias, node).type, len(contraction.result.shape))
    return contraction, accumulator_of(contraction) + _read(
        Argument(bias, vector), contraction
    )


def _input_gradient(
    node: Node, gradient: Node, x: Node, w: Node, _: object, *geometry: Any
) -> tuple[Contraction, Value]:
    direction = "fwd" if _is_transposed(geometry) else "bwd_data"
    contraction = _conv(node, direction, (gradient, w), *geometry)
    return contraction, accumulator_of(contraction)


def _weight_gradient(
    node: Node, gradient: Node, x: Node, w: Node, _: object, *geometry: Any
) -> tuple[Contraction, Value]:
    operands = (x, gradient) if _is_transposed(geometry) else (gradient, x)
    contraction = _conv(node, "bwd_weight", operands, *geometry)
    return contraction, accumulator_of(contraction)


# Each takes the node and its arguments, and gives the contraction and the node's value.
CONTRACTIONS: dict[object, Callable[..., tuple[Contraction, Value]]] = {
    aten.mm.default: _multiply,
    aten.mv.default: _multiply,
    aten.bmm.default: _multiply,
    aten.addmm.default: _multiply_and_add,
    aten.baddbmm.default: _multiply_and_add,
    aten._int_mm.default: _multiply_codes,
    aten._scaled_mm.default: _multiply_and_scale,
    aten._grouped_mm.default: _refuse_groups,
    batched_mm: _multiply,
    ragged_mm: _multiply_ragged,
    aten.convolution.default: _convolve,
    convolution_input_gradient: _input_gradient,
    convolution_weight_gradient: _weight_gradient,
}
