"""Activation functions and their slopes, in few of a GPU's instructions.

Those with a `result` take the shortest formula that is accurate in that type.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ._scalars import Operand, Value, apply, compare, in_f32, select
from ._types import BF16, Element

_LOG2_E = math.log2(math.e)
_LN_2 = math.log(2)
_LN_2_IN_F32 = in_f32(_LN_2)
_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    return apply("math.fma", a, b, c)


def _reciprocal(x: Value) -> Value:
    return apply("arith.divf", 1, x, approximate=True)


def _power_of_two(x: Value) -> Value:
    return apply("math.exp2", x, approximate=True)


def fast_rsqrt(x: Value) -> Value:
    return _reciprocal(apply("math.sqrt", x, approximate=True))


def clamp(x: Value, low: Operand | None = None, high: Operand | None = None) -> Value:
    """As PyTorch's does on a GPU, this keeps a NaN and puts -0 below 0."""
    x = x if low is None else apply("arith.maximumf", x, low)
    return x if high is None else apply("arith.minimumf", x, high)


def relu(x: Value) -> Value:
    return clamp(x, 0)


def relu6(x: Value) -> Value:
    return clamp(x, 0, 6)


def sigmoid(x: Value, result: Element) -> Value:
    exponent = x * -_LOG2_E
    power = _power_of_two(exponent)
    if result.bytes < 4 and result != BF16:
        return _reciprocal(power + 1)

    # These types hold the subnormals that the reciprocal would flush, so it takes
    # a quarter of the divisor.
    weight: Operand = 0.25
    if result != BF16:
        # f32 also shows the rounding of the exponent. The clamp acts only where the
        # power is zero or infinite, and keeps the correction finite there.
        excess = fma(exponent, _LN_2 - _LN_2_IN_F32, fma(exponent, _LN_2_IN_F32, x))
        raised = apply("arith.maxnumf", fma(excess, -0.25, 0.25), 0.125)
        weight = apply("arith.minnumf", raised, 0.5)
    return _reciprocal(fma(power, weight, 0.25)) * 0.25


def swish(x: Value, result: Element) -> Value:
    return x * sigmoid(x, result)


def swish_slope(x: Value, result: Element) -> Value:
    gate = sigmoid(x, result)
    return gate * fma(x, 1 - gate, 1)


def _tanh_gate(x: Value) -> Value:
    """(1 + tanh(u)) / 2 is the sigmoid of 2u."""
    scale = -2 * _GELU_SCALE * _LOG2_E
    return _reciprocal(_power_of_two(fma(x * x, scale * _GELU_CUBIC, scale) * x) + 1)


def tanh_beside_one(x: Value) -> Value:
    """Its error is small against 1, but not against a small result."""
    return fma(_reciprocal(_power_of_two(x * (-2 * _LOG2_E)) + 1), 2, -1)


def gelu_tanh(x: Value) -> Value:
    return x * _tanh_gate(x)


def gelu_tanh_slope(x: Value) -> Value:
    gate = _tanh_gate(x)
    inner = fma(x * x, 6 * _GELU_SCALE * _GELU_CUBIC, 2 * _GELU_SCALE)
    return fma((1 - gate) * gate * inner, x, gate)


def _fit_mills_ratio(scale: float, terms: int) -> tuple[float, list[float]]:
    """Interpolates up to x = 13, beyond which the density is no normal f32."""

    def ratio_over_t(t: float) -> float:
        z = (1 / t - 1) / scale / math.sqrt(2)
        return math.erfc(z) * math.exp(z * z) * math.sqrt(math.pi / 2) / t

    domain = (1 / (1 + 13 * scale), 1)
    series = Chebyshev.interpolate(np.vectorize(ratio_over_t), terms - 1, domain)
    return scale, list(map(float, series.convert(kind=Polynomial).coef))


# The normal distribution's probability beyond x, over its density there, is t p(t)
# for t = 1 / (1 + scale x). Each of these has the scale and the coefficients of p.
_MILLS_RATIO = _fit_mills_ratio(0.25, 9)
# Formula 26.2.17 of Abramowitz and Stegun. Its error of 7.5e-8 in the probability is
# that of rounding 1 + erf to f32, as PyTorch does.
_SHORT_MILLS_RATIO = (
    0.2316419,
    [0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429],
)


def _normal_distribution(x: Value, result: Element) -> tuple[Value, Value]:
    """The probability below `x`, and the density there."""
    density = _power_of_two(fma(x * x, -_LOG2_E / 2, -math.log2(2 * math.pi) / 2))
    scale, coefficients = _MILLS_RATIO if result.bytes >= 4 else _SHORT_MILLS_RATIO
    t = _reciprocal(fma(abs(x), scale, 1))
    series = fma(t, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        series = fma(series, t, coefficient)
    beyond = series * t * density
    return select(compare(x, "olt", 0), beyond, 1 - beyond), density


def gelu_erf(x: Value, result: Element) -> Value:
    return x * _normal_distribution(x, result)[0]


def gelu_erf_slope(x: Value, result: Element) -> Value:
    below, density = _normal_distribution(x, result)
    return fma(x, density, below)
