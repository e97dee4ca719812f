"""Quantised GEMMs against PyTorch in f64, from buffers packed as the docs say."""

import math

import pytest
import torch

import gemcut
from gemcut.torch import record_reports
from helpers import compile_afresh, epilogues, reasons

TARGETS = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"]
M, N, K = 20, 136, 320
GEMM = f"gemm --m {M} --n {N} --k {K} --trans-b --out-type f32"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def blocks_for(rows, block):
    return math.ceil(rows / block[0]), math.ceil(K / block[1])


def spread(values, rows, block):
    wide = values.double().repeat_interleave(block[0], 0)
    return wide.repeat_interleave(block[1], 1)[:rows, :K]


def pack(codes):
    nibbles = (codes & 15).to(torch.uint8)
    return nibbles[:, 0::2] | nibbles[:, 1::2] << 4


def check(found, a, b):
    """Allows a few roundings of f32, in a sum of terms of any sign."""
    exact = a @ b.T
    finite = exact.isfinite()
    assert torch.equal(found.isfinite(), finite)
    bound = 2**-20 * (a.abs() @ b.abs().T)
    assert ((found - exact).abs() <= bound)[finite].all()


@pytest.mark.parametrize("target", TARGETS)
def test_signed_codes_with_scales_for_groups(target):
    a = torch.randn(M, K).bfloat16()
    a[3, 7], a[5, 200] = math.inf, math.nan
    codes = torch.randint(-8, 8, (N, K))
    scales = torch.randn(blocks_for(N, (1, 128)))
    d = torch.empty(M, N)
    line = f"{GEMM} --type bf16 --type-b i4 --scale-b 1x128"
    gemcut.compile(line, target=target)(a=a, b=pack(codes), scale_b=scales, d=d)
    check(d, a.double(), codes * spread(scales, N, (1, 128)))


@pytest.mark.parametrize("target", TARGETS)
def test_zero_points_round_the_weights_to_the_type_of_a(target):
    block = 16, 48
    a = torch.randn(M, K).half()
    codes = torch.randint(0, 16, (N, K))
    scales = torch.randn(blocks_for(N, block))
    zeros = torch.randint(0, 16, scales.shape, dtype=torch.uint8)
    d = torch.empty(M, N)
    line = f"{GEMM} --type f16 --type-b u4 --scale-b 16x48 --zero-b"
    plan = gemcut.compile(line, target=target)
    plan(a=a, b=pack(codes), scale_b=scales, zero_b=zeros, d=d)
    weights = (codes - spread(zeros, N, block)) * spread(scales, N, block)
    check(d, a.double(), weights.float().half().double())


@pytest.mark.parametrize("target", TARGETS)
def test_fp8_in_blocks(target):
    # A fiftieth of these are subnormal.
    a, b = ((torch.randn(rows, K) / 2).to(torch.float8_e4m3fn) for rows in (M, N))
    scale_a = torch.randn(blocks_for(M, (1, 128))).exp()
    scale_b = torch.randn(blocks_for(N, (128, 128))).exp()
    d = torch.empty(M, N)
    line = f"{GEMM} --type e4m3 --scale-a 1x128 --scale-b 128x128"
    gemcut.compile(line, target=target)(a=a, b=b, scale_a=scale_a, scale_b=scale_b, d=d)
    check(
        d,
        a.double() * spread(scale_a, M, (1, 128)),
        b.double() * spread(scale_b, N, (128, 128)),
    )


def test_compile_takes_int_mm_and_what_follows():
    a, b = (torch.randint(-128, 128, (x, K), dtype=torch.int8) for x in (M, N))
    scales = torch.rand(N)

    def layer(a, b, scales):
        sums = torch._int_mm(a, b.T)
        return sums, sums + 1, (sums * scales).relu().half()

    with record_reports() as reports:
        found = compile_afresh(layer)(a, b, scales / 1000)
    for ours, eager in zip(found, layer(a, b, scales / 1000), strict=True):
        assert torch.equal(ours, eager)
    assert len(reports[0].taken) == 1

    with record_reports() as reports:
        found = compile_afresh(lambda *x: layer(*x)[2])(a, b, scales / 1000)
    assert torch.equal(found, layer(a, b, scales / 1000)[2])
    assert epilogues(reports[0])[0][:2] == ["mul", "relu"]


@pytest.mark.parametrize(
    "blocks",
    [
        [(M, K), (N, K)],
        [(1, K), (1, K)],
        [(1, 128), (128, 128)],
        [(1, 128), (1, 128)],
        [(128, 128), (1, 128)],
    ],
)
def test_compile_takes_scaled_mm(blocks):
    a, b = (torch.randn(rows, K).to(torch.float8_e4m3fn) for rows in (M, N))
    scale_a, scale_b = (
        torch.rand(blocks_for(rows, block)[::-1]).T
        for rows, block in zip((M, N), blocks, strict=True)
    )

    def layer(a, b, scale_a, scale_b):
        return -torch._scaled_mm(a, b.T, scale_a, scale_b.T, out_dtype=torch.float32)

    with record_reports() as reports:
        found = compile_afresh(layer)(a, b, scale_a, scale_b)
    assert epilogues(reports[0]) == [["neg"]]
    check(
        -found,
        a.double() * spread(scale_a, M, blocks[0]),
        b.double() * spread(scale_b, N, blocks[1]),
    )


def test_scaled_mm_adds_its_bias_and_leaves_results_in_fp8():
    a, b = (torch.randn(rows, K).to(torch.float8_e4m3fn) for rows in (M, N))
    scale, bias = torch.tensor(0.25), torch.randn(N).bfloat16()

    def layer(a, b, dtype):
        return torch._scaled_mm(a, b.T, scale, scale, bias, out_dtype=dtype)

    with record_reports() as reports:
        found = compile_afresh(layer)(a, b, torch.bfloat16)
        compile_afresh(layer)(a, b, torch.float8_e4m3fn)
    exact = a.double() @ b.double().T / 16 + bias
    torch.testing.assert_close(found.double(), exact, rtol=2**-8, atol=1e-5)
    assert len(reports[0].taken) == 1
    assert "float8" in reasons(reports[1])["_scaled_mm"]


def codes(*shape, dtype=torch.int8):
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max + 1, shape, dtype=dtype)


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
def test_zero_points_leave_the_sums_exact(target, dtype):
    a, b = codes(M, K, dtype=dtype), codes(N, K, dtype=dtype)
    zero_a, zero_b = codes(1, dtype=dtype), codes(1, dtype=dtype)
    name = "i8" if dtype.is_signed else "u8"
    line = f"gemm --m {M} --n {N} --k {K} --trans-b --type {name} --zero-a --zero-b"
    plan, d = gemcut.compile(line, target=target), torch.empty(M, N, dtype=torch.int32)
    plan(a=a, b=b, zero_a=zero_a, zero_b=zero_b, d=d)
    assert "mma=none" not in plan.kernels[-1].schedule
    assert torch.equal(d.long(), (a.long() - zero_a) @ (b.long() - zero_b).T)


@pytest.mark.parametrize(("stride", "dilation", "groups"), [(1, 1, 1), (2, 2, 2)])
def test_padding_has_the_value_of_the_zero_point(stride, dilation, groups):
    x, w, zero = codes(2, 9, 11, 32), codes(48, 3, 3, 32 // groups), codes(1)
    expected = torch.nn.functional.conv2d(
        (x.double() - zero).permute(0, 3, 1, 2),
        w.double().permute(0, 3, 1, 2),
        stride=stride,
        padding=2,
        dilation=dilation,
        groups=groups,
    ).permute(0, 2, 3, 1)
    plan = gemcut.compile(
        f"conv --n 2 --c 32 --k 48 --input 9x11 --filter 3x3 --pad 2 --stride {stride}"
        f" --dilation {dilation} --groups {groups} --type i8 --zero-a --constant-b"
    )
    y = torch.empty(expected.shape, dtype=torch.int32)
    plan.prepare(w)(x=x, zero_a=zero, y=y)
    (kernel,) = plan.kernels
    assert "_i8" in kernel.schedule and torch.equal(y.double(), expected)


def test_ragged_groups_have_scales_of_their_own():
    sizes = [3, 0, M - 10, 7]
    a = torch.randn(M, K).to(torch.float8_e4m3fn)
    b = torch.randn(len(sizes), N, K).to(torch.float8_e4m3fn)
    scale_a = torch.randn(blocks_for(M, (1, 128))).exp()
    scale_b = torch.randn(len(sizes), *blocks_for(N, (128, 128))).exp()
    line = f"{GEMM} --type e4m3 --scale-a 1x128 --scale-b 128x128 --ragged 1,1,1,1"
    d = torch.empty(M, N)
    gemcut.compile(line, target="gfx950")(
        a, b, scale_a, scale_b, torch.tensor(sizes, dtype=torch.int32), d
    )
    rows = (a.double() * spread(scale_a, M, (1, 128))).split(sizes)
    for found, own, weights, scales in zip(
        d.split(sizes), rows, b, scale_b, strict=True
    ):
        if len(own):
            check(found, own, weights.double() * spread(scales, N, (128, 128)))


def test_compile_takes_grouped_mm_and_its_epilogue():
    a, w = torch.randn(40, 32), torch.randn(4, 24, 32)
    ends = torch.tensor([5, 5, 32, 40], dtype=torch.int32)

    def experts(a, w, ends, weights):
        return torch._grouped_mm(a, w.transpose(1, 2), ends).relu() * weights

    a, w, weights = a.bfloat16(), w.bfloat16(), torch.rand(40, 1)
    with record_reports() as reports:
        found = compile_afresh(experts)(a, w, ends, weights)
    parts = zip(a.double().split([5, 0, 27, 8]), w.double(), strict=True)
    expected = torch.cat([x @ y.T for x, y in parts]).relu() * weights
    torch.testing.assert_close(found.double(), expected, rtol=2**-8, atol=1e-5)
    (taken,) = reports[0].taken
    assert taken.product.startswith("ragged") and taken.tail == ("relu", "mul")


def test_compile_gives_grouped_mm_its_gradients():
    a = torch.randn(48, 32, dtype=torch.bfloat16, requires_grad=True)
    w = torch.randn(3, 32, 16, dtype=torch.bfloat16, requires_grad=True)
    ends, seed = torch.tensor([8, 32, 48], dtype=torch.int32), torch.randn(48, 16)

    def gradients(function):
        return torch.autograd.grad(function(a, w, ends), (a, w), seed.bfloat16())

    with record_reports() as reports:
        found = gradients(compile_afresh(lambda *x: torch._grouped_mm(*x)))
    torch.testing.assert_close(found, gradients(torch._grouped_mm))
    assert [len(report.taken) for report in reports] == [1, 1]
    assert any("share out k" in left.reason for left in reports[1].left)
