"""Attention against PyTorch's own, in f64."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

import gemcut
from helpers import reasons, run_both_ways

TARGETS = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"]
# In roundings of the largest element.
ROUNDINGS = {torch.float16: 3, torch.bfloat16: 3, torch.float32: 40}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def operands(dtype, queries=70, keys=150, dim=40, dim_v=24, batch=2):
    shapes = [(4, queries, dim), (2, keys, dim), (2, keys, dim_v)]
    return [torch.randn(batch, *shape).to(dtype) for shape in shapes]


def expected(
    q, k, v, causal=False, window=None, scale=None, softcap=None, bias=None, mask=None
):
    """o and lse. Only a soft cap, which PyTorch lacks, is spelled out."""
    q, k, v = (x.double() for x in (q, k, v))
    shows = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool)
    diagonal = 0 if causal == "top-left" else k.shape[2] - q.shape[2]
    if causal:
        shows = shows.tril(diagonal)
    if window:
        shows = shows.triu(diagonal - window + 1)
    if mask is not None:
        shows = shows & mask
    scores = q @ k.repeat_interleave(q.shape[1] // k.shape[1], 1).mT
    scores = scores * (q.shape[3] ** -0.5 if scale is None else scale)
    added = torch.zeros_like(scores) if bias is None else bias.double()
    if softcap:
        added = added + softcap * torch.tanh(scores / softcap) - scores
    added = torch.where(shows, added, -math.inf)
    o = sdpa(q, k, v, added, scale=scale, enable_gqa=True)
    return o, (scores + added).detach().logsumexp(3)


def check(found, exact, roundings=None):
    roundings = roundings or ROUNDINGS[found.dtype]
    largest = float(exact.detach().nan_to_num(0, 0, 0).abs().max())
    bound = roundings * torch.finfo(found.dtype).eps / 2 * largest
    torch.testing.assert_close(
        found.double(), exact.detach(), rtol=0, atol=bound, equal_nan=True
    )


def check_both_directions(q, k, v, target=None, **options):
    wide = [x.double().requires_grad_() for x in (q, k, v)]
    exact, exact_lse = expected(*wide, **options)
    o, lse = gemcut.attention(q, k, v, return_lse=True, target=target, **options)
    check(o, exact)
    check(lse, exact_lse)

    do = torch.randn(o.shape).to(o.dtype)
    found = gemcut.attention_backward(q, k, v, o, lse, do, target=target, **options)
    # gfx90a multiplies gradients of f16 as bf16, which has three digits fewer.
    is_coarser = target == "gfx90a" and q.dtype == torch.float16
    for ours, theirs in zip(
        found, torch.autograd.grad(exact, wide, do.double()), strict=True
    ):
        check(ours, theirs, ROUNDINGS[q.dtype] * (16 if is_coarser else 2))
    return o, lse, found


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", list(ROUNDINGS))
def test_every_family_and_type(target, dtype):
    check_both_directions(*operands(dtype), target, causal=True, window=60)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"causal": "top-left"},
        {"scale": -0.3},
        {"scale": 0.0},
        {"softcap": 1.5, "causal": True},
    ],
    ids=str,
)
def test_scores(options):
    check_both_directions(*operands(torch.float16), **options)


def test_a_bias_and_a_mask_broadcast():
    bias, mask = torch.randn(4, 1, 150).half(), torch.rand(2, 1, 70, 150) < 0.7
    check_both_directions(*operands(torch.float16), bias=bias, mask=mask)


@pytest.mark.parametrize("how", ["causal", "mask", "bias"])
def test_a_row_with_no_key_gives_zeros(how):
    hidden = torch.arange(70)[:, None] < 30
    options = {
        "causal": True,
        "mask": ~hidden,
        "bias": torch.where(hidden, -math.inf, 0),
    }
    o, lse, (dq, _, _) = check_both_directions(
        *operands(torch.bfloat16, keys=40), **{how: options[how]}
    )
    assert not o[:, :, :30].any() and not dq[:, :, :30].any()
    assert (lse[:, :, :30] == -math.inf).all()


@pytest.mark.parametrize("size", [2.0**6, 2.0**13, 2.0**50])
def test_large_scores_do_not_overflow(size):
    q, k = (
        (torch.randint(-3, 4, (1, 2, rows, 16)) * size).bfloat16() for rows in (50, 300)
    )
    v = torch.randn(1, 2, 300, 16).bfloat16()
    o, lse = gemcut.attention(q, k, v, return_lse=True)
    exact, exact_lse = expected(q, k, v)
    check(o, exact)
    check(lse, exact_lse)


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_subnormal_values_and_gradients_count(target):
    q, k, v = operands(torch.float16)
    o, lse = gemcut.attention(q, k, v * 2**-15, return_lse=True, target=target)
    exact = expected(q, k, v * 2**-15)[0]
    torch.testing.assert_close(o.double(), exact, rtol=0, atol=2**-24)
    assert o.count_nonzero() > 0.9 * o.numel()


def test_infinities_and_nans_reach_what_they_should():
    q, k, v = operands(torch.float16)
    q[0, 1, 5, 3], k[1, 0, 7, 2] = math.nan, math.nan
    v[0, 1, 9, 4], v[1, 1, 0, 0] = math.inf, math.nan
    exact = expected(q, k, v)[0]
    assert exact.isinf().any() and exact.isnan().any()
    check(gemcut.attention(q, k, v), exact)


@pytest.mark.parametrize("queries", [1, 70])
@pytest.mark.parametrize("page", [None, 16])
def test_what_lies_beyond_a_length_has_no_effect(queries, page):
    q, k, v = operands(torch.float16, queries, keys=160, batch=3)
    lengths = [160, 0, 83]
    exact = torch.cat([
        expected(q[[b]], k[[b], :, :n], v[[b], :, :n], causal=True)[0]
        for b, n in enumerate(lengths)
    ])  # fmt: skip
    for b, n in enumerate(lengths):
        k[b, :, n:], v[b, :, n:] = math.nan, math.inf
    pages = None
    if page:
        order = torch.randperm(30)
        pages = order.argsort().view(3, 10).int()
        pages[1], pages[2, 6:] = -1, 2**31 - 1
        k, v = (
            x.unflatten(2, (10, page)).transpose(1, 2).flatten(0, 1)[order]
            for x in (k, v)
        )
    given = torch.tensor(lengths, dtype=torch.int32)
    check(gemcut.attention(q, k, v, causal=True, lengths=given, pages=pages), exact)


def test_a_packed_buffer_is_read_in_place():
    q, k, v = torch.randn(2, 50, 3, 4, 32).half().permute(2, 0, 3, 1, 4)
    o, _, (dq, _, _) = check_both_directions(q, k, v)
    assert o.transpose(1, 2).is_contiguous() and dq.transpose(1, 2).is_contiguous()


def test_fp8_and_numpy():
    q, k, v = operands(torch.float8_e4m3fn)
    check(gemcut.attention(q, k, v), expected(q, k, v)[0])
    q, k, v = operands(torch.float32)
    out = np.empty((2, 4, 70, 24), np.float32)
    assert gemcut.attention(q.numpy(), k.numpy(), v.numpy(), out=out) is out
    check(torch.from_numpy(out), expected(q, k, v)[0])


def test_no_keys_and_no_queries():
    o, lse = gemcut.attention(*operands(torch.float16, keys=0), return_lse=True)
    assert not o.any() and (lse == -math.inf).all()
    assert gemcut.attention(*operands(torch.float16, queries=0)).shape == (2, 4, 0, 24)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"q": torch.ones(4, 70, 40)}, r"q must be \[batch, heads, seq, dim\]"),
        ({"q": torch.ones(2, 3, 70, 40)}, "heads"),
        ({"k": torch.ones(2, 2, 150, 8)}, "head size|k must be"),
        ({"v": torch.ones(2, 2, 150, 24).half()}, "type"),
        ({"v": torch.ones(2, 2, 150, 600)}, "576"),
        ({"window": 4}, "causal"),
        ({"causal": "lower"}, "causal must be"),
        ({"scale": math.nan}, "scale"),
        ({"softcap": 0}, "cap"),
        ({"mask": torch.ones(70, 150)}, "mask must hold bool"),
        ({"bias": torch.ones(70, 3)}, "does not broadcast"),
        ({"lengths": torch.ones(5, dtype=torch.int32)}, "lengths"),
        ({"out": torch.ones(2, 4, 70, 40)}, "must be"),
    ],
)
def test_refusals_name_the_cause(changes, message):
    arguments = dict(zip("qkv", operands(torch.float32), strict=True))
    with pytest.raises(gemcut.BadInput, match=message):
        gemcut.attention(**arguments | changes)


def products(reports):
    return [x.product.split(" batch")[0] for report in reports for x in report.taken]


@pytest.mark.parametrize("options", [{}, {"is_causal": True, "scale": 0.3}], ids=str)
def test_the_backend_takes_both_directions(options):
    inputs = [x.requires_grad_() for x in operands(torch.float32, dim_v=40)]
    reports = run_both_ways(lambda *x: sdpa(*x, enable_gqa=True, **options), *inputs)
    assert products(reports) == ["attention fwd", "attention bwd"]
    assert not any(report.left for report in reports)


def test_the_backend_takes_a_masked_layer():
    def layer(x, weight, mask):
        q, k, v = (x @ weight).unflatten(2, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        return sdpa(q, k, v, mask).transpose(1, 2).flatten(2)

    mask = torch.rand(2, 1, 20, 20) < 0.6
    mask[0, 0, 3] = False
    x, weight = torch.randn(2, 20, 32), torch.randn(32, 96) / 6
    reports = run_both_ways(layer, x.requires_grad_(), weight.requires_grad_(), mask)
    assert {"attention fwd", "attention bwd"} < set(products(reports))


def test_the_backend_leaves_what_it_cannot_take():
    inputs = [torch.randn(1, 1, 5, 600, requires_grad=True) for _ in "qkv"]
    forward, _ = run_both_ways(sdpa, *inputs)
    assert "576" in reasons(forward)["_scaled_dot_product_flash_attention_for_cpu"]
