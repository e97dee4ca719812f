"""The backend with Inductor for the rest, as it is on a GPU by default.

Each graph has Inductor's C++ compiled, so there are few.
"""

import copy

import pytest
import torch
from torch import nn
from torch._inductor.utils import run_and_get_code
from torch.nn import functional

from gemcut.torch import record_reports
from helpers import compile_afresh, epilogues, reasons, run_both_ways

INDUCTOR = {"options": {"rest": "inductor"}}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.left, self.right = nn.Conv2d(8, 4, 1), nn.Conv2d(8, 4, 3, padding=1)
        self.head = nn.Linear(8 * 3 * 3, 5)

    def forward(self, x):
        x = self.stem(x)
        y = functional.silu(torch.cat([self.left(x), self.right(x)], 1) + x)
        return self.head(y.flatten(1)), y, y[0]


def is_channels_last(buffer):
    return buffer.strides[1] == 1


def test_images_are_channels_last_within_and_as_eagers_outside():
    model, x = Block().eval(), torch.randn(2, 3, 6, 6)
    with torch.no_grad(), record_reports() as reports:
        found = compile_afresh(model, **INDUCTOR)(x)
        torch.testing.assert_close(found, model(x), check_stride=True)
    assert found[1].data_ptr() == found[2].data_ptr()
    (report,) = reports
    assert epilogues(report) == [["inference_batch_norm", "relu"], ["cat"], ["cat"], []]
    for taken in report.taken[:3]:
        image, *_, result = taken.plan.buffers
        assert is_channels_last(image) and is_channels_last(result)


class DenseBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(4, 4, 1)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, 4, 1))
            for width in (4, 8, 12, 16)
        )

    def forward(self, x, also_returns):
        x = self.stem(x)
        pieces, joined = [x], [x]
        for layer in self.layers:
            pieces.append(layer(joined[-1]))
            joined.append(torch.cat(pieces, 1))
        return joined[-1], *(joined[index] for index in also_returns)


@pytest.mark.parametrize(
    ("also_returns", "row_lengths"), [((), [20, 20, 20]), ((2,), [12, 12, 20])]
)
def test_concatenations_that_extend_each_other_share_a_buffer(
    also_returns, row_lengths
):
    model, x = DenseBlock().eval(), torch.randn(2, 4, 3, 3)
    with torch.no_grad(), record_reports() as reports:
        found, (code,) = run_and_get_code(
            compile_afresh(model, **INDUCTOR), x, also_returns
        )
        torch.testing.assert_close(found, model(x, also_returns), check_stride=True)
    images = [taken.plan.buffers[0] for taken in reports[0].taken[2:]]
    assert [image.strides[3] for image in images] == row_lengths
    # The buffer, and the result's copy in eager's order: none for each piece.
    assert code.count("empty_strided_cpu((2, 20, 3, 3)") == 2


def test_a_model_trains_as_in_eager():
    model, x = Block(), torch.randn(4, 3, 6, 6, requires_grad=True)
    twin, gradients = copy.deepcopy(model), []
    with record_reports() as reports:
        for forward, owner in (
            (compile_afresh(model, **INDUCTOR), model),
            (twin, twin),
        ):
            scores, image, _ = forward(x)
            loss = functional.cross_entropy(scores, torch.arange(4)) + image.mean()
            gradients.append(torch.autograd.grad(loss, [x, *owner.parameters()]))
    torch.testing.assert_close(*gradients)
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    assert [len(report.taken) for report in reports] == [4, 8]
    for taken in reports[1].taken:
        assert "gemm" in taken.product or is_channels_last(taken.plan.buffers[0])


def test_a_decoder_layer_takes_any_length():
    def layer(x, w, gate, up):
        x = x + x @ w
        normed = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        return x, functional.silu(normed @ gate) * (normed @ up)

    weights = [torch.randn(16, n) / 4 for n in (16, 24, 24)]
    compiled = compile_afresh(layer, **INDUCTOR)
    with record_reports() as reports:
        for length in (5, 9):
            x = torch.randn(2, length, 16)
            torch._dynamo.mark_dynamic(x, 1)
            torch.testing.assert_close(compiled(x, *weights), layer(x, *weights))
    (report,) = reports
    assert epilogues(report) == [
        ["add", "pow", "mean", "add", "rsqrt", "mul"],
        ["silu"],
        ["mul"],
    ]
    assert report.taken[1].plan is report.taken[2].plan


def test_an_epilogue_leaves_ops_to_a_reduction_that_reads_them():
    def function(x, w):
        x = x + x @ w
        return x, x.pow(2).amax(-1)

    (report,) = run_both_ways(
        function, torch.randn(5, 16), torch.randn(16, 16), **INDUCTOR
    )
    assert epilogues(report) == [["add"]] and "less traffic" in reasons(report)["pow"]


def test_ops_that_are_kept_whole_for_gemcut_are_compiled_where_they_are_left():
    def function(x, w):
        y = torch.cond(x.sum() > 0, functional.silu, functional.gelu, (x,))
        return functional.hardswish(y) @ w, torch.ones(2, 2).int() @ w.int()[:2]

    (report,) = run_both_ways(function, torch.rand(4, 4), torch.randn(4, 4), **INDUCTOR)
    assert len(report.taken) == 1 and {"hardswish", "mm"} <= set(reasons(report))


def test_a_transformer_block_trains_with_a_mask_of_its_own_making():
    def block(x, qkv, up, down, is_token):
        q, k, v = (x @ qkv).view(2, 6, 4, 8).transpose(1, 2).split([2, 1, 1], 1)
        k, v = (y[:, :, None].expand(2, 1, 2, 6, 8).reshape(q.shape) for y in (k, v))
        shows = (torch.arange(6) <= torch.arange(6)[:, None]) & is_token
        y = functional.scaled_dot_product_attention(q, k, v, shows)
        y = y.transpose(1, 2).reshape(2, 6, 16) @ up
        return 0.5 * y * (1 + torch.tanh(0.8 * (y + 0.04 * y**3))) @ down

    shapes = (2, 6, 16), (16, 32), (16, 24), (24, 16)
    inputs = [(torch.randn(shape) / 2).requires_grad_() for shape in shapes]
    is_token = (torch.arange(6) < torch.tensor([[6], [4]]))[:, None, None]
    forward, backward = run_both_ways(block, *inputs, is_token, **INDUCTOR)
    assert "causal" in forward.taken[1].plan.kernels[0].name
    # The activation's gradient reads its input, and none of the terms between.
    (differentiated,) = [x for x in backward.taken if "tanh_backward" in x.tail]
    assert len(differentiated.plan.buffers) == 4
