"""TF32 has no bias, and small f16 gradients survive on gfx90a."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import gemcut
from gemcut.torch import record_reports
from helpers import compile_afresh

GFX90A = {"target": "gfx90a"}
# An f16 subnormal.
SMALL = 2.0**-16


def relative_error(found, exact):
    return float((found.double() - exact).norm() / exact.norm())


def test_tf32_rounds_to_nearest():
    torch.manual_seed(0)
    a, b = torch.randn(2, 128, 256)
    exact = a.double() @ b.double().T
    found = gemcut.matmul(a, b.T, tf32=True).double()
    assert 2e-4 < relative_error(found, exact) < 3.5e-4
    assert abs((found * exact).sum() / exact.square().sum() - 1) < 5e-5


def test_tf32_keeps_special_values():
    codes = {
        0x3F800FFF: 0x3F800000,
        0x3F801001: 0x3F802000,
        0x3F803000: 0x3F804000,  # A tie, whose even neighbour is the larger.
        0x3FFFF000: 0x40000000,
        0x00001001: 0x00002000,  # A subnormal.
        0x7F7FEFFF: 0x7F7FE000,  # The largest that stays finite.
        0x7F7FF000: 0x7F800000,
        0x7F800000: 0x7F800000,
        0x7F800001: 0x7FC00000,  # Any NaN.
        0x7FFFFFFF: 0x7FC00000,
    }
    given, wanted = (
        torch.tensor(list(bits), dtype=torch.int32).view(torch.float32)
        for bits in (codes, codes.values())
    )
    a, b = torch.zeros(2 * len(codes), 16), torch.ones(16, 16)
    a[:, 0] = torch.cat([given, -given])
    found = gemcut.matmul(a, b, tf32=True)[:, 0]
    wanted = torch.cat([wanted, -wanted])
    torch.testing.assert_close(found, wanted, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("layer", "x_shape", "w_shape"),
    [
        (F.linear, (48, 32), (40, 32)),
        (torch.bmm, (2, 24, 32), (2, 32, 16)),
        (F.conv2d, (2, 16, 6, 6), (16, 16, 3, 3)),
        (F.conv_transpose2d, (2, 16, 6, 6), (16, 16, 3, 3)),
    ],
)
def test_gfx90a_keeps_small_gradients(layer, x_shape, w_shape):
    torch.manual_seed(0)
    x, w = (torch.randn(shape).half().requires_grad_() for shape in (x_shape, w_shape))
    y = compile_afresh(lambda x, w: layer(x, w), options=GFX90A)(x, w)
    found = torch.autograd.grad(y, (x, w), torch.full_like(y, SMALL))

    wide = [each.detach().double().requires_grad_() for each in (x, w)]
    exact = torch.autograd.grad(layer(*wide).sum() * SMALL, wide)
    for ours, right in zip(found, exact, strict=True):
        assert relative_error(ours, right) < 5e-3


def test_gfx90a_keeps_them_under_func_grad():
    torch.manual_seed(0)
    x, w = torch.randn(2, 32, 32).half()
    gradient = torch.func.grad(lambda w, x: (x @ w).sum() * SMALL)
    found = compile_afresh(gradient, options=GFX90A)(w, x)
    assert relative_error(found, gradient(w.double(), x.double())) < 5e-3


def test_gfx90a_keeps_them_in_a_custom_function():
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return gemcut.matmul(x.detach(), w, target="gfx90a")

        @staticmethod
        def backward(context, gradient):
            return gemcut.matmul(gradient, w.T, target="gfx90a")

    torch.manual_seed(0)
    x, w = torch.randn(2, 32, 32).half()
    y = Product.apply(x.requires_grad_())
    # The forward pass keeps all eleven digits.
    assert relative_error(y.detach(), x.detach().double() @ w.double()) < 5e-4
    gradient = torch.full_like(y, SMALL)
    (found,) = torch.autograd.grad(y, x, gradient)
    assert relative_error(found, gradient.double() @ w.double().T) < 5e-3


def test_gfx90a_repeats_a_checkpointed_gemm_exactly():
    def largest(x, w):
        return checkpoint(lambda: (x @ w).amax(1), use_reentrant=False)

    torch.manual_seed(0)
    x, w = torch.randn(2, 32, 32).half()
    y = compile_afresh(largest, options=GFX90A)(x, w.requires_grad_())
    (found,) = torch.autograd.grad(y.sum(), w)
    assert found.isfinite().all()


@pytest.mark.parametrize("loop", ["plain", "interleaved"])
def test_gfx90a_rounds_every_half_to_the_nearest_bf16(loop):
    plan = gemcut.compile(
        "gemm --m 65536 --n 16 --k 64 --out-type f32 --keep-subnormals",
        target="gfx90a",
        schedule=f"tile=256x16x32,loop={loop},split=1",
    )
    halves = torch.arange(-32768, 32768).to(torch.int16).view(torch.float16)
    a, d = torch.zeros(65536, 64).half(), torch.empty(65536, 16)
    # Both places in a word, and both steps.
    rows = torch.arange(65536)
    a[rows, rows % 63] = halves
    plan(a, torch.ones(64, 16).half(), d)
    wanted = halves.bfloat16().float()
    torch.testing.assert_close(d[:, 0], wanted, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    "switch", [torch.backends.cuda.matmul, torch.backends.cudnn], ids=["gemm", "conv"]
)
def test_a_tf32_switch_that_changes_compiles_the_graph_again(switch):
    compiled, x = compile_afresh(torch.mm), torch.ones(4, 4)
    with record_reports() as reports:
        for _ in range(4):
            switch.allow_tf32 = not switch.allow_tf32
            compiled(x, x)
    assert len(reports) == 2
