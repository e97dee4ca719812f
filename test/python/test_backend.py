import copy
import logging

import pytest
import torch
from torch import nn
from torch.nn import functional

import gemcut
from gemcut.torch import _plans, record_reports
from helpers import compile_afresh, epilogues, reasons, run_both_ways


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def randoms(*shapes):
    return [torch.randn(shape) for shape in shapes]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(
            nn.Conv2d(8, 16, 3, 2, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU6(True)
        )
        self.second = nn.Sequential(
            nn.Conv2d(16, 16, 3, 1, 1, groups=16), nn.BatchNorm2d(16)
        )
        self.shortcut = nn.Conv2d(8, 16, 1, 2)
        self.head = nn.Sequential(nn.Linear(16, 24), nn.GELU(), nn.Linear(24, 5))
        for tensor in (*self.first[1].buffers(), *self.second[1].buffers()):
            tensor.copy_(torch.rand(tensor.shape) + 0.5)

    def forward(self, x):
        x = (self.second(self.first(x)) + self.shortcut(x)).relu()
        return self.head(x.mean((2, 3)))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_inference_leaves_only_the_pooling(layout):
    model = Block().eval().to(memory_format=layout)
    x = torch.randn(2, 8, 9, 9).contiguous(memory_format=layout)
    with torch.inference_mode(), record_reports() as reports:
        torch.testing.assert_close(compile_afresh(model)(x), model(x))
    (report,) = reports
    norm = "inference_batch_norm"
    assert epilogues(report) == [
        [norm, "hardtanh"],
        [norm],
        ["add", "relu"],
        ["gelu"],
        [],
    ]
    assert list(reasons(report)) == ["mean"]
    assert all(len(taken.plan.kernels) == 1 for taken in report.taken)


@pytest.mark.parametrize("training", [True, False])
def test_a_small_model_trains_as_in_eager(training):
    model = Block().train(training).to(memory_format=torch.channels_last)
    twin = copy.deepcopy(model)
    x = torch.randn(4, 8, 9, 9).contiguous(memory_format=torch.channels_last)
    with record_reports() as reports:
        for forward, owner in ((compile_afresh(model), model), (twin, twin)):
            optimizer = torch.optim.SGD(owner.parameters(), lr=0.1)
            for _ in range(2):
                optimizer.zero_grad()
                functional.cross_entropy(forward(x), torch.arange(4)).backward()
                optimizer.step()
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    for ours, theirs in zip(model.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)

    forward, backward = reports
    assert (len(forward.taken), len(backward.taken)) == (5, 8)
    fused = {op for epilogue in epilogues(backward) for op in epilogue}
    assert {"gelu_backward", "hardtanh_backward"} <= fused
    assert ("inference_batch_norm_gradient" in fused) != training, backward


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (functional.linear, [(2, 5, 8), (6, 8), (6,)]),
        (torch.matmul, [(2, 1, 5, 8), (3, 8, 4)]),
        (torch.matmul, [(5, 8), (8,)]),
        (lambda a, b: (a[::2, 1::2] @ b.t()).sum(), [(9, 8), (3, 4)]),
        (
            lambda c, a, b: c.baddbmm(a, b, beta=2, alpha=3),
            [(5, 1), (2, 5, 8), (2, 8, 4)],
        ),
        (
            lambda x, w: functional.conv1d(x, w, None, 3, 2, 2, 2),
            [(2, 4, 9), (6, 2, 3)],
        ),
        (functional.conv3d, [(1, 2, 3, 4, 5), (3, 2, 2, 1, 3), (3,)]),
        (
            lambda x, w, b: functional.conv_transpose2d(
                x, w, b, (2, 1), 1, 1, 2, (1, 2)
            ),
            [(2, 4, 5, 4), (4, 3, 3, 3), (6,)],
        ),
    ],
)
def test_each_contraction_goes_forward_and_backward(function, shapes):
    for report in run_both_ways(function, *leaves(*shapes)):
        assert not any(left.is_product for left in report.left), report
        assert report.taken


def test_beta_zero_reads_no_addend():
    c, (a, b) = torch.full((4, 4), torch.nan), randoms((4, 8), (8, 4))
    (report,) = run_both_ways(lambda c, a, b: c.addmm(a, b, beta=0), c, a, b)
    assert report.taken


def test_an_epilogue_follows_reshapes_and_transposes():
    def function(a, b, table, image):
        heads = (a @ b).view(2, 6, 2, 4).permute(1, 3, 0, 2) + table.permute(1, 3, 0, 2)
        flat = functional.conv2d(image, image).flatten(1).unsqueeze(0)
        return heads.relu(), heads[1:], (flat * 2).squeeze(0)

    inputs = randoms((12, 5), (5, 8), (2, 6, 2, 4), (3, 2, 4, 4))
    (report,) = run_both_ways(function, *inputs)
    assert epilogues(report) == [["add", "relu"], ["mul"]]


def test_results_have_eagers_strides_and_aliases():
    def function(x, w):
        y = functional.conv2d(x, w).relu()
        return y, y.permute(0, 2, 3, 1), y.contiguous()

    x, w = randoms((2, 4, 5, 5), (8, 4, 3, 3))
    x = x.contiguous(memory_format=torch.channels_last)
    found, expected = compile_afresh(function)(x, w), function(x, w)
    torch.testing.assert_close(found, expected, check_stride=True)
    assert found[0].data_ptr() == found[1].data_ptr() != found[2].data_ptr()


def test_only_copies_that_can_be_told_from_their_source_stay():
    def function(a):
        y = functional.dropout(a.softmax(1), training=False)
        return y @ a, (z := a.exp()), z.clone().t()

    (report,) = run_both_ways(function, torch.randn(4, 4))
    assert [left.op for left in report.left] == ["_softmax", "exp", "clone"]


def test_branches_write_straight_into_their_concatenation():
    def function(x, u, v):
        branches = functional.conv2d(x, u).relu(), functional.conv2d(x, v, padding=1)
        return torch.cat(branches, 1), torch.cat([x, functional.conv2d(x, u)], 1)

    x, u, v = randoms((2, 4, 5, 5), (8, 4, 1, 1), (4, 4, 3, 3))
    (report,) = run_both_ways(
        function, x.contiguous(memory_format=torch.channels_last), u, v
    )
    assert epilogues(report) == [["relu", "cat"], ["cat"], []]
    assert list(reasons(report)) == ["cat"]


@pytest.mark.parametrize(
    ("function", "op", "reason"),
    [
        (lambda a: (a @ a).softmax(1), "_softmax", "no GEMM or convolution, nor an op"),
        (lambda a: a.relu() @ a, "relu", "follows no contraction"),
        (lambda a: (y := a @ a) / y.sum(), "div", "sum needs the contraction's kernel"),
        (lambda a: (y := a @ a) + y.t(), "add", "two orders"),
        (lambda a: a @ a + a[:, None], "add", "broadcasts the contraction's result"),
        (lambda a: (a @ a).view(2, 2, 4) + a[:2], "add", "no one stride"),
        (
            lambda a: (a @ a).double(),
            "_to_copy",
            "wider than the contraction's accumulators",
        ),
        (lambda a: (a.double() @ a.double()).tanh(), "tanh", "transcendental"),
        (lambda a: (a @ a) * torch.arange(4), "mul", "does not take torch.int64"),
        (lambda a: a.int() @ a.int(), "mm", "does not take torch.int32"),
        (lambda a: a[:0] @ a, "mm", "empty"),
    ],
)
def test_what_is_left_runs_in_pytorch_and_has_a_reason(function, op, reason):
    (report,) = run_both_ways(function, torch.randn(4, 4))
    assert reason in reasons(report)[op]
    assert f"left {op}: {reasons(report)[op]}" in str(report)


def test_a_size_that_depends_on_the_data_is_left():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        (report,) = run_both_ways(lambda a: (a @ a)[a[0] > 0] @ a, torch.randn(8, 8))
    assert len(report.taken) == 1 and "depends on the data" in reasons(report)["mm"]


@pytest.mark.parametrize(
    ("word", "left"), [("cmpf", ["relu"]), ("gemm", ["mm", "relu"])]
)
def test_what_the_compiler_refuses_is_left(word, left, monkeypatch, caplog):
    def refusing(mlir, target, real=_plans.compile_own, **options):
        if word in mlir:
            raise gemcut.BadInput("not today")
        return real(mlir, target, **options)

    monkeypatch.setattr(_plans, "compile_own", refusing)
    (report,) = run_both_ways(lambda a: (a @ a).relu(), torch.randn(4, 4))
    assert reasons(report) == dict.fromkeys(left, "not today")
    assert ("leaves a contraction to PyTorch: not today" in caplog.text) == (
        "mm" in left
    )


def test_inputs_that_are_misaligned_or_strided_unlike_the_trace_are_copied(monkeypatch):
    @torch.library.custom_op("gemcut_test::turned", mutates_args=())
    def turned(x: torch.Tensor) -> torch.Tensor:
        return x.t().contiguous().t()

    turned.register_fake(torch.empty_like)
    real_launcher = gemcut.Plan._launcher

    def aligned_launcher(plan, place):
        def launch(addresses, stream):
            assert not any(address % 16 for address in addresses)
            real_launcher(plan, place)(addresses, stream)

        return launch

    monkeypatch.setattr(gemcut.Plan, "_launcher", aligned_launcher)
    compiled = compile_afresh(lambda a, b, c: a @ turned(b) + c)
    for start in (0, 1):
        a, b, c = (x[start:][:64].view(8, 8) for x in randoms(65, 65, 65))
        c = c[0].expand(8, 8)
        torch.testing.assert_close(compiled(a, b, c), a @ b + c)


def test_an_input_is_read_before_it_is_changed():
    def function(a, b):
        product = a @ b
        a.zero_()
        return product + 1

    a, b = randoms((4, 4), (4, 4))
    expected = a @ b + 1
    with record_reports() as reports:
        torch.testing.assert_close(compile_afresh(function)(a, b), expected)
    assert reports[0].taken and not a.any()


def test_autocast_multiplies_in_bf16():
    layer, x = nn.Linear(16, 8), torch.randn(4, 16)
    with torch.autocast("cpu", torch.bfloat16), record_reports() as reports:
        results = [
            f(x) for f in (compile_afresh(layer, options={"target": "gfx950"}), layer)
        ]
    torch.testing.assert_close(*results)
    assert reports[0].taken[0].plan.target == "gfx950"
    assert reports[0].taken[0].plan.buffers[0].type == "bf16"


def test_a_dry_run_compiles_for_any_target_and_logs(caplog):
    a = torch.randn(4, 4)
    compiled = compile_afresh(
        lambda a: a @ a, options={"target": "sm_90", "dry_run": True}
    )
    with caplog.at_level(logging.INFO, "gemcut"):
        assert torch.equal(compiled(a), a @ a)
    assert "1 x took gemm m=4 n=4 k=4" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": {"tagret": "gfx950"}}, "unknown option 'tagret'"),
        ({"options": {"target": "gfx1"}}, "gfx1"),
        ({"options": {"target": "sm_90"}}, "cannot run on the host"),
        ({"options": {"rest": "triton"}}, 'rest must be "inductor" or "eager"'),
        ({"mode": "fastest"}, "no mode 'fastest'"),
    ],
)
def test_bad_options_are_errors(arguments, message):
    with pytest.raises(RuntimeError, match=message):
        compile_afresh(lambda a: a @ a, **arguments)(torch.randn(4, 4))
