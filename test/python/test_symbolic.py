"""A graph with symbolic sizes is compiled once, into plans with dynamic sizes."""

import threading

import pytest
import torch
from torch import nn
from torch.nn import functional

from gemcut.torch import _plans, record_reports
from helpers import compile_afresh, epilogues


@pytest.fixture
def compilations(monkeypatch):
    texts = []

    def counting(mlir, target, real=_plans.compile_own, **options):
        texts.append(mlir)
        return real(mlir, target, **options)

    monkeypatch.setattr(_plans, "compile_own", counting)
    torch.manual_seed(0)
    return texts


def symbolic(*shape, dimensions=(0,), requires_grad=False):
    tensor = torch.randn(shape, requires_grad=requires_grad)
    for dimension in dimensions:
        torch._dynamo.mark_dynamic(tensor, dimension)
    return tensor


def test_one_plan_serves_each_product_forward_and_backward(compilations):
    def function(x, y, w):
        return (x @ w + y).relu().view(x.shape[0] * 2, -1)

    compiled, w = compile_afresh(function), torch.randn(6, 8, requires_grad=True)
    with record_reports() as reports:
        for rows in (5, 3, 11, 5):
            x, y = (symbolic(rows, n, requires_grad=True) for n in (6, 8))
            results = [f(x, y, w) for f in (compiled, function)]
            torch.testing.assert_close(*results)
            torch.testing.assert_close(
                *(torch.autograd.grad(z.square().sum(), (x, y, w)) for z in results)
            )
    assert [report.graph for report in reports] == ["forward", "backward"]
    assert epilogues(reports[0]) == [["add", "relu"]]
    assert reports[0].taken[0].product == "gemm m=? n=8 k=6"
    assert len(compilations) == 3


def test_a_much_larger_size_gets_a_schedule_of_its_own(compilations):
    compiled, w = compile_afresh(torch.mm), torch.randn(8, 8)
    for rows in (4, 300, 5, 310):
        x = symbolic(rows, 8)
        torch.testing.assert_close(compiled(x, w), x @ w)
    assert ["4, 8" in x for x in compilations] == [True, False]
    assert "array<i64: 300, 8>" in compilations[1]


W = torch.randn(8, 8)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[..., 8:16] @ W,
        lambda x: x[..., 16:] @ W + x[..., :8],
        lambda x: x[:, -1, :8] @ W,
        lambda x: x[:, 1:, 4:12].transpose(1, 2) @ x[:, 1:, :3],
        lambda x: x[0, :, ::3] @ W,
        lambda x: (x @ x.transpose(1, 2) * x[:, :, :1]).transpose(0, 2).contiguous(),
        lambda x: (x[0, :, :8] @ W).t().contiguous(),
    ],
)
def test_slices_and_transposes_are_views(function, compilations):
    compiled = compile_afresh(function)
    with record_reports() as reports:
        for batch, rows in ((3, 5), (2, 7), (4, 4)):
            x = symbolic(batch, rows, 24, dimensions=(0, 1))
            torch.testing.assert_close(compiled(x), function(x), check_stride=True)
    (report,) = reports
    assert report.taken and not any(left.is_product for left in report.left), report


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_images_of_any_size(layout, compilations):
    model = nn.Sequential(
        *(nn.Conv2d(4, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 8, 3, padding=1)),
        nn.ConvTranspose2d(8, 4, 3, 2, 1, output_padding=1),
    ).to(memory_format=layout)
    compiled = compile_afresh(model)
    with record_reports() as reports:
        for shape in ((2, 4, 9, 7), (3, 4, 8, 10)):
            x = torch.randn(shape).contiguous(memory_format=layout).requires_grad_()
            for dimension in (0, 2, 3):
                torch._dynamo.mark_dynamic(x, dimension)
            results, leaves = [compiled(x), model(x)], [x, *model.parameters()]
            torch.testing.assert_close(*results, check_stride=True)
            torch.testing.assert_close(
                *(torch.autograd.grad(y.square().mean(), leaves) for y in results)
            )
    forward, backward = reports
    assert (len(forward.taken), len(backward.taken)) == (3, 5)
    (left,) = (x for x in backward.left if x.is_product)
    assert "a stride leaves open" in left.reason


def test_a_growing_cache_compiles_nothing_more(compilations):
    def step(x, keys, values):
        q, k, v = x.view(1, 1, 3, 2, 32).permute(2, 0, 3, 1, 4)
        keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        return functional.scaled_dot_product_attention(q, keys, values), keys, values

    compiled, cache = compile_afresh(step), torch.randn(2, 1, 2, 3, 32).half().unbind()
    with record_reports() as reports:
        for token in range(40):
            x = torch.randn(192).half()
            found = compiled(x, *(each.clone() for each in cache))
            o, *cache = step(x, *cache)
            torch.testing.assert_close(found[0], o, rtol=0, atol=4e-3)
            assert len(compilations) == min(token + 1, 2)
    assert reports[1].taken[0].product == "attention fwd batch=1 heads=2 seq=1x? dim=32"


def test_attention_takes_split_heads_as_they_lie(compilations):
    def function(qkv):
        batch, length, _ = qkv.shape
        q, k, v = qkv.view(batch, length, 3, 2, 32).permute(2, 0, 3, 1, 4)
        o = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return o.transpose(1, 2).reshape(batch, length, 64)

    compiled = compile_afresh(function)
    with record_reports() as reports:
        for shape in ((2, 9, 192), (3, 17, 192)):
            qkv = torch.randn(shape).half().requires_grad_()
            for dimension in (0, 1):
                torch._dynamo.mark_dynamic(qkv, dimension)
            results = [compiled(qkv), function(qkv.float()).half()]
            torch.testing.assert_close(*results, rtol=0, atol=4e-3)
            gradients = (torch.autograd.grad(y.square().sum(), qkv) for y in results)
            torch.testing.assert_close(*gradients, rtol=0, atol=5e-2)
    (forward,), (backward,) = (report.taken for report in reports)
    assert not any("copy_f16" in kernel.name for kernel in forward.plan.kernels)
    assert backward.product == "attention bwd batch=? heads=2 seq=?x? dim=32"


def test_threads_may_meet_new_sizes_at_once(compilations):
    model = nn.Sequential(nn.Linear(8, 9), nn.ReLU()).requires_grad_(False)
    compiled, errors = compile_afresh(model), []
    for rows in (3, 4):
        compiled(torch.ones(rows, 8))
    gate = threading.Barrier(4)

    def serve(number):
        for rows in range(5 + number, 45, 4):
            x = torch.randn(rows, 8)
            gate.wait()
            errors.append(float((compiled(x) - model(x)).abs().max()))

    threads = [threading.Thread(target=serve, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(errors) == 40 and max(errors) < 1e-5
    assert len(compilations) == 3
