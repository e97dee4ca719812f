"""The elementwise ops that an epilogue may hold, each as eager PyTorch computes it.

Every op rounds its result to its own type, as if it were stored. A comparison
further on, in this kernel or another, then sees the very number that eager's would.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .. import _activations as activations
from .._activations import fma
from .._errors import BadInput
from .._scalars import Operand, Value, apply, compare, in_f32, select
from .._types import BF16, F16
from ._copies import laid_out
from ._nodes import aten, base_of, element_of, example_of, readers_of
from ._promotion import Promotion
from ._single_results import inference_batch_norm, inference_batch_norm_gradient

# PyTorch's kernels have this constant in f32, also for tensors of f64.
_SIXTH = in_f32(1 / 6)


def _add(op: Promotion, x: Operand, y: Operand, alpha: float = 1) -> Value:
    x, y = op.rounded_on_cpu(x), op.rounded_on_cpu(y)
    if abs(alpha) == 1:
        return apply("arith.addf" if alpha == 1 else "arith.subf", x, y)
    return fma(y, op.rounded_on_cpu(alpha), x)


def _divide(op: Promotion, x: Value, y: Operand) -> Value:
    """On a GPU, PyTorch multiplies by the reciprocal of a number."""
    return x * (1 / y) if op.on_gpu and not isinstance(y, Value) and y else x / y


def _sixth_of(op: Promotion, x: Value) -> Value:
    return x * _SIXTH if op.on_gpu else x / 6


def _power(op: Promotion, x: Value, exponent: float) -> Value:
    if exponent not in (1, 2, 3):
        raise BadInput("an epilogue has only squares and cubes")
    if exponent < 3:
        return x * x if exponent == 2 else x
    return (op.rounded(x * x) if op.on_gpu or op.element == BF16 else x * x) * x


def _clamp(
    op: Promotion, x: Value, min: float | None = None, max: float | None = None
) -> Value:
    if any(bound is not None and math.isnan(bound) for bound in (min, max)):
        raise BadInput("a bound is NaN")
    low, high = (None if y is None else op.rounded(y) for y in (min, max))
    if op.on_gpu:
        # One instruction takes two elements of 16 bits.
        return activations.clamp(x.converted(op.element.mlir), low, high)
    # On the CPU, a zero at a bound keeps its sign.
    x = x if low is None else select(compare(x, "olt", low), low, x)
    return x if high is None else select(compare(x, "ogt", high), high, x)


def _threshold_backward(op: Promotion, gradient: Value, x: Value, bar: float) -> Value:
    return select(compare(x, "ole", op.rounded(bar) if op.on_gpu else bar), 0, gradient)


def _batch_norm(
    _: Promotion,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    epsilon: float,
) -> Value:
    # Folding these beforehand would take a kernel a call, or go stale in a graph.
    scale = activations.fast_rsqrt(variance + epsilon) * (weight or 1)
    return fma(x - mean, scale, bias or 0)


def _batch_norm_gradient(
    _: Promotion,
    gradient: Value,
    x: Value,
    weight: Value | None,
    mean: Value,
    variance: Value,
    *rest: Any,
) -> Value:
    return gradient * (activations.fast_rsqrt(variance + rest[-1]) * (weight or 1))


def _gelu(op: Promotion, x: Value, approximate: str = "none") -> Value:
    if approximate == "none":
        return activations.gelu_erf(x, op.element)
    return activations.gelu_tanh(x)


def _gelu_backward(
    op: Promotion, gradient: Value, x: Value, approximate: str = "none"
) -> Value:
    if approximate == "none":
        return gradient * activations.gelu_erf_slope(x, op.element)
    return gradient * activations.gelu_tanh_slope(x)


def _sigmoid_backward(op: Promotion, gradient: Value, y: Value) -> Value:
    if op.on_gpu or op.element == F16:
        return op.rounded(gradient * op.rounded(1 - y)) * y
    return gradient * (1 - y) * y


def _tanh_backward(op: Promotion, gradient: Value, y: Value) -> Value:
    if op.on_gpu and op.element in (F16, BF16):
        return gradient * op.rounded(1 - op.rounded(y * y))
    return gradient * fma(-y, y, 1)


def _hard_sigmoid_backward(_: Promotion, gradient: Value, x: Value) -> Value:
    return select(compare(abs(x), "olt", 3), gradient * _SIXTH, 0)


def _hard_swish_backward(_: Promotion, gradient: Value, x: Value) -> Value:
    inside = select(compare(x, "olt", 3), gradient * (x / 3 + 0.5), gradient)
    return select(compare(x, "ole", -3), 0, inside)


def _hard_tanh_backward(
    _: Promotion, gradient: Value, x: Value, low: float, high: float
) -> Value:
    inside = select(compare(x, "oge", high), 0, gradient)
    return select(compare(x, "ole", low), 0, inside)


def _comparison(predicate: str) -> Callable[[Promotion, Value, Operand], Value]:
    return lambda op, x, y: compare(op.rounded(x), predicate, op.rounded(y))


_COMPARISONS: dict[str, Callable[..., Value]] = {
    "eq.Tensor eq.Scalar": _comparison("oeq"),
    "ne.Tensor ne.Scalar": _comparison("une"),
    "lt.Tensor lt.Scalar": _comparison("olt"),
    "le.Tensor le.Scalar": _comparison("ole"),
    "gt.Tensor gt.Scalar": _comparison("ogt"),
    "ge.Tensor ge.Scalar": _comparison("oge"),
}

# After the promotion, the parameters have the names and defaults of PyTorch's schemas.
_BY_NAME: dict[str, Callable[..., Value]] = {
    "add.Tensor add.Scalar": _add,
    "sub.Tensor sub.Scalar": lambda op, x, y, alpha=1: _add(op, x, y, -alpha),
    "rsub.Tensor rsub.Scalar": lambda op, x, y, alpha=1: _add(op, y, x, -alpha),
    "mul.Tensor mul.Scalar": lambda _, x, y: x * y,
    "div.Tensor div.Scalar": _divide,
    "neg": lambda _, x: -x,
    "abs": lambda _, x: abs(x),
    "reciprocal": lambda _, x: 1 / x,
    "sqrt": lambda _, x: apply("math.sqrt", x),
    "rsqrt": lambda _, x: apply("math.rsqrt", x),
    "exp": lambda _, x: apply("math.exp", x),
    "tanh": lambda _, x: apply("math.tanh", x),
    "pow.Tensor_Scalar": _power,
    "maximum": lambda _, x, y: apply("arith.maximumf", x, y),
    "minimum": lambda _, x, y: apply("arith.minimumf", x, y),
    "clone _to_copy": lambda _, x, **options: x,
    "where.self": lambda _, mask, x, y: select(mask, x, y),
    "masked_fill.Scalar": lambda _, x, mask, value: select(mask, value, x),
    "clamp clamp_min": _clamp,
    "clamp_max": lambda op, x, max: _clamp(op, x, max=max),
    "relu": lambda op, x: _clamp(op, x, 0),
    "threshold_backward": _threshold_backward,
    "leaky_relu": lambda _, x, slope=0.01: select(compare(x, "ogt", 0), x, x * slope),
    "leaky_relu_backward": lambda _, g, x, slope, is_result: select(
        compare(x, "ogt", 0), g, g * slope
    ),
    "hardtanh": lambda op, x, low=-1, high=1: _clamp(op, x, low, high),
    "hardtanh_backward": _hard_tanh_backward,
    "hardsigmoid": lambda op, x: _sixth_of(op, activations.relu6(x + 3)),
    "hardsigmoid_backward": _hard_sigmoid_backward,
    "hardswish": lambda op, x: _sixth_of(op, x * activations.relu6(x + 3)),
    "hardswish_backward": _hard_swish_backward,
    "gelu": _gelu,
    "gelu_backward": _gelu_backward,
    "silu": lambda op, x: activations.swish(x, op.element),
    "silu_backward": lambda op, g, x: g * activations.swish_slope(x, op.element),
    "sigmoid": lambda op, x: activations.sigmoid(x, op.element),
    "sigmoid_backward": _sigmoid_backward,
    "tanh_backward": _tanh_backward,
    "native_dropout_backward": lambda _, g, mask, scale: g * mask * scale,
}


def _by_overload(
    table: dict[str, Callable[..., Value]],
) -> dict[object, Callable[..., Value]]:
    def overload(name: str) -> object:
        packet, _, overload = name.partition(".")
        return getattr(getattr(aten, packet), overload or "default")

    return {overload(n): f for names, f in table.items() for n in names.split()}


_COMPARING = _by_overload(_COMPARISONS)

# Their vectors run along dimension 1, where other ops' run along the last.
PER_CHANNEL: dict[object, Callable[..., Value]] = {
    inference_batch_norm: _batch_norm,
    inference_batch_norm_gradient: _batch_norm_gradient,
}

ELEMENTWISE: dict[object, Callable[..., Value]] = {
    **_by_overload(_BY_NAME),
    **_COMPARING,
    **PER_CHANNEL,
    laid_out: lambda _, x, order: x,
    torch.ops.prims.convert_element_type.default: lambda _, x, dtype: x,
}


def _keeps_its_digits(node: Node, operand: Node, op: Promotion) -> bool:
    """Whether PyTorch uses an operand of a wider type without rounding it first."""
    is_scale = node.target in (aten.mul.Tensor, aten.div.Tensor)
    return node.target in PER_CHANNEL or (
        is_scale and operand is node.args[1] and not op.on_gpu
    )


def _is_added_to_one(tanh: Node) -> bool:
    """As in a GELU that is spelled out. Its slope subtracts the square from one."""
    readers = list(readers_of(tanh))
    sums = [
        x
        for x in readers
        if x.target is aten.add.Tensor and x.args[1] == 1 and not x.kwargs
    ]
    slopes = [
        x
        for x in readers
        if x.target is aten.tanh_backward.default
        and base_of(x.all_input_nodes[0]) is not tanh
    ]
    return bool(sums) and len(sums + slopes) == len(readers)


def evaluate(node: Node, value_of: Callable[[Node], Value | None]) -> Value:
    """An element of `node`, in its own type. `value_of` gives those of its inputs."""
    result = example_of(node)
    dtype = result.dtype
    if node.target in _COMPARING:
        compared: Any = map_arg(node.args, example_of)
        dtype = torch.result_type(*compared)
    op = Promotion(element_of(dtype), result.device.type != "cpu")

    def promoted(operand: Node) -> Any:
        value = value_of(operand)
        if value is None or value.is_truth:
            return value
        if _keeps_its_digits(node, operand, op):
            return value.converted(op.working_type)
        return op.rounded(value)

    arguments: Any = map_arg((node.args, node.kwargs), promoted)
    if node.target is aten.tanh.default and _is_added_to_one(node):
        value = activations.tanh_beside_one(*arguments[0])
    else:
        value = ELEMENTWISE[node.target](op, *arguments[0], **arguments[1])
    if result.dtype != torch.bool:
        return op.rounded(value).converted(op.element.mlir)
    if not value.is_truth:
        raise BadInput("an epilogue gets truth values only from comparisons")
    return value
