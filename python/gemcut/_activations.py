"""Activation functions and their slopes, in few of a GPU's instructions."""

import math

from ._scalars import Operand, Value, apply, compare, select

_LOG2_E = math.log2(math.e)
_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    return apply("math.fma", a, b, c)


def _reciprocal(x: Value) -> Value:
    return apply("arith.divf", 1, x, approximate=True)


def rsqrt(x: Value) -> Value:
    return _reciprocal(apply("math.sqrt", x, approximate=True))


def clamp(x: Value, low: Operand | None = None, high: Operand | None = None) -> Value:
    x = x if low is None else apply("arith.maximumf", x, low)
    return x if high is None else apply("arith.minimumf", x, high)


def relu(x: Value) -> Value:
    return clamp(x, 0)


def relu6(x: Value) -> Value:
    return clamp(x, 0, 6)


def sigmoid(x: Value) -> Value:
    return _reciprocal(apply("math.exp2", x * -_LOG2_E, approximate=True) + 1)


def swish(x: Value) -> Value:
    return x * sigmoid(x)


def swish_slope(x: Value) -> Value:
    gate = sigmoid(x)
    return gate * fma(x, 1 - gate, 1)


def _tanh_gate(x: Value) -> Value:
    """(1 + tanh(u)) / 2 is the sigmoid of 2u."""
    return sigmoid(fma(x * x, 2 * _GELU_SCALE * _GELU_CUBIC, 2 * _GELU_SCALE) * x)


def gelu_tanh(x: Value) -> Value:
    return x * _tanh_gate(x)


def gelu_tanh_slope(x: Value) -> Value:
    gate = _tanh_gate(x)
    inner = fma(x * x, 6 * _GELU_SCALE * _GELU_CUBIC, 2 * _GELU_SCALE)
    return fma((1 - gate) * gate * inner, x, gate)


def _normal_distribution(x: Value) -> tuple[Value, Value]:
    """The probability below `x`, and the density there.

    This is formula 26.2.17 of Abramowitz and Stegun. Its error of 7.5e-8 is that of
    rounding 1 + erf to f32, and it needs no choice among intervals.
    """
    exponent = fma(x * x, -_LOG2_E / 2, -math.log2(2 * math.pi) / 2)
    density = apply("math.exp2", exponent, approximate=True)
    t = _reciprocal(fma(abs(x), 0.2316419, 1))
    series = fma(t, 1.330274429, -1.821255978)
    for coefficient in (1.781477937, -0.356563782, 0.319381530):
        series = fma(series, t, coefficient)
    beyond = series * t * density
    return select(compare(x, "olt", 0), beyond, 1 - beyond), density


def gelu_erf(x: Value) -> Value:
    return x * _normal_distribution(x)[0]


def gelu_erf_slope(x: Value) -> Value:
    below, density = _normal_distribution(x)
    return fma(x, density, below)
