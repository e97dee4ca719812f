"""What the backend finds out about masks, before it knows any data."""

import math

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from gemcut.torch._attention import ATTENTION
from gemcut.torch._masks import simplify_masks
from gemcut.torch._nodes import arguments_of

LENGTH = 6
aten = torch.ops.aten


def positions():
    return torch.ops.prims.iota(
        LENGTH, start=0, step=1, dtype=torch.int64, device="cpu", requires_grad=False
    )


def earlier(by=0):
    return positions()[None, :] <= positions()[:, None] - by


def in_one_sequence():
    """A position that does not follow the last one starts another sequence."""
    before = torch.cat([positions()[:1] - 1, positions()[:-1]])
    numbers = (positions() - before != 1).cumsum(0)
    return numbers[positions()[:, None]] == numbers[positions()[None, :]]


@pytest.mark.parametrize(
    ("shows", "hidden", "is_causal", "has_bias"),
    [
        (lambda _: earlier(-LENGTH), -math.inf, False, False),
        (lambda _: earlier(), -math.inf, True, False),
        (lambda _: earlier() & in_one_sequence(), -math.inf, True, False),
        (lambda given: earlier() & given, -math.inf, True, True),
        (lambda _: earlier() & ~earlier(3), -math.inf, True, True),
        (lambda _: earlier(-1), -math.inf, False, True),
        (lambda _: earlier(), -2.0, False, True),
        (lambda given: earlier() | given, -math.inf, False, True),
        (lambda given: ~(~earlier() & given), -math.inf, False, True),
        (lambda given: earlier() ^ given, -math.inf, False, True),
    ],
)
def test_a_mask_is_simplified_only_where_no_data_could_tell(
    shows, hidden, is_causal, has_bias
):
    def attend(q, k, v, given):
        bias = torch.where(shows(given), *map(torch.scalar_tensor, (0, hidden)))
        fused = aten._scaled_dot_product_flash_attention_for_cpu
        return fused(q, k, v, attn_mask=bias)[0]

    torch.manual_seed(0)
    inputs = *torch.randn(3, 1, 2, LENGTH, 8), torch.arange(LENGTH) % 2 == 0
    traced = make_fx(attend, tracing_mode="fake")(*inputs)
    simplify_masks(traced.graph)
    traced.recompile()
    (node,) = [x for x in traced.graph.nodes if x.target in ATTENTION]
    arguments = arguments_of(node)
    assert arguments["is_causal"] == is_causal
    assert (arguments["attn_mask"] is not None) == has_bias
    torch.testing.assert_close(traced(*inputs), attend(*inputs))
