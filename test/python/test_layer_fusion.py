"""What the backend fuses across a layer: norms, statistics and projections."""

import math

import pytest
import torch
from torch import nn
from torch.nn import functional

from gemcut.torch import record_reports
from helpers import compile_afresh, epilogues, reasons, run_both_ways

INDUCTOR = {"options": {"rest": "inductor"}}
pytestmark = pytest.mark.usefixtures("interpreted_rest")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def rms_norm(x, weight):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weight


def layer_norm(x, weight):
    return functional.layer_norm(x, weight.shape, weight, weight * 2)


@pytest.mark.parametrize("norm", [rms_norm, layer_norm])
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_residual_and_its_norm_join_the_projection(norm, dynamic):
    weights = nn.ParameterList(leaves((24, 16), (24,), (8, 24))).requires_grad_(False)

    def layer(x, residual):
        first, scale, second = (w.to(x.dtype) for w in weights)
        stream = residual + x @ first.T
        return stream, norm(stream, scale) @ second.T

    inputs = torch.randn(3, 5, 16), torch.randn(3, 5, 24) + 100
    torch._dynamo.mark_static(inputs[1], 2)
    (report,) = run_both_ways(layer, *inputs, dynamic=dynamic, **INDUCTOR)
    assert "rsqrt" in epilogues(report)[0]
    assert not {"mean", "var_mean", "rsqrt"} & set(reasons(report))


@pytest.mark.parametrize("norm", [rms_norm, layer_norm])
def test_a_norm_in_an_epilogue_trains(norm):
    def layer(x, first, scale, second):
        return norm(x + x @ first, scale) @ second

    inputs = leaves((2, 6, 16), (16, 16), (16,), (16, 8))
    forward, _ = run_both_ways(layer, *inputs, **INDUCTOR)
    assert "rsqrt" in epilogues(forward)[0]


def test_a_sum_of_rows_is_not_taken_for_one_of_columns():
    def crossed(a, b):
        product = a @ b
        rows, columns = product.sum(1), product.sum(0)
        return product - rows, product * columns, product.T / rows

    run_both_ways(crossed, torch.randn(12, 5), torch.randn(5, 12))


@pytest.mark.parametrize(
    ("reduce", "reason"),
    [
        (lambda y: y.view(6, 2, 4).mean(-1), "no one stride"),
        (lambda y: y.view(2, 3, 8).sum(1), "no one stride"),
        (lambda y: y.sum((0, 1)), "neither whole rows nor whole columns"),
        (lambda y: y.sum(0, dtype=torch.float64), "wider"),
    ],
)
def test_other_reductions_are_left(reduce, reason):
    inputs = torch.randn(6, 5), torch.randn(5, 8)
    (report,) = run_both_ways(lambda a, b: reduce(a @ b), *inputs)
    assert reason in report.left[0].reason


def test_a_bias_gradient_is_summed_where_the_gradient_is_made():
    def mlp(x, first, bias, second):
        return functional.gelu(functional.linear(x, first, bias)) @ second

    inputs = leaves((2, 9, 8), (24, 8), (24,), (24, 8))
    _, backward = run_both_ways(mlp, *inputs, **INDUCTOR)
    assert ["gelu_backward", "sum"] in epilogues(backward)
    assert not backward.left


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_batch_norm_statistics_are_summed_behind_a_16_bit_convolution(dtype):
    def statistics(x, w, bias):
        y = functional.conv2d(x, w, bias, padding=1)
        return y, *torch.var_mean(y.float(), (0, 2, 3), correction=0)

    x, w = torch.randn(4, 8, 9, 9).to(dtype), torch.randn(4, 8, 3, 3).to(dtype) / 8
    bias = torch.tensor([0, 30, math.inf, math.nan], dtype=dtype)
    with record_reports() as reports:
        y, variance, mean = compile_afresh(statistics, **INDUCTOR)(x, w, bias)
    exact = torch.var_mean(y[:, :2].double(), (0, 2, 3), correction=0)
    # The second channel's mean is 30 deviations, which costs its variance ten bits.
    torch.testing.assert_close(variance[:2].double(), exact[0], rtol=2**-11, atol=0)
    torch.testing.assert_close(mean[:2], exact[1].float())
    assert variance[2:].isnan().all() and not mean[2:].isfinite().any()
    assert ("var_mean" in epilogues(reports[0])[0]) == (dtype != torch.float32)


def test_a_convolution_and_its_batch_norm_train_in_mixed_precision():
    model = nn.Sequential(
        *(nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 8, 1), nn.BatchNorm2d(8)),
    )
    x, seed = torch.randn(4, 8, 8, 8), torch.randn(4, 8, 6, 6)

    def gradient(forward, is_mixed):
        with torch.autocast("cpu", torch.float16, enabled=is_mixed):
            loss = (forward(x) * seed).sum()
        return torch.autograd.grad(loss, model[0].weight)[0]

    with record_reports() as reports:
        ours = gradient(compile_afresh(model, **INDUCTOR), True)
    exact = gradient(model, False)
    assert (ours - exact).norm() <= 2 * (gradient(model, True) - exact).norm()
    assert all("var_mean" in epilogue for epilogue in epilogues(reports[0]))
    assert any(epilogue.count("sum") == 2 for epilogue in epilogues(reports[1]))


def test_projections_of_one_input_are_one_plan():
    def project(x, *weights):
        q, k, v = (functional.linear(x, w) for w in weights)
        return v.relu(), (q * 2).cumsum(1), k.cumsum(1)

    inputs = [
        torch.randn(shape) for shape in [(2, 8, 32), (64, 32), (16, 32), (16, 32)]
    ]
    (report,) = run_both_ways(project, *inputs)
    assert len(report.taken) == 3
    assert len({taken.plan for taken in report.taken}) == 1


def test_a_gemm_gets_aligned_rows_from_an_elementwise_op():
    def logits(x, w):
        return x.log_softmax(-1).exp().flatten(0, 1) @ w

    inputs = torch.randn(2, 3, 131), torch.randn(131, 8)
    (report,) = run_both_ways(logits, *inputs, **INDUCTOR)
    assert report.taken[0].plan.buffers[0].strides[0] == 132


def test_a_gelu_that_is_spelled_out_is_as_close_as_eagers():
    def gelu(x):
        return 0.5 * x * (1 + torch.tanh(0.79788456 * (x + 0.044715 * x**3)))

    special = torch.tensor([0, 1e-30, -1e-30, 1e4, -1e4, math.inf, -math.inf, math.nan])
    x, one = (
        torch.cat([torch.linspace(-9, 9, 2040), special])[:, None],
        torch.ones(1, 1),
    )
    with record_reports() as reports:
        found = compile_afresh(lambda x: gelu(x @ one))(x)
    assert not reports[0].left
    exact = gelu(x.double())
    assert ((found - exact).abs() <= 2**-22 * x.abs())[x.isfinite()].all()
    torch.testing.assert_close(found[-3:], gelu(x[-3:]), equal_nan=True)


@pytest.mark.parametrize(
    ("options", "pools", "size", "is_taken"),
    [
        ({}, True, 1, True),
        (INDUCTOR, False, 1, True),
        # Inductor's own kernel for the pooling gets them for free.
        (INDUCTOR, True, 1, False),
        ({}, False, 3, False),
    ],
)
def test_a_convolution_normalises_its_image_as_it_loads(options, pools, size, is_taken):
    norm = nn.BatchNorm2d(16)
    for vector in *norm.parameters(), norm.running_mean, norm.running_var:
        nn.init.uniform_(vector, 0.5, 2)
    pooling = nn.AvgPool2d(2) if pools else nn.Identity()
    model = nn.Sequential(pooling, norm, nn.ReLU(), nn.Conv2d(16, 8, size, padding=1))
    x = torch.randn(2, 16, 6, 6).to(memory_format=torch.channels_last)
    with torch.no_grad(), record_reports() as reports:
        torch.testing.assert_close(compile_afresh(model.eval(), **options)(x), model(x))
    (taken,) = reports[0].taken
    assert taken.product.startswith("inference_batch_norm, relu, conv") == is_taken
    assert ("relu" in reasons(reports[0])) != is_taken
