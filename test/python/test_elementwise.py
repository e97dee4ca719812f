"""Every op that an epilogue may hold, against eager PyTorch."""

import math

import pytest
import torch
from torch.nn import functional

from gemcut.torch import record_reports
from gemcut.torch._elementwise import ELEMENTWISE
from helpers import compile_afresh

aten = torch.ops.aten
MEAN, VARIANCE, WEIGHT = torch.rand(3, 16, generator=torch.Generator().manual_seed(0))


def arithmetic(x, y, mask):
    return (
        *(torch.add(x, y, alpha=2), torch.sub(y, x, alpha=3), 1 - x, x * y, x / y),
        *(x / 8, x / 3, -x, x.abs(), x.reciprocal(), x.sqrt(), x.rsqrt(), x.exp()),
        *(x.tanh(), x**2, x**3, x.maximum(y), x.minimum(y), x.t().contiguous()),
    )


def choices(x, y, mask):
    return (
        *(x == y, x != 1, x < y, x <= 0, x > 3, x >= y, (x > 0).float(), x * mask),
        *(torch.where(x > 1, x, y), x.masked_fill(mask, -math.inf)),
        *(
            x.clamp(-1, 2),
            x.clamp_min(1),
            x.clamp_max(1),
            x.half(),
            x.bfloat16().float(),
        ),
        torch.ops.prims.convert_element_type(x, torch.float16),
    )


def activations(x, y, mask):
    return (
        *(x.relu(), functional.relu6(x), functional.leaky_relu(x, 0.2), x.sigmoid()),
        *(functional.hardsigmoid(x), functional.hardswish(x), functional.silu(x)),
        *(functional.gelu(x), functional.gelu(x, approximate="tanh")),
        functional.batch_norm(x, MEAN, VARIANCE, WEIGHT, MEAN),
        functional.batch_norm(x, MEAN, VARIANCE),
    )


def gradients(g, x, mask):
    statistics = (MEAN, VARIANCE, None, None, False, 1e-3, [True, False, False])
    return (
        *(aten.threshold_backward(g, x, 0), aten.hardtanh_backward(g, x, 0, 6)),
        *(aten.leaky_relu_backward(g, x, 0.2, False), aten.silu_backward(g, x)),
        *(aten.hardsigmoid_backward(g, x), aten.hardswish_backward(g, x)),
        *(aten.gelu_backward(g, x), aten.gelu_backward(g, x, approximate="tanh")),
        *(aten.sigmoid_backward(g, x), aten.tanh_backward(g, x)),
        aten.native_dropout_backward(g, mask, 1.25),
        aten.native_batch_norm_backward(g, x, WEIGHT, *statistics)[0],
    )


def test_each_op_matches_eager_also_at_its_corners():
    torch.manual_seed(0)
    x, y, mask = (
        torch.randn(32, 16) * 3,
        torch.randn(32, 16) * 3,
        torch.rand(32, 16) > 0.5,
    )
    x[0, :6] = y[1, :6] = torch.tensor([0, 1, -3, 3, 6, 30])
    x[2], y[3, 0] = y[2], 0
    x[4] = math.nan

    seen = set()
    for group in (arithmetic, choices, activations, gradients):

        def function(x, y, mask, identity, group=group):
            return group(x @ identity, y, mask)

        with record_reports() as reports:
            found = compile_afresh(function)(x, y, mask, torch.eye(16))
        assert len(reports[0].taken) == 1 and not reports[0].left, reports[0]
        seen.update(reports[0].taken[0].tail)
        for number, pair in enumerate(zip(found, group(x, y, mask), strict=True)):
            message = f"{group.__name__} {number}: {{}}".format
            torch.testing.assert_close(*pair, equal_nan=True, msg=message)

    names = {getattr(op, "overloadpacket", op).__name__ for op in ELEMENTWISE}
    # Only the choice of layouts makes this one.
    assert seen == names - {"laid_out"}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_each_op_rounds_as_in_eager(dtype):
    big = 2 / torch.finfo(dtype).eps
    a, b = torch.tensor([[big, 1]], dtype=dtype), torch.ones(2, 1, dtype=dtype)
    assert (a @ b - big).item() == 0
    assert compile_afresh(lambda a, b: a @ b - big)(a, b).item() == 0
