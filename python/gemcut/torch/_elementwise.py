"""The elementwise ops that a tail may hold, each as a function of its elements."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .. import _activations as activations
from .._activations import clamp, fma
from .._errors import BadInput
from .._scalars import Operand, Value, apply, compare, select
from .._types import BF16, F16, F32
from ._nodes import aten
from ._single_results import inference_batch_norm, inference_batch_norm_gradient

_NARROWER = {torch.float16: F16, torch.bfloat16: BF16, torch.float32: F32}


def _cast(x: Value, dtype: torch.dtype | None = None, **_: object) -> Value:
    return x.rounded(_NARROWER[dtype]) if dtype in _NARROWER and not x.is_truth else x


def _power(x: Value, exponent: float) -> Value:
    if exponent not in (1, 2, 3):
        raise BadInput("a tail has only squares and cubes")
    return functools.reduce(Value.__mul__, [x] * int(exponent))


def _batch_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    epsilon: float,
) -> Value:
    # Folding these beforehand would take a kernel a call, or go stale in a graph.
    scale = activations.rsqrt(variance + epsilon) * (weight or 1)
    return fma(x - mean, scale, bias or 0)


def _batch_norm_gradient(
    gradient: Value,
    x: Value,
    weight: Value | None,
    mean: Value,
    variance: Value,
    *rest: Any,
) -> Value:
    return gradient * (activations.rsqrt(variance + rest[-1]) * (weight or 1))


def _gelu(x: Value, approximate: str = "none") -> Value:
    return (
        activations.gelu_erf(x) if approximate == "none" else activations.gelu_tanh(x)
    )


def _gelu_backward(gradient: Value, x: Value, approximate: str = "none") -> Value:
    if approximate == "none":
        return gradient * activations.gelu_erf_slope(x)
    return gradient * activations.gelu_tanh_slope(x)


def _hard_sigmoid(x: Value) -> Value:
    return activations.relu6(x + 3) * (1 / 6)


def _between(
    x: Value, low: float, high: float, inside: Value, above: Operand = 0
) -> Value:
    """Zero up to `low`, then `inside`, and `above` from `high`."""
    return select(
        compare(x, "ole", low), 0, select(compare(x, "oge", high), above, inside)
    )


def _comparison(predicate: str) -> Callable[[Value, Operand], Value]:
    return lambda x, y: compare(x, predicate, y)


# The parameters have the names and defaults of PyTorch's schemas.
_BY_NAME: dict[str, Callable[..., Value]] = {
    "add.Tensor add.Scalar": lambda x, y, alpha=1: x + y * alpha,
    "sub.Tensor sub.Scalar": lambda x, y, alpha=1: x - y * alpha,
    "rsub.Tensor rsub.Scalar": lambda x, y, alpha=1: y - x * alpha,
    "mul.Tensor mul.Scalar": lambda x, y: x * y,
    "div.Tensor div.Scalar": lambda x, y: x / y,
    "neg": lambda x: -x,
    "abs": abs,
    "reciprocal": lambda x: 1 / x,
    "sqrt": lambda x: apply("math.sqrt", x),
    "rsqrt": activations.rsqrt,
    "exp": lambda x: apply("math.exp", x),
    "tanh": lambda x: apply("math.tanh", x),
    "pow.Tensor_Scalar": _power,
    "maximum": lambda x, y: clamp(x, low=y),
    "minimum": lambda x, y: clamp(x, high=y),
    "clone": _cast,
    "_to_copy": _cast,
    "where.self": select,
    "masked_fill.Scalar": lambda x, mask, value: select(mask, value, x),
    "eq.Tensor eq.Scalar": _comparison("oeq"),
    "ne.Tensor ne.Scalar": _comparison("une"),
    "lt.Tensor lt.Scalar": _comparison("olt"),
    "le.Tensor le.Scalar": _comparison("ole"),
    "gt.Tensor gt.Scalar": _comparison("ogt"),
    "ge.Tensor ge.Scalar": _comparison("oge"),
    "clamp": lambda x, min=None, max=None: clamp(x, min, max),
    "clamp_min": lambda x, min: clamp(x, low=min),
    "clamp_max": lambda x, max: clamp(x, high=max),
    "relu": activations.relu,
    "threshold_backward": lambda g, x, bar: select(compare(x, "ole", bar), 0, g),
    "leaky_relu": lambda x, slope=0.01: select(compare(x, "ogt", 0), x, x * slope),
    "leaky_relu_backward": lambda g, x, slope, _: select(
        compare(x, "ogt", 0), g, g * slope
    ),
    "hardtanh": lambda x, low=-1, high=1: clamp(x, low, high),
    "hardtanh_backward": lambda g, x, low, high: _between(x, low, high, g),
    "hardsigmoid": _hard_sigmoid,
    "hardsigmoid_backward": lambda g, x: _between(x, -3, 3, g * (1 / 6)),
    "hardswish": lambda x: x * _hard_sigmoid(x),
    "hardswish_backward": lambda g, x: _between(x, -3, 3, g * fma(x, 1 / 3, 0.5), g),
    "gelu": _gelu,
    "gelu_backward": _gelu_backward,
    "silu": activations.swish,
    "silu_backward": lambda g, x: g * activations.swish_slope(x),
    "sigmoid": activations.sigmoid,
    "sigmoid_backward": lambda g, y: g * (1 - y) * y,
    "tanh_backward": lambda g, y: g * (1 - y * y),
    "native_dropout_backward": lambda g, mask, scale: g * mask * scale,
}


def _overload(name: str) -> object:
    packet, _, overload = name.partition(".")
    return getattr(getattr(aten, packet), overload or "default")


# Their vectors run along dimension 1, where other ops' run along the last.
PER_CHANNEL: dict[object, Callable[..., Value]] = {
    inference_batch_norm: _batch_norm,
    inference_batch_norm_gradient: _batch_norm_gradient,
}

ELEMENTWISE: dict[object, Callable[..., Value]] = {
    **{_overload(n): f for names, f in _BY_NAME.items() for n in names.split()},
    **PER_CHANNEL,
    torch.ops.prims.convert_element_type.default: _cast,
}
