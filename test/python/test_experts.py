"""A mixture of experts, against PyTorch in f64."""

import random

import pytest
import torch

import gemcut

LAYER = """
!x = tensor<{tokens}x{width}xf16>
!rows = tensor<{slots}x{width}xf16>
!up = tensor<{experts}x{hidden}x{width}xf16>
!down = tensor<{experts}x{width}x{hidden}xf16>
!sums = tensor<{slots}x{hidden}xf32>
!h = tensor<{slots}x{hidden}xf16>
!y = tensor<{slots}x{width}xf32>
!order = tensor<{slots}xi32>
!sizes = tensor<{experts}xi32>
!slots = tensor<{tokens}x{top}xi32>
!weights = tensor<{tokens}x{top}xf32>
func.func @layer(%x: !x, %gate: !up, %up: !up, %down: !down, %order: !order,
                 %sizes: !sizes, %slots: !slots, %weights: !weights) -> !x {{
  %rows = gemcut.gather %x[%order] : !x, !order -> !rows
  %g = gemcut.gemm %rows, %gate transposed sizes(%sizes : !sizes) limits ragged
      : !rows, !up -> !sums
  %u = gemcut.gemm %rows, %up transposed sizes(%sizes : !sizes) limits ragged
      : !rows, !up -> !sums
  %opened = math.tanh %g : !sums
  %gated = arith.mulf %opened, %u : !sums
  %h = arith.truncf %gated : !sums to !h
  %y = gemcut.gemm %h, %down transposed sizes(%sizes : !sizes) limits ragged
      : !h, !down -> !y
  %out = gemcut.gather %y[%slots] weights(%weights : !weights) : !y, !slots -> !x
  return %out : !x
}}"""


@pytest.mark.parametrize("seed", range(6))
def test_each_token_gets_the_weighted_sum_of_its_experts(seed):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    tokens, experts, top = draw.randint(3, 70), draw.randint(3, 20), draw.randint(1, 3)
    width, hidden = draw.choice([24, 37, 64]), draw.choice([16, 50, 96])
    x = torch.randn(tokens, width).half()
    # These must stay within their own tokens.
    x[0, 0], x[1, 1] = torch.inf, torch.nan
    gate, up = (torch.randn(2, experts, hidden, width) / width**0.5).half()
    down = (torch.randn(experts, width, hidden) / hidden**0.5).half()
    weights, chosen = torch.rand(tokens, experts).topk(top)

    wide = x.double()[:, None, :, None]
    h = (gate.double()[chosen] @ wide).tanh() * (up.double()[chosen] @ wide)
    expected = ((down.double()[chosen] @ h)[..., 0] * weights[..., None]).sum(1)

    order = chosen.flatten().argsort(stable=True)
    routing = (
        order // top,
        chosen.flatten().bincount(minlength=experts),
        order.argsort().view(tokens, top),
    )
    sizes = {"tokens": tokens, "experts": experts, "top": top, "slots": tokens * top}
    plan = gemcut.compile(
        LAYER.format(width=width, hidden=hidden, **sizes),
        target=draw.choice(["gfx942", "gfx950", "gfx1100"]),
    )
    found = torch.empty_like(x)
    plan(x, gate, up, down, *(each.int() for each in routing), weights, found)
    assert not found[:2].isfinite().any()
    torch.testing.assert_close(found[2:].double(), expected[2:], rtol=1e-3, atol=2e-3)


def test_an_index_that_names_no_row_reads_nothing():
    plan = gemcut.compile("""!x = tensor<3x8xf32>
      !order = tensor<5xi32>
      func.func @f(%x: !x, %order: !order) -> tensor<5x8xf32> {
        %rows = gemcut.gather %x[%order] : !x, !order -> tensor<5x8xf32>
        return %rows : tensor<5x8xf32>
      }""")
    x, found = torch.randn(3, 8), torch.empty(5, 8)
    order = torch.tensor([2, -1, 3, 2**31 - 1, -(2**31)], dtype=torch.int32)
    plan(x, order, found)
    assert torch.equal(found[0], x[2]) and not found[1:].any()
