"""Programs of torch.export, against PyTorch in f64."""

import copy
import json
import subprocess

import pytest
import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import nn

import gemcut
from bench.models.cases import Case
from gemcut._exported._program import import_program
from gemcut._installation import program

DYNAMIC = torch.export.Dim.DYNAMIC


class Calls(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs)


def plan_of(model, *inputs, dynamic_shapes=None, **options):
    program = torch.export.export(model.eval(), inputs, dynamic_shapes=dynamic_shapes)
    return gemcut.compile(program, **options)


def assert_matches(plan, model, *inputs, tolerance=2e-5):
    wide = [x.double() if x.is_floating_point() else x for x in inputs]
    with torch.no_grad():
        exact = torch.utils._pytree.tree_leaves(copy.deepcopy(model).double()(*wide))
    found = plan.run(*(x.contiguous() for x in inputs)).values()
    for ours, right in zip(found, exact, strict=True):
        if not right.is_floating_point():
            assert torch.equal(ours, right)
            continue
        bound = tolerance * float(right.nan_to_num(0, 0, 0).abs().max())
        torch.testing.assert_close(
            ours.double(), right.double(), rtol=0, atol=bound, equal_nan=True
        )


def kernels_of(plan):
    return [kernel.name for kernel in plan.kernels]


def special(*shape):
    x = torch.randn(shape)
    x[0, 3], x[1, 1], x[1, 5], x[2], x[3, 2] = (
        torch.inf,
        torch.nan,
        torch.nan,
        -torch.inf,
        1e-42,
    )
    return x


def image():
    return torch.randn(2, 8, 7, 6)


FUNCTIONS = {
    "argmax": (
        lambda x: (x.argmax(1), x.argmin(0)),
        lambda: [torch.randn(6, 70).round()],
    ),
    "softmax": (lambda x: x.softmax(1), lambda: [special(6, 70)]),
    "masks": (
        lambda x, keep: (
            torch.where(keep, x, x.tril()),
            keep.all(1),
            keep.any(0),
            x > 0,
        ),
        lambda: [special(6, 9), torch.rand(6, 9) > 0.2],
    ),
    "integers": (
        lambda ids, short, byte: (ids * 3 + 2**40, short + short, byte.float() / 4),
        lambda: [
            torch.randint(-(2**50), 2**50, (33,)),
            torch.randint(-9000, 9000, (33,), dtype=torch.int16),
            torch.randint(256, (33,), dtype=torch.uint8),
        ],
    ),
    "powers": (lambda x: (x**2, x**3, x**-2), lambda: [torch.rand(40) + 0.5]),
    "gather": (
        lambda x, places: (x.gather(1, places), x.flip(0)),
        lambda: [special(6, 9), torch.randint(9, (6, 4))],
    ),
    "resize": (
        lambda x: (
            F.interpolate(x, scale_factor=2),
            F.interpolate(x, (10, 9), mode="bilinear"),
        ),
        lambda: [image()],
    ),
    "pooling": (
        lambda x: (
            F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
            F.max_pool2d(x, 3, 2, 1),
        ),
        lambda: [image()],
    ),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_matches(name):
    function, make_inputs = FUNCTIONS[name]
    model, inputs = Calls(function), make_inputs()
    assert_matches(plan_of(model, *inputs), model, *inputs)


def test_gelu_rounds_once_on_every_half():
    x = torch.arange(-(2**15), 2**15).short().view(torch.float16)
    (found,) = plan_of(nn.GELU(), x).run(x).values()
    exact = x.double() * torch.special.ndtr(x.double())
    torch.testing.assert_close(
        found.double(), exact, rtol=2**-10, atol=4e-7, equal_nan=True
    )


def test_an_index_outside_its_table_gives_zeros():
    table = nn.Embedding(10, 16)
    ids = torch.tensor([9, 10, -11, 2**40, -(2**63), 0])
    (rows,) = plan_of(table, ids).run(ids).values()
    assert torch.equal(rows[[0, 5]], table.weight[[9, 0]]) and not rows[1:5].any()


def test_batch_norms_fold_into_their_convolutions():
    layers = [
        nn.Conv2d(8, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 8, 1),
    ]
    model, x = nn.Sequential(*layers), image()
    model(x)
    plan = plan_of(model, x)
    assert_matches(plan, model, x)
    assert [name[:4] for name in kernels_of(plan) if "copy" not in name] == [
        "conv",
        "gemm",
    ]


def test_a_transposed_convolution_multiplies_no_inserted_zeros():
    model, x = nn.ConvTranspose2d(8, 6, 3, 2, 1), image()
    plan = plan_of(model, x)
    assert_matches(plan, model, x)
    assert any("bwd_data" in name for name in kernels_of(plan))


def test_attention_and_a_norm_are_a_kernel_each():
    model = Calls(
        lambda norm, *qkv: norm(F.scaled_dot_product_attention(*qkv)), nn.LayerNorm(64)
    )
    inputs = torch.randn(3, 1, 2, 24, 64).half().unbind()
    plan = plan_of(model.half(), *inputs)
    assert_matches(plan, model, *inputs, tolerance=2e-3)
    assert len(plan.kernels) == 2 and "attention" in plan.kernels[0].name


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.tags = nn.Embedding(50, 32), nn.Linear(32, 8)

    def forward(self, tokens):
        scores = self.tags(self.words(tokens))
        return {"scores": scores, "best": scores.argmax(-1)}


def test_a_saved_plan_keeps_names_sizes_and_weights(tmp_path):
    model = Tagger()
    tokens = torch.randint(50, (2, 9))
    plan_of(model, tokens, dynamic_shapes=({0: DYNAMIC, 1: DYNAMIC},)).save(tmp_path)
    plan = gemcut.load(tmp_path)
    assert [buffer.name for buffer in plan.buffers] == ["tokens", "scores", "best"]
    for shape in (2, 9), (1, 1), (3, 70):
        assert_matches(plan, model, torch.randint(50, shape))
    file = json.loads((tmp_path / "plan.json").read_text())["data"]["file"]
    with safe_open(tmp_path / file, "pt") as weights:
        assert torch.equal(weights.get_tensor("words.weight"), model.words.weight)


@pytest.mark.parametrize(
    "reshape",
    [
        lambda x: x.flatten(0, 1),
        lambda x: x.flatten(1),
        lambda x: x.view(x.size(0), x.size(1), 2, 4),
        lambda x: x.view(x.size(1), x.size(0), 8),
        lambda x: x.flatten(1).exp().view(x.size(0), 2, x.size(1), 4),
    ],
)
def test_a_dynamic_view_joins_the_right_dimensions(reshape):
    model = Calls(lambda x: reshape(x).exp())
    sizes = {"inputs": ({0: DYNAMIC, 1: DYNAMIC},)}
    plan = plan_of(model, torch.randn(2, 3, 8), dynamic_shapes=sizes)
    assert_matches(plan, model, torch.randn(5, 7, 8))


def test_run_knows_a_size_that_can_have_one_value():
    plan = gemcut.compile("""
      func.func @f(%a: tensor<?x?xf32>) -> tensor<3x?xf32> {
        %b = tensor.cast %a : tensor<?x?xf32> to tensor<3x?xf32>
        %c = arith.negf %b : tensor<3x?xf32>
        return %c : tensor<3x?xf32>
      }""")
    x = torch.randn(3, 5)
    assert torch.equal(plan.run(x)["out0"], -x)


@pytest.mark.parametrize("damage", [lambda x: x[:-9], lambda x: x[:-300] + bytes(300)])
def test_damaged_weights_are_refused_by_name(tmp_path, damage):
    plan_of(nn.Linear(32, 32), torch.randn(4, 32)).save(tmp_path)
    weights = tmp_path / "weights.safetensors"
    weights.write_bytes(damage(weights.read_bytes()))
    with pytest.raises(gemcut.BadInput, match=r"weights\.safetensors"):
        gemcut.load(tmp_path)


def test_a_refusal_lists_each_op_where_it_was_written():
    def unsupported(x):
        first = x.sort().values
        return first, x.cumprod(0)

    with pytest.raises(gemcut.BadInput) as refusal:
        plan_of(Calls(unsupported), torch.randn(8))
    assert str(refusal.value).count("test_exported.py") >= 2


def test_a_model_that_trains_is_refused():
    program = torch.export.export(nn.BatchNorm2d(8), (image(),))
    with pytest.raises(gemcut.BadInput, match="running_mean.*eval mode"):
        gemcut.compile(program)


@pytest.mark.parametrize("name", ["mobilenet", "llama-prefill"])
def test_a_tiny_model_matches(name):
    model, x = Case(name, 1, tiny=True).build(torch.float16)
    plan = plan_of(model, x.contiguous())
    assert_matches(plan, model, x, tolerance=3e-2 if "llama" in name else 5e-3)


def test_large_weights_may_be_tied_or_share_memory():
    first, tied, view = (nn.Linear(160, 160, bias=False) for _ in range(3))
    tied.weight = first.weight
    view.weight = nn.Parameter(first.weight.detach().view(160, 160))
    model, x = nn.Sequential(first, tied, nn.Tanh(), view), torch.randn(3, 160)
    assert_matches(plan_of(model, x), model, x)


@pytest.mark.parametrize("name", ["mobilenet", "bert-base"])
def test_the_command_verifies_a_deep_model_kernel_by_kernel(name, tmp_path):
    model, x = Case(name, 1, tiny=True).build(torch.float16)
    exported = torch.export.export(model, (x.contiguous(),))
    text = import_program(exported, tmp_path / "model.safetensors")
    # A relative path starts at the file's folder.
    (tmp_path / "model.mlir").write_bytes(text.replace(bytes(tmp_path) + b"/", b""))
    command = program(), "run", tmp_path / "model.mlir", "--device", "sim", "--json"
    result = json.loads(subprocess.check_output(command))
    assert result["status"] == "pass"
    assert result["checked_elements"] > 5 * model(x).numel()
